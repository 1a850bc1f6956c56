"""The tool calls and case columns that go with an answer.

Judges, labellers and the keys of labels all take this text from here, so that all three cover the same material.
"""

from typing import Any, NamedTuple

from assay.checks.tool_calls import Call, read_calls, split_outcome
from assay.checks.values import as_text, canonical
from assay.files.tables import column_key
from assay.judges.rubric import COLUMN, Rubric
from assay.records.rows import Case, Prediction
from assay.records.text.visible import reads_as_written


class ToolLog(NamedTuple):
    """An answer's tool calls, in words that do not depend on the provider that made them."""

    text: str = ""
    calls: dict[str, str] = {}
    """The text of each call, by the id that a judge may cite."""


def tool_log(rubric: Rubric, prediction: Prediction) -> ToolLog:
    """Return the tool calls that are shown under a rubric. The log is empty if what it needs was not recorded."""
    given, wanted = prediction.tool_calls, rubric.wanted or ()
    # Judges saw no tool calls in the runs that are verified as they were written.
    if given is None or (rubric.prompt is not None and "tool_calls" not in wanted) or reads_as_written():
        return ToolLog()
    items = [(item, *split_outcome(item)) for item in (given if isinstance(given, list) else [given])]
    try:
        texts = [_described(call, outcome) for _, bare, outcome in items for call in read_calls(bare)]
    except ValueError:
        # A shape that Assay does not know is shown whole, since any part of it could be the failure.
        texts = [_text(item) for item, _, _ in items]
    if not texts:
        return ToolLog("(no tool was called)" if rubric.needs_tools or "goal" in wanted else "")
    if "tool_results" in wanted and not any(outcome for _, _, outcome in items):
        return ToolLog()
    # Further lines are indented, so that a result cannot pose as another call.
    calls = {f"T{number}": "\n  ".join(text.splitlines()) for number, text in enumerate(texts, 1)}
    return ToolLog("\n".join(f"[{name}] {text}" for name, text in calls.items()), calls)


def _described(call: Call, outcome: dict[str, Any]) -> str:
    made = call.name if call.arguments is None else f"{call.name} {_text(call.arguments)}"
    lines = (f"{key}: {_text(value)}" for key, value in sorted((outcome or {"result": "(not recorded)"}).items()))
    return "\n".join([made, *lines])


def _text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)


def case_columns(rubric: Rubric, case: Case) -> dict[str, str]:
    """Return the goal and the columns that a rubric asks for, by its names for them. A blank column is empty text."""
    names = (name for name in rubric.wanted or () if name == "goal" or name.startswith(COLUMN))
    values = {name: case.get(column_key(name.removeprefix(COLUMN))) for name in names}
    texts = {name: "" if value in (None, ()) else as_text(value).strip() for name, value in values.items()}
    return {name: text for name, text in texts.items() if text or name != "goal"}
