"""A promptfoo provider's id and config as one of Assay's models."""

import os
import re
from collections.abc import Mapping
from typing import Any

from assay.providers.base import ModelSpec, Price
from assay.records.digests import digest
from assay.suite.importers.promptfoo.reading import Node
from assay.suite.importers.promptfoo.schema import SAMPLING_KEYS, ChatConfig, ProviderEntry
from assay.suite.importers.promptfoo.templates import render

_CHAT_IDS = {
    "openai": r"(?:chat:)?(?!(?:responses|completion|embeddings?|assistant|image|video|realtime|moderation|agents):)",
    "anthropic": r"(?:messages:)?(?!completion:|claude-agent-sdk|claude-code)",
    "ollama": r"(?:chat:|completion:)?(?!embeddings?:)",
    "deepseek": "",
}
_URL_VARIABLES = {
    "openai": ("OPENAI_API_BASE_URL", "OPENAI_BASE_URL"),
    "anthropic": ("ANTHROPIC_BASE_URL",),
    "ollama": ("OLLAMA_BASE_URL",),
}
_FROM_ENVIRONMENT = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_REASONING_MODEL = re.compile(r"o\d|gpt-(?:[5-9]|\d\d)")
_DEFAULT_MAX_TOKENS = 1024


def provider_entry(node: Node) -> tuple[ProviderEntry, Node]:
    """A provider in any of its three spellings, and the place of its config."""
    if isinstance(node.value, str):
        return ProviderEntry(render(node.value, {})), node.holding({})
    node = node.followed()
    if isinstance(node.value, dict) and [type(item) for item in node.value.values()] == [dict]:
        [(name, inner)] = node.value.items()
        node = node[name].holding({"label": inner.get("id")} | inner | {"id": name})
    entry = node.read(ProviderEntry)
    return ProviderEntry(render(entry.id, {}), entry.label, entry.config), node["config"].holding(entry.config)


def chat_model(entry: ProviderEntry, config: Node, prices: Mapping[str, Price], *, judge: bool) -> ModelSpec | None:
    """None if the provider is no chat model."""
    provider, _, rest = entry.id.partition(":")
    if provider not in _CHAT_IDS or not (found := re.fullmatch(f"(?>{_CHAT_IDS[provider]})(.+)", rest)):
        return None
    name, values = found[1], dict(config.value)
    key = values.pop("apiKey", None)
    sampling = {name: _parameter(config[name]) for name in SAMPLING_KEYS if values.pop(name, None) is not None}
    given = config.holding(render(values, {})).read(ChatConfig)
    ordinary = not judge and provider in ("openai", "deepseek") and not _REASONING_MODEL.match(name)
    input_cost, output_cost = (given.cost if cost is None else cost for cost in (given.input_cost, given.output_cost))
    own_price = None if input_cost is None or output_cost is None else Price(input_cost * 1e6, output_cost * 1e6)
    return ModelSpec(
        provider,
        name=name,
        base_url=_base_url(provider, given),
        api_key_env=key_variable(str(key), config) if key else given.api_key_envar,
        temperature=0.0 if given.temperature is None and ordinary else given.temperature,
        max_tokens=given.max_completion_tokens
        or given.max_tokens
        or given.num_predict
        or (_DEFAULT_MAX_TOKENS if ordinary else None),
        parameters=sampling | given.passthrough,
        price=own_price or prices.get(name) or (Price(0, 0) if provider == "ollama" else None),
    )


def _parameter(node: Node) -> Any:
    return node.load(node.paths()[0]).value if node.is_file else node.value


def _base_url(provider: str, config: ChatConfig) -> str | None:
    host = config.api_host or (None if config.api_base_url or provider != "openai" else os.getenv("OPENAI_API_HOST"))
    if host:
        return f"https://{host}/v1"
    url = config.api_base_url or next(filter(None, map(os.getenv, _URL_VARIABLES.get(provider, ()))), None)
    return url.rstrip("/").removesuffix("/v1") + "/v1" if url and provider == "ollama" else url


def key_variable(written: str, node: Node) -> str:
    """The environment variable that holds a key. One written in the config is moved there, so it is never saved."""
    if found := _FROM_ENVIRONMENT.fullmatch(written.strip()):
        return found[1]
    name = "ASSAY_CONFIG_KEY_" + digest([str(node.document.path.resolve()), node.at])[-12:].upper()
    os.environ[name] = render(written, {})
    return name
