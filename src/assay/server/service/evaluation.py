"""Running one job. Replies are stored as they come, so a job that was cut off resumes without paying twice."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from assay.files.inputs import CANDIDATE
from assay.labels.review.items import subject_of
from assay.records.errors import AssayError, InputError
from assay.records.masking import mask
from assay.records.messages import chosen_language, t, using_language
from assay.records.report import Attempts, Notice, Report
from assay.records.results import Review
from assay.records.text import printable
from assay.runs.record import REPORT, REVIEW, RunRecord
from assay.runs.running import run
from assay.server.service.core import Service
from assay.server.service.submissions import upload_problem
from assay.store import Store
from assay.store.jobs import (
    Chore,
    Job,
    adopt_reviews,
    attempts_at_change,
    earlier_retest,
    finish_job,
    latest_run,
    runs_of_same_predictions,
)
from assay.store.runs import restore_content, run_file_digests, stored_json
from assay.suite import Suite

_MOST_CLAIMS = 5
_JOBS_SEARCHED_FOR_A_REVIEW = 20

log = logging.getLogger("assay.service")


def evaluate(service: Service, job: Job, chore: Chore) -> None:
    """Run a job, and record its report or its failure."""
    outcome: str | tuple[int, str]
    try:
        if chore.claims > _MOST_CLAIMS:
            raise AssayError(t("The service stopped {count} times during this job.", count=_MOST_CLAIMS))
        with TemporaryDirectory(prefix="assay-job-") as scratch:
            outcome = _run(service, job, Path(scratch))
    except Exception as error:
        known = isinstance(error, AssayError)
        log.warning("job %s failed: %s", job.id, error, exc_info=not known)
        message = mask(printable(str(error))) if known else t("The service broke. Its log has the details.")
        outcome = getattr(error, "exit_code", AssayError.exit_code), message
    finish_job(service.store, job, outcome)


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
                _with_baseline(service.store, _with_candidate(service, suite, job, upload), job.baseline, scratch),
                out=scratch / "run",
                profile=job.profile,
                allow_uncertified=service.held(job.suite).allow_uncertified,
                retest=_retest_number(service, job),
                commit=job.commit_id,
                build=job.build,
                store=service.store,
                progress=watch_clock,
                amend=partial(_amend, service, job),
            ).meta.run_id
        except InputError as error:
            raise upload_problem(error, upload) from error


def _with_baseline(store: Store, suite: Suite, run_id: str | None, scratch: Path) -> Suite:
    """Return the suite with the approved run's candidate as its baseline."""
    if run_id is None:
        own = suite.targets.get("baseline")
        if not (own and own.live):
            return suite
        # If a live baseline were asked again for each job, every empty commit would get a fresh roll.
        return replace(suite, targets=suite.targets | {"baseline": structs.replace(own, version=own.version or "held")})
    restore_content(store, run_file_digests(store, run_id)[CANDIDATE], scratch / CANDIDATE)
    return suite.with_predictions("baseline", scratch)


def _with_candidate(service: Service, suite: Suite, job: Job, upload: Path) -> Suite:
    if job.upload is None:
        # The same address serves each new build, so answers that are stored for one must not stand for the next.
        staged = structs.replace(suite.targets["candidate"], version=f"{job.commit_id} {job.build or ''}")
        return replace(suite, targets=suite.targets | {"candidate": staged})
    restore_content(service.store, job.upload, upload)
    return suite.with_predictions("candidate", upload)


def _retest_number(service: Service, job: Job) -> int:
    """Choose the stored replies that count: those of this change's latest retest, or else those it started with.

    A change starts with the latest retest of its first predictions. What is retested elsewhere later never reaches it.
    """
    with service.store.reading() as connection:
        own = attempts_at_change(connection, job) or [job]
        retest = next((other for other in own if other.retest), None) or earlier_retest(connection, own[-1])
    return retest.id if retest else 0


def _amend(service: Service, job: Job, record: RunRecord) -> None:
    adopt_reviews(service.store)
    # The commit is the submitter's, and the folder goes to them. Neither has to do with the admin's copy of the suite.
    record.manifest, record.suite_file = structs.replace(record.manifest, commit=job.commit_id), None
    record.notices = [notice for notice in record.notices if notice.code != "edited_files"]
    with service.store.reading() as connection:
        attempts = attempts_at_change(connection, job)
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
    for run_id in runs_of_same_predictions(service.store, job, _JOBS_SEARCHED_FOR_A_REVIEW):
        if REVIEW in run_file_digests(service.store, run_id):
            theirs = stored_json(service.store, run_id, REPORT, Report).manifest
            if subject_of(theirs) == subject_of(record.manifest):
                yield stored_json(service.store, run_id, REVIEW, Review)
