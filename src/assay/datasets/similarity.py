"""Finds equal, nearly equal and paraphrased texts, and joins them into clusters."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

from assay.gate.stats.bounds import Ints
from assay.providers.hub import load_model, model_folder
from assay.records.errors import InputError, import_extra
from assay.records.messages import t
from assay.records.text import CJK, fold
from assay.runs.scoring.workers import Progress, no_progress


class Clusters:
    """A union-find over positions. SciPy's cannot read every root at once, which the search needs after each band."""

    def __init__(self, size: int, links: Iterable[tuple[int, int]] = ()) -> None:
        self._parents = array("q", range(size))
        for link in links:
            self.join(*link)

    def root(self, at: int) -> int:
        parents = self._parents
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    def join(self, one: int, other: int) -> None:
        first, second = sorted((self.root(one), self.root(other)))
        self._parents[second] = first

    def roots(self) -> Ints:
        roots = np.array(self._parents, np.intp)
        while not np.array_equal(above := roots[roots], roots):
            roots = above
        return roots


def same_key(keys: Iterable[str]) -> list[tuple[int, int]]:
    """Link each position to the first one that has its key."""
    firsts: dict[str, int] = {}
    return [(first, at) for at, key in enumerate(keys) if (first := firsts.setdefault(key, at)) != at]


def merged_groups(groups: Sequence[str], links: Iterable[tuple[int, int]]) -> list[str]:
    """Return each row's group once linked groups are joined. The least name wins, whatever the order of rows."""
    labels = Clusters(len(groups), [*links, *same_key(groups)]).roots().tolist()
    names: dict[int, str] = {}
    for label, group in zip(labels, groups, strict=True):
        names[label] = min(names.get(label, group), group)
    return [names[label] for label in labels]


DEFAULT_SIMILARITY = 0.6
MAX_CHARACTERS = 20_000

_BANDS, _ROWS = 48, 4
_SEED = 7
_CHARACTERS_AT_ONCE = 200_000
_PAIRS_AT_ONCE = 20_000
_TEXTS_AT_ONCE = 2000
_SHINGLES_AT_ONCE = 1_000_000
# Each text meets only this many others in a bucket, which keeps the work linear where thousands share a template.
_NEIGHBOURS = 3
_MOST_MATCHES = 16
# A pair is compared exactly if its estimate is within three standard errors of the threshold.
_SLACK = 0.11
# A Chinese character says as much as two letters or more, so shingles are two of the one or four of the other.
_SHINGLE = re.compile(rf"(?=([{CJK}].|.{{4}}))")
_MARKS = re.compile(r"[\s!-/:-@\[-`{-~\u2016-\u2027\u3001-\u3004\u3008-\u301f·](?!(?:(?<=\d[.:/])|(?<=-))\d)")


def bare(text: str) -> str:
    """Strip a text of case, width, spacing and punctuation. Marks inside a number stay, since 1.5 is not 15."""
    return _MARKS.sub("", folded := fold(text)) or folded


def _shingles(text: str) -> set[str]:
    return set(_SHINGLE.findall(text[:MAX_CHARACTERS])) or {text}


def _jaccard(shared: int | Ints, ours: int | Ints, theirs: int | Ints) -> Any:
    return shared / (ours + theirs - shared)


def _similarity(one: str, other: str) -> float:
    ours, theirs = _shingles(one), _shingles(other)
    return float(_jaccard(len(ours & theirs), len(ours), len(theirs)))


def _matrix(numbered: Iterable[Iterable[int]], width: int | None = None) -> Any:
    """Return a sparse matrix with a row for each text, and a one in the column of each of its shingles."""
    from scipy.sparse import csr_array

    columns, ends = array("i"), [0]
    for numbers in numbered:
        columns.extend(sorted(numbers))
        ends.append(len(columns))
    shape = None if width is None else (len(ends) - 1, width)
    return csr_array((np.ones(len(columns), bool), np.array(columns), np.array(ends)), shape)


