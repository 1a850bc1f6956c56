"""The service's background threads, which evaluate jobs and post statuses.

A thread holds a chore on a lease. Stopping the service is the same as killing it: leases lapse, and work resumes.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from assay.labels.review.queue import follow_corrections
from assay.records.errors import AssayError
from assay.records.messages import chosen_language, t, using_language
from assay.report.rendering import markdown_text
from assay.server.forges.base import CommitStatus, status_name
from assay.server.http import UnreachableError
from assay.server.service.core import Service
from assay.server.service.evaluation import evaluate, log
from assay.server.service.jobs import fingerprint, get_job, standing
from assay.server.service.releases import show_waivers
from assay.server.wire import JobStanding
from assay.store import Store
from assay.store.jobs import (
    Chore,
    ChoreKind,
    Job,
    adopt_reviews,
    claim_chore,
    job_for_status,
    release_chore,
    renew_chore,
)
from assay.store.runs import stored_file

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
                log.warning("%s: %s", kind, error, exc_info=not isinstance(error, AssayError))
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
        adopt_reviews(service.store)
    with next_task(service.store, kind, timedelta(seconds=service.limits.takeover_seconds)) as chore:
        if chore:
            work = evaluate if kind == "evaluate" else _announce
            work(service, get_job(service.store, chore.job_id), chore)
        return chore is not None


@contextmanager
def next_task(store: Store, kind: ChoreKind, lease: timedelta) -> Iterator[Chore | None]:
    """Hold the chore that has been due longest. If the body raises, the chore falls due again, later each time."""
    chore, done = claim_chore(store, kind, lease), threading.Event()
    if chore is None:
        yield None
        return

    def renew() -> None:
        while not done.wait(lease.total_seconds() / 3):
            try:
                renew_chore(store, chore, lease)
            except AssayError as error:
                log.warning("%s", error)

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
        release_chore(store, chore)


def _announce(service: Service, first: Job, chore: Chore) -> None:
    """Bring a commit's status and its pull request's comment up to date."""
    if first.suite not in service.config.suites:
        return
    job = job_for_status(service.store, first)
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
