"""The gate's error rates and power over the whole path: the first verdict, and then whatever it offers people to read.

    python -m benchmarks.whole_path [passes|blocks|lopsided|reading] [RUNS]
    python -m benchmarks.whole_path systems RUNS DATA

Each run draws its own certificate. The simulated person labels correctly, and stops at the first PASS.
`python -m benchmarks.prepare_data --help` says how to get DATA.
"""

import csv
import sys
from dataclasses import dataclass, replace
from functools import cache
from itertools import permutations
from math import sqrt
from pathlib import Path

import numpy as np
from msgspec import structs

from assay.gate.metric import MetricGate, count_thresholds
from assay.gate.reading import Reader
from assay.gate.scores import Scores, SideScores
from assay.gate.stats.audit import STAGES
from assay.gate.stats.looks import EVERYTHING, LOOKS
from assay.gate.verdict import decide
from assay.records.policy import EDITION, MetricPolicy, Policy, Qualification
from benchmarks.judge_error import Scenario, calibrated, index_for, simulate, votes
from benchmarks.synthetic import percent, print_table


@dataclass(frozen=True)
class Design(Scenario):
    standing: str = "qualified"
    """qualified, flags for a judge that may only flag, or audit for a new generator."""
    basis: str = "interval"
    weighted: bool = False
    slices: int = 0
    unknown: float = 0.0
    """The share of the candidate's failures that the judge leaves unknown."""
    looks: bool = False


@cache
def setting(design):
    """Return a design's policy and cases. Sampling chances are 1, 1/2 or 1/5."""
    index, rows = index_for(design.cases, design.group_size), np.arange(design.cases)
    slices = {("part", str(number)): rows[number :: design.slices] for number in range(design.slices)}
    index = replace(index, probability=np.array([1, 0.5, 0.2])[rows % 3], slices=slices)
    metric = structs.replace(design.policy, basis=design.basis)
    return Policy({"m": metric}, "sampling" if design.weighted else "group", edition=EDITION), index


def draw_judge(random, design):
    if design.standing == "audit":
        return Qualification(needs_audit=True)
    return structs.replace(calibrated(random, design), flags_only=design.standing == "flags")


class Trial:
    """One simulated run, which a person can label."""

    def __init__(self, design, judge, truths, scores):
        self.design, self.judge, self.truths, self.scores = design, judge, truths, scores
        self.policy, self.index = setting(design)
        self.count, self.look = count_thresholds(self.policy, self.index, lambda name: scores), None

    @classmethod
    def draw(cls, random, design):
        truths, scores = simulate(random, design)
        lost = (truths[0] < (design.kind != "pairwise")) & (random.random(design.cases) < design.unknown)
        scores.candidate.score[lost], scores.candidate.judged[lost] = np.nan, False
        return cls(design, draw_judge(random, design), truths, scores)

    def gate(self):
        look = LOOKS[self.look - 1] if self.look else EVERYTHING
        return MetricGate("m", self.policy, self.scores, self.index, self.judge, look)

    def verdict(self):
        return self.gate().report(self.count, advise=False).verdict

    def reading(self, estimate=False):
        return Reader("m", self.policy, self.scores, self.index, self.judge, self.count, self.look).reading(estimate)

    def label(self, answers):
        sides = [side for side in (self.scores.candidate, self.scores.baseline) if side]
        for case, side in answers:
            row, identical = self.index.position(case), self.scores.identical
            for at in (0, 1) if identical is not None and identical[row] else (int(side == "baseline"),):
                sides[at].human[row] = self.truths[at][row]

    def verdicts(self):
        """List the first verdict, and each one after people have read all the flags or one more stage of the audit.

        An unread answer counts as worst, so no earlier moment is a better one at which to stop.
        """
        for look in range(1, len(LOOKS)) if self.design.looks else ():
            self.look = look
            if (early := self.verdict()) != "REVIEW":
                return [early]
        self.look = len(LOOKS) if self.design.looks else None
        reading = self.reading()
        found, batches = [reading.report.verdict], [reading.answers]
        if reading.kind == "audit":
            places = self.gate().series[0].audit_place
            batches = [[one for one in reading.answers if places[self.index.position(one[0])] < n] for n in STAGES]
        for batch in batches:
            if batch and "PASS" not in found:
                self.label(batch)
                found.append(self.verdict())
        return found

    def answers_read(self):
        """Read one answer at a time, for as long as the gate offers one, and count them."""
        count = 0
        while answers := self.reading().answers:
            self.label(answers[:1])
            count += 1
        return count


