"""Confidence sequences: bounds that hold at every look at once, however long a stream is watched.

A gambler bets that values in [0, 1] average more than a limit. While they do not, the bets are at best fair, so a stake
of 1 ever grows to 1/alpha with a chance of at most alpha (Ville 1939; Waudby-Smith and Ramdas 2024). A gambler who
began on the first day would notice a change late, so the stake is shared among gamblers who start on each day and bet
at several sizes. The sizes and the shares, half of which fall within 90 days, are Assay's own choices.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from assay.gate.stats.bounds import Floats, Ints, Mask

_BETS = np.geomspace(0.01, 0.9, 9)
_HALF_STAKE_DAYS = 90


@dataclass(frozen=True)
class Stream:
    """A random sample from each day. `weights` are inverse chances of being drawn, over that day's largest."""

    days: Ints
    values: Floats
    weights: Floats

    def where(self, keep: Mask) -> "Stream":
        return Stream(self.days[keep], self.values[keep], self.weights[keep])

    def after(self, day: int) -> "Stream":
        return self.where(self.days > day)

    def flipped(self) -> "Stream":
        return Stream(self.days, 1 - self.values, self.weights)

    def mean(self) -> float | None:
        return float(np.average(self.values, weights=self.weights)) if len(self.days) else None


def first_crossing(stream: Stream, limit: float, alpha: float, origin: int = 0) -> int | None:
    """Find the first day by which the mean is shown to have been above the limit. Betting starts at `origin`."""
    if limit <= 0:
        return min(stream.days[stream.values > 0].tolist(), default=None)
    if limit >= 1 or not len(stream.days):
        return None
    days, at = np.unique(stream.days, return_inverse=True)
    excess = stream.weights * (stream.values / limit - 1)
    gains = np.column_stack([np.bincount(at, np.log1p(bet * excess)) for bet in _BETS])
    wealth = np.cumsum(gains, axis=0)
    ages = days - origin + _HALF_STAKE_DAYS
    stakes = np.log(_HALF_STAKE_DAYS / (ages * (ages + 1.0)) / len(_BETS))
    total = logsumexp(wealth + np.logaddexp.accumulate(stakes[:, None] - (wealth - gains), axis=0), axis=1)
    return min(days[total >= -np.log(alpha)].tolist(), default=None)


def shown_above(stream: Stream, alpha: float) -> float:
    """Return the highest level that the mean is shown to have reached on some day."""
    low, high = 0.0, 1.0
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (low, middle) if first_crossing(stream, middle, alpha) is None else (middle, high)
    return low
