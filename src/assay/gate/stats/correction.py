"""Bounds that carry a judge's measured error, assuming that it errs here as it did on its gold set.

A judge passes good answers at rate g and bad ones at rate b, so a vote v stands for (v - b) / (g - b) (Rogan and
Gladen 1978). A row is `settled + sum of signed votes`, which covers a rate (one vote), a paired change (two) and a
pairwise judge (b = 0). The true mean exceeds x exactly when

    (settled - x) * (g - b) + votes - b * voters > 0.

That is linear in three independent estimates: this run's mean, g and b. Their one-sided margins are combined in
quadrature (MOVER; Zou and Donner 2008), and the bound is the least x that cannot be ruled out (Fieller 1954).
Using padded bounds as the margins, for changes and pairs too, is Assay's own, checked by benchmarks/whole_path.py.
"""

from functools import cache

import numpy as np

from assay.gate.stats.bounds import Bound, Floats, Grouping
from assay.gate.stats.rates import Rate, rate_of
from assay.records.policy import JudgeError

_GRID = np.linspace(0, 1, 401)


def _margin(rate: Rate, coefficient: Floats, alpha: float) -> Floats:
    """Return how much lower `coefficient * rate` could be. A rate that was not measured is exactly 0."""
    if rate.value is None:
        return np.zeros_like(coefficient)
    below, above = rate.value - rate.bounds.low(alpha), rate.bounds.high(alpha) - rate.value
    return np.where(coefficient > 0, coefficient * below, -coefficient * above)


class Correction:
    """The correction for one judge. `least_vote` is the lowest vote where nothing `bad` was measured."""

    def __init__(self, error: JudgeError, least_vote: float = -1.0) -> None:
        self.good, self.bad = rate_of(error.good, 0.0 if error.bad else least_vote), rate_of(error.bad)
        self.false_pass = self.bad.value or 0.0
        self.contrast = max((self.good.value or 0.0) - self.false_pass, 1e-9)

    def values(self, settled: Floats, votes: Floats, voters: Floats) -> Floats:
        """Return row values whose mean estimates the truth. A single row can fall outside the score's range."""
        return settled + (votes - self.false_pass * voters) / self.contrast

    def lower(
        self, grouping: Grouping, settled: Floats, votes: Floats, voters: Floats, range: tuple[float, float]
    ) -> Bound:
        worst, best = range
        values = self.values(settled, votes, voters)
        # Negating a rate for its upper bound turns [0, 1] into [-1, 0], where the worst row is a vote to pass.
        worst_row = worst if worst == -best else worst + self.false_pass * (1 if worst else -1)
        sampling = grouping.lower(values, worst_row / self.contrast)
        estimate, settled_mean, voters_mean = grouping.mean(values), grouping.mean(settled), grouping.mean(voters)
        truths = worst + (best - worst) * _GRID

        @cache
        def lower(alpha: float, scale: float) -> float:
            margin = np.sqrt(
                (self.contrast * (estimate - sampling(alpha, scale))) ** 2
                + _margin(self.good, settled_mean - truths, alpha) ** 2
                + _margin(self.bad, truths - settled_mean - voters_mean, alpha) ** 2
            )
            return _first_zero(truths, self.contrast * (estimate - truths) - margin)

        return lower


def _first_zero(points: Floats, values: Floats) -> float:
    below = np.flatnonzero(values <= 0)
    if not len(below):
        return float(points[-1])
    if (index := below[0]) == 0:
        return float(points[0])
    share = values[index - 1] / (values[index - 1] - values[index])
    return float(points[index - 1] + share * (points[index] - points[index - 1]))
