"""Finds equal, nearly equal and paraphrased texts, and joins them into clusters."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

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


def _jaccard(ours: set[str], theirs: set[str]) -> float:
    shared = len(ours & theirs)
    return shared / (len(ours) + len(theirs) - shared)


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
        self._shingles_at = lru_cache(_TEXTS_AT_ONCE)(lambda at: _shingles(texts[at]))

    def _order(self, band: int) -> Ints:
        """Sort the texts by one band. Within a bucket, those that also agree on the next band stand side by side."""
        return np.lexsort((self._keys[:, (band + 1) % _BANDS], self._keys[:, band]))

    def _likely(self, ours: Ints, theirs: Ints, their_signatures: NDArray[np.uint16]) -> Iterator[tuple[int, int]]:
        for start in range(0, len(ours), _PAIRS_AT_ONCE):
            one, other = ours[start : start + _PAIRS_AT_ONCE], theirs[start : start + _PAIRS_AT_ONCE]
            agreed = np.count_nonzero(self._signatures[one] == their_signatures[other], axis=1)
            keep = agreed >= (self._similarity - _SLACK) * _BANDS * _ROWS
            yield from zip(one[keep].tolist(), other[keep].tolist(), strict=True)

    def pairs(self) -> Iterator[tuple[int, int, float]]:
        """Yield enough similar pairs to connect each cluster. Texts that are connected already are not compared."""
        clusters, size, tried = Clusters(len(self._texts)), len(self._texts), set[int]()
        shingles = self._shingles_at
        for band in range(_BANDS):
            order = self._order(band)
            keys, roots = self._keys[order, band], clusters.roots()
            for gap in range(1, _NEIGHBOURS + 1):
                at = np.flatnonzero((keys[gap:] == keys[:-gap]) & (roots[order[gap:]] != roots[order[:-gap]]))
                ends = order[at], order[at + gap]
                for one, other in self._likely(np.minimum(*ends), np.maximum(*ends), self._signatures):
                    if one * size + other not in tried and clusters.root(one) != clusters.root(other):
                        tried.add(one * size + other)
                        if (similarity := _jaccard(shingles(one), shingles(other))) >= self._similarity:
                            clusters.join(one, other)
                            yield one, other, similarity

    @cached_property
    def _buckets(self) -> list[tuple[Ints, NDArray[np.uint64]]]:
        return [(order := self._order(band), self._keys[order, band]) for band in range(_BANDS)]

    def matches(self, others: Sequence[str], wanted: NDArray[np.bool_]) -> Iterator[tuple[int, int, float]]:
        """Yield each similar pair of a `wanted` indexed text and one of `others`, as their positions and similarity."""
        for start in range(0, len(others) if wanted.any() else 0, _TEXTS_AT_ONCE):
            part = others[start : start + _TEXTS_AT_ONCE]
            signatures, shingles = _signatures(part), list(map(_shingles, part))
            for one, other in self._likely(*self._sharing_a_band(signatures, wanted), signatures):
                if (similarity := _jaccard(self._shingles_at(one), shingles[other])) >= self._similarity:
                    yield one, start + other, similarity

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
