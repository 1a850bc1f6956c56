"""A number or a date as a spreadsheet shows it, from its format code (ECMA-376, part 1, 18.8.30 and 18.8.31)."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any

from assay.records.lazy_patterns import lazy_pattern

BUILT_IN = {
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    # The order of a short date follows the reader's system, so the one that nobody misreads is used.
    14: "yyyy-mm-dd",
    30: "yyyy-mm-dd",
    22: "yyyy-mm-dd h:mm",
    45: "mm:ss",
    46: "[h]:mm:ss",
    **dict.fromkeys((37, 38), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)"),
    # These are the codes of Excel for Simplified Chinese.
    **dict.fromkeys((27, 36, 50, 52, 57), "yyyy年m月"),
    **dict.fromkeys((28, 29, 51, 53, 54, 58), "m月d日"),
    **dict.fromkeys((34, 55), "上午/下午h时mm分"),
    **dict.fromkeys((35, 56), "上午/下午h时mm分ss秒"),
    31: "yyyy年m月d日",
    32: "h时mm分",
    33: "h时mm分ss秒",
}
"""The formats that a workbook names only by their number."""

_LONGEST_CODE = 255
_TOKEN = lazy_pattern(r'(?is)"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|上午/下午|e[+-]0+|y+|m+|d+|h+|s+|a{3,4}|[0#?]+|.')
_COLOUR = lazy_pattern(r"\[(?:black|blue|cyan|green|magenta|red|white|yellow|color ?\d+)\]")
_DATE_PART = lazy_pattern(r"[ymdhs]+|a{3,4}|am/pm|上午/下午|\[(?:h+|m+|s+)\]")
_DIGITS = lazy_pattern(r"[0#?]+")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_EPOCH = datetime(1899, 12, 30)
_EXACT = Context(prec=1200, rounding=ROUND_HALF_UP)


def formatted(value: Any, code: str, from_1904: bool = False) -> str | None:
    """Write a value as its format shows it, or return None for a format that is not understood, such as a fraction.

    Example: `formatted(0.85, "0%")` is `85%`.
    """
    if not (sections := _sections(code)):
        return None
    try:
        if _is_for_dates(sections[0]):
            return _date(_moment(value, from_1904), sections[0])
        if not isinstance(value, int | float):
            return None
        at = 1 if value < 0 and len(sections) > 1 else 2 if value == 0 and len(sections) > 2 else 0
        # A spreadsheet works with 15 digits, so it rounds 1.005 up although the nearest float is below that.
        text = _number(Decimal(f"{abs(value):.15g}"), sections[at])
    except (ArithmeticError, ValueError):
        return None
    return text and ("-" if value < 0 and at == 0 and re.search("[1-9]", text) else "") + text


@lru_cache(maxsize=256)
def _sections(code: str) -> tuple[tuple[str, ...], ...]:
    """Cut a code into its sections for positive numbers, negative ones and zero. All text is put in quotes."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code) if len(code) <= _LONGEST_CODE else ():
        word = token.lower()
        if token == ";":
            sections.append([])
        elif token == "@" or token[0] in "_*" or _COLOUR.fullmatch(word):
            continue
        elif _DATE_PART.fullmatch(word) or re.fullmatch(r"general|e[+-]0+|[0#?]+|[.,%/]", word):
            sections[-1].append(word)
        elif token.startswith("[$"):
            sections[-1].append(f'"{token[2:-1].partition("-")[0]}"')
        elif token[0] == "[" or word in ("e", "g", "b"):
            # These are conditions, other numerals and other calendars.
            return ()
        else:
            sections[-1].append(token if token[0] == '"' else f'"{token[-1]}"')
    return tuple(map(tuple, sections)) if sections[0] else ()


@lru_cache(maxsize=256)
def _is_for_dates(tokens: tuple[str, ...]) -> bool:
    return any(map(_DATE_PART.fullmatch, tokens))


def _literal(tokens: tuple[str, ...]) -> str:
    return "".join(token[1:-1] if token[0] == '"' else token for token in tokens)


