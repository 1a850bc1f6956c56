"""Paraphrases, by the cosine of sentence embeddings from a model on this machine."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from assay.providers.hub import load_model, model_folder
from assay.records.errors import InputError, import_extra
from assay.records.messages import t
from assay.runs.scoring.workers import Progress, no_progress

Vectors = NDArray[np.float32]

DEFAULT_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
DEFAULT_COSINE = 0.85
MAX_TEXTS = 200_000
_BATCH = 32
_TOKENS = 128
_CELLS_AT_ONCE = 16 * 2**20


class Embedder:
    """For models that are trained with mean pooling, as most sentence-transformers are."""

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
    """For each of ours, its `most` nearest among theirs that are near enough. A vector is not its own neighbour."""
    step, most = max(1, _CELLS_AT_ONCE // max(len(theirs), 1)), min(most, len(theirs))
    for start in range(0, len(ours) if most else 0, step):
        cosines = ours[start : start + step] @ theirs.T
        if ours is theirs:
            np.fill_diagonal(cosines[:, start:], -1)
        for row in np.flatnonzero(cosines.max(axis=1) >= cosine).tolist():
            for other in np.argpartition(cosines[row], -most)[-most:].tolist():
                if cosines[row, other] >= cosine:
                    yield start + row, other, min(float(cosines[row, other]), 1.0)
