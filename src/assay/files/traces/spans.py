"""The span that every format is read into, and the readers of loosely typed values that the formats share."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from assay.files import cells
from assay.files.dates import moment
from assay.files.tables import Row
from assay.records.rows import Usage

Kind = Literal["trace", "agent", "step", "model", "tool", "retriever", "reranker", "aside", "event"]
"""A `trace` stands above all other spans. An `aside`, such as an embedding, holds neither the question nor the
answer. An `event` adds messages to the span that has its id."""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("llm", "chat", "chat_model", "generation", "generate_content", "text_completion"), "model"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval"), "retriever"),
    **dict.fromkeys(("reranker", "rerank"), "reranker"),
    **dict.fromkeys(("embedding", "embeddings", "guardrail", "evaluator", "prompt", "parser", "memory"), "aside"),
}
_NOT_RECORDED = frozenset({"__REDACTED__", "<elided>", "[REDACTED]", "<redacted>"})
_CONVERSATION_KEYS = ("conversation_id", "thread_id", "session_id")
_LIBRARY_KEYS = ("ls_", "lc_", "langgraph_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_", "mlflow.", "revision_id")
_JSON_START = re.compile(r'\s*(?:\[\s*)*\{\s*"')


class TraceSpan(msgspec.Struct, omit_defaults=True, gc=False):
    """One step of a trace. Its input and output are as the tool recorded them, and None where it did not."""

    trace: str
    """Spans with the same value are assembled together. A span without one stands alone."""
    id: str = ""
    parent: str = ""
    kind: Kind = "step"
    name: str = ""
    start: float | None = None
    end: float | None = None
    input: Any = None
    output: Any = None
    call_id: str = ""
    usage: Usage | None = None
    error: str = ""
    case_id: str = ""
    conversation: str = ""
    user: str = ""
    model: str = ""
    columns: Row = {}
    ratings: list[Row] = []
    tool: str = ""
    """The name of the tool or convention that recorded the span. A span that is not about a model has none."""
    alias: str = ""
    """Another value of `trace` by which later spans refer to this trace."""
    logged: bool = False
    """The span is a row of a request log, whose own columns give its id and time."""
    place: tuple[int, int] = (0, 0)
    """The number of the span's file, and its line."""


def kind_of(word: Any) -> Kind:
    """Return the kind that a tool's own word for a span stands for."""
    return _KINDS.get(label(word).lower(), "step")


def decoded(value: Any) -> Any:
    """Return the list or object that a text holds. Other values stay as they are, and hidden text becomes None."""
    if type(value) is not str:
        return value
    if value.lstrip()[:1] not in ("[", "{") or value in _NOT_RECORDED:
        return recorded(value)
    try:
        return msgspec.json.decode(value)
    except ValueError:
        return cells.structured(value)


def recorded(value: Any) -> Any:
    """Return a value, or None if it is the mark that a tool leaves in place of hidden text."""
    return None if type(value) is str and value in _NOT_RECORDED else value


def is_cut_off(value: Any) -> bool:
    """Say whether a decoded value is still JSON text, as it is when a limit on its length cut it off."""
    return type(value) is str and _JSON_START.match(value) is not None


def unquoted(value: Any) -> Any:
    """Undo one round of JSON encoding, for the tools that encode even a plain text."""
    if type(value) is str and (value[:1] == '"' == value[-1:] or value == "null"):
        try:
            return msgspec.json.decode(value)
        except ValueError:
            return value
    return value


def as_object(value: Any) -> Row:
    """Return a value as an object, or an empty one if it is something else."""
    parsed = decoded(value)
    return parsed if isinstance(parsed, dict) else {}


def as_objects(value: Any) -> list[Row]:
    """Return the objects in a list, or none if the value is not a list."""
    parsed = decoded(value)
    return [item for item in parsed if isinstance(item, dict)] if isinstance(parsed, list) else []


def first(row: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first key that is filled, or None."""
    for key in keys:
        if key in row and row[key] is not None and row[key] != "":
            return row[key]
    return None


def label(value: Any) -> str:
    """Return an id or a name as text, which is empty for a missing value."""
    return "" if value is None else cells.name(value)


def seconds(value: Any) -> float | None:
    """Read a time as seconds since 1970. Raises ValueError for a value that is not a time."""
    if not value or value == "0":
        return None
    if type(value) in (str, int) and len(digits := str(value)) == 19 and digits.isdecimal():
        return int(digits) / 1e9
    return moment(value).timestamp()


def tokens(read: Any, written: Any, cached: Any = None) -> Usage | None:
    """Return token counts, or None if there are none. Tools write zeros where they have counted nothing."""
    counts = [None if count is None else cells.number(count) for count in (read, written, cached)]
    return Usage(*(None if count is None else int(count) for count in counts)) if any(counts) else None


def usage_in(counts: Any) -> Usage | None:
    """Read an object of token counts under any provider's names, or return None if it counts nothing."""
    if not (given := as_object(counts)):
        return None
    usage = cells.usage(given)
    return usage if usage.input_tokens or usage.output_tokens else None


def rating(name: Any, value: Any, comment: Any, by: str) -> Row:
    """Return one piece of feedback. `by` is "person", "model" or "unknown"."""
    return {"name": label(name), "value": value, "by": by} | ({"comment": comment} if comment else {})


def own_metadata(metadata: Mapping[str, Any]) -> Row:
    """Return the plain values that a team attached to a span, without those that its libraries added."""
    return {
        key: value
        for key, value in metadata.items()
        if isinstance(value, str | int | float) and not key.startswith(_LIBRARY_KEYS) and key not in _CONVERSATION_KEYS
    }


def conversation_in(metadata: Mapping[str, Any]) -> str:
    """Return the conversation that a span's metadata names."""
    return label(first(metadata, *_CONVERSATION_KEYS))


def numbered(attributes: Row, prefix: str) -> list[Row]:
    """Rebuild a list that was flattened into keys such as `prefix.0.role`. Each item's own keys stay flat."""
    items: dict[int, Row] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key[len(prefix) :].partition(".")
            if number.isdecimal():
                items.setdefault(int(number), {})[rest] = value
    return [items[number] for number in sorted(items)]
