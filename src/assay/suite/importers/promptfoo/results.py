"""The results that `promptfoo eval -o` writes, as JSON or JSONL."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from assay.records.rows import Prediction, Usage
from assay.records.text import shorten
from assay.suite.importers.names import numbered
from assay.suite.importers.promptfoo.naming import case_ids, grouped_cases, variant_labels
from assay.suite.importers.promptfoo.reading import CamelCase
from assay.suite.importers.promptfoo.templates import js_json
from assay.suite.importers.recorded import (
    Grade,
    GradedAnswer,
    Marker,
    Recording,
    as_score,
    cut_off,
    not_written_by,
    with_metadata,
)

_BY_MODEL = (
    "rubric", "g-eval", "factuality", "model-graded", "relevance", "context-", "similar", "classifier",
    "moderation", "select-best", "guardrails", "redteam", "goal-success",
)  # fmt:skip
_PROVIDER_FAILED = 2


class _Assertion(CamelCase, frozen=True):
    type: str = "assertion"
    value: Any = None
    metric: str | None = None
    weight: float = 1.0
    members: list["_Assertion"] = msgspec.field(default=[], name="assert")

    @property
    def judged(self) -> bool:
        own = self.type == "pi" or any(word in self.type for word in _BY_MODEL)
        return own or any(member.judged for member in self.members)


class _Grade(CamelCase, frozen=True):
    passed: bool | None = msgspec.field(default=None, name="pass")
    score: Any = None
    reason: str | None = None
    metadata: dict[str, Any] | None = None
    component_results: list["_Grade"] | None = None

    @property
    def broken(self) -> bool:
        return bool((self.metadata or {}).get("graderError")) or any(
            part.broken for part in self.component_results or ()
        )


class _Tokens(CamelCase, frozen=True):
    prompt: int | None = None
    completion: int | None = None


class _Response(CamelCase, frozen=True):
    output: Any = None
    finish_reason: str | None = None
    token_usage: _Tokens | None = None
    cached: bool | None = None
    cost: float | None = None


class _Test(CamelCase, frozen=True):
    description: str | None = None
    vars: dict[str, Any] = {}
    assertions: list[_Assertion] = msgspec.field(default=[], name="assert")
    threshold: float | None = None
    metadata: dict[str, Any] | None = None


class _Named(CamelCase, frozen=True):
    id: str | None = None
    label: str | None = None
    raw: str | None = None


class _Row(CamelCase, frozen=True):
    test_idx: int
    prompt_idx: int
    test_case: _Test
    prompt: _Named
    provider: _Named
    response: _Response | None = None
    grading_result: _Grade | None = None
    latency_ms: float | None = None
    error: str | None = None
    failure_reason: int = 0


def read_results(rows: Any, config: Any, path: Path) -> Recording:
    """Read promptfoo's result rows, with one variant for each prompt on each provider."""
    try:
        parsed = sorted(msgspec.convert(rows, list[_Row]), key=lambda row: (row.test_idx, row.prompt_idx))
    except msgspec.ValidationError as error:
        raise not_written_by("promptfoo", path, error) from None
    tests = {row.test_idx: row.test_case for row in parsed}
    named = [(test.description, test.vars) for test in tests.values()]
    ids = dict(zip(tests, case_ids(named, _default_variables(config, list(tests.values()))), strict=True))
    columns = dict(sorted({row.prompt_idx: row for row in parsed}.items()))
    pairs = [(row.prompt.label or "prompt", row.provider.label or row.provider.id or "") for row in columns.values()]
    labels = dict(zip(columns, variant_labels([(shorten(prompt, 40), name) for prompt, name in pairs]), strict=True))
    recording = Recording("promptfoo", variants={label: [] for label in labels.values()})
    cases = grouped_cases({ids[index]: test.vars for index, test in tests.items()})
    for case, test in zip(cases.values(), tests.values(), strict=True):
        rubrics = "\n".join(one.value for one in test.assertions if one.judged and isinstance(one.value, str))
        recording.cases[case.id] = with_metadata(
            msgspec.structs.replace(case, ground_truth=rubrics or None), test.metadata
        )
    for row in parsed:
        found = list(_marks(row))
        names = numbered(name for name, _, _ in found)
        marks = {}
        for name, (_, marker, mark) in zip(names, found, strict=True):
            earlier = recording.markers.get(name, marker)
            recording.markers[name] = Marker(marker.judged or earlier.judged, marker.gates)
            marks[name] = mark
        recording.variants[labels[row.prompt_idx]].append(GradedAnswer(_prediction(ids[row.test_idx], row), marks))
    return recording


def _default_variables(config: Any, tests: list[_Test]) -> dict[str, Any]:
    """JSONL holds no config, so there a variable that never varies is taken for a default."""
    if isinstance(config, dict) and isinstance(default := config.get("defaultTest") or {}, dict):
        return variables if isinstance(variables := default.get("vars"), dict) else {}
    first = tests[0].vars if len(tests) > 1 else {}
    return {name: value for name, value in first.items() if all(test.vars.get(name) == value for test in tests)}


def _prediction(case: str, row: _Row) -> Prediction:
    response = row.response or _Response()
    output, tokens = response.output, response.token_usage
    failure = shorten(row.error or "error", 300) if row.failure_reason == _PROVIDER_FAILED else None
    return Prediction(
        case,
        output if output is None or isinstance(output, str) else js_json(output),
        latency_ms=None if response.cached else row.latency_ms,
        usage=Usage(tokens.prompt, tokens.completion) if tokens and not response.cached else None,
        error=failure or cut_off(response.finish_reason),
        extra={key: value for key, value in (("prompt", row.prompt.raw), ("cost", response.cost)) if value is not None},
    )


def _marks(row: _Row) -> Iterator[tuple[str, Marker, Grade]]:
    test, overall = row.test_case, row.grading_result or _Grade()
    grades = iter(overall.component_results or ())
    if test.threshold is not None:
        judged = any(assertion.judged for assertion in test.assertions)
        yield "weighted", Marker(judged), _mark(overall)
    for assertion in test.assertions:
        grade = next(grades, _Grade())
        # The members of a set follow it in the list.
        for _ in grade.component_results or ():
            next(grades, None)
        name, gates = assertion.metric or assertion.type, test.threshold is None and assertion.weight > 0
        # With weight 0, promptfoo records a pass whatever happened.
        mark = _mark(grade) if assertion.weight or grade.broken else Grade(as_score(grade.score))
        yield name if gates else f"{name}-advisory", Marker(assertion.judged, gates), mark


def _mark(grade: _Grade) -> Grade:
    return Grade() if grade.broken else Grade(as_score(grade.score), grade.passed, grade.reason or "")