def shares(design, verdict, runs, seed=0):
    """Return how often this is the first verdict, and how often it is reached anywhere on the path."""
    random = np.random.default_rng(seed)
    paths = [Trial.draw(random, design).verdicts() for _ in range(runs)]
    return np.mean([path[0] == verdict for path in paths]), np.mean([verdict in path for path in paths])


def pull_requests(random, design, count=10, changed=0.2):
    """Return the answers read and the verdict for harmless changes in a row, each the next one's baseline."""
    judge, rate, rows = draw_judge(random, design), 0.92, np.arange(design.cases)

    def fresh():
        truth = 1.0 * (random.random(design.cases) < rate)
        return truth, votes(random, design, truth, random.random(design.cases))

    (truth, said), human, found = fresh(), np.full(design.cases, np.nan), []
    for _ in range(count):
        same = random.random(design.cases) >= changed
        new_truth, new_said = (np.where(same, old, new) for old, new in zip((truth, said), fresh(), strict=True))
        ours = replace(SideScores.of(new_said, True), human=np.where(same, human, np.nan))
        theirs = replace(SideScores.of(said, True), human=human.copy())
        trial = Trial(design, judge, [new_truth, truth], Scores(rows, ours, theirs, same))
        found.append((trial.answers_read(), trial.verdict()))
        truth, said, human = new_truth, new_said, ours.human
    return found


RATE, PAIRED = Design("rate", 0.8, 0.8), Design("paired", -0.05, -0.05)
PAIRWISE, NOISY = Design("pairwise", -0.05, -0.05), (0.83, 0.87)
ON_THE_THRESHOLD = {
    "Floor 0.9, 1,000 cases, judge 0.8/0.95": Design("rate", 0.9, 0.9, 1000, (0.8, 0.95)),
    "Floor 0.8, groups of 5": replace(RATE, cases=1000, group_size=5),
    "Floor 0.8, weights": replace(RATE, weighted=True),
    "Floor 0.8, 5% of failures unknown": replace(RATE, unknown=0.05),
    "Floor 0.7, ordinal judge": Design("ordinal", 0.7, 0.7),
    "Floor 0.8, judge 0.83/0.87 that only flags": replace(RATE, judge=NOISY, standing="flags"),
    "Floor 0.8, audit, 1,000 cases": replace(RATE, cases=1000, standing="audit"),
    "Floor 0.8, five looks, 1,000 cases": replace(RATE, cases=1000, looks=True),
    "Margin 0.05, 1,000 cases": replace(PAIRED, cases=1000),
    "Margin 0.05, groups of 5, weights": replace(PAIRED, cases=1000, group_size=5, weighted=True),
    "Margin 0.05, audit": replace(PAIRED, standing="audit"),
    "Margin 0.05, pairwise judge": replace(PAIRWISE, cases=1000),
}
# With a margin of 0.01, nearly every drop that is shown is also beyond the margin, which is the worst case for BLOCK.
UNCHANGED = Design("paired", 0.0, -0.01)
NO_WORSE = {
    "Unchanged, 1,000 cases": replace(UNCHANGED, cases=1000),
    "Unchanged, groups of 5, weights": replace(UNCHANGED, cases=1000, group_size=5, weighted=True),
    "Unchanged, screen, 3 slices": replace(UNCHANGED, basis="screen", slices=3),
    "Unchanged, pairwise judge": replace(UNCHANGED, kind="pairwise"),
    "Unchanged, audit": replace(UNCHANGED, standing="audit"),
    "Unchanged, five looks, 1,000 cases": replace(UNCHANGED, cases=1000, looks=True),
    "On a floor of 0.8": RATE,
}
GOOD = {"0.95 against a floor of 0.90": Design("rate", 0.95, 0.9), "Unchanged, margin 0.05": Design("paired", 0, -0.05)}


def with_error(share, runs):
    return f"{percent(share)} ± {percent(sqrt(share * (1 - share) / runs))}"


def error_table(verdict, designs, runs):
    rows = (
        [name, *(with_error(share, runs) for share in shares(design, verdict, runs, seed))]
        for seed, (name, design) in enumerate(designs.items())
    )
    print_table(f"False {verdict} in percent, over {runs} runs", ["Design", "First verdict", "Whole path"], rows)


