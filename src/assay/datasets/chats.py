"""Chat transcripts and OpenTelemetry GenAI spans as plain rows: one question and its answer in each."""

import re
from collections.abc import Iterator
from typing import Any

from assay.files import cells
from assay.files.dates import moment
from assay.files.tables import Row
from assay.records.text import fold

_ROLES = {
    **dict.fromkeys(("human", "customer", "用户", "客户"), "user"),
    **dict.fromkeys(("ai", "gpt", "model", "bot", "agent", "助手", "客服"), "assistant"),
}
_INDEXED = re.compile(r"gen_ai\.(prompt|completion)\.(\d{1,4})\.(role|content)")
_SPAN_COLUMNS = {
    "gen_ai.conversation.id": "conversation_id",
    "session.id": "conversation_id",
    "user.id": "user",
    "enduser.id": "user",
    "gen_ai.response.model": "model",
    "gen_ai.request.model": "model",
    "error.type": "error",
}
_CONTAINERS = ("messages", "conversations", "request", "response", "choices")
_TOKENS = ("input_tokens", "output_tokens")
_OTLP_LISTS = ("resourceSpans", "scopeSpans", "spans")

CHAT_COLUMNS = frozenset({"messages", "conversations", "request"})
SPAN_COLUMNS = frozenset({*_OTLP_LISTS, "attributes", "gen_ai.input.messages", "gen_ai.prompt.0.content"})


def _object(value: Any) -> Row:
    parsed = cells.structured(value) if type(value) is str else value
    return parsed if isinstance(parsed, dict) else {}


def _objects(value: Any) -> list[Row]:
    parsed = cells.structured(value) if type(value) is str else value
    return [item for item in parsed if isinstance(item, dict)] if isinstance(parsed, list) else []


def _role(message: Row) -> str:
    role = fold(str(message.get("role") or message.get("from") or "")).rstrip(".")
    return _ROLES.get(role, role)


def _said(message: Row) -> str:
    """The text parts alone: no reasoning, picture, tool call or tool result."""
    content = message.get("content") or message.get("parts") or message.get("value") or message.get("text") or ""
    if not isinstance(content, list):
        return cells.text(content)
    texts = (part for part in _objects(content) if str(part.get("type", "text")).endswith("text"))
    return "\n".join(cells.text(part.get("text") or part.get("content") or "") for part in texts)


def _exchange(messages: list[Row]) -> Row:
    """The last question and the last answer to it. What came before is kept for the judge."""
    turns = [
        {"role": role, "content": text}
        for message in messages
        if (role := _role(message)) in ("user", "assistant") and (text := _said(message))
    ]
    last = max((at for at, turn in enumerate(turns) if turn["role"] == "user"), default=None)
    if last is None:
        return {}
    found: Row = {"input": turns[last]["content"]}
    if last + 1 < len(turns):
        found["answer"] = turns[-1]["content"]
    return found | {"earlier_turns": turns[:last]} if last else found


def from_chat(row: Row) -> Row:
    """A row with `messages`, or with a `request` and `response` as an OpenAI or Anthropic API saw them."""
    request, response = _object(row.get("request")), _object(row.get("response")) or row
    messages = _objects(row.get("messages") or row.get("conversations") or request.get("messages"))
    if not messages:
        return row
    replies = [_object(choice.get("message")) for choice in _objects(response.get("choices"))[:1]]
    if response is not row:
        replies.append(response)
    elif "response" in row:
        replies.append({"content": row["response"]})
    exchange = _exchange([*messages, *({**reply, "role": "assistant"} for reply in replies)])
    details = {key: value for key in ("id", "created", "model", "user") if (value := (request | response).get(key))}
    return details | {key: value for key, value in row.items() if key not in _CONTAINERS} | exchange


def _unwrapped(value: Any) -> Any:
    """OTLP wraps each value in an object that names its type."""
    kind, inner = next(iter(_object(value).items()), ("", None))
    if kind == "arrayValue":
        return [_unwrapped(item) for item in _objects(_object(inner).get("values"))]
    if kind == "kvlistValue":
        return _attributes(_object(inner).get("values"))
    return int(str(inner)) if kind == "intValue" and str(inner).lstrip("-").isdecimal() else inner


def _attributes(value: Any) -> Row:
    pairs = {str(pair["key"]): _unwrapped(pair.get("value")) for pair in _objects(value) if "key" in pair}
    return pairs or _object(value)


def from_spans(row: Row) -> Iterator[Row]:
    """An OTLP export, or one span. A span that records no question is no exchange, and comes out empty."""
    if inner := next((key for key in _OTLP_LISTS if key in row), None):
        for part in _objects(row[inner]):
            yield from from_spans(part)
        return
    attributes = _attributes(row["attributes"]) if "attributes" in row else row
    exchange = _exchange(_span_messages(attributes, _objects(row.get("events"))))
    if not exchange:
        yield {} if _span_id(row) else row
        return
    found = {key: value for key, value in attributes.items() if not key.startswith("gen_ai.")}
    for attribute, column in _SPAN_COLUMNS.items():
        if attribute in attributes:
            found.pop(attribute, None)
            found.setdefault(column, attributes[attribute])
    start, end = (row.get(f"{edge}TimeUnixNano") or row.get(f"{edge}_time") for edge in ("start", "end"))
    own = {
        "id": _span_id(row),
        "created_at": start,
        "latency_ms": start and end and round((moment(end) - moment(start)).total_seconds() * 1000, 1),
        "usage": {key: attributes[name] for key in _TOKENS if (name := f"gen_ai.usage.{key}") in attributes},
    }
    yield {key: value for key, value in own.items() if value} | found | exchange


def _span_id(span: Row) -> Any:
    return span.get("spanId") or span.get("span_id") or _object(span.get("context")).get("span_id")


def _span_messages(attributes: Row, events: list[Row]) -> list[Row]:
    for event in events:
        if event.get("name") == "gen_ai.client.inference.operation.details":
            attributes = attributes | _attributes(event.get("attributes"))
    if asked := _objects(attributes.get("gen_ai.input.messages")):
        return [*asked, *_objects(attributes.get("gen_ai.output.messages"))[:1]]
    indexed: dict[tuple[bool, int], Row] = {}
    for key, value in attributes.items():
        if (match := _INDEXED.fullmatch(key)) and (match[1] == "prompt" or match[2] == "0"):
            reply = match[1] == "completion"
            indexed.setdefault((reply, int(match[2])), {"role": "assistant" if reply else "user"})[match[3]] = value
    return [indexed[key] for key in sorted(indexed)]
