"""The evaluation service's jobs, with their runs, chores, waivers and approved baselines."""

import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

import msgspec
from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Row, case, exists, false, func, select
from sqlalchemy import Connection as Connection

from assay.files.seal import Waiver
from assay.records.people import same_person
from assay.records.report import Verdict
from assay.store import activity
from assay.store.database import Store, now
from assay.store.tables import (
    baselines,
    job_failures,
    job_runs,
    job_tasks,
    jobs,
    runs,
    submissions,
    waiver_approvals,
    waivers,
)

ChoreKind = Literal["evaluate", "announce"]

_NOT_FAILED = ~exists().where(job_failures.c.job_id == jobs.c.id)


class Job(Struct, frozen=True, kw_only=True):
    id: int = 0
    suite: str
    profile: str | None
    commit_id: str
    build: str | None
    pull_request: int | None
    baseline: str | None
    """The run that was approved at the time, or None for the suite's own baseline."""
    setup: str
    predictions: str | None
    """A digest of the uploaded rows, whatever their order and format."""
    upload: str | None
    upload_format: str
    retest: bool
    person: str
    created_at: str


@dataclass
class Chore:
    """An item of the to-do list while one process holds it. The holder sets `outcome` and `again`."""

    job_id: int
    holder: str
    """A random name that is new for each claim."""
    wakes: int
    claims: int
    """How often it was taken since it last succeeded, including this time."""
    outcome: str
    again: timedelta | None = None


def _same_tier(job: Job) -> ColumnElement[bool]:
    return (jobs.c.suite == job.suite) & (jobs.c.profile == job.profile)


def _same_commit(job: Job) -> ColumnElement[bool]:
    return _same_tier(job) & (jobs.c.commit_id == job.commit_id)


def _same_status(job: Job) -> ColumnElement[bool]:
    """A commit has one status in pull requests and another outside them."""
    pull = jobs.c.pull_request
    return _same_commit(job) & (pull.is_(None) if job.pull_request is None else pull.is_not(None))


def _same_change(job: Job) -> ColumnElement[bool]:
    """A change is a pull request, or else a commit. A commit does not leave a pull request by not naming it."""
    change = jobs.c.pull_request == job.pull_request
    if job.pull_request is None:
        named = select(jobs.c.pull_request).where(_same_commit(job)).correlate(None)
        change = _same_commit(job) | jobs.c.pull_request.in_(named)
    return _same_tier(job) & (jobs.c.baseline == job.baseline) & change


def _same_rows(job: Job) -> ColumnElement[bool]:
    return _same_tier(job) & (jobs.c.predictions == job.predictions) if job.predictions else false()


def _newest_first(connection: Connection, *conditions: ColumnElement[bool], most: int | None = None) -> list[Job]:
    rows = connection.execute(select(jobs).where(*conditions).order_by(jobs.c.id.desc()).limit(most))
    return [Job(**row) for row in rows.mappings()]


def _newest(connection: Connection, *conditions: ColumnElement[bool]) -> Job | None:
    return next(iter(_newest_first(connection, *conditions, most=1)), None)


def _current(store: Store, *among: ColumnElement[bool]) -> Job | None:
    """A job that failed gave no verdict, so it displaces no other."""
    with store.reading() as connection:
        return _newest(connection, *among, _NOT_FAILED) or _newest(connection, *among)


def find_job(store: Store, job_id: int) -> Job | None:
    """Return the job with this number, if there is one."""
    return _current(store, jobs.c.id == job_id)


def job_for_commit(store: Store, suite: str, commit: str, profile: str | None) -> Job | None:
    """Return the job that speaks for a commit at one tier, if any."""
    return _current(store, jobs.c.suite == suite, jobs.c.commit_id == commit, jobs.c.profile == profile)


def job_for_status(store: Store, job: Job) -> Job:
    """Return the job that now speaks for the commit status to which this job reports."""
    return _current(store, _same_status(job)) or job


def earlier_jobs(connection: Connection, job: Job) -> tuple[Job | None, Job | None]:
    """Return the commit's newest job under this job's status, and its newest under its other status."""
    here = _same_status(job)
    return _newest(connection, here, _NOT_FAILED), _newest(connection, _same_commit(job), ~here, _NOT_FAILED)


