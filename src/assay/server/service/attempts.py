"""No second roll: what counts as the same submission, and how many different ones a change may make."""

from typing import NamedTuple

from sqlalchemy import Connection

from assay.records.messages import t
from assay.server.service.core import Service
from assay.server.service.jobs import NOT_FAILED, Job, find_jobs
from assay.server.service.standing import standing
from assay.server.service.wire import RefusedError, Standing
from assay.store.tables.service import jobs


class Earlier(NamedTuple):
    """A commit's newest job under a submission's status, and under its other one, in or out of a pull request."""

    here: Job | None
    elsewhere: Job | None


def earlier_jobs(connection: Connection, job: Job) -> Earlier:
    statuses = (job.same_status(), job.same_commit() & ~job.same_status())
    return Earlier(*(next(iter(find_jobs(connection, status, NOT_FAILED, most=1)), None) for status in statuses))


def repeated_job(service: Service, job: Job, earlier: Earlier) -> Job | None:
    """The job that already answers this submission, if any. Other answers for a commit with a report are refused."""
    if earlier.here and (found := _still_holding(service, earlier.here, job)):
        _refuse_second_roll(job, earlier.here)
        same = all(getattr(job, key) == getattr(earlier.here, key) for key in ("predictions", "build", "pull_request"))
        if same and not (job.retest and found.finished):
            return earlier.here
    if earlier.elsewhere and (found := _still_holding(service, earlier.elsewhere, job)) and found.state != "success":
        _refuse_second_roll(job, earlier.elsewhere)
    return None


def _still_holding(service: Service, earlier: Job, job: Job) -> Standing | None:
    found = standing(service, earlier)
    return None if found.stale or (job.setup, job.baseline) != (earlier.setup, earlier.baseline) else found


def _refuse_second_roll(job: Job, earlier: Job) -> None:
    if job.retest:
        return
    way_out = t("Get that report with 'assay fetch', or spend a retest with --retest.")
    if job.predictions != earlier.predictions:
        problem = t("This commit was submitted with other predictions, as job {id}.", id=earlier.id)
        raise RefusedError(f"{problem} {way_out}")
    if job.upload is None and job.build != earlier.build:
        problem = t("This commit was submitted with another build, as job {id}.", id=earlier.id)
        raise RefusedError(f"{problem} {way_out}")


def check_budget(service: Service, connection: Connection, job: Job) -> None:
    """Predictions that were seen before get the same replies, so they are free. Their retests follow them anywhere."""
    attempts = [job, *find_jobs(connection, job.same_change(), NOT_FAILED)]
    limits, rolls = service.limits, [each.predictions or (each.commit_id, each.build) for each in attempts]
    related = job.same_change() | (job.same_rows() & (jobs.c.baseline == job.baseline))
    if job.retest and len(find_jobs(connection, related, jobs.c.retest, NOT_FAILED)) >= limits.retests:
        problem = t("This change has used its {count} retests. An admin can submit it again.", count=limits.retests)
        raise RefusedError(problem)
    if rolls[0] not in rolls[1:] and len(set(rolls)) > limits.attempts:
        problem = t("This change has used its {count} attempts. An admin can submit it again.", count=limits.attempts)
        raise RefusedError(problem)
