"""The cases on which a judge and people part, kept as a set to rerun after each edit of the rubric."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from assay.files.writing import write_rows
from assay.judges import Judge
from assay.labels.calibration.gold import Gold
from assay.labels.calibration.judging import Judged, label_of
from assay.records.results import Result
from assay.report.view import finding


class Disagreement(msgspec.Struct, frozen=True):
    id: str
    input: str
    answers: list[str]
    gold: str
    judge: str
    """Its label, or why it gave none."""
    reason: str
    severe: bool


def describe(gold: Gold, result: Result, judge: Judge) -> Disagreement:
    item = gold.item
    answers = [side.answer or "" for side in (item.answer, item.other) if side]
    said = label_of(result, judge.pairwise) or str(result.unknown)
    return Disagreement(item.case.id, item.case.input, answers, gold.label or "", said, finding(result), gold.severe)


def keep_disagreements(path: Path, source: Path, rows: Judged) -> Path | None:
    """Write them as gold rows marked `chosen`, which can be run again but never certify. Rerunning keeps the set."""
    if path.resolve() == source.resolve():
        return path
    # Each row that an earlier calibration wrote is a copy from a gold file. One added by hand lacks the mark.
    if not write_rows(path, _as_gold(rows), can_remake=lambda row: row.get("chosen") is True):
        path.unlink()
        return None
    return path


def _as_gold(rows: Judged) -> Iterator[dict[str, Any]]:
    for gold, result in rows:
        if result.score != gold.score:
            item = gold.item
            answers = (
                {"answer_a": item.answer.answer, "answer_b": item.other.answer}
                if item.other
                else {"answer": item.answer.answer}
            )
            marks = {
                "retrieved": item.answer.retrieved,
                "label": gold.label,
                "severe": gold.severe or None,
                "chosen": True,
            }
            row = msgspec.to_builtins(item.case) | answers | msgspec.to_builtins(marks)
            yield {key: value for key, value in row.items() if value is not None}
