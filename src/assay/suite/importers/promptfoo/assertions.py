"""promptfoo's assertions, with its exact meanings: raw text, JavaScript's regular expressions, no normalising."""

import json
import math
import re
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import msgspec

from assay.checks.apply import WRITTEN, as_shown
from assay.checks.registry import Check, nothing_found, unknown
from assay.checks.rules.structure import json_schema
from assay.checks.values import ABSENT, parse_json
from assay.files.textfile import mend_text, read_text
from assay.files.user_code.functions import describe, load_function
from assay.gate.stats.bounds import ROUNDING
from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.results import Result, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten
from assay.records.text.visible import names_markup
from assay.suite.importers.promptfoo.graded import GRADED, RUBRIC, graded_requirement, instructed_requirement
from assay.suite.importers.promptfoo.node_process import ThrownError
from assay.suite.importers.promptfoo.outputs import CALLS, output_of, transformed
from assay.suite.importers.promptfoo.patterns import javascript_pattern
from assay.suite.importers.promptfoo.reading import FILE, AssertionEntry, Node
from assay.suite.importers.promptfoo.scripts import read_transform, refuse_to_run, script_file, script_for_run
from assay.suite.importers.promptfoo.sheets import split_list
from assay.suite.importers.promptfoo.signs import contains_html, is_refusal
from assay.suite.importers.promptfoo.similarity import EmbeddingModel, closeness, embedder_for
from assay.suite.importers.promptfoo.templates import js_json, js_text, render

_SIMILAR = ("similar", "similar:cosine", "similar:dot", "similar:euclidean")
_VALID_CALLS = {
    "is-valid-openai-tools-call": "tools",
    "is-valid-function-call": "functions",
    "is-valid-openai-function-call": "functions",
}
_MOST_OBJECT_STARTS = 1000
# promptfoo acts on the first two. It ignores the others, though whoever writes one expects it to be checked.
_REFUSED_KEYS = (
    "contextTransform", "normalizeUnicode",
    "schema", "min", "max", "not", "negate", "invert", "inverse", "expected", "pattern", "rubric", "criteria",
)  # fmt:skip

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
    embedder: EmbeddingModel | None = None
    transform: Callable[[Prediction], Prediction] | None = None
    """For a rubric, what turns the answer into the text that the judge reads."""

    @property
    def name(self) -> str:
        return self.entry.metric or self.entry.type

    @property
    def kind(self) -> str:
        return self.entry.type.removeprefix("not-")

    @property
    def has_score(self) -> bool:
        """Tell whether it can pass with a score under 1, so that a test's threshold could fail what it passes."""
        return self.kind in ("python", "javascript", "assert-set", *_SIMILAR)


def read_assertion(node: Node, variables: Mapping[str, Any], options: Node) -> Assertion:
    """Read one assertion, filling its value from the test's variables. `options` holds the test's own judge."""
    entry = node.read(AssertionEntry, _REFUSED_KEYS)
    if entry.members is not None and entry.type != "assert-set":
        raise node["assert"].error(t("This key is not supported. {hint}", hint=""))
    plain = _without_transform(entry, node, variables, options)
    if not entry.transform:
        return plain
    inner, script = plain.rule, read_transform(node["transform"])
    if inner is None:
        change = None if node.reading.plan_only else partial(transformed, transform=script, variables=variables)
        return replace(plain, transform=change, code_digest=script.digest)

    def rule(prediction: Prediction, context: Context) -> Result:
        return inner(as_shown(transformed(prediction, script, variables)), context)

    return replace(plain, rule=rule, code_digest=digest([plain.code_digest, script.digest]))


def unpacked(node: Node) -> list[Node]:
    """Return the members of an `assert-set` that asks a model and needs them all to hold, or else the assertion."""
    given = node.value if isinstance(node.value, dict) else {}
    if given.get("type") != "assert-set" or given.keys() - {"type", "assert", "metric", "description"}:
        return [node]
    members = list(node["assert"].entries())
    kinds = {str(one.value.get("type")).removeprefix("not-") for one in members if isinstance(one.value, dict)}
    return members if kinds & {*GRADED, *_SIMILAR} else [node]


