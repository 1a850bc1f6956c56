"""OTLP JSON, as collectors and Tempo export it, and single spans as OpenTelemetry's SDKs and Phoenix print them."""

import base64
from collections.abc import Iterator
from typing import Any

from assay.files import cells
from assay.files.tables import Row
from assay.files.traces.attributes import describe
from assay.files.traces.genai import event_spans
from assay.files.traces.spans import TraceSpan, as_object, as_objects, first, label, seconds

_ENVELOPES = (
    *("resourceSpans", "resource_spans", "batches", "scopeSpans", "scope_spans", "instrumentationLibrarySpans"),
    *("resourceLogs", "resource_logs", "scopeLogs", "scope_logs"),
)
_FLAT_TEXTS = ("gen_ai.input.messages", "gen_ai.prompt.0.content")
_SPAN_IDS = ("spanId", "span_id", "context.span_id")
_RESOURCE_COLUMNS = ("service.name", "service.version", "deployment.environment", "deployment.environment.name")
_FAILED = ("2", "STATUS_CODE_ERROR", "ERROR")
_KEPT_WHOLE = ("gen_ai.input.messages", "gen_ai.output.messages", "gen_ai.retrieval.documents", "gen_ai.tool.call.")
MARKS = frozenset({*_ENVELOPES, *_FLAT_TEXTS, "spans", "trace", "attributes", "context.span_id", "startTimeUnixNano"})


def read_spans(row: Row) -> list[TraceSpan] | None:
    """Return the spans and the GenAI log records in an export, or in a row that is one span."""
    row = (
        row if "trace" not in row or as_object(row["trace"]).keys().isdisjoint(_ENVELOPES) else as_object(row["trace"])
    )
    if any(isinstance(row.get(key), list) for key in _ENVELOPES) or any(map(_is_span, as_objects(row.get("spans")))):
        return list(_in_envelope(row, {}))
    return read_span(row, {}) if _is_span(row) else None


def read_span(row: Row, columns: Row) -> list[TraceSpan]:
    """Return one span, followed by those of its events that hold messages."""
    ids = row | as_object(row["context"]) if "context" in row else row
    own = _hex(first(ids, *_SPAN_IDS))
    trace = _hex(first(ids, "traceId", "trace_id", "context.trace_id")) or own
    status = as_object(row.get("status")) or row
    failed = label(first(status, "code", "status_code")) in _FAILED
    span = TraceSpan(
        trace,
        own,
        _hex(first(row, "parentSpanId", "parent_span_id", "parent_id")),
        name=label(row.get("name")).removeprefix("execute_tool "),
        start=seconds(first(row, "startTimeUnixNano", "start_time_unix_nano", "start_time")),
        end=seconds(first(row, "endTimeUnixNano", "end_time_unix_nano", "end_time")),
        error=label(first(status, "message", "description", "status_message") or "error") if failed else "",
        columns=columns,
    )
    events = [
        (label(one.get("name")), _attributes(one.get("attributes")), None) for one in as_objects(row.get("events"))
    ]
    return [describe(span, _span_attributes(row)), *event_spans(trace, own, events)]


def _is_span(row: Row) -> bool:
    if "startTimeUnixNano" in row or "context.span_id" in row or not row.keys().isdisjoint(_FLAT_TEXTS):
        return True
    has_id = first(row, *_SPAN_IDS) or "span_id" in as_object(row.get("context"))
    return "attributes" in row and bool(has_id or not _attributes(row["attributes"]).keys().isdisjoint(_FLAT_TEXTS))


def _in_envelope(part: Row, columns: Row) -> Iterator[TraceSpan]:
    if resource := _attributes(as_object(part.get("resource")).get("attributes")):
        columns = {key: resource[key] for key in _RESOURCE_COLUMNS if key in resource}
    for inner in as_objects(first(part, *_ENVELOPES[:6])) + as_objects(first(part, *_ENVELOPES[6:])):
        yield from _in_envelope(inner, columns)
    for span in as_objects(part.get("spans")):
        yield from read_span(span, columns)
    for position, record in enumerate(as_objects(first(part, "logRecords", "log_records"))):
        attributes = _attributes(record.get("attributes"))
        name = label(first(record, "eventName", "event_name") or first(attributes, "event.name", "otel.event.name"))
        trace, own = _hex(first(record, "traceId", "trace_id")), _hex(first(record, *_SPAN_IDS))
        time = first(record, "timeUnixNano", "observedTimeUnixNano", "time_unix_nano"), position
        yield from event_spans(trace, own, [(name, attributes, _unwrapped(record.get("body")))], time)


def _span_attributes(row: Row) -> Row:
    given = row.get("attributes")
    if isinstance(given, list):
        return _attributes(given)
    if given is None:
        # A table has a column for each attribute, and a log's row has the team's own columns beside them.
        is_flat = not row.keys().isdisjoint(_FLAT_TEXTS)
        own = (key for key in row if not key.startswith("context.") and (is_flat or "." in key))
        given = {key.removeprefix("attributes."): row[key] for key in own}
    kind = {"openinference.span.kind": row["span_kind"]} if "span_kind" in row else {}
    return kind | dict(_flattened(_attributes(given), ""))


def _flattened(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    """Phoenix nests the attributes that were sent with dots in their names, so they are taken apart again."""
    if key.endswith(("messages", "documents")):
        value = value if key.startswith(_KEPT_WHOLE) else as_objects(value)
    if not isinstance(value, dict | list) or key.startswith(_KEPT_WHOLE) or key.endswith(("metadata", ".value")):
        yield key, value
        return
    for name, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flattened(item, f"{key}.{name}" if key else str(name))


def _attributes(value: Any) -> Row:
    pairs = {str(pair["key"]): _unwrapped(pair.get("value")) for pair in as_objects(value) if "key" in pair}
    return pairs or as_object(value)


def _unwrapped(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    if not isinstance(value, dict):
        return value
    kind, inner = next(iter(value.items()), ("", None))
    if kind == "stringValue":
        return inner
    if kind in ("arrayValue", "array_value"):
        return [_unwrapped(item) for item in as_objects(as_object(inner).get("values"))]
    if kind in ("kvlistValue", "kvlist_value"):
        return _attributes(as_object(inner).get("values"))
    return int(cells.name(inner)) if kind in ("intValue", "int_value") else inner


def _hex(value: Any) -> str:
    """Return an id as tracing tools show it. Protobuf's own JSON writer uses base64, and the Python SDK adds `0x`."""
    text = label(value)
    if text.endswith("=") and len(text) in (12, 24):
        text = base64.b64decode(text, b"-_").hex()
    text = text.removeprefix("0x")
    return text if text.strip("0") else ""
