"""The sign and the unit that stand around a number in normalised text, in English or Chinese."""

import re

_AFTER = {
    "second": "seconds?|secs?|秒",
    "minute": "minutes?|mins?|分钟",
    "hour": "hours?|hrs?|h|小时",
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
_BEFORE = {"percent": "百分之", "dollar": r"\$|usd", "euro": "€|eur", "sterling": "£|gbp", "yuan": "¥|cny|rmb"}
_NEARBY = 30


def _named(spellings: dict[str, str]) -> str:
    return "|".join(f"(?P<{unit}>{spelling})" for unit, spelling in spellings.items())


# Patterns are compiled on first use, since every run imports this module.
_REST_OF_RANGE = r"(?: ?(?:-|~|to|至|到) ?\d+(?:\.\d+)?)?"
_UNIT_AFTER = (
    rf"(?ai){_REST_OF_RANGE}[ -]?(?:business |working |calendar |个?(?:工作|自然)|个)?"
    rf"(?:{_named(_AFTER)})(?!(?<=[a-z])[a-z]|(?<=周)[岁年])"
)
_UNIT_BEFORE = rf"(?ai)(?:{_named(_BEFORE)}) ?-?\Z"
_SYMBOL = r"(?:[$€£¥]|百分之)?"
_MINUS = (
    rf"(?ai)(?:(?:^|(?<=[(:=,~$€£¥为是至到约于达温])|(?<=[^\d%] ))-"
    rf"|(?<!\d )(?<!or )\b(?:minus|negative) |(?<!正)负|零下){_SYMBOL}\Z"
)
# A dash may be punctuation, and "fell by 5" may stand for -5.
_MAYBE_MINUS = (
    rf"(?ai)(?:[^\w%]-|±|minus |正负){_SYMBOL}\Z|[降减跌亏少低扣]"
    r"|\b(?:f[ae]ll|drop|declin|decreas|reduc|los[st]|shr[aiu]nk|down\b|below|lower|less\b|deficit|discount|off\b)"
)


def unit_of(text: str, start: int, end: int) -> tuple[str | None, str]:
    """The unit of the number at this place, if it is a common one, and the number written with it."""
    if found := re.compile(_UNIT_BEFORE).search(text, max(start - 5, 0), start):
        return found.lastgroup, text[found.start() : end]
    if found := re.compile(_UNIT_AFTER).match(text, end):
        return found.lastgroup, text[start : found.end()]
    return None, text[start:end]


def is_negative(text: str, start: int, end: int) -> bool | None:
    """None where the text could be read either way."""
    before, after = text[max(start - _NEARBY, 0) : start], text[end : end + _NEARBY]
    if re.search(_MINUS, before):
        return True
    in_clause = re.split(r"[.,;。]\D", before + " ")[-1][:-1], re.split(r"[.,;。]\D", after)[0] + "|"
    return None if any(re.search(_MAYBE_MINUS, part) for part in in_clause) else False
