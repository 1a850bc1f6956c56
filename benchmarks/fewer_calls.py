"""What early stopping saves, that it keeps the error rate, and whether `assay plan` predicts the gate's power."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product

import numpy as np

from assay.gate.scores import Scores, SideScores
from assay.gate.stats.looks import LOOKS
from assay.gate.verdict import decide
from assay.records.policy import JudgeError, MetricPolicy, Policy, Qualification
from assay.runs.planning.power import GOOD_JUDGE, World
from benchmarks.judge_error import Scenario, calibrated, index_for, simulate
from benchmarks.synthetic import error_rate, percent, print_table, share

PAIRS = MetricPolicy({"max_drop": 0.05}, range=(-1.0, 1.0), judge="j", pairwise=True)
FLOOR = MetricPolicy(hard=True)
NETS = (0.10, 0.0, -0.15)


def stopped(metrics, index, scores, judges):
    """The verdict, and the look at which a run would stop. The gate reads only each look's share of the scores."""
    policy = Policy(metrics | {"floor": FLOOR})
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


def false_pass(cell):
    """One metric is on its threshold, a second is clearly good, and 1% of the answers that truly fail go unknown."""
    scenario, random = cell, np.random.default_rng(cell.cases)
    other = replace(scenario, kind="rate", truth=0.97, threshold=0.6)

    def passes():
        (truth, *_), scores = simulate(random, scenario)
        lost = (truth < (0 if scenario.kind == "pairwise" else 1)) & (random.random(len(truth)) < 0.01)
        scores.candidate.score[lost], scores.candidate.judged[lost] = np.nan, False
        metrics = {"m": scenario.policy, "other": MetricPolicy({"min": other.threshold}, judge="k")}
        judges = {"j": calibrated(random, scenario), "k": calibrated(random, other)}
        index = index_for(scenario.cases, scenario.group_size)
        return stopped(metrics, index, {"m": scores, "other": simulate(random, other)[1]}, judges)[0] == "PASS"

    return error_rate(passes, 3000)


def planned_power(cell):
    """The groups that the plan asks for, and how often that many then pass, in the other benchmarks' simulation."""
    scenario, world = cell
    groups, random = world.groups_needed(scenario.threshold, 0.8), np.random.default_rng(1)
    sized, index = replace(scenario, cases=groups), index_for(groups, 1)
    judge = Qualification("qualified", error=world.judge) if world.judge else Qualification("assumed")

    def passes():
        return decide(Policy({"m": sized.policy}), index, {"m": simulate(random, sized)[1]}, {"j": judge}, advise=False)

    return groups, share(lambda: passes().metrics["m"].verdict == "PASS", 2000)


AT_THE_THRESHOLD = (Scenario("rate", 0.8, 0.8), Scenario("paired", -0.05, -0.05), Scenario("pairwise", -0.05, -0.05))
PLANNED = {
    "Rule, 0.95 against 0.90": (Scenario("rate", 0.95, 0.90, judge=(1, 1)), World(0.95)),
    "Rule, unchanged, margin 0.05": (Scenario("paired", 0, -0.05, judge=(1, 1)), World(0.92, 0.06)),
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
        designs = ((1000, 1), (2500, 5))
        cells = [replace(base, cases=cases, group_size=size) for base in AT_THE_THRESHOLD for cases, size in designs]
        found = np.reshape(list(pool.map(false_pass, cells)), (-1, len(designs)))
        rows = [[base.kind, *map(percent, row)] for base, row in zip(AT_THE_THRESHOLD, found, strict=True)]
        print_table("False PASS in percent, with five looks", ["Metric", "1,000 cases", "500 groups of 5"], rows)
        rows = [
            [name, groups, percent(power, 0)]
            for name, (groups, power) in zip(PLANNED, pool.map(planned_power, PLANNED.values()), strict=True)
        ]
        print_table("Plans for a power of 80%", ["Candidate", "Groups planned", "PASS in percent"], rows)


if __name__ == "__main__":
    main()