def attempts_at_change(connection: Connection, job: Job) -> list[Job]:
    """List the attempts at a job's change, newest first. For a job that is stored, later ones are left out."""
    up_to = [jobs.c.id <= job.id] if job.id else []
    return _newest_first(connection, _same_change(job), _NOT_FAILED, *up_to)


def count_retests(connection: Connection, job: Job) -> int:
    """Count the retests of a job's change, and those of the same predictions in any other change."""
    related = _same_change(job) | (_same_rows(job) & (jobs.c.baseline == job.baseline))
    return len(_newest_first(connection, related, jobs.c.retest, _NOT_FAILED))


def earlier_retest(connection: Connection, job: Job) -> Job | None:
    """Return the last retest of the same predictions before this job, if any."""
    return _newest(connection, _same_rows(job), jobs.c.retest, jobs.c.id < job.id, _NOT_FAILED)


def runs_of_same_predictions(store: Store, job: Job, most: int) -> list[str]:
    """List the latest run of each earlier job that had the same predictions, newest first."""
    same = _same_tier(job) & (jobs.c.predictions == job.predictions) & (jobs.c.id < job.id)
    with store.reading() as connection:
        others = _newest_first(connection, same, most=most)
        return [found[0] for other in others if (found := latest_run(connection, other))]


def latest_run(connection: Connection, job: Job) -> tuple[str, Verdict] | None:
    """Return the id and verdict of a job's newest run, if it has one."""
    ours = select(runs.c.id, runs.c.verdict).join(job_runs, job_runs.c.run_id == runs.c.id)
    row = connection.execute(ours.where(job_runs.c.job_id == job.id).order_by(runs.c.number.desc()).limit(1)).first()
    return (row.id, row.verdict) if row else None


def failure_of(connection: Connection, job: Job) -> tuple[int, str] | None:
    """Return the exit code and message of a job that failed, and None for any other."""
    row = connection.execute(select(job_failures).where(job_failures.c.job_id == job.id)).first()
    return (row.exit_code, row.message) if row else None


def count_submission(store: Store, person: str, most_per_hour: int) -> bool:
    """Count one more submission by this person, or return False if they have reached the limit."""
    with store.writing(exclusive=True) as connection:
        recent = (submissions.c.person == person) & (submissions.c.created_at > now(-timedelta(hours=1)))
        if connection.execute(select(func.count()).where(recent)).scalar_one() >= most_per_hour:
            return False
        connection.execute(submissions.insert(), {"person": person, "created_at": now()})
        return True


def count_waiting(connection: Connection) -> int:
    """Count the jobs whose evaluation has not finished."""
    waiting = select(func.count()).where(job_tasks.c.kind == "evaluate", job_tasks.c.due_at.is_not(None))
    return connection.execute(waiting).scalar_one()


def add_job(connection: Connection, job: Job) -> Job:
    """Queue a job, and return it with its number. The transaction must be exclusive."""
    row = {field: value for field, value in structs.asdict(job).items() if field != "id"}
    number = connection.execute(jobs.insert().returning(jobs.c.id), row).scalar_one()
    _wake(connection, number, "evaluate")
    return structs.replace(job, id=number)


def finish_job(store: Store, job: Job, outcome: str | tuple[int, str]) -> None:
    """Record a job's run id, or the exit code and message of its failure."""
    with store.writing(exclusive=True) as connection:
        # A process that was taken for dead may finish too. The first outcome stands.
        if latest_run(connection, job) or failure_of(connection, job):
            return
        if isinstance(outcome, str):
            connection.execute(job_runs.insert(), {"job_id": job.id, "run_id": outcome})
        else:
            failure = {"job_id": job.id, "exit_code": outcome[0], "message": outcome[1], "created_at": now()}
            connection.execute(job_failures.insert(), failure)
        refresh_status(connection, job)


def adopt_reviews(store: Store) -> None:
    """Give each job the runs that reviews have made from its runs, in whichever process."""
    known = job_runs.alias()
    query = (
        select(runs.c.id, job_runs.c.job_id)
        .join(job_runs, job_runs.c.run_id == runs.c.reviews)
        .where(~exists().where(known.c.run_id == runs.c.id))
    )
    with store.reading() as connection:
        if not connection.execute(query.limit(1)).first():
            return
    with store.writing(exclusive=True) as connection:
        while found := connection.execute(query).all():
            connection.execute(job_runs.insert(), [{"run_id": run, "job_id": job} for run, job in found])
            for job in _newest_first(connection, jobs.c.id.in_([row.job_id for row in found])):
                refresh_status(connection, job)


