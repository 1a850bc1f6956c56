"""An HTTP endpoint."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import msgspec
from msgspec import structs

from assay.providers.headers import FROM_ENVIRONMENT, SECRET_NAME
from assay.providers.transport import Action, Failure, Response, Transport, usual_action
from assay.records.errors import InputError
from assay.records.masking import KEY_IN_REPLY, SHORTEST_KEY, Secrets
from assay.records.messages import t
from assay.records.phrases import edited, phrase
from assay.records.rows import Prediction
from assay.targets.base import OpaqueTarget, Turn, failure
from assay.targets.replies import ReplyReader, json_object, web_page
from assay.targets.spec import HttpSpec, TargetSpec
from assay.targets.streams import has_ended, read_stream
from assay.targets.templates import JsonTemplate, Template, as_text

# This is narrower than for a header, since a `sort_key` or a `page_token` is an ordinary parameter.
_SECRET_PARAMETER = re.compile(
    r"^(key|token|auth|sig|signature|pwd)$|(api|app|access|auth|secret|private|subscription)[_-]?(key|token)$"
    r"|(secret|password|passwd|authorization)$",
    re.I,
)
_ORIGIN = re.compile(r"https?://[^/?#{@\s]+(?=[/?]|$)")
_FORM = "application/x-www-form-urlencoded"
_STREAM_TYPE = re.compile(r"text/event-stream|application/(?:x-ndjson|ndjson|jsonl|x-jsonlines|stream\+json)")
_TEXT_TYPES = ("", "text/plain", "text/markdown", "text/html")
_EVENTS = re.compile(rb"\s*(?:event:.*\n)?data: ?[{\[]")
_MARKUP = re.compile(r"<[a-z!/][^<>]*>", re.I)
# The other statuses below 300 say that the work is only queued, or that the content is missing or partial.
_ANSWERED = (200, 201, 203)


class HttpRequest(NamedTuple):
    url: str
    headers: dict[str, str]
    body: str


class HttpTarget(OpaqueTarget):
    def __init__(self, spec: TargetSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        self._http = http = spec.http if isinstance(spec.http, HttpSpec) else HttpSpec(spec.http or "")
        self._url = Template(http.url, url=True)
        origin = _ORIGIN.match(FROM_ENVIRONMENT.sub(lambda found: self._url.environment[found[1]], http.url))
        if not origin:
            raise InputError(t("'url' needs http:// or https:// and a fixed host, without credentials."))
        self._headers = {name.title(): Template(value) for name, value in http.headers.items()}
        self._kind = next((value for name, value in http.headers.items() if name.title() == "Content-Type"), "json")
        self._body_source = self._read_body()
        self._body = JsonTemplate(self._body_source)
        self._refuse_written_keys()
        self._keys, values = Secrets(self._named_keys()), list(self._from_environment())
        self._environment, self._has_secrets = Secrets(values), bool(values)
        self._long_values = Secrets(value for value in values if len(value) >= SHORTEST_KEY)
        self._reader = ReplyReader(spec.response)
        self._transport = Transport(origin[0], {}, self._environment, spec.timeout, http.retries)
        self.uses = self._url.names.union(self._body.names, *(header.names for header in self._headers.values()))

    def _read_body(self) -> Any:
        body = self._http.body
        if body is None:
            return None if self._http.method == "GET" else {"input": "{{input}}"}
        if isinstance(body, str) and ("json" in self._kind or _FORM in self._kind):
            try:
                return msgspec.json.decode(body, type=dict | list)
            except msgspec.DecodeError:
                raise InputError(t("Write 'body' as a mapping, so that a case's text cannot break it.")) from None
        return body

    def _refuse_written_keys(self) -> None:
        parameters = [*_query(self._http.url), *_fields(self._body_source)]
        keys = [(name, value) for name, value in self._http.headers.items() if SECRET_NAME.search(name)]
        keys += [(name, value) for name, value in parameters if value and _SECRET_PARAMETER.search(name)]
        for name in (name for name, value in keys if "{{" not in value):
            problem = t(
                "A suite is saved with each run, so take '{name}' from the environment: {example}",
                name=name,
                example="{{env.MY_KEY}}",
            )
            raise InputError(problem)

    def _named_keys(self) -> Iterator[str]:
        """Yield the values from the environment whose names mark them as keys."""
        for name, header in self._headers.items():
            yield from header.environment.values() if SECRET_NAME.search(name) else ()
        for template in self._templates():
            yield from (value for name, value in template.environment.items() if SECRET_NAME.search(name))

    def _from_environment(self) -> Iterator[str]:
        """Yield each value from the environment, and the key inside one that is an address or `Bearer KEY`."""
        for value in (value for template in self._templates() for value in template.environment.values()):
            yield value
            parts = (*(part for _, part in _query(value)), value.split()[-1])
            yield from (part for part in parts if len(part) >= SHORTEST_KEY)

    def _templates(self) -> list[Template]:
        return [self._url, *self._headers.values(), *self._body.templates]

    def request(self, turn: Turn) -> HttpRequest:
        variables = turn.variables()
        headers = {name: header.text(variables) for name, header in self._headers.items()}
        for name in (name for name, value in headers.items() if not (name + value).isprintable()):
            raise InputError(t("The header '{name}' would hold a line break or a control character.", name=name))
        body: Any = self._body.value(variables)
        if _FORM in self._kind and isinstance(body, dict):
            body = urlencode({name: as_text(value) for name, value in body.items()})
        return HttpRequest(self._url.text(variables), headers, "" if body is None else as_text(body))

    async def send(self, request: HttpRequest) -> Prediction:
        """Send one request, with retries, and read its reply."""
        response = await self._transport.post(
            request.body.encode(),
            _classify,
            method=self._http.method,
            url=request.url,
            headers=request.headers,
            has_ended=self._has_ended,
        )
        prediction = failure(response.detail) if isinstance(response, Failure) else self._read(response)
        return self._without_secrets(prediction) if self._has_secrets else prediction

    def _streams(self, kind: str, body: bytes | bytearray) -> bool:
        return bool(self._http.stream or _STREAM_TYPE.match(kind) or _EVENTS.match(body))

    def _has_ended(self, headers: Mapping[str, str], body: bytearray, newest: int) -> bool:
        streams = self._streams(_media_type(headers), body)
        return streams and has_ended(body, newest, self._reader, self._http.stream_end)

    def _read(self, response: Response) -> Prediction:
        if response.status not in _ANSWERED or not response.body:
            return failure(self._transport.describe(response))
        return structs.replace(self._read_content(response), latency_ms=response.latency_ms)

    def _read_content(self, response: Response) -> Prediction:
        kind, reader = _media_type(response.headers), self._reader
        streams = self._streams(kind, response.body)
        # Paths and events have a shape that proves what they are. Bare text has only its content type.
        is_bare = not (reader.has_paths or "json" in kind or _STREAM_TYPE.match(kind) or _EVENTS.match(response.body))
        if is_bare and kind not in _TEXT_TYPES and not (streams and response.body.startswith(b"{")):
            return failure(phrase("the reply's content type is '{kind}', not JSON or text", kind=kind))
        charset = re.search(r'charset="?([\w-]+)', response.headers.get("Content-Type", ""), re.I)
        try:
            text = response.body.decode(charset[1] if charset and not streams else "utf-8").removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            return failure(str(error))
        # Flask and Express call any text HTML, so only markup shows that it is.
        if is_bare and kind == "text/html" and _MARKUP.search(text) and json_object(text) is None:
            return web_page(text)
        if streams:
            return read_stream(response.body, response.arrivals, reader, self._http.stream_end)
        return reader.read_text(text, "json" in kind)

    def _without_secrets(self, prediction: Prediction) -> Prediction:
        """Mask what a service echoed. Scored fields lose only keys, since a tenant's name may belong in them."""
        fields = self._keys.hide_in(msgspec.to_builtins(prediction))
        if prediction.error:
            fields["error"] = self._environment.hide_shortened(prediction.error)
        elif fields.get("answer") != prediction.answer:
            fields["error"] = KEY_IN_REPLY
        if prediction.error_phrase:
            fields["error_phrase"] = edited(prediction.error_phrase, self._environment.hide_shortened)
        if prediction.raw:
            fields["raw"] = self._environment.hide(prediction.raw)
        if "extra" in fields:
            fields["extra"] = {
                name: value if name == "state" else self._long_values.hide_in(value)
                for name, value in fields["extra"].items()
            }
        return msgspec.convert(fields, Prediction)

    async def close(self) -> None:
        await self._transport.close()


def _media_type(headers: Mapping[str, str]) -> str:
    return headers.get("Content-Type", "").partition(";")[0].strip().lower()


def _query(url: str) -> list[tuple[str, str]]:
    return parse_qsl(url.partition("?")[2])


def _fields(body: Any) -> Iterator[tuple[str, str]]:
    for name, value in body.items() if isinstance(body, dict) else enumerate(body) if isinstance(body, list) else ():
        yield from [(str(name), value)] if isinstance(value, str) else _fields(value)


def _classify(response: Response) -> Action:
    """Unlike a model API, a product may forbid or miss one case and serve the next."""
    return Action.ACCEPT if response.status in (403, 404) else usual_action(response)
