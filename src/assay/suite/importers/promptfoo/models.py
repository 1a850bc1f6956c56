"""promptfoo's chat providers as Assay's model settings, with the defaults that promptfoo sends."""

import os
import re
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta, field, structs

from assay.files.textfile import read_text
from assay.providers import provider_variables
from assay.providers.base import Amount, ModelSpec, Positive, Price
from assay.providers.headers import FROM_ENVIRONMENT
from assay.records.digests import digest
from assay.records.messages import t
from assay.suite.importers.promptfoo.reading import CamelCase, Node, ProviderEntry
from assay.suite.importers.promptfoo.templates import js_text, render


class ChatConfig(CamelCase, frozen=True):
    """The keys of a chat provider's config that Assay interprets. `_passed_on` has the others."""

    temperature: Amount | None = None
    max_tokens: Positive | None = field(default=None, name="max_tokens")
    max_completion_tokens: Positive | None = field(default=None, name="max_completion_tokens")
    output_tokens: Positive | None = field(default=None, name="max_output_tokens")
    max_output_tokens: Positive | None = None
    num_predict: Positive | None = field(default=None, name="num_predict")
    omit_defaults: bool = False
    api_key_envar: str | None = None
    api_base_url: str | None = None
    api_host: str | None = None
    api_version: str | None = None
    region: str | None = None
    project_id: str | None = None
    max_retries: Annotated[int, Meta(ge=0, le=20)] = 4
    cost: Amount | None = None
    input_cost: Amount | None = None
    output_cost: Amount | None = None
    passthrough: dict[str, Any] = {}


@dataclass(frozen=True)
class _Prefix:
    provider: str = "openai"
    base_url: str | None = None
    key: str | None = None
    url_variables: tuple[str, ...] = ()


