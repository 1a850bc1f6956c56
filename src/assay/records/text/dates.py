"""The dates and times of day in normalised text, in English or Chinese."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import repeat
from typing import NamedTuple

from assay.records.lazy_patterns import lazy_pattern
from assay.records.text.landmarks import MONTH_NAMES, MONTHS, landmarks
from assay.records.text.numerals import HAN_NUMERAL, value_of

Day = tuple[int | None, int, int | None]
"""Year, month and day; a part that is not given is None."""


class Moment(NamedTuple):
    """A date or a time of day."""

    start: int
    end: int
    days: tuple[Day, ...] = ()
    """The readings of a date. 03/04/2026 has two."""
    time: str = ""
    """On the 24-hour clock, as in `14:05`."""


# "May" is a month only with a capital.
_MONTH = rf"(?<![a-z])(?P<month>{'|'.join(MONTH_NAMES).replace('may', '(?-i:May|MAY)')})(?![a-z])\.?"
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?![\da-z%]|[.:]\d|,\d{3}\b)", r"(?P<year>[12]\d{3})(?!\d)"
_COUNT = rf"\d\d?|{HAN_NUMERAL}{{1,3}}"
_IN_DIGITS = (
    rf"{_YEAR}([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)",
    rf"(?P<month>\d\d?)([-/.])(?P<day>\d\d?)\2{_YEAR}(?P<either_order>)",
    r"(?<!\d:)(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::00)?)? ?(?P<half>[ap])\.?m\b",
    r"(?<!\d:)(?P<half>[上下中]午|[早晚]上|凌晨)?(?P<hour>\d\d?):(?P<minute>\d\d)(?::00)?(?!:?\d)",
)
_CHINESE_DATE = rf"(?:(?P<year>\d{{4}}|{HAN_NUMERAL}{{4}})年)?(?P<month>{_COUNT})月(?:(?P<day>{_COUNT})[日号號])?"
_CHINESE_TIME = (
    # 三点 alone may be three points, so Chinese numerals need more to be a time.
    rf"(?P<half>[上下中]午|[早晚]上|凌晨)?(?P<hour>\d\d?|(?(half){HAN_NUMERAL}{{1,3}}|(?!)))[点點]"
    rf"(?:(?P<thirty>半)|(?P<minute>\d\d|{HAN_NUMERAL}{{2,3}})分?)?"
)
_DAY_FIRST = rf"{_DAY} (?:of )?{_MONTH}(?! [0-3]?\d(?!\d))(?: ?,? {_YEAR})?"
_MONTH_FIRST = (rf"{_MONTH} {_DAY}(?: ?,? {_YEAR})?", rf"{_MONTH},? (?:of )?{_YEAR}")
_MAY_BE_IN_DIGITS = lazy_pattern(r"[0-9](?::[0-9]|[-/.][0-9][0-9]?[-/.][0-9]| ?[apAP]\.?[mM])")
_FIRST_CHINESE_CHARACTER = f"[上下中早晚凌{HAN_NUMERAL[1:]}"


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?ai)(?<!\d)(?<!\d\.){pattern}")


def moments(text: str) -> list[Moment]:
    """Find every date and time of day in normalised text, in order."""
    found: list[Moment] = []
    for pattern, starts in _attempts(text):
        pieces, kept_from, position = [], 0, 0
        for match in filter(None, map(_compiled(pattern).match, repeat(text), starts)):
            if match.start() >= position:
                position = match.end()
                if moment := _moment(match):
                    found.append(moment)
                    pieces += [text[kept_from : moment.start], "|" * len(match[0])]
                    kept_from = position
        # What one pattern has read is hidden from the next.
        text = "".join([*pieces, text[kept_from:]])
    return sorted(found)


def _attempts(text: str) -> list[tuple[str, list[int]]]:
    """List the patterns that are worth trying on a text, each with the places where it could start."""
    marks = landmarks(text)
    patterns: tuple[str, ...] = _IN_DIGITS if any(map(_MAY_BE_IN_DIGITS.match, repeat(text), marks.digits)) else ()
    if "月" in text:
        patterns += (_CHINESE_DATE,)
    if "点" in text or "點" in text:
        patterns += (_CHINESE_TIME,)
    starts = marks.digits
    if patterns and not text.isascii():
        starts = sorted([*starts, *map(re.Match.start, re.finditer(_FIRST_CHINESE_CHARACTER, text))])
    attempts = [(pattern, starts) for pattern in patterns]
    if marks.months and marks.digits:
        attempts += [(_DAY_FIRST, marks.digits), *((pattern, marks.months) for pattern in _MONTH_FIRST)]
    return attempts


def _moment(match: re.Match[str]) -> Moment | None:
    parts = match.groupdict()
    days, time = ((), _time(parts)) if "hour" in parts else (tuple(_readings(parts)), "")
    return Moment(*match.span(), days, time) if days or time else None


def _time(parts: dict[str, str | None]) -> str:
    hour, minute = (int(value_of(parts[name] or "0")) for name in ("hour", "minute"))
    half = (parts["half"] or "").lower()
    if half in ("a", "凌晨") and hour == 12:
        hour = 0
    elif (half in ("p", "下午", "晚上") and hour < 12) or (half == "中午" and hour < 3):
        hour += 12
    return f"{hour}:{30 if parts.get('thirty') else minute:02}" if hour <= 24 and minute < 60 else ""


def _readings(parts: dict[str, str | None]) -> Iterator[Day]:
    year, day = (int(value_of(part)) if (part := parts.get(name)) else None for name in ("year", "day"))
    written = (parts["month"] or "").lower()
    month = next((n for n, name in enumerate(MONTHS, 1) if name.startswith(written)), None) or int(value_of(written))
    orders = [(month, day), (day, month)] if "either_order" in parts and day and day != month else [(month, day)]
    for one, other in orders:
        if one and one <= 12 and (other is None or 1 <= other <= 31):
            yield year, one, other
