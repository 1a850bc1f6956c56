"""Text with each number, date and time in one form, so that texts can be compared by value."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from decimal import Decimal

from assay.records.text import normalise
from assay.records.text.dates import Moment, moments
from assay.records.text.numerals import Numeral, numerals
from assay.records.text.units import unit_of

OPEN, CLOSE = "\x02", "\x03"
"""The marks around a value. They make it whole: the marked 5 is no part of the marked 15."""

_PERCENT = re.compile(r"\x03(?:percent|per cent)\b")
_RANGE = re.compile(r"(?<=[\x03%])(?:-|~|to|至|到)(?=\x02)")


def by_value(text: str, case_sensitive: bool = False, articles: bool = True, dates: bool = True) -> str:
    """Return the text normalised and in lower case, with each number as its value between two marks.

    `3.0`, `three` and `三` then give one text. Without `articles`, a lone "one" or 一 is a number only before a unit.
    """
    text = normalise(text).replace(OPEN, " ").replace(CLOSE, " ")
    found = numerals(text)
    times = moments(text) if dates else []
    spans = [(moment.start, moment.end, _marked_moment(moment, text)) for moment in times]
    for numeral in outside(found, times):
        if numeral.kind == "wording" or (numeral.kind == "article" and not articles and not _has_unit(numeral, text)):
            continue
        value = f"#{numeral.value}" if numeral.kind == "name" else numeral.value
        spans.append((numeral.start, numeral.end, f"{numeral.before.strip()}{OPEN}{value}{CLOSE}{numeral.after}"))
    if spans:
        pieces, position = [], 0
        for start, end, marked in sorted(spans):
            pieces += [text[position:start].strip(), marked]
            position = end
        text = _RANGE.sub("~", _PERCENT.sub(f"{CLOSE}%", "".join([*pieces, text[position:].strip()])))
    return text if case_sensitive else text.casefold()


def outside(found: list[Numeral], times: Sequence[Moment]) -> list[Numeral]:
    """Return the numbers that are no part of a date or a time."""
    if not times:
        return found
    ends = [moment.end for moment in times]
    following = (bisect_right(ends, numeral.start) for numeral in found)
    return [one for one, at in zip(found, following, strict=True) if at == len(times) or one.end <= times[at].start]


def sole_number(text: str) -> Decimal | None:
    """Return the value of a text that is one number and nothing else, or None. `50%` is 0.5."""
    found = re.fullmatch(r"\+?\x02(?:#(?=0\d+\x03))?(-?\d+(?:\.\d+)?)(?:/([1-9]\d*))?\x03(%?)[.。]?", by_value(text))
    if not found:
        return None
    return Decimal(found[1]) / int(found[2] or 1) / (100 if found[3] else 1)


def _has_unit(numeral: Numeral, text: str) -> bool:
    return unit_of(text, numeral.start, numeral.end)[0] is not None


def _marked_moment(moment: Moment, text: str) -> str:
    """A date is marked part by part, so that October 1 is found in 2026-10-01."""
    if len(moment.days) != 1:
        return f"{OPEN}#{moment.time or text[moment.start : moment.end]}{CLOSE}"
    parts = zip(("", "month ", "day "), moment.days[0], strict=True)
    return "".join(f"{OPEN}{name}{part}{CLOSE}" for name, part in parts if part)
