"""`assay data contamination`: questions that a corpus already holds. The corpus is streamed, at any size."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress, count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct, structs

from assay.datasets.cases import Source, paths_of, read_cases
from assay.datasets.duplicates import check_likeness, question_of
from assay.datasets.similarity import DEFAULT_COSINE, DEFAULT_SIMILARITY, Embedder, NearIndex, bare, nearest
from assay.files import cells
from assay.files.shapes import CASE
from assay.files.tables import read_rows, text_lines
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text import shorten
from assay.records.text.words import words
from assay.suite.sources import PathLike

Kind = Literal["exact", "ngram", "near", "paraphrase"]
Gram = tuple[str, ...]

_STRONGEST_FIRST: tuple[Kind, ...] = ("exact", "ngram", "near", "paraphrase")
_SHORTEST_GRAM = 4
_CHARACTERS_FOR_A_WORD = 13 / 8
_BATCH_CHARACTERS = 1_000_000
# A longer text is a document: only its n-grams can show a question inside it.
_LONGEST_QUESTION = 5000
# An n-gram that more questions than this hold is part of a template.
_MOST_HOLDERS = 8
_MOST_REMEMBERED = 10_000


class Overlap(Struct, frozen=True):
    id: str
    kind: Kind
    similarity: float
    file: str
    line: int
    text: str


class Contamination(Struct, frozen=True):
    cases: int
    texts: int
    overlaps: list[Overlap]
    """The strongest overlap of each case that has one."""


class _Text(NamedTuple):
    path: Path
    line: int
    text: str


class _Templates:
    """Groups the questions that hold the same common n-grams, so that a text is compared once with each group."""

    def __init__(self, holders: dict[Gram, list[int]]) -> None:
        self.numbers = {gram: number for number, gram in enumerate(holders)}
        held: dict[int, list[int]] = defaultdict(list)
        for number, positions in enumerate(holders.values()):
            for at in positions:
                held[at].append(number)
        groups: dict[frozenset[int], list[int]] = defaultdict(list)
        for at, numbers in held.items():
            groups[frozenset(numbers)].append(at)
        self.held_by = {at: numbers for numbers, members in groups.items() for at in members}
        self._members = list(groups.values())
        groups_with: list[list[int]] = [[] for _ in holders]
        for group, template in enumerate(groups):
            for number in template:
                groups_with[number].append(group)
        self._groups_with = list(map(np.array, groups_with))
        self._most_hits = np.zeros(len(groups), np.intp)
        self._seen: set[frozenset[int]] = set()

    def improved(self, found: frozenset[int]) -> Iterator[int]:
        """Yield the questions that hold more of these common n-grams than they held of any earlier text's."""
        if not found or found in self._seen:
            return
        if len(self._seen) == _MOST_REMEMBERED:
            self._seen.clear()
        self._seen.add(found)
        hits = np.bincount(np.concatenate([self._groups_with[number] for number in found]))
        for group in np.flatnonzero(hits > self._most_hits[: len(hits)]).tolist():
            self._most_hits[group] = hits[group]
            yield from self._members[group]


class _Grams:
    """An index of the questions' n-grams. A short question is one n-gram, so they vary in length."""

    def __init__(self, questions: Sequence[str], length: int) -> None:
        self._holders: dict[Gram, list[int]] = defaultdict(list)
        self._lengths: dict[Gram, tuple[int, ...]] = {}
        self._totals = []
        for at, question in enumerate(questions):
            # Equal words share one string, which keeps the index small.
            tokens = tuple(map(sys.intern, words(question)))
            unspaced = 2 * sum(len(token) == 1 and not token.isascii() for token in tokens) > len(tokens)
            scale = _CHARACTERS_FOR_A_WORD if unspaced else 1
            size = min(round(length * scale), len(tokens))
            starts = range(len(tokens) - size + 1) if size >= _SHORTEST_GRAM * scale else ()
            grams = {tokens[start : start + size] for start in starts}
            self._totals.append(len(grams))
            for gram in grams:
                self._holders[gram].append(at)
                if size not in (sizes := self._lengths.get(gram[:_SHORTEST_GRAM], ())):
                    self._lengths[gram[:_SHORTEST_GRAM]] = (*sizes, size)
        common = [gram for gram, holders in self._holders.items() if len(holders) > _MOST_HOLDERS]
        self._templates = _Templates({gram: self._holders.pop(gram) for gram in common})

    def shares(self, text: str) -> Iterator[tuple[int, float]]:
        """Yield questions' positions with the share of their n-grams that the text holds.

        A question may be left out if an earlier text held as large a share.
        """
        tokens, templates = tuple(words(text)), self._templates
        openings = zip(*(tokens[shift:] for shift in range(_SHORTEST_GRAM)), strict=False)
        found = {
            tokens[start : start + size]
            for start in compress(count(), map(self._lengths.__contains__, openings))
            for size in self._lengths[tokens[start : start + _SHORTEST_GRAM]]
        }
        if not found:
            return
        hits = Counter(at for gram in found for at in self._holders.get(gram, ()))
        common = frozenset(templates.numbers[gram] for gram in found if gram in templates.numbers)
        for at in {*hits, *templates.improved(common)}:
            yield at, (hits[at] + len(common.intersection(templates.held_by.get(at, ())))) / self._totals[at]


