"""Drawing a labelling task for a judge, from a run or from a file of answers."""

import secrets
from collections.abc import Hashable, Iterable
from itertools import product
from pathlib import Path
from typing import get_args

from msgspec import structs

from assay.datasets.strata import draw, shuffle_key
from assay.files import cells
from assay.files.inputs import read_evidence, with_evidence
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.tables import column_key
from assay.gate.index import slice_names
from assay.labels.records import Item, Question, Task
from assay.labels.review.plan import Pick, items_of
from assay.labels.tasks import check_size, create_task, fill_from_book
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.results import Side
from assay.records.rows import Case, Prediction
from assay.runs.book.keeping import stored_record
from assay.runs.book.questions import question_of, result_at
from assay.runs.record import RunRecord
from assay.store import Store
from assay.suite import Suite

BY_VERDICT = "verdict"
DEFAULT_SIZE = 100


def draw_from_run(
    store: Store, run_id: str, judge: str, *, size: int = DEFAULT_SIZE, by: str | None = None, labellers: int = 2,
    person: str = "", suite: Suite | None = None,
) -> Task:  # fmt: skip
    """Draw a task from the answers that a judge was shown in a run. `by` is a column of the cases, or `verdict`."""
    seed = _seed(size)
    with stored_record(store, run_id) as record:
        metrics = [name for name, policy in record.policy.metrics.items() if policy.judge == judge]
        if not metrics:
            raise InputError(t("Unknown judge '{name}'. {hint}", name=judge, hint=suggestion(judge, record.judges)))
        drawn = draw(_judged_answers(record, metrics, by), size, seed, evenly=True)
        shuffled = sorted(drawn, key=lambda pick: shuffle_key(seed, 0, pick))
        picks = [pick._replace(probability=drawn[pick]) for pick in shuffled]
        items, questions = items_of(record, picks), {metric: question_of(record, metric) for metric in metrics}
    name = questions[metrics[0]].rubric.name or metrics[0]
    task = create_task(
        store, name, record.name, "calibration", questions, items, labellers=labellers, run_id=run_id, created_by=person
    )
    fill_from_book(store, task, suite.folder if suite else None)
    return task


def _seed(size: int) -> str:
    check_size(size)
    return secrets.token_hex(16)


def _strata(cases: Iterable[Case], by: str | None) -> list[Hashable]:
    strata: list[Hashable] = [tuple(slice_names(case, column_key(by))) if by else () for case in cases]
    if by and not any(strata):
        raise InputError(t("No case has a column '{name}'.", name=by))
    return strata


def _judged_answers(record: RunRecord, metrics: list[str], by: str | None) -> list[tuple[Pick, Hashable]]:
    strata = _strata(record.inputs.cases, by) if by not in (None, BY_VERDICT) else None
    found: dict[tuple[int, Side], tuple[Pick, Hashable]] = {}
    for metric, side, position in product(metrics, get_args(Side), range(len(record.inputs))):
        result = result_at(record, metric, position, side)
        if result and result.source == "judge":
            stratum = strata[position] if strata else result.score if by else None
            found.setdefault((position, side), (Pick(metric, position, side), stratum))
    return list(found.values())


def draw_from_file(
    store: Store, suite: Suite, judge: str, path: Path, *, size: int = DEFAULT_SIZE, by: str | None = None,
    labellers: int = 2, person: str = "",
) -> Task:  # fmt: skip
    """Draw a task from rows that hold a case and its `answer`, or its `answer_a` and `answer_b`."""
    seed, asked = _seed(size), suite.judge(judge)
    question = Question(asked.rubric, judge, asked.pairwise)
    # The file is read twice, so that memory holds only the rows that are drawn.
    strata = _strata((case for _, case in RowReader(CASE, Table(path))), by)
    drawn = draw(enumerate(strata), size, seed, evenly=True)
    evidence = read_evidence(suite.table(suite.spec.evidence)) if suite.spec.evidence else {}
    items = []
    for number, (line, case) in enumerate(RowReader(CASE, Table(path))):
        if number in drawn:
            answers = tuple(with_evidence(each, "retrieved", evidence) for each in _answers(case, question, path, line))
            generator = cells.name(case.extra["generator"]) if "generator" in case.extra else None
            probability = drawn[number] * (case.sampling_probability or 1)
            case = structs.replace(with_evidence(case, "contexts", evidence), sampling_probability=None)
            items.append(Item(judge, case, answers, sampling_probability=probability, generator=generator))
    secrets.SystemRandom().shuffle(items)
    name = question.rubric.name or judge
    task = create_task(
        store, name, suite.name, "calibration", {judge: question}, items, labellers=labellers, created_by=person
    )
    fill_from_book(store, task, suite.folder)
    return task


def _answers(case: Case, question: Question, path: Path, line: int) -> list[Prediction]:
    reader = RowReader(PREDICTION, Table(path))
    pair = [
        {
            "answer": case.get(f"answer_{side}"),
            "earlier_turns": case.get(f"earlier_turns_{side}") or case.get("earlier_turns"),
            "tool_calls": case.extra.get(f"tool_calls_{side}", case.get("tool_calls")),
        }
        for side in "ab"
    ]
    rows = pair if question.pairwise else [case.extra]
    answers = [reader.read({**row, "id": case.id}, line) for row in rows]
    if any(answer.answer is None for answer in answers):
        columns = "answer_a, answer_b" if question.pairwise else "answer"
        raise InputError(t("This row has nothing to label. It needs: {columns}.", columns=columns), path, line)
    return [
        Prediction(case.id, answer.answer, answer.retrieved, answer.tool_calls, earlier_turns=answer.earlier_turns)
        for answer in answers
    ]
