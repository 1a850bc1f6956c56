"""promptfoo's HTTP provider, on Assay's own HTTP target."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args
from urllib.parse import urlencode

import jmespath
from msgspec import structs

from assay.checks.values import ABSENT, parse_json
from assay.files.tables import column_key
from assay.providers.headers import FROM_ENVIRONMENT
from assay.providers.transport import Response
from assay.records.messages import t
from assay.records.rows import Case, Prediction
from assay.suite.importers.promptfoo.models import hidden_headers
from assay.suite.importers.promptfoo.outputs import from_reply, with_output
from assay.suite.importers.promptfoo.reading import HttpConfig, Node, ProviderEntry
from assay.suite.importers.promptfoo.scripts import Script, cause_of, read_script, script_for_run
from assay.suite.importers.promptfoo.templates import allowing_undefined, js_json, js_text, render
from assay.targets import TargetSpec
from assay.targets.base import Turn, failure
from assay.targets.http import HttpRequest, HttpTarget
from assay.targets.replies import ReplyReader, json_object
from assay.targets.spec import HttpSpec

_JSON_PATH = re.compile(r"""json((?:\??\.[^\W\d]\w*|(?:\?\.)?\[(?:\d+|'[^'"\\]*'|"[^"\\]*")\])*);?""")
_STEP = re.compile(r"""\.(\w+)|\[(\d+)\]|\[['"](.*?)['"]\]""")
_LACKING = (
    "request", "multipart", "tools", "tool_choice", "transformToolsFormat", "session", "sessionParser",
    "auth", "signatureAuth", "tls",
)  # fmt:skip
_EVENT = re.compile(r"^data:(.*)", re.M)


@dataclass(frozen=True)
class _Variables(Turn):
    given: Mapping[str, Any] | None = None

    def variables(self) -> dict[str, Any]:
        return {column_key(name): value for name, value in (self.given or {}).items()}


class ConfiguredService(HttpTarget):
    """An HTTP endpoint. A `transformResponse` that is a plain path needs no Node."""

    def __init__(self, entry: ProviderEntry, config: Node) -> None:
        self._given = given = config.read(HttpConfig, _LACKING)
        self._reading = config.reading
        headers = hidden_headers(config["headers"].holding(given.headers))
        if config.reading.plan_only:
            headers = {name: value for name, value in headers.items() if not FROM_ENVIRONMENT.search(value)}
        if isinstance(given.body, str) and "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        self._as_json = all("json" in value for name, value in headers.items() if name.lower() == "content-type")
        method: Any = (given.method or ("GET" if given.body is None else "POST")).upper()
        if method not in get_args(HttpSpec.__annotations__["method"]):
            raise config["method"].error(t("This key is not supported. {hint}", hint=method))
        # Assay's own target encodes whatever a case puts in an address.
        url = re.sub(r"\|\s*urlencode\s*", "", given.url or entry.id)
        if given.query_params:
            url += "&" if "?" in url else "?"
        self._expression = (given.transform_response or given.response_parser or "json").strip()
        self._path = _answer_path(self._expression)
        self._script: Script | None = None
        if self._path is None:
            written = config["transformResponse" if given.transform_response else "responseParser"]
            parameters = ("json", "text", "context")
            self._script = script_for_run(written, parameters, "transform_response", is_expression=True)
        self._accepts = self._change = None
        if given.validate_status:
            self._accepts = script_for_run(config["validateStatus"], ("status",), "", is_expression=True)
        if code := given.transform_request:
            is_body = bool(re.search(r"\breturn\b", code)) and not re.match(r"\s*(?:\(.*?\)\s*=>|function\b)", code)
            written = config["transformRequest"].holding(f"(() => {{{code}\n}})()" if is_body else code)
            self._change = read_script(written, ("prompt", "vars", "context"), "", is_expression=True)
        http = HttpSpec(url, method, headers, {}, retries=given.max_retries)
        super().__init__(TargetSpec(http=http, response={"answer": self._path or "@"}), config.reading.folder)

    def code(self) -> Any:
        """Return the digest of the script that reads replies."""
        return self._script and self._script.digest

    def request_for(self, prompt: str, variables: Mapping[str, Any]) -> HttpRequest:
        """Build the request for one filled prompt."""
        changed = self._change.at_load(prompt, variables, {"vars": variables}) if self._change else prompt
        variables = {**variables, "prompt": prompt}
        made = self.request(_Variables(Case(""), given=variables))
        with allowing_undefined(self._reading, variables, js_json([self._given.query_params, self._given.body])):
            query = urlencode(render(self._given.query_params, variables))
            if self._as_json and isinstance(changed, dict):
                # promptfoo adds a returned object's keys to the body, which it then does not fill in.
                body = js_json((self._given.body if isinstance(self._given.body, dict) else {}) | changed)
            else:
                body = _body(self._given.body, variables | {"prompt": changed}, self._as_json)
        return made._replace(url=made.url + query, body=body)

    def _read(self, response: Response) -> Prediction:
        if self._accepts is None:
            return super()._read(response)
        try:
            accepted = self._accepts.call(response.status)
        except Exception as error:
            return failure(cause_of(error))
        if not accepted:
            return failure(self._transport.describe(response))
        return super()._read(replace(response, status=200))

    def _read_content(self, response: Response) -> Prediction:
        text = response.body.decode(errors="replace")
        if self._script and _EVENT.search(text):
            # The script reads the events, but an error among them still makes the reply no answer.
            events = filter(None, map(json_object, _EVENT.findall(text)))
            problem = next(filter(None, (ReplyReader({}).signals(event).problem(text) for event in events)), None)
            found = failure(problem, text) if problem else Prediction("", text)
        else:
            found = super()._read_content(response)
        if found.error:
            return found
        value = parse_json(text)
        if self._script:
            return self._by_script(self._script, response, None if value is ABSENT else value, found.answer or "")
        if value is not ABSENT and self._expression != "text":
            value = jmespath.search(self._path or "@", value)
        return with_output(found, value) if isinstance(value, dict | list) and self._expression != "text" else found

    def _by_script(self, script: Script, response: Response, value: Any, text: str) -> Prediction:
        headers = {name.lower(): given for name, given in response.headers.items()}
        context = {"response": {"data": text, "status": response.status, "headers": headers}}
        try:
            returned = script.call(value, text, context)
        except Exception as error:
            return failure(cause_of(error), text)
        is_reply = isinstance(returned, dict) and returned.keys() & {"output", "error"}
        return structs.replace(from_reply(returned if is_reply else {"output": returned}), raw=text)


def _answer_path(expression: str) -> str | None:
    if expression == "text":
        return "@"
    if not (found := _JSON_PATH.fullmatch(expression)) or found[1].endswith(".length"):
        return None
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
