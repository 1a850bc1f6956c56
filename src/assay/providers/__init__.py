"""Model APIs. To add one, write a file here like `anthropic.py`, and give it a line in `_BUILT_IN`.

A chat API over HTTP subclasses `chat.ChatProvider`, and anything else subclasses `base.Provider`.
"""

from pathlib import Path
from pkgutil import resolve_name

from assay.providers.base import ModelSpec, Provider, Request
from assay.records.errors import InputError, suggestion
from assay.records.messages import t

__all__ = ["ModelSpec", "Provider", "Request", "open_provider"]

ENTRY_POINTS = "assay.providers"
OPENAI_COMPATIBLE = ("openai", "azure", "deepseek", "qwen", "vllm", "ollama", "llamacpp")
# Each provider's file is imported only when a suite uses it.
_BUILT_IN = {
    **dict.fromkeys(OPENAI_COMPATIBLE, "openai:OpenAIProvider"),
    "anthropic": "anthropic:AnthropicProvider",
}


def open_provider(spec: ModelSpec, folder: Path) -> Provider:
    """Build the provider that a model's settings name: a built-in one, a plugin, a function or recorded replies."""
    if sum(map(bool, (spec.provider, spec.python, spec.recorded))) != 1:
        raise InputError(t("A model needs exactly one of 'provider', 'python' and 'recorded'."))
    if spec.provider:
        place = _BUILT_IN.get(spec.provider)
    else:
        place = "local:FunctionProvider" if spec.python else "local:RecordedProvider"
    kind: type[Provider] = resolve_name(f"{__name__}.{place}") if place else _plugin(str(spec.provider))
    return kind(spec, folder)


def _plugin(name: str) -> type[Provider]:
    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINTS)
    if name not in plugins.names:
        hint = suggestion(name, [*_BUILT_IN, *plugins.names])
        raise InputError(t("Unknown provider '{name}'. {hint}", name=name, hint=hint))
    plugin: type[Provider] = plugins[name].load()
    return plugin
