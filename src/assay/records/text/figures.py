"""Numbers, lists and lengths of time, as people read and type them."""

import re
from collections.abc import Sequence
from datetime import timedelta

from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.phrases import Wording, phrase
from assay.records.text import shorten

# An id that was made from a long question ends so, which tells a reader nothing.
_HASH_IN_AN_ID = lazy_pattern(r"(?<=…)[0-9a-f]{16}$")


def figure(value: float | None, range: tuple[float, float] = (0, 1), signed: bool = False) -> str:
    """A share as a percentage, and any other score as it is."""
    if value is None:
        return "-"
    sign = "+" if signed else ""
    if range not in ((0, 1), (-1, 1)):
        return f"{value:{sign}.4g}"
    # One failure in 10,000 must not read as 100.0%.
    digits = next((digits for digits in (1, 2, 3) if round(abs(value), digits + 2) not in (0, 1)), 4)
    return f"{value + 0.0:{sign}.{1 if round(abs(value), 9) in (0, 1) else digits}%}"


def span(low: float | None, high: float | None, range: tuple[float, float] = (0, 1), signed: bool = False) -> str:
    """Write an interval as `[low, high]`."""
    return f"[{figure(low, range, signed)}, {figure(high, range, signed)}]"


def listing(items: Sequence[str], most: int = 5) -> str:
    """Name the first few items and count the rest, in the current language."""
    return str(listed(items, most))


def listed(items: Sequence[str], most: int = 5) -> Wording:
    """Name the first few items and count the rest, as a value for a phrase."""
    shown = ", ".join(shorten(_HASH_IN_AN_ID.sub("", item), 50) for item in items[:most])
    return shown if len(items) <= most else phrase("{shown} and {count} more", shown=shown, count=len(items) - most)


_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def parse_duration(text: str) -> timedelta:
    """Read a length of time such as `36h` or `7d`."""
    if not (found := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhdw])", text.strip().lower())):
        raise InputError(t("Write a length of time as 90s, 30m, 36h, 7d or 2w, not '{text}'.", text=text))
    return timedelta(seconds=float(found[1]) * _SECONDS[found[2]])
