"""The chance of a PASS, by simulating runs through the gate's own bounds.

Each group is simulated as one pass or fail. That is the widest that a bounded score can spread, so a plan for graded
scores or for groups of several cases errs on the safe side.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import sqrt

import numpy as np

from assay.gate.estimators import MIN_AUDIT, ByAudit, ByCertificate, Estimator
from assay.gate.scores import Series, SideScores
from assay.gate.stats.bounds import ALPHA, ROUNDING, Floats, Grouping
from assay.gate.stats.correction import Correction
from assay.records.policy import JudgeError

RUNS = 400
_FEWEST_RUNS = 20
MOST_GROUPS = 10_000
GOOD_JUDGE = JudgeError(good=((0.0, 1.0, 5), (1.0, 1.0, 95)), bad=((0.0, 1.0, 90), (1.0, 1.0, 10)))
GOOD_PAIR_JUDGE = JudgeError(good=((-1.0, 1.0, 20), (1.0, 1.0, 180)))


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

    def lower_bounds(self, groups: int) -> Floats:
        """Simulate runs of this many groups, and return the lower bound of each."""
        return np.fromiter(self._simulate(groups, 0), np.float64)

    def groups_needed(self, floor: float, power: float) -> int | None:
        """Find the fewest groups that clear the floor with this power."""
        return _fewest(lambda groups: _reaches(self._simulate(groups, 0), floor, power), 5, MOST_GROUPS)

    def labels_needed(self, floor: float, power: float, groups: int) -> int | None:
        """Find the smallest audit of this many groups that clears the floor with this power."""
        least = min(MIN_AUDIT, groups)
        return _fewest(lambda labels: _reaches(self._simulate(groups, labels), floor, power), least, groups)

    def _simulate(self, groups: int, audit: int) -> Iterator[float]:
        random, grouping = np.random.default_rng(0), Grouping(np.arange(groups))
        estimator = (ByAudit if audit else ByCertificate if self.judge else Estimator)(self.judge)
        scale = (0.0 if self.changed is None else -1.0, 1.0)
        for _ in range(RUNS):
            yield estimator.bounds(self._series(random, groups, audit), grouping, scale).low(self.alpha)

    def _series(self, random: np.random.Generator, groups: int, audit: int) -> Series:
        luck, half = random.random(groups), (self.changed or 0) / 2
        gains, losses = luck < half, luck > 1 - half
        steady = random.random(groups) < (self.rate - half) / max(1 - 2 * half, 1e-9)
        same = ~gains & ~losses & (random.random(groups) * (1 - 2 * half) < self.identical)
        if self.pairwise:
            truths = [gains - 1.0 * losses]
        else:
            candidate, baseline = 1.0 * (gains | steady & ~losses), 1.0 * (losses | steady & ~gains)
            truths = [candidate] if self.changed is None else [candidate, baseline]
        sides = [SideScores.of(self._votes(random, truth), self.judge is not None) for truth in truths]
        if self.pairwise:
            sides[0].score[same], sides[0].judged[same] = 0.0, False
        # Rows are independent, so the first of those that a judge decided are a random sample of them.
        drawn = np.flatnonzero(~same)[:audit]
        for side, truth in zip(sides, truths, strict=True):
            side.human[drawn], side.audit_probability[drawn] = truth[drawn], 1.0
        level, *other = (Series.of(side, (-1.0 if self.pairwise else 0.0, 1.0)) for side in sides)
        return level.minus(other[0], same) if other else level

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
