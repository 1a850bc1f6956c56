"""The gate with a judge that errs: false PASS at the threshold, power, and what an audit saves."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from assay.gate.scores import Scores, SideScores
from assay.gate.verdict import decide
from assay.records.policy import JudgeError, MetricPolicy, Policy, Qualification
from benchmarks.synthetic import error_rate, make_index, percent, print_table, share

JUDGES = ((0.8, 0.95), (0.9, 0.95))
SIZES = (300, 1000, 5000)
EVIDENCE = ("uncorrected", "certificate", "certificate, reviewed", "audit", "audit, reviewed")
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
    evidence: str = "certificate"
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

    if scenario.evidence == "uncorrected":
        return Qualification("assumed")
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


def add_people(random, scenario, truths, scores):
    sides = [side for side in (scores.candidate, scores.baseline) if side]
    said = sides[0].score - (sides[1].score if len(sides) == 2 else 0)
    if scenario.evidence.startswith("audit"):
        for value in np.unique(said):
            stratum = np.flatnonzero(said == value)
            count = min(max(round(scenario.labels * len(stratum) / len(said)), 2), len(stratum))
            drawn = random.choice(stratum, count, replace=False)
            for side, truth in zip(sides, truths, strict=True):
                side.human[drawn], side.audit_probability[drawn] = truth[drawn], count / len(stratum)
    if scenario.evidence.endswith("reviewed"):
        # The most flattering review: it overturns every false alarm, and looks at nothing else.
        alarms = sides[0].score < truths[0]
        sides[0].human[alarms] = truths[0][alarms]


def metric_report(random, scenario):
    truths, scores = simulate(random, scenario)
    add_people(random, scenario, truths, scores)
    index, judges = index_for(scenario.cases, scenario.group_size), {"j": calibrated(random, scenario)}
    return decide(Policy({"m": scenario.policy}), index, {"m": scores}, judges, advise=False).metrics["m"]


def passes(scenario, seed):
    random = np.random.default_rng(seed)
    return lambda: metric_report(random, scenario).verdict == "PASS"


def false_pass(numbered):
    seed, scenario = numbered
    trial = passes(scenario, seed)
    return share(trial, 300) if scenario.evidence == "uncorrected" else error_rate(trial, 4000)


def power(numbered):
    return share(passes(numbered[1], numbered[0]), 500)


def margin_with_audit(labels, rate):
    random, scenario = (
        np.random.default_rng(labels),
        Scenario("rate", rate, 0.5, 1000, (0.95, 0.99), "audit", labels=labels),
    )
    return rate - np.mean([metric_report(random, scenario).low for _ in range(1000)])


def margin_of_labels_alone(labels, rate):
    random, index, policy = np.random.default_rng(labels), index_for(labels, 1), Policy({"m": MetricPolicy()})
    samples = (Scores(np.arange(labels), SideScores.of(1.0 * (random.random(labels) < rate))) for _ in range(1000))
    return rate - np.mean([decide(policy, index, {"m": scores}).metrics["m"].low for scores in samples])


AT_THE_THRESHOLD = {
    "Rate 0.8": Scenario("rate", 0.8, 0.8),
    "Rate 0.9, 40 failures in gold": Scenario("rate", 0.9, 0.9, gold_failures=0.2),
    "Ordinal 0.7": Scenario("ordinal", 0.7, 0.7),
    "Rate 0.8, groups of 5": Scenario("rate", 0.8, 0.8, group_size=5),
    "Paired -0.05": Scenario("paired", -0.05, -0.05),
    "Paired -0.05, groups of 5": Scenario("paired", -0.05, -0.05, group_size=5),
    "Pairwise -0.05": Scenario("pairwise", -0.05, -0.05),
}
GOOD_CANDIDATES = {
    "Rate 0.95 against 0.85": Scenario("rate", 0.95, 0.85),
    "Rate 0.90 against 0.80": Scenario("rate", 0.90, 0.80),
    "Unchanged, margin 0.05": Scenario("paired", 0.0, -0.05),
    "The same, half identical": Scenario("paired", 0.0, -0.05, identical=0.5),
    "Pairwise +0.10, margin 0.05": Scenario("pairwise", 0.10, -0.05),
}


def main():
    with ProcessPoolExecutor() as pool:
        grid = product(AT_THE_THRESHOLD.values(), EVIDENCE, JUDGES, SIZES)
        cells = [replace(base, evidence=evidence, judge=judge, cases=cases) for base, evidence, judge, cases in grid]
        worst = np.reshape(
            list(pool.map(false_pass, enumerate(cells))), (len(AT_THE_THRESHOLD), len(EVIDENCE), -1)
        ).max(2)
        rows = [[name, *map(percent, row)] for name, row in zip(AT_THE_THRESHOLD, worst, strict=True)]
        print_table("Worst false PASS in percent, over both judges and 300 to 5,000 cases", ["Truth", *EVIDENCE], rows)
        grid = product(GOOD_CANDIDATES.values(), ("certificate", "audit"), SIZES)
        cells = [replace(base, evidence=evidence, cases=cases) for base, evidence, cases in grid]
        found = np.reshape(list(pool.map(power, enumerate(cells))), (len(GOOD_CANDIDATES), 2, -1))
    rows = [
        [name, *(" / ".join(percent(p, 0) for p in part) for part in row)]
        for name, row in zip(GOOD_CANDIDATES, found, strict=True)
    ]
    print_table(
        "PASS in percent at 300 / 1,000 / 5,000 cases; judge 0.9/0.95; 200 labels",
        ["Candidate", "certificate", "audit"],
        rows,
    )
    rows = [
        [rate, labels, percent(margin_with_audit(labels, rate)), percent(margin_of_labels_alone(2 * labels, rate))]
        for rate, labels in product((0.8, 0.9), (50, 100))
    ]
    print_table(
        "Margin in points; judge 0.95/0.99; 1,000 cases",
        ["Rate", "Audit labels", "Audit", "Twice the labels alone"],
        rows,
    )


if __name__ == "__main__":
    main()