def _strings(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        item = cells.structured(item) if type(item) is str else item
        if isinstance(item, dict | list):
            waiting += item.values() if isinstance(item, dict) else item
        elif isinstance(item, str) and item.strip():
            yield item


def _batches(paths: Sequence[Path]) -> Iterator[list[_Text]]:
    """Yield, in batches, every text in every row, or every line of a text file."""
    batch, size = [], 0
    for path in paths:
        plain = path.suffix.lower() in (".txt", ".md")
        for line, row in enumerate(text_lines(path), 1) if plain else read_rows(path, {*CASE.column_keys(), "text"}):
            try:
                texts = list(_strings(row))
            except ValueError as error:
                raise InputError(t("Cannot read this row: {cause}", cause=error), path, line) from None
            batch += [_Text(path, line, text) for text in texts]
            if (size := size + sum(len(text) + 50 for text in texts)) > _BATCH_CHARACTERS:
                yield batch
                batch, size = [], 0
    yield batch


class _Search:
    """Finds distinct questions, each by its position, in one batch of texts after another."""

    def __init__(
        self,
        questions: Sequence[str],
        ngram: int,
        overlap: float,
        similarity: float,
        embedder: Embedder | None,
        cosine: float,
    ) -> None:
        keys = list(map(bare, questions))
        self._positions = {key: at for at, key in enumerate(keys)}
        self._grams, self._overlap = _Grams(questions, ngram), overlap
        self._index = NearIndex(keys, similarity)
        # A near match is of no interest for a question that has a stronger one.
        self._unmatched = np.ones(len(keys), bool)
        self._embedder, self._cosine = embedder, cosine
        self._vectors = embedder.embed(questions) if embedder else None

    def matches(self, batch: Sequence[_Text]) -> Iterator[tuple[int, Kind, float, _Text]]:
        for place in batch:
            for at, share in self._grams.shares(place.text):
                if share >= self._overlap:
                    self._unmatched[at] = False
                    yield at, "ngram", share, place
        short = list({place.text: place for place in reversed(batch) if len(place.text) <= _LONGEST_QUESTION}.values())
        theirs = [bare(place.text) for place in short]
        for key, place in zip(theirs, short, strict=True):
            if key in self._positions:
                self._unmatched[self._positions[key]] = False
                yield self._positions[key], "exact", 1.0, place
        for at, other, value in self._index.matches(theirs, self._unmatched):
            yield at, "near", value, short[other]
        if self._embedder and self._vectors is not None:
            vectors = self._embedder.embed([place.text for place in short])
            for at, other, value in nearest(self._vectors, vectors, self._cosine):
                yield at, "paraphrase", value, short[other]


def find_contamination(
    file: Source,
    against: PathLike | Sequence[PathLike],
    *,
    ngram: int = 8,
    overlap: float = 0.5,
    similarity: float = DEFAULT_SIMILARITY,
    paraphrases: bool = False,
    model: str | None = None,
    cosine: float = DEFAULT_COSINE,
) -> Contamination:
    """Find the cases that a corpus already holds, as in `assay.find_contamination("cases.csv", "training.jsonl")`.

    A case is found where one text holds `overlap` of its n-grams, or is its near-duplicate or paraphrase.
    """
    check_likeness(similarity, cosine)
    if ngram < _SHORTEST_GRAM or not 0 < overlap <= 1:
        raise InputError(t("An n-gram has at least 4 words, and the overlap lies between 0 and 1."))
    cases, askers = read_cases(file), defaultdict(list)
    questions: dict[str, str] = {}
    for line, _, case in cases:
        first_wording = questions.setdefault(bare(question_of(cases, line, case)), case.input)
        askers[first_wording].append(case.id)
    distinct, corpus = list(askers), paths_of(against)
    search = _Search(distinct, ngram, overlap, similarity, Embedder(model) if paraphrases else None, cosine)
    texts, best = 0, dict[int, Overlap]()
    for batch in _batches(corpus):
        texts += len(batch)
        for at, kind, value, place in search.matches(batch):
            if at not in best or _weakness(kind, value) < _weakness(best[at].kind, best[at].similarity):
                best[at] = Overlap("", kind, value, str(place.path), place.line, shorten(place.text, 200))
    if not texts:
        raise InputError(t("The corpus holds no text."), corpus[0])
    overlaps = [
        structs.replace(best[at], id=id_, similarity=round(best[at].similarity, 3))
        for at in sorted(best, key=lambda at: (_weakness(best[at].kind, best[at].similarity), at))
        for id_ in askers[distinct[at]]
    ]
    return Contamination(sum(map(len, askers.values())), texts, overlaps)


def _weakness(kind: Kind, similarity: float) -> tuple[int, float]:
    return _STRONGEST_FIRST.index(kind), -similarity
