"""The words of a sheet. It is written in its maker's language, and read in either, whoever imports it.

They are a file format, so they are fixed here and do not follow the translations of messages.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from assay.files import cells
from assay.files.tables import column_key, read_rows
from assay.files.writing import write_rows
from assay.labels.records import INSUFFICIENT
from assay.records.errors import InputError
from assay.records.messages import language, t
from assay.records.text import fold

_COLUMNS = {
    "code": "条目码",
    "conversation": "之前的对话",
    "left_conversation": "左侧之前的对话",
    "right_conversation": "右侧之前的对话",
    "input": "问题",
    "answer": "回答",
    "left": "左侧回答",
    "right": "右侧回答",
    "recorded": "随回答记录的内容",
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
    INSUFFICIENT: ("证据不足", "insufficient", "insufficient evidence"),
    "minor": ("轻微",),
    "major": ("较重",),
    "severe": ("严重",),
}
_COLUMN_MEANT = {chinese: name for name, chinese in _COLUMNS.items()}
_WORD_MEANT = {spelling: word for word, spellings in _WORDS.items() for spelling in spellings}


def heading(column: str) -> str:
    return _COLUMNS[column] if language() == "zh" else column


def spelled(word: str) -> str:
    return _WORDS[word][0] if language() == "zh" and word in _WORDS else word


def word_meant(typed: str) -> str:
    """A label or a severity, whatever its language, letter case or full stop. The level 4.0 is 4."""
    word = fold(typed).rstrip(".。").removesuffix(".0")
    return cells.pass_or_fail(word) or _WORD_MEANT.get(word, word)


def write_sheet(path: Path, rows: Sequence[Mapping[str, str]], to_read: Sequence[str], to_fill: Sequence[str]) -> int:
    """A column to read is left out if it is empty in every row."""
    used = [name for name in to_read if any(row.get(name) for row in rows)]
    headed = ({heading(name): row.get(name, "") for name in used} for row in rows)
    return write_rows(path, headed, [heading(name) for name in (*used, *to_fill)])


def filled_rows(path: Path, columns: Collection[str], answer: str) -> Iterator[tuple[int, dict[str, str]]]:
    """The rows whose `answer` column is filled in, each with its line, under the English column names."""
    found = False
    for line, given in read_rows(path, {*columns, *(_COLUMNS[name] for name in columns)}):
        row: dict[str, str] = {}
        with on_line(path, line):
            for typed, cell in given.items():
                name = _COLUMN_MEANT.get(column_key(typed), column_key(typed))
                if cell is not None and (text := cells.name(cell)) and row.setdefault(name, text) != text:
                    raise InputError(t("The column '{name}' appears twice.", name=heading(name)))
        if answer in row:
            found = True
            yield line, row
    if not found:
        raise InputError(t("No row of this sheet has anything in a column '{name}'.", name=heading(answer)), path)


@contextmanager
def on_line(path: Path, line: int) -> Iterator[None]:
    try:
        yield
    except (InputError, ValueError) as error:
        raise InputError(str(error), path, line) from None
