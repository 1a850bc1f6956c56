"""Numbers in the French, Nordic and SI style, with a no-break or thin space between thousands and a decimal comma.

This step comes before `normalise`, which would lose the difference between those spaces and the comma. It is no
part of `normalise`, since stored digests of questions rest on that function.
"""

import re
from contextlib import AbstractContextManager
from contextvars import ContextVar

from assay.records.context import holding
from assay.records.lazy_patterns import lazy_pattern

_SPACES = "\u00a0\u2007\u2009\u202f"
# In "1 200,1 300" and "1 200,5,6" the commas separate the items of a list.
_SPACED = lazy_pattern(
    rf"([0-9](?<![0-9][.,].)(?<![0-9].)[0-9]{{0,2}}(?:[{_SPACES}][0-9]{{3}}(?![0-9]))+)"
    rf"(?:,([0-9]++)(?![,.][0-9]|[{_SPACES}][0-9]{{3}}))?"
)
_ENABLED = ContextVar("spaced_numbers", default=True)


def with_usual_separators(text: str) -> str:
    """Write each such number in the English style, so that `1 200,5` becomes `1,200.5`."""
    if text.isascii() or not any(map(text.__contains__, _SPACES)) or not _ENABLED.get():
        return text
    return _SPACED.sub(_rewritten, text)


def _rewritten(number: re.Match[str]) -> str:
    return ",".join(number[1].split()) + (f".{number[2]}" if number[2] else "")


def reading_spaced_numbers(enabled: bool) -> AbstractContextManager[None]:
    """Turn `with_usual_separators` off, to verify a run that was scored without it."""
    return holding(_ENABLED, enabled)
