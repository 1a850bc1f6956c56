"""promptfoo's providers, called as promptfoo calls them, through Assay's own models and targets."""

import inspect
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args
from urllib.parse import urlencode

import msgspec
from msgspec import structs
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from assay.checks.values import parse_json
from assay.files.tables import column_key
from assay.files.user_code.commands import split_command
from assay.files.user_code.functions import load_function
from assay.providers.base import ModelSpec, Price, Request
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Message, Prediction, Usage
from assay.suite.importers.promptfoo.assertions import python_reference
from assay.suite.importers.promptfoo.cases import Test
from assay.suite.importers.promptfoo.reading import SAMPLING_KEYS, ChatConfig, HttpConfig, Node, ProviderEntry
from assay.suite.importers.promptfoo.templates import js_json, js_text, render
from assay.targets import TargetSpec, open_target
from assay.targets.base import Target, Turn
from assay.targets.spec import HttpSpec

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
    """Read a provider in any of its three spellings, and return it with the place of its config."""
    if isinstance(node.value, str):
        return ProviderEntry(render(node.value, {})), node.holding({})
    node = node.followed()
    if isinstance(node.value, dict) and [type(item) for item in node.value.values()] == [dict]:
        [(name, inner)] = node.value.items()
        node = node[name].holding({"label": inner.get("id")} | inner | {"id": name})
    entry = node.read(ProviderEntry)
    return ProviderEntry(render(entry.id, {}), entry.label, entry.config), node["config"].holding(entry.config)


def chat_model(entry: ProviderEntry, config: Node, prices: Mapping[str, Price], *, judge: bool) -> ModelSpec | None:
    """Turn a provider into Assay's model settings, or return None if it is not a chat model."""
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
    """Return the variable that holds a key. A key written in the config is moved to one, so it is never saved."""
    if found := _FROM_ENVIRONMENT.fullmatch(written.strip()):
        return found[1]
    name = "ASSAY_CONFIG_KEY_" + digest([str(node.document.path.resolve()), node.at])[-12:].upper()
    os.environ[name] = render(written, {})
    return name


_JSON_PATH = re.compile(r"""json((?:\??\.[^\W\d]\w*|(?:\?\.)?\[(?:\d+|'[^'"\\]*'|"[^"\\]*")\])*);?""")
_STEP = re.compile(r"""\.(\w+)|\[(\d+)\]|\[['"](.*?)['"]\]""")
_PYTHON_REPLY = {
    "answer": "output",
    "usage": "tokenUsage && {input_tokens: tokenUsage.prompt, output_tokens: tokenUsage.completion}",
    "cost": "cost",
    "finish": "finishReason",
}

Requesting = Callable[[str, Test], Any]


@dataclass(frozen=True)
class ConfiguredProvider:
    """`request` turns a filled prompt into what `target` sends. `echo` has no target."""

    label: str
    id: str
    spec: TargetSpec
    """What may be saved with a run."""
    target: Target | None
    request: Requesting


class PromptedTarget(Target):
    """One prompt on one provider."""

    def __init__(self, provider: ConfiguredProvider, requests: Mapping[str, Any], *, cache: bool, priced: bool) -> None:
        """`requests` holds, by test, the prompt, any `providerOutput`, and what the provider is sent."""
        self._target, self._requests = provider.target, requests
        self._price = provider.spec.price if priced else None
        self.reusable = cache and bool(self._target and self._target.reusable)

    def identity(self) -> Any:
        return [self._target and self._target.identity(), self._price]

    def prepare(self) -> None:
        if self._target and any(output is None for _, output, _ in self._requests.values()):
            self._target.prepare()

    def request(self, turn: Turn) -> Any:
        return self._requests[turn.case.extra["test"]]

    async def send(self, request: Any) -> Prediction:
        prompt, output, call = request
        if output is not None or self._target is None:
            answer = prompt if output is None else output
            return Prediction("", answer, latency_ms=0.0, extra={"prompt": prompt, "cost": 0})
        found = await self._target.send(call)
        cost = self._price and self._price.cost(found.usage)
        return structs.replace(found, extra=found.extra | {"prompt": prompt} | ({} if cost is None else {"cost": cost}))

    def most_usage(self, request: Any) -> Usage:
        """Return the most tokens that the provider could bill. A test with a `providerOutput` makes no call."""
        _, output, call = request
        return self._target.most_usage(call) if self._target and output is None else Usage(0, 0)

    def is_final(self, failed: Prediction) -> bool:
        """Return whether the provider's error is kept like an answer."""
        return bool(self._target and self._target.is_final(failed))

    async def close(self) -> None:
        if self._target:
            await self._target.close()


def read_provider(node: Node, prices: Mapping[str, Price]) -> ConfiguredProvider:
    """Read one provider of a config, and open the target that serves it."""
    entry, config = provider_entry(node)
    label, spec = entry.label or entry.id.partition("?")[0], TargetSpec()
    target: Target | None
    request: Requesting
    if model := chat_model(entry, config, prices, judge=False):
        spec = TargetSpec(model=model, generator=model.name, price=model.price)
        target, request = open_target(spec, node.reading.folder), _chat_request
    elif entry.id == "echo":
        target, request = None, lambda prompt, test: None
    elif re.match(r"https?(?:$|://)", entry.id):
        target, request = _http(entry, config)
    elif entry.id.startswith("exec:"):
        target, request = _command(entry, node)
    elif re.fullmatch(r"(?:file://|python:).*\.py(?::\w+)?", entry.id):
        target, request = _function(entry, node)
    else:
        known = "openai:chat, anthropic:messages, ollama, deepseek, echo, http, file://*.py, exec"
        raise node.error(t("The provider '{name}' is not supported. Known: {names}.", name=entry.id, names=known))
    return ConfiguredProvider(label, entry.id, spec, target, request)


