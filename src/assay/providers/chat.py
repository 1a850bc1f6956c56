"""What chat APIs share: keys, parameter fallbacks, and the meaning of an error."""

import os
import re
from abc import abstractmethod
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec

from assay.files.textfile import mend_json
from assay.providers.base import LONGEST_REPLY, ModelSpec, Provider, Request, ToolReply, before_next_call
from assay.providers.replies import stops_for_tools
from assay.providers.transport import Action, Failure, Response, Transport, usual_action
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import Reply, Unknown
from assay.records.rows import Usage


def _any_of(*phrases: str) -> re.Pattern[bytes]:
    return re.compile("|".join(phrases).encode(), re.I)


# Vendors use the same status for different errors, so an error's words decide what it means.
_HOPELESS = _any_of(
    # OpenAI and Anthropic
    "credit.balance",
    "(?:spend|usage).limit",
    "billing_hard_limit",
    # Qwen
    "Arrearage",
    "BillOverdue",
    "BudgetLimitExceeded",
    "CommodityNotPurchased",
    "Free allocated quota exceeded",
    # DeepSeek and Qwen answer an unknown model with 400.
    "supported API model names",
    "model not exist",
)
"""No later call can succeed either."""
_FILTERED = _any_of(
    "content.filter",
    "(?:content|cyber|bio)_policy",
    "invalid_prompt",
    "data_?inspection_?failed",
    "content exists risk",
)
_TOO_LONG = _any_of(
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "request too large",
    "prompt is too long",
    "range of input length",
)
_NO_ROOM_FOR_LIMIT = _any_of(
    "'max_completion_tokens' is too large", r"requested [1-9]\d* output tokens", r"[1-9]\d* in the completion"
)
"""vLLM wants room in its context for the longest reply that the request allows."""
_ABOUT_OUTPUT_MODE = _any_of(
    "response_format", "json_schema", "json_object", r"output_config(?!\.effort)", "structured output", "json mode"
)
_THINKS_ONLY_IN_A_STREAM = _any_of("enable_thinking must be set to false", "enable_thinking only support stream")


T = TypeVar("T")

DEFAULT_MAX_TOKENS = 4096
UNDECODABLE = (ValueError, RecursionError)
# A server wraps the messages in a template of its own, which is billed too.
_TEMPLATE_TOKENS = 1000
_REJECTIONS_BEFORE_STOP = 3
_SIMPLER_MODE = {"json_schema": "json_object", "json_object": "text"}
_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


def decode_body(decoder: msgspec.json.Decoder[T], body: bytes) -> T:
    """Decode a response's JSON, which may hold half an emoji. Raise one of `UNDECODABLE` if it has another shape."""
    return decoder.decode(mend_json(body.decode()) if rb"\ud" in body or rb"\uD" in body else body)


def _with_tool_calls(reply: Reply, calls: list[dict[str, Any]]) -> Reply:
    """Add tool calls to a reply. Stopping to call a tool then counts as finishing."""
    if not calls:
        return reply
    problem = None if stops_for_tools(reply.finish) and not reply.error else reply.problem
    return msgspec.structs.replace(ToolReply(**msgspec.structs.asdict(reply)), problem=problem, tool_calls=tuple(calls))