_AZURE = _Prefix("azure", url_variables=("AZURE_API_BASE_URL", "AZURE_OPENAI_API_BASE_URL", "AZURE_OPENAI_BASE_URL"))
PREFIXES = {
    "openai": _Prefix(url_variables=("OPENAI_API_BASE_URL", "OPENAI_BASE_URL")),
    "anthropic": _Prefix("anthropic", url_variables=("ANTHROPIC_BASE_URL",)),
    "azure": _AZURE,
    "azureopenai": _AZURE,
    "google": _Prefix("gemini", url_variables=("GOOGLE_API_BASE_URL",)),
    "vertex": _Prefix("vertex"),
    "bedrock": _Prefix("bedrock"),
    "ollama": _Prefix("ollama", url_variables=("OLLAMA_BASE_URL",)),
    "deepseek": _Prefix("deepseek"),
    "openrouter": _Prefix("openrouter"),
    "groq": _Prefix("openai", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "xai": _Prefix("openai", "https://api.x.ai/v1", "XAI_API_KEY"),
    "mistral": _Prefix("openai", "https://api.mistral.ai/v1", "MISTRAL_API_KEY", ("MISTRAL_API_BASE_URL",)),
    "togetherai": _Prefix("openai", "https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "fireworks": _Prefix("openai", "https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY"),
    "cerebras": _Prefix("openai", "https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
    "perplexity": _Prefix("openai", "https://api.perplexity.ai", "PERPLEXITY_API_KEY"),
    "hyperbolic": _Prefix("openai", "https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    "nvidia": _Prefix("openai", "https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
    "litellm": _Prefix("openai", "http://127.0.0.1:4000", "LITELLM_API_KEY", ("LITELLM_API_BASE",)),
}
_HOST_VARIABLES = {"openai": ("OPENAI_API_HOST",), "azure": ("AZURE_API_HOST", "AZURE_OPENAI_API_HOST")}
_AZURE_VERSION = "2024-12-01-preview"
_CHAT_ID = re.compile(r"(\w+):(?:(chat|messages|responses|completion|converse):)?(.+)")
_NOT_CHAT = re.compile(
    r"(?:embeddings?|assistant|image|video|realtime|live|moderation|agents?|transcription|tts|voice|chatkit|kb"
    r"|foundry-agent)(?::|$)|claude-agent-sdk|claude-code|codex(?:-sdk|-app-server)?(?::|$)"
)
_REASONING_MODEL = re.compile(r"(?:^|/)(?:o\d|gpt-(?:[5-9]|\d\d(?!-turbo)))")
_RESPONSES_BY_DEFAULT = re.compile(r"gpt-(?:5\.(?:[6-9]|\d\d)|[6-9])")
_DEFAULT_MAX_TOKENS = 1024


def _same(*names: str, under: str = "") -> dict[str, str]:
    return {name: under + name for name in names}


# For each API, the keys of a config that go into the request, and where.
_PASSED_ON = {
    "chat": _same(
        "top_p", "seed", "stop", "frequency_penalty", "presence_penalty", "reasoning_effort", "response_format",
        "tool_choice", "parallel_tool_calls", "service_tier", "user", "verbosity",
    ),
    "responses": _same("top_p", "instructions", "reasoning", "tool_choice", "parallel_tool_calls", "truncation", "user")
    | {"reasoning_effort": "reasoning.effort", "verbosity": "text.verbosity", "response_format": "text.format"},
    "anthropic": _same("top_p", "top_k", "stop_sequences", "thinking", "tool_choice")
    | {"effort": "output_config.effort"},
    "gemini": _same("generationConfig", "safetySettings", "toolConfig", "systemInstruction")
    | _same("topP", "topK", "stopSequences", under="generationConfig."),
    "bedrock": _same("topP", "stopSequences", under="inferenceConfig.") | {"top_p": "inferenceConfig.topP"},
}  # fmt:skip
_PASSED_ON["ollama"] = _PASSED_ON["chat"] | _same("top_k")
SAMPLING_KEYS = {"temperature", "max_tokens", "max_completion_tokens"}.union(*_PASSED_ON.values())
# promptfoo sends none of these to a model, and none of another API's keys.
_NEVER_SENT = {"timeout", "timeoutMs", "deployment", "model", "maxTokens", "showThinking", "stream", "top_k"}
_OPENAI_LACKING = (
    "audio background function_call functions functionToolCallbacks include max_tool_calls mcp modalities organization"
    " previous_response_id tool_resources"
)
# The keys that change a reply in promptfoo and that Assay lacks. Under another prefix, any unknown key might.
LACKING = {
    prefix: keys.split()
    for prefix, keys in {
        "openai": _OPENAI_LACKING,
        "deepseek": _OPENAI_LACKING,
        "groq": f"{_OPENAI_LACKING} compound_custom include_reasoning reasoning_format search_settings",
        "openrouter": f"{_OPENAI_LACKING} models provider route transforms",
        "azure": f"{_OPENAI_LACKING} azureAuthorityHost azureClientId azureClientSecret azureTenantId azureTokenScope"
        " dataSources data_sources deployment_id isClaudeOpus isReasoningModel modelName o1 systemPrompt",
        "anthropic": "beta extra_body max_tool_calls mcp output_format",
        "google": "functionToolCallbacks mcp responseSchema tool_config useAssistantRole vertexai",
        "ollama": "min_p mirostat num_ctx num_keep options raw repeat_last_n repeat_penalty suffix system template"
        " think truncate typical_p",
    }.items()
}


def provider_entry(node: Node) -> tuple[ProviderEntry, Node]:
    """Read a provider in any of its three spellings, and return it with the place of its config."""
    if isinstance(node.value, str):
        return ProviderEntry(render(node.value, {})), node.holding({})
    node = node.followed()
    if isinstance(node.value, dict) and [type(item) for item in node.value.values()] == [dict]:
        [(name, inner)] = node.value.items()
        node = node[name].holding({"label": inner.get("id")} | inner | {"id": name})
    entry = node.read(ProviderEntry, refused=("inputs",))
    return structs.replace(entry, id=render(entry.id, {})), node["config"].holding(entry.config)


def chat_model(entry: ProviderEntry, config: Node, prices: Mapping[str, Price], *, judge: bool) -> ModelSpec | None:
    """Turn a provider into Assay's model settings, or return None if it is not a chat model."""
    found = _CHAT_ID.fullmatch(entry.id)
    if not found or found[1] not in PREFIXES or _NOT_CHAT.match(found[3]):
        return None
    prefix, kind, name = PREFIXES[found[1]], found[2], found[3]
    if kind == "completion" and prefix.provider != "ollama":
        return None
    bare = found[1] == "openai" and not kind
    responses = kind == "responses" or (bare and not judge and bool(_RESPONSES_BY_DEFAULT.match(name)))
    api = "responses" if responses else _api_of(prefix.provider, name)
    values = {key: value for key, value in config.value.items() if value is not None and key != "tools"}
    key, headers = values.pop("apiKey", None), values.pop("headers", {})
    if api == "ollama" and isinstance(values.get("passthrough"), dict):
        # These are meant for Ollama's own API, whose OpenAI-style one would ignore them.
        values |= values.pop("passthrough")
    parameters = _passed_on(config, values, api)
    if api == "ollama" and values.get("format"):
        shape = values.pop("format")
        by_schema = {"type": "json_schema", "json_schema": {"name": "answer", "schema": shape}}
        parameters["response_format"] = by_schema if isinstance(shape, dict) else {"type": "json_object"}
    lacking = LACKING.get(found[1], values.keys() - _NEVER_SENT - SAMPLING_KEYS)
    given = config.holding(render(values, {})).read(ChatConfig, lacking)
    key_name = given.api_key_envar or _usual_key(prefix)
    # The config's own `env` is gone by the time of the run.
    for name_in_env in config.reading.env & {key_name or next(iter(provider_variables(prefix.provider)), "")}:
        key = key or os.environ[name_in_env]
    temperature, max_tokens = _sampling(given, api, name, judge)
    input_cost, output_cost = (given.cost if cost is None else cost for cost in (given.input_cost, given.output_cost))
    own_price = None if input_cost is None or output_cost is None else Price(input_cost * 1e6, output_cost * 1e6)
    dated = prefix.provider == "azure" and not responses and given.api_version != "v1"
    return ModelSpec(
        prefix.provider,
        name=name,
        api="responses" if responses else "chat" if api == "chat" and not judge else None,
        base_url=_base_url(prefix, given),
        api_key_env=key_variable(str(key), config) if key else key_name,
        api_version=(given.api_version or _AZURE_VERSION)
        if dated
        else (given.api_version or "v1beta")
        if prefix.provider == "gemini"
        else None,
        headers=hidden_headers(config["headers"].holding(headers)),
        region=given.region,
        project=given.project_id,
        temperature=temperature,
        max_tokens=max_tokens,
        parameters=parameters | given.passthrough,
        retries=given.max_retries,
        price=own_price or prices.get(name) or (Price(0, 0) if prefix.provider == "ollama" else None),
    )


def _api_of(provider: str, name: str) -> str:
    if provider == "vertex":
        return "anthropic" if name.startswith("claude") else "gemini"
    return provider if provider in _PASSED_ON else "chat"


def is_reasoning_model(name: str) -> bool:
    """Tell whether promptfoo leaves out its default temperature and limit for this model."""
    return bool(_REASONING_MODEL.search(name))


def _sampling(given: ChatConfig, api: str, name: str, judge: bool) -> tuple[float | None, int | None]:
    """Return the temperature and the token limit. A judge has Assay's own defaults, which its certificate binds."""
    limits = (given.max_completion_tokens, given.max_tokens, given.num_predict)
    limit = next(filter(None, (given.output_tokens, given.max_output_tokens, *limits)), None)
    if judge or api in ("gemini", "ollama"):
        return given.temperature, given.max_output_tokens if api == "gemini" else limit
    if api in ("chat", "responses") and is_reasoning_model(name):
        return None, given.output_tokens if api == "responses" else given.max_completion_tokens
    limit = given.output_tokens if api == "responses" else given.max_tokens
    if name.startswith("grok-"):
        limit = given.max_completion_tokens or limit
    if given.omit_defaults:
        return given.temperature, limit
    return given.temperature or 0.0, limit or _DEFAULT_MAX_TOKENS


def _passed_on(config: Node, values: dict[str, Any], api: str) -> dict[str, Any]:
    """Take out of `values` the keys that go to the API as they are, and return them in the request's shape."""
    parameters: dict[str, Any] = {}
    for key, place in _PASSED_ON[api].items():
        value = deepcopy(from_file(config[key].holding(values.pop(key, None))))
        if value is None:
            continue
        if key == "systemInstruction" and isinstance(value, str):
            value = {"parts": [{"text": value}]}
        elif place == "text.format" and isinstance(value, dict):
            value = {"type": value.get("type"), **value["json_schema"]} if "json_schema" in value else value
        outer, _, inner = place.rpartition(".")
        held = parameters.setdefault(outer, {}) if outer else parameters
        if not isinstance(held, dict):
            raise config[outer].error(t("This must be a mapping of keys to values."))
        held[inner] = value
    if api == "anthropic" and "thinking" in parameters:
        # Anthropic refuses a temperature beside extended thinking, so promptfoo sends none.
        values["omitDefaults"] = True
        values.pop("temperature", None)
    return parameters


def from_file(node: Node) -> Any:
    """Return a value, or what the file that it names holds."""
    if not node.is_file:
        return node.value
    path = node.paths()[0]
    return read_text(path) if path.suffix.lower() in (".txt", ".md") else node.load(path).value


def _usual_key(prefix: _Prefix) -> str | None:
    if prefix.provider == "azure" and os.getenv("AZURE_API_KEY"):
        return "AZURE_API_KEY"
    if prefix.provider == "gemini" and os.getenv("GOOGLE_API_KEY") and not os.getenv("GEMINI_API_KEY"):
        return "GOOGLE_API_KEY"
    return prefix.key


def _base_url(prefix: _Prefix, config: ChatConfig) -> str | None:
    hosts = () if config.api_base_url or prefix.base_url else _HOST_VARIABLES.get(prefix.provider, ())
    if host := config.api_host or next(filter(None, map(os.getenv, hosts)), None):
        url = (host if "://" in host else f"https://{host}").rstrip("/") + "/v1" * (prefix.provider == "openai")
    else:
        url = config.api_base_url or next(filter(None, map(os.getenv, prefix.url_variables)), prefix.base_url or "")
    return (url.rstrip("/").removesuffix("/v1") + "/v1" if url and prefix.provider == "ollama" else url) or None


def key_variable(written: str, node: Node) -> str:
    """Return the variable that holds a key. A key written in the config is moved to one, so it is never saved.

    `${NAME}` and `{{NAME}}` are no keys, so they are read as `{{env.NAME}}`.
    """
    written = re.sub(r"^(?:\$\{|\{\{) *([A-Z][A-Z\d_]*) *\}\}?$", r"{{env.\1}}", written)
    found = FROM_ENVIRONMENT.fullmatch(written.strip())
    if found and found[1] not in node.reading.env:
        return found[1]
    name = "ASSAY_CONFIG_KEY_" + digest([str(node.document.path.resolve()), node.at])[-12:].upper()
    key = render(written, {})
    # Generated tests share one place, and each may have a provider with another key.
    while os.environ.setdefault(name, key) != key:
        name += "_"
    return name


def hidden_headers(node: Node) -> dict[str, str]:
    """Return headers with each written value moved to the environment, since any of them may be a key."""
    if not isinstance(node.value, dict):
        raise node.error(t("This must be a mapping of keys to values."))

    def hidden(name: str, value: str) -> str:
        for variable in node.reading.env.intersection(FROM_ENVIRONMENT.findall(value)):
            kept = key_variable("{{env." + variable + "}}", node[name])
            value = re.sub(rf"(?<=env\.){variable}\b", kept, value)
        plain = "{{" in value or not value.strip() or name.lower() == "content-type"
        return value if plain else "{{env." + key_variable(value, node[name]) + "}}"

    return {str(name): hidden(str(name), js_text(value)) for name, value in node.value.items()}
