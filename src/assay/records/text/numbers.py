"""Text with each number, unit, date and time in one form, so that texts can be compared by value."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache

from assay.records.lazy_patterns import lazy_pattern
from assay.records.text import normalise
from assay.records.text.dates import Moment, moments
from assay.records.text.numerals import Numeral, numerals
from assay.records.text.spaced_numbers import with_usual_separators

_AFTER = {
    "second": "seconds?|secs?|秒",
    "minute": "minutes?|mins?|分钟",
    "hour": "hours?|hrs?|h|小时",
    "business_day": "(?:business|working|work) ?days?|工作[日天]",
    "day": "days?|天|日",
    "week": "weeks?|周|星期",
    "month": "months?|月",
    "year": "years?|yrs?|年|周?岁|周年",
    "percent": "%|per ?cent(?:age)?|百分点",
    "dollar": "dollars?|usd|美元|美金",
    "euro": "€|euros?|eur|欧元",
    "sterling": "gbp|英镑",
    "yuan": "yuan|cny|rmb|元|块|人民币",
    "milligram": "mg|milligrams?|毫克",
    "gram": "g|grams?|克",
    "kilogram": "kgs?|kilos?|kilograms?|千克|公斤",
    "millilitre": "ml|millilit(?:re|er)s?|毫升",
    "litre": "l|lit(?:re|er)s?|升",
    "millimetre": "mm|millimet(?:re|er)s?|毫米",
    "centimetre": "cm|centimet(?:re|er)s?|厘米",
    "metre": "met(?:re|er)s?|米",
    "kilometre": "km|kilomet(?:re|er)s?|千米|公里",
    "mile": "miles?|英里",
    "celsius": "° ?c|(?:degrees )?celsius|摄氏度",
    "fahrenheit": "° ?f|(?:degrees )?fahrenheit|华氏度",
    "megabyte": "mb|megabytes?",
    "gigabyte": "gb|gigabytes?",
    "terabyte": "tb|terabytes?",
}
_BEFORE = {"dollar": r"\$|usd", "euro": "€|eur", "sterling": "£|gbp", "yuan": "¥|cny|rmb"}
_NEARBY = 30


def _named(spellings: dict[str, str]) -> str:
    return "|".join(f"(?P<{unit}>{spelling})" for unit, spelling in spellings.items())


_REST_OF_RANGE = r"(?: ?(?:-|~|to|至|到) ?\d+(?:\.\d+)?)?"
_UNIT_AFTER = lazy_pattern(
    rf"(?ai){_REST_OF_RANGE}[ -]?(?:(?:business|working) (?!day)|calendar |个?(?:工作(?![日天])|自然)|个)?"
    rf"(?:{_named(_AFTER)})(?!(?<=[a-z])[a-z]|(?<=周)[岁年])"
)
_UNIT_BEFORE = lazy_pattern(rf"(?ai)(?:{_named(_BEFORE)}) ?-?\Z")
_SYMBOL = r"(?:[$€£¥]|百分之)?"
# A dash may be punctuation, and "fell by 5" may stand for -5.
_MAYBE_MINUS = (
    rf"(?ai)(?:[^\w%]-|±|minus |正负){_SYMBOL}\Z|[降减跌亏少低扣]"
    r"|\b(?:f[ae]ll|drop|declin|decreas|reduc|los[st]|shr[aiu]nk|down\b|below|lower|less\b|deficit|discount|off\b)"
)


def unit_of(text: str, start: int, end: int) -> tuple[str | None, str]:
    """Return the unit of the number at this place, if it is a common one, and the number written with it."""
    unit, before, after = _unit_between(text[max(start - 5, 0) : start], text[end : end + _NEARBY])
    return unit, text[start - before : end + after]


@lru_cache(4096)
def _unit_between(before: str, after: str) -> tuple[str | None, int, int]:
    if found := _UNIT_BEFORE.search(before):
        return found.lastgroup, len(found[0]), 0
    if found := _UNIT_AFTER.match(after):
        return found.lastgroup, 0, found.end()
    return None, 0, 0


def may_be_negative(text: str, start: int, end: int) -> bool:
    """Return whether a number without a sign could stand for a negative one."""
    before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
    in_clause = re.split(r"[.,;。]\D", before + " ")[-1][:-1], re.split(r"[.,;。]\D", after)[0] + "|"
    return any(re.search(_MAYBE_MINUS, part) for part in in_clause)


OPEN, CLOSE = "\x02", "\x03"
"""The marks around a value. They make it whole: the marked 5 is no part of the marked 15."""

_PERCENT = lazy_pattern(r"\x03(?:percent|per cent)\b")
_RANGE = lazy_pattern(r"([\x03%])(?:-|to|至|到)(?=\x02)")


def by_value(text: str, case_sensitive: bool = False, articles: bool = True, dates: bool = True) -> str:
    """Return the text normalised and in lower case, with each number as its value between two marks.

    `3.0`, `three` and `三` then give one text. Without `articles`, a lone "one" or 一 is a number only before a unit.
    """
    return _by_value(with_usual_separators(text), case_sensitive, articles, dates)


@lru_cache(16)
def _by_value(text: str, case_sensitive: bool, articles: bool, dates: bool) -> str:
    text = normalise(text).replace(OPEN, " ").replace(CLOSE, " ")
    found = numerals(text)
    times = moments(text) if dates and found else []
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
        text = _RANGE.sub(
            lambda found: f"{found[1]}~", _PERCENT.sub(f"{CLOSE}%", "".join([*pieces, text[position:].strip()]))
        )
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
