"""The sign and the unit that stand around a number in normalised text, in English or Chinese."""

import re
from functools import cache, lru_cache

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


# Patterns are compiled on first use, since every run imports this module.
_compiled = cache(re.compile)
_REST_OF_RANGE = r"(?: ?(?:-|~|to|至|到) ?\d+(?:\.\d+)?)?"
_UNIT_AFTER = (
    rf"(?ai){_REST_OF_RANGE}[ -]?(?:(?:business|working) (?!day)|calendar |个?(?:工作(?![日天])|自然)|个)?"
    rf"(?:{_named(_AFTER)})(?!(?<=[a-z])[a-z]|(?<=周)[岁年])"
)
_UNIT_BEFORE = rf"(?ai)(?:{_named(_BEFORE)}) ?-?\Z"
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
    if found := _compiled(_UNIT_BEFORE).search(before):
        return found.lastgroup, len(found[0]), 0
    if found := _compiled(_UNIT_AFTER).match(after):
        return found.lastgroup, 0, found.end()
    return None, 0, 0


def may_be_negative(text: str, start: int, end: int) -> bool:
    """Return whether a number without a sign could stand for a negative one."""
    before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
    in_clause = re.split(r"[.,;。]\D", before + " ")[-1][:-1], re.split(r"[.,;。]\D", after)[0] + "|"
    return any(re.search(_MAYBE_MINUS, part) for part in in_clause)
