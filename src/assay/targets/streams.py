"""Reading a streamed reply (server-sent events, JSON lines or bare text) and joining its pieces."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from msgspec import structs

from assay.files import cells
from assay.providers.replies import is_cut_short, stops_for_tools
from assay.records.phrases import phrase
from assay.records.rows import Prediction
from assay.targets.base import failure
from assay.targets.replies import ReplyReader, is_web_page, json_object, not_json, web_page
from assay.targets.signals import ReplySignals, cut_off, is_failure_event, kinds_of

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_JSON_LINE = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")
_EVENT_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:data|event|id|retry)?:")
_NOT_THE_ANSWER = re.compile(r"reasoning|thinking|arguments|^tool.(?:input|output|result|call.(?:args|result))", re.I)
_UNREADABLE = "unreadable line"
_LONGEST_LAST_EVENT = 2**16


@dataclass(frozen=True)
class _Event:
    name: str
    data: str
    end: int
    """How many bytes of the stream it took to hold this event."""

    @cached_property
    def value(self) -> dict[str, Any] | None:
        """The data, if it is a JSON object."""
        return json_object(self.data)

    @property
    def kinds(self) -> list[str]:
        """The event's name, and any that its JSON gives it."""
        return [self.name, *kinds_of(self.value)]

    def is_end(self, last: str) -> bool:
        """Tell whether this event is the stream's end mark."""
        return last != "close" and last in (self.data.strip(), *self.kinds)


def read_stream(body: bytes, arrivals: Sequence[tuple[int, float]], reader: ReplyReader, last: str) -> Prediction:
    """Join the pieces of the answer, of tool calls and of lists. Of any other field, the last value counts."""
    try:
        raw = body.decode("utf-8-sig")
    except UnicodeError as error:
        return failure(str(error))
    if is_web_page(raw):
        return web_page(raw)
    pieces: list[str] = []
    fields: dict[str, Any] = {}
    signals, first_token_ms = ReplySignals(), None
    # Where a stream just hangs up, only an event's missing line end shows that it was cut.
    ended = last == "close" and (raw.endswith(("\n", "\r")) or not _EVENT_FIELD.match(body))
    for event in _events(body, reader, last):
        found, said = _read_event(event, reader, last)
        piece = found.pop("answer", None)
        # A service that parses each token sends "30" as a number.
        if type(piece) in (str, int, float):
            pieces.append(str(piece))
            if pieces[-1] and first_token_ms is None:
                first_token_ms = arrivals[bisect_left(arrivals, event.end, key=lambda at: at[0])][1]
        _add_fields(fields, found)
        _add_signals(signals, said, has_text=bool(piece))
        if event.is_end(last):
            ended = True
            break
    if pieces:
        fields["answer"] = join_text(pieces)
    if isinstance(fields.get("tool_calls"), list):
        fields["tool_calls"] = join_tool_calls(fields["tool_calls"])
    # An agent that stops for a tool of its own has more to say.
    finished = signals.finish and (fields.get("tool_calls") or not stops_for_tools(signals.finish))
    if not (ended or finished or signals.error or signals.failed):
        return failure(cut_off(phrase("the stream ended without '{mark}'; see 'stream_end'", mark=last)), raw)
    return structs.replace(reader.prediction(fields, signals, raw), first_token_ms=first_token_ms)


def has_ended(body: bytearray, newest: int, reader: ReplyReader, last: str) -> bool:
    """Tell whether the end mark has come with the `newest` bytes, since a service may leave the stream open."""
    start = max(len(body) - newest - _LONGEST_LAST_EVENT, 0)
    if last == "close" or body.find(last.encode(), start) < 0 or not _possible_end(last).search(body, start):
        return False
    final = next((event for event in _events(bytes(body), reader, last) if event.is_end(last)), None)
    if final is None:
        return False
    if _EVENT_FIELD.match(body) and final.data.strip() != last and final.value is None:
        return bool(re.compile(rb"\n\r?\n").search(body, final.end))
    # A word at the very end may be the start of a longer token.
    return not last[-1].isalnum() or final.end < len(body) or final.value is not None


@cache
def _possible_end(last: str) -> re.Pattern[bytes]:
    """Build a quick test for the end mark, which spares parsing the whole stream after each piece."""
    mark = re.escape(last.encode())
    return re.compile(rb'"(?:type|event|object)" *: *"%s"|(?:data|event): *%s\s|%s\s*\Z' % (mark, mark, mark))


def _read_event(event: _Event, reader: ReplyReader, last: str) -> tuple[dict[str, Any], ReplySignals]:
    if event.name == _UNREADABLE:
        return {}, ReplySignals(error=not_json(event.data))
    if is_failure_event(event.name) or event.data.startswith("[ERROR]"):
        return {}, ReplySignals(error=event.data or event.name)
    if event.data.strip() == last != "close":
        return {}, ReplySignals()
    is_token = event.name in ("", "message", "token", "delta") and not event.is_end(last)
    # An agent goes on after a tool has failed.
    about_tool = any(kind.lower().startswith("tool") for kind in event.kinds)
    signals = ReplySignals() if event.value is None or about_tool else reader.signals(event.value)
    if reader.is_text:
        return {"answer": event.data} if is_token else {}, signals
    if event.value is not None:
        found = reader.fields(event.value)
        if any(map(_NOT_THE_ANSWER.search, event.kinds)):
            found.pop("answer", None)
        return found, signals
    if event.data.lstrip().startswith('{"'):
        return {}, ReplySignals(error=not_json(event.data))
    return {"answer": event.data} if is_token and not reader.has_paths else {}, signals


