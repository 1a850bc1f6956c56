"""Stratified draws that follow from a seed, in which every row's chance of being drawn is known."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from heapq import nsmallest
from typing import Literal, TypeVar

import numpy as np

from assay.gate.stats.bounds import Floats
from assay.records.errors import InputError
from assay.records.messages import t

T = TypeVar("T")

LEAST_PER_STRATUM = 2


def lot(seed: str, *names: object) -> bytes:
    """Sorting by this shuffles."""
    return hashlib.blake2b("\0".join(map(str, (seed, *names))).encode(), digest_size=16).digest()


def draw(members: Iterable[tuple[T, Hashable]], size: int, seed: str, evenly: bool = False) -> dict[T, float]:
    """About `size` of (member, stratum), each with its chance of being drawn.

    Strata share the draw in proportion to their sizes, or `evenly`.
    """
    strata: dict[Hashable, list[T]] = defaultdict(list)
    for member, stratum in members:
        strata[stratum].append(member)
    quotas = _quotas({stratum: len(found) for stratum, found in strata.items()}, size, evenly)
    return {
        member: quotas[stratum] / len(found)
        for stratum, found in strata.items()
        for member in nsmallest(quotas[stratum], found, key=lambda member: lot(seed, member))
    }


def pool(samples: Sequence[Mapping[T, float]]) -> dict[T, float]:
    """Combine samples, each of which gives its members' chances, into one chance for each member.

    Each sample's weights are scaled to add up to its size, so a small sample has a small say. A member of several
    samples has the sum of its weights. Samples drawn alike from one population so weigh as one larger draw would.
    """
    weights: dict[T, float] = defaultdict(float)
    fractions = [len(sample) / sum(1 / chance for chance in sample.values()) for sample in samples]
    for sample, fraction in zip(samples, fractions, strict=True):
        for member, chance in sample.items():
            weights[member] += fraction / chance
    scale = min(sum(fractions), *weights.values())
    return {member: scale / weight for member, weight in weights.items()}


def _quotas(counts: Mapping[Hashable, int], size: int, evenly: bool) -> dict[Hashable, int]:
    quotas, left, population = {}, size, sum(counts.values())
    # The smallest first, so that what one cannot take, or takes beyond its share, is settled among the larger.
    for done, stratum in enumerate(sorted(counts, key=counts.__getitem__)):
        share = left / (len(counts) - done) if evenly else left * counts[stratum] / population
        quotas[stratum] = min(counts[stratum], max(round(share), LEAST_PER_STRATUM))
        left, population = left - quotas[stratum], population - counts[stratum]
    return quotas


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
