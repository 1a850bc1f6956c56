"""The review of a run in the store: its queue, its explanations, and deciding again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec import structs
from sqlalchemy import Row, select

from assay.errors import InputError
from assay.manifest import digest
from assay.messages import t
from assay.records.qualification import Qualification
from assay.records.results import Review
from assay.review.explanations import read_explanations
from assay.review.plan import plan_review
from assay.review.records import Item, Task
from assay.review.rulings import merge_rulings, pick_up_certificates, publish_review
from assay.review.runs import question_of, stored_record, subject_of
from assay.review.tasks import NotFoundError, create_task, find_task, read_items, task_outcomes, task_progress
from assay.runs.folder import Run
from assay.store import Store
from assay.store.tables.labelling import review_queues
from assay.store.tables.runs import runs
from assay.suite import Suite


def find_run(store: Store, run_id: str) -> Row[Any]:
    with store.reading() as connection:
        row = connection.execute(select(runs).where(runs.c.id == run_id)).first()
    if row is None:
        raise NotFoundError(t("The store has no run '{id}'.", id=run_id))
    return row


def list_runs(store: Store, suite: str | None, limit: int, offset: int = 0) -> Sequence[Row[Any]]:
    """The newest first."""
    query = select(runs).order_by(runs.c.number.desc()).limit(limit).offset(offset)
    with store.reading() as connection:
        return connection.execute(query.where(runs.c.suite == suite) if suite else query).all()


def newest_report(store: Store, run_id: str) -> str:
    """The last in the line of reports that reviews have made from this run."""
    newest = select(runs.c.id).order_by(runs.c.number.desc()).limit(1)
    with store.reading() as connection:
        while later := connection.scalar(newest.where(runs.c.reviews == run_id)):
            run_id = later
    return run_id


def queues_of(store: Store, run_id: str) -> list[Task]:
    """Of this report and those before it, the oldest first."""
    line = [run_id]
    with store.reading() as connection:
        while earlier := connection.scalar(select(runs.c.reviews).where(runs.c.id == line[-1])):
            line.append(earlier)
        query = select(review_queues.c.task_id).where(review_queues.c.run_id.in_(line)).order_by(review_queues.c.id)
        ids = dict.fromkeys(connection.scalars(query))
    return [find_task(store, task_id) for task_id in ids]


def run_of_task(store: Store, task: Task) -> str:
    """The newest report of the run that the task was drawn from, or for which it was last opened as a queue."""
    query = select(review_queues.c.run_id).where(review_queues.c.task_id == task.id).order_by(review_queues.c.id.desc())
    with store.reading() as connection:
        return newest_report(store, connection.scalar(query.limit(1)) or task.run_id or "")


def open_queue(
    store: Store, run_id: str, suite: Suite | None = None, *, labellers: int = 1, person: str = ""
) -> Task | None:
    """The run's queue, or None if no label could change its verdict. A rerun of the same inputs shares the queue."""
    run_id = newest_report(store, find_run(store, run_id).id)
    earlier = queues_of(store, run_id)
    with stored_record(store, run_id) as record:
        pick_up_certificates(record, suite)
        planned = plan_review(record)
        # A queue of everything that a judge said is out of date once that judge has qualified.
        if not any(item.need == "unqualified" for item in planned):
            earlier = [task for task in earlier if not _reads_everything(store, task)]
        if earlier and task_progress(store, earlier[-1]).remaining:
            return earlier[-1]
        items = _not_yet_asked(planned, [item for task in earlier for item in read_items(store, task).values()])
        if not items:
            return earlier[-1] if earlier else None
        questions = {metric: question_of(record, metric) for metric in dict.fromkeys(item.metric for item in items)}
    contents = [(item.key, item.sampling_probability) for item in items]
    key = digest([record.name, subject_of(record.manifest), contents])
    task = create_task(
        store, record.name, record.name, "review", questions, items,
        labellers=labellers, key=key, run_id=run_id, created_by=person,
    )  # fmt: skip
    with store.writing() as connection:
        connection.execute(review_queues.insert(), {"run_id": run_id, "task_id": task.id})
    return task


def _reads_everything(store: Store, task: Task) -> bool:
    unfinished = task_progress(store, task).remaining > 0
    return unfinished and any(item.need == "unqualified" for item in read_items(store, task).values())


def _not_yet_asked(planned: list[Item], asked: list[Item]) -> list[Item]:
    """An answer is asked about once, and a metric is audited once, even if people could not decide."""
    audited = {item.metric for item in asked if item.sampling_probability}
    known = {item.key for item in asked}
    planned = [structs.replace(item, sampling_probability=None) if item.metric in audited else item for item in planned]
    return [item for item in planned if item.sampling_probability or (item.need != "audit" and item.key not in known)]


def decide_again(store: Store, run_id: str, out: Path, suite: Suite | None = None) -> Run:
    """Apply the run's own policy to its results, people's labels and explanations, and the suite's certificates.

    The new report is linked to the run's newest one, and its folder is written to `out`.
    """
    reviewed = find_run(store, newest_report(store, run_id))
    with stored_record(store, reviewed.id) as record:
        before = (set(record.review.rulings), set(record.review.explanations), _standing(record.judges))
        rulings = record.review.rulings
        for task in queues_of(store, reviewed.id):
            rulings = merge_rulings(rulings, task_outcomes(store, task))
        explained = {each.id: each for each in record.review.explanations}
        explained |= read_explanations(store, subject_of(record.manifest))
        record.review = Review(rulings, tuple(explained.values()))
        pick_up_certificates(record, suite)
        if before == (set(rulings), set(explained.values()), _standing(record.judges)):
            problem = t(
                "Nothing is new since this report: no settled label, explanation or certificate. "
                "An audit counts once all of it is labelled."
            )
            raise InputError(problem)
        return publish_review(record, reviewed.id, out, store, reviewed.retest, reviewed.manifest)


def _standing(judges: dict[str, Qualification]) -> dict[str, object]:
    return {name: (judge.standing, judge.certificate) for name, judge in judges.items()}