def _without_transform(entry: AssertionEntry, node: Node, variables: Mapping[str, Any], options: Node) -> Assertion:
    kind, folder = entry.type.removeprefix("not-"), node.reading.folder
    if kind not in _KNOWN or entry.type == "not-assert-set":
        hint = suggestion(kind, _KNOWN)
        raise node["type"].error(t("The assertion '{name}' is not supported. {hint}", name=entry.type, hint=hint))
    wanted = kind == entry.type
    if kind in ("python", "javascript"):
        if not isinstance(entry.value, str) or not entry.value.strip():
            raise node.error(t("This assertion needs a 'value'."))
        return (_python if kind == "python" else _javascript)(entry, node, variables)
    if kind == "assert-set":
        return _set(entry, node, [read_assertion(one, variables, options) for one in node["assert"].entries()])
    # A rubric may speak of `{{output}}`, which the judge sees beside it.
    named = {"output": "the answer", **variables} if kind in GRADED else variables
    entry = msgspec.structs.replace(entry, value=_value(node["value"], named))
    if kind in _VALID_CALLS:
        return Assertion(entry, node, _valid_calls(_VALID_CALLS[kind], wanted))
    if kind in ("latency", "cost"):
        return Assertion(entry, node, _ceiling(kind, entry.threshold, wanted))
    instructions = node["rubricPrompt"] if entry.rubric_prompt else options["rubricPrompt"]
    if kind in GRADED and instructions.value:
        if kind != RUBRIC:
            raise instructions.error(t("This key is not supported. {hint}", hint=kind))
        worded = instructed_requirement(instructions, entry.value, variables)
        return Assertion(msgspec.structs.replace(entry, value=worded, rubric_prompt=None), node)
    if kind in GRADED:
        return Assertion(msgspec.structs.replace(entry, value=graded_requirement(kind, entry.value, variables)), node)
    if not kind.endswith(("-json", "-refusal", "-html")) and (
        entry.value in (None, []) or (entry.value == "" and kind != "equals")
    ):
        raise node.error(t("This assertion needs a 'value'."))
    if kind in _SIMILAR:
        return _similar(entry, node, embedder_for(node["provider"], options["provider"]))
    if kind == "levenshtein":
        holds = _within_edits(_text(entry.value), 5 if entry.threshold is None else entry.threshold)
    else:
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
        path = node.paths()[0]
        return read_text(path).strip() if path.suffix.lower() in (".txt", ".md") else node.load(path).value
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


def _word_count(value: Any) -> Holds:
    bounds = value if isinstance(value, dict) else dict.fromkeys(("min", "max"), value)
    try:
        least, most = float(bounds.get("min", 0)), float(bounds.get("max", math.inf))
    except (TypeError, ValueError):
        least, most = 1, 0
    if least > most or not bounds or bounds.keys() - {"min", "max"}:
        raise InputError(t("The value must be a number, or a 'min' and a 'max'."))
    return lambda answer: least <= len(answer.split()) <= most


def _within_edits(expected: str, most: float) -> Holds:
    def holds(answer: str) -> bool:
        # JavaScript counts UTF-16 units, so an emoji is two.
        ours, theirs = (memoryview(text.encode("utf-16-le", "surrogatepass")).cast("H") for text in (answer, expected))
        if abs(len(ours) - len(theirs)) > most:
            return False
        row = list(range(len(theirs) + 1))
        for count, unit in enumerate(ours, 1):
            above, row = row, [count]
            for at, other in enumerate(theirs):
                row.append(min(above[at] + (unit != other), above[at + 1] + 1, row[at] + 1))
            if min(row) > most:
                return False
        return row[-1] <= most

    return holds


