"""Bringing a commit's status and its pull request's comment up to date."""

from datetime import UTC, datetime, timedelta

from assay.records.messages import chosen_language, t, using_language
from assay.report.rendering import markdown_text
from assay.server.forges.base import Status, status_name
from assay.server.service.chores import Task
from assay.server.service.core import Service
from assay.server.service.jobs import Job, current_job, get_job
from assay.server.service.standing import fingerprint, standing
from assay.server.service.waivers import show_waivers
from assay.server.service.wire import Standing
from assay.store.runs import stored_file

_LOOK_AGAIN = timedelta(minutes=5)


def announce(service: Service, task: Task) -> None:
    first = get_job(service.store, task.job_id)
    if first.suite not in service.config.suites:
        return
    with service.store.reading() as connection:
        job = current_job(connection, first.same_status()) or first
    show_waivers(service, job)
    if job.suite not in service.forges:
        return
    with using_language(chosen_language() or service.suite(job.suite).spec.language):
        found = standing(service, job)
        if not found.announced:
            _post(service, job, found, task.outcome != "")
    task.outcome = fingerprint(found)
    if found.state == "success" and (job.pull_request or found.waivers):
        # A success lapses with a waiver, a certificate, the suite or time, and must not outlast them.
        ends = (datetime.fromisoformat(waiver.expires_at) - datetime.now(UTC) for waiver in found.waivers)
        task.again = min([_LOOK_AGAIN, *(end for end in ends if end > timedelta())])


def _post(service: Service, job: Job, found: Standing, unprompted: bool) -> None:
    forge = service.forges[job.suite]
    pull = forge.pull_request(job.pull_request) if job.pull_request else None
    if unprompted and found.stale and not (pull and pull.open):
        return  # What was merged under the rules of its day keeps its status.
    name = status_name(job.suite, job.profile, pull is not None)
    status = Status(name, found.state, found.description, found.link)
    forge.post(job.commit_id, status, pull, _comment(service, name, found))


def _comment(service: Service, name: str, found: Standing) -> str:
    head = f"**{markdown_text(name)}** · {markdown_text(t('job {id}', id=found.job))}"
    if found.link:
        to_review = found.state == "pending" and not found.stale
        head += f" · [{t('Review this run') if to_review else t('Open the report')}]({found.link})"
    if not found.run or found.stale or (found.state == "success" and found.verdict != "PASS"):
        head += f" · {markdown_text(found.description)}"
    return f"{head}\n\n{stored_file(service.store, found.run, 'summary.md').decode()}" if found.run else head
