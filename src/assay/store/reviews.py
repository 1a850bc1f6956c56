"""Reviews in the store: the line of reports made from a run, its queues, and the explanations of its regressions."""

from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from sqlalchemy import Row, select

from assay.records.messages import t
from assay.records.results import Explanation
from assay.records.rows import Record
from assay.store.database import Store
from assay.store.labelling import NotFoundError, Rows, add_dated, as_json, read_all
from assay.store.tables import explanations, regressions, review_queues, runs


class Regression(Record, frozen=True):
    """A regressed case, with what each version answered."""

    id: str
    input: str
    baseline: str
    candidate: str


def find_run(store: Store, run_id: str) -> Row[Any]:
    """Read a run's row, or raise NotFoundError."""
    for row in read_all(store, select(runs).where(runs.c.id == run_id)):
        return row
    raise NotFoundError(t("The store has no run '{id}'.", id=run_id))


def list_runs(store: Store, suite: str | None, limit: int, offset: int = 0) -> Rows:
    """List a suite's runs, or all runs, the newest first."""
    query = select(runs).order_by(runs.c.number.desc()).limit(limit).offset(offset)
    return read_all(store, query.where(runs.c.suite == suite) if suite else query)


def newest_report(store: Store, run_id: str) -> str:
    """Return the id of the last report that reviews have made from this run, or the run's own id."""
    newest = select(runs.c.id).order_by(runs.c.number.desc()).limit(1)
    while later := read_all(store, newest.where(runs.c.reviews == run_id)):
        run_id = later[0].id
    return run_id


def add_queue(store: Store, run_id: str, task_id: str) -> None:
    """Record that a task was opened as a run's queue."""
    with store.writing() as connection:
        connection.execute(review_queues.insert(), {"run_id": run_id, "task_id": task_id})


def queue_ids(store: Store, run_id: str) -> list[str]:
    """List the tasks that were opened for this report and for the reports before it, the oldest first."""
    line = [run_id]
    with store.reading() as connection:
        while earlier := connection.scalar(select(runs.c.reviews).where(runs.c.id == line[-1])):
            line.append(earlier)
        query = select(review_queues.c.task_id).where(review_queues.c.run_id.in_(line)).order_by(review_queues.c.id)
        return list(dict.fromkeys(connection.scalars(query)))


def runs_of_queues(store: Store, task_ids: Collection[str]) -> list[str]:
    """List the runs for which any of these tasks was opened as a queue, in the order of opening."""
    query = select(review_queues).where(review_queues.c.task_id.in_(task_ids)).order_by("id")
    return [row.run_id for row in read_all(store, query)]


def add_regressions(store: Store, subject: str, found: Sequence[Regression]) -> None:
    """Add the regressions that the store lacks. `subject` is the digest of what the run compared."""
    with store.writing(exclusive=True) as connection:
        held = set(connection.scalars(select(regressions.c.case_id).where(regressions.c.subject == subject)))
        new = [{"case_id": each.id, "content": as_json(each)} for each in found if each.id not in held]
        if new:
            connection.execute(regressions.insert().values(subject=subject), new)


def read_regressions(store: Store, subject: str, cases: Sequence[str]) -> dict[str, Regression]:
    """Read the regressions that the store holds for these cases."""
    query = select(regressions).where(regressions.c.subject == subject, regressions.c.case_id.in_(cases))
    return {row.case_id: msgspec.json.decode(row.content, type=Regression) for row in read_all(store, query)}


def keep_explanation(store: Store, subject: str, case: str, text: str, person: str) -> None:
    """Add an explanation, which takes the place of the case's earlier ones."""
    add_dated(store, explanations, subject=subject, case_id=case, text=text, person=person)


def read_explanations(store: Store, subject: str) -> dict[str, Explanation]:
    """Read each case's newest explanation."""
    rows = read_all(store, select(explanations).filter_by(subject=subject).order_by("id"))
    return {row.case_id: Explanation(row.case_id, row.text, row.person) for row in rows}
