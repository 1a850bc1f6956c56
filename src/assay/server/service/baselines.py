"""The approved baseline of each suite. Promotions stack, and a rollback goes back one."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import structs
from sqlalchemy import Connection, Row, select

from assay.files.inputs import CANDIDATE
from assay.records.messages import t
from assay.records.report import Report, RunMeta
from assay.records.text import printable, shorten
from assay.runs.record import META, REPORT
from assay.runs.verification.release import reaches_tier
from assay.server.service.chores import wake_watched
from assay.server.service.jobs import Job, get_job
from assay.server.service.wire import Baseline, RefusedError, Standing
from assay.store import Store
from assay.store import audit_log as audit
from assay.store.database import now
from assay.store.runs import restore_content, run_file_digests, stored_json
from assay.store.tables.service import baselines
from assay.suite import Suite


def approved_baseline(store: Store, suite: str) -> Baseline:
    with store.reading() as connection:
        row = _current(connection, suite)
    if row is None:
        return Baseline(suite=suite)
    commit = row.job_id and get_job(store, row.job_id).commit_id
    return Baseline(
        suite=suite, job=row.job_id, run=row.run_id, commit=commit, person=row.person, why=row.why, since=row.created_at
    )


def promote(store: Store, job: Job, found: Standing, person: str, why: str) -> Baseline:
    """A waived failure is never promoted, since the next change would be measured from it."""
    if found.run is None or found.verdict != "PASS" or found.stale:
        raise RefusedError(t("Only a current PASS can become the baseline. {state}", state=found.description))
    profile = stored_json(store, found.run, REPORT, Report).manifest.profile
    if not reaches_tier(profile, stored_json(store, found.run, META, RunMeta), None):
        raise RefusedError(t("Only a run of the whole suite can become the baseline."))
    with store.writing(exclusive=True) as connection:
        current = _current(connection, job.suite)
        if not (current and current.job_id == job.id):
            if (current and current.run_id) != job.baseline:
                raise RefusedError(t("The approved baseline has changed. Submit again."))
            row = {"job_id": job.id, "run_id": found.run, "previous": current and current.id}
            _change(connection, job.suite, row, "baseline.promote", person, why)
    return approved_baseline(store, job.suite)


def roll_back(store: Store, suite: str, person: str, why: str) -> Baseline:
    with store.writing(exclusive=True) as connection:
        current = _current(connection, suite)
        if current is None or current.run_id is None:
            raise RefusedError(t("No promotion is left to roll back."))
        restored = select(baselines.c.job_id, baselines.c.run_id, baselines.c.previous)
        earlier = connection.execute(restored.where(baselines.c.id == current.previous)).first()
        _change(connection, suite, earlier._asdict() if earlier else {}, "baseline.rollback", person, why)
    return approved_baseline(store, suite)


def with_baseline(store: Store, suite: Suite, run_id: str | None, scratch: Path) -> Suite:
    """The suite, measured from that run's candidate."""
    if run_id is None:
        own = suite.targets.get("baseline")
        if not (own and own.live):
            return suite
        # Asked again for each job, it would give every empty commit a fresh roll.
        return replace(suite, targets=suite.targets | {"baseline": structs.replace(own, version=own.version or "held")})
    restore_content(store, run_file_digests(store, run_id)[CANDIDATE], scratch / CANDIDATE)
    return suite.with_predictions("baseline", scratch)


def _current(connection: Connection, suite: str) -> Row[Any] | None:
    newest = select(baselines).where(baselines.c.suite == suite).order_by(baselines.c.id.desc()).limit(1)
    return connection.execute(newest).first()


def _change(connection: Connection, suite: str, row: dict[str, Any], action: str, person: str, why: str) -> None:
    why = shorten(printable(why), 1000)
    connection.execute(baselines.insert(), row | {"suite": suite, "person": person, "why": why, "created_at": now()})
    audit.log(connection, person, action, suite, job=row.get("job_id"), run=row.get("run_id"), why=why)
    wake_watched(connection, suite)
