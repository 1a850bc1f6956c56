"""Simulated runs with a judge that errs, and how often taking it at its word would give a false PASS."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from assay.gate.scores import Scores, SideScores
from assay.gate.verdict import decide
from assay.records.policy import EDITION, JudgeError, MetricPolicy, Policy, Qualification
from benchmarks.synthetic import make_index, percent, print_table, share

BOTH_FAIL, WINS = 0.05, 0.03


@dataclass(frozen=True)
class Scenario:
    kind: str
    """rate, ordinal, paired or pairwise."""
    truth: float
    threshold: float
    cases: int = 300
    judge: tuple = (0.9, 0.95)
    """Its chance of catching a failure, and of passing a good answer."""
    group_size: int = 1
    labels: int = 200
    gold_failures: float = 0.5
    identical: float = 0.0

    @property
    def policy(self):
        limits = {"min": self.threshold} if self.kind in ("rate", "ordinal") else {"max_drop": -self.threshold}
        pairwise = self.kind == "pairwise"
        return MetricPolicy(limits, range=(-1.0 if pairwise else 0.0, 1.0), judge="j", pairwise=pairwise)


@cache
def index_for(cases, group_size):
    return make_index([group_size] * (cases // group_size))


def luck(random, scenario):
    """In half of the groups, all rows share their luck: in the truth, and again in the judge's errors."""
    groups = index_for(scenario.cases, scenario.group_size).groups
    count = groups[-1] + 1
    return np.where((random.random(count) < 0.5)[groups], random.random(count)[groups], random.random(len(groups)))


def votes(random, scenario, truth, chance):
    catches, spares = scenario.judge
    if scenario.kind == "ordinal":
        # Half the answers are next to the pass mark, and the judge makes nearly all its mistakes there.
        near = random.random(len(truth)) < 0.5
        catches, spares = (1 - (1 - rate) * np.where(near, 1.8, 0.2) for rate in scenario.judge)
    if scenario.kind == "pairwise":
        # Each order is wrong at the miss rate, and the score is the mean of the two.
        coin = np.where(random.random((2, len(truth))) < 0.5, 1.0, -1.0)
        wrong = np.stack([chance, random.random(len(truth))]) > catches
        return np.where(wrong, np.where(truth == 0, coin, -truth), truth).mean(0)
    return np.where(truth == 1, chance < spares, chance > catches) * 1.0


def counted(values):
    return tuple(
        (float(value), 1.0, int(count)) for value, count in zip(*np.unique(values, return_counts=True), strict=True)
    )


def calibrated(random, scenario):
    def gold(value, count):
        return counted(votes(random, scenario, np.full(count, value), random.random(count)))

    failures = round(scenario.labels * scenario.gold_failures)
    both = (
        (gold(1.0, scenario.labels),)
        if scenario.kind == "pairwise"
        else (gold(1.0, scenario.labels - failures), gold(0.0, failures))
    )
    return Qualification("qualified", error=JudgeError(*both))


def simulate(random, scenario):
    """Each side's truth, and the scores that the gate sees."""
    draw, net = luck(random, scenario), scenario.truth
    wins, losses = WINS + max(net, 0), WINS + max(-net, 0)
    if scenario.kind == "pairwise":
        truths = [(draw > 1 - wins - 0.1) * 1.0 - (draw < losses + 0.1)]
    elif scenario.kind == "paired":
        both = (draw >= losses) & (draw < losses + BOTH_FAIL)
        truths = [1.0 * ~(both | (draw < losses)), 1.0 * ~(both | (draw > 1 - wins))]
    else:
        truths = [1.0 * (draw < scenario.truth)]
    sides = [SideScores.of(votes(random, scenario, truth, luck(random, scenario)), True) for truth in truths]
    level = truths[0] - (truths[1] if len(truths) == 2 else 0)
    same = (level == 0) & (random.random(len(draw)) < scenario.identical / max((level == 0).mean(), 1e-9))
    if scenario.identical and scenario.kind == "pairwise":
        sides[0].score[same], sides[0].judged[same] = 0, False
    elif scenario.identical:
        sides[1].score[same] = sides[0].score[same]
    return truths, Scores(np.arange(len(draw)), *sides, identical=same if len(sides) == 2 else None)


AT_THE_THRESHOLD = {
    "Ordinal 0.7": Scenario("ordinal", 0.7, 0.7, 5000, (0.8, 0.95)),
    "Paired -0.05": Scenario("paired", -0.05, -0.05, 5000, (0.8, 0.95)),
    "Pairwise -0.05": Scenario("pairwise", -0.05, -0.05, 5000, (0.8, 0.95)),
}


def passes_uncorrected(random, scenario):
    policy, index = Policy({"m": scenario.policy}, edition=EDITION), index_for(scenario.cases, scenario.group_size)
    scores, judges = {"m": simulate(random, scenario)[1]}, {"j": Qualification("assumed")}
    return decide(policy, index, scores, judges, advise=False).metrics["m"].verdict == "PASS"


def main():
    random = np.random.default_rng(0)
    rows = (
        [name, percent(share(partial(passes_uncorrected, random, scenario), 300), 0)]
        for name, scenario in AT_THE_THRESHOLD.items()
    )
    print_table("False PASS in percent, with the judge taken at its word", ["Truth", "PASS"], rows)


if __name__ == "__main__":
    main()
