"""The evidence that an answer may rest on: the passages that the system saw, and what its tools returned.

A tool's result is never stored among the retrieved passages, so it has no rank and no check takes it for a document.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from contextvars import ContextVar
from typing import Any

from assay.checks.tool_calls import read_calls, split_outcome
from assay.files import cells
from assay.records.context import holding
from assay.records.rows import Case, Passage, Prediction, seen_evidence

_RESULTS_COUNT = ContextVar("tool_results_count", default=True)


def all_evidence(case: Case, prediction: Prediction) -> Sequence[Passage]:
    """Return the passages that the system saw, followed by what its tools returned."""
    passages = seen_evidence(case, prediction)
    if not (prediction.tool_calls and _RESULTS_COUNT.get()):
        return passages
    return (*passages, *(result for result in tool_results(prediction) if result not in passages))


def found_nothing(prediction: Prediction) -> bool:
    """Tell whether the system is known to have had no evidence, as opposed to evidence that was not recorded."""
    if prediction.retrieved is None or prediction.retrieved or not _RESULTS_COUNT.get():
        return False
    given = prediction.tool_calls or []
    outcomes = (split_outcome(item)[1] for item in (given if isinstance(given, list) else [given]))
    return all(outcomes) and not tool_results(prediction)


def records_tools(prediction: Prediction) -> bool:
    """Tell whether a prediction says which tools it called, and so would show any evidence that they gave."""
    return prediction.tool_calls is not None and _RESULTS_COUNT.get()


def tool_results(prediction: Prediction) -> list[Passage]:
    """Return what each tool returned as a passage, such as `{"days":3}` with the source `tool:look_up`."""
    given, results = prediction.tool_calls, []
    for item in given if isinstance(given, list) else [given]:
        call, outcome = split_outcome(item)
        # A trace holds as JSON text what a function returns as an object, and both must read alike.
        if "result" in outcome and (text := cells.text(cells.structured(outcome["result"]))).strip():
            results.append(Passage(text=text, source=_source(call)))
    return results


def _source(call: Any) -> str:
    with suppress(ValueError):
        return f"tool:{read_calls(call)[0].name}"
    return "tool"


def counting_tool_results(enabled: bool) -> AbstractContextManager[None]:
    """Choose whether tool results and empty searches count, to verify a run that was scored before they did."""
    return holding(_RESULTS_COUNT, enabled)
