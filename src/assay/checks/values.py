"""Looking inside JSON answers."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

ABSENT: Any = object()
# Tried only where a run of backslashes begins, or a long run would take quadratic time.
_JSON_ESCAPES = re.compile(r'(?<!\\)(?:(?:\\+u[0-9a-fA-F]{4})+|\\+["/bfnrt])')
_decode = msgspec.json.Decoder().decode


def parse_json(text: str) -> Any:
    """The value, or ABSENT. A code fence is not JSON, since the program that reads this answer would choke on it."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return ABSENT


def at_path(value: Any, path: str) -> Any:
    """Follow `a.b.0.c`; ABSENT if it leads nowhere."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def strings_in(value: Any, numbers: bool = False) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            yield item
        elif numbers and type(item) in (int, float):
            yield str(item).removesuffix(".0")
        elif isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def canonical(value: Any) -> str:
    """One text for equal JSON values, whatever the order of keys, and for 5 as for 5.0."""
    whole = msgspec.json.Decoder(float_hook=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return msgspec.json.encode(whole.decode(msgspec.json.encode(value)), order="sorted").decode()


def unescaped(text: str) -> str:
    """The text with JSON escapes decoded, at any depth, even where the JSON around them is fenced or cut off."""
    if "\\" not in text:
        return text
    return _JSON_ESCAPES.sub(lambda found: json.loads('"' + re.sub(r"\\+", r"\\", found[0]) + '"'), text)
