"""The padded beta bound, which is behind every interval that the gate uses.

Variance-based intervals fail when a sample happens to hold few bad groups: the mean looks good and the variance
looks small at once. So one imaginary group with the worst possible score is added, and the bound is a quantile of
the Beta law with the resulting mean and variance. On unweighted 0/1 data it is exact (Clopper and Pearson 1934).
Elsewhere it is Assay's own closed-form approximation to the bound of Gaffke (2005), with a pad for unequal weights
that was chosen by simulation. There its error rate is measured by benchmarks/error_rates.py, and is not a theorem.
"""

from collections.abc import Callable
from math import sqrt

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

ALPHA = 0.025
ROUNDING = 1e-9
"""A figure this near a threshold is on it."""

Bound = Callable[[float, float], float]
"""A one-sided bound at level alpha, for a sample `scale` times as large as this one and otherwise alike."""


class Bounds(Struct, frozen=True):
    lower: Bound
    lower_of_negated: Bound

    def low(self, alpha: float = ALPHA, scale: float = 1.0) -> float:
        return self.lower(alpha, scale) + 0.0

    def high(self, alpha: float = ALPHA, scale: float = 1.0) -> float:
        return 0.0 - self.lower_of_negated(alpha, scale)

    def negated(self) -> "Bounds":
        return Bounds(self.lower_of_negated, self.lower)

    def covering(self, other: "Bounds") -> "Bounds":
        """Return the narrowest bounds that hold both these and the other."""
        return Bounds(
            lambda alpha, scale: min(self.lower(alpha, scale), other.lower(alpha, scale)),
            lambda alpha, scale: min(self.lower_of_negated(alpha, scale), other.lower_of_negated(alpha, scale)),
        )


def beta_quantile(mean: float, variance: float, worst: float, top: float, alpha: float) -> float:
    """Return the alpha-quantile of the Beta law on [worst, top] that has this mean and variance."""
    from scipy.special import betaincinv

    span = top - worst
    if span <= 1e-12 or mean - worst <= 1e-12:
        return worst
    share = min((mean - worst) / span, 1 - 1e-12)
    size = max(share * (1 - share) * span**2 / max(variance, 1e-300) - 1, 1e-9)
    return worst + span * float(betaincinv(share * size, (1 - share) * size, alpha))


def pad_weight(weights: Floats) -> float:
    """Return the weight of the imaginary group, which leans towards the heavy groups."""
    return sqrt(float((weights * weights * weights).sum()) / float(weights.sum()))


def padded_lower(scores: Floats, weights: Floats, worst: float) -> Bound:
    """Bound the weighted mean of independent group scores from below."""
    if not len(scores):
        return lambda alpha, scale: worst
    squares = weights * weights
    total, total_squares, top = float(weights.sum()), float(squares.sum()), float(scores.max())
    mean = float((weights * scores).sum()) / total
    residuals = scores - mean
    lean, spread = float((squares * residuals).sum()), float((squares * residuals * residuals).sum())
    pad = pad_weight(weights)

    def lower(alpha: float, scale: float) -> float:
        padded_total = scale * total + pad
        shift = pad * (mean - worst) / padded_total
        scatter = scale * (spread + 2 * shift * lean + shift**2 * total_squares) + (pad * (mean - shift - worst)) ** 2
        variance = scatter / (padded_total**2 + scale * total_squares + pad**2)
        return beta_quantile(mean - shift, variance, worst, top, alpha)

    return lower


def padded_bounds(scores: ArrayLike, weights: ArrayLike | None = None, range: tuple[float, float] = (0, 1)) -> Bounds:
    """Bound the mean of independent scores that lie in a declared range."""
    values = np.asarray(scores, dtype=np.float64)
    sizes = np.ones(len(values)) if weights is None else np.asarray(weights, dtype=np.float64)
    if not (np.all(sizes > 0) and np.all((values >= range[0]) & (values <= range[1]))):
        raise ValueError("weights must be positive and scores within their range")
    return Bounds(padded_lower(values, sizes, range[0]), padded_lower(-values, sizes, -range[1]))


class Grouping:
    """Rows, their groups and their weights. Groups are the independent units."""

    def __init__(self, groups: Ints, row_weights: Floats | None = None) -> None:
        """Without row weights, each group counts once."""
        # Most often each row is a group of its own, and then the memory that sorting takes is spared.
        alone = (groups[1:] > groups[:-1]).all()
        self.groups: Ints = np.arange(len(groups)) if alone else np.unique(groups, return_inverse=True)[1]
        self.row_weights: Floats = 1 / np.bincount(self.groups)[self.groups] if row_weights is None else row_weights
        self.weights = self._totals(self.row_weights)

    def __len__(self) -> int:
        return len(self.weights)

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self.groups, values).astype(np.float64, copy=False)

    def means(self, values: Floats) -> Floats:
        return self._totals(self.row_weights * values) / self.weights

    def mean(self, values: Floats) -> float:
        return float((self.row_weights * values).sum() / self.weights.sum())

    def lower(self, values: Floats, worst: float) -> Bound:
        return padded_lower(self.means(values), self.weights, worst)


def effective_size(weights: Floats) -> float:
    """Return the effective size of a weighted sample (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights * weights).sum())


def scale_needed(enough: Callable[[float], bool], most: float = 1000.0) -> float | None:
    """Find how many times larger a sample must be to be enough, or None if that is beyond `most`."""
    if not enough(most):
        return None
    low, high = 1.0, most
    while high / low > 1.0005:
        middle = sqrt(low * high)
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high
