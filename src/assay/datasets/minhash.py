"""Near-duplicates. MinHash proposes pairs and the exact Jaccard similarity decides, so no pair rests on an estimate."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from assay.datasets.clusters import Clusters
from assay.gate.stats.bounds import Ints
from assay.records.text import CJK, fold

DEFAULT_SIMILARITY = 0.6
MAX_CHARACTERS = 20_000

_BANDS, _ROWS = 48, 4
_SEED = 7
_CHARACTERS_AT_ONCE = 200_000
_PAIRS_AT_ONCE = 50_000
# Each text meets only this many others in a bucket, which keeps the work linear where thousands share a template.
_NEIGHBOURS = 3
_MOST_MATCHES = 16
# Three standard errors of the estimate.
_SLACK = 0.11
# A Chinese character says as much as two letters or more, so shingles are two of the one or four of the other.
_SHINGLE = re.compile(rf"(?=([{CJK}].|.{{4}}))")
_MARKS = re.compile(r"(?!(?<=\d)[-.:/]\d|-\d)[\s!-/:-@\[-`{-~\u2016-\u2027\u3001-\u3004\u3008-\u301f·]")


def bare(text: str) -> str:
    """Without case, width, spacing or punctuation. Marks inside a number stay: 1.5 is not 15."""
    return _MARKS.sub("", folded := fold(text)) or folded


def shingles(text: str) -> set[str]:
    return set(_SHINGLE.findall(text[:MAX_CHARACTERS])) or {text}


def jaccard(one: str, other: str) -> float:
    ours, theirs = shingles(one), shingles(other)
    shared = len(ours & theirs)
    return shared / (len(ours) + len(theirs) - shared)


def _signatures(texts: Sequence[str]) -> NDArray[np.uint16]:
    """Sixteen bits of each minimum are kept, so that a band of four is one 64-bit key."""
    signatures = np.empty((len(texts), _BANDS * _ROWS), np.uint16)
    parts = np.cumsum([min(len(text), MAX_CHARACTERS) + 50 for text in texts]) // _CHARACTERS_AT_ONCE
    start = 0
    for stop in [*(np.flatnonzero(np.diff(parts)) + 1).tolist(), len(texts)] if texts else ():
        sets = [list(shingles(text)) for text in texts[start:stop]]
        signatures[start:stop] = np.array(RMinHash.digests_from_token_sets(sets, _BANDS * _ROWS, _SEED), np.uint32)
        start = stop
    return signatures


class NearIndex:
    """Over `bare` texts."""

    def __init__(self, texts: Sequence[str], similarity: float = DEFAULT_SIMILARITY) -> None:
        self._texts, self._similarity = texts, similarity
        self._signatures = _signatures(texts)
        self._keys = self._signatures.view(np.uint64)

    def _order(self, band: int) -> Ints:
        """Within a bucket, texts that also agree on the next band stand side by side."""
        return np.lexsort((self._keys[:, (band + 1) % _BANDS], self._keys[:, band]))

    def _likely(self, ours: Ints, theirs: Ints, their_signatures: NDArray[np.uint16]) -> Iterator[tuple[int, int]]:
        for start in range(0, len(ours), _PAIRS_AT_ONCE):
            one, other = ours[start : start + _PAIRS_AT_ONCE], theirs[start : start + _PAIRS_AT_ONCE]
            agreed = np.count_nonzero(self._signatures[one] == their_signatures[other], axis=1)
            keep = agreed >= (self._similarity - _SLACK) * _BANDS * _ROWS
            yield from zip(one[keep].tolist(), other[keep].tolist(), strict=True)

    def pairs(self) -> Iterator[tuple[int, int, float]]:
        """Enough similar pairs to connect each cluster. Texts that are connected already are not compared."""
        clusters, size, tried = Clusters(len(self._texts)), len(self._texts), set[int]()
        for band in range(_BANDS):
            order = self._order(band)
            keys, roots = self._keys[order, band], clusters.roots()
            for gap in range(1, _NEIGHBOURS + 1):
                at = np.flatnonzero((keys[gap:] == keys[:-gap]) & (roots[order[gap:]] != roots[order[:-gap]]))
                ends = order[at], order[at + gap]
                for one, other in self._likely(np.minimum(*ends), np.maximum(*ends), self._signatures):
                    if one * size + other not in tried and clusters.root(one) != clusters.root(other):
                        tried.add(one * size + other)
                        if (similarity := jaccard(self._texts[one], self._texts[other])) >= self._similarity:
                            clusters.join(one, other)
                            yield one, other, similarity

    @cached_property
    def _buckets(self) -> list[tuple[Ints, NDArray[np.uint64]]]:
        return [(order := self._order(band), self._keys[order, band]) for band in range(_BANDS)]

    def matches(self, others: Sequence[str]) -> Iterator[tuple[int, int, float]]:
        """Pairs of one of our texts and one of these."""
        signatures, likely = _signatures(others), set[tuple[int, int]]()
        for (order, keys), wanted in zip(self._buckets, signatures.view(np.uint64).T, strict=True):
            first, last = np.searchsorted(keys, wanted), np.searchsorted(keys, wanted, "right")
            for step in range(min(int((last - first).max(initial=0)), _MOST_MATCHES)):
                theirs = np.flatnonzero(first + step < last)
                likely.update(self._likely(order[first[theirs] + step], theirs, signatures))
        scored = ((one, other, jaccard(self._texts[one], others[other])) for one, other in sorted(likely))
        return (pair for pair in scored if pair[2] >= self._similarity)
