"""Model APIs. A provider is one small class; see `assay.providers.base.Provider`."""

from pathlib import Path

from assay.providers.base import ModelSpec, Provider, Request
from assay.records.errors import InputError, suggestion
from assay.records.messages import t

ENTRY_POINTS = "assay.providers"
OPENAI_COMPATIBLE = ("openai", "azure", "deepseek", "qwen", "vllm", "ollama", "llamacpp")

__all__ = ["ModelSpec", "Provider", "Request", "open_provider"]


def open_provider(spec: ModelSpec, folder: Path) -> Provider:
    if sum(map(bool, (spec.provider, spec.python, spec.recorded))) != 1:
        raise InputError(t("A model needs exactly one of 'provider', 'python' and 'recorded'."))
    return _provider_class(spec)(spec, folder)


def _provider_class(spec: ModelSpec) -> type[Provider]:
    if not spec.provider:
        from assay.providers.local import FunctionProvider, RecordedProvider

        return FunctionProvider if spec.python else RecordedProvider
    if spec.provider in OPENAI_COMPATIBLE:
        from assay.providers.openai import OpenAIProvider

        return OpenAIProvider
    if spec.provider == "anthropic":
        from assay.providers.anthropic import AnthropicProvider

        return AnthropicProvider
    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINTS)
    if spec.provider not in plugins.names:
        hint = suggestion(spec.provider, [*OPENAI_COMPATIBLE, "anthropic", *plugins.names])
        raise InputError(t("Unknown provider '{name}'. {hint}", name=spec.provider, hint=hint))
    plugin: type[Provider] = plugins[spec.provider].load()
    return plugin
