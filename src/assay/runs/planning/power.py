"""The chance of a PASS, by simulating runs through the gate's own bounds.

Each group is simulated as one pass or fail. That is the widest that a bounded score can spread, so a plan for graded
scores or for groups of several cases errs on the safe side.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import sqrt
from statistics import median

import numpy as np

from assay.gate.estimators import ByCertificate, Estimator
from assay.gate.index import CaseIndex
from assay.gate.metric import MetricGate
from assay.gate.scores import Scores, Series, SideScores
from assay.gate.stats.bounds import ALPHA, ROUNDING, Floats, Grouping
from assay.gate.stats.correction import Correction
from assay.gate.stats.looks import Look
from assay.records.policy import EDITION, Basis, JudgeError, MetricPolicy, Policy, Qualification, Thresholds
from assay.records.report import ThresholdResult

RUNS = 400
_FEWEST_RUNS = 20
MOST_GROUPS = 10_000
GOOD_JUDGE = JudgeError(good=((0.0, 1.0, 5), (1.0, 1.0, 95)), bad=((0.0, 1.0, 90), (1.0, 1.0, 10)))
GOOD_PAIR_JUDGE = JudgeError(good=((-1.0, 1.0, 20), (1.0, 1.0, 180)))


@dataclass(frozen=True)
class Prospects:
    """How runs of one size fare against one threshold."""

    first: float
    """The chance of a PASS with nobody reading."""
    confirmed: float
    """The chance of a PASS if people confirm the judge's flags whenever that is needed."""
    readings: int
    """The usual number of flagged answers in a run that needs reading. Reading often stops before the last."""
    catches: float | None
    """For a screen: the drop that it would usually catch."""


