"""promptfoo's assertions, with its exact meanings: raw text, JavaScript's regular expressions, no normalising."""

import json
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from assay.checks.apply import WRITTEN
from assay.checks.registry import Check, nothing_found, unknown
from assay.checks.rules.structure import json_schema
from assay.checks.values import ABSENT, parse_json
from assay.files.textfile import read_text
from assay.files.user_code.functions import describe, load_function
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.results import Result, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten
from assay.records.text.visible import names_markup
from assay.suite.importers.promptfoo.patterns import javascript_pattern
from assay.suite.importers.promptfoo.reading import FILE, AssertionEntry, Node
from assay.suite.importers.promptfoo.sheets import split_list
from assay.suite.importers.promptfoo.templates import js_json, js_text, render

RUBRIC = "llm-rubric"
_MOST_OBJECT_STARTS = 1000

Holds = Callable[[str], bool]
Context = Mapping[str, Any]


@dataclass(frozen=True)
class Assertion:
    """One assertion of one test, with its value filled in. A rubric has no `rule`."""

    entry: AssertionEntry
    node: Node
    rule: Callable[[Prediction, Context], Result] | None = None
    """Its score is 1 or 0; `raw` is what a weighted test adds up, where that differs."""
    code_digest: str | None = None

    @property
    def name(self) -> str:
        return self.entry.metric or self.entry.type

    @property
    def kind(self) -> str:
        return self.entry.type.removeprefix("not-")


def read_assertion(node: Node, variables: Mapping[str, Any]) -> Assertion:
    """Read one assertion, filling its value from the test's variables."""
    entry = node.read(AssertionEntry)
    kind, folder = entry.type.removeprefix("not-"), node.reading.folder
    known = [*_TEXT_RULES, "is-json", "contains-json", "latency", "cost", "python", RUBRIC]
    if kind not in known:
        hint = suggestion(kind, known) if kind != "javascript" else t("Write it as a python assertion.")
        raise node["type"].error(t("The assertion '{name}' is not supported. {hint}", name=entry.type, hint=hint))
    wanted = kind == entry.type
    if kind == "python":
        return _python(entry, node, variables)
    entry = msgspec.structs.replace(entry, value=_value(node["value"], variables))
    if kind in ("latency", "cost"):
        return Assertion(entry, node, _ceiling(kind, entry.threshold, wanted))
    if not kind.endswith("-json") and (entry.value in (None, []) or (entry.value == "" and kind != "equals")):
        raise node.error(t("This assertion needs a 'value'."))
    if kind == RUBRIC:
        return Assertion(entry, node)
    holds = _json(kind, entry.value, folder) if kind.endswith("-json") else _TEXT_RULES[kind](entry.value)
    shown = entry.type if entry.value is None else f"{entry.type} {shorten(js_json(entry.value), 120)}"
    about_markup = names_markup(str(entry.value))

    def rule(prediction: Prediction, _: Context) -> Result:
        """It must hold of the answer as promptfoo reads it, and also of the part that a customer reads."""
        answer = prediction.answer or ""
        written = prediction.extra.get(WRITTEN, answer)
        if any(holds(form) != wanted for form in ({written} if about_markup else {written, answer})):
            return Result(0.0, detail=shown)
        outcome = wanted or nothing_found(prediction)
        return outcome if isinstance(outcome, Result) else Result(1.0)

    return Assertion(entry, node, rule)


def _value(node: Node, variables: Mapping[str, Any]) -> Any:
    if node.is_file:
        path = node.reading.folder / node.value.removeprefix(FILE)
        return read_text(path).strip() if path.suffix.lower() == ".txt" else node.load(path).value
    if isinstance(node.value, list):
        return [_value(item, variables) if isinstance(item.value, str) else item.value for item in node.items()]
    return render(node.value, variables) if isinstance(node.value, str) else node.value


def _text(value: Any) -> str:
    if not isinstance(value, str | int | float):
        raise InputError(t("The value must be text or a number. Put a date in quotation marks."))
    return js_text(value)


def _contains(need: Callable[[Any], bool] | None, tidy: Callable[[str], str]) -> Callable[[Any], Holds]:
    def build(value: Any) -> Holds:
        items = [value] if need is None else value if isinstance(value, list) else split_list(_text(value))
        needles = [tidy(_text(item)) for item in items]
        if not needles or "" in needles:
            raise InputError(t("This assertion needs a 'value'."))
        return lambda answer: (need or all)(needle in tidy(answer) for needle in needles)

    return build


def _equals(value: Any) -> Holds:
    if not isinstance(value, dict | list):
        text = _text(value)
        return lambda answer: answer == text

    def canonical(item: Any) -> bytes:
        """As bytes, because Python holds that true equals 1."""
        return msgspec.json.encode(json.loads(js_json(item)), order="sorted")

    expected = canonical(value)
    return lambda answer: (found := parse_json(answer)) is not ABSENT and canonical(found) == expected


def _starts_with(value: Any) -> Holds:
    start = _text(value)
    return lambda answer: answer.startswith(start)


def _regex(value: Any) -> Holds:
    search = javascript_pattern(_text(value)).search
    return lambda answer: search(answer) is not None


