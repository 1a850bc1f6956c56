"""OpenInference's attributes, as Phoenix and its instrumentations write them."""

from typing import Any

from assay.files.tables import Row
from assay.files.traces.spans import first, kind_of, label, numbered, rating, tokens

NAME = "OpenInference"
_RATERS = {"HUMAN": "person", "LLM": "model", "CODE": "model"}


def fields(attributes: Row) -> dict[str, Any]:
    """Return the fields of a span that these attributes give."""
    word = attributes.get("openinference.span.kind")
    kind = kind_of(word)
    found = {
        "tool": NAME if word else None,
        "kind": kind,
        "input": attributes.get("input.value"),
        "output": attributes.get("output.value"),
        "ratings": [_rating(one) for key in ("annotations", "trace.annotations") for one in numbered(attributes, key)],
    }
    if kind == "tool":
        return found | {"name": label(attributes.get("tool.name")) or None, "call_id": label(attributes.get("tool.id"))}
    if kind in ("retriever", "reranker"):
        listed = numbered(attributes, "retrieval.documents" if kind == "retriever" else "reranker.output_documents")
        documents = [{key.removeprefix("document."): value for key, value in one.items()} for one in listed]
        return found | {"output": documents or found["output"]}
    counts = (attributes.get(f"llm.token_count.{key}") for key in ("prompt", "completion", "prompt_details.cache_read"))
    return found | {
        "input": list(map(_message, numbered(attributes, "llm.input_messages"))) or found["input"],
        "output": _reply(attributes) or found["output"],
        "usage": tokens(*counts),
    }


def _reply(attributes: Row) -> list[Row]:
    """The messages are alternatives for a chat completion, and the parts of one reply for the Responses API."""
    messages = list(map(_message, numbered(attributes, "llm.output_messages")))
    return messages[:1] if len(messages) > 1 and '"choices"' in label(attributes.get("output.value")) else messages


def _message(flat: Row) -> Row:
    parts = [
        {"type": part.get("message_content.type", "text"), "text": part.get("message_content.text")}
        for part in numbered(flat, "message.contents")
    ]
    calls = [
        {key.rpartition(".")[2]: value for key, value in call.items()} for call in numbered(flat, "message.tool_calls")
    ]
    if name := flat.get("message.function_call_name"):
        calls.append({"name": name, "arguments": flat.get("message.function_call_arguments_json")})
    return {
        "role": flat.get("message.role"),
        "content": flat.get("message.content") or parts,
        "name": flat.get("message.name"),
        "tool_call_id": flat.get("message.tool_call_id"),
        "tool_calls": calls,
    }


def _rating(flat: Row) -> Row:
    value = first(flat, "annotation.label", "annotation.score")
    by = _RATERS.get(label(flat.get("annotation.annotator_kind")), "unknown")
    return rating(flat.get("annotation.name"), value, flat.get("annotation.explanation"), by)
