"""Messages that are kept as a code with values, and worded in the reader's language when they are shown."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

from msgspec import Struct

from assay.records.messages import translated

_split = lru_cache(maxsize=1024)(re.compile(r"\{(\w+)\}").split)


class Phrase(Struct, frozen=True, omit_defaults=True, gc=False):
    """A message whose `code` is its English template. `str()` words it in the current language."""

    code: str
    values: "dict[str, str | Phrase]" = {}

    def __str__(self) -> str:
        # A stored phrase may come from anyone. It is never given to str.format, and each value is filled in only
        # once, so that it can neither reach an attribute nor grow beyond its stored size.
        unused, parts = self.values.copy(), _split(translated(self.code)).copy()
        for at in range(1, len(parts), 2):
            parts[at] = str(unused.pop(parts[at])) if parts[at] in unused else f"{{{parts[at]}}}"
        return "".join(parts)


Wording = str | Phrase
"""Assay's own phrase, or text from a user or a model, which is shown as it is."""


def phrase(template: str, /, **values: object) -> Phrase:
    """Keep a literal template with its values, for use where `t` would fix the language too early."""
    return Phrase(template, {name: item if isinstance(item, Phrase) else str(item) for name, item in values.items()})


def joined(parts: Iterable[Wording], separator: str = "; ") -> Wording:
    """Join the parts that are not empty, keeping each phrase translatable."""
    values = {str(number): part for number, part in enumerate(filter(None, parts))}
    if len(values) < 2:
        return values.get("0", "")
    return Phrase(separator.join(f"{{{number}}}" for number in values), values)


def edited(wording: Wording, edit: Callable[[str], str]) -> Wording:
    """Apply an edit, such as masking keys, to a text or to every value of a phrase."""
    if isinstance(wording, str):
        return edit(wording)
    return Phrase(wording.code, {name: edited(item, edit) for name, item in wording.values.items()})