_TEXT_RULES: dict[str, Callable[[Any], Holds]] = {
    "equals": _equals,
    "starts-with": _starts_with,
    "regex": _regex,
    **{
        f"{mark}contains{ending}": _contains(need, tidy)
        for mark, tidy in (("", str), ("i", str.lower))
        for ending, need in (("", None), ("-any", any), ("-all", all))
    },
}


@lru_cache(maxsize=256)
def _schema_check(schema: str, folder: Path) -> Check:
    parsed = parse_json(schema)
    if not isinstance(parsed, dict):
        raise InputError(t("The value must be a JSON Schema."))
    try:
        return json_schema(schema={"$schema": "http://json-schema.org/draft-07/schema#"} | parsed, folder=folder)
    except ValueError as error:
        raise InputError(str(error).partition("\n")[0]) from None


def _json(kind: str, schema: Any, folder: Path) -> Holds:
    check = _schema_check(schema if isinstance(schema, str) else js_json(schema), folder) if schema else None

    def fits(text: str) -> bool:
        return check.score(Case(""), Prediction("", text)) is True if check else parse_json(text) is not ABSENT

    return fits if kind == "is-json" else lambda answer: any(map(fits, _objects_in(answer)))


def _objects_in(text: str) -> list[str]:
    found: list[str] = []
    position, decode = 0, json.JSONDecoder().raw_decode
    for _ in range(_MOST_OBJECT_STARTS):
        if not (start := re.compile(r'\{\s*["}]').search(text, position)):
            return found
        try:
            _, position = decode(text, start.start())
            found.append(text[start.start() : position])
        except (ValueError, RecursionError):
            position = start.start() + 1
    raise ValueError(t("the answer has more than {count} JSON objects", count=_MOST_OBJECT_STARTS))


def _ceiling(kind: str, threshold: float | None, wanted: bool) -> Callable[[Prediction, Context], Result]:
    if threshold is None:
        raise InputError(t("This assertion needs a 'threshold'."))

    def rule(prediction: Prediction, _: Context) -> Result:
        measured = prediction.latency_ms if kind == "latency" else prediction.extra.get("cost")
        if measured is None:
            return unknown(Unknown.MISSING_VALUE, kind)
        if (measured <= threshold) == wanted:
            return Result(1.0)
        return Result(0.0, detail=f"{kind} {measured:g} {'>' if wanted else '≤'} {threshold:g}")

    return rule


def _python(entry: AssertionEntry, node: Node, variables: Mapping[str, Any]) -> Assertion:
    if not isinstance(entry.value, str) or not entry.value.strip():
        raise node.error(t("This assertion needs a 'value'."))
    digest = None
    if node["value"].is_file:
        function = load_function(python_reference(entry.value, "get_assert"), node.reading.folder)
        call, digest = function.call, function.digest
    else:
        entry = msgspec.structs.replace(entry, value=render(entry.value, variables))
        call = _compile(entry.value)
    shown = f"{entry.type} {shorten(' '.join(entry.value.split()), 120)}"

    def rule(prediction: Prediction, context: Context) -> Result:
        returned = call(
            prediction.answer, {**context, "prompt": prediction.extra.get("prompt"), "config": entry.config}
        )
        passed, score, reason = _graded(returned, entry.threshold)
        if entry.type != "python":
            # The score is of the opposite assertion, and must not earn a weighted test its pass.
            passed, score = not passed, None
        return Result(float(passed), detail="" if passed else shorten(reason, 300) or shown, raw=score)

    return Assertion(entry, node, rule, digest)


def python_reference(given: str, default_function: str) -> str:
    """Write a reference to a Python file as `path:function`, adding the default function if it names none."""
    reference = given.removeprefix(FILE).removeprefix("python:")
    return f"{reference}:{default_function}" if reference.endswith(".py") else reference


@lru_cache(maxsize=1024)
def _compile(code: str) -> Callable[..., Any]:
    body = textwrap.indent(code if "\n" in code else f"return {code}", "    ")
    names: dict[str, Any] = {"json": json}
    try:
        exec(compile(f"def main(output, context):\n{body}", "<python assertion>", "exec"), names)
    except (SyntaxError, ValueError) as error:
        raise InputError(describe(error)) from None
    main: Callable[..., Any] = names["main"]
    return main


def _graded(returned: Any, threshold: float | None) -> tuple[bool, float | None, str]:
    """Return whether the user's function passed the answer, with any score and reason."""
    if isinstance(returned, str):
        returned = json.loads(returned.lower() if returned.lower() in ("true", "false") else returned)
    if isinstance(returned, bool):
        return returned, None, ""
    if isinstance(returned, int | float) and abs(returned) < float("inf"):
        return returned > 0 if threshold is None else returned >= threshold, float(returned), ""
    fields = returned if isinstance(returned, dict) else getattr(returned, "__dict__", {})
    passed, score = fields.get("pass", fields.get("pass_")), fields.get("score")
    if not isinstance(passed, bool) or not isinstance(score, int | float) or not abs(score) < float("inf"):
        raise TypeError(t("return a bool, a number, or 'pass' and 'score', not {value}", value=shorten(repr(returned))))
    return passed and (threshold is None or score >= threshold), float(score), str(fields.get("reason") or "")
