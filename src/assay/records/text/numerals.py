"""Where each number stands in normalised text, and its value. Every text check reads numbers through this module."""

import re
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from math import gcd
from typing import Literal

from msgspec import Struct

from assay.records.lazy_patterns import lazy_pattern
from assay.records.text.landmarks import ENGLISH_SCALES, FIRST_WORDS, SCALE, SMALL, TENS, landmarks

Kind = Literal["number", "article", "name", "wording"]
"""An article is a lone "one" or 一. A name is an id or a version. Wording only looks like a number, as 千万 does."""


class Numeral(Struct, frozen=True, gc=False):
    """One number, from its sign to its last digit or scale word."""

    start: int
    end: int
    value: str
    """One text for equal values: `-1500.5` for `-1,500.50`. A name's value is the name."""
    kind: Kind = "number"
    before: str = ""
    after: str = ""
    """A symbol or unit that is written inside the number, as in `-$5`, `百分之五` and `三天半`."""


_DENOMINATORS = {"half": 2, "third": 3, "quarter": 4, "fifth": 5, "tenth": 10}
_USUAL_DENOMINATORS = (*range(2, 11), 16, 32, 64, 100, 1000)
_HAN_DIGITS = {
    digit: value
    for value, digits in enumerate("零〇 一壹 二两兩贰貳 三叁參 四肆 五伍 六陆陸 七柒 八捌 九玖".split())  # noqa: SIM905
    for digit in digits
}
_HAN_SCALES = dict(zip("十拾百佰千仟万萬亿億", (10**n for n in (1, 1, 2, 2, 3, 3, 4, 4, 8, 8)), strict=True))
_VALUES = _HAN_DIGITS | {word: n for n, word in enumerate(SMALL)} | {word: n * 10 for n, word in enumerate(TENS, 2)}
_SCALES = _HAN_SCALES | ENGLISH_SCALES | {"k": 1000, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9, "dozen": 12}

