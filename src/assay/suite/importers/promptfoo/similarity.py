"""The `similar` assertion: how close two texts' embeddings are."""

import math
import os
from collections.abc import Sequence

import msgspec

from assay.providers.transport import Failure, Transport
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.suite.importers.promptfoo.models import chat_model, provider_entry
from assay.suite.importers.promptfoo.reading import Node
from assay.suite.importers.promptfoo.scripts import finished
from assay.suite.importers.promptfoo.templates import js_json

_USUAL = "openai:embedding:text-embedding-3-large"
_ADDRESSES = {"openai": "https://api.openai.com/v1", "ollama": "http://127.0.0.1:11434/v1"}


class _Item(msgspec.Struct):
    embedding: list[float]


class _Embeddings(msgspec.Struct):
    data: tuple[_Item]


class EmbeddingModel:
    """A model behind OpenAI's embeddings API. Each text is sent once in a run."""

    def __init__(self, node: Node) -> None:
        entry, config = provider_entry(node)
        prefix, _, name = (*entry.id.split(":", 2), "", "")[:3]
        as_chat = msgspec.structs.replace(entry, id=f"{prefix}:chat:{name}")
        spec = chat_model(as_chat, config, {}, judge=True) if _is_embedding(entry.id) else None
        if not spec or spec.provider not in _ADDRESSES:
            problem = t("'{name}' cannot embed. Name a model such as {example}.", name=entry.id, example=_USUAL)
            raise node.error(problem)
        self.spec, self._url = spec, (spec.base_url or _ADDRESSES[spec.provider]).rstrip("/")
        self._key_variable = spec.api_key_env or f"{spec.provider.upper()}_API_KEY"
        self._vectors: dict[str, list[float]] = {}

    def prepare(self) -> None:
        """Raise InputError if the model's key is missing."""
        needs_key = self.spec.api_key_env or self._url == _ADDRESSES["openai"]
        if needs_key and not os.getenv(self._key_variable):
            name, model = self._key_variable, self.spec.name
            raise InputError(t("Set the environment variable {name} to the key for {model}.", name=name, model=model))

    def vector(self, text: str) -> list[float]:
        """Return a text's embedding."""
        if text not in self._vectors:
            self.prepare()
            self._vectors[text] = finished(self._ask(text))
        return self._vectors[text]

    async def _ask(self, text: str) -> list[float]:
        key = os.getenv(self._key_variable, "").strip()
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        transport = Transport(f"{self._url}/embeddings", headers, key, self.spec.timeout, self.spec.retries)
        try:
            response = await transport.post(msgspec.json.encode({"input": text, "model": self.spec.name}))
        finally:
            await transport.close()
        if isinstance(response, Failure):
            raise OSError(response.detail)
        if response.status >= 300:
            raise OSError(transport.describe(response))
        return msgspec.json.decode(response.body, type=_Embeddings).data[0].embedding


def _is_embedding(name: object) -> bool:
    return isinstance(name, str) and name.split(":")[1:2] in (["embedding"], ["embeddings"])


def embedder_for(own: Node, grader: Node) -> EmbeddingModel:
    """Return the model that an assertion names, or else its test's, or else promptfoo's usual one."""
    node = own if own.value or not grader.value else grader
    if isinstance(node.value, dict) and node.value.keys() & {"text", "embedding"} and "id" not in node.value:
        node = node["embedding"]
    elif node is not own and not _is_embedding(node.value.get("id") if isinstance(node.value, dict) else node.value):
        node = own
    node = node if node.value else node.holding(_USUAL)
    known, written = node.reading.embedders, js_json(node.value)
    if written not in known:
        known[written] = EmbeddingModel(node)
        said = phrase(
            "'similar' calls {model}, which the plan and the cost cap leave out.", model=known[written].spec.name
        )
        node.reading.notice(said)
    model: EmbeddingModel = known[written]
    return model


def closeness(measure: str, one: Sequence[float], other: Sequence[float]) -> float:
    """Return two embeddings' cosine, dot product or Euclidean distance."""
    if measure == "euclidean":
        return math.dist(one, other)
    product = math.fsum(ours * theirs for ours, theirs in zip(one, other, strict=True))
    return product if measure == "dot" else product / (math.hypot(*one) * math.hypot(*other))