class ChatProvider(Provider):
    """A chat API over HTTP. A subclass fills `settings`, and writes `endpoint`, `body` and `read`."""

    has_two_caps = False
    """Whether its servers differ in taking `max_tokens` or `max_completion_tokens`."""

    def __init__(self, spec: ModelSpec, folder: Path, *, base_url: str | None, key_env: str, needs_key: bool) -> None:
        super().__init__(spec, folder)
        if not spec.name:
            raise InputError(t("A model needs a 'name'."))
        if not base_url or not re.match(r"https?://[^/\s]+", base_url):
            raise InputError(t("This provider needs a 'base_url' that starts with http:// or https://."))
        if "@" in urlsplit(base_url).netloc:
            raise InputError(t("Keep credentials out of 'base_url'; name a variable with 'api_key_env'."))
        if spec.parameters.keys() & {"tools", "functions", "messages", "model", "stream"}:
            raise InputError(t("'parameters' cannot set the model, messages, tools or streaming."))
        self.base_url = base_url.rstrip("/")
        self._key_env, self._needs_key = spec.api_key_env or key_env, needs_key or bool(spec.api_key_env)
        self._transport: Transport | None = None
        self._accepted_one = False
        self._swapped_cap = False
        self._rejections = 0
        self.settings: dict[str, Any] = {}
        """What is really sent. A setting that the server rejects is dropped or simplified, and replies record that."""

    @abstractmethod
    def endpoint(self, key: str) -> tuple[str, dict[str, str]]:
        """Return the URL to post to, and the headers that carry the key."""

    @abstractmethod
    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        """Build the request's JSON from the settings and the suite's `parameters`."""

    @abstractmethod
    def read(self, response: Response) -> Reply:
        """Read a successful response. Raise one of `UNDECODABLE` if it has another shape."""

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        """Return the tool calls in a response, each as `{name, arguments}`."""
        return []

    def classify(self, sent: dict[str, Any], response: Response) -> Action:
        """Decide whether to accept a response, try again or stop the run."""
        if response.status >= 400 and _HOPELESS.search(response.body):
            return Action.STOP
        if response.status == 429 and _TOO_LONG.search(response.body):
            return Action.ACCEPT
        return usual_action(response)

    def most_usage(self, request: Request) -> Usage:
        """Bound the input by its bytes, since no token is shorter than one, and the output by the limit sent."""
        body = self.body(request, self.settings)
        sent = len(msgspec.json.encode(body)) + _TEMPLATE_TOKENS
        limit = max((body[name] for name in _OTHER_CAP if isinstance(body.get(name), int)), default=LONGEST_REPLY)
        choices = body["n"] if isinstance(body.get("n"), int) else 1
        return Usage(sent, limit * choices, cache_write_tokens=sent)

    def source(self) -> str:
        return self.base_url

    def prepare(self) -> None:
        self._connection()

    def _connection(self) -> Transport:
        if self._transport is None:
            key = os.environ.get(self._key_env, "").strip()
            if (self._needs_key and not key) or not (key.isprintable() and key.isascii()):
                problem = t(
                    "Set the environment variable {name} to the key for {model}.",
                    name=self._key_env,
                    model=self.spec.name,
                )
                raise InputError(problem)
            self._transport = Transport(*self.endpoint(key), key, self.spec.timeout, self.spec.retries)
        return self._transport

    async def close(self) -> None:
        if self._transport:
            await self._transport.close()

    async def complete(self, request: Request) -> Reply:
        """Make one call. A default setting that the server rejects is given up, and the call is made again."""
        transport = self._connection()
        while True:
            settings = self.settings
            response = await self._post(self.body(request, settings))
            if isinstance(response, Failure):
                return Reply(problem=response.cause, error=response.detail, usage=self._billed(response))
            if response.status < 300:
                return self._accept(response, request, settings, transport)
            error = transport.describe(response)
            if _FILTERED.search(response.body):
                return Reply(problem=Unknown.FILTERED, error=error)
            if response.status == 413 or _TOO_LONG.search(response.body):
                return Reply(problem=Unknown.INPUT_TOO_LONG, error=error)
            if settings is not self.settings or (not self._accepted_one and self._fall_back(response.body)):
                continue
            # One odd case can draw a 400, but several with nothing accepted mean that the settings are wrong.
            self._rejections += 1
            if not self._accepted_one and not self.has_replied and self._rejections >= _REJECTIONS_BEFORE_STOP:
                raise transport.stop(error)
            return Reply(problem=Unknown.PROVIDER_ERROR, error=error)

    async def _post(self, body: dict[str, Any]) -> Response | Failure:
        response = await self._connection().post(
            msgspec.json.encode(body), partial(self.classify, body), before_retry=self._pay_for
        )
        if isinstance(response, Failure) or response.status < 400:
            return response
        if body.keys() & _OTHER_CAP and _NO_ROOM_FOR_LIMIT.search(response.body):
            # What is left of the context is less than the limit, so the limit holds without being sent.
            return await self._post({name: value for name, value in body.items() if name not in _OTHER_CAP})
        return response

    def _billed(self, failure: Failure) -> Usage | None:
        try:
            return self.read(failure.response).usage if failure.response else None
        except UNDECODABLE:
            return None

    async def _pay_for(self, failure: Failure) -> None:
        """A reply that is thrown away is still billed, and so may be one that came too late."""
        if failure.cause is Unknown.TIMEOUT or (failure.response and failure.response.status < 300):
            await before_next_call(self._billed(failure), retrying=True)

    def _accept(self, response: Response, request: Request, settings: dict[str, Any], transport: Transport) -> Reply:
        try:
            reply = self.read(response)
            if request.tools:
                reply = _with_tool_calls(reply, self.tool_calls(response))
        except UNDECODABLE:
            return Reply(problem=Unknown.PROVIDER_ERROR, error=transport.describe(response))
        self._accepted_one = True
        return msgspec.structs.replace(reply, parameters=settings, latency_ms=response.latency_ms)

    def _fall_back(self, error: bytes) -> bool:
        """Give up a default that the error names. What the suite set by name is never given up."""
        settings, spec = dict(self.settings), self.spec
        cap = next((name for name in _OTHER_CAP if name in settings and name.encode() in error), None)
        simpler_mode = None if spec.output_mode else _SIMPLER_MODE.get(settings.get("output_mode", ""))
        if b"temperature" in error.lower() and "temperature" in settings and spec.temperature is None:
            del settings["temperature"]
        elif cap and self.has_two_caps and not self._swapped_cap:
            settings[_OTHER_CAP[cap]] = settings.pop(cap)
            self._swapped_cap = True
        elif _THINKS_ONLY_IN_A_STREAM.search(error) and "enable_thinking" not in settings | spec.parameters:
            settings["enable_thinking"] = False
        elif simpler_mode and _ABOUT_OUTPUT_MODE.search(error):
            settings["output_mode"] = simpler_mode
        else:
            return False
        self.settings = settings
        return True