_ANY_CASE = re.ASCII | re.IGNORECASE
_HAN_DIGIT = f"[{''.join(_HAN_DIGITS)}]"
HAN_NUMERAL = f"[{''.join(_HAN_DIGITS)}{''.join(_HAN_SCALES)}]"
# 千克 and 百分点 are units.
_HAN_SCALE = r"(?:[十拾佰仟万萬亿億]|百(?!分)|千(?![克米瓦卡]))"
_HAN_WHOLE = rf"(?:{_HAN_DIGIT}(?!(?<=零)下)|{_HAN_SCALE}){{1,24}}"
_HAN = rf"{_HAN_WHOLE}(?:[点點]{_HAN_DIGIT}{{1,9}}(?![十刻分]){_HAN_SCALE}{{0,2}})?"
_HAN_UNIT = (
    "[天日周週年月个個秒元块塊角毛折倍次件张張人岁歲位名米克斤吨升度号號楼樓层層台条條项項份本页章期级种家笔箱瓶片粒晚%]"
    "|小[时時]|分[钟鐘]|公[里斤]|[千毫厘][克米升瓦]|工作日|自然[日月]|星期|[美欧港]元|英[镑里]|[摄华]氏度"
)
_DIGIT_WORD = f"(?:{'|'.join(SMALL[:10])})"
_UP_TO_99 = rf"(?:(?:{'|'.join(TENS)})(?:[ -]{_DIGIT_WORD}\b)?|{'|'.join(reversed(SMALL))})\b"
_DECIMAL = r"(?:[1-9]\d{0,2}(?:(?:,\d\d){1,3},\d{3}|(?:,\d{3}){1,12}|(?: \d{3}){0,4} 000)(?!,?\d)|\d+)(?:\.\d+)?"
_NUMERAL = lazy_pattern(
    # Most numbers are plain, and nothing after them could belong to them.
    rf"(?P<plain>(?:[1-9]\d*|0))(?=\Z|[.,](?!\d)|[%)]| (?![\dx×*]|and a half|{SCALE})"
    rf"|(?!{HAN_NUMERAL}|分之|.半|[多余]{_HAN_SCALE})[\u3000-\u9fff])"
    rf"|(?P<ratio>(?:(?P<units>\d{{1,9}}) )?(?P<top>\d{{1,4}})/(?P<bottom>\d{{1,4}})(?![/.]?\d)(?(units)(?<=/\d)|))"
    r"|(?P<power>(?:(?P<factor>\d{1,9}(?:\.\d{1,20})?) ?[x×*] ?(?=10\^))?"
    r"(?P<base>\d{1,4})\^(?P<to>[-+]?\d\d?)(?!\.?\d))"
    r"|(?P<name>\d+(?:\.\d+){2,}|\d+(?:-\d+){2,}|\d+(?:[/:^]\d+)+|\d+(?!e[-+]?\d{1,3}\b|x\d)[a-z]+\d[a-z\d]*"
    rf"|\d+[多余]{_HAN_SCALE}+|(?:{'|'.join(TENS)})-(?:first|second|third|[a-z]{{3,5}}th)\b)"
    rf"|(?P<part>(?:(?P<of>{_HAN_WHOLE}|[百千]|\d{{1,9}})分之)(?P<share>{_HAN}|\d{{1,9}}(?:\.\d{{1,9}})?))"
    rf"|(?P<digits>(?:{_DECIMAL}|\.\d+)(?:e[-+]?\d{{1,3}}\b|[ -]{SCALE}\b(?: {SCALE}\b)?|(?:k|bn|mn)\b"
    rf"|(?:{_HAN_SCALE}{{1,2}}(?:\d{{1,4}}(?![\d.年月])(?!,\d))?){{1,4}})?)"
    rf"|(?P<fraction>(?P<count>{_DIGIT_WORD})(?:-| (?!quarter))(?P<nth>{'|'.join(_DENOMINATORS)})s?\b(?![ -]part))"
    rf"|(?P<english>(?:{_UP_TO_99}|(?:half )?a(?= {SCALE}\b))(?: point(?: {_DIGIT_WORD}\b){{1,9}})?"
    rf"(?:[ -]{SCALE}\b(?:(?: and)? {_UP_TO_99})?){{0,6}})"
    rf"|(?P<han>{_HAN})",
    _ANY_CASE,
)
_CURRENCY = r"[$€£¥]|\b(?:usd|eur|gbp|cny|rmb) ?"
# A dash after a word or a number joins two things, as in X-5, 3-5 and 3天-5天.
_MINUS = lazy_pattern(
    r"(?:(?<![a-z\d%)\]°-])(?<![\d%] )(?<!\d[^ -~为是至到和或])(?<!\d[个小分公][月时钟里斤])-"
    r"|(?<!\d )(?<!or )\b(?:minus|negative) |(?<![正胜欺担抱辜背肩])[负負]|零下)"
    rf"(?P<symbol>{_CURRENCY})?\Z",
    _ANY_CASE,
)
_VERSIONED = lazy_pattern(
    r"(?:\b(?:version|ver\.?|release|section|chapter|clause|article|python|java|node(?:\.js)?|php|ruby|go|ios|macos"
    r"|android|ubuntu|windows|cuda|tls|django|api|sdk|firmware|v) |[a-z]-|版本号?[为是:]?|第|§ ?)\Z",
    _ANY_CASE,
)
_LAST_OF_A_SIGN = ("-", "$", "€", "£", "¥", "负", "負", "下", "us ", "ve ", "US ", "VE ", "D ", "R ", "P ", "Y ", "B ")
_HAN_CHARACTER = lazy_pattern(HAN_NUMERAL)
_FIRST_WORD = lazy_pattern(rf"\b(?:{'|'.join(FIRST_WORDS)})\b", _ANY_CASE)
_AFTER_A_CURRENCY = lazy_pattern(rf"(?:{_CURRENCY})\Z", _ANY_CASE)
_REST_OF_NAME = lazy_pattern(r"[a-z\d]*(?:\.\d+)*", _ANY_CASE)
_HALF = lazy_pattern(r" and a half\b|([个個天年岁歲米斤])半", _ANY_CASE)
_MILLIONS = lazy_pattern(r"[mb]\b", _ANY_CASE)
# The first numeral of 统一三天 or 周五三点 belongs to the word before it.
_ENDS_A_WORD = lazy_pattern(rf"(?<=[统統唯周週期拜]){_HAN_DIGIT}{{2}}")
_VAGUE = lazy_pattern(r"(?:[几幾]|(?<![人天次件总總])[数數])\Z")
_UNIT_IN_CHINESE = lazy_pattern(f"[多余]?(?:{_HAN_UNIT})")
_REST_OF_RANGE = lazy_pattern(f"[到至~-]{_HAN_WHOLE}(?:{_HAN_UNIT})")