_TEXT_RULES: dict[str, Callable[[Any], Holds]] = {
    "equals": _equals,
    "starts-with": _starts_with,
    "regex": _regex,
    "word-count": _word_count,
    "is-refusal": lambda _: is_refusal,
    "contains-html": lambda _: contains_html,
    **{
        f"{mark}contains{ending}": _contains(need, tidy)
        for mark, tidy in (("", str), ("i", str.lower))
        for ending, need in (("", None), ("-any", any), ("-all", all))
    },
}
_KNOWN = (
    *_TEXT_RULES, *GRADED, *_SIMILAR, *_VALID_CALLS,
    "is-json", "contains-json", "levenshtein", "latency", "cost", "python", "javascript", "assert-set",
)  # fmt:skip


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


def _valid_calls(style: str, wanted: bool) -> Callable[[Prediction, Context], Result]:
    def rule(prediction: Prediction, _: Context) -> Result:
        if CALLS not in prediction.extra:
            return unknown(Unknown.MISSING_VALUE, phrase("the provider is not a model with 'tools'"))
        found = prediction.extra[CALLS]
        calls = found["style"] == style and found["calls"]
        valid = bool(calls) and all(schema and _json("is-json", schema, Path())(given) for given, schema in calls)
        return Result(float(valid == wanted))

    return rule


def _similar(entry: AssertionEntry, node: Node, model: EmbeddingModel) -> Assertion:
    texts = [_text(value) for value in (entry.value if isinstance(entry.value, list) else [entry.value])]
    measure, wanted = entry.type.partition(":")[2], not entry.type.startswith("not-")
    threshold, is_distance = 0.75 if entry.threshold is None else entry.threshold, measure == "euclidean"

    def rule(prediction: Prediction, _: Context) -> Result:
        if isinstance(empty := nothing_found(prediction), Result):
            return empty
        ours = model.vector(prediction.answer or "")
        best = (min if is_distance else max)(closeness(measure, ours, model.vector(text)) for text in texts)
        close = best <= threshold + ROUNDING if is_distance else best >= threshold - ROUNDING
        score = 1 / (1 + best) if is_distance else best
        detail = "" if close == wanted else f"{entry.type} {best:.2f} ({threshold:g}) {shorten(js_json(entry.value))}"
        return Result(float(close == wanted), detail=detail, raw=score if wanted else 1 - score)

    return Assertion(entry, node, rule, digest([model.spec.provider, model.spec.name]), model)


def _set(entry: AssertionEntry, node: Node, members: list[Assertion]) -> Assertion:
    rules = [one.rule for one in members if one.rule and not one.embedder]
    weights = [one.entry.weight for one in members]
    if len(rules) < len(members) or not any(weights):
        raise node.error(t("An 'assert-set' must hold rules, and none that asks a model. List those in the test."))

    def rule(prediction: Prediction, context: Context) -> Result:
        scored = [(one(prediction, context), weight) for one, weight in zip(rules, weights, strict=True) if weight]
        failures = [result for result, _ in scored if result.score == 0]
        doubt = next((result for result, _ in scored if result.unknown), None)
        mean = sum(earned(result) * weight for result, weight in scored) / sum(weights)
        passed = not (failures or doubt) if entry.threshold is None else mean >= entry.threshold - ROUNDING
        if doubt and not passed and (entry.threshold is not None or not failures):
            return doubt
        return Result(
            float(passed), detail="" if passed else "; ".join(one.detail or "-" for one in failures), raw=mean
        )

    written = [(msgspec.structs.replace(one.entry, provider=None), one.code_digest) for one in members]
    return Assertion(msgspec.structs.replace(entry, members=None), node, rule, digest(written))


def earned(result: Result) -> float:
    """Return what a result adds to a weighted mean."""
    return (result.score or 0) if result.raw is None else result.raw


