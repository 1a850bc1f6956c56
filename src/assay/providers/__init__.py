"""Model APIs. To add one, write a file here like `gemini.py`, and give it a line in `BUILT_IN`.

A chat API over HTTP subclasses `chat.ChatProvider`, and anything else subclasses `base.Provider`.
"""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

from assay.providers.base import ModelSpec, Provider, Request
from assay.records.errors import InputError, suggestion
from assay.records.messages import t

__all__ = ["ModelSpec", "Provider", "Request", "open_provider", "provider_variables"]

ENTRY_POINTS = "assay.providers"
_OPENAI_COMPATIBLE = ("openai", "deepseek", "qwen", "vllm", "ollama", "llamacpp")
# Each provider's file is imported only when a suite uses it.
BUILT_IN = {
    **dict.fromkeys(_OPENAI_COMPATIBLE, "openai:OpenAIProvider"),
    "anthropic": "anthropic:AnthropicProvider",
    "azure": "azure:AzureProvider",
    "bedrock": "bedrock:BedrockProvider",
    "gemini": "gemini:GeminiProvider",
    "openrouter": "openrouter:OpenRouterProvider",
    "vertex": "vertex:open_vertex",
}
_VARIABLES = {
    "openai": "OPENAI_API_KEY OPENAI_BASE_URL",
    "azure": "AZURE_OPENAI_API_KEY AZURE_OPENAI_ENDPOINT",
    "anthropic": "ANTHROPIC_API_KEY ANTHROPIC_BASE_URL",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK AWS_REGION",
    "deepseek": "DEEPSEEK_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "llamacpp": "LLAMA_API_KEY",
    "ollama": "OLLAMA_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "qwen": "DASHSCOPE_API_KEY",
    "vllm": "VLLM_API_KEY",
}


def provider_variables(provider: str) -> tuple[str, ...]:
    """Return the variable for a provider's key, then any for its address. Vertex takes no key, and so has none."""
    return tuple(_VARIABLES.get(provider, "").split())


def open_provider(spec: ModelSpec, folder: Path) -> Provider:
    """Build the provider that a model's settings name: a built-in one, a plugin, a function or recorded replies."""
    if sum(map(bool, (spec.provider, spec.python, spec.recorded))) != 1:
        raise InputError(t("A model needs exactly one of 'provider', 'python' and 'recorded'."))
    if spec.provider:
        place = BUILT_IN.get(spec.provider)
    else:
        place = "local:FunctionProvider" if spec.python else "local:RecordedProvider"
    kind: Callable[[ModelSpec, Path], Provider]
    kind = resolve_name(f"{__name__}.{place}") if place else _plugin(str(spec.provider))
    return kind(spec, folder)


def _plugin(name: str) -> type[Provider]:
    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINTS)
    if name not in plugins.names:
        hint = suggestion(name, [*BUILT_IN, *plugins.names])
        raise InputError(t("Unknown provider '{name}'. {hint}", name=name, hint=hint))
    plugin: type[Provider] = plugins[name].load()
    return plugin
