"""The traces and spans that OpenAI's Agents SDK hands to an exporter."""

from assay.files.tables import Row
from assay.files.traces.spans import Kind, TraceSpan, as_object, label, own_metadata, seconds, usage_in

MARKS = frozenset({"span_data", "workflow_name"})
_NAME = "OpenAI Agents"
_KINDS: dict[str, Kind] = {"generation": "model", "response": "model", "function": "tool", "guardrail": "aside"}


def read_spans(row: Row) -> list[TraceSpan] | None:
    """Return a trace or a span. A `response` span is exported without its text."""
    if row.get("object") == "trace":
        group, columns = label(row.get("group_id")), own_metadata(as_object(row.get("metadata")))
        return [TraceSpan(label(row.get("id")), "trace", kind="trace", conversation=group, columns=columns, tool=_NAME)]
    if row.get("object") != "trace.span":
        return None
    data = as_object(row.get("span_data"))
    span = TraceSpan(
        label(row.get("trace_id")),
        label(row.get("id")),
        label(row.get("parent_id")),
        _KINDS.get(label(data.get("type")), "step"),
        label(data.get("name")),
        seconds(row.get("started_at")),
        seconds(row.get("ended_at")),
        data.get("input"),
        data.get("output"),
        usage=usage_in(data.get("usage")),
        error=label(as_object(row.get("error")).get("message")),
        model=label(data.get("model")),
        tool=_NAME,
    )
    return [span]
