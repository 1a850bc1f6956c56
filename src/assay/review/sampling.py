"""Stratified draws that follow from a seed, so that asking again gives the same draw."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from heapq import nsmallest
from typing import TypeVar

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
