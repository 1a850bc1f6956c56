"""From what a service, a function or a command sent back to a prediction."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jmespath
import msgspec
from jmespath.exceptions import JMESPathError
from msgspec import structs

from assay.errors import InputError
from assay.files import cells
from assay.files.shapes import PREDICTION, RowReader, Table
from assay.messages import t
from assay.providers.finishes import CUT_SHORT
from assay.records.rows import Prediction
from assay.targets.base import cut_off, failure
from assay.text import shorten

_DOTTED = re.compile(r"[\w-]+(\.[\w-]+)*")
_FINISH_KEYS = ("finish", "finish_reason", "stop_reason", "done_reason")
# OpenAI's, Anthropic's and DashScope's shapes are so common that their cut-off marks are heeded without a path.
_USUAL_FINISH = jmespath.compile(
    "choices[0].finish_reason || delta.stop_reason || output.finish_reason || output.choices[0].finish_reason"
)
# Assay sets these itself, so a reply cannot.
_OURS = frozenset({"id", "input", "raw", "latency_ms", "first_token_ms", "earlier_turns", "input_digest"})


class ReplyReader:
    """`paths` leads from a prediction's field to its place in the reply. Other fields are taken by their own names."""

    def __init__(self, paths: Mapping[str, str]) -> None:
        self._paths = {name: _compile(path) for name, path in paths.items()}
        self._rows = RowReader(PREDICTION, Table(Path()))
        self.is_text = paths == {"answer": "@"}
        self.has_paths = bool(paths)

    def read_text(self, text: str, expects_json: bool) -> Prediction:
        if self.is_text:
            return Prediction("", text)
        try:
            value = msgspec.json.decode(text) if expects_json or self._paths else text
        except (msgspec.DecodeError, RecursionError):
            return failure(t("the reply is not JSON: {text}", text=shorten(text)), text)
        return self.read(value, text)

    def read(self, value: Any, raw: str) -> Prediction:
        if isinstance(value, str) and not self._paths:
            return Prediction("", value)
        return self.prediction(self.fields(value), raw)

    def fields(self, value: Any) -> dict[str, Any]:
        found = dict(value) if isinstance(value, dict) else {}
        if "answer" in self._paths:
            found = {key: found[key] for key in (*PREDICTION.fields, *_FINISH_KEYS) if key in found}
        found.setdefault("finish", _USUAL_FINISH.search(value))
        for name, path in self._paths.items():
            try:
                found[name] = path.search(value)
            except JMESPathError:
                found[name] = None
        return {key: item for key, item in found.items() if item is not None and key not in _OURS}

    def prediction(self, fields: dict[str, Any], raw: str) -> Prediction:
        try:
            prediction = self._rows.read({**fields, "id": "reply"})
        except InputError as error:
            return failure(error.problem, raw)
        if cells.comparable(reason := finish_reason(fields)) in CUT_SHORT:
            return structs.replace(cut_off(reason, raw), usage=prediction.usage)
        wants_answer = "answer" in self._paths or prediction.retrieved is None
        if prediction.answer is None and wants_answer and not (prediction.tool_calls or prediction.error):
            problem = t("the reply has no answer; give its path under 'response': {text}", text=shorten(raw, 200))
            return failure(problem, raw)
        return structs.replace(prediction, raw=raw)


def finish_reason(fields: Mapping[str, Any]) -> str:
    # DashScope writes "null" as text until its last event.
    return next((str(fields[key]) for key in _FINISH_KEYS if fields.get(key) and fields[key] != "null"), "")


def _compile(path: str) -> jmespath.parser.ParsedResult:
    """`a.0.b`, as checks write it, or any JMESPath expression."""
    if _DOTTED.fullmatch(path):
        path = "@" + "".join(f"[{step}]" if step.isdecimal() else f'."{step}"' for step in path.split("."))
    try:
        return jmespath.compile(path)
    except JMESPathError:
        raise InputError(t("'{path}' is neither a dotted path nor a JMESPath expression.", path=path)) from None