def _add_fields(fields: dict[str, Any], found: dict[str, Any]) -> None:
    for name, value in found.items():
        if isinstance(value, list) and isinstance(fields.get(name), list):
            fields[name] += value
        else:
            fields[name] = value


def _add_signals(signals: ReplySignals, said: ReplySignals, has_text: bool) -> None:
    """A failure stands whatever follows it. A good finish stands only until more text comes."""
    signals.error, signals.failed = signals.error or said.error, signals.failed or said.failed
    # Anthropic counts the input in its first event and the output in its last.
    signals.usage = (signals.usage or {}) | (said.usage or {})
    if (said.finish or has_text) and not is_cut_short(signals.finish):
        signals.finish = said.finish


def _events(body: bytes, reader: ReplyReader, last: str) -> Iterator[_Event]:
    lines = ((found[1].decode(errors="replace").removeprefix("\ufeff"), found.end(1)) for found in _LINE.finditer(body))
    if _EVENT_FIELD.match(body):
        yield from _server_sent(lines)
    elif _JSON_LINE.match(body) and not reader.is_text:
        for event in (_Event("", line, end) for line, end in lines if line.strip()):
            is_read = event.value is not None or event.is_end(last)
            yield event if is_read else _Event(_UNREADABLE, event.data, event.end)
    elif body:
        text = body.decode("utf-8-sig", "replace")
        marked = last != "close" and text.rstrip().endswith(last)
        yield _Event("", text.rstrip().removesuffix(last) if marked else text, 1)
        if marked:
            yield _Event(last, "", len(body))


def _server_sent(lines: Iterator[tuple[str, int]]) -> Iterator[_Event]:
    name, data, reached = "", list[str](), 0
    for line, end in lines:
        field, _, value = line.partition(":")
        if field == "data":
            data.append(value.removeprefix(" "))
            reached = end
        elif field == "event":
            name, reached = value.strip(), end
        elif not line and (name or data):
            yield _Event(name, "\n".join(data), reached)
            name, data = "", []


_ARGUMENTS = ("arguments", "args")
# Below this length, a piece may repeat the text before it by chance, as in "1", "10".
_SHORTEST_REPEAT = 4


def join_text(pieces: list[str]) -> str:
    """Join an answer's pieces. Some services send all the text so far each time, or once more at the end."""
    pieces = [piece for piece in pieces if piece]
    if len(pieces) > 1 and len(pieces[-1]) >= _SHORTEST_REPEAT:
        grows = all(later.startswith(earlier) for earlier, later in pairwise(pieces))
        if grows or "".join(pieces[:-1]).strip() == pieces[-1].strip():
            return pieces[-1]
    return "".join(pieces)


def join_tool_calls(fragments: list[Any]) -> list[Any]:
    """Join the fragments of each tool call by their `index`, or else by their `id`. Whole calls stay as they are."""
    calls: list[Any] = []
    latest: dict[str, dict[str, Any]] = {}
    for fragment in fragments:
        if not isinstance(fragment, dict):
            calls.append(fragment)
            continue
        place = str(fragment.get("index", fragment.get("id") or ""))
        call = latest.get(place)
        if call is None or _starts_another(call, fragment):
            call = {}
            calls.append(call)
        latest[place] = latest[""] = call
        _merge(call, {key: value for key, value in fragment.items() if key != "index"})
    return calls


def _function(call: dict[str, Any]) -> dict[str, Any]:
    return call["function"] if isinstance(call.get("function"), dict) else call


def _starts_another(call: dict[str, Any], fragment: dict[str, Any]) -> bool:
    """An agent's next step counts from 0 again, and some servers give every call the index 0."""
    if fragment.get("id") and call.get("id"):
        return bool(fragment["id"] != call["id"])
    known, new = _function(call), _function(fragment)
    if not new.get("name"):
        return not any(isinstance(new.get(key), str) for key in _ARGUMENTS) and "index" not in fragment
    if "index" not in fragment or known.get("name") not in (None, "", new["name"]):
        return True
    is_whole = any(isinstance(cells.structured(known.get(key)), dict) for key in _ARGUMENTS)
    return is_whole and bool(known.get("name"))


def _merge(call: dict[str, Any], fragment: dict[str, Any]) -> None:
    for key, value in fragment.items():
        if key in _ARGUMENTS and isinstance(value, str) and isinstance(call.get(key), str):
            call[key] += value
        elif key == "function" and isinstance(value, dict) and isinstance(call.get(key), dict):
            _merge(call[key], value)
        elif value is not None and not call.get(key):
            call[key] = value
