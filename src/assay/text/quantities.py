"""The numbers and dates that a text states, however they are written, in English or Chinese."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from assay.text import normalise, without_thousands
from assay.text.units import is_negative, unit_of

Day = tuple[int | None, int, int | None]
"""Year, month and day; a part that is not given is None."""


class Date(NamedTuple):
    written: str
    readings: tuple[Day, ...]
    """Two for 03/04/2026."""


class Number(NamedTuple):
    written: str
    value: Decimal
    """Without its sign."""
    negative: bool | None = False
    unit: str | None = None
    in_full: str = ""

    def agrees_with(self, other: "Number") -> bool:
        """A sign or a unit that either leaves open is no disagreement."""
        return (
            self.value == other.value
            and (self.negative == other.negative or None in (self.negative, other.negative))
            and (self.unit == other.unit or None in (self.unit, other.unit))
        )


_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_VALUES = _DIGITS | {word: n for n, word in enumerate(_SMALL)} | {word: n * 10 for n, word in enumerate(_TENS, 2)}
_SCALES = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "亿": 10**8}
_SCALES |= {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9, "trillion": 10**12}

_HAN = "[" + "".join(_DIGITS) + "十百千万亿]"
# "May" is a month only with a capital.
_MONTH_NAMES = "|".join([*_MONTHS, *(name[:3] for name in _MONTHS), "sept"]).replace("may", "(?-i:May|MAY)")
_MONTH = rf"(?<![a-z])(?P<month>{_MONTH_NAMES})(?![a-z])\.?"
_DAY, _YEAR = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?(?![\da-z%]|[.:]\d)", r"(?P<year>[12]\d{3})(?!\d)"
# Patterns are compiled on first use, since every run imports this module.
_DATES = [
    rf"(?ai)(?<![\d.]){pattern}"
    for pattern in (
        rf"{_YEAR}([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)(?!\d)",
        rf"(?P<month>\d\d?)([-/.])(?P<day>\d\d?)\2{_YEAR}(?P<either_order>)",
        rf"(?:(?P<year>\d{{4}}|{_HAN}{{4}})年)?(?P<month>\d\d?|{_HAN}{{1,2}})月(?:(?P<day>\d\d?|{_HAN}{{1,3}})[日号])?",
        rf"{_DAY} (?:of )?{_MONTH}(?! [0-3]?\d(?!\d))(?: ?,? {_YEAR})?",
        rf"{_MONTH} {_DAY}(?: ?,? {_YEAR})?",
        rf"{_MONTH},? (?:of )?{_YEAR}",
    )
]

_ENGLISH_SCALE = "(?:hundred|thousand|million|billion|trillion)"
_UP_TO_99 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -](?:{'|'.join(_SMALL[1:10])}))?|{'|'.join(reversed(_SMALL))})\b"
_UNITS = "天|日|周|年|个|小时|分钟|秒|元|块|角|折|倍|次|件|张|人|岁|位|公里|公斤|米|克|工作日|美元|欧元"
_NUMBER = (
    rf"(?ai)(?:\d+(?:\.\d+)?|(?<![\w.])\.\d+)(?:[百千万亿]{{1,2}}(?![克米瓦卡])| {_ENGLISH_SCALE}\b)?"
    rf"|\b(?:{_UP_TO_99}|a(?= {_ENGLISH_SCALE}))(?: {_ENGLISH_SCALE}\b(?:(?: and)? {_UP_TO_99})?){{0,6}}"
    # Chinese numerals are also parts of ordinary words (一般, 十分, 千万), so they need a unit.
    rf"|(?:(?<=百分之)|(?={_HAN}{{1,20}}(?:点{_HAN}{{1,6}})?(?:{_UNITS})))(?<!\d)(?![万亿]){_HAN}{{1,20}}(?:点{_HAN}{{1,6}})?"
)
_PART = re.compile(r"[\d.]+|[a-z]+|\S")
_WHOLE_HOUR = re.compile(r"(?<=\d):00(?!\d)")
_ARTICLES = ("one", "一")


def quantities(text: str, articles: bool = False) -> tuple[list[Date], list[Number]]:
    """A lone "one" or 一 is mostly an article, so it counts only with `articles`."""
    dates: list[Date] = []

    def take(found: re.Match[str]) -> str:
        if not (readings := tuple(_readings(found.groupdict()))):
            return found[0]
        dates.append(Date(found[0], readings))
        return "|"

    text = _WHOLE_HOUR.sub("", without_thousands(normalise(text)))
    for pattern in _DATES:
        text = re.sub(pattern, take, text)
    found = (found for found in re.finditer(_NUMBER, text) if articles or found[0].lower() not in _ARTICLES)
    return dates, list(map(_number, found))


def _number(found: re.Match[str]) -> Number:
    negative = is_negative(found.string, *found.span())
    unit, in_full = unit_of(found.string, *found.span())
    return Number(found[0], _value(found[0]), negative, unit, "-" * bool(negative and "-" not in in_full) + in_full)


def _readings(parts: dict[str, str | None]) -> Iterator[Day]:
    year, day = (int(_value(part)) if (part := parts.get(name)) else None for name in ("year", "day"))
    written = (parts["month"] or "").lower()
    month = next((n for n, name in enumerate(_MONTHS, 1) if name.startswith(written)), None) or int(_value(written))
    orders = [(month, day), (day, month)] if "either_order" in parts and day else [(month, day)]
    for one, other in orders:
        if one and one <= 12 and (other is None or 1 <= other <= 31):
            yield year, one, other


def _value(written: str) -> Decimal:
    if written[-1].isdigit() and written.isascii():
        return Decimal(written)
    if re.fullmatch(f"[{''.join(_DIGITS)}]+", written):
        return Decimal("".join(str(_DIGITS[digit]) for digit in written))
    whole, _, decimals = written.lower().partition("点")
    if decimals:
        digits = "".join(str(_DIGITS[digit]) for digit in decimals if digit in _DIGITS)
        scale = _value("1" + "".join(word for word in decimals if word in _SCALES))
        return (_value(whole) + Decimal(f"0.{digits}")) * scale
    terms: list[Decimal] = []
    parts = _PART.findall(whole)
    for previous, part in pairwise(["", *parts]):
        if scale := Decimal(_SCALES.get(part, 0)):
            below = terms.pop() if previous[-1:].isdigit() else Decimal(0)
            while terms and terms[-1] < scale:
                below += terms.pop()
            terms.append((below or 1) * scale)
        elif part in _VALUES or part[-1].isdigit():
            terms.append(Decimal(_VALUES.get(part, part)))
    # 三千五 is 3500.
    if len(parts) > 1 and parts[-1] in _DIGITS and parts[-2] in _SCALES:
        terms[-1] *= _SCALES[parts[-2]] // 10
    return sum(terms, Decimal(0))
