"""Where a job stands now. Only a current PASS, or a waiver in force, is ever a success."""

from dataclasses import replace
from datetime import timedelta
from functools import partial

from assay.labels.review.queue import keep_current
from assay.records.digests import digest
from assay.records.messages import t
from assay.records.report import EXIT_CODES, Report, Verdict
from assay.runs.qualification import certificate_digests, certificate_for
from assay.runs.verification.release import reason_names, waivers_in_force
from assay.server.forges import STATES, describe_report
from assay.server.service.core import Service
from assay.server.summaries import stored_report
from assay.server.wire import Baseline, JobStanding, RefusedError
from assay.store import Store
from assay.store.database import now
from assay.store.jobs import Job, adopt_reviews, failure_of, find_job, job_for_status, last_posted, latest_run
from assay.store.releases import current_baseline, waivers_of


def get_job(store: Store, job_id: int) -> Job:
    """Return the job with this number, or refuse if there is none."""
    if job := find_job(store, job_id):
        return job
    raise RefusedError(t("There is no job {id}.", id=job_id), 404)


def current_run(store: Store, job: Job) -> str | None:
    """Return the id of a job's newest run, after deciding it again if later labels call for that."""
    adopt_reviews(store)
    with store.reading() as connection:
        found = latest_run(connection, job)
    waived = any(waiver.approver for waiver in waivers_of(store, job))
    if found and keep_current(store, found[0], waived=waived) != found[0]:
        adopt_reviews(store)
    with store.reading() as connection:
        found = latest_run(connection, job)
    return found[0] if found else None


def standing(service: Service, job: Job) -> JobStanding:
    """Return where a job stands now, under the labels given so far."""
    found = _standing(service, job)
    if job.suite not in service.forges:
        return found
    return replace(found, announced=last_posted(service.store, job) == fingerprint(found))


def fingerprint(found: JobStanding) -> str:
    """Return a digest that changes whenever a status has news, whatever the language."""
    return digest([found.job, found.state, found.run, found.stale])


def _standing(service: Service, job: Job) -> JobStanding:
    about = partial(
        JobStanding,
        job=job.id,
        suite=job.suite,
        profile=job.profile,
        commit=job.commit_id,
        pull_request=job.pull_request,
    )
    run = current_run(service.store, job)
    with service.store.reading() as connection:
        if failure := failure_of(connection, job):
            return about(state="error", exit_code=failure[0], description=failure[1])
    if run is None:
        return about(finished=False, state="pending", description=t("Being evaluated."), exit_code=EXIT_CODES["REVIEW"])
    report, waivers = stored_report(service.store, run), waivers_of(service.store, job)
    found = about(
        state=STATES[report.verdict],
        description=describe_report(report),
        exit_code=report.exit_code,
        run=run,
        verdict=report.verdict,
        reasons=reason_names(report),
        waivers=waivers,
        link=service.link(run),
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
    newest = job_for_status(service.store, job)
    if newest.id != job.id:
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


def approved_baseline(store: Store, suite: str) -> Baseline:
    """Return the baseline from which a suite's jobs are now measured."""
    with store.reading() as connection:
        row = current_baseline(connection, suite)
    if row is None:
        return Baseline(suite=suite)
    commit = row.job_id and get_job(store, row.job_id).commit_id
    return Baseline(
        suite=suite, job=row.job_id, run=row.run_id, commit=commit, person=row.person, why=row.why, since=row.created_at
    )
