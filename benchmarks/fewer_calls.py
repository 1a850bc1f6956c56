"""What early stopping saves, and whether `assay plan` predicts the gate's power."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np

from assay.gate.scores import Scores, SideScores
from assay.gate.stats.looks import LOOKS
from assay.gate.verdict import decide
from assay.records.policy import EDITION, JudgeError, MetricPolicy, Policy, Qualification
from assay.runs.planning.power import GOOD_JUDGE, World
from benchmarks.judge_error import Scenario, index_for, simulate
from benchmarks.synthetic import percent, print_table, share

PAIRS = MetricPolicy({"max_drop": 0.05}, range=(-1.0, 1.0), judge="j", pairwise=True)
FLOOR = MetricPolicy(hard=True)
NETS = (0.10, 0.0, -0.15)


def stopped(metrics, index, scores, judges):
    """The verdict, and the look at which a run would stop. The gate reads only each look's share of the scores."""
    policy = Policy(metrics | {"floor": FLOOR}, edition=EDITION)
    scores = scores | {"floor": Scores(np.arange(len(index.ids)), SideScores.of(np.ones(len(index.ids))))}
    for number, look in enumerate(LOOKS, 1):
        decision = decide(policy, index, scores, judges, number, advise=False)
        if decision.settles(policy) or look is LOOKS[-1]:
            break
    return decision.verdict, look


def calls_needed(cell):
    """Half the pairs are identical. Of the others 30% tie, and `flips` follow the order, which averages to a tie."""
    groups, flips, certified, net = cell
    random, index, calls = np.random.default_rng(groups), index_for(groups, 1), []
    clear = 0.5 * (0.7 - flips)
    error = JudgeError(good=((-1.0, 1.0, 10), (1.0, 1.0, 190)))
    judge = Qualification("qualified", error=error) if certified else Qualification("assumed")
    for _ in range(150):
        seen = net * (0.9 if certified else 1)
        kind = random.choice(4, groups, p=[0.5, 0.5 - clear, (clear + seen) / 2, (clear - seen) / 2])
        scores = Scores(np.arange(groups), SideScores.of(np.array([0, 0, 1, -1.0])[kind], kind > 0))
        _, look = stopped({"m": PAIRS}, index, {"m": scores}, {"j": judge})
        calls.append((index.within(look) & (kind > 0)).mean())
    return np.mean(calls)


def planned_power(cell):
    """The groups that the plan asks for, and how often that many then pass, in the other benchmarks' simulation."""
    scenario, world = cell
    groups, random = world.groups_needed(scenario.threshold, 0.8), np.random.default_rng(1)
    sized, index = replace(scenario, cases=groups), index_for(groups, 1)
    judge = Qualification("qualified", error=world.judge) if world.judge else Qualification("assumed")

    policy = Policy({"m": sized.policy}, edition=EDITION)

    def passes():
        return decide(policy, index, {"m": simulate(random, sized)[1]}, {"j": judge}, advise=False)

    return groups, share(lambda: passes().metrics["m"].verdict == "PASS", 2000)


PLANNED = {
    "Check, 0.95 against 0.90": (Scenario("rate", 0.95, 0.90, judge=(1, 1)), World(0.95)),
    "Check, unchanged, margin 0.05": (Scenario("paired", 0, -0.05, judge=(1, 1)), World(0.92, 0.06)),
    "Judge, 0.95 against 0.85": (Scenario("rate", 0.95, 0.85), World(0.95, judge=GOOD_JUDGE)),
    "Judge, unchanged, margin 0.05": (Scenario("paired", 0, -0.05), World(0.92, 0.06, judge=GOOD_JUDGE)),
}


def main():
    with ProcessPoolExecutor() as pool:
        settings = list(product((1000, 5000), (0, 0.1), (False, True)))
        found = np.reshape(
            list(pool.map(calls_needed, [(*setting, net) for setting in settings for net in NETS])), (-1, len(NETS))
        )
        rows = [
            [
                groups,
                percent(flips, 0),
                "certified" if certified else "at its word",
                *(percent(part, 0) for part in row),
                percent(row.mean()),
            ]
            for (groups, flips, certified), row in zip(settings, found, strict=True)
        ]
        print_table(
            "Calls, in percent of judging every pair in both orders", ["Groups", "Flips", "Judge", *NETS, "Mean"], rows
        )
        rows = [
            [name, groups, percent(power, 0)]
            for name, (groups, power) in zip(PLANNED, pool.map(planned_power, PLANNED.values()), strict=True)
        ]
        print_table("Plans for a power of 80%", ["Candidate", "Groups planned", "PASS in percent"], rows)


if __name__ == "__main__":
    main()