def _number(size: Decimal, tokens: tuple[str, ...]) -> str | None:
    places = [at for at, token in enumerate(tokens) if _DIGITS.fullmatch(token) or token == "general"]
    # A zero that is hidden, or shown as a dash, is still the value that was typed.
    if not places or "/" in tokens[places[0] : places[-1]]:
        return None
    start, end = places[0] - (tokens[places[0] - 1 : places[0]] == (".",)), places[-1] + 1
    size = size.scaleb(2 * tokens.count("%"))
    while tokens[end : end + 1] == (",",):
        size, tokens = size.scaleb(-3), tokens[:end] + tokens[end + 1 :]
    pattern, after = tokens[start:end], _literal(tokens[end:])
    if tokens[end : end + 1] and tokens[end][0] == "e":
        if pattern[0] != "0":
            return None
        power = Context(len("".join(pattern).replace(".", "")), ROUND_HALF_UP).plus(size).adjusted() if size else 0
        sign = "-" if power < 0 else tokens[end][1].strip("-")
        size, after = size.scaleb(-power), f"E{sign}{abs(power):0{len(tokens[end]) - 2}}{_literal(tokens[end + 1 :])}"
    digits = f"{size.normalize():f}" if pattern == ("general",) else _digits(size, pattern)
    return digits and (_literal(tokens[:start]) + digits + after).strip()


def _digits(size: Decimal, pattern: tuple[str, ...]) -> str | None:
    point = pattern.index(".") if "." in pattern else len(pattern)
    whole, decimals = pattern[:point], "".join(pattern[point + 1 :])
    if decimals.strip("0#?") or "general" in whole:
        return None
    left, _, right = f"{size.quantize(Decimal(1).scaleb(-len(decimals)), context=_EXACT):f}".partition(".")
    right = right.rstrip("0").ljust(len(decimals.rstrip("#?")), "0")
    places = [token for token in whole if _DIGITS.fullmatch(token)]
    left = left.lstrip("0").zfill(len("".join(places).lstrip("#?")))
    if "," in whole:
        left = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", left)
    elif len(places) > 1:
        # Text may stand between the digits, as in a telephone number. They are filled in from the right.
        pieces = []
        for token in whole[:0:-1]:
            is_place = token in places
            pieces.append(left[-len(token) :] if is_place else _literal((token,)))
            left = left[: -len(token)] if is_place else left
        left += "".join(reversed(pieces))
    return f"{left}.{right}" if right else left


def _moment(value: Any, from_1904: bool) -> datetime:
    if isinstance(value, int | float):
        value = _EPOCH + timedelta(days=value + 1462 * from_1904)
    elif isinstance(value, timedelta):
        value = _EPOCH + value
    elif isinstance(value, time):
        value = datetime.combine(_EPOCH, value)
    elif type(value) is date:
        value = datetime.combine(value, time())
    if value < _EPOCH:
        raise ValueError(value)
    rounded: datetime = value + timedelta(milliseconds=500)
    return rounded.replace(microsecond=0)


def _date(moment: datetime, tokens: tuple[str, ...]) -> str | None:
    if any(map(_DIGITS.fullmatch, tokens)):
        return None
    kinds = {at: token.lstrip("[")[0] for at, token in enumerate(tokens) if _DATE_PART.fullmatch(token)}
    around, words = ["", *kinds.values(), ""], [_literal((token,)) for token in tokens]
    for order, at in enumerate(kinds):
        # The letter m means minutes after an hour or before seconds, and otherwise a month.
        words[at] = _date_part(moment, tokens[at], around[order] == "h" or around[order + 2] == "s", tokens)
    return "".join(words).strip()


def _date_part(moment: datetime, token: str, in_a_time: bool, tokens: tuple[str, ...]) -> str:
    kind, width = token[0], len(token)
    if token in ("am/pm", "上午/下午"):
        return token.upper().split("/")[moment.hour >= 12]
    if kind == "[":
        return f"{(moment - _EPOCH) // timedelta(seconds={'h': 3600, 'm': 60, 's': 1}[token[1]]):0{width - 2}}"
    if kind == "a":
        return "星期" * (width == 4) + "一二三四五六日"[moment.weekday()]
    if kind == "y":
        return str(moment.year) if width > 2 else f"{moment.year % 100:02}"
    if kind in "md" and width > 2:
        name = _MONTHS[moment.month - 1] if kind == "m" else _DAYS[moment.weekday()]
        return name[:3] if width == 3 else name
    hour = (moment.hour % 12 or 12) if "am/pm" in tokens or "上午/下午" in tokens else moment.hour
    numbers = {"m": moment.minute if in_a_time else moment.month, "d": moment.day, "h": hour, "s": moment.second}
    return f"{numbers[kind]:0{min(width, 2)}}"
