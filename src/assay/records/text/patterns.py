"""Users' regular expressions, run under a time limit so that none can hang a command."""

from collections.abc import Callable
from typing import Any

from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.text import shorten

_SECONDS = 1.0
_SECONDS_ONCE_SLOW = 0.01
_TIMEOUTS_UNTIL_SLOW = 3


class SlowPatternError(InputError):
    """A pattern ran out of time, so whether it matches is unknown."""


class UserPattern:
    """A pattern in Python's syntax. A bad one raises ValueError, and a slow search raises `SlowPatternError`."""

    def __init__(self, pattern: str) -> None:
        import regex

        try:
            self._compiled = regex.compile(pattern)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(t("not a regular expression: {cause}", cause=error)) from None
        self.pattern = pattern
        self.groups: int = self._compiled.groups
        self._timeouts = 0

    def search(self, text: str) -> Any:
        """Return the first match, or None."""
        return self._limited(self._compiled.search, text)

    def findall(self, text: str) -> list[Any]:
        """Return the text of every match, or of its groups, as `re.findall` does."""
        return list(self._limited(self._compiled.findall, text))

    def finditer(self, text: str) -> list[Any]:
        """Return every match."""
        return list(self._limited(lambda text, timeout: list(self._compiled.finditer(text, timeout=timeout)), text))

    def sub(self, replacement: str | Callable[[Any], str], text: str) -> str:
        """Replace every match, as `re.sub` does."""
        return str(self._limited(lambda text, timeout: self._compiled.sub(replacement, text, timeout=timeout), text))

    def _limited(self, method: Callable[..., Any], text: str) -> Any:
        # A second for each of 10,000 rows would still be a hang, so a pattern that keeps running out gets less.
        seconds = _SECONDS if self._timeouts < _TIMEOUTS_UNTIL_SLOW else _SECONDS_ONCE_SLOW
        try:
            return method(text, timeout=seconds)
        except (TimeoutError, MemoryError):
            self._timeouts += 1
            problem = phrase(
                "The pattern '{pattern}' takes too long. Avoid a repeat inside a repeat, such as (a+)*.",
                pattern=shorten(self.pattern),
            )
            raise SlowPatternError(problem) from None
