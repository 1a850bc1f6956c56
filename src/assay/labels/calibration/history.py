"""What a judge's rubric has been fitted to, by a person or by `assay tune`, so that those labels cannot flatter it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
from msgspec import Struct, structs

from assay.gate.index import merge_equal_groups, question_key
from assay.judges import Judge
from assay.judges.certificates.files import judge_file, read_file, write_file
from assay.judges.dependencies import dependencies_of
from assay.judges.rubric import Example
from assay.labels.calibration.gold import Gold
from assay.labels.calibration.measuring import Bench, Judged
from assay.records.digests import digest
from assay.records.text import fold


class RubricChange(Struct, frozen=True, omit_defaults=True):
    """What tuning adds to a rubric, and the pass mark if that moves."""

    guidelines: tuple[str, ...] = ()
    examples: tuple[Example, ...] = ()
    pass_at: int | float | None = None


class TuningAttempt(Struct, frozen=True):
    """A change that was put to the test. Its groups are known by digests, so the record holds no case's text."""

    inputs: str
    """A digest of the judge, the proposing model and the labels."""
    change: RubricChange
    wording_before: str
    wording_after: str
    settings_after: str
    learned_from: list[str]
    tested_on: list[str]


class _Shown(Struct, frozen=True):
    rubric: str
    wrong: dict[str, float]
    """The score that the judge wrongly gave each gold row, by the row's digest."""


def _settings(judge: Judge) -> object:
    return [judge.rubric, judge.spec.pass_at] if judge.spec.pass_at else judge.rubric


def settings_digest(judge: Judge) -> str:
    """Return a digest of what tuning can change: the rubric and the pass mark."""
    return digest(_settings(judge))


def wording_digest(judge: Judge) -> str:
    """Return a digest of the settings and of the files that a Python judge uses, since editing those is tuning too."""
    dependencies = dependencies_of(judge)
    return digest([_settings(judge), dependencies]) if dependencies else settings_digest(judge)


def group_names(rows: Sequence[Gold], variables: Sequence[str]) -> list[str]:
    """Name each row's group. Groups that ask the same questions get the same name."""
    names, groups = np.unique([gold.item.case.group for gold in rows], return_inverse=True)
    keys = [question_key(gold.item.case, variables, gold.item.answer.earlier_turns) for gold in rows]
    merged: list[str] = names[merge_equal_groups(groups, keys)].tolist()
    return merged


def grouped(rows: Sequence[Gold], variables: Sequence[str]) -> list[list[Gold]]:
    """Gather rows into their groups."""
    groups = defaultdict(list)
    for name, gold in zip(group_names(rows, variables), rows, strict=True):
        groups[name].append(gold)
    return list(groups.values())


def _question_marks(group: Iterable[Gold], variables: Sequence[str]) -> set[str]:
    marks = set()
    for gold in group:
        case, answer = gold.item.case, gold.item.answer
        asked = [fold(case.input) or answer.answer, [passage.text for passage in case.contexts], answer.earlier_turns]
        marks.add(digest([*asked, *map(case.get, variables)])[-12:])
    return marks


def _name_marks(group: Iterable[Gold]) -> set[str]:
    return {digest(gold.item.case.group_id)[-12:] for gold in group if gold.item.case.group_id}


def marks_of(group: Sequence[Gold], variables: Sequence[str]) -> set[str]:
    """Return the digests by which a group is recognised in a later file, where its rows may have other ids."""
    return _question_marks(group, variables) | _name_marks(group)


def is_marked(group: Sequence[Gold], variables: Sequence[str], marks: Collection[str]) -> bool:
    """Tell whether these marks hold the group's name, or every question that it asks."""
    named = any(mark in marks for mark in _name_marks(group))
    return named or all(mark in marks for mark in _question_marks(group, variables))


def tuning_attempts(bench: Bench) -> list[TuningAttempt]:
    """Read the changes to this judge that have been tested, the oldest first."""
    path = judge_file(bench.suite.folder, bench.name, "tuning")
    return read_file(path, list[TuningAttempt]) if path.exists() else []


def remember_attempt(bench: Bench, attempt: TuningAttempt) -> None:
    """Record that a change is about to be tested, which uses up the groups that test it."""
    write_file(judge_file(bench.suite.folder, bench.name, "tuning"), [*tuning_attempts(bench), attempt])


def with_tuned_rows_chosen(bench: Bench, rows: Sequence[Gold]) -> list[Gold]:
    """Mark as chosen the rows from which `assay tune` made this rubric, so that they never enter its error rates."""
    settings, variables = settings_digest(bench.judge), bench.suite.policy.variables
    marks = {mark for one in tuning_attempts(bench) if one.settings_after == settings for mark in one.learned_from}
    if not marks:
        return list(rows)
    tuned = {id(gold) for group in grouped(rows, variables) if is_marked(group, variables, marks) for gold in group}
    return [replace(gold, chosen=True) if id(gold) in tuned else gold for gold in rows]


def _shown(bench: Bench) -> list[_Shown]:
    path = judge_file(bench.suite.folder, bench.name, "shown")
    return read_file(path, list[_Shown]) if path.exists() else []


def remember_disagreements(bench: Bench, rows: Judged) -> None:
    """Record which rows were shown as disagreements under this rubric."""
    wrong = {gold.item.key: said.score for gold, said in rows if said.score is not None and said.score != gold.score}
    shown, history = _Shown(wording_digest(bench.judge), wrong), _shown(bench)
    if shown not in history:
        write_file(judge_file(bench.suite.folder, bench.name, "shown"), [*history, shown])


def without_credit_for_edits(bench: Bench, rows: Judged) -> Judged:
    """Put back each wrong verdict that had been shown before a person last edited the rubric.

    The rubric was fitted to those rows, so agreeing with them now says little about new answers. Admission counts
    each as still wrong, and a run's bounds allow for both readings. A change by `assay tune` is no such edit, since
    its model saw only the rows that `with_tuned_rows_chosen` sets aside.
    """
    wording = wording_digest(bench.judge)
    for attempt in reversed(tuning_attempts(bench)):
        if attempt.wording_after == wording:
            wording = attempt.wording_before
    earlier = takewhile(lambda shown: shown.rubric != wording, _shown(bench))
    wrong = {key: score for shown in earlier for key, score in shown.wrong.items()}
    return [
        (gold, structs.replace(result, score=wrong.get(gold.item.key, gold.score)))
        if result.score == gold.score
        else (gold, result)
        for gold, result in rows
    ]
