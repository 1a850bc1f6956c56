"""The tool calls and case columns that go with an answer.

Judges, labellers and the keys of labels all take this text from here, so that all three cover the same material.
"""

import re
from typing import Any, NamedTuple

from assay.checks.tool_calls import read_calls
from assay.checks.values import as_text, canonical
from assay.files.tables import column_key
from assay.judges.rubric import COLUMN, Rubric
from assay.records.rows import Case, Prediction
from assay.records.text.visible import reads_as_written

_RESULT_KEY = re.compile(r"(?:tool[-_]?)?(?:result|output|response|observation)", re.I)
_STATUS_KEY = re.compile(r"(?:is[-_]?)?error|status(?:[-_]?code)?|success", re.I)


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
    try:
        steps = [step for item in _items(given) for step in _steps(item)]
    except ValueError:
        # A shape that Assay does not know is shown whole, since any part of it could be the failure.
        steps = [(_text(item), _outcome(item)) for item in _items(given)]
        texts = [call for call, _ in steps]
    else:
        texts = [f"{call}\n{outcome or 'result: (not recorded)'}" for call, outcome in steps]
    if not steps:
        return ToolLog("(no tool was called)" if {"tool_calls", "tool_results", "goal"} & set(wanted) else "")
    if "tool_results" in wanted and not any(outcome for _, outcome in steps):
        return ToolLog()
    # Further lines are indented, so that a result cannot pose as another call.
    calls = {f"T{number}": "\n  ".join(text.splitlines()) for number, text in enumerate(texts, 1)}
    return ToolLog("\n".join(f"[{name}] {text}" for name, text in calls.items()), calls)


def _items(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _steps(item: Any) -> list[tuple[str, str]]:
    """Return each call in an item, with its outcome. Raise ValueError if its shape is unknown."""
    bare = item
    if isinstance(item, dict):
        bare = {key: value for key, value in item.items() if not _is_outcome(key)}
    return [
        (name if arguments is None else f"{name} {_text(arguments)}", _outcome(item))
        for name, arguments in read_calls(bare)
    ]


def _is_outcome(key: Any) -> bool:
    return bool(_RESULT_KEY.fullmatch(str(key)) or _STATUS_KEY.fullmatch(str(key)))


def _outcome(item: Any) -> str:
    """Return what a tool returned, and any sign that the call failed."""
    if not isinstance(item, dict):
        return ""
    fields = item | (item["function"] if isinstance(item.get("function"), dict) else {})
    found = {str(key): value for key, value in fields.items() if value is not None and _is_outcome(key)}
    results = [f"result: {_text(value)}" for key, value in found.items() if _RESULT_KEY.fullmatch(key)]
    failures = [
        f"{key}: {_text(value)}"
        for key, value in sorted(found.items())
        if _STATUS_KEY.fullmatch(key) and not _is_routine(key, value)
    ]
    return "\n".join([*results, *failures])


def _is_routine(key: str, value: Any) -> bool:
    """Tell whether a status reports no fault. Providers say `completed` of any call that the model finished writing."""
    try:
        read_calls({"name": "tool", key: value})
    except ValueError:
        return False
    return True


def _text(value: Any) -> str:
    return value if isinstance(value, str) else canonical(value)


def case_columns(rubric: Rubric, case: Case) -> dict[str, str]:
    """Return the goal and the columns that a rubric asks for, by its names for them. A blank column is empty text."""
    names = (name for name in rubric.wanted or () if name == "goal" or name.startswith(COLUMN))
    values = {name: case.get(column_key(name.removeprefix(COLUMN))) for name in names}
    texts = {name: "" if value in (None, ()) else as_text(value).strip() for name, value in values.items()}
    return {name: text for name, text in texts.items() if text or name != "goal"}
