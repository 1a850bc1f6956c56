"""Taking a submission. An upload is only ever read as rows of predictions."""

import re
from datetime import timedelta
from itertools import islice
from pathlib import Path

from msgspec import structs
from sqlalchemy import Connection, func, select

from assay.files.shapes import PREDICTION, RowReader, Table
from assay.files.spool import Unsorted, file_digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import same_person
from assay.records.rows import Prediction
from assay.server.service.attempts import check_budget, earlier_jobs, repeated_job
from assay.server.service.baselines import approved_baseline
from assay.server.service.chores import wake
from assay.server.service.core import Service
from assay.server.service.jobs import Job, changed
from assay.server.service.wire import RefusedError, Submission, check_commit
from assay.store import audit_log as audit
from assay.store.database import now
from assay.store.runs import add_content
from assay.store.tables.service import job_tasks, jobs, submissions
from assay.suite import Suite


def admit(service: Service, name: str, person: str, given: Submission) -> None:
    """What can be refused before the upload is read."""
    submitters, most = service.held(name).submitters, service.limits.submissions_per_hour
    if submitters is not None and not any(same_person(person, listed) for listed in submitters):
        raise RefusedError(t("'{person}' is not among this suite's submitters.", person=person), 403)
    check_commit(given.commit)
    if given.build is not None and not re.fullmatch(r"[!-~]{1,200}", given.build):
        raise RefusedError(t("A build digest is up to 200 ASCII characters, with no space."), 400)
    if given.pull_request is not None and not 0 < given.pull_request < 2**31:
        raise RefusedError(t("This is not the number of a pull request."), 400)
    with service.store.writing(exclusive=True) as connection:
        recent = (submissions.c.person == person) & (submissions.c.created_at > now(-timedelta(hours=1)))
        if connection.execute(select(func.count()).where(recent)).scalar_one() >= most:
            raise RefusedError(t("The limit is {count} submissions an hour for each user.", count=most), 429)
        connection.execute(submissions.insert(), {"person": person, "created_at": now()})


def submit(service: Service, name: str, person: str, given: Submission, upload: Path | None, is_admin: bool) -> Job:
    """The job for an admitted submission: the earlier one, if it is the same and its report still holds."""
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
            earlier = earlier_jobs(connection, job)
        repeated = repeated_job(service, job, earlier)
        with service.store.writing(exclusive=True) as connection:
            if earlier != earlier_jobs(connection, job):
                continue  # A twin got in first.
            job = repeated or _add(service, connection, job, upload, is_admin)
            changed(connection, job)
            return job


def upload_problem(error: InputError, upload: Path) -> InputError:
    """The error without the name of the service's scratch file."""
    return InputError(error.problem, t("the upload"), error.line) if error.path == upload else error


def _rows_digest(suite: Suite, upload: Path, most: int) -> str:
    columns = suite.with_predictions("candidate", upload).targets["candidate"].columns
    try:
        reader = islice(RowReader(PREDICTION, Table(upload, columns)), most + 1)
        rows = Unsorted(upload.with_name("rows"), Prediction, reader, upload)
    except InputError as error:
        raise upload_problem(error, upload) from error
    if not rows.arrival:
        raise RefusedError(t("This suite needs a file of predictions."), 400)
    if len(rows.arrival) > most:
        raise RefusedError(t("An upload may hold up to {count} rows.", count=most), 413)
    return rows.arrange(sorted(rows.arrival)).digest


def _check_pull_request(service: Service, job: Job) -> None:
    """Or a job could count its attempts against any number that it liked."""
    forge = service.forges.get(job.suite)
    if forge and job.pull_request and not (pull := forge.pull_request(job.pull_request)).is_at(job.commit_id):
        facts = {"number": pull.number, "head": pull.head, "commit": job.commit_id}
        raise RefusedError(t("The head of pull request {number} is {head}, not {commit}.", **facts))


def _add(service: Service, connection: Connection, job: Job, upload: Path | None, is_admin: bool) -> Job:
    waiting = select(func.count()).where(job_tasks.c.kind == "evaluate", job_tasks.c.due_at.is_not(None))
    if connection.execute(waiting).scalar_one() >= service.limits.waiting_jobs:
        raise RefusedError(t("{count} jobs are waiting already.", count=service.limits.waiting_jobs), 429)
    if not is_admin:
        check_budget(service, connection, job)
    if upload and job.upload:
        add_content(connection, upload, job.upload)
    row = {field: value for field, value in structs.asdict(job).items() if field != "id"}
    job = structs.replace(job, id=connection.execute(jobs.insert().returning(jobs.c.id), row).scalar_one())
    wake(connection, job.id, "evaluate")
    details = {"suite": job.suite, "commit": job.commit_id, "pull_request": job.pull_request}
    audit.log(connection, job.person, "job.retest" if job.retest else "job.submit", str(job.id), **details)
    return job
