"""A finished run as a source of questions and items."""

from collections.abc import Sequence
from typing import NamedTuple

from assay.files.inputs import Row
from assay.labels.records import Item, Need
from assay.records.digests import digest
from assay.records.report import Manifest
from assay.records.results import Result, Side
from assay.report.view import finding_phrase
from assay.runs.book.questions import answers_to_read, result_at
from assay.runs.record import RunRecord


class Pick(NamedTuple):
    metric: str
    position: int
    side: Side
    need: Need | None = None
    probability: float | None = None


def subject_of(manifest: Manifest) -> str:
    """Return the digest of what a run compared. Runs that share it share their queue and their explanations."""
    return digest(
        [manifest.dataset, manifest.candidate, manifest.baseline, manifest.evidence, manifest.checks, manifest.rubrics]
    )


def items_of(record: RunRecord, picks: Sequence[Pick]) -> list[Item]:
    """Read the picked answers as items. A pick with nothing to read, such as a missing prediction, is left out."""
    rows = record.inputs.rows([pick.position for pick in picks])
    return [item for pick, row in zip(picks, rows, strict=True) if (item := _item(record, pick, row))]


def _item(record: RunRecord, pick: Pick, row: Row) -> Item | None:
    answers = answers_to_read(record, pick.metric, row, pick.side)
    if not answers:
        return None
    result = result_at(record, pick.metric, pick.position, pick.side) or Result()
    target = record.suite.get(pick.side)
    generator = target.get("generator") or target.get("model", {}).get("name") if isinstance(target, dict) else None
    score, finding = result.score, finding_phrase(result, 2000)
    return Item(pick.metric, row.case, answers, pick.side, pick.probability, pick.need, generator, score, finding)
