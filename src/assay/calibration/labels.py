"""Labels as people type them."""

import re
from contextlib import suppress
from typing import Any

from assay.files import cells
from assay.messages import t

_PASS = {"pass", "passed", "true", "yes", "y", "ok", "good", "correct", "1"} | {"通过", "合格", "正确", "是", "对"}
_FAIL = {"fail", "failed", "false", "no", "n", "bad", "incorrect", "wrong", "0"}
_FAIL |= {"不通过", "未通过", "不合格", "错误", "否", "错"}
_NONE = {"", "-", "abstain", "insufficient_evidence", "insufficient evidence", "unknown", "n/a", "na", "nan", "null"}
_NONE |= {"弃判", "证据不足", "#n/a", "#div/0", "#value", "#ref", "#num", "#name?", "inf", "infinity"}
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
    return "pass" if word in _PASS else "fail" if word in _FAIL else None


def label_name(label: str) -> str:
    """A label in the reader's language."""
    return {"pass": t("pass"), "fail": t("fail"), "tie": t("tie"), "unknown": t("unknown")}.get(label, label)
