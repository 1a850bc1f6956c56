"""Running one job. Replies are stored as they come, so a job that was cut off resumes without paying twice."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from assay.labels.review.items import subject_of
from assay.records.errors import AssayError, InputError
from assay.records.masking import mask
from assay.records.messages import chosen_language, t, using_language
from assay.records.report import Attempts, Notice, Report
from assay.records.results import Review
from assay.records.text import printable
from assay.runs.record import REPORT, REVIEW, RunRecord
from assay.runs.running import run
from assay.server.service.baselines import with_baseline
from assay.server.service.chores import Task, log
from assay.server.service.core import Service
from assay.server.service.jobs import NOT_FAILED, Job, adopt_reviews, changed, find_jobs, get_job, latest_run
from assay.server.service.submissions import upload_problem
from assay.store.database import now
from assay.store.runs import restore_content, run_file_digests, stored_json
from assay.store.tables.service import job_failures, job_runs, jobs
from assay.suite import Suite

_MOST_CLAIMS = 5
_JOBS_SEARCHED_FOR_A_REVIEW = 20


def evaluate(service: Service, task: Task) -> None:
    job = get_job(service.store, task.job_id)
    try:
        if task.claims > _MOST_CLAIMS:
            raise AssayError(t("The service stopped {count} times during this job.", count=_MOST_CLAIMS))
        with TemporaryDirectory(prefix="assay-job-") as scratch:
            table, row = job_runs, {"job_id": job.id, "run_id": _run(service, job, Path(scratch))}
    except Exception as error:
        known = isinstance(error, AssayError)
        log.warning("job %s failed: %s", job.id, error, exc_info=not known)
        message = mask(printable(str(error))) if known else t("The service broke. Its log has the details.")
        exit_code = getattr(error, "exit_code", AssayError.exit_code)
        table, row = job_failures, {"job_id": job.id, "exit_code": exit_code, "message": message, "created_at": now()}
    with service.store.writing(exclusive=True) as connection:
        # A process that was taken for dead may finish too. The first outcome stands.
        if not latest_run(connection, job) and find_jobs(connection, jobs.c.id == job.id, NOT_FAILED):
            connection.execute(table.insert(), row)
            changed(connection, job)


def _run(service: Service, job: Job, scratch: Path) -> str:
    suite = service.suite(job.suite, job.profile)
    upload, deadline = scratch / f"upload.{job.upload_format}", time.monotonic() + 60 * service.limits.job_minutes

    def watch_clock(stage: str, done: int, total: int) -> None:
        if time.monotonic() > deadline:
            minutes = service.limits.job_minutes
            raise AssayError(t("The job ran over {minutes:g} minutes. Submit again to resume.", minutes=minutes))

    with using_language(chosen_language() or suite.spec.language):
        if service.setup(job.suite, suite) != job.setup:
            raise AssayError(t("The suite has changed. Submit again."))
        try:
            return run(
                with_baseline(service.store, _with_candidate(service, suite, job, upload), job.baseline, scratch),
                out=scratch / "run",
                profile=job.profile,
                allow_uncertified=service.held(job.suite).allow_uncertified,
                retest=_roll(service, job),
                commit=job.commit_id,
                build=job.build,
                store=service.store,
                progress=watch_clock,
                amend=partial(_amend, service, job),
            ).meta.run_id
        except InputError as error:
            raise upload_problem(error, upload) from error


def _with_candidate(service: Service, suite: Suite, job: Job, upload: Path) -> Suite:
    if job.upload is None:
        # The same address serves each new build, so answers that are stored for one must not stand for the next.
        staged = structs.replace(suite.targets["candidate"], version=f"{job.commit_id} {job.build or ''}")
        return replace(suite, targets=suite.targets | {"candidate": staged})
    restore_content(service.store, job.upload, upload)
    return suite.with_predictions("candidate", upload)


def _roll(service: Service, job: Job) -> int:
    """Which stored replies count: those of this change's latest retest, or else those that it started with.

    A change starts with the latest retest of its first predictions. What is retested elsewhere later never reaches it.
    """
    with service.store.reading() as connection:
        own = find_jobs(connection, job.same_change(), jobs.c.id <= job.id, NOT_FAILED) or [job]
        retests = [other for other in own if other.retest] or find_jobs(
            connection, own[-1].same_rows(), jobs.c.retest, jobs.c.id < own[-1].id, NOT_FAILED, most=1
        )
    return retests[0].id if retests else 0


def _amend(service: Service, job: Job, record: RunRecord) -> None:
    adopt_reviews(service.store)
    # The commit is the submitter's, and the folder goes to them. Neither has to do with the admin's copy of the suite.
    record.manifest, record.suite_file = structs.replace(record.manifest, commit=job.commit_id), None
    record.notices = [notice for notice in record.notices if notice.code != "edited_files"]
    with service.store.reading() as connection:
        attempts = find_jobs(connection, job.same_change(), jobs.c.id <= job.id, NOT_FAILED)
        earlier = [found[1] for other in reversed(attempts[1:]) if (found := latest_run(connection, other))]
    record.attempts = Attempts(len(attempts), sum(other.retest for other in attempts), earlier)
    if job.upload:
        message = t("Predictions were uploaded by '{person}', and are taken on trust.", person=job.person)
        record.notices.append(Notice("uploaded_predictions", message))
    else:
        message = t("The service called the staging endpoint, and takes it on trust that this commit was deployed.")
        record.notices.append(Notice("staging", message))
    explained = next(_earlier_reviews(service, job, record), Review()).explanations
    record.review = structs.replace(record.review, explanations=explained)
    if record.review.rulings or explained:
        message = t("People's rulings carry over from earlier reviews of the same answers.")
        record.notices.append(Notice("review_carried_over", message))


def _earlier_reviews(service: Service, job: Job, record: RunRecord) -> Iterator[Review]:
    """A new commit with the same answers keeps the explanations of its regressions. Labels come from the book."""
    with service.store.reading() as connection:
        same = job.same_tier() & (jobs.c.predictions == job.predictions) & (jobs.c.id < job.id)
        others = find_jobs(connection, same, most=_JOBS_SEARCHED_FOR_A_REVIEW)
        run_ids = [found[0] for other in others if (found := latest_run(connection, other))]
    for run_id in run_ids:
        if REVIEW in run_file_digests(service.store, run_id):
            theirs = stored_json(service.store, run_id, REPORT, Report).manifest
            if subject_of(theirs) == subject_of(record.manifest):
                yield stored_json(service.store, run_id, REVIEW, Review)
