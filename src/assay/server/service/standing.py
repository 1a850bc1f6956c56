"""Where a job stands now. Only a current PASS, or a waiver in force, is ever a success."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import select

from assay.records.digests import digest
from assay.records.messages import t
from assay.records.report import EXIT_CODES, Report, Verdict
from assay.runs.qualification import certificate_digests, certificate_for
from assay.runs.record import REPORT
from assay.runs.verification.release import reason_names, waivers_in_force
from assay.server.forges.base import STATES, describe_report
from assay.server.service.baselines import approved_baseline
from assay.server.service.chores import last_outcome
from assay.server.service.core import Service
from assay.server.service.jobs import Job, current_job, follow_labels, latest_run, status_owner
from assay.server.service.waivers import waivers_of
from assay.server.service.wire import RefusedError, Standing
from assay.store.database import now
from assay.store.runs import stored_json
from assay.store.tables.service import job_failures


def standing(service: Service, job: Job) -> Standing:
    """Return where a job stands now, under the labels given so far."""
    follow_labels(service.store, job)
    found = _standing(service, job)
    if job.suite not in service.forges:
        return found
    with service.store.reading() as connection:
        posted = last_outcome(connection, status_owner(connection, job), "announce")
    return replace(found, announced=posted == fingerprint(found))


def fingerprint(found: Standing) -> str:
    """Changes when there is news, whatever the language."""
    return digest([found.job, found.state, found.run, found.stale])


def _standing(service: Service, job: Job) -> Standing:
    about = partial(
        Standing, job=job.id, suite=job.suite, profile=job.profile, commit=job.commit_id, pull_request=job.pull_request
    )
    with service.store.reading() as connection:
        failure = connection.execute(select(job_failures).where(job_failures.c.job_id == job.id)).first()
        run = latest_run(connection, job)
    if failure:
        return about(state="error", description=failure.message, exit_code=failure.exit_code)
    if run is None:
        return about(finished=False, state="pending", description=t("Being evaluated."), exit_code=EXIT_CODES["REVIEW"])
    report, waivers = stored_json(service.store, run[0], REPORT, Report), waivers_of(service.store, job)
    found = about(
        state=STATES[report.verdict],
        description=describe_report(report),
        exit_code=report.exit_code,
        run=run[0],
        verdict=report.verdict,
        reasons=reason_names(report),
        waivers=waivers,
        link=service.link(run[0]),
    )
    if cause := _staleness(service, job, report):
        description = t("Stale {verdict}. {cause}", verdict=report.verdict, cause=cause)
        held: Verdict = "BLOCK" if report.verdict == "BLOCK" else "REVIEW"
        return replace(found, stale=True, state=STATES[held], exit_code=EXIT_CODES[held], description=description)
    if in_force := waivers_in_force(report, waivers):
        description = t(
            "{verdict}, waived by {approver} until {time}.",
            verdict=report.verdict,
            approver=", ".join(dict.fromkeys(str(waiver.approver) for waiver in in_force)),
            time=min(waiver.expires_at for waiver in in_force),
        )
        return replace(found, state="success", description=description)
    return found


def _staleness(service: Service, job: Job, report: Report) -> str | None:
    with service.store.reading() as connection:
        newest = current_job(connection, job.same_status())
    if newest and newest.id != job.id:
        return t("Job {id} has replaced it.", id=newest.id)
    if job.created_at < now(-timedelta(days=service.limits.report_days)):
        return t("It is over {days:g} days old. Submit again.", days=service.limits.report_days)
    approved = approved_baseline(service.store, job.suite)
    if approved.run != job.baseline and approved.job != job.id:
        return t("The approved baseline has changed. Submit again.")
    try:
        suite = service.suite(job.suite, job.profile)
    except RefusedError:
        return t("The suite has changed. Submit again.")
    if service.setup(job.suite, suite) != job.setup:
        return t("The suite has changed. Submit again.")
    relied_on = (certificate_for(suite, name) for name, judge in report.judges.items() if judge.standing == "qualified")
    if certificate_digests(suite) != report.manifest.certificates or any(
        certificate and certificate.expires_at <= now() for certificate in relied_on
    ):
        return t("A judge's certificate has changed or expired. Submit again.")
    return None
