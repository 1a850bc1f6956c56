"""Whether a judge's probabilities mean what they say."""

import numpy as np
from msgspec import Struct

from assay.gate.stats.bounds import Floats, Mask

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
