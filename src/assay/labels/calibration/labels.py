"""Labels as people type them."""

import re
from contextlib import suppress
from typing import Any

from assay.files import cells
from assay.records.messages import t

_NONE = {"", "-", "abstain", "insufficient_evidence", "insufficient evidence", "unknown", "弃判", "证据不足"}
_NONE |= {"n/a", "#n/a", "na", "nan", "null", "inf", "infinity", *(error.rstrip("!") for error in cells.SHEET_ERRORS)}
NUMBER = re.compile(r"-?\d+[.,]?\d*(?:e[-+]\d\d?)?")
PAIR_SCORES = {"a": 1.0, "tie": 0.0, "b": -1.0}


def label_word(value: Any) -> str | None:
    """One spelling for a label; None where none was given."""
    word = "" if value is None else cells.comparable(value).rstrip(".。!")
    if NUMBER.fullmatch(word):
        with suppress(ValueError):
            word = cells.comparable(cells.number(word))
    return None if word in _NONE else "tie" if word in ("平", "平局") else word


def pass_or_fail(word: str) -> str | None:
    return {"1": "pass", "0": "fail"}.get(word) or cells.pass_or_fail(word)


def label_name(label: str) -> str:
    """A label in the reader's language."""
    return {"pass": t("pass"), "fail": t("fail"), "tie": t("tie"), "unknown": t("unknown")}.get(label, label)
