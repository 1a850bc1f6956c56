"""The to-do list that all processes share. A task is held on a lease, which lapses when its process dies."""

import logging
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from sqlalchemy import ColumnElement, Connection, case, select

from assay.records.errors import AssayError
from assay.server.service.http import UnreachableError
from assay.store import Store
from assay.store.database import now
from assay.store.tables.service import job_tasks, jobs

Kind = Literal["evaluate", "announce"]

_LONGEST_WAIT_SECONDS = 3600

log = logging.getLogger("assay.service")


@dataclass
class Task:
    job_id: int
    claims: int
    """Since it last succeeded, this one included."""
    outcome: str
    again: timedelta | None = None


def _one(job_id: int, kind: Kind) -> ColumnElement[bool]:
    return (job_tasks.c.job_id == job_id) & (job_tasks.c.kind == kind)


def wake(connection: Connection, job_id: int, kind: Kind) -> None:
    """Make the task due, and forget its last outcome. The transaction must be exclusive."""
    woken = job_tasks.update().where(_one(job_id, kind)).values(due_at=now(), wakes=job_tasks.c.wakes + 1, outcome="")
    if not connection.execute(woken).rowcount:
        new = job_tasks.insert().values(job_id=job_id, kind=kind, due_at=now())
        connection.execute(new.values(wakes=0, claims=0, held_until="", outcome=""))


def wake_watched(connection: Connection, suite: str) -> None:
    """Bring forward every status of the suite that is due to be looked at again."""
    ours = job_tasks.c.job_id.in_(select(jobs.c.id).where(jobs.c.suite == suite))
    watched = job_tasks.update().where(job_tasks.c.kind == "announce", job_tasks.c.due_at.is_not(None), ours)
    connection.execute(watched.values(due_at=now(), wakes=job_tasks.c.wakes + 1))


def last_outcome(connection: Connection, job_id: int, kind: Kind) -> str | None:
    found: str | None = connection.scalar(select(job_tasks.c.outcome).where(_one(job_id, kind)))
    return found


@contextmanager
def next_task(store: Store, kind: Kind, lease: timedelta) -> Iterator[Task | None]:
    """Hold the task that has been due longest. If the body raises, the task falls due again, later each time."""
    holder, moment = secrets.token_hex(16), now()
    free = (job_tasks.c.kind == kind) & (job_tasks.c.due_at <= moment) & (job_tasks.c.held_until < moment)
    with store.reading() as connection:
        due = connection.scalar(select(job_tasks.c.job_id).where(free).order_by(job_tasks.c.due_at).limit(1))
    row = None
    if due is not None:
        claim = job_tasks.update().where(free, job_tasks.c.job_id == due)
        claim = claim.values(holder=holder, held_until=now(lease), claims=job_tasks.c.claims + 1)
        with store.writing() as connection:
            row = connection.execute(claim.returning(job_tasks)).first()
    if row is None:
        yield None
        return
    task, ours = Task(row.job_id, row.claims, row.outcome), _one(row.job_id, kind) & (job_tasks.c.holder == holder)
    try:
        with _renewing(store, ours, lease):
            yield task
        task.claims = 0
    except Exception as error:
        asked = min(error.wait, _LONGEST_WAIT_SECONDS) if isinstance(error, UnreachableError) else 0
        task.again, task.outcome = timedelta(seconds=max(asked, 2 ** min(task.claims, 10))), ""
        raise
    finally:
        # If it was woken meanwhile, what was done here is already out of date.
        undisturbed = job_tasks.c.wakes == row.wakes
        release = job_tasks.update().where(ours)
        release = release.values(
            holder=None,
            held_until="",
            claims=task.claims,
            due_at=case((undisturbed, None if task.again is None else now(task.again)), else_=job_tasks.c.due_at),
            outcome=case((undisturbed, task.outcome), else_=""),
        )
        with store.writing() as connection:
            connection.execute(release)


@contextmanager
def _renewing(store: Store, ours: ColumnElement[bool], lease: timedelta) -> Iterator[None]:
    done = threading.Event()

    def renew() -> None:
        while not done.wait(lease.total_seconds() / 3):
            try:
                with store.writing() as connection:
                    connection.execute(job_tasks.update().where(ours).values(held_until=now(lease)))
            except AssayError as error:
                log.warning("%s", error)

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()