def _context(entry: AssertionEntry, prediction: Prediction, context: Context) -> dict[str, Any]:
    """Return the second argument of the user's own assertion."""
    extra, usage = prediction.extra, prediction.usage
    tokens = {"prompt": usage.input_tokens or 0, "completion": usage.output_tokens or 0} if usage else {}
    response = {
        "output": output_of(prediction),
        "metadata": extra.get("metadata") or {},
        "cost": extra.get("cost"),
        "latencyMs": prediction.latency_ms,
        "tokenUsage": tokens and tokens | {"total": sum(tokens.values())},
    }
    own = {"prompt": extra.get("prompt"), "config": entry.config, "metadata": response["metadata"]}
    return {**context, **own, "providerResponse": response}


def _javascript(entry: AssertionEntry, node: Node, variables: Mapping[str, Any]) -> Assertion:
    if not node["value"].is_file:
        entry = msgspec.structs.replace(entry, value=render(entry.value, variables))
    script = script_for_run(node["value"].holding(entry.value), ("output", "context"), "get_assert")
    shown, about_markup = f"{entry.type} {shorten(' '.join(entry.value.split()), 120)}", names_markup(entry.value)

    def once(output: Any, context: Context) -> Result:
        try:
            returned = script.call(output, context)
        except ThrownError as error:
            # Such code often leaves it to `JSON.parse` to reject an answer, so a throw is a failure, as in promptfoo.
            return Result(0.0, detail=shorten(f"{shown}: {error}", 300))
        if isinstance(returned, dict):
            complete = isinstance(returned.get("reason"), str) and type(returned.get("score")) in (int, float)
            usable = complete and isinstance(returned.get("pass"), bool)
        else:
            usable = isinstance(returned, int | float)
        if not usable:
            problem = phrase(
                "return a boolean, a number, or 'pass', 'score' and 'reason', not {value}",
                value=shorten(js_json(returned)),
            )
            return Result(0.0).because(problem)
        return _result(entry, shown, _graded(returned, None if isinstance(returned, dict) else entry.threshold))

    def rule(prediction: Prediction, context: Context) -> Result:
        """It must hold of the answer as promptfoo reads it, and also of the part that a customer reads."""
        context, written = _context(entry, prediction, context), prediction.extra.get(WRITTEN)
        result = once(output_of(prediction, written), context)
        return once(output_of(prediction), context) if written and result.score and not about_markup else result

    return Assertion(entry, node, rule, script.digest)


def _result(entry: AssertionEntry, shown: str, graded: tuple[bool, float | None, str]) -> Result:
    passed, score, reason = graded
    if entry.type.startswith("not-"):
        # The score is of the opposite assertion, and must not earn a weighted test its pass.
        passed, score = not passed, None
    return Result(float(passed), detail="" if passed else shorten(mend_text(reason), 300) or shown, raw=score)


def _python(entry: AssertionEntry, node: Node, variables: Mapping[str, Any]) -> Assertion:
    code_digest = None
    call: Callable[..., Any] = refuse_to_run
    if node["value"].is_file and node.reading.plan_only:
        script_file(node["value"])
    elif node["value"].is_file:
        function = load_function(python_reference(entry.value, "get_assert"), node.reading.folder)
        call, code_digest = function.call, function.digest
    else:
        entry = msgspec.structs.replace(entry, value=render(entry.value, variables))
        compiled = _compile(entry.value)
        call = call if node.reading.plan_only else compiled
    shown = f"{entry.type} {shorten(' '.join(entry.value.split()), 120)}"

    def rule(prediction: Prediction, context: Context) -> Result:
        returned = call(output_of(prediction), _context(entry, prediction, context))
        return _result(entry, shown, _graded(returned, entry.threshold))

    return Assertion(entry, node, rule, code_digest)


def python_reference(given: str, default_function: str) -> str:
    """Write a reference to a Python file as `path:function`, adding the default function if it names none."""
    reference = given.removeprefix(FILE).removeprefix("python:").replace("\\", "/")
    return f"{reference}:{default_function}" if reference.endswith(".py") else reference


@lru_cache(maxsize=1024)
def _compile(code: str) -> Callable[..., Any]:
    body = textwrap.indent(code if "\n" in code else f"return {code}", "    ")
    names: dict[str, Any] = {"json": json, "math": math}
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
