"""An HTTP endpoint."""

import re
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
from msgspec import structs

from assay.errors import AssayError, InputError
from assay.messages import t
from assay.providers.transport import Action, Failure, Response, Transport, usual_action
from assay.records.rows import Prediction
from assay.targets.base import OpaqueTarget, Turn, failure
from assay.targets.replies import ReplyReader
from assay.targets.spec import HttpSpec, TargetSpec
from assay.targets.streams import read_stream
from assay.targets.templates import JsonTemplate, Template, as_text

_SECRET = re.compile(r"authorization|cookie|password|(key|token|secret)$", re.I)
_ORIGIN = re.compile(r"https?://[^/?#{@\s]+(?=[/?]|$)")
_ENVIRONMENT = re.compile(r"\{\{\s*env\.(\w+)\s*\}\}")
_FORM = "application/x-www-form-urlencoded"


class HttpRequest(NamedTuple):
    url: str
    headers: dict[str, str]
    body: str


class _Unsaved(Transport):
    def stop(self, cause: str) -> AssayError:
        """Without the promise that the same command resumes."""
        return AssayError(t("{host} stopped the run: {cause}", host=self.host, cause=cause))


class HttpTarget(OpaqueTarget):
    def __init__(self, spec: TargetSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        self._http = http = spec.http if isinstance(spec.http, HttpSpec) else HttpSpec(spec.http or "")
        self._url = Template(http.url, url=True)
        origin = _ORIGIN.match(_ENVIRONMENT.sub(lambda found: self._url.environment[found[1]], http.url))
        if not origin:
            raise InputError(t("'url' needs http:// or https:// and a fixed host, without credentials."))
        self._headers = {name.title(): Template(value) for name, value in http.headers.items()}
        self._kind = next((value for name, value in http.headers.items() if name.title() == "Content-Type"), "json")
        self._body = self._body_template()
        self._secrets = self._find_secrets()
        self._reader = ReplyReader(spec.response)
        transport = Transport if self.reusable else _Unsaved
        self._transport = transport(origin[0], {}, next(iter(self._secrets), None), spec.timeout, http.retries)
        self.uses = self._url.names.union(self._body.names, *(header.names for header in self._headers.values()))

    def _body_template(self) -> JsonTemplate:
        body = self._http.body
        if body is None:
            return JsonTemplate(None if self._http.method == "GET" else {"input": "{{input}}"})
        if isinstance(body, str) and ("json" in self._kind or _FORM in self._kind):
            try:
                return JsonTemplate(msgspec.json.decode(body, type=dict | list))
            except msgspec.DecodeError:
                raise InputError(t("Write 'body' as a mapping, so that a case's text cannot break it.")) from None
        return JsonTemplate(body)

    def _find_secrets(self) -> list[str]:
        secrets: list[str] = []
        for name, header in self._headers.items():
            if _SECRET.search(name):
                if not (header.environment or header.names):
                    problem = t(
                        "A suite is saved with each run, so take '{name}' from the environment: {example}",
                        name=name,
                        example="{{env.MY_KEY}}",
                    )
                    raise InputError(problem)
                secrets += header.environment.values()
        for template in (self._url, *self._body.templates):
            secrets += (value for name, value in template.environment.items() if _SECRET.search(name))
        return [str(secret) for secret in secrets]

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
        response = await self._transport.post(
            request.body.encode(), _classify, method=self._http.method, url=request.url, headers=request.headers
        )
        prediction = failure(response.detail) if isinstance(response, Failure) else self._read(response)
        return self._without_secrets(prediction) if self._secrets else prediction

    def _read(self, response: Response) -> Prediction:
        kind = response.headers.get("Content-Type", "").lower()
        if response.status >= 300:
            return failure(self._transport.describe(response))
        if self._http.stream or "text/event-stream" in kind:
            prediction = read_stream(response.body, response.arrivals, self._reader, self._http.stream_end)
        else:
            charset = re.search(r'charset="?([\w-]+)', kind)
            try:
                text = response.body.decode(charset[1] if charset else "utf-8").removeprefix("\ufeff")
            except (UnicodeError, LookupError) as error:
                return failure(str(error))
            prediction = self._reader.read_text(text, "json" in kind)
        return structs.replace(prediction, latency_ms=response.latency_ms)

    def _without_secrets(self, prediction: Prediction) -> Prediction:
        """A service may echo the request."""
        pattern = re.compile("|".join(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])" for secret in self._secrets), re.A)

        def clean(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: clean(item) for key, item in value.items()}
            if isinstance(value, list | tuple):
                return [clean(item) for item in value]
            return pattern.sub("***", value) if isinstance(value, str) else value

        return msgspec.convert(clean(msgspec.to_builtins(prediction)), Prediction)

    async def close(self) -> None:
        await self._transport.close()


def _classify(response: Response) -> Action:
    """Unlike a model API, a product may forbid or miss one case and serve the next."""
    return Action.ACCEPT if response.status in (403, 404) else usual_action(response)