@dataclass(frozen=True)
class World:
    """What is assumed to be true of the candidate, on a scale where 1 is good."""

    rate: float
    changed: float | None = None
    """For a comparison: the share of groups whose outcome differs from the baseline's, as often up as down."""
    identical: float = 0.0
    pairwise: bool = False
    judge: JudgeError | None = None
    alpha: float = ALPHA
    flags_only: bool = False

    def lower_bounds(self, groups: int) -> Floats:
        """Simulate runs of this many groups, and return the lower bound of each."""
        return np.fromiter(self._simulate(groups), np.float64)

    def groups_needed(self, floor: float, power: float) -> int | None:
        """Find the fewest groups that clear the floor with this power."""
        return _fewest(lambda groups: _reaches(self._simulate(groups), floor, power), 5, MOST_GROUPS)

    def forecast(self, groups: int, floor: float, basis: Basis) -> Prospects:
        """Put simulated runs through the gate, and again with the judge's flags confirmed where they do not pass."""
        limits: Thresholds = {"min": floor} if self.changed is None else {"max_drop": -floor}
        judge = Qualification("qualified", error=self.judge, flags_only=self.flags_only)
        metric = MetricPolicy(
            limits, basis=basis, range=self._range, judge="judge" if self.judge else None, pairwise=self.pairwise
        )
        policy, look = Policy({"metric": metric}, edition=EDITION), Look(1.0, self.alpha, 1.0)
        names = [str(number) for number in range(groups)]
        index = CaseIndex(names, np.arange(groups), names, np.zeros(groups, np.bool_), np.ones(groups))

        def decide(scores: Scores) -> ThresholdResult:
            return MetricGate("metric", policy, scores, index, judge, look).report(1, advise=False).thresholds[0]

        random, first, confirmed = np.random.default_rng(0), 0, 0
        readings, catches = [], []
        for _ in range(RUNS):
            truths, scores = self._run(random, groups)
            result = decide(scores)
            catches += [result.catches] if result.catches else []
            if result.verdict == "PASS":
                first += 1
            elif self.judge:
                readings.append(self._confirm(truths, scores))
                confirmed += decide(scores).verdict == "PASS"
        return Prospects(
            first / RUNS,
            (first + confirmed) / RUNS,
            round(median(readings)) if readings else 0,
            median(catches) if catches else None,
        )

    @property
    def _range(self) -> tuple[float, float]:
        return (-1.0 if self.pairwise else 0.0, 1.0)

    def _simulate(self, groups: int) -> Iterator[float]:
        random, grouping = np.random.default_rng(0), Grouping(np.arange(groups))
        estimator = (ByCertificate if self.judge else Estimator)(self.judge, self.flags_only)
        scale = (0.0 if self.changed is None else -1.0, 1.0)
        for _ in range(RUNS):
            truths, scores = self._run(random, groups)
            if self.flags_only:
                self._confirm(truths, scores)
            series = Series.of(scores.candidate, self._range)
            if scores.baseline:
                series = series.minus(Series.of(scores.baseline, self._range), scores.identical)
            yield estimator.lower(series, grouping, scale)(self.alpha, 1.0)

    def _run(self, random: np.random.Generator, groups: int) -> tuple[list[Floats], Scores]:
        """Draw one run: the truth about each side, and the scores that the gate sees."""
        luck, half = random.random(groups), (self.changed or 0) / 2
        gains, losses = luck < half, luck > 1 - half
        steady = random.random(groups) < (self.rate - half) / max(1 - 2 * half, 1e-9)
        same = ~gains & ~losses & (random.random(groups) * (1 - 2 * half) < self.identical)
        if self.pairwise:
            truths = [gains - 1.0 * losses]
        else:
            candidate, baseline = 1.0 * (gains | steady & ~losses), 1.0 * (losses | steady & ~gains)
            truths = [candidate] if self.changed is None else [candidate, baseline]
        ours, *theirs = (SideScores.of(self._votes(random, truth), self.judge is not None) for truth in truths)
        if self.pairwise:
            ours.score[same], ours.judged[same] = 0.0, False
        if not theirs:
            return truths, Scores(np.arange(groups), ours)
        theirs[0].score[same] = ours.score[same]
        return truths, Scores(np.arange(groups), ours, theirs[0], same)

    def _confirm(self, truths: list[Floats], scores: Scores) -> int:
        """Label every flagged answer with the truth, and count them."""
        sides = [side for side in (scores.candidate, scores.baseline) if side]
        flagged = scores.candidate.score != (scores.baseline.score if scores.baseline else float(not self.pairwise))
        for side, truth in zip(sides, truths, strict=True):
            side.human[flagged] = truth[flagged]
        return int(flagged.sum()) * len(sides)

    def _votes(self, random: np.random.Generator, truth: Floats) -> Floats:
        if self.judge is None:
            return truth.copy()
        error, luck = Correction(self.judge), random.random(len(truth))
        if self.pairwise:
            # A tie is taken to draw a stray vote as often as a clear pair draws a wrong one.
            wrong = (1 - error.contrast) / 2
            return np.where(
                truth == 0, (luck < wrong / 2) - 1.0 * (luck > 1 - wrong / 2), np.where(luck < wrong, -truth, truth)
            )
        return (luck < error.false_pass + error.contrast * truth).astype(np.float64)


def _reaches(bounds: Iterable[float], floor: float, power: float) -> bool:
    """Say whether that share of runs clears the floor. Most sizes are far from it, and need only a few runs."""
    excess = 0.0
    for runs, bound in enumerate(bounds, 1):
        excess += (bound >= floor) - power
        if runs >= _FEWEST_RUNS and abs(excess) > 3 * sqrt(runs * power * (1 - power)):
            break
    return excess >= -ROUNDING


def _fewest(enough: Callable[[int], bool], least: int, most: int) -> int | None:
    """Find the least size that is enough, to within a few percent. Small sizes are quicker, so they come first."""
    low = high = least
    while not enough(high):
        if high >= most:
            return None
        low, high = high, min(high * 4, most)
    while high - low > max(1, 0.04 * high):
        middle = max(round(sqrt(low * high)), low + 1)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
