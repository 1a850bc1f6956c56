"""Whether the numbers, dates and times that an answer states are in its evidence."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from msgspec import structs

from assay.records.lazy_patterns import lazy_pattern
from assay.records.text import normalise
from assay.records.text.dates import Day, Moment, moments
from assay.records.text.numbers import may_be_negative, outside, unit_of
from assay.records.text.numerals import Numeral, numerals
from assay.records.text.spaced_numbers import with_usual_separators

_SHORT = 200
# A Chinese numeral that is a whole text counts as a number, so a very short sentence is not read alone.
_FRAGMENT = 12
# No number, date or unit runs across one of these, or across a Chinese full stop.
_SENTENCE_END = lazy_pattern(r"\. (?=[A-Z][a-z])")


class Quantities(NamedTuple):
    """What one text states."""

    text: str
    moments: list[Moment]
    numbers: dict[str, list[Numeral]]
    """By their value without its sign."""


def quantities(text: str, articles: bool = False) -> Quantities:
    """Read a text's numbers, dates and times. A lone "one" or 一 is mostly an article, and needs `articles`."""
    text = normalise(text)
    found = numerals(text)
    times = moments(text) if found else []
    numbers: dict[str, list[Numeral]] = {}
    for numeral in outside(found, times):
        if numeral.kind != "wording" and (articles or numeral.kind != "article"):
            numbers.setdefault(numeral.value.lstrip("-").lower(), []).append(numeral)
    return Quantities(text, times, numbers)


@lru_cache(1024)
def _evidence(text: str) -> Quantities:
    """Read a source. It also holds the parts of its ids, its years and its whole hours, as names."""
    held = quantities(text, articles=True)
    parts = [part for value, found in held.numbers.items() if found[0].kind == "name" for part in _parts(value)]
    for moment in held.moments:
        if moment.time.endswith(":00"):
            parts += _hours(moment, held.text)
        for year in {str(year) for year, _, _ in moment.days if year}:
            held.numbers.setdefault(year, []).append(Numeral(0, 0, year))
    for part in parts:
        held.numbers.setdefault(part, []).append(Numeral(0, 0, part, "name"))
    return held


def unsupported(answer: str, sources: Sequence[str]) -> list[str]:
    """Return, as they are written, the answer's numbers, dates and times that none of the sources holds."""
    stated, sources = quantities(with_usual_separators(answer)), list(map(with_usual_separators, sources))
    text = stated.text
    stray = [text[one.start : one.end] for one in stated.moments if not _holds_moment(sources, one, text)]
    for value, found in stated.numbers.items():
        for numeral in found:
            if not _holds_number(sources, value, numeral, text):
                known = any(value in _evidence(source).numbers for source in sources)
                stray.append(
                    unit_of(text, numeral.start, numeral.end)[1] if known else text[numeral.start : numeral.end]
                )
    return list(dict.fromkeys(stray))


def _parts(name: str) -> list[str]:
    """Return the numbers in an id such as `iPhone15`, `v2.1` or `400-123-4567`. A ratio or a version has none."""
    return re.findall(r"\d+(?:\.\d+)*", name) if re.search("[a-z-]", name) else []


def _hours(moment: Moment, text: str) -> list[str]:
    return [moment.time.partition(":")[0], *re.findall(r"[1-9]\d?", text[moment.start : moment.end])]


def _likeliest_first(sources: Sequence[str], written: str) -> Iterator[str]:
    """Yield the sentences that hold a number as it is written, then every source. Most numbers are copied."""
    for source in sources:
        if len(source) > _SHORT and written in source:
            yield from (sentence for sentence in _sentences(source) if written in sentence)
    yield from sources


@lru_cache(64)
def _sentences(source: str) -> list[str]:
    found = (sentence for part in source.split("。") for sentence in _SENTENCE_END.split(part))
    return [sentence for sentence in found if len(sentence) > _FRAGMENT]


def _holds_number(sources: Sequence[str], value: str, numeral: Numeral, text: str) -> bool:
    written = text[numeral.start : numeral.end]
    for source in _likeliest_first(sources, written):
        held = _evidence(source)
        for other in held.numbers.get(value, ()):
            if _agree(numeral, text, other, held.text):
                return True
    if numeral.kind != "name":
        # "3.10" stands in the evidence as a version, or "007" as an id.
        return written != value and _holds_number(sources, written, structs.replace(numeral, value=written), text)
    # The evidence may write "iPhone 15" for "iPhone15", or "3.10" without the word that makes it a version.
    parts = _parts(value) if re.search("[a-z]", value) else [value]
    return bool(parts) and all(any(_has_written(_evidence(source), part) for source in sources) for part in parts)


def _has_written(held: Quantities, digits: str) -> bool:
    values = (digits, digits.rstrip("0").rstrip("."))
    return any(held.text[one.start : one.end] == digits for value in values for one in held.numbers.get(value, ()))


def _agree(ours: Numeral, our_text: str, theirs: Numeral, their_text: str) -> bool:
    """A sign or a unit that either side leaves open is no disagreement."""
    if ours.value[0] != theirs.value[0] and "-" in (ours.value[0], theirs.value[0]):
        unsigned, text = (theirs, their_text) if ours.value[0] == "-" else (ours, our_text)
        if not may_be_negative(text, unsigned.start, unsigned.end):
            return False
    unit = _unit(ours, our_text)
    return unit is None or _unit(theirs, their_text) in (None, unit)


def _unit(numeral: Numeral, text: str) -> str | None:
    if numeral.kind == "name":
        return "name"
    if numeral.before or numeral.after:
        written = f"{numeral.before}0{numeral.after}{text[numeral.end : numeral.end + 20]}"
        return unit_of(written, len(numeral.before), len(numeral.before) + 1)[0]
    return unit_of(text, numeral.start, numeral.end)[0] if numeral.end else "year"


def _holds_moment(sources: Sequence[str], moment: Moment, text: str) -> bool:
    likeliest = next(_likeliest_first(sources, text[moment.start : moment.end]), "")
    return _is_held(moment, text, [_evidence(likeliest)]) or _is_held(moment, text, list(map(_evidence, sources)))


def _is_held(moment: Moment, text: str, held: Sequence[Quantities]) -> bool:
    if moment.days:
        days = [day for source in held for other in source.moments for day in other.days]
        return any(_holds_day(days, day, held) for day in moment.days)
    if any(other.time == moment.time for source in held for other in source.moments):
        return True
    return moment.time.endswith(":00") and any(_bare_hours(held, _hours(moment, text)))


def _bare_hours(held: Sequence[Quantities], hours: list[str]) -> Iterator[bool]:
    """Evidence such as "open from 9 to 5" gives an hour as a number with no unit."""
    for source in held:
        for hour in hours:
            yield any(_unit(numeral, source.text) is None for numeral in source.numbers.get(hour, ()))


def _holds_day(days: Sequence[Day], stated: Day, held: Sequence[Quantities]) -> bool:
    """The evidence may be more exact than the answer, and may give the year apart from the day."""
    year, month, day = stated
    return any(
        month == held_month
        and day in (None, held_day)
        and (year in (None, held_year) or (held_year is None and any(str(year) in one.numbers for one in held)))
        for held_year, held_month, held_day in days
    )
