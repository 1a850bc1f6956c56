"""How well raters agree, and whether a judge's probabilities mean what they say. NaN means undefined."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from msgspec import Struct

from assay.gate.stats.bounds import ALPHA, Floats, Ints, Mask

Weighting = Literal["plain", "linear", "quadratic"]
Level = Literal["nominal", "ordinal", "interval"]

DRAWS = 2000
_MOST_UNITS = 1000
_MIN_VALID_SHARE = 0.9


class Resampled(Struct, frozen=True):
    """A statistic with its percentile interval. Where it is undefined, or resampling cannot vary it, that is None."""

    value: float | None
    low: float | None
    high: float | None
    groups: int
    resamples: int


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.asarray(np.divide(top, bottom, out=np.full(np.shape(top), np.nan), where=bottom > 1e-12))


def _total(table: Floats) -> Floats:
    return np.asarray(table.sum((-2, -1)))


def _outer(rows: Floats, columns: Floats) -> Floats:
    return rows[..., :, None] * columns[..., None, :]


def observed_agreement(table: Floats) -> Floats:
    """Return the share of items on which two raters agree."""
    return _ratio(np.asarray(np.trace(table, axis1=-2, axis2=-1)), _total(table))


def kappa(table: Floats, weighting: Weighting = "plain", values: Floats | None = None) -> Floats:
    """Compute kappa (Cohen 1960, 1968). `values` places the labels on their scale; by default they are even."""
    places = np.arange(table.shape[-1]) if values is None else values
    gaps = np.abs(np.subtract.outer(places, places))
    cost = {"plain": gaps > 0, "linear": gaps, "quadratic": gaps**2}[weighting]
    return 1 - _ratio(_total(cost * table) * _total(table), _total(cost * _outer(table.sum(-1), table.sum(-2))))


def alpha(coincidences: Floats, level: Level = "nominal", values: Floats | None = None) -> Floats:
    """Compute alpha from a matrix of coincidences (Krippendorff 2011)."""
    totals = coincidences.sum(-1)
    places = _midranks(totals) if level == "ordinal" else np.arange(totals.shape[-1]) if values is None else values
    gaps = places[..., :, None] - places[..., None, :]
    cost = 1 - np.eye(totals.shape[-1]) if level == "nominal" else gaps**2
    return 1 - _ratio((totals.sum(-1) - 1) * _total(cost * coincidences), _total(cost * _outer(totals, totals)))


def _midranks(totals: Floats) -> Floats:
    return np.cumsum(totals, -1) - totals / 2


def correlation(table: Floats, values: Floats | None = None) -> Floats:
    """Compute Pearson's r on `values`, or without them Spearman's rho."""
    size = np.maximum(_total(table), 1e-12)[..., None]
    margins = table.sum(-1), table.sum(-2)
    places = [_midranks(margin) if values is None else values for margin in margins]
    rows, columns = (
        at - (at * margin).sum(-1, keepdims=True) / size for at, margin in zip(places, margins, strict=True)
    )
    spread = np.sqrt((margins[0] * rows**2).sum(-1) * (margins[1] * columns**2).sum(-1))
    return _ratio(_total(table * _outer(rows, columns)), spread)


class Tables:
    """A table of counts with its percentile bootstrap by group (Efron 1979). Pooling many groups is Assay's own."""

    def __init__(self, groups: Ints, cells: Ints, weights: Floats | None, labels: int) -> None:
        """Entry i adds its weight to cell `cells[i]` of the flattened table, on behalf of `groups[i]`."""
        found, units = np.unique(groups, return_inverse=True)
        self.groups, random = len(found), np.random.default_rng(0)
        count = min(self.groups, _MOST_UNITS)
        # Sums of independent groups are independent too, so many groups can be dealt into fewer units.
        units = random.permutation(self.groups)[units] % max(count, 1)
        by_unit = np.bincount(units * labels**2 + cells, weights, count * labels**2).reshape(count, labels**2)
        self.table: Floats = by_unit.sum(0).reshape(labels, labels).astype(np.float64)
        draws = random.multinomial(count, np.full(count, 1 / count), DRAWS) if count else np.zeros((DRAWS, 0))
        self._resamples = (draws.astype(np.float64) @ by_unit).reshape(DRAWS, labels, labels)

    @classmethod
    def of_pairs(cls, first: Ints, second: Ints, groups: Ints, labels: int) -> "Tables":
        """Count two raters' labels into a confusion matrix. A code below 0 is a missing label."""
        both = (first >= 0) & (second >= 0)
        return cls(groups[both], first[both] * labels + second[both], None, labels)

    @classmethod
    def of_coincidences(cls, codes: Ints, groups: Ints, labels: int) -> "Tables":
        """Count coincidences from `codes`, which has a row for each item and a column for each rater."""
        given = (codes >= 0).sum(1)
        parts = [(np.empty(0, np.intp), np.empty(0, np.intp))]
        for one in range(codes.shape[1]):
            for other in range(codes.shape[1]):
                rows = np.flatnonzero((codes[:, one] >= 0) & (codes[:, other] >= 0) & (one != other))
                parts.append((rows, codes[rows, one] * labels + codes[rows, other]))
        rows, cells = (np.concatenate(part) for part in zip(*parts, strict=True))
        return cls(groups[rows], cells, 1 / (given[rows] - 1), labels)

    def resample(self, statistic: Callable[[Floats], Floats]) -> Resampled:
        """Compute a statistic of the table, with its interval."""
        value, draws = float(statistic(self.table)), statistic(self._resamples)
        valid = draws[~np.isnan(draws)]
        if np.isnan(value) or len(valid) < _MIN_VALID_SHARE * DRAWS or np.ptp(valid) < 1e-12:
            return Resampled(None if np.isnan(value) else value, None, None, self.groups, len(valid))
        low, high = np.quantile(valid, [ALPHA, 1 - ALPHA]).tolist()
        return Resampled(value, low, high, self.groups, len(valid))


