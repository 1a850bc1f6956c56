"""A judge's last calibration, kept beside its report, and the disagreements in a task that follow from it."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec import Struct

from assay.files.writing import replacing
from assay.judges.certificates.files import judge_file
from assay.judges.certificates.model import Outcome
from assay.labels.calibration.measuring import Judged
from assay.labels.calibration.pages import calibration_page, next_steps
from assay.labels.calibration.results import Calibration
from assay.labels.gold import gold_id
from assay.labels.records import Item, Task
from assay.records.digests import digest
from assay.records.messages import Language, using_language
from assay.records.phrases import Wording
from assay.report.view import finding_phrase
from assay.runs.folder import DEFAULT_OUT
from assay.suite import Suite


class JudgeVerdict(Struct, frozen=True):
    """What a judge said about one item. The score is None if it gave no verdict."""

    score: float | None
    finding: Wording


class LastCalibration(Struct, frozen=True):
    """A calibration as the app shows it. Its page and next steps are kept in each language."""

    at: str
    outcome: Outcome
    labels: int
    identity: str
    pages: dict[str, Any]
    steps: dict[str, list[str]]
    verdicts: dict[str, JudgeVerdict]
    """By the gold row's id, from every calibration of this same judge."""


def report_folder(suite: Suite) -> Path:
    """Return the folder that calibrations are reported in by default."""
    return suite.folder / DEFAULT_OUT / "calibration"


def _path(folder: Path, judge: str) -> Path:
    return folder / judge_file(folder, judge, "last").name


def last_calibration(folder: Path, judge: str) -> LastCalibration | None:
    """Read a judge's last calibration from a report folder. One that is damaged is as good as none."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(_path(folder, judge).read_bytes(), type=LastCalibration)
    return None


def keep_calibration(folder: Path, found: Calibration, rows: Judged) -> None:
    """Keep a calibration as its judge's last."""
    certificate, pages, steps = found.certificate, {}, {}
    # The app has its own page of disagreements, so it needs no step that names their file.
    found = replace(found, disagreements_path=None)
    for reader in get_args(Language):
        with using_language(reader):
            pages[reader], steps[reader] = as_stored(calibration_page(found)), next_steps(found)
    identity, earlier = digest(certificate.identity), last_calibration(folder, certificate.judge)
    verdicts = earlier.verdicts if earlier and earlier.identity == identity else {}
    verdicts |= {gold.item.case.id: JudgeVerdict(result.score, finding_phrase(result)) for gold, result in rows}
    last = LastCalibration(certificate.issued_at, found.outcome, certificate.labels, identity, pages, steps, verdicts)
    with replacing(_path(folder, certificate.judge)) as scratch:
        scratch.write_bytes(msgspec.json.encode(last))


def as_stored(page: object) -> Any:
    """Turn a page into plain JSON values, which the templates show as they show the page."""
    return msgspec.to_builtins(page, enc_hook=lambda value: list(value) if isinstance(value, range) else str(value))


def verdicts_on(suite: Suite | None, task: Task, items: Iterable[tuple[int, Item]]) -> dict[int, JudgeVerdict]:
    """Return the judge's newest verdict on each item that it has seen, by position.

    That is the one in its last calibration, or else the one in the run that the task was drawn from.
    """
    judges = {question.judge for question in task.questions.values() if question.judge}
    lasts = {judge: last_calibration(report_folder(suite), judge) for judge in judges} if suite else {}
    found = {}
    for position, item in items:
        question = task.questions[item.metric]
        last = lasts.get(question.judge or "") if task.kind == "calibration" else None
        has_own = item.judge_score is not None or bool(item.judge_finding)
        verdict = last.verdicts.get(gold_id(item, question.rubric)) if last else None
        if verdict and last and not (has_own and last.at[:19] < task.created_at[:19]):
            found[position] = verdict
        elif has_own:
            found[position] = JudgeVerdict(item.judge_score, item.judge_finding)
    return found
