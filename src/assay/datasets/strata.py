"""The one sampler: stratified draws that follow from a seed, in which every row's chance of being drawn is known.

Each stratum gets a quota and gives the members with the smallest shuffle keys. A review sheet's audit is drawn again
when the sheet is imported, so neither the keys nor the quotas of a draw that is not `exact` may ever change.
"""

import hashlib
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial
from heapq import nsmallest
from itertools import accumulate
from math import floor
from typing import Literal, TypeVar

from assay.records.errors import InputError
from assay.records.messages import t

T = TypeVar("T")
Allocation = Literal["proportional", "equal"]

LEAST_PER_STRATUM = 2
MAX_STRATA = 500_000


def shuffle_key(seed: str, name: object, *more: object) -> bytes:
    """Return a key that follows from a seed and some names. Sorting by it shuffles."""
    text = "\0".join(map(str, (seed, name, *more))) if more else f"{seed}\0{name}"
    return hashlib.blake2b(text.encode(), digest_size=16).digest()


def draw(
    members: Iterable[tuple[T, Hashable]], size: int, seed: str, evenly: bool = False, exact: bool = False
) -> dict[T, float]:
    """Draw from pairs of a member and its stratum, and return each drawn member with its chance of being drawn.

    Strata share the draw in proportion to their sizes, or `evenly`. Each gives at least two members, so that its
    variance can be estimated. An `exact` draw keeps to `size` instead, so a small stratum may give none.
    """
    strata: dict[Hashable, list[T]] = defaultdict(list)
    for member, stratum in members:
        strata[stratum].append(member)
    return _draw_from(strata.values(), size, seed, evenly, exact)


def _draw_from(strata: Iterable[Sequence[T]], size: int, seed: str, evenly: bool, exact: bool) -> dict[T, float]:
    # The smallest go first, so that what one cannot take, or takes beyond its share, is settled among the larger.
    ordered = sorted(filter(None, strata), key=len)
    left, population = float(size), sum(map(len, ordered))
    # One random offset rounds every share up or down, so that each stratum gets its share on average.
    offset, key = random.Random(seed).random(), partial(shuffle_key, seed)
    drawn: dict[T, float] = {}
    for done, members in enumerate(ordered):
        share = left / (len(ordered) - done) if evenly else left * len(members) / population
        share = min(len(members), share if exact else max(round(share), LEAST_PER_STRATUM))
        left, population = left - share, population - len(members)
        quota = floor(round(size - left, 6) + offset) - len(drawn)
        drawn |= dict.fromkeys(nsmallest(quota, members, key), share / len(members))
    return drawn


class StreamedDraw:
    """An exact draw from rows that are too many to hold. Count them first, and then offer each to `take`."""

    def __init__(self, counts: Mapping[str, int], size: int, allocation: Allocation, seed: str) -> None:
        names = sorted(counts)
        ends = accumulate(counts[name] for name in names)
        numbers = {name: range(end - counts[name], end) for name, end in zip(names, ends, strict=True)}
        self._chances = _draw_from(numbers.values(), size, seed, allocation == "equal", exact=True)
        self._numbers = {name: iter(rows) for name, rows in numbers.items()}

    def take(self, stratum: str) -> float | None:
        """Return the chance of the stratum's next row if it is drawn. A row beyond those counted is never drawn."""
        return self._chances.get(next(self._numbers[stratum], -1)) if stratum in self._numbers else None


def count_into(counts: dict[str, int], stratum: str) -> None:
    """Count one more row of a stratum, and refuse too many strata."""
    counts[stratum] = counts.get(stratum, 0) + 1
    if len(counts) > MAX_STRATA:
        raise InputError(t("These columns make more than {limit} strata. Use coarser ones.", limit=MAX_STRATA))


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
