"""Looking inside JSON answers."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from assay.records.lazy_patterns import lazy_pattern

ABSENT: Any = object()
# Tried only where a run of backslashes begins, or a long run would take quadratic time.
_JSON_ESCAPES = lazy_pattern(r'(?<!\\)(?:(?:\\+u[0-9a-fA-F]{4})+|\\+["/bfnrt])')
_decode = msgspec.json.Decoder().decode


def parse_json(text: str) -> Any:
    """Return the JSON value, or ABSENT. Fenced code is not JSON, since a program could not read that answer."""
    try:
        return _decode(text)
    except (msgspec.DecodeError, RecursionError):
        return ABSENT


def at_path(value: Any, path: str) -> Any:
    """Return the value at a path such as `a.b.0.c`, or ABSENT if there is none."""
    for step in path.split("."):
        if isinstance(value, dict):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return ABSENT
    return value


def strings_in(value: Any, numbers: bool = False) -> Iterator[str]:
    """Yield every key and string in a JSON value, and with `numbers` every number as text."""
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
    """Return a string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def canonical(value: Any) -> str:
    """Return the same text for equal JSON values, whatever the order of keys, and for 5 as for 5.0."""
    whole = msgspec.json.Decoder(float_hook=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return msgspec.json.encode(whole.decode(msgspec.json.encode(value)), order="sorted").decode()


def unescaped(text: str) -> str:
    """Decode JSON escapes at any depth, even where the JSON around them is fenced or cut off."""
    if "\\" not in text:
        return text
    return _JSON_ESCAPES.sub(lambda found: json.loads('"' + re.sub(r"\\+", r"\\", found[0]) + '"'), text)
