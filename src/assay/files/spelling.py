"""Telling a misspelt name from another name."""

import re
from functools import lru_cache

from assay.records.text import fold

_SHORTEST_WITH_A_SLIP = 5
# These are words of their own, though each is one letter from a field's name.
_OWN_WORDS = frozenset({"retriever", "terror"})


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """Give the one spelling of a column name: `Case ID`, `case-id` and `caseId` are all `case_id`."""
    return re.sub(r"[\s\-]+", "_", fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name)))


def letters(name: str) -> str:
    """Keep only a name's letters and digits, in lower case."""
    return re.sub(r"[\W_]+", "", fold(name))


def is_near(typed: str, meant: str) -> bool:
    """Say whether two names differ only in punctuation, in a plural, or by one slip of the keyboard.

    Names in a series, such as `tier1` and `tier2`, or `plan_a` and `plan_b`, are not near.
    """
    one, other = letters(typed), letters(meant)
    if re.findall(r"\d+|[+#]", typed) != re.findall(r"\d+|[+#]", meant) or not one or one in _OWN_WORDS:
        return False
    short, long = sorted((one, other), key=len)
    if short == long or (len(short) > 2 and long in (short + "s", short + "es", short.removesuffix("y") + "ies")):
        return True
    if len(long) < _SHORTEST_WITH_A_SLIP or len(long) - len(short) > 1 or not long.isascii():
        return False
    if any(re.search(r"(?:^|[\W_])[a-z](?:$|[\W_])", column_key(name)) for name in (typed, meant)):
        return False
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    # Among short words, one changed letter usually makes another word.
    return swapped or (len(long) > _SHORTEST_WITH_A_SLIP and short[at + 1 :] == long[at + 1 :])
