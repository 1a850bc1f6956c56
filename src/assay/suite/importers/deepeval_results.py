"""DeepEval's test runs, and lists of its test results or test cases."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs

from assay.files import cells
from assay.files.chats import chat_in, finished_chat
from assay.files.shapes import id_from_input
from assay.files.tables import column_key
from assay.records.messages import t
from assay.records.rows import Case, Passage, Prediction, Usage
from assay.suite.importers.names import numbered
from assay.suite.importers.recorded import (
    Grade,
    GradedAnswer,
    Marker,
    Recording,
    not_written_by,
    with_history,
    with_metadata,
)

MARKS = {"actual_output", "metrics_data"}
"""A row with one of these columns is DeepEval's."""
_BY_RULE = ("Exact Match", "Pattern Match")
_NESTED = {"metrics_data", "metrics_metadata", "classifications", "turns", "tools_called", "expected_tools"}
_NESTED |= {"context", "retrieval_context", "metadata", "additional_metadata"}


class _Metric(Struct, frozen=True):
    name: str = ""
    metric: str = ""
    """The name, in early versions."""
    success: bool | None = None
    score: float | None = None
    reason: str | None = None
    error: str | None = None


class _Test(Struct, frozen=True):
    input: Any = None
    actual_output: Any = None
    expected_output: Any = None
    expected_outcome: str | None = None
    context: list[Any] | str | None = None
    retrieval_context: list[Any] | str | None = None
    tools_called: list[Any] | None = None
    expected_tools: list[Any] | None = None
    turns: list[dict[str, Any]] = []
    success: Any = None
    metrics_data: list[_Metric] = []
    metrics_metadata: list[_Metric] = []
    classifications: list[_Metric] = []
    completion_time: float | None = None
    input_token_count: int | None = None
    output_token_count: int | None = None
    metadata: dict[str, Any] = {}
    additional_metadata: dict[str, Any] = {}


def tests_in(document: Any) -> list[Any] | None:
    """Return the tests of a saved test run or evaluation result, or None if the document is something else."""
    keys = _keys(document) if isinstance(document, dict) else {}
    if "test_run_data" in keys:
        return tests_in(keys["test_run_data"])
    lists = [keys.get(name) for name in ("test_cases", "conversational_test_cases", "test_results")]
    found = [listed for listed in lists if isinstance(listed, list)]
    return [test for listed in found for test in listed] if found else None


def read_deepeval(rows: Iterable[Any], path: Path) -> Recording:
    """Read DeepEval's tests. Each metric keeps DeepEval's own verdict, since it knows which way its scores run."""
    answers: list[GradedAnswer] = []
    recording, tests = Recording("DeepEval", variants={path.stem: answers}), []
    for number, row in enumerate(rows, 1):
        try:
            test = msgspec.convert(_keys(row) if isinstance(row, dict) else row, _Test, strict=False)
            tests.append((test, *_read(test)))
        except ValueError as error:
            raise not_written_by("DeepEval", path, f"#{number}: {error}") from None
    marks = [_marks(test) for test, *_ in tests]
    recording.markers = {name: Marker(name not in _BY_RULE) for own in marks for name in own}
    for name, (_, case, prediction), own in zip(numbered(case.id for _, case, _ in tests), tests, marks, strict=True):
        recording.cases[name] = structs.replace(case, id=name, group_id=case.id)
        # A test that DeepEval never got to score is unknown on every metric.
        answers.append(
            GradedAnswer(structs.replace(prediction, id=name), own or dict.fromkeys(recording.markers, Grade()))
        )
    return recording


def _keys(row: dict[str, Any]) -> dict[str, Any]:
    """DeepEval writes its keys in camel case in a test run, and with underscores elsewhere."""
    named = {column_key(key): cell for key, cell in row.items() if cell is not None}
    return {key: cells.structured(cell) if key in _NESTED else cell for key, cell in named.items()}


def _read(test: _Test) -> tuple[Case, Prediction]:
    tokens = (test.input_token_count, test.output_token_count)
    question = _text(test.input)
    prediction = Prediction(
        "",
        _text(test.actual_output),
        _passages(test.retrieval_context),
        _calls(test.tools_called),
        None if test.completion_time is None else round(test.completion_time * 1000, 1),
        Usage(*tokens) if any(tokens) else None,
    )
    known_by = question
    turns = [_keys(turn) for turn in test.turns]
    chat = chat_in([{"role": turn.get("role"), "content": turn.get("content", "")} for turn in turns])
    if chat:
        earlier, question, answer, _ = finished_chat(chat)
        known_by = "\n".join(said.text for said in chat if said.role == "user")
        prediction = Prediction(
            "",
            answer,
            _passages(_joined(turns, "retrieval_context")),
            _calls(_joined(turns, "tools_called")),
            earlier_turns=earlier,
        )
    if not (question and known_by):
        raise ValueError(t("This row has no '{name}'.", name="input"))
    case = Case(
        id_from_input(known_by),
        question,
        ground_truth=_text(test.expected_output) or test.expected_outcome,
        contexts=_passages(test.context) or (),
        expected_tool=_calls(test.expected_tools),
    )
    case = with_history(case, prediction.earlier_turns)
    return with_metadata(case, test.additional_metadata | test.metadata), prediction


def _joined(turns: list[dict[str, Any]], key: str) -> list[Any] | None:
    listed = [turn[key] for turn in turns if isinstance(turn.get(key), list)]
    return [item for items in listed for item in items] if listed else None


def _text(value: Any) -> str | None:
    return None if value is None else cells.text(value)


def _passages(given: list[Any] | str | None) -> tuple[Passage, ...] | None:
    listed = [given] if isinstance(given, str) else given
    return None if listed is None else tuple(Passage(text=cells.text(item)) for item in listed)


def _calls(given: list[Any] | None) -> list[Any] | None:
    names = {"name": "name", "input_parameters": "arguments", "output": "result"}
    calls = (_keys(call) if isinstance(call, dict) else {"name": call} for call in given or ())
    return None if given is None else [{names[key]: call[key] for key in names if key in call} for call in calls]


def _marks(test: _Test) -> dict[str, Grade]:
    metrics = [*test.metrics_data, *test.metrics_metadata, *test.classifications]
    if not metrics and test.success is not None:
        return {"success": Grade(passed=cells.truth(test.success))}
    names = numbered(one.name or one.metric for one in metrics)
    return {name: _grade(one) for name, one in zip(names, metrics, strict=True)}


def _grade(metric: _Metric) -> Grade:
    """DeepEval calls a metric that raised an error a failure, though nothing was judged."""
    if metric.error:
        return Grade()
    # Where lower is better, as for bias in most versions, a pass with the score 0 is no contradiction.
    score = None if metric.success and not metric.score else metric.score
    return Grade(score, metric.success, metric.reason or "")
