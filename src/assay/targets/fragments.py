"""Joining the pieces in which a stream sends its answer and its tool calls."""

from itertools import pairwise
from typing import Any

from assay.files import cells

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
