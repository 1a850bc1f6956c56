"""What the attributes of an OpenTelemetry span mean, under the GenAI, OpenInference and vendors' conventions."""

from typing import Any

from assay.files.tables import Row
from assay.files.traces import genai, openinference
from assay.files.traces.spans import (
    TraceSpan,
    as_object,
    conversation_in,
    first,
    kind_of,
    label,
    own_metadata,
    unquoted,
    usage_in,
)

_OF_LIBRARIES = (
    *("gen_ai.", "llm.", "input.", "output.", "openinference.", "retrieval.", "reranker.", "embedding.", "tool."),
    *("annotation", "evaluation", "trace.", "langfuse.", "mlflow.", "traceloop.", "gcp.", "ai.", "openai.", "otel."),
    *("http.", "url.", "net.", "network.", "server.", "client.", "user_agent.", "db.", "rpc.", "asgi.", "code."),
    *("span.", "internal.", "exception.", "error", "session.", "user.id", "enduser.id", "metadata", "thread."),
)
_METADATA = ("langfuse.trace.metadata.", "traceloop.association.properties.", "ai.telemetry.metadata.", "metadata.")
_CONVERSATION = ("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id", "langfuse.session.id")
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "langfuse.observation.model.name")


def describe(span: TraceSpan, attributes: Row) -> TraceSpan:
    """Fill in a span from its attributes. Where conventions are mixed, the first to record a field gives it."""
    if not attributes:
        return span
    prefixes = {key.partition(".")[0] for key in attributes}
    for marks, read in _CONVENTIONS:
        if not prefixes.isdisjoint(marks):
            for field, value in read(attributes).items():
                if value is not None and (field == "name" or getattr(span, field) in (None, "", "step", [])):
                    setattr(span, field, value)
    metadata = dict(as_object(attributes.get("metadata")))
    for key, value in attributes.items():
        if not key.startswith(_OF_LIBRARIES):
            metadata[key] = value
        elif key.startswith(_METADATA):
            metadata[next(key.removeprefix(prefix) for prefix in _METADATA if key.startswith(prefix))] = value
    span.conversation = label(first(attributes, *_CONVERSATION)) or conversation_in(metadata)
    span.user = label(first(attributes, "user.id", "enduser.id"))
    span.model = label(first(attributes, *_MODEL))
    span.error = span.error or label(attributes.get("error.type"))
    span.columns = span.columns | own_metadata(metadata)
    return span


def _langfuse(attributes: Row) -> dict[str, Any]:
    failed = attributes.get("langfuse.observation.level") == "ERROR"
    return {
        "tool": "Langfuse",
        "kind": kind_of(attributes.get("langfuse.observation.type")),
        "input": first(attributes, "langfuse.observation.input", "langfuse.trace.input"),
        "output": first(attributes, "langfuse.observation.output", "langfuse.trace.output"),
        "usage": usage_in(attributes.get("langfuse.observation.usage_details")),
        "error": label(attributes.get("langfuse.observation.status_message") or "error") if failed else None,
    }


def _mlflow(attributes: Row) -> dict[str, Any]:
    return {
        "tool": "MLflow",
        "kind": kind_of(unquoted(attributes.get("mlflow.spanType"))),
        "input": unquoted(attributes.get("mlflow.spanInputs")),
        "output": unquoted(attributes.get("mlflow.spanOutputs")),
        "usage": usage_in(attributes.get("mlflow.chat.tokenUsage")),
    }


def _traceloop(attributes: Row) -> dict[str, Any]:
    return {
        "tool": genai.NAME,
        "kind": kind_of(attributes.get("traceloop.span.kind")),
        "name": label(attributes.get("traceloop.entity.name")) or None,
        "input": unquoted(attributes.get("traceloop.entity.input")),
        "output": unquoted(attributes.get("traceloop.entity.output")),
    }


_CONVENTIONS = (
    (("openinference", "llm", "input", "output", "retrieval", "annotations", "trace"), openinference.fields),
    (("gen_ai", "gcp"), genai.fields),
    (("langfuse",), _langfuse),
    (("mlflow",), _mlflow),
    (("traceloop",), _traceloop),
)
