"""Streamed replies: server-sent events, one JSON object a line, or bare text."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import structs

from assay.messages import t
from assay.records.rows import Prediction
from assay.targets.base import cut_off
from assay.targets.replies import ReplyReader, finish_reason
from assay.text import shorten

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_JSON_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_EVENT_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry)?:")


@dataclass(frozen=True)
class Event:
    name: str
    data: str
    end: int
    """How many bytes of the stream it took to hold this event."""


def read_stream(body: bytes, arrivals: Sequence[tuple[int, float]], reader: ReplyReader, last: str) -> Prediction:
    """Pieces of the answer and of lists are joined; of any other field, the last value counts."""
    pieces: list[str] = []
    fields: dict[str, Any] = {}
    first_token_ms, whole = None, last == "close"
    for event in _events(body, reader, last):
        whole |= last in (event.name, event.data.strip())
        if event.data.strip() == last != "close":
            break
        found = _fields(event, reader, last)
        whole |= bool(finish_reason(found))
        # A service that parses each token sends "30" as a number.
        if type(piece := found.pop("answer", None)) in (str, int, float):
            pieces.append(str(piece))
            if pieces[-1] and first_token_ms is None:
                first_token_ms = arrivals[bisect_left(arrivals, event.end, key=lambda at: at[0])][1]
        for name, value in found.items():
            if isinstance(value, list) and isinstance(fields.get(name), list):
                fields[name] += value
            else:
                fields[name] = value
    raw = body.decode(errors="replace")
    if not whole and not fields.get("error"):
        return cut_off(t("the stream ended without '{mark}'; see 'stream_end'", mark=last), raw)
    prediction = reader.prediction(fields | ({"answer": "".join(pieces)} if pieces else {}), raw)
    return structs.replace(prediction, first_token_ms=first_token_ms)


def _fields(event: Event, reader: ReplyReader, last: str) -> dict[str, Any]:
    if event.name == "error":
        return {"error": event.data or event.name}
    is_token = event.name in ("", "message", "token", "delta") and event.name != last
    if reader.is_text:
        return {"answer": event.data} if is_token else {}
    try:
        value = msgspec.json.decode(event.data)
    except (msgspec.DecodeError, RecursionError):
        value = None
    if isinstance(value, dict):
        return reader.fields(value)
    if event.data.startswith('{"'):
        return {"error": t("the reply is not JSON: {text}", text=shorten(event.data))}
    return {"answer": event.data} if is_token and not reader.has_paths else {}


def _events(body: bytes, reader: ReplyReader, last: str) -> Iterator[Event]:
    lines = ((found[1].decode(errors="replace").removeprefix("\ufeff"), found.end(1)) for found in _LINE.finditer(body))
    if _EVENT_FIELD.match(body):
        yield from _server_sent(lines)
    elif _JSON_LINE.match(body) and not reader.is_text:
        yield from (Event("", line, end) for line, end in lines if line.strip())
    elif body:
        text = body.decode("utf-8-sig", "replace")
        marked = last != "close" and text.rstrip().endswith(last)
        yield Event("", text.rstrip().removesuffix(last) if marked else text, 1)
        if marked:
            yield Event(last, "", len(body))


def _server_sent(lines: Iterator[tuple[str, int]]) -> Iterator[Event]:
    name, data, reached = "", list[str](), 0
    for line, end in lines:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
            reached = end
        elif field == "event":
            name = value.strip()
        elif not line and (name or data):
            yield Event(name, "\n".join(data), reached)
            name, data = "", []
