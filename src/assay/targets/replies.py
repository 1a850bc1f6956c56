"""From what a service, a function or a command sent back to a prediction. A broken reply is never an answer."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from msgspec import structs

from assay.files import cells
from assay.files.shapes import PREDICTION, RowReader, Table
from assay.files.textfile import mend_text
from assay.providers.replies import is_blocks, is_cut_short, text_of
from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.phrases import Wording, phrase
from assay.records.rows import Prediction
from assay.records.text import shorten
from assay.targets.base import failure
from assay.targets.signals import ReplySignals, Route, read_signals

_DOTTED = lazy_pattern(r"[\w-]+(\.[\w-]+)*")
_KEY_IN_PATH = lazy_pattern(r'"([^"]*)"|\[[^\]]*\]|([^\W\d][\w-]*)')
_WEB_PAGE = lazy_pattern(r"\s*+(?:<[?!][^>]*+>\s*+)*?<(?:!doctype\s+html|html|head|body|meta|title)[\s>]", re.I)
_SIGNAL_FIELDS = ("finish", "finish_reason", "stop_reason", "done_reason", "error")
# Assay sets these itself, so a reply cannot.
_OURS = frozenset(
    {"id", "input", "raw", "latency_ms", "first_token_ms", "earlier_turns", "input_digest", "copy_of"}
    | {"error", "error_phrase"}
)


class ReplyReader:
    """Reads replies. `paths` says where a prediction's fields are, and other fields are found by their names."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = {name: _compile(path) for name, path in paths.items()}
        self._rows = RowReader(PREDICTION, Table(Path()))
        self.is_text = paths == {"answer": "@"}
        self.has_paths = bool(paths)
        self._answer = _route(paths.get("answer", ""))
        self._data = {_route(path) for name, path in paths.items() if name not in _SIGNAL_FIELDS}
        if "answer" not in paths:
            self._data |= {(name,) for name in PREDICTION.spellings("answer")}

    def read_text(self, text: str, expects_json: bool) -> Prediction:
        """Read a reply that came as text."""
        if self.is_text or not (expects_json or self._paths):
            return self._bare(text)
        try:
            value = json.loads(text)
        except (ValueError, RecursionError):
            return failure(not_json(text), text)
        return self.read(value, text)

    def read(self, value: Any, raw: str) -> Prediction:
        """Read a reply that came as a JSON value."""
        if isinstance(value, str) and (self.is_text or not self._paths):
            return self._bare(mend_text(value))
        return self.prediction(self.fields(value), self.signals(value), raw)

    def _bare(self, text: str) -> Prediction:
        """The text is the answer, unless it is a web page or an API's error or cut-off reply that was passed on."""
        if is_web_page(text):
            return web_page(text)
        # A product may answer in JSON, where a status or a list of errors is part of what it says.
        signals = read_signals(json_object(text), data=[("errors",), ("finish",)])
        problem = ReplySignals(signals.finish, signals.error).problem(text)
        return failure(problem, text) if problem else Prediction("", text)

    def signals(self, value: Any) -> ReplySignals:
        """Read what a reply or an event says about itself, in the usual places and where the suite points."""
        signals = read_signals(value, self._answer, self._data)
        named = read_signals({name: self._search(name, value) for name in _SIGNAL_FIELDS if name in self._paths})
        signals.error = named.error or signals.error
        # FastAPI and Django report a failure as an object that holds nothing but `detail`.
        if isinstance(value, dict) and [*value] == ["detail"] and all(path[:1] != ("detail",) for path in self._data):
            signals.error = signals.error or cells.text(value["detail"] or "")
        if named.finish and (not is_cut_short(signals.finish) or "finish" in self._paths):
            signals.finish = named.finish
        return signals

    def _search(self, name: str, value: Any) -> Any:
        try:
            return self._paths[name].search(value)
        except JMESPathError:
            return None

    def fields(self, value: Any) -> dict[str, Any]:
        """Pick a prediction's fields from a reply or an event."""
        found = dict(value) if isinstance(value, dict) else {}
        if "answer" in self._paths:
            found = {key: found[key] for key in (*PREDICTION.fields, *_SIGNAL_FIELDS) if key in found}
        found |= {name: self._search(name, value) for name in self._paths}
        if "usage" not in self._paths and isinstance(found.get("usage"), dict):
            del found["usage"]  # It is read with the signals, wherever the reply holds it.
        if is_blocks(found.get("answer")):
            found["answer"] = text_of(found["answer"])
        return {key: item for key, item in found.items() if item is not None and key not in _OURS}

    def prediction(self, fields: dict[str, Any], signals: ReplySignals, raw: str) -> Prediction:
        """Build the prediction, which is an error unless the reply is whole and holds an answer."""
        problem = signals.problem(raw)
        said = {name: value for name, value in (("finish", signals.finish), ("usage", signals.usage)) if value}
        try:
            prediction = self._rows.read(mended({**said, **fields, "id": "reply"}))
        except InputError as error:
            return failure(problem or error.problem, raw)
        except RecursionError:
            return failure(not_json(raw), raw)
        if problem:
            return structs.replace(failure(problem, raw), usage=prediction.usage)
        wants_answer = "answer" in self._paths or prediction.retrieved is None
        if prediction.answer is None and wants_answer and not prediction.tool_calls:
            problem = phrase("the reply has no answer; give its path under 'response': {text}", text=shorten(raw, 200))
            return failure(problem, raw)
        return structs.replace(prediction, raw=raw)


def not_json(text: str) -> Wording:
    """Say that a reply should have been JSON."""
    return phrase("the reply is not JSON: {text}", text=shorten(text))


def is_web_page(text: str) -> bool:
    """Tell whether a text is a whole HTML document."""
    return bool(_WEB_PAGE.match(text))


def web_page(text: str) -> Prediction:
    """Return the failure for HTML in place of an answer, such as a sign-in page."""
    return failure(phrase("the reply is a web page, not an answer: {text}", text=shorten(text.strip(), 200)), text)


def json_object(text: str) -> dict[str, Any] | None:
    """Return the JSON object that a text is, or None. Python's reader keeps half an emoji for its other half."""
    try:
        return dict(json.loads(text)) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None


def mended(value: Any) -> Any:
    """Return a JSON value with U+FFFD in place of each half of an emoji."""
    if isinstance(value, dict):
        return {mended(key): mended(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [mended(item) for item in value]
    return mend_text(value) if isinstance(value, str) else value


def _route(path: str) -> Route:
    return tuple(quoted or bare for quoted, bare in _KEY_IN_PATH.findall(path) if quoted or bare)


def _compile(path: str) -> jmespath.parser.ParsedResult:
    """Compile a dotted path such as `a.0.b`, or any JMESPath expression."""
    if _DOTTED.fullmatch(path):
        path = "@" + "".join(f"[{step}]" if step.isdecimal() else f'."{step}"' for step in path.split("."))
    try:
        return jmespath.compile(path)
    except JMESPathError:
        raise InputError(t("'{path}' is neither a dotted path nor a JMESPath expression.", path=path)) from None