def _chat_request(prompt: str, test: Test) -> Request:
    """A prompt that is a list of messages, in JSON or YAML, is a chat."""
    try:
        given = YAML(typ="safe").load(prompt) if prompt.lstrip().startswith("- role:") else parse_json(prompt)
        if not isinstance(given, list) or not any(isinstance(item, dict) and "role" in item for item in given):
            if re.match(r'\s*\[\s*\{\s*"role"', prompt):
                raise ValueError(t("not valid JSON"))
            return Request("", "", messages=(Message("user", prompt),))
        if stray := {key for item in given for key in item} - {"role", "content"}:
            raise ValueError(", ".join(stray))
        return Request("", "", messages=msgspec.convert(given, tuple[Message, ...]))
    except (YAMLError, ValueError, TypeError, LookupError) as error:
        raise InputError(t("A chat prompt is a list of 'role' and text 'content': {cause}", cause=error)) from None


def _options(entry: ProviderEntry, node: Node) -> dict[str, Any]:
    return {"id": entry.id, "config": render(entry.config, {}) | {"basePath": str(node.reading.folder.resolve())}}


def _command(entry: ProviderEntry, node: Node) -> tuple[Target, Requesting]:
    words = split_command(entry.id.removeprefix("exec:").strip(), node.reading.folder)
    options = js_json(_options(entry, node))
    target = open_target(TargetSpec(command=tuple(words)), node.reading.folder)
    return _Trimmed(target), lambda prompt, test: ([*words, prompt, options, js_json(test.context)], "")


class _Trimmed(Target):
    """promptfoo drops the colours and the outer spaces of a command's output."""

    def __init__(self, target: Target) -> None:
        self._target = target

    def request(self, turn: Turn) -> Any:
        return self._target.request(turn)

    async def send(self, request: Any) -> Prediction:
        found = await self._target.send(request)
        return structs.replace(found, answer=found.answer and re.sub(r"\x1b\[[0-9;]*m", "", found.answer).strip())


def _function(entry: ProviderEntry, node: Node) -> tuple[Target, Requesting]:
    reference, options = python_reference(entry.id, "call_api"), _options(entry, node)
    if "pythonExecutable" in entry.config:
        raise node.error(t("'pythonExecutable' is not supported: the file runs in Assay's own Python."))
    target = open_target(TargetSpec(python=reference, response=_PYTHON_REPLY), node.reading.folder)
    names = list(inspect.signature(load_function(reference, node.reading.folder).call).parameters)[1:]
    return target, lambda prompt, test: (prompt, dict(zip(names, (options, test.context), strict=False)))


@dataclass(frozen=True)
class _Variables(Turn):
    given: Mapping[str, Any] | None = None

    def variables(self) -> dict[str, Any]:
        return {column_key(name): value for name, value in (self.given or {}).items()}


def _http(entry: ProviderEntry, config: Node) -> tuple[Target, Requesting]:
    given = config.read(HttpConfig)
    headers = {
        name: value if "{{" in value or name.lower() == "content-type" else _hidden(value, config["headers"][name])
        for name, value in given.headers.items()
    }
    if isinstance(given.body, str) and "content-type" not in map(str.lower, headers):
        headers["Content-Type"] = "application/x-www-form-urlencoded"
    as_json = all("json" in value for name, value in headers.items() if name.lower() == "content-type")
    method: Any = (given.method or ("GET" if given.body is None else "POST")).upper()
    if method not in get_args(HttpSpec.__annotations__["method"]):
        raise config["method"].error(t("This key is not supported. {hint}", hint=method))
    # Assay's own target encodes whatever a case puts in an address.
    url = re.sub(r"\|\s*urlencode\s*", "", given.url or entry.id)
    if given.query_params:
        url += "&" if "?" in url else "?"
    key = "transformResponse" if given.transform_response else "responseParser"
    path = _answer_path(config[key].holding(given.transform_response or given.response_parser or "text"))
    spec = TargetSpec(http=HttpSpec(url, method, headers, {}, retries=given.max_retries), response={"answer": path})
    target = open_target(spec, config.reading.folder)

    def request(prompt: str, test: Test) -> Any:
        variables = test.variables | {"prompt": prompt}
        made = target.request(_Variables(Case(""), given=variables))
        query = urlencode(render(given.query_params, variables))
        return made._replace(url=made.url + query, body=_body(given.body, variables, as_json))

    return target, request


def _hidden(value: str, node: Node) -> str:
    return "{{env." + key_variable(value, node) + "}}" if value.strip() else value


def _answer_path(node: Node) -> str:
    expression = node.value.strip()
    if expression == "text":
        return "@"
    if not (found := _JSON_PATH.fullmatch(expression)):
        raise node.error(t("JavaScript is not supported here, only 'text' or a path such as json.choices[0].text."))
    return "@" + "".join(f"[{index}]" if index else f'."{name or key}"' for name, index, key in _STEP.findall(found[1]))


def _body(body: Any, variables: Mapping[str, Any], as_json: bool) -> str:
    if isinstance(body, str) and as_json and isinstance(parsed := parse_json(body), dict | list):
        body = parsed
    filled = render(body, variables)
    if isinstance(filled, dict) and not as_json:
        return urlencode({name: js_text(value) for name, value in filled.items()})
    return js_json(_unpacked(filled)) if isinstance(filled, dict | list) else js_text(filled)


def _unpacked(value: Any) -> Any:
    """A text that holds a JSON list or object is sent as one, which is how `messages: '{{prompt}}'` works."""
    if isinstance(value, dict):
        return {key: _unpacked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_unpacked(item) for item in value]
    return parsed if isinstance(value, str) and isinstance(parsed := parse_json(value), dict | list) else value
