"""Waivers and approved baselines. Each change is written together with its entry in the activity log."""

from typing import Any

import msgspec
from sqlalchemy import Connection, Row, select

from assay.files.seal import Waiver
from assay.records.people import same_person
from assay.store import audit_log as activity
from assay.store.database import Store, now
from assay.store.jobs import Job, refresh_status, refresh_watched
from assay.store.tables.service import baselines, waiver_approvals, waivers


def waivers_of(store: Store, job: Job) -> list[Waiver]:
    """List a job's waivers, oldest first. An approval by the person who asked does not count."""
    query = select(waivers, waiver_approvals.c.approver).where(waivers.c.job_id == job.id).order_by(waivers.c.id)
    with store.reading() as connection:
        return [
            Waiver(
                id=row.id,
                commit=job.commit_id,
                reasons=msgspec.json.decode(row.reasons, type=tuple[str, ...]),
                why=row.why,
                requester=row.requester,
                approver=None if row.approver and same_person(row.approver, row.requester) else row.approver,
                expires_at=row.expires_at,
            )
            for row in connection.execute(
                query.outerjoin(waiver_approvals, waiver_approvals.c.waiver_id == waivers.c.id)
            )
        ]


def job_of_waiver(store: Store, number: int) -> int | None:
    """Return the number of a waiver's job, or None if there is no such waiver."""
    with store.reading() as connection:
        found: int | None = connection.scalar(select(waivers.c.job_id).where(waivers.c.id == number))
    return found


def add_waiver(store: Store, job: Job, person: str, reasons: list[str], why: str, expires_at: str) -> int:
    """Record a request for a waiver, and return its number."""
    terms = {"reasons": reasons, "why": why, "expires_at": expires_at}
    row = terms | {"reasons": msgspec.json.encode(reasons).decode(), "job_id": job.id, "requester": person}
    with store.writing() as connection:
        number = connection.execute(waivers.insert().returning(waivers.c.id), row | {"created_at": now()}).scalar_one()
        activity.log(connection, person, "waiver.request", str(number), job=job.id, commit=job.commit_id, **terms)
    return int(number)


def add_approval(store: Store, job: Job, number: int, person: str) -> None:
    """Record who approved a waiver. The first approval stands."""
    with store.writing(exclusive=True) as connection:
        if not connection.execute(select(waiver_approvals).where(waiver_approvals.c.waiver_id == number)).first():
            row = {"waiver_id": number, "approver": person, "created_at": now()}
            connection.execute(waiver_approvals.insert(), row)
            activity.log(connection, person, "waiver.approve", str(number), job=job.id, commit=job.commit_id)
            refresh_status(connection, job)


def current_baseline(connection: Connection, suite: str) -> Row[Any] | None:
    """Return a suite's newest row of the table `baselines`, if it has one."""
    newest = select(baselines).where(baselines.c.suite == suite).order_by(baselines.c.id.desc()).limit(1)
    return connection.execute(newest).first()


def promote_baseline(store: Store, job: Job, run_id: str, person: str, why: str) -> bool:
    """Make a job's run the baseline, or return False if the baseline has changed since the job was submitted."""
    with store.writing(exclusive=True) as connection:
        current = current_baseline(connection, job.suite)
        if not (current and current.job_id == job.id):
            if (current and current.run_id) != job.baseline:
                return False
            row = {"job_id": job.id, "run_id": run_id, "previous": current and current.id}
            _set_baseline(connection, job.suite, row, "baseline.promote", person, why)
        return True


def roll_back_baseline(store: Store, suite: str, person: str, why: str) -> bool:
    """Undo a suite's last promotion, or return False if none is left."""
    with store.writing(exclusive=True) as connection:
        current = current_baseline(connection, suite)
        if current is None or current.run_id is None:
            return False
        restored = select(baselines.c.job_id, baselines.c.run_id, baselines.c.previous)
        earlier = connection.execute(restored.where(baselines.c.id == current.previous)).first()
        _set_baseline(connection, suite, earlier._asdict() if earlier else {}, "baseline.rollback", person, why)
        return True


def _set_baseline(connection: Connection, suite: str, row: dict[str, Any], action: str, person: str, why: str) -> None:
    connection.execute(baselines.insert(), row | {"suite": suite, "person": person, "why": why, "created_at": now()})
    activity.log(connection, person, action, suite, job=row.get("job_id"), run=row.get("run_id"), why=why)
    refresh_watched(connection, suite)
