"""The one list of words for labels, which sheets, gold files and `agreement` all read, and a sheet's headings.

The words are a file format, so they are read in either language and do not follow the translations of messages.
Everyday words for a verdict, such as `yes`, are in `cells.pass_or_fail`, because a check may return them too.
"""

import re
from contextlib import suppress
from typing import Any

from assay.files import cells
from assay.files.tables import column_key
from assay.records.messages import language, t

NUMBER = re.compile(r"-?\d+[.,]?\d*(?:e[-+]\d\d?)?")
COLUMNS = {
    "code": "条目码",
    "conversation": "之前的对话",
    "left_conversation": "左侧之前的对话",
    "right_conversation": "右侧之前的对话",
    "input": "问题",
    "answer": "回答",
    "left": "左侧回答",
    "right": "右侧回答",
    "recorded": "随回答记录的内容",
    "left_recorded": "左侧随回答记录的内容",
    "right_recorded": "右侧随回答记录的内容",
    "evidence": "证据",
    "left_evidence": "左侧证据",
    "right_evidence": "右侧证据",
    "reference": "参考答案",
    "expected": "用例的预期",
    "disagreement": "分歧",
    "rubric": "评分标准",
    "choices": "可选标签",
    "label": "标签",
    "rule": "规则",
    "claim": "断言",
    "evidence_quote": "证据引文",
    "severity": "严重程度",
    "reason": "理由",
    "id": "编号",
    "baseline": "基线回答",
    "candidate": "候选回答",
    "explanation": "说明",
    "person": "填写人",
}
# The first spelling is the one that a Chinese sheet offers.
_WORDS = {
    "pass": ("通过",),
    "fail": ("不通过",),
    "left": ("左", "左侧", "左边", "左侧回答"),
    "right": ("右", "右侧", "右边", "右侧回答"),
    "tie": ("持平", "平", "平局"),
    "insufficient_evidence": ("证据不足", "弃判", "insufficient", "insufficient evidence", "abstain", "unknown"),
    "minor": ("轻微",),
    "major": ("较重",),
    "severe": ("严重",),
}
_NO_LABEL = {"", "-", "n/a", "#n/a", "na", "nan", "null", "inf", "infinity", "insufficient_evidence"}
_NO_LABEL |= {error.rstrip("!") for error in cells.SHEET_ERRORS}
_COLUMN_MEANT = {chinese: name for name, chinese in COLUMNS.items()}
_WORD_MEANT = {spelling: word for word, spellings in _WORDS.items() for spelling in spellings}


def heading(column: str) -> str:
    """Return a column's heading in the reader's language."""
    return COLUMNS[column] if language() == "zh" else column


def column_meant(typed: str) -> str:
    """Return the English name of a column from its heading in either language."""
    return _COLUMN_MEANT.get(column_key(typed), column_key(typed))


def spelled(word: str) -> str:
    """Return a label or a severity as a sheet in the reader's language offers it."""
    return _WORDS[word][0] if language() == "zh" and word in _WORDS else word


def label_name(label: str) -> str:
    """Return a label as a page in the reader's language shows it."""
    return {"pass": t("pass"), "fail": t("fail"), "tie": t("tie"), "unknown": t("unknown")}.get(label) or spelled(label)


def word_meant(typed: Any) -> str:
    """Return one spelling for a label or a severity, whatever its language, case or full stop. The level 4.0 is 4."""
    word = cells.comparable(typed).rstrip(".。!")
    if NUMBER.fullmatch(word):
        with suppress(ValueError):
            word = cells.comparable(cells.number(word))
    return _WORD_MEANT.get(word, word)


def label_word(value: Any) -> str | None:
    """Return the label in a cell, or None if the cell is blank or its labeller could not decide."""
    word = "" if value is None else word_meant(value)
    return None if word in _NO_LABEL else word


def pair_word(word: str) -> str:
    """Return what a word means as the label of a pair. Elsewhere these words may be a rubric's own categories."""
    return "tie" if word in ("一样", "差不多") else word


def pass_or_fail(word: str) -> str | None:
    """Return what a word means on a scale of only pass and fail, where 1 and 0 are not levels."""
    return {"1": "pass", "0": "fail"}.get(word) or cells.pass_or_fail(word)
