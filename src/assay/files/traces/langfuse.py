"""Langfuse's observations, traces and scores, from its API, its UI or its exports to storage."""

from assay.files.spelling import column_key
from assay.files.tables import Row
from assay.files.traces.spans import (
    TraceSpan,
    as_object,
    as_objects,
    first,
    kind_of,
    label,
    own_metadata,
    rating,
    seconds,
    tokens,
    unquoted,
    usage_in,
)
from assay.records.rows import Usage

MARKS = frozenset({"observations", "traceId", "trace_id", "htmlPath", "bookmarked"})
_NAME = "Langfuse"
_TYPES = {"SPAN", "GENERATION", "EVENT", "AGENT", "TOOL", "CHAIN", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"}
# Both an end user's thumbs and a program's scores arrive through the API, so its source says nothing.
_RATERS = {"ANNOTATION": "person", "EVAL": "model"}


def read_spans(row: Row) -> list[TraceSpan] | None:
    """Return the spans of an observation, a score, or a trace with its observations and scores."""
    own = _keyed(row)
    if own.get("trace_id"):
        if label(own.get("type")) in _TYPES and "start_time" in own:
            return [_observation(own)]
        if "data_type" in own and "source" in own:
            return [TraceSpan(label(own["trace_id"]), "trace", kind="trace", ratings=[_score(own)])]
        return None
    trace = _keyed(as_object(own.get("trace"))) or own
    if "id" not in trace or "timestamp" not in trace or trace.keys().isdisjoint(("project_id", "html_path", "public")):
        return None
    # Where there are two lists, the copies inside the trace have no text.
    observations = as_objects(own.get("observations")) or as_objects(trace.get("observations"))
    whole = _described(TraceSpan(label(trace["id"]), "trace", kind="trace", start=seconds(trace["timestamp"])), trace)
    whole.ratings = [_score(_keyed(score)) for score in as_objects(trace.get("scores") or own.get("scores"))]
    return [whole, *(_observation({"trace_id": trace["id"]} | _keyed(one)) for one in observations)]


def _keyed(row: Row) -> Row:
    return {column_key(key): value for key, value in row.items()}


def _observation(row: Row) -> TraceSpan:
    span = TraceSpan(
        label(row["trace_id"]),
        label(row.get("id")),
        label(row.get("parent_observation_id")),
        kind_of(row.get("type")),
        label(row.get("name")),
        seconds(row.get("start_time")),
        seconds(row.get("end_time")),
        usage=_usage(as_object(row.get("usage_details")) or as_object(row.get("usage"))),
        error=label(row.get("status_message") or "error") if row.get("level") == "ERROR" else "",
        model=label(first(row, "model", "provided_model_name")),
    )
    return _described(span, row)


def _described(span: TraceSpan, row: Row) -> TraceSpan:
    span.input, span.output, span.tool = unquoted(row.get("input")), unquoted(row.get("output")), _NAME
    span.conversation, span.user = label(row.get("session_id")), label(row.get("user_id"))
    named = {key: row[key] for key in ("environment", "release", "version") if row.get(key)}
    span.columns = own_metadata(as_object(row.get("metadata"))) | named
    return span


def _usage(details: Row) -> Usage | None:
    """Langfuse takes each detail out of its total, so `input` and `input_cached_tokens` have to be added up."""
    if "input" not in details and "output" not in details:
        return usage_in(details)
    read, written = (
        sum(count for key, count in details.items() if side in key and type(count) is int)
        for side in ("input", "output")
    )
    return tokens(read, written, first(details, "input_cached_tokens", "input_cache_read", "cache_read_input_tokens"))


def _score(row: Row) -> Row:
    value = first(row, "string_value", "value") if row.get("data_type") == "CATEGORICAL" else row.get("value")
    return rating(row.get("name"), value, row.get("comment"), _RATERS.get(label(row.get("source")), "unknown"))
