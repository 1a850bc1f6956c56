"""Jobs, and the runs that belong to them: the first, and each one that a review or a waiver made from it."""

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, exists, false, func, select

from assay.labels.review.queue import keep_current
from assay.records.messages import t
from assay.records.report import Verdict
from assay.server.service.chores import wake
from assay.server.service.wire import RefusedError
from assay.store import Store
from assay.store.tables.runs import runs
from assay.store.tables.service import job_failures, job_runs, jobs, waiver_approvals, waivers

NOT_FAILED = ~exists().where(job_failures.c.job_id == jobs.c.id)


class Job(Struct, frozen=True, kw_only=True):
    id: int = 0
    suite: str
    profile: str | None
    commit_id: str
    build: str | None
    pull_request: int | None
    baseline: str | None
    """The approved run at the time; None for the suite's own baseline."""
    setup: str
    predictions: str | None
    """A digest of the uploaded rows, whatever their order and format."""
    upload: str | None
    upload_format: str
    retest: bool
    person: str
    created_at: str

    def same_tier(self) -> ColumnElement[bool]:
        return (jobs.c.suite == self.suite) & (jobs.c.profile == self.profile)

    def same_commit(self) -> ColumnElement[bool]:
        return self.same_tier() & (jobs.c.commit_id == self.commit_id)

    def same_status(self) -> ColumnElement[bool]:
        """The jobs that report to one commit status."""
        pull = jobs.c.pull_request
        kind = pull.is_(None) if self.pull_request is None else pull.is_not(None)
        return self.same_commit() & kind

    def same_change(self) -> ColumnElement[bool]:
        """The jobs that count as attempts at one change. A commit does not leave a pull request by not naming it."""
        change = jobs.c.pull_request == self.pull_request
        if self.pull_request is None:
            named = select(jobs.c.pull_request).where(self.same_commit()).correlate(None)
            change = self.same_commit() | jobs.c.pull_request.in_(named)
        return self.same_tier() & (jobs.c.baseline == self.baseline) & change

    def same_rows(self) -> ColumnElement[bool]:
        return self.same_tier() & (jobs.c.predictions == self.predictions) if self.predictions else false()


def find_jobs(connection: Connection, *conditions: ColumnElement[bool], most: int | None = None) -> list[Job]:
    """The newest first."""
    rows = connection.execute(select(jobs).where(*conditions).order_by(jobs.c.id.desc()).limit(most))
    return [Job(**row) for row in rows.mappings()]


def current_job(connection: Connection, among: ColumnElement[bool]) -> Job | None:
    """The one that speaks for these jobs. A job that broke gave no verdict, so it displaces none."""
    found = find_jobs(connection, among, NOT_FAILED, most=1) or find_jobs(connection, among, most=1)
    return found[0] if found else None


def get_job(store: Store, job_id: int) -> Job:
    with store.reading() as connection:
        if job := current_job(connection, jobs.c.id == job_id):
            return job
    raise RefusedError(t("There is no job {id}.", id=job_id), 404)


def job_for_commit(store: Store, suite: str, commit: str, profile: str | None) -> Job:
    with store.reading() as connection:
        among = (jobs.c.suite == suite) & (jobs.c.commit_id == commit) & (jobs.c.profile == profile)
        if job := current_job(connection, among):
            return job
    raise RefusedError(t("Nothing was submitted for the commit {commit} at this tier.", commit=commit), 404)


def latest_run(connection: Connection, job: Job) -> tuple[str, Verdict] | None:
    ours = select(runs.c.id, runs.c.verdict).join(job_runs, job_runs.c.run_id == runs.c.id)
    row = connection.execute(ours.where(job_runs.c.job_id == job.id).order_by(runs.c.number.desc()).limit(1)).first()
    return (row.id, row.verdict) if row else None


def follow_labels(store: Store, job: Job) -> None:
    """Give a job the reports that reviews have made from its run, and a new one if later labels call for it."""
    adopt_reviews(store)
    approved = select(waivers.c.id).join(waiver_approvals, waiver_approvals.c.waiver_id == waivers.c.id)
    with store.reading() as connection:
        found = latest_run(connection, job)
        waived = connection.scalar(approved.where(waivers.c.job_id == job.id).limit(1)) is not None
    if found and keep_current(store, found[0], waived=waived) != found[0]:
        adopt_reviews(store)


def required_run(store: Store, job: Job) -> str:
    """Return the id of the job's current report, or refuse if it has none."""
    follow_labels(store, job)
    with store.reading() as connection:
        if found := latest_run(connection, job):
            return found[0]
    raise RefusedError(t("Job {id} has no report.", id=job.id))


def status_owner(connection: Connection, job: Job) -> int:
    """One task posts a commit's status, so that an older state can never overtake a newer one."""
    return int(connection.execute(select(func.min(jobs.c.id)).where(job.same_status())).scalar_one())


def changed(connection: Connection, job: Job) -> None:
    wake(connection, status_owner(connection, job), "announce")


def adopt_reviews(store: Store) -> None:
    """Give each job the runs made from its runs, by whichever process and whichever way of reviewing."""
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
            for job in find_jobs(connection, jobs.c.id.in_([row.job_id for row in found])):
                changed(connection, job)