def numerals(text: str) -> list[Numeral]:
    """Find every number in normalised text, in order."""
    marks = landmarks(text)
    starts = marks.digits
    if marks.number_words:
        starts = sorted(starts + [start for start in marks.number_words if _FIRST_WORD.match(text, start)])
    if not text.isascii():
        starts = sorted([*starts, *map(re.Match.start, _HAN_CHARACTER.finditer(text))])
    found: list[Numeral] = []
    position = 0
    for start in starts:
        if start >= position and (numeral := _numeral_at(text, start, position)):
            found.append(numeral)
            position = numeral.end
    return found


def _numeral_at(text: str, start: int, earliest: int) -> Numeral | None:
    """Read the number that has its first digit or word here, and that starts no sooner than `earliest`."""
    previous = text[start - 1] if start > earliest else ""
    if previous not in " " and previous.isascii() and text[start].isdecimal():
        if previous == "." and not re.match(r"[\w.)\]]", text[start - 2 : start - 1]):
            start -= 1
        elif previous.isalpha() and not _AFTER_A_CURRENCY.search(text, max(start - 4, 0), start):
            return _name_around(text, start, earliest)
    if not (match := _NUMERAL.match(text, start)):
        return None
    end, form = match.end(), match.lastgroup
    value, before, after = match[0], "", ""
    kind: Kind = "number"
    if form != "plain":
        value, kind, end, after = _read(match)
        if form == "han" and kind == "name" and _VAGUE.search(text, max(start - 1, earliest), start):
            return Numeral(start - 1, end, text[start - 1 : end], kind)
    signable = kind != "wording" and (
        text.endswith(_LAST_OF_A_SIGN, 0, start) or (previous.isascii() and previous.isalpha())
    )
    sign = _MINUS.search(text, max(start - 13, earliest), start) if signable else None
    if sign and kind != "name" and not (sign[0] == "-" and form in ("han", "english")):
        start, before, kind = sign.start(), sign["symbol"] or "", "number"
        value = value if value == "0" else f"-{value}"
    return Numeral(start, end, value, kind, before, after)


def _name_around(text: str, digit: int, earliest: int) -> Numeral:
    """Read an id such as `A7` or `v2.1`, given the place of its first digit."""
    start = digit
    while start > earliest and text[start - 1].isascii() and text[start - 1].isalpha():
        start -= 1
    rest = _REST_OF_NAME.match(text, digit)
    end = rest.end() if rest else digit + 1
    return Numeral(start, end, text[start:end], "name")


def _read(match: re.Match[str]) -> tuple[str, Kind, int, str]:
    """Return the value and kind of a number, its end, and any unit that it took in."""
    text, written, form, (start, end) = match.string, match[0].lower(), match.lastgroup, match.span()
    if form == "name" or (len(written) > 2 and written[0] == "0" and written.isdecimal()):
        return written, "name", end, ""
    if form == "ratio":
        top, bottom = int(match["top"]), int(match["bottom"])
        # 24/7, 2/4 and 12/25 are more often a name, a score or a date than a fraction.
        if not 0 < top < bottom or gcd(top, bottom) > 1 or bottom not in _USUAL_DENOMINATORS:
            return written, "name", end, ""
        return _quotient(Decimal(int(match["units"] or 0) * bottom + top), bottom), "number", end, ""
    if form == "power":
        if not int(match["base"]):
            return written, "name", end, ""
        return _text(Decimal(match["factor"] or 1) * Decimal(match["base"]) ** int(match["to"])), "number", end, ""
    if form == "fraction":
        return _quotient(value_of(match["count"]), _DENOMINATORS[match["nth"].lower()]), "number", end, ""
    if form == "part":
        if match["of"] == "百":
            return _text(value_of(match["share"])), "number", end, "%"
        return _quotient(value_of(match["share"]), int(value_of(match["of"]))), "number", end, ""
    if form == "digits" and "." in written and _VERSIONED.search(text, max(start - 10, 0), start):
        return written, "name", end, ""
    if form == "digits" and _MILLIONS.match(text, end) and _AFTER_A_CURRENCY.search(text, max(start - 4, 0), start):
        written, end = written + text[end].lower(), end + 1
    if form == "han" and _ENDS_A_WORD.match(text, start):
        return written[0], "wording", start + 1, ""
    if len(written) > 200:
        return written, "name", end, ""
    if half := _HALF.match(text, end):
        return _text(value_of(written) + Decimal("0.5")), "number", half.end(), half[1] or ""
    kind: Kind = "article" if written in ("one", "一") and written != text.strip(".。")[:4].lower() else "number"
    if form == "han" and not _is_counted(match):
        kind = "wording"
    elif form == "han" and _is_estimate(match):
        return written, "name", end, ""
    return _value_as_text(written), kind, end, ""