def _signatures(texts: Sequence[str]) -> NDArray[np.uint16]:
    """Return each text's MinHash signature. It keeps sixteen bits of a minimum, so a band of four is one 64-bit key."""
    signatures = np.empty((len(texts), _BANDS * _ROWS), np.uint16)
    parts = np.cumsum([min(len(text), MAX_CHARACTERS) + 50 for text in texts]) // _CHARACTERS_AT_ONCE
    start = 0
    for stop in [*(np.flatnonzero(np.diff(parts)) + 1).tolist(), len(texts)] if texts else ():
        sets = [list(_shingles(text)) for text in texts[start:stop]]
        signatures[start:stop] = np.array(RMinHash.digests_from_token_sets(sets, _BANDS * _ROWS, _SEED), np.uint32)
        start = stop
    return signatures


class NearIndex:
    """Finds near-duplicates among `bare` texts. MinHash (Broder, 1997) proposes pairs, and exact Jaccard decides."""

    def __init__(self, texts: Sequence[str], similarity: float = DEFAULT_SIMILARITY) -> None:
        self._texts, self._similarity = texts, similarity
        self._signatures = _signatures(texts)
        self._keys = self._signatures.view(np.uint64)

    def _order(self, band: int) -> Ints:
        """Sort the texts by one band. Within a bucket, those that also agree on the next band stand side by side."""
        return np.lexsort((self._keys[:, (band + 1) % _BANDS], self._keys[:, band]))

    def _likely(self, ours: Ints, theirs: Ints, their_signatures: NDArray[np.uint16]) -> Iterator[tuple[Ints, Ints]]:
        """Yield, in parts, the pairs whose signatures agree enough to be worth an exact comparison."""
        for start in range(0, len(ours), _PAIRS_AT_ONCE):
            one, other = ours[start : start + _PAIRS_AT_ONCE], theirs[start : start + _PAIRS_AT_ONCE]
            agreed = np.count_nonzero(self._signatures[one] == their_signatures[other], axis=1)
            keep = agreed >= (self._similarity - _SLACK) * _BANDS * _ROWS
            if keep.any():
                yield one[keep], other[keep]

    def pairs(self) -> Iterator[tuple[int, int, float]]:
        """Yield enough similar pairs to connect each cluster. Texts that are connected already are not compared."""
        clusters, size, tried = Clusters(len(self._texts)), len(self._texts), set[int]()
        for band in range(_BANDS):
            order = self._order(band)
            keys, roots = self._keys[order, band], clusters.roots()
            for gap in range(1, _NEIGHBOURS + 1):
                at = np.flatnonzero((keys[gap:] == keys[:-gap]) & (roots[order[gap:]] != roots[order[:-gap]]))
                ends = order[at], order[at + gap]
                likely = self._likely(np.minimum(*ends), np.maximum(*ends), self._signatures)
                for one, other in (pair for part in likely for pair in np.column_stack(part).tolist()):
                    if one * size + other not in tried and clusters.root(one) != clusters.root(other):
                        tried.add(one * size + other)
                        if (similarity := _similarity(self._texts[one], self._texts[other])) >= self._similarity:
                            clusters.join(one, other)
                            yield one, other, similarity

    @cached_property
    def _buckets(self) -> list[tuple[Ints, NDArray[np.uint64]]]:
        return [(order := self._order(band), self._keys[order, band]) for band in range(_BANDS)]

    @cached_property
    def _numbered(self) -> tuple[dict[str, int], Any]:
        """The number of each shingle, and the matrix of the indexed texts."""
        numbers = defaultdict[str, int](count().__next__)
        return numbers, _matrix(map(numbers.__getitem__, _shingles(text)) for text in self._texts)

    def matches(self, others: Sequence[str], wanted: NDArray[np.bool_]) -> Iterator[tuple[int, int, float]]:
        """Yield the position of a `wanted` indexed text, that of a similar one of `others`, and their similarity.

        A pair may be left out if the indexed text has a better one, or an earlier one that is as good.
        """
        for start in range(0, len(others) if wanted.any() else 0, _TEXTS_AT_ONCE):
            part = others[start : start + _TEXTS_AT_ONCE]
            signatures = _signatures(part)
            likely = list(self._likely(*self._sharing_a_band(signatures, wanted), signatures))
            for one, other, similarity in self._best(likely, part) if likely else ():
                yield one, start + other, similarity

    def _best(self, likely: list[tuple[Ints, Ints]], others: Sequence[str]) -> Iterator[tuple[int, int, float]]:
        """Compare the likely pairs exactly, many at once, and yield each indexed text's best in each part."""
        numbers, indexed = self._numbered
        involved = set(np.unique(np.concatenate([theirs for _, theirs in likely])).tolist())
        sets = [_shingles(text) if at in involved else set() for at, text in enumerate(others)]
        matrix = _matrix((map(numbers.__getitem__, numbers.keys() & own) for own in sets), len(numbers))
        our_sizes, their_sizes = np.diff(indexed.indptr), np.array(list(map(len, sets)))
        for part in likely:
            # Long texts are compared fewer at a time, so that memory stays small.
            pieces = 1 + int(our_sizes[part[0]].sum() + their_sizes[part[1]].sum()) // _SHINGLES_AT_ONCE
            for ours, theirs in np.array_split(np.array(part), pieces, axis=1):
                shared = np.diff(indexed[ours].multiply(matrix[theirs]).indptr)
                values = _jaccard(shared, our_sizes[ours], their_sizes[theirs])
                order = np.lexsort((-values, ours))
                best = order[(np.diff(ours[order], prepend=-1) != 0) & (values[order] >= self._similarity)]
                yield from zip(ours[best].tolist(), theirs[best].tolist(), values[best].tolist(), strict=True)

    def _sharing_a_band(self, signatures: NDArray[np.uint16], wanted: NDArray[np.bool_]) -> tuple[Ints, Ints]:
        """Return the distinct pairs, in order, of a `wanted` indexed text and a signature in one of its buckets."""
        pairs = []
        for (order, keys), their_keys in zip(self._buckets, signatures.view(np.uint64).T, strict=True):
            first, last = np.searchsorted(keys, their_keys), np.searchsorted(keys, their_keys, "right")
            theirs, steps = np.nonzero(np.arange(_MOST_MATCHES) < (last - first)[:, None])
            ours = order[first[theirs] + steps]
            pairs.append((ours * len(signatures) + theirs)[wanted[ours]])
        ordered = np.sort(np.concatenate(pairs))
        return np.divmod(ordered[np.diff(ordered, prepend=-1) != 0], len(signatures))


