"""The service's background threads, which evaluate jobs and post statuses.

A thread holds a chore on a lease. Stopping the service is the same as killing it: leases lapse, and work resumes
from the stored replies, without paying twice.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from assay.files.inputs import CANDIDATE
from assay.labels.review.plan import subject_of
from assay.labels.review.queue import follow_corrections
from assay.records.errors import AssayError, InputError
from assay.records.masking import mask
from assay.records.messages import chosen_language, t, using_language
from assay.records.notice_codes import EDITED_FILES
from assay.records.phrases import phrase
from assay.records.report import Attempts, Notice, Report
from assay.records.results import Review
from assay.records.text import printable
from assay.report.page import markdown_text
from assay.runs.record import REPORT, REVIEW, RunRecord
from assay.runs.running import run
from assay.server.forges import CommitStatus, status_name
from assay.server.service.core import Service
from assay.server.service.releases import fingerprint, get_job, show_waivers, standing
from assay.server.service.submissions import upload_problem
from assay.server.wire import JobStanding, UnreachableError
from assay.store import Store, jobs
from assay.store.jobs import Chore, ChoreKind, Job
from assay.store.runs import restore_content, run_file_digests, stored_file, stored_json
from assay.suite import Suite

_MOST_CLAIMS = 5
_JOBS_SEARCHED_FOR_A_REVIEW = 20

_log = logging.getLogger("assay.service")
_IDLE_SECONDS = 0.5
_LONGEST_WAIT_SECONDS = 3600
_LOOK_AGAIN = timedelta(minutes=5)


@contextmanager
def working(service: Service) -> Iterator[None]:
    """Run the threads. Statuses have one of their own, so that a long evaluation never holds them up."""
    stopped = threading.Event()

    def loop(kind: ChoreKind) -> None:
        while not stopped.is_set():
            try:
                if work_once(service, kind):
                    continue
            except Exception as error:
                _log.warning("%s: %s", kind, error, exc_info=not isinstance(error, AssayError))
            stopped.wait(_IDLE_SECONDS)

    for kind in ("announce", *["evaluate"] * service.config.workers):
        threading.Thread(target=loop, args=(kind,), daemon=True, name=f"assay-{kind}").start()
    try:
        yield
    finally:
        stopped.set()


def work_once(service: Service, kind: ChoreKind) -> bool:
    """Do one chore of this kind, and tell whether any was due."""
    if kind == "announce":
        follow_corrections(service.store)
        jobs.adopt_reviews(service.store)
    with next_task(service.store, kind, timedelta(seconds=service.limits.takeover_seconds)) as chore:
        if chore:
            work = _evaluate if kind == "evaluate" else _announce
            work(service, get_job(service.store, chore.job_id), chore)
        return chore is not None


@contextmanager
def next_task(store: Store, kind: ChoreKind, lease: timedelta) -> Iterator[Chore | None]:
    """Hold the chore that has been due longest. If the body raises, the chore falls due again, later each time."""
    chore, done = jobs.claim_chore(store, kind, lease), threading.Event()
    if chore is None:
        yield None
        return

    def renew() -> None:
        while not done.wait(lease.total_seconds() / 3):
            try:
                jobs.renew_chore(store, chore, lease)
            except AssayError as error:
                _log.warning("%s", error)

    try:
        threading.Thread(target=renew, daemon=True).start()
        yield chore
        chore.claims = 0
    except Exception as error:
        asked = min(error.wait, _LONGEST_WAIT_SECONDS) if isinstance(error, UnreachableError) else 0
        chore.again, chore.outcome = timedelta(seconds=max(asked, 2 ** min(chore.claims, 10))), ""
        raise
    finally:
        done.set()
        jobs.release_chore(store, chore)


def _evaluate(service: Service, job: Job, chore: Chore) -> None:
    """Run a job, and record its report or its failure."""
    outcome: str | tuple[int, str]
    try:
        if chore.claims > _MOST_CLAIMS:
            raise AssayError(t("The service stopped {count} times during this job.", count=_MOST_CLAIMS))
        with TemporaryDirectory(prefix="assay-job-") as scratch:
            outcome = _run(service, job, Path(scratch))
    except Exception as error:
        known = isinstance(error, AssayError)
        _log.warning("job %s failed: %s", job.id, error, exc_info=not known)
        message = mask(printable(str(error))) if known else t("The service broke. Its log has the details.")
        outcome = getattr(error, "exit_code", AssayError.exit_code), message
    jobs.finish_job(service.store, job, outcome)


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
        own = jobs.attempts_at_change(connection, job) or [job]
        retest = next((other for other in own if other.retest), None) or jobs.earlier_retest(connection, own[-1])
    return retest.id if retest else 0


def _amend(service: Service, job: Job, record: RunRecord) -> None:
    jobs.adopt_reviews(service.store)
    # The commit is the submitter's, and the folder goes to them. Neither has to do with the admin's copy of the suite.
    record.manifest, record.suite_file = structs.replace(record.manifest, commit=job.commit_id), None
    record.notices = [notice for notice in record.notices if notice.code != EDITED_FILES]
    with service.store.reading() as connection:
        attempts = jobs.attempts_at_change(connection, job)
        earlier = [found[1] for other in reversed(attempts[1:]) if (found := jobs.latest_run(connection, other))]
    record.attempts = Attempts(len(attempts), sum(other.retest for other in attempts), earlier)
    if job.upload:
        message = phrase("Predictions were uploaded by '{person}', and are taken on trust.", person=job.person)
        record.notices.append(Notice.of("uploaded_predictions", message))
    else:
        message = phrase(
            "The service called the staging endpoint, and takes it on trust that this commit was deployed."
        )
        record.notices.append(Notice.of("staging", message))
    explained = next(_earlier_reviews(service, job, record), Review()).explanations
    record.review = structs.replace(record.review, explanations=explained)
    if record.review.rulings or explained:
        message = phrase("People's rulings carry over from earlier reviews of the same answers.")
        record.notices.append(Notice.of("review_carried_over", message))


def _earlier_reviews(service: Service, job: Job, record: RunRecord) -> Iterator[Review]:
    """A new commit with the same answers keeps the explanations of its regressions. Labels come from the book."""
    for run_id in jobs.runs_of_same_predictions(service.store, job, _JOBS_SEARCHED_FOR_A_REVIEW):
        if REVIEW in run_file_digests(service.store, run_id):
            theirs = stored_json(service.store, run_id, REPORT, Report).manifest
            if subject_of(theirs) == subject_of(record.manifest):
                yield stored_json(service.store, run_id, REVIEW, Review)


def _announce(service: Service, first: Job, chore: Chore) -> None:
    """Bring a commit's status and its pull request's comment up to date."""
    if first.suite not in service.config.suites:
        return
    job = jobs.job_for_status(service.store, first)
    show_waivers(service, job)
    if job.suite not in service.forges:
        return
    with using_language(chosen_language() or service.suite(job.suite).spec.language):
        found = standing(service, job)
        if not found.announced:
            _post(service, job, found, chore.outcome != "")
    chore.outcome = fingerprint(found)
    if found.state == "success" and (job.pull_request or found.waivers):
        # A success lapses with a waiver, a certificate, the suite or time, and must not outlast them.
        ends = (datetime.fromisoformat(waiver.expires_at) - datetime.now(UTC) for waiver in found.waivers)
        chore.again = min([_LOOK_AGAIN, *(end for end in ends if end > timedelta())])


def _post(service: Service, job: Job, found: JobStanding, unprompted: bool) -> None:
    forge = service.forges[job.suite]
    pull = forge.pull_request(job.pull_request) if job.pull_request else None
    if unprompted and found.stale and not (pull and pull.open):
        return  # What was merged under the rules of its day keeps its status.
    name = status_name(job.suite, job.profile, pull is not None)
    status = CommitStatus(name, found.state, found.description, found.link)
    forge.post(job.commit_id, status, pull, _comment(service, name, found))


def _comment(service: Service, name: str, found: JobStanding) -> str:
    head = f"**{markdown_text(name)}** · {markdown_text(t('job {id}', id=found.job))}"
    if found.link:
        to_review = found.state == "pending" and not found.stale
        head += f" · [{t('Review this run') if to_review else t('Open the report')}]({found.link})"
    if not found.run or found.stale or (found.state == "success" and found.verdict != "PASS"):
        head += f" · {markdown_text(found.description)}"
    return f"{head}\n\n{stored_file(service.store, found.run, 'summary.md').decode()}" if found.run else head