_BINS = 10


class Bin(Struct, frozen=True):
    low: float
    high: float
    count: int
    predicted: float
    observed: float


class Reliability(Struct, frozen=True):
    """All figures are on held-out rows. `brier_constant` is the score of always giving the base rate."""

    fitted_on: int
    held_out: int
    brier_raw: float
    brier: float
    brier_constant: float
    bins: list[Bin]


def reliability(probabilities: Floats, outcomes: Floats, held_out: Mask) -> Reliability | None:
    """Fit an isotonic map (Zadrozny and Elkan 2002), and score it on the held-out rows (Brier 1950)."""
    from scipy.optimize import isotonic_regression

    if held_out.all() or not held_out.any():
        return None
    points, at, counts = np.unique(probabilities[~held_out], return_inverse=True, return_counts=True)
    curve = isotonic_regression(np.bincount(at, outcomes[~held_out]) / counts, weights=counts.astype(np.float64)).x
    raw, truth = probabilities[held_out], outcomes[held_out]
    fitted = np.interp(raw, points, curve)
    bins = np.minimum((fitted * _BINS).astype(int), _BINS - 1)

    def summarise(k: int, rows: Mask) -> Bin:
        return Bin(k / _BINS, (k + 1) / _BINS, int(rows.sum()), float(fitted[rows].mean()), float(truth[rows].mean()))

    return Reliability(
        int((~held_out).sum()),
        len(truth),
        float(np.mean((raw - truth) ** 2)),
        float(np.mean((fitted - truth) ** 2)),
        float(np.mean((outcomes[~held_out].mean() - truth) ** 2)),
        [summarise(k, bins == k) for k in np.unique(bins).tolist()],
    )


def length_controlled_rate(wins: Floats, length_gaps: Floats) -> float | None:
    """Predict the win rate at equal length by a logistic fit. It is a simpler form of Dubois et al. (2024)."""
    from scipy.special import expit

    if len(wins) < 2 or not length_gaps.std():
        return None
    design = np.stack([np.ones(len(wins)), np.tanh(length_gaps / length_gaps.std())], 1)
    weights, ridge = np.zeros(2), 0.1
    for _ in range(50):
        predicted = expit(design @ weights)
        curvature = design.T @ (design * (predicted * (1 - predicted))[:, None]) + ridge * np.eye(2)
        weights += np.linalg.solve(curvature, design.T @ (wins - predicted) - ridge * weights)
    return float(expit(weights[0]))
