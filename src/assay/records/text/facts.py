"""Finding a fact in an answer. Numbers count by value, and only whole."""

import re
from functools import lru_cache
from typing import NamedTuple

from assay.records.text import fold, normalise
from assay.records.text.numbers import CLOSE, OPEN, by_value
from assay.records.text.numerals import Numeral, numerals
from assay.records.text.spaced_numbers import with_usual_separators
from assay.records.text.visible import as_rendered

_NEARBY = 40
_MARKUP = r"(?i)[a-z]/|/[a-z]|[a-z]\.[a-z]{2}|@|~~|&#?\w+;"
_ONE = f"{OPEN}1{CLOSE}"


class _Fact(NamedTuple):
    text: str
    numerals: list[Numeral]
    valued: str
    ends_in_symbol: bool
    """Whether it ends in a short unit, which must not run on: `5 g` is not in `5 GB`."""
    is_markup: bool


@lru_cache(4096)
def _read(fact: str, case_sensitive: bool) -> _Fact:
    text = normalise(fact) if case_sensitive else fold(fact)
    ends_in_symbol = re.search(r"\d ?[a-zA-Z]{1,2}\Z", text) is not None
    return _Fact(text, numerals(text), by_value(fact, case_sensitive), ends_in_symbol, bool(re.search(_MARKUP, fact)))


def states(text: str, fact: str, case_sensitive: bool = False) -> bool:
    """Return whether the text states the fact. `三十天` states `30天`, but `130天` and `-30天` do not."""
    wanted = _read(fact if fact.isascii() else with_usual_separators(fact), case_sensitive)
    # A fact that is itself an address or markup is looked for in the text as it was written.
    text = text if wanted.is_markup else as_rendered(text)
    # Normalising ASCII changes only its spacing and case, so a fact that already stands in it will stay.
    if wanted.text and not wanted.numerals and text.isascii() and wanted.text in text:
        return True
    text = with_usual_separators(text) if wanted.numerals else text
    plain = normalise(text) if case_sensitive else fold(text)
    if not wanted.numerals:
        return bool(wanted.text) and wanted.text in plain
    at = plain.find(wanted.text)
    while at >= 0:
        if _stands_whole(plain, at, wanted):
            return True
        at = plain.find(wanted.text, at + 1)
    return _holds_value(text, wanted, case_sensitive)


def mentions(text: str, banned: str, case_sensitive: bool = False) -> bool:
    """Return whether the text holds something banned, by value or as any part of a longer word or number."""
    plain, written = (normalise(text), normalise(banned)) if case_sensitive else (fold(text), fold(banned))
    # Raised digits are normalised to a power, and must not hide the digits that they spell.
    if written in plain or written in plain.replace("^", ""):
        return True
    wanted = _read(with_usual_separators(banned), case_sensitive)
    return bool(wanted.numerals) and _holds_value(text, wanted._replace(ends_in_symbol=False), case_sensitive)


def _holds_value(text: str, wanted: _Fact, case_sensitive: bool) -> bool:
    if OPEN not in wanted.valued:
        return False
    valued = by_value(text, case_sensitive, articles=wanted.valued != _ONE)
    if wanted.ends_in_symbol and not wanted.valued.endswith(CLOSE):
        return re.search(re.escape(wanted.valued) + "(?![a-zA-Z])", valued) is not None
    return wanted.valued in valued


def _stands_whole(text: str, at: int, wanted: _Fact) -> bool:
    """Return whether the fact, written at this place, neither cuts a number nor makes one out of something else."""
    start = min(at, _NEARBY)
    end = start + len(wanted.text)
    around = text[at - start : at + len(wanted.text) + _NEARBY]
    if wanted.ends_in_symbol and re.match("[a-zA-Z]", around[end:]):
        return False
    found = numerals(around)
    for one in found:
        if one.start < start < one.end or one.start < end < one.end:
            return False
    # The dash of 3-5 is no sign, and "often" holds no ten.
    first, last = wanted.numerals[0], wanted.numerals[-1]
    if first.start == 0 and wanted.text[0].isascii() and all(one.start != start for one in found):
        return False
    return last.end < len(wanted.text) or not wanted.text[-1].isascii() or any(one.end == end for one in found)