Vectors = NDArray[np.float32]

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_COSINE = 0.85
MAX_TEXTS = 200_000
_BATCH = 32
_TOKENS = 128
_CELLS_AT_ONCE = 16 * 2**20


class Embedder:
    """Embeds texts with a local model that was trained with mean pooling, as most sentence-transformers are."""

    def __init__(self, name: str | None, progress: Progress = no_progress) -> None:
        name = name or DEFAULT_MODEL
        self._tokenizer, self._model = load_model(name, model_folder(name, Path()), "AutoModel")
        self._progress = progress

    def embed(self, texts: Sequence[str]) -> Vectors:
        if len(texts) > MAX_TEXTS:
            raise InputError(t("Paraphrase search takes at most {limit} cases.", limit=MAX_TEXTS))
        vectors = np.empty((len(texts), self._model.config.hidden_size), np.float32)
        by_length = np.argsort([len(text) for text in texts], kind="stable")
        with import_extra("torch", "local").inference_mode():
            for start in range(0, len(texts), _BATCH):
                part = by_length[start : start + _BATCH]
                heads = [texts[at][: _TOKENS * 20] for at in part]
                batch = self._tokenizer(heads, padding=True, truncation=True, max_length=_TOKENS, return_tensors="pt")
                states = self._model(**batch).last_hidden_state
                vectors[part] = (states * batch["attention_mask"].unsqueeze(-1)).sum(1).numpy()
                self._progress(t("Embedding"), start + len(part), len(texts))
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors


def nearest(ours: Vectors, theirs: Vectors, cosine: float, most: int = 1) -> Iterator[tuple[int, int, float]]:
    """Yield, for each of our vectors, its `most` nearest among theirs that are near enough, itself excepted."""
    step, most = max(1, _CELLS_AT_ONCE // max(len(theirs), 1)), min(most, len(theirs))
    for start in range(0, len(ours) if most else 0, step):
        cosines = ours[start : start + step] @ theirs.T
        if ours is theirs:
            np.fill_diagonal(cosines[:, start:], -1)
        for row in np.flatnonzero(cosines.max(axis=1) >= cosine).tolist():
            for other in np.argpartition(cosines[row], -most)[-most:].tolist():
                if cosines[row, other] >= cosine:
                    yield start + row, other, min(float(cosines[row, other]), 1.0)
