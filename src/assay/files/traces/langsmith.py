"""LangSmith's runs, from its API, its bulk export or the batches that its SDK sends."""

from typing import Any

from assay.files import cells
from assay.files.tables import Row
from assay.files.traces.spans import (
    TraceSpan,
    as_object,
    as_objects,
    conversation_in,
    first,
    kind_of,
    label,
    own_metadata,
    rating,
    seconds,
    tokens,
    usage_in,
)
from assay.records.rows import Usage

MARKS = frozenset({"run_type", "dotted_order"})


def read_spans(row: Row) -> list[TraceSpan] | None:
    """Return a run and the runs inside it. A run's `session_id` is its project, so the thread comes from metadata."""
    if "id" not in row or row.keys().isdisjoint(("inputs", "outputs", "dotted_order", "parent_run_id")):
        return None
    metadata = as_object(as_object(row.get("extra")).get("metadata") or row.get("metadata"))
    # Each part of `dotted_order` is a time, a `Z` and a run's id, from the root down to this run.
    path = [part.partition("Z")[2] for part in label(row.get("dotted_order")).split(".")]
    span = TraceSpan(
        label(row.get("trace_id") or path[0] or row.get("parent_run_id") or row["id"]),
        label(row["id"]),
        label(row.get("parent_run_id") or "".join(path[-2:-1])),
        kind_of(row.get("run_type")),
        label(row.get("name")),
        seconds(row.get("start_time")),
        seconds(row.get("end_time")),
        _inputs(row),
        row.get("outputs") or None,
        usage=_usage(row, metadata),
        error=label(row.get("error")).partition("\n")[0].partition("Traceback (most")[0] or label(row.get("error")),
        case_id=label(row.get("reference_example_id")),
        conversation=conversation_in(metadata),
        user=label(metadata.get("user_id")),
        model=label(metadata.get("ls_model_name")),
        columns=own_metadata(metadata),
        ratings=[_rating(name, as_object(stats)) for name, stats in as_object(row.get("feedback_stats")).items()],
        tool="LangSmith",
    )
    above = {"trace_id": span.trace, "parent_run_id": span.id}
    children = (read_spans(above | child) or () for child in as_objects(row.get("child_runs")))
    return [span, *(inner for child in children for inner in child)]


def _inputs(row: Row) -> Any:
    """Return a run's inputs. LangChain records a tool's arguments as Python prints them, under the key `input`."""
    inputs = row.get("inputs") or None
    if row.get("run_type") == "tool" and (wrapper := as_object(inputs)).keys() == {"input"}:
        printed = wrapper["input"]
        if isinstance(printed, str) and printed.startswith("{'"):
            return as_object(cells.structured(printed)) or inputs
    return inputs


def _usage(row: Row, metadata: Row) -> Usage | None:
    if counted := tokens(row.get("prompt_tokens"), row.get("completion_tokens")):
        return counted
    outputs = as_object(row.get("outputs")) if row.get("run_type") in ("llm", None) else {}
    given = as_object(outputs.get("llm_output")) | outputs | metadata
    return usage_in(first(given, "usage_metadata", "usage", "token_usage"))


def _rating(name: str, stats: Row) -> Row:
    comments = stats.get("comments")
    comment = "\n".join(label(one) for one in comments if one) if isinstance(comments, list) else None
    return rating(name, first(stats, "avg", "values"), comment, "unknown")
