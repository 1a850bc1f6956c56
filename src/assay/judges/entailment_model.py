"""An entailment model on this machine, as a provider, so that its replies are stored like any other."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from assay.files.spool import file_digest
from assay.providers import ModelSpec, Provider, Request
from assay.providers.hub import MODEL_FILES, load_model, loading, model_folder
from assay.providers.pacing import ms_since
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import Reply, Unknown
from assay.records.rows import Usage

_BATCH = 8
_MOST_TOKENS = 512


class EntailmentModel(Provider):
    """A request is a JSON list of [premise, claim] pairs, and the reply lists each pair's probabilities."""

    computes = True

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        if not spec.name or spec.provider or spec.python or spec.recorded or spec.base_url:
            raise InputError(t("An entailment judge's model has only a 'name': a folder, or a model on the hub."))
        self._name, self._beside = spec.name, folder
        # One request at a time: PyTorch itself spreads each over all cores.
        self._worker = ThreadPoolExecutor(1)

    @cached_property
    def _folder(self) -> Path:
        return model_folder(self._name, self._beside)

    @cached_property
    def _digest(self) -> str:
        return digest(
            {path.name: file_digest(path) for kind in MODEL_FILES for path in sorted(self._folder.glob(kind))}
        )

    def identity(self) -> dict[str, Any]:
        return {"provider": "local", "name": self._name, "files": self._digest}

    def prepare(self) -> None:
        """The weights are loaded later, and only if some reply is not in the store."""
        self._labels  # noqa: B018

    @cached_property
    def _labels(self) -> dict[str, int]:
        """Models order their labels differently."""
        with loading(self._name):
            config = msgspec.json.decode((self._folder / "config.json").read_bytes())
            found = {label.lower(): int(number) for number, label in config.get("id2label", {}).items()}
        if "entailment" not in found or len(found) < 2:
            raise InputError(t("'{name}' is not an entailment model: it has no label 'entailment'.", name=self._name))
        return {label: found[label] for label in ("entailment", "contradiction") if label in found}

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        return load_model(self._name, self._folder, "AutoModelForSequenceClassification")

    async def complete(self, request: Request) -> Reply:
        return await asyncio.get_running_loop().run_in_executor(self._worker, self._infer, request.user)

    def _infer(self, prompt: str) -> Reply:
        import torch

        tokenizer, model = self._loaded
        started, pairs = time.perf_counter(), msgspec.json.decode(prompt)
        encoded = [tokenizer(premise, claim, verbose=False) for premise, claim in pairs]
        sizes = [len(pair["input_ids"]) for pair in encoded]
        if max(sizes) > min(tokenizer.model_max_length, _MOST_TOKENS):
            return Reply(problem=Unknown.INPUT_TOO_LONG)
        chances: list[list[float]] = []
        with torch.inference_mode():
            for start in range(0, len(encoded), _BATCH):
                batch = tokenizer.pad(encoded[start : start + _BATCH], return_tensors="pt")
                chances += model(**batch).logits.softmax(-1).tolist()
        named = [{label: round(row[number], 6) for label, number in self._labels.items()} for row in chances]
        return Reply(
            msgspec.json.encode(named).decode(),
            model=self._name,
            usage=Usage(sum(sizes), 0),
            latency_ms=ms_since(started),
        )
