"""The places in a text where a number or a date can start.

Trying a large pattern at these few places is many times quicker than searching the whole text with it.
"""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby

from msgspec import Struct

from assay.records.lazy_patterns import lazy_pattern

SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen "
    "eighteen nineteen"
).split()
TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
ENGLISH_SCALES = {"hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9, "trillion": 10**12}
SCALE = f"(?:{'|'.join(ENGLISH_SCALES)}|dozen)"
FIRST_WORDS = [*SMALL, *TENS, f"a(?= {SCALE})", f"half(?= a {SCALE})"]
"""Patterns for the words that can open a number."""
MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
MONTH_NAMES = [*MONTHS, *(name[:3] for name in MONTHS), "sept"]

_MONTH_WORDS = frozenset(name.encode() for name in MONTH_NAMES)
_LOWER_LETTERS = bytes(byte | 32 if chr(byte).isalpha() and byte < 128 else 32 for byte in range(256))
_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_ZEROS = lazy_pattern(b"0")


def _by_first_letter(words: Iterable[str]) -> str:
    """Write a choice of words so that one letter rules out most of them."""
    groups = groupby(sorted(words), key=lambda word: word[0])
    return "|".join(f"{letter}(?:{'|'.join(word[1:] for word in group)})" for letter, group in groups)


_WORDS = lazy_pattern(f" ({_by_first_letter([*FIRST_WORDS, *MONTH_NAMES])})(?= )".encode())


class Landmarks(Struct, gc=False):
    """Positions in a text, each list in order."""

    digits: list[int]
    number_words: list[int]
    months: list[int]


@lru_cache(1)
def landmarks(text: str) -> Landmarks:
    """Find a text's digits, and the starts of its English number words and month names in any letter case."""
    # Each character becomes one byte, so positions stay the same.
    narrow = text.encode("ascii", "replace")
    found = Landmarks(list(map(re.Match.start, _ZEROS.finditer(narrow.translate(_DIGITS_AS_ZERO)))), [], [])
    letters = narrow.translate(_LOWER_LETTERS)
    if not letters.isspace():
        for word in _WORDS.finditer(b" %s " % letters):
            (found.months if word[1] in _MONTH_WORDS else found.number_words).append(word.start())
    return found
