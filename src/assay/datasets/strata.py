"""Sharing a sample among strata, so that every row's chance of being drawn is known."""

import random
from collections.abc import Mapping
from typing import Literal

import numpy as np

from assay.errors import InputError
from assay.messages import t
from assay.stats.bounds import Floats

Allocation = Literal["proportional", "equal"]

MAX_STRATA = 500_000


def count_into(counts: dict[str, int], stratum: str) -> None:
    counts[stratum] = counts.get(stratum, 0) + 1
    if len(counts) > MAX_STRATA:
        raise InputError(t("These columns make more than {limit} strata. Use coarser ones.", limit=MAX_STRATA))


class Draw:
    """Offer each counted row to `take`, in any fixed order. Rows beyond those counted are never taken."""

    def __init__(self, counts: Mapping[str, int], size: int, allocation: Allocation, seed: str) -> None:
        rng, strata = random.Random(seed), sorted(counts)
        sizes = np.fromiter(map(counts.__getitem__, strata), np.float64, len(strata))
        size = min(size, int(sizes.sum()))
        expected = sizes * size / sizes.sum() if allocation == "proportional" else _equal_shares(sizes, size)
        # One random offset rounds every stratum up or down, so that each gets its share on average.
        edges = np.minimum(np.floor(np.round(np.cumsum(expected), 6) + rng.random()), size)
        taken = np.minimum(np.diff(edges, prepend=0), sizes).astype(int)
        self._ranks = {
            strata[at]: set(rng.sample(range(int(sizes[at])), int(taken[at]))) for at in np.flatnonzero(taken)
        }
        self._chances = {strata[at]: min(float(expected[at] / sizes[at]), 1.0) for at in np.flatnonzero(taken)}
        self._offered = dict.fromkeys(self._ranks, 0)

    def take(self, stratum: str) -> float | None:
        """The row's chance of being drawn, if it is."""
        if (rank := self._offered.get(stratum)) is None:
            return None
        self._offered[stratum] = rank + 1
        return self._chances[stratum] if rank in self._ranks[stratum] else None


def _equal_shares(sizes: Floats, size: int) -> Floats:
    """A stratum that is too small gives all it has, and the others share the rest."""
    ordered = np.sort(sizes)
    levels = (size - np.cumsum(ordered) + ordered) / np.arange(len(ordered), 0, -1)
    return np.minimum(sizes, float(levels.max()))
