"""Bounds that carry a judge's measured error, assuming that it errs here as it did on its gold set.

A judge passes good answers at rate g and bad ones at rate b, so a vote v stands for (v - b) / (g - b). A row is
`settled + sum of signed votes`, which covers a rate (one vote), a paired change (two) and a pairwise judge (b = 0).
The true mean exceeds x exactly when

    (settled - x) * (g - b) + votes - b * voters > 0.

That is linear in three independent estimates: this run's mean, g and b. Their one-sided margins are combined in
quadrature (MOVER; Zou and Donner 2008), and the bound is the least x that cannot be ruled out (Fieller's method).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from assay.records.qualification import Histogram, JudgeError
from assay.stats.bounds import Bound, Bounds, Floats, Grouping, padded_bounds, padded_lower

_GRID = np.linspace(0, 1, 401)


@dataclass(frozen=True)
class Rate:
    value: float
    bounds: Bounds

    def margin(self, coefficient: Floats, alpha: float) -> Floats:
        """How much lower `coefficient * rate` could be."""
        below, above = self.value - self.bounds.low(alpha), self.bounds.high(alpha) - self.value
        return np.where(coefficient > 0, coefficient * below, -coefficient * above)


@lru_cache(maxsize=64)
def measured_rate(histogram: Histogram, worst: float) -> Rate:
    if not histogram:
        return Rate(0.0, Bounds(lambda alpha, scale: 0.0, lambda alpha, scale: 0.0))
    scores = np.repeat([score for score, _ in histogram], [count for _, count in histogram])
    return Rate(float(scores.mean()), padded_bounds(scores, range=(worst, 1)))


class Correction:
    def __init__(self, error: JudgeError) -> None:
        self.good = measured_rate(error.good, 0.0 if error.bad else -1.0)
        self.bad = measured_rate(error.bad, 0.0)
        self.contrast = max(self.good.value - self.bad.value, 1e-9)

    def values(self, settled: Floats, votes: Floats, voters: Floats) -> Floats:
        """Row values whose mean estimates the truth. Single rows fall outside the score's range."""
        return settled + (votes - self.bad.value * voters) / self.contrast

    def lower(
        self, grouping: Grouping, settled: Floats, votes: Floats, voters: Floats, range: tuple[float, float]
    ) -> Bound:
        worst, best = range
        values = self.values(settled, votes, voters)
        # Negating a rate for its upper bound turns [0, 1] into [-1, 0], where the worst row is a vote to pass.
        worst_row = worst if worst == -best else worst + self.bad.value * (1 if worst else -1)
        sampling = grouping.lower(values, worst_row / self.contrast)
        estimate, settled_mean, voters_mean = grouping.mean(values), grouping.mean(settled), grouping.mean(voters)
        spotless = padded_lower(np.full(len(grouping), float(best)), grouping.weights, worst)
        truths = worst + (best - worst) * _GRID

        def lower(alpha: float, scale: float) -> float:
            margin = np.sqrt(
                (self.contrast * (estimate - sampling(alpha, scale))) ** 2
                + self.good.margin(settled_mean - truths, alpha) ** 2
                + self.bad.margin(truths - settled_mean - voters_mean, alpha) ** 2
            )
            room = self.contrast * (estimate - truths) - margin
            # No judge makes a sample more certain than flawless labels on a spotless one.
            return min(_first_zero(truths, room), spotless(alpha, scale))

        return lower


def _first_zero(points: Floats, values: Floats) -> float:
    below = np.flatnonzero(values <= 0)
    if not len(below):
        return float(points[-1])
    if (index := below[0]) == 0:
        return float(points[0])
    share = values[index - 1] / (values[index - 1] - values[index])
    return float(points[index - 1] + share * (points[index] - points[index - 1]))
