"""Taking a submission, without giving the same change a second roll. An upload is only read as rows of predictions."""

import re
from itertools import islice
from pathlib import Path

from assay.files.shapes import PREDICTION, RowReader, Table
from assay.files.spool import Unsorted, file_digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import same_person
from assay.records.rows import Prediction
from assay.server.service.core import Service
from assay.server.service.releases import approved_baseline, standing
from assay.server.wire import JobStanding, RefusedError, Submission, check_commit
from assay.store import activity, jobs
from assay.store.database import now
from assay.store.jobs import Connection, Job
from assay.store.runs import add_content
from assay.suite import Suite


def admit(service: Service, name: str, person: str, given: Submission) -> None:
    """Refuse whatever can be refused before the upload is read, and count the submission."""
    submitters, most = service.held(name).submitters, service.limits.submissions_per_hour
    if submitters is not None and not any(same_person(person, listed) for listed in submitters):
        raise RefusedError(t("'{person}' is not among this suite's submitters.", person=person), 403)
    check_commit(given.commit)
    if given.build is not None and not re.fullmatch(r"[!-~]{1,200}", given.build):
        raise RefusedError(t("A build digest is up to 200 ASCII characters, with no space."), 400)
    if given.pull_request is not None and not 0 < given.pull_request < 2**31:
        raise RefusedError(t("This is not the number of a pull request."), 400)
    if not jobs.count_submission(service.store, person, most):
        raise RefusedError(t("The limit is {count} submissions an hour for each user.", count=most), 429)


def submit(service: Service, name: str, person: str, given: Submission, upload: Path | None, is_admin: bool) -> Job:
    """Queue a job for an admitted submission, or return the earlier one if it is the same and its report holds."""
    if service.held(name).staging == bool(upload):
        problem = t("This suite calls its staging endpoint, and takes no predictions.")
        raise RefusedError(problem if upload else t("This suite needs a file of predictions."), 400)
    suite = service.suite(name, given.profile)
    job = Job(
        suite=name,
        profile=given.profile,
        commit_id=given.commit,
        build=given.build,
        pull_request=given.pull_request,
        baseline=approved_baseline(service.store, name).run,
        setup=service.setup(name, suite),
        predictions=_rows_digest(suite, upload, service.limits.upload_rows) if upload else None,
        upload=file_digest(upload) if upload else None,
        upload_format=given.format,
        retest=given.retest,
        person=person,
        created_at=now(),
    )
    _check_pull_request(service, job)
    while True:
        with service.store.reading() as connection:
            earlier = jobs.earlier_jobs(connection, job)
        repeated = _repeated_job(service, job, *earlier)
        with service.store.writing(exclusive=True) as connection:
            if earlier != jobs.earlier_jobs(connection, job):
                continue  # Another submission of this commit got in first.
            job = repeated or _add(service, connection, job, upload, is_admin)
            jobs.refresh_status(connection, job)
            return job


def upload_problem(error: InputError, upload: Path) -> InputError:
    """Return the error without the name of the service's scratch file."""
    return InputError(error.problem, t("the upload"), error.line) if error.path == upload else error


def _rows_digest(suite: Suite, upload: Path, most: int) -> str:
    columns = suite.with_predictions("candidate", upload).targets["candidate"].columns
    try:
        reader = islice(RowReader(PREDICTION, Table(upload, columns)), most + 1)
        rows = Unsorted(Prediction, reader, upload)
    except InputError as error:
        raise upload_problem(error, upload) from error
    if not rows:
        raise RefusedError(t("This suite needs a file of predictions."), 400)
    if len(rows) > most:
        raise RefusedError(t("An upload may hold up to {count} rows.", count=most), 413)
    return rows.in_order().digest


def _check_pull_request(service: Service, job: Job) -> None:
    """Without this check, a job could count its attempts against any pull request that it liked."""
    forge = service.forges.get(job.suite)
    if forge and job.pull_request and not (pull := forge.pull_request(job.pull_request)).is_at(job.commit_id):
        facts = {"number": pull.number, "head": pull.head, "commit": job.commit_id}
        raise RefusedError(t("The head of pull request {number} is {head}, not {commit}.", **facts))


def _add(service: Service, connection: Connection, job: Job, upload: Path | None, is_admin: bool) -> Job:
    if jobs.count_waiting(connection) >= service.limits.waiting_jobs:
        raise RefusedError(t("{count} jobs are waiting already.", count=service.limits.waiting_jobs), 429)
    if not is_admin:
        _check_budget(service, connection, job)
    if upload and job.upload:
        add_content(connection, upload, job.upload)
    job = jobs.add_job(connection, job)
    details = {"suite": job.suite, "commit": job.commit_id, "pull_request": job.pull_request}
    activity.log(connection, job.person, "job.retest" if job.retest else "job.submit", str(job.id), **details)
    return job


def _repeated_job(service: Service, job: Job, here: Job | None, elsewhere: Job | None) -> Job | None:
    """Return the job that already answers this submission. Refuse other answers for a commit that has a report."""
    if here and (found := _still_holding(service, here, job)):
        _refuse_second_roll(job, here)
        same = all(getattr(job, key) == getattr(here, key) for key in ("predictions", "build", "pull_request"))
        if same and not (job.retest and found.finished):
            return here
    if elsewhere and (found := _still_holding(service, elsewhere, job)) and found.state != "success":
        _refuse_second_roll(job, elsewhere)
    return None


def _still_holding(service: Service, earlier: Job, job: Job) -> JobStanding | None:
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


def _check_budget(service: Service, connection: Connection, job: Job) -> None:
    """Refuse a change that has used up its attempts or retests. Predictions that were seen before cost no attempt."""
    attempts = [job, *jobs.attempts_at_change(connection, job)]
    limits, rolls = service.limits, [each.predictions or (each.commit_id, each.build) for each in attempts]
    if job.retest and jobs.count_retests(connection, job) >= limits.retests:
        problem = t("This change has used its {count} retests. An admin can submit it again.", count=limits.retests)
        raise RefusedError(problem)
    if rolls[0] not in rolls[1:] and len(set(rolls)) > limits.attempts:
        problem = t("This change has used its {count} attempts. An admin can submit it again.", count=limits.attempts)
        raise RefusedError(problem)
