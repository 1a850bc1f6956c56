"""A finished run as a source of questions and items."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from assay.checks.apply import narrow, unusable
from assay.files.inputs import Row
from assay.files.tables import column_key
from assay.judges.rubric import Rubric
from assay.manifest import digest
from assay.messages import t
from assay.records.report import Manifest
from assay.records.results import Result, Side
from assay.records.rows import Prediction
from assay.report.view import finding
from assay.review.records import Item, Need, Question
from assay.runs.reading import load_record
from assay.runs.record import RunRecord
from assay.store import Store
from assay.store.runs import restore_run

# An item shows one row, so a label cannot stand in for a check that read others.
_ACROSS_ROWS = ("pass_at_k", "pass_all_k", "diversity", "task_success")
_ACROSS_TURNS = ("idempotent", "final_state")
_COLUMNS_READ = {
    "latency": ("latency_ms",),
    "cost": ("cost", "usage"),
    "final_state": ("expected_state", "state"),
    "no_leak": ("canary",),
    "no_personal_data": ("own_data",),
    "own_tenant": ("tenant",),
    "no_forbidden_tools": ("forbidden_tools",),
    "no_injection": ("injection_marker",),
}


class Pick(NamedTuple):
    metric: str
    position: int
    side: Side
    need: Need | None = None
    probability: float | None = None


@contextmanager
def stored_record(store: Store, run_id: str) -> Iterator[RunRecord]:
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        restore_run(store, run_id, Path(folder))
        yield load_record(Path(folder))


def subject_of(manifest: Manifest) -> str:
    """What people's labels are about. Another commit or certificate does not change it, so they carry over."""
    return digest(
        [manifest.dataset, manifest.candidate, manifest.baseline, manifest.evidence, manifest.checks, manifest.rubrics]
    )


def question_of(record: RunRecord, metric: str) -> Question:
    policy = record.policy.metrics[metric]
    if policy.judge:
        return Question(msgspec.convert(record.rubrics[policy.judge], Rubric), policy.judge, policy.pairwise)
    given = record.suite.get("metrics", {}).get(metric, {})
    shown = ", ".join(f"{key}: {value}" for key, value in given.items())
    rubric = Rubric(t("The answer meets the check '{name}' ({options}).", name=metric, options=shown))
    return Question(rubric, failing=policy.worst, passing=policy.best, reads=_columns_read(given))


def _columns_read(options: Mapping[str, Any]) -> tuple[str, ...]:
    if column := options.get("column"):
        return (column_key(str(column)),)
    return ("first_token_ms",) if options.get("first_token") else _COLUMNS_READ.get(options.get("check", ""), ())


def result_at(record: RunRecord, metric: str, position: int, side: Side) -> Result | None:
    results: list[Result | None] | None = getattr(record.columns[metric], side)
    return results[position] if results else None


def items_of(record: RunRecord, picks: Sequence[Pick]) -> list[Item]:
    """A pick with no answer to read, such as a missing prediction, is left out."""
    rows = record.inputs.rows([pick.position for pick in picks])
    return [item for pick, row in zip(picks, rows, strict=True) if (item := _item(record, pick, row))]


def _item(record: RunRecord, pick: Pick, row: Row) -> Item | None:
    given = record.suite.get("metrics", {}).get(pick.metric, {})
    if given.get("check") in _ACROSS_ROWS or (given.get("check") in _ACROSS_TURNS and row.case.conversation_id):
        return None
    field = given.get("field")
    pairwise = record.policy.metrics[pick.metric].pairwise
    answers: list[Prediction] = []
    for answer in (row.candidate, row.baseline) if pairwise else (getattr(row, pick.side),):
        if answer is None or unusable(answer):
            return None
        narrowed = narrow(answer, field) if field else answer
        answers.append(narrowed if isinstance(narrowed, Prediction) else answer)
    result = result_at(record, pick.metric, pick.position, pick.side) or Result()
    target = record.suite.get(pick.side)
    generator = target.get("generator") or target.get("model", {}).get("name") if isinstance(target, dict) else None
    return Item(
        pick.metric,
        row.case,
        tuple(answers),
        pick.side,
        pick.probability,
        pick.need,
        generator,
        result.score,
        finding(result, 2000),
    )
