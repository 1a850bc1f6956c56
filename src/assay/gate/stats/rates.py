"""Means by group that can be stored in a certificate, and differences between them."""

from collections import Counter
from collections.abc import Hashable, Iterable
from functools import lru_cache
from math import ceil, hypot, log

import numpy as np
from msgspec import Struct

from assay.gate.stats.bounds import ALPHA, Bounds, padded_bounds
from assay.records.policy import Histogram
from assay.records.report import Estimate


class Rate(Struct, frozen=True):
    """A mean over groups. Without groups there is no `value`, and the bounds are the whole range."""

    value: float | None
    bounds: Bounds
    groups: int

    def estimate(self, alpha: float = ALPHA, scale: float = 1.0) -> Estimate:
        return Estimate(value=self.value, low=self.bounds.low(alpha, scale), high=self.bounds.high(alpha, scale))


def histogram(rows: Iterable[tuple[Hashable, float, float]]) -> Histogram:
    """Count groups from rows of (group, score, weight). A group counts once, with the mean weight of its rows."""
    groups: dict[Hashable, list[tuple[float, float]]] = {}
    for group, score, weight in rows:
        groups.setdefault(group, []).append((score, weight))
    found: Counter[tuple[float, float]] = Counter()
    for members in groups.values():
        total = sum(weight for _, weight in members)
        found[round(sum(score * weight for score, weight in members) / total, 6), round(total / len(members), 6)] += 1
    return tuple((score, weight, count) for (score, weight), count in sorted(found.items()))


@lru_cache(maxsize=256)
def rate_of(counts: Histogram, worst: float = 0.0) -> Rate:
    """Estimate and bound the mean of a histogram."""
    scores, weights = (np.repeat([entry[k] for entry in counts], [entry[2] for entry in counts] or 0) for k in (0, 1))
    value = float(np.average(scores, weights=weights)) if counts else None
    return Rate(value, padded_bounds(scores, weights, (worst, 1)), len(scores))


def difference(one: Estimate, other: Estimate) -> Estimate:
    """Subtract two independent estimates, with their margins in quadrature (MOVER; Zou and Donner 2008)."""
    if one.value is None or other.value is None:
        return Estimate(value=None, low=one.low - other.high, high=one.high - other.low)
    value = one.value - other.value
    return Estimate(
        value=value,
        low=value - hypot(one.value - one.low, other.high - other.value),
        high=value + hypot(one.high - one.value, other.value - other.low),
    )


def complement(rate: Estimate) -> Estimate:
    """Return one minus a rate."""
    return Estimate(value=None if rate.value is None else 1 - rate.value, low=1 - rate.high, high=1 - rate.low)


def mean_with_unknowns(
    rows: Iterable[tuple[Hashable, float | None]], range: tuple[float, float] = (0, 1), alpha: float = ALPHA
) -> Estimate:
    """Estimate the mean of (group, score) rows. An unknown counts as worst in the lower bound and best in the upper."""
    listed, (worst, best) = list(rows), range

    def rate(unknown: float | None) -> Rate:
        filled = ((group, unknown if score is None else score) for group, score in listed)
        return rate_of(
            histogram((group, score / best, 1.0) for group, score in filled if score is not None), worst / best
        )

    value = rate(None).value
    return Estimate(
        value=None if value is None else value * best,
        low=rate(worst).bounds.low(alpha) * best,
        high=rate(best).bounds.high(alpha) * best,
    )


def clean_samples_needed(bound: float, alpha: float = ALPHA) -> int:
    """Count the independent samples without a failure that show a failure rate of at most `bound`."""
    return ceil(log(alpha) / log(1 - bound))
