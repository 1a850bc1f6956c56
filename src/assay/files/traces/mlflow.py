"""MLflow's traces, as `Trace.to_json` writes them, alone or in the `trace` column of `search_traces`."""

from assay.files.tables import Row
from assay.files.traces.otlp import read_span
from assay.files.traces.spans import TraceSpan, as_object, as_objects, first, label, own_metadata, rating, seconds

MARKS = frozenset({"info", "trace"})
_RATERS = {"HUMAN": "person", "LLM_JUDGE": "model", "AI_JUDGE": "model", "CODE": "model"}


def read_spans(row: Row) -> list[TraceSpan] | None:
    """Return a trace's spans. The previews in `info` are cut short, so they are never read as its text."""
    row = row if "info" in row else as_object(row.get("trace"))
    info = as_object(row.get("info"))
    if not (trace := label(first(info, "trace_id", "request_id"))) or "data" not in row:
        return None
    metadata = as_object(first(info, "trace_metadata", "request_metadata"))
    whole = TraceSpan(
        trace,
        "trace",
        kind="trace",
        start=seconds(first(info, "request_time", "timestamp_ms")),
        conversation=label(metadata.get("mlflow.trace.session")),
        user=label(metadata.get("mlflow.trace.user")),
        columns=own_metadata(metadata | as_object(info.get("tags"))),
        ratings=[_rating(one) for one in as_objects(info.get("assessments")) if one.get("valid") is not False],
        tool="MLflow",
    )
    spans = [span for one in as_objects(as_object(row["data"]).get("spans")) for span in read_span(one, {})]
    for span in spans:
        span.trace, span.columns = trace, {}
    return [whole, *spans]


def _rating(assessment: Row) -> Row:
    value = as_object(first(assessment, "feedback", "expectation")).get("value")
    by = _RATERS.get(label(as_object(assessment.get("source")).get("source_type")), "unknown")
    return rating(first(assessment, "assessment_name", "name"), value, assessment.get("rationale"), by)
