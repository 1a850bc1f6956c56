"""A rubric that was edited after its disagreements were read gets no credit for them.

It was fitted to those rows, so agreeing with them now says little about new answers. Admission counts each as still
wrong, and a run's bounds allow for both readings. So a small edit of a good rubric needs no new labels.
"""

from itertools import takewhile
from pathlib import Path

from msgspec import Struct, structs

from assay.judges.certificates.files import judge_file, read_file, write_file
from assay.judges.dependencies import dependencies_of
from assay.labels.calibration.judging import Bench, Judged
from assay.records.digests import digest


class _Shown(Struct, frozen=True):
    rubric: str
    wrong: dict[str, float]
    """By the digest of a gold row, the score that the judge wrongly gave it."""


def _path(bench: Bench) -> Path:
    return judge_file(bench.suite.folder, bench.name, "shown")


def _history(bench: Bench) -> list[_Shown]:
    return read_file(_path(bench), list[_Shown]) if _path(bench).exists() else []


def _wording(bench: Bench) -> str:
    """A Python judge can keep its prompt in a file of its own, and an edit there is tuning too."""
    dependencies = dependencies_of(bench.judge)
    return digest([bench.judge.rubric, dependencies] if dependencies else bench.judge.rubric)


def remember_disagreements(bench: Bench, rows: Judged) -> None:
    wrong = {gold.item.key: score for gold, result in rows if (score := result.score) not in (None, gold.score)}
    shown, history = _Shown(_wording(bench), wrong), _history(bench)
    if shown not in history:
        write_file(_path(bench), [*history, shown])


def without_tuning(bench: Bench, rows: Judged) -> Judged:
    """The rows, with each wrong verdict put back that had been shown before this rubric was first tried."""
    rubric = _wording(bench)
    earlier = takewhile(lambda shown: shown.rubric != rubric, _history(bench))
    wrong = {key: score for shown in earlier for key, score in shown.wrong.items()}
    return [
        (gold, structs.replace(result, score=wrong.get(gold.item.key, gold.score)))
        if result.score == gold.score
        else (gold, result)
        for gold, result in rows
    ]
