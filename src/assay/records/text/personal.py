"""Personal data and keys that have a fixed shape. Names, addresses and anything told in words have none."""

import re
from collections.abc import Callable, Collection, Iterator
from typing import Literal, NamedTuple, get_args

from assay.records.lazy_patterns import lazy_pattern
from assay.records.masking import KEY_SHAPE

Kind = Literal["key", "email", "chinese_id", "bank_card", "phone"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Found(NamedTuple):
    kind: Kind
    start: int
    end: int
    value: str
    """One spelling for each address or number, however it was typed."""


# One character for one, so that positions in the narrowed text are positions in the original.
_NARROW = (
    {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys(range(0x2010, 0x2016), ord("-"))
    | dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" "))
)
_MONEY_BEFORE = lazy_pattern(r"(?:[$¥￥€£]|\b(?:USD|CNY|RMB|EUR|GBP)) ?$", re.A)
_MONEY_AFTER = lazy_pattern(r" ?(?:[元块円€%]|[美欧日港]元|(?:USD|CNY|RMB|EUR|GBP|yuan|dollars?|euros?)\b)", re.A)
_START, _END = r"(?<![A-Za-z0-9])(?<!\d\.)", r"(?![A-Za-z0-9]|\.\d)"

_EMAIL = r"(?<![\w.+%-])[\w.+%-]{1,64}@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}"
_CHINESE_ID = rf"{_START}[1-8]\d{{5}}[ -]?(?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01])[ -]?\d{{3}}[\dXx]{_END}"
_CARD = rf"""{_START}(?=[2-6])(?:
    \d{{15,19}} | \d{{4}}(?:[ -]\d{{4}}){{3}}(?:[ -]\d{{3}}(?![\d/]))? | \d{{4}}[ -]\d{{6}}[ -]\d{{4,5}}
){_END}"""
_PHONE = rf"""
    {_START}(?:
        (?:\(?(?:\+|00)?86\)?[ -]?)?1[3-9]\d[ -]?\d{{4}}[ -]?\d{{4}}
      | (?:\+?1[ .-]?)?(?:\([2-9]\d\d\)\ ?|[2-9]\d\d[.-])[2-9]\d\d[ .-]\d{{4}}
      | \+[1-9]\d{{0,2}}(?:[ .-]?\(\d{{1,4}}\))?(?:[ .-]?\d){{7,12}}
      | (?:\(0[1-9]\d{{1,2}}\)\ ?|0[1-9]\d{{1,2}}[ -])[1-9]\d{{2,3}}[ -]?\d{{4}}
      | 07\d{{3}}\ \d{{6}}
    ){_END}
  | (?i:\b(?:phone|tel|mobile|cell|call(?:\ me)?)(?:\ number)?(?:\ (?:is|at|on))?|(?:电话|手机)(?:号码?)?[是为]?)
    [:.]?\ ?(?P<named>(?!(?:19|20)\d\d[-.]\d|\d\d?[-.]\d\d?[-.]\d{{4}})\d(?:[ .-]?\d){{6,11}}){_END}
"""


def _digits(text: str) -> str:
    return re.sub(r"[^\dX]", "", text.upper())


def _card(text: str) -> str | None:
    """Luhn's check. Three digits after the fourth block may be the card's end, or its security code."""
    for number in (_digits(text), _digits(text[:19]) if len(text) == 23 else ""):
        digits = [int(digit) for digit in reversed(number)]
        if digits and (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:
            return number
    return None


def _phone(text: str) -> str:
    return re.sub(r"^(?:00)?86(?=1\d{10}$)", "", _digits(text))


# An ID number with a wrong check digit is a typing slip that still shows a birth date, so it is not tested.
_FINDERS: dict[Kind, tuple[re.Pattern[str], Callable[[str], str | None]]] = {
    "key": (lazy_pattern(KEY_SHAPE, re.X | re.A), str),
    "email": (lazy_pattern(_EMAIL, re.A), str.lower),
    "chinese_id": (lazy_pattern(_CHINESE_ID, re.A), _digits),
    "bank_card": (lazy_pattern(_CARD, re.X | re.A), _card),
    "phone": (lazy_pattern(_PHONE, re.X | re.A), _phone),
}
_NUMBERS = ("chinese_id", "bank_card", "phone")
_LONG_NUMBER = lazy_pattern(r"\d(?:[ .()-]{0,2}\d){6}")


def find_personal(text: str, kinds: Collection[str] = KINDS) -> list[Found]:
    """What the text holds, in order and without overlap. A stretch belongs to the first of KINDS that fits it."""
    narrow = text if text.isascii() else text.translate(_NARROW)
    taken = bytearray(len(text))
    kept = []
    for found in _candidates(narrow):
        if taken.find(1, found.start, found.end) < 0:
            taken[found.start : found.end] = b"\1" * (found.end - found.start)
            kept.append(found)
    return sorted((found for found in kept if found.kind in kinds), key=lambda found: found.start)


def _candidates(text: str) -> Iterator[Found]:
    has_number = _LONG_NUMBER.search(text)
    for kind, (pattern, canonical) in _FINDERS.items():
        if (kind in _NUMBERS and not has_number) or (kind == "email" and "@" not in text):
            continue
        for match in pattern.finditer(text):
            start, end = match.span(match.lastgroup or 0)
            if kind in _NUMBERS and _is_money(text, start, end):
                continue
            if value := canonical(text[start:end]):
                yield Found(kind, start, end, value)


def _is_money(text: str, start: int, end: int) -> bool:
    return bool(_MONEY_BEFORE.search(text, max(start - 5, 0), start) or _MONEY_AFTER.match(text, end))
