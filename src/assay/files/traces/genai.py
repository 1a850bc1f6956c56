"""OpenTelemetry's GenAI attributes and events, in their current and older shapes and as Google's ADK writes them."""

from collections.abc import Iterable
from typing import Any

from assay.files.tables import Row
from assay.files.traces.spans import TraceSpan, as_object, as_objects, first, kind_of, label, numbered, rating, tokens

NAME = "OpenTelemetry"
_COUNTS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    ("gen_ai.usage.cache_read.input_tokens", "gen_ai.usage.cache_read_input_tokens"),
)
_MESSAGE_EVENTS = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def fields(attributes: Row) -> dict[str, Any]:
    """Return the fields of a span that these attributes give."""
    operation = attributes.get("gen_ai.operation.name")
    kind = kind_of(operation or attributes.get("llm.request.type"))
    if kind == "tool":
        return {
            "tool": NAME,
            "kind": kind,
            "name": label(attributes.get("gen_ai.tool.name")) or None,
            "call_id": label(attributes.get("gen_ai.tool.call.id")),
            "input": first(attributes, "gen_ai.tool.call.arguments", "gcp.vertex.agent.tool_call_args"),
            "output": first(attributes, "gen_ai.tool.call.result", "gcp.vertex.agent.tool_response"),
        }
    if kind == "retriever":
        return {"tool": NAME, "kind": kind, "output": attributes.get("gen_ai.retrieval.documents")}
    asked, replied = _texts(attributes)
    if not operation and kind == "step" and (asked or first(attributes, "gen_ai.request.model", "gen_ai.system")):
        kind = "model"
    # Some libraries copy the conversation's id to every span, even to those of HTTP calls.
    if kind == "step" and not operation:
        return {}
    usage = tokens(*(first(attributes, *keys) for keys in _COUNTS))
    return {"tool": NAME, "kind": kind, "input": asked, "output": replied, "usage": usage}


def event_spans(trace: str, span: str, events: Iterable[tuple[str, Row, Any]], time: Any = None) -> list[TraceSpan]:
    """Return the events that hold messages or a rating, as spans to be joined by id.

    Each event is given as its name, its attributes and its body. Its time and position tell it from a copy.
    """
    spans = []
    for position, (name, attributes, body) in enumerate(events):
        asked, replied = _event_texts(name, attributes, body)
        ratings = [_rating(attributes)] if name == "gen_ai.evaluation.result" else []
        if asked or replied or ratings:
            mark = f"{time} {position}"
            spans.append(TraceSpan(trace, span, "", "event", mark, input=asked, output=replied, ratings=ratings))
    return spans


def _event_texts(name: str, attributes: Row, body: Any) -> tuple[Any, Any]:
    given = as_object(body) or as_object(attributes.get("gen_ai.event.content")) or attributes
    if name in _MESSAGE_EVENTS:
        inner = as_object(given.get("content"))
        message = inner if "parts" in inner else given | {"content": _parts(given.get("content"))}
        return [{"role": _MESSAGE_EVENTS[name]} | message], None
    if name == "gen_ai.choice":
        content = first(given, "content", "message")
        message = content if isinstance(content, dict) else given | {"content": _parts(content)}
        return None, None if given.get("index") else [{"role": "assistant"} | message]
    return _texts(attributes | as_object(body))


def _parts(content: Any) -> Any:
    """An attribute cannot hold a list of parts, so libraries write one as JSON text."""
    parts = as_objects(content)
    return (
        parts
        if any(not part.keys().isdisjoint(("type", "text", "toolUse", "toolResult")) for part in parts)
        else content
    )


def _rating(attributes: Row) -> Row:
    value = first(attributes, "gen_ai.evaluation.score.label", "gen_ai.evaluation.score.value")
    return rating(
        attributes.get("gen_ai.evaluation.name"), value, attributes.get("gen_ai.evaluation.explanation"), "unknown"
    )


def _texts(attributes: Row) -> tuple[Any, Any]:
    asked = first(attributes, "gen_ai.input.messages", "gen_ai.prompt", "gcp.vertex.agent.llm_request")
    replied = first(attributes, "gen_ai.output.messages", "gen_ai.completion", "gcp.vertex.agent.llm_response")
    if attributes.get("gen_ai.operation.name") not in ("invoke_agent", "invoke_workflow"):
        # A model's output messages are alternatives, while an agent's are its steps.
        replied = as_objects(replied)[:1] or replied
    asked = asked or [_numbered_message(one, "user") for one in numbered(attributes, "gen_ai.prompt")]
    replied = replied or [_numbered_message(one, "assistant") for one in numbered(attributes, "gen_ai.completion")[:1]]
    return (None if asked == "{}" else asked or None), (None if replied == "{}" else replied or None)


def _numbered_message(flat: Row, usual_role: str) -> Row:
    calls = [{key.rpartition(".")[2]: value for key, value in one.items()} for one in numbered(flat, "tool_calls")]
    return {"role": usual_role} | flat | {"tool_calls": calls} | {"content": _parts(flat.get("content"))}
