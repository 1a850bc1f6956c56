"""What chat APIs share: keys and headers, and giving up the settings that a model refuses."""

import os
import re
from abc import abstractmethod
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
from yarl import URL

from assay.files.textfile import mend_json
from assay.providers import rejections
from assay.providers.base import LONGEST_REPLY, ModelSpec, Provider, Request, ToolReply, before_next_call
from assay.providers.credentials import Login, Signer, keep_secret
from assay.providers.headers import Headers, is_sendable
from assay.providers.replies import stops_for_tools
from assay.providers.transport import Action, Failure, Response, Transport, usual_action
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.masking import Secrets, masked
from assay.records.messages import t
from assay.records.results import Reply, Unknown
from assay.records.rows import Usage

T = TypeVar("T")

DEFAULT_MAX_TOKENS = 4096
UNDECODABLE = (ValueError, RecursionError)
# A server wraps the messages in a template of its own, which is billed too.
_TEMPLATE_TOKENS = 1000
_REJECTIONS_BEFORE_STOP = 3
_SIMPLER_MODE = {"json_schema": "json_object", "json_object": "text"}
_OTHER_CAP = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_CAPS = (*_OTHER_CAP, "max_output_tokens", "maxOutputTokens", "maxTokens")
_KEY_HEADERS = {"Authorization", "Api-Key", "X-Api-Key", "X-Goog-Api-Key"}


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
    """A chat API over HTTP. A subclass fills `settings`, and writes `url`, `body` and `read`."""

    has_two_caps = False
    """Whether its servers differ in taking `max_tokens` or `max_completion_tokens`."""
    own_keys: tuple[str, ...] = ()
    """Which of the settings `api`, `region` and `project` it has a use for."""
    signs_in = False
    """Whether `signer` can stand in for a key."""
    marks_cache = False
    """Whether to ask the server to cache the system prompt. That changes no reply, so it is not among `settings`."""

    def __init__(self, spec: ModelSpec, folder: Path, *, base_url: str | None, key_env: str, needs_key: bool) -> None:
        super().__init__(spec, folder)
        if not spec.name:
            raise InputError(t("A model needs a 'name'."))
        if spec.region and not re.fullmatch(r"[a-z0-9-]+", spec.region):
            raise InputError(t("'region' must be a region's code, such as us-east-1 or europe-west1."))
        if not base_url or not re.match(r"https?://[^/\s]+", base_url):
            raise InputError(t("This provider needs a 'base_url' that starts with http:// or https://."))
        if "@" in urlsplit(base_url).netloc:
            raise InputError(t("Keep credentials out of 'base_url'; name a variable with 'api_key_env'."))
        if spec.parameters.keys() & {"tools", "functions", "messages", "input", "contents", "model", "stream"}:
            raise InputError(t("'parameters' cannot set the model, messages, tools or streaming."))
        for key in ("api", "region", "project"):
            if getattr(spec, key) and key not in self.own_keys:
                raise InputError(t("'{key}' does not go with '{kind}'.", key=key, kind=spec.provider))
        self.name, self.base_url, self.headers = spec.name, base_url.rstrip("/"), Headers(spec.headers)
        self._key_env, self._needs_key = spec.api_key_env or key_env, needs_key
        self._transport: Transport | None = None
        self._login: Login | None = None
        self._accepted_one = False
        self._swapped_cap = False
        self._rejections = 0
        self.settings: dict[str, Any] = {}
        """What is really sent. A setting that the server rejects is dropped or simplified, and replies record that."""

    @abstractmethod
    def url(self) -> str | URL:
        """Return the URL to post to."""

    def usual_headers(self, key: str) -> dict[str, str]:
        """Return the headers of every call, which carry the key if there is one."""
        return {"Authorization": f"Bearer {key}"} if key else {}

    def signer(self) -> Signer:
        """Find the user's cloud credentials, for a provider that `signs_in` and was given no key."""
        raise NotImplementedError

    @abstractmethod
    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        """Build the request's JSON from the settings and the suite's `parameters`."""

    @abstractmethod
    def read(self, response: Response) -> Reply:
        """Read a successful response. Raise one of `UNDECODABLE` if it has another shape."""

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        """Return the tool calls in a response, each as `{name, arguments}`."""
        return []

    def status(self, response: Response) -> int:
        """Return the status that a response stands for, which a server may put inside a 200."""
        return response.status

    def classify(self, sent: dict[str, Any], response: Response) -> Action:
        """Decide whether to accept a response, try again or stop the run."""
        # This comes first because the error quotes the flagged text, which may hold any words.
        if response.status == 403 and rejections.FILTERED.search(response.body):
            return Action.ACCEPT
        if response.status >= 400 and rejections.HOPELESS.search(response.body):
            return Action.STOP
        if response.status == 429 and rejections.TOO_LONG.search(response.body):
            return Action.ACCEPT
        return usual_action(response)

    def identity(self) -> dict[str, Any]:
        """Add the choice of the Responses API, and the headers that the suite spells out."""
        own = {"api": "responses" if self.spec.api == "responses" else None, "headers": self.headers.written()}
        return super().identity() | masked({name: value for name, value in own.items() if value})

    def most_usage(self, request: Request) -> Usage:
        """Bound the input by its bytes, since no token is shorter than one, and the output by the limit sent."""
        body = self.body(request, self.settings)
        sent = len(msgspec.json.encode(body)) + _TEMPLATE_TOKENS
        levels = [body, *(value for value in body.values() if isinstance(value, dict))]
        numbers = {name: value for level in levels for name, value in level.items() if isinstance(value, int)}
        limit = max((numbers[name] for name in _CAPS if name in numbers), default=LONGEST_REPLY)
        return Usage(sent, limit * numbers.get("n", numbers.get("candidateCount", 1)), cache_write_tokens=sent)

    def source(self) -> str:
        """Return the address, with a digest of the headers from the environment that may steer a gateway."""
        routing = self.headers.routing()
        return f"{self.base_url} {digest(routing)}" if routing else self.base_url

    def prepare(self) -> None:
        """Find the key or sign in, and fill in the headers."""
        self._connection()

    def _connection(self) -> Transport:
        if self._transport is None:
            extra, key = self.headers.filled(), os.environ.get(self._key_env, "").strip()
            lacks_key = not key and not extra.keys() & _KEY_HEADERS
            if lacks_key and self.signs_in and not self.spec.api_key_env:
                self._login = Login(self.signer, self.name, self._key_env)
            elif (lacks_key and self._needs_key) or (self.spec.api_key_env and not key) or not is_sendable(key):
                problem = t(
                    "Set the environment variable {name} to the key for {model}.", name=self._key_env, model=self.name
                )
                raise InputError(problem)
            for secret in self.headers.from_environment(only_secret=True):
                keep_secret(secret)
            headers = {name.title(): value for name, value in self.usual_headers(key).items()} | extra
            secrets = Secrets([key, *self.headers.from_environment()])
            self._transport = Transport(self.base_url, headers, secrets, self.spec.timeout, self.spec.retries)
        return self._transport

    async def close(self) -> None:
        """Close the connections."""
        if self._transport:
            await self._transport.close()

    async def complete(self, request: Request) -> Reply:
        """Make one call. A setting that the server rejects is given up if it may be, and the call is made again."""
        transport = self._connection()
        while True:
            settings = self.settings
            response = await self._post(self.body(request, settings))
            if isinstance(response, Failure):
                return Reply(problem=response.cause, error=response.detail, usage=self._billed(response.response))
            if self.status(response) < 300:
                return self._accept(response, request, settings, transport)
            failed = partial(Reply, error=transport.describe(response), usage=self._billed(response))
            if rejections.FILTERED.search(response.body):
                return failed(problem=Unknown.FILTERED)
            if response.status == 413 or rejections.TOO_LONG.search(response.body):
                return failed(problem=Unknown.INPUT_TOO_LONG)
            if settings is not self.settings:
                continue
            simpler = None if self._accepted_one else self.without_rejected(response.body)
            if simpler is not None:
                self.settings = simpler
                continue
            # One odd case can draw a 400, but several with nothing accepted mean that the settings are wrong.
            self._rejections += 1
            if not self._accepted_one and not self.has_replied and self._rejections >= _REJECTIONS_BEFORE_STOP:
                raise transport.stop(transport.describe(response))
            return failed(problem=Unknown.PROVIDER_ERROR)

    async def _post(self, body: dict[str, Any]) -> Response | Failure:
        def classify(response: Response) -> Action:
            status = self.status(response)
            return self.classify(body, response if status == response.status else replace(response, status=status))

        url, data = self.url(), msgspec.json.encode(body)
        signed = partial(self._login.headers, str(url), data) if self._login else None
        response = await self._connection().post(data, classify, url=url, headers=signed, before_retry=self._pay_for)
        if isinstance(response, Failure) or response.status < 400:
            return response
        if body.keys() & _OTHER_CAP and rejections.NO_ROOM_FOR_LIMIT.search(response.body):
            # What is left of the context is less than the limit, so the limit holds without being sent.
            return await self._post({name: value for name, value in body.items() if name not in _OTHER_CAP})
        return response

    def _billed(self, response: Response | None) -> Usage | None:
        try:
            return self.read(response).usage if response else None
        except UNDECODABLE:
            return None

    async def _pay_for(self, failure: Failure) -> None:
        """A reply that is thrown away is still billed, and so may be one that came too late."""
        if failure.cause is Unknown.TIMEOUT or (failure.response and failure.response.status < 300):
            await before_next_call(self._billed(failure.response), retrying=True)

    def _accept(self, response: Response, request: Request, settings: dict[str, Any], transport: Transport) -> Reply:
        try:
            reply = self.read(response)
            if request.tools:
                reply = _with_tool_calls(reply, self.tool_calls(response))
        except UNDECODABLE:
            return Reply(problem=Unknown.PROVIDER_ERROR, error=transport.describe(response))
        self._accepted_one = True
        error = reply.error and transport.describe(response)
        return msgspec.structs.replace(reply, error=error, parameters=settings, latency_ms=response.latency_ms)

    def without_rejected(self, error: bytes) -> dict[str, Any] | None:
        """Return new settings without what this error rejects, or None if nothing may be given up.

        Of what the suite set by name, only a temperature is given up, and only if the model takes none.
        """
        settings, spec = dict(self.settings), self.spec
        cap = next((name for name in _OTHER_CAP if name in settings and name.encode() in error), None)
        simpler_mode = None if spec.output_mode else _SIMPLER_MODE.get(settings.get("output_mode", ""))
        takes_none = rejections.NOT_TAKEN.search(error) and not rejections.OUT_OF_RANGE.search(error)
        if b"temperature" in error.lower() and "temperature" in settings and (spec.temperature is None or takes_none):
            del settings["temperature"]
            self.refused_temperature = spec.temperature is not None
        elif cap and self.has_two_caps and not self._swapped_cap:
            settings[_OTHER_CAP[cap]] = settings.pop(cap)
            self._swapped_cap = True
        elif rejections.THINKS_ONLY_IN_A_STREAM.search(error) and "enable_thinking" not in settings | spec.parameters:
            settings["enable_thinking"] = False
        elif simpler_mode and rejections.ABOUT_OUTPUT_MODE.search(error):
            settings["output_mode"] = simpler_mode
        elif self.marks_cache:
            # A gateway that does not know the mark may complain of anything, such as the message's shape.
            self.marks_cache = False
        else:
            return None
        return settings
