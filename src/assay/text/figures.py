"""Numbers and lists as people read them."""

import re
from collections.abc import Sequence

from assay.messages import t
from assay.text import shorten

# An id that was made from a long question ends so, which tells a reader nothing.
_HASH_IN_AN_ID = re.compile(r"(?<=…)[0-9a-f]{16}$")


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
    return f"[{figure(low, range, signed)}, {figure(high, range, signed)}]"


def listing(items: Sequence[str], most: int = 5) -> str:
    shown = ", ".join(shorten(_HASH_IN_AN_ID.sub("", item), 50) for item in items[:most])
    return shown if len(items) <= most else t("{shown} and {count} more", shown=shown, count=len(items) - most)