def lopsided_table(runs):
    """A quarter of the groups lose one of their five cases, and a twentieth gain all five, so the mean is unchanged."""
    random, rows = np.random.default_rng(0), []

    def blocked(groups, margin):
        luck, first = np.repeat(random.random(groups), 5), np.arange(5 * groups) % 5 == 0
        sides = SideScores.of(1.0 * ~((luck < 0.25) & first)), SideScores.of(1.0 * (luck < 0.95))
        policy = Policy({"m": MetricPolicy({"max_drop": margin})}, edition=EDITION)
        scores = {"m": Scores(np.arange(5 * groups), *sides)}
        return decide(policy, index_for(5 * groups, 5), scores, advise=False).verdict == "BLOCK"

    for groups in (30, 60, 200):
        found = (np.mean([blocked(groups, margin) for _ in range(runs)]) for margin in (0.05, 0.01))
        rows.append([groups, *(with_error(share, runs) for share in found)])
    print_table("BLOCK in percent, for many small losses and a few large gains", ["Groups", "0.05", "0.01"], rows)


def reading_table(runs):
    random, rows = np.random.default_rng(0), []
    for name, design in GOOD.items():
        read = np.array([Trial.draw(random, design).answers_read() for _ in range(runs // 10)])
        passes = (with_error(share, runs) for share in shares(design, "PASS", runs))
        rows.append([name, *passes, f"{np.median(read[read > 0]):g} ({np.count_nonzero(read)} reviews)"])
    print_table("Good candidates, 300 cases", ["Candidate", "First PASS", "Whole path", "Median answers read"], rows)
    design = GOOD["Unchanged, margin 0.05"]
    later = [one for _ in range(runs // 30) for one in pull_requests(random, design)[1:]]
    read, passed = np.array([count for count, _ in later]), np.mean([verdict == "PASS" for _, verdict in later])
    print(
        f"\nOf {len(later)} later pull requests, {percent(passed)}% passed and {percent(np.mean(read > 0))}% needed "
        f"reading. Answers read: mean {read.mean():.1f}, most {read.max()}."
    )


def worse_systems(folder):
    """Yield NQ301's pairs of systems whose first is over 5 points worse, as (question, side, people or GPT-4)."""
    systems = {}
    with (Path(folder) / "nq301/systems.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["human"] and row["gpt4"]:
                systems.setdefault(row["system"], {})[row["qid"]] = float(row["human"]), float(row["gpt4"])
    for ours, theirs in permutations(systems.values(), 2):
        table = np.array([(ours[question], theirs[question]) for question in ours if question in theirs])
        if (table[:, 0, 0] - table[:, 1, 0]).mean() < -0.05:
            yield table


def systems_table(runs, folder):
    """Resample 300 questions for each pair. The certificate has GPT-4's error rates over all systems."""
    random = np.random.default_rng(0)

    def passes(table, standing, runs):
        design, count = replace(PAIRED, judge=(0.867, 0.832), standing=standing), 0
        for _ in range(runs):
            truths, said = table[random.integers(len(table), size=design.cases)].T
            scores = Scores(np.arange(design.cases), *(SideScores.of(side, True) for side in said))
            count += "PASS" in Trial(design, draw_judge(random, design), truths, scores).verdicts()
        return count / runs

    tables = list(worse_systems(folder))
    found = [passes(table, "qualified", runs) for table in tables]
    rows = [[f"Mean of {len(tables)} pairs", with_error(np.mean(found), runs * len(tables))]]
    for name, standing in (("The worst pair, on fresh runs", "qualified"), ("The same pair, audited", "audit")):
        rows.append([name, with_error(passes(tables[np.argmax(found)], standing, 5 * runs), 5 * runs)])
    print_table("False PASS in percent between different systems", ["Pairs", "Whole path"], rows)


def main(part=None, runs=1000, folder=None):
    if part == "systems":
        systems_table(int(runs), folder)
    if part in (None, "passes"):
        error_table("PASS", ON_THE_THRESHOLD, int(runs))
    if part in (None, "blocks"):
        error_table("BLOCK", NO_WORSE, int(runs))
    if part in (None, "lopsided"):
        lopsided_table(int(runs))
    if part in (None, "reading"):
        reading_table(int(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