@lru_cache(4096)
def _value_as_text(written: str) -> str:
    return _text(value_of(written))


def _is_estimate(match: re.Match[str]) -> bool:
    """Return whether Chinese numerals give no one value, as in 两三天 and 几十天. 八五折 is exactly 85."""
    text, (start, end) = match.string, match.span()
    two_digits = end - start == 2 and all(digit in _HAN_DIGITS for digit in match[0])
    return (two_digits and not text.startswith("折", end)) or bool(_VAGUE.search(text, max(start - 1, 0), start))


def _is_counted(match: re.Match[str]) -> bool:
    """Return whether Chinese numerals are a number. They are also parts of words, such as 一般, 十分 and 千万."""
    text, written = match.string, match[0]
    if written[0] in "万萬亿億" or written == "千万":
        return False
    if len(written) > 1 and written[0] not in "百千" and not _HAN_DIGITS.keys() >= set(written):
        return True
    if written == text.strip(".。") or text.endswith(("第", "零下"), 0, match.start()):
        return True
    return bool(_UNIT_IN_CHINESE.match(text, match.end()) or _REST_OF_RANGE.match(text, match.end(), match.end() + 12))


def _text(value: Decimal) -> str:
    digits = f"{value:f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _quotient(top: Decimal, bottom: int) -> str:
    ends = bottom and 10**12 % bottom == 0
    return _text(top / bottom) if ends else f"{_text(top)}/{bottom}"


@lru_cache(4096)
def value_of(written: str) -> Decimal:
    """Return the value of one unsigned number, in digits, English words or Chinese numerals."""
    written = written.lower().replace(",", "")
    if written[-1].isdigit() and written.isascii():
        return Decimal(written.replace(" ", ""))
    if written.startswith("half "):
        return value_of(written.removeprefix("half ")) / 2
    if all(digit in _HAN_DIGITS for digit in written):
        return Decimal("".join(str(_HAN_DIGITS[digit]) for digit in written))
    parts = re.findall(r"[\d.]+|[a-z]+|[^\s-]", re.sub(r" (?=\d)", "", written))
    if point := next((at for at, part in enumerate(parts) if part in ("点", "點", "point")), None):
        rest = parts[point + 1 :]
        count = next((at for at, part in enumerate(rest) if part in _SCALES), len(rest))
        decimals = "".join(str(_VALUES[part]) for part in rest[:count])
        parts = [f"{int(_sum_of(parts[:point]))}.{decimals}", *rest[count:]]
    return _sum_of(parts)


def _sum_of(parts: list[str]) -> Decimal:
    terms: list[Decimal] = []
    for previous, part in pairwise(["", *parts]):
        if scale := _SCALES.get(part):
            below = terms.pop() if previous[-1:].isdigit() else Decimal(0)
            while terms and terms[-1] < scale:
                below += terms.pop()
            terms.append((below if below or previous[-1:].isdigit() else Decimal(1)) * scale)
        elif part in _VALUES or part[-1].isdigit():
            terms.append(Decimal(_VALUES.get(part, part)))
    # 三千五 and 3千5 are 3500.
    if len(parts) > 1 and parts[-2] in _HAN_SCALES and len(parts[-1]) == 1 and parts[-1] not in _SCALES:
        terms[-1] *= _SCALES[parts[-2]] // 10
    return sum(terms, Decimal(0))
