"""Keeping keys out of text that is shown or saved."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus

SHORTEST_KEY = 8
"""A shorter value is hidden only where it stands alone, or a "1" would be cut out of every number."""


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        spellings = {spelling for value in values if value for spelling in _spellings(value)}
        # The longest first, since one may begin with another.
        self._spellings = sorted(spellings, key=len, reverse=True)
        patterns = (
            re.escape(text) if len(text) >= SHORTEST_KEY else rf"(?<![^\W_]){re.escape(text)}(?![^\W_])"
            for text in self._spellings
        )
        self._pattern = re.compile("|".join(patterns), re.A)

    def hide(self, text: str) -> str:
        return self._pattern.sub("***", text) if self._spellings else text

    def hide_shortened(self, text: str) -> str:
        """In a text that may have been cut in the middle of a key."""
        text = self.hide(text)
        if text.endswith("…"):
            for spelling in self._spellings:
                for size in range(min(len(spelling), len(text)), 3, -1):
                    if text.endswith(spelling[:size] + "…"):
                        return text[: -size - 1] + "***…"
        return text


def _spellings(value: str) -> tuple[str, ...]:
    """As a service may echo it, in a URL or in JSON."""
    escaped = json.dumps(value)[1:-1]
    return str(value), quote(value), quote(value, safe=""), quote_plus(value), escaped, escaped.replace("/", "\\/")