def _chore(job_id: int, kind: ChoreKind) -> ColumnElement[bool]:
    return (job_tasks.c.job_id == job_id) & (job_tasks.c.kind == kind)


def _status_owner(connection: Connection, job: Job) -> int:
    """The first job's chore posts a commit's status, so that an older state can never overtake a newer one."""
    return int(connection.execute(select(func.min(jobs.c.id)).where(_same_status(job))).scalar_one())


def _wake(connection: Connection, job_id: int, kind: ChoreKind) -> None:
    woken = job_tasks.update().values(due_at=now(), wakes=job_tasks.c.wakes + 1, outcome="")
    if not connection.execute(woken.where(_chore(job_id, kind))).rowcount:
        new = job_tasks.insert().values(job_id=job_id, kind=kind, due_at=now())
        connection.execute(new.values(wakes=0, claims=0, held_until="", outcome=""))


def refresh_status(connection: Connection, job: Job) -> None:
    """Have a job's commit status posted again. The transaction must be exclusive."""
    _wake(connection, _status_owner(connection, job), "announce")


def refresh_watched(connection: Connection, suite: str) -> None:
    """Bring forward every status of a suite that is due to be looked at again."""
    ours = job_tasks.c.job_id.in_(select(jobs.c.id).where(jobs.c.suite == suite))
    watched = job_tasks.update().where(job_tasks.c.kind == "announce", job_tasks.c.due_at.is_not(None), ours)
    connection.execute(watched.values(due_at=now(), wakes=job_tasks.c.wakes + 1))


def last_posted(store: Store, job: Job) -> str | None:
    """Return the fingerprint of what was last posted to a job's commit status."""
    with store.reading() as connection:
        posting = _chore(_status_owner(connection, job), "announce")
        found: str | None = connection.scalar(select(job_tasks.c.outcome).where(posting))
    return found


def claim_chore(store: Store, kind: ChoreKind, lease: timedelta) -> Chore | None:
    """Take the chore that has been due longest. Others may take it once the lease lapses."""
    holder, moment = secrets.token_hex(16), now()
    free = (job_tasks.c.kind == kind) & (job_tasks.c.due_at <= moment) & (job_tasks.c.held_until < moment)
    with store.reading() as connection:
        due = connection.scalar(select(job_tasks.c.job_id).where(free).order_by(job_tasks.c.due_at).limit(1))
    if due is None:
        return None
    claim = job_tasks.update().where(free, job_tasks.c.job_id == due)
    claim = claim.values(holder=holder, held_until=now(lease), claims=job_tasks.c.claims + 1)
    with store.writing() as connection:
        row = connection.execute(claim.returning(job_tasks)).first()
    return Chore(row.job_id, holder, row.wakes, row.claims, row.outcome) if row else None


def renew_chore(store: Store, chore: Chore, lease: timedelta) -> None:
    """Extend the lease on a chore, unless another process has taken it over."""
    with store.writing() as connection:
        held = job_tasks.update().where(job_tasks.c.job_id == chore.job_id, job_tasks.c.holder == chore.holder)
        connection.execute(held.values(held_until=now(lease)))


def release_chore(store: Store, chore: Chore) -> None:
    """Hand a chore back with its outcome. If it was woken meanwhile, that outcome is out of date and it stays due."""
    undisturbed = job_tasks.c.wakes == chore.wakes
    release = job_tasks.update().values(
        holder=None,
        held_until="",
        claims=chore.claims,
        due_at=case((undisturbed, None if chore.again is None else now(chore.again)), else_=job_tasks.c.due_at),
        outcome=case((undisturbed, chore.outcome), else_=""),
    )
    with store.writing() as connection:
        connection.execute(release.where(job_tasks.c.job_id == chore.job_id, job_tasks.c.holder == chore.holder))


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


def job_of_waiver(store: Store, number: int) -> Job | None:
    """Return a waiver's job, or None if there is no such waiver."""
    return _current(store, jobs.c.id.in_(select(waivers.c.job_id).where(waivers.c.id == number)))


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
