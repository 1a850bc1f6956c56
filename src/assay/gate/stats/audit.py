"""Bounds from human labels on a random sample of this run, stratified by what the judge said.

They hold however the judge errs. A better judge only makes the strata purer, and so the bounds tighter.
The estimate is that of double sampling for stratification (Neyman 1938; Cochran 1977, chapter 12). Padding each stratum
in turn, and the variance term for groups, are Assay's own approximations, checked by benchmarks/whole_path.py.
"""

from functools import cache

import numpy as np

from assay.gate.stats.bounds import Bound, Floats, Grouping, Ints, beta_quantile, effective_size

STAGES = (60, 120, 240, 480)
"""An audit is weighed after this many cases, and ends at the first stage that settles the verdict."""
_LEVEL_BY_STAGES = (1.0, 0.56, 0.41, 0.32)
"""Each stage's share of the error, for one to four stages that double in size (after Pocock 1977)."""


def stages_for(cases: int) -> tuple[int, ...]:
    """Return the sizes at which an audit of this many cases is weighed."""
    return tuple(dict.fromkeys(min(size, cases) for size in STAGES))


def share_of_error(stages: tuple[int, ...]) -> float:
    """Return the share of the error that each of these stages may spend."""
    return _LEVEL_BY_STAGES[len(stages) - 1]


def audit_places(strata: Ints, shuffle: Floats) -> Ints:
    """Give each row its place in the audit, so that every beginning draws from each stratum in proportion."""
    order = np.lexsort((shuffle, strata))
    sizes = np.bincount(strata)
    ranks = np.empty(len(order))
    ranks[order] = np.arange(len(order)) - (np.cumsum(sizes) - sizes)[strata[order]]
    return np.argsort(np.lexsort((shuffle, (ranks + 0.5) / sizes[strata])))


class Audit:
    """A stratified sample. `label_weights` is one over each row's chance of being labelled, or 0 if it was not."""

    def __init__(self, grouping: Grouping, strata: Ints, label_weights: Floats) -> None:
        _, self._strata = np.unique(strata, return_inverse=True)
        self._labelled = label_weights > 0
        self._weights = label_weights * grouping.row_weights
        self._shares = self._totals(grouping.row_weights) / grouping.row_weights.sum()
        self._total = self._totals(self._weights)
        self._sizes = self._total**2 / np.maximum(self._totals(self._weights**2), 1e-300)
        self._groups, self._rows = effective_size(grouping.weights), effective_size(grouping.row_weights)

    def _totals(self, values: Floats) -> Floats:
        return np.bincount(self._strata, values).astype(np.float64, copy=False)

    def _means(self, labels: Floats, unlabelled: float) -> Floats:
        sums = self._totals(self._weights * np.where(self._labelled, labels, 0.0))
        return np.where(self._total > 0, sums / np.maximum(self._total, 1e-300), unlabelled)

    def mean(self, labels: Floats) -> float | None:
        means = self._means(labels, np.nan)
        known = ~np.isnan(means)
        return float(np.average(means[known], weights=self._shares[known])) if known.any() else None

    def lower(self, labels: Floats, worst: float) -> Bound:
        means, squares = self._means(labels, worst), self._means(labels**2, worst**2)
        top = float(labels[self._labelled].max(initial=worst))
        shares, pads = self._shares, np.eye(len(self._shares))

        @cache
        def lower(alpha: float, scale: float) -> float:
            # Row k of each matrix has the worst possible label added to stratum k alone.
            sizes = np.maximum(self._sizes * scale, 1e-9)
            padded = sizes + pads
            mean = (sizes * means + pads * worst) / padded
            spread = np.maximum((sizes * squares + pads * worst**2) / padded - mean**2, 0)
            overall = mean @ shares
            variance = (
                (spread / (padded + 1)) @ shares**2
                + (mean - overall[:, None]) ** 2 @ shares / (self._groups * scale)
                + spread @ shares * (1 / self._groups - 1 / self._rows) / scale
            )
            return min(beta_quantile(m, v, worst, top, alpha) for m, v in zip(overall, variance, strict=True))

        return lower
