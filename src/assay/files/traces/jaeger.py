"""Jaeger's JSON, as its UI and its query API give it."""

from assay.files import cells
from assay.files.tables import Row
from assay.files.traces.attributes import describe
from assay.files.traces.genai import event_spans
from assay.files.traces.spans import TraceSpan, as_objects, first, label, seconds

MARKS = frozenset({"traceID"})


def read_spans(row: Row) -> list[TraceSpan] | None:
    """Return the spans of a trace, or of a row that is one span."""
    rows = [one for one in as_objects(row.get("spans")) or [row] if "operationName" in one]
    return [span for one in rows for span in _span(one)] or None


def _span(row: Row) -> list[TraceSpan]:
    tags, start = _pairs(row.get("tags")), seconds(row.get("startTime"))
    microseconds = cells.number(row.get("duration"))
    parent = next((one.get("spanID") for one in as_objects(row.get("references"))), row.get("parentSpanID"))
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    span = TraceSpan(
        label(row.get("traceID")),
        label(row.get("spanID")),
        label(parent),
        name=label(row["operationName"]).removeprefix("execute_tool "),
        start=start,
        end=None if start is None or microseconds is None else start + microseconds / 1e6,
        error=label(tags.get("otel.status_description") or "error") if failed else "",
    )
    logs = [_pairs(log.get("fields")) for log in as_objects(row.get("logs"))]
    events = [(label(first(fields, "event", "event.name")), fields, None) for fields in logs]
    return [describe(span, tags), *event_spans(span.trace, span.id, events)]


def _pairs(pairs: object) -> Row:
    return {label(pair.get("key")): pair.get("value") for pair in as_objects(pairs)}
