"""Stretches of words that are long enough to be quotations, and the documents that they come from."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.records.text.words import words

RUN_OF_WORDS = 10
"""So many words in a row are a quotation. A Chinese character counts as half a word."""

Fingerprints = NDArray[np.uint64]
"""Runs as 64-bit hashes. Among a million runs and a million others, two collide about once in ten million tries."""

_AT_ONCE = 128
_BASE = 0x9E3779B97F4A7C15
_NONE: Fingerprints = np.zeros(0, np.uint64)


def runs_in(texts: Iterable[str]) -> set[str]:
    """Collect every stretch of words in these texts that is just long enough to be a quotation."""
    found: set[str] = set()
    for spelt in map(_spelt, texts):
        starts, ends = _spans(_code_points(spelt))
        found.update(spelt[start + 1 : end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True))
    return found


class Library:
    """Which owners' documents hold each run. A corpus has millions of runs, so only their fingerprints are kept."""

    def __init__(self, documents: Iterable[tuple[str, str]], spread: Callable[..., Iterator[Any]] = map) -> None:
        """Index documents, each given as its owner and its text. `spread` does what `map` does, perhaps sooner."""
        listed, parts = list(documents), defaultdict(list)
        batches = [listed[start : start + _AT_ONCE] for start in range(0, len(listed), _AT_ONCE)]
        for found in spread(lambda batch: [(owner, _fingerprints(text)) for owner, text in batch], batches):
            for owner, runs in found:
                parts[owner].append(runs)
        self._by_owner = {owner: _RunSet(parts.pop(owner)) for owner in list(parts)}
        self._all = _RunSet([_NONE, *(held.runs for held in self._by_owner.values())])

    def quotes_others(self, text: str, allowed: Set[str], asked: str) -> bool:
        """Tell whether the text quotes a document, in words that no allowed owner has and that `asked` lacks."""
        if not len(self._all.runs):
            return False
        runs = _fingerprints(text)
        runs = runs[self._all.holds(runs)]
        for owner in allowed & self._by_owner.keys():
            runs = runs[~self._by_owner[owner].holds(runs)]
        return bool(len(runs)) and not set(runs.tolist()) <= set(_fingerprints(asked).tolist())


class _RunSet:
    """Sorted fingerprints in buckets by their first bits. A binary search would wait on memory at every step."""

    def __init__(self, parts: list[Fingerprints]) -> None:
        joined = np.concatenate(parts)
        joined.sort()
        # This is `np.unique`, several times quicker.
        self.runs = np.concatenate([joined[:1], joined[1:][joined[1:] != joined[:-1]]])
        self._shift = 64 - max(len(self.runs).bit_length() - 1, 1)
        sizes = np.bincount(self._buckets(self.runs), minlength=2 ** (64 - self._shift))
        self._starts, self._steps = sizes.cumsum() - sizes, np.arange(sizes.max())[:, None]

    def holds(self, wanted: Fingerprints) -> NDArray[np.bool_]:
        """Mark which of the wanted runs are here."""
        nearby = self.runs.take(self._starts.take(self._buckets(wanted)) + self._steps, mode="clip")
        return np.asarray((nearby == wanted).any(axis=0))

    def _buckets(self, runs: Fingerprints) -> NDArray[np.int64]:
        return (runs >> self._shift).view(np.int64)


def _spelt(text: str) -> str:
    """Write out the words of a text, with one space on each side of every word."""
    return f" {' '.join(words(text))} "


def _code_points(spelt: str) -> NDArray[np.uint32]:
    return np.frombuffer(spelt.encode("utf-32-le"), "<u4")


def _spans(characters: NDArray[np.uint32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the places of the spaces before and after each run."""
    spaces = (characters == ord(" ")).nonzero()[0]
    weights = np.where((spaces[1:] - spaces[:-1] == 2) & (characters.take(spaces[1:] - 1) > 127), 1, 2)
    # Each space stands here once for every half of the word after it, so that all runs are equally long.
    halves, lengths = spaces[:-1].repeat(weights), weights.cumsum()
    first = lengths.searchsorted(2 * RUN_OF_WORDS)
    return halves.take(lengths[first:] - 2 * RUN_OF_WORDS), spaces[first + 1 :]


def _fingerprints(text: str) -> Fingerprints:
    """Hash every run of a text at once, as a polynomial of its characters (Karp and Rabin, 1987)."""
    characters = _code_points(_spelt(text))
    starts, ends = _spans(characters)
    powers, inverses = _powers(len(characters).bit_length())
    sums = (characters * powers[: len(characters)]).cumsum()
    found: Fingerprints = (sums.take(ends) - sums.take(starts)) * inverses.take(starts)
    return found


@cache
def _powers(bits: int) -> tuple[Fingerprints, Fingerprints]:
    """Return the first `2**bits` powers of the base and of its inverse, modulo 2**64."""
    powers, inverses = (np.full(2**bits, base, np.uint64).cumprod() for base in (_BASE, pow(_BASE, -1, 2**64)))
    return powers, inverses
