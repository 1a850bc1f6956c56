"""Waivers: two people, one commit, named reasons and an expiry. The verdict stays as it is."""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from sqlalchemy import select

from assay.files.seal import Waiver
from assay.labels.review.items import stored_record
from assay.labels.review.queue import find_run
from assay.labels.review.rulings import publish_review
from assay.records.errors import suggestion
from assay.records.messages import t, using_language
from assay.records.people import same_person
from assay.records.report import Notice, Report, RunMeta
from assay.records.text import printable
from assay.runs.record import META, REPORT
from assay.runs.verification.page import describe_waiver
from assay.runs.verification.release import is_safety, reason_name, reason_names
from assay.server.service.core import Service
from assay.server.service.jobs import Job, changed, get_job, required_run
from assay.server.service.wire import RefusedError, WaiverRequest
from assay.store import Store
from assay.store import audit_log as audit
from assay.store.database import now
from assay.store.runs import stored_json
from assay.store.tables.service import waiver_approvals, waivers

_MAX_WHY_CHARACTERS = 1000


def waivers_of(store: Store, job: Job) -> list[Waiver]:
    query = (
        select(waivers, waiver_approvals.c.approver)
        .outerjoin(waiver_approvals, waiver_approvals.c.waiver_id == waivers.c.id)
        .where(waivers.c.job_id == job.id)
        .order_by(waivers.c.id)
    )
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
            for row in connection.execute(query)
        ]


def request_waiver(service: Service, job: Job, person: str, asked: WaiverRequest) -> Waiver:
    why, days = printable(asked.why).strip(), service.limits.waiver_days
    if not 0 < len(why) <= _MAX_WHY_CHARACTERS:
        raise RefusedError(t("Say why, in up to {count} characters.", count=_MAX_WHY_CHARACTERS), 400)
    if not 0 < asked.seconds <= days * 86400:
        raise RefusedError(t("A waiver lasts {days:g} days at most.", days=days), 400)
    reasons = list(dict.fromkeys(asked.reasons))
    _check_reasons(service.store, job, reasons)
    terms = {"reasons": reasons, "why": why, "expires_at": now(timedelta(seconds=asked.seconds))}
    row = terms | {"reasons": msgspec.json.encode(reasons).decode(), "job_id": job.id, "requester": person}
    with service.store.writing() as connection:
        number = connection.execute(waivers.insert().returning(waivers.c.id), row | {"created_at": now()}).scalar_one()
        audit.log(connection, person, "waiver.request", str(number), job=job.id, commit=job.commit_id, **terms)
    return _get(service.store, number)[1]


def approve_waiver(service: Service, number: int, person: str) -> Waiver:
    job, waiver = _get(service.store, number)
    if same_person(person, waiver.requester):
        raise RefusedError(t("A waiver needs an approver other than the person who asked."), 403)
    if waiver.expires_at <= now():
        raise RefusedError(t("This waiver has expired. Ask for a new one."))
    _check_reasons(service.store, job, list(waiver.reasons))
    with service.store.writing(exclusive=True) as connection:
        if not connection.execute(select(waiver_approvals).where(waiver_approvals.c.waiver_id == number)).first():
            row = {"waiver_id": number, "approver": person, "created_at": now()}
            connection.execute(waiver_approvals.insert(), row)
            audit.log(connection, person, "waiver.approve", str(number), job=job.id, commit=job.commit_id)
            changed(connection, job)
    show_waivers(service, job)
    return _get(service.store, number)[1]


def show_waivers(service: Service, job: Job) -> None:
    """If the job's report does not yet name an approved waiver, make a linked one that does."""
    store = service.store
    if not (approved := [waiver for waiver in waivers_of(store, job) if waiver.approver]):
        return
    run_id, report = _latest_report(store, job)
    shown = {notice.code for notice in report.notices}
    if not (missing := [waiver for waiver in approved if f"waiver_{waiver.id}" not in shown]):
        return
    language = stored_json(store, run_id, META, RunMeta).language
    with (
        TemporaryDirectory(prefix="assay-job-") as scratch,
        using_language(language),
        stored_record(store, run_id) as record,
    ):
        record.notices += [Notice(f"waiver_{waiver.id}", describe_waiver(waiver)) for waiver in missing]
        waived = find_run(store, run_id)
        publish_review(record, run_id, Path(scratch), store, waived.retest, waived.manifest)


def _get(store: Store, number: int) -> tuple[Job, Waiver]:
    with store.reading() as connection:
        job_id = connection.scalar(select(waivers.c.job_id).where(waivers.c.id == number))
    if job_id is None:
        raise RefusedError(t("There is no waiver {id}.", id=number), 404)
    job = get_job(store, job_id)
    return job, next(waiver for waiver in waivers_of(store, job) if waiver.id == number)


def _latest_report(store: Store, job: Job) -> tuple[str, Report]:
    run_id = required_run(store, job)
    return run_id, stored_json(store, run_id, REPORT, Report)


def _check_reasons(store: Store, job: Job, named: list[str]) -> None:
    report = _latest_report(store, job)[1]
    if unsafe := [reason_name(reason) for reason in report.reasons if is_safety(reason, report)]:
        problem = t("A hard metric or a critical case cannot be waived: {reasons}.", reasons=", ".join(unsafe))
        raise RefusedError(problem, 403)
    if not (known := reason_names(report)):
        raise RefusedError(t("The verdict is PASS, so there is nothing to waive."))
    if stray := [name for name in named if name not in known]:
        hint = suggestion(stray[0], known)
        raise RefusedError(t("The report has no reason '{name}'. {hint}", name=stray[0], hint=hint), 400)
    if left := [name for name in known if name not in named]:
        raise RefusedError(t("A waiver must name every reason. Not named: {reasons}.", reasons=", ".join(left)), 400)
