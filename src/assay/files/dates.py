"""A date or time as people and programs write it. One that could be read in two ways is an error."""

import re
import warnings
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.text import normalise, shorten

_SHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_CHINESE_DATE = lazy_pattern(r"(\d{4})\s*年\s*(\d\d?)\s*月\s*(\d\d?)\s*[日号]?")
_CHINESE_HALF_DAY = lazy_pattern(r"([上下])午\s*([\d:]+)")
_YEAR_FIRST = lazy_pattern(r"\d{4}\D")
# Parsing with two defaults shows whether the text left out its year, month or day.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 2))


def moment(value: Any) -> datetime:
    """Read a date or time as UTC, which is also assumed where it has no zone. Raises ValueError with the reason."""
    try:
        parsed = _parse(value if type(value) is str else str(value))
        return parsed.replace(tzinfo=UTC) if parsed.tzinfo is None else parsed.astimezone(UTC)
    except (OverflowError, OSError):
        raise _not_a_date(str(value)) from None


def _parse(text: str) -> datetime:
    if text[4:5] == "-" or len(text) == 8:
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            pass
    if re.fullmatch(r"\d{5}(?:\.\d+)?", text):
        return _SHEET_EPOCH + timedelta(seconds=round(float(text) * 86400))
    if re.fullmatch(r"\d{10}(?:\d{3}){0,3}(?:\.\d+)?|\d(?:\.\d{9,})?e\+1[58]", text):
        seconds = float(text)
        while seconds >= 1e10:
            seconds /= 1000
        return datetime.fromtimestamp(seconds, UTC)
    return _parse_spelled(text)


@lru_cache(maxsize=4096)
def _parse_spelled(typed: str) -> datetime:
    from dateutil.parser import parse

    text = _CHINESE_DATE.sub(r"\1-\2-\3 ", normalise(typed[:100]))
    text = re.sub(r"[时点分](?=\d)", ":", re.sub(r"[时点](?!\d)", ":00", text)).rstrip("分秒")
    text = _CHINESE_HALF_DAY.sub(lambda half: f"{half[2]} {'AM' if half[1] == '上' else 'PM'}", text)
    # dateutil reads GMT+8 as POSIX does, which is the opposite of what people and JavaScript mean.
    text = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    orders = [(False, False)] if _YEAR_FIRST.match(text) else [(False, False), (True, False)]
    if not re.search(r"(?<![\d+])\d{4}", text):
        orders.append((False, True))
    try:
        with warnings.catch_warnings(action="error"):
            first, second = (parse(text, default=default) for default in _DEFAULTS)
            readings = {parse(text, dayfirst=day, yearfirst=year) for day, year in orders}
    except (ValueError, ArithmeticError, Warning):
        raise _not_a_date(typed) from None
    if first != second:
        raise _not_a_date(typed)
    if len(readings) > 1:
        raise ValueError(t("'{value}' could be more than one day; write it as YYYY-MM-DD", value=shorten(typed)))
    return first


def _not_a_date(text: str) -> ValueError:
    return ValueError(t("'{value}' is not a date; write it as YYYY-MM-DD", value=shorten(text)))
