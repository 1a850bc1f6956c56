"""Whether a job's commit may be released: where it stands, its signed report, its waivers, and the baseline.

Only a current PASS, or a waiver in force, is a success, and a screen is one only on a pull request. A waiver takes two
people, and never changes the verdict.
"""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from assay.files.seal import Waiver, write_seal
from assay.labels.review.driver import publish_review
from assay.labels.review.queue import keep_current
from assay.records.digests import digest
from assay.records.errors import suggestion
from assay.records.messages import t, using_language
from assay.records.people import same_person
from assay.records.report import EXIT_CODES, Notice, Report, RunMeta, Verdict
from assay.records.text import printable, shorten
from assay.runs.book.keeping import stored_record
from assay.runs.folder import SIGNATURE
from assay.runs.qualification import certificate_digests, certificate_for
from assay.runs.record import META, REPORT
from assay.runs.verification.release import (
    is_safety,
    reaches_tier,
    reason_name,
    reason_names,
    screen_refusal,
    waivers_in_force,
)
from assay.runs.verification.verifying import waiver_phrase
from assay.server.forges import STATES, describe_report
from assay.server.service.core import Service
from assay.server.summaries import stored_report
from assay.server.wire import Baseline, JobStanding, RefusedError, WaiverRequest
from assay.store import Store, jobs
from assay.store.database import now
from assay.store.jobs import Job
from assay.store.reviews import find_run
from assay.store.runs import restore_run, stored_json

_MAX_WHY_CHARACTERS = 1000


def get_job(store: Store, job_id: int) -> Job:
    """Return the job with this number, or refuse if there is none."""
    if job := jobs.find_job(store, job_id):
        return job
    raise RefusedError(t("There is no job {id}.", id=job_id), 404)


def _current_run(store: Store, job: Job) -> str | None:
    """Return the id of a job's newest run, after deciding it again if later labels call for that."""
    jobs.adopt_reviews(store)
    with store.reading() as connection:
        found = jobs.latest_run(connection, job)
    waived = any(waiver.approver for waiver in jobs.waivers_of(store, job))
    if found and keep_current(store, found[0], waived=waived) != found[0]:
        jobs.adopt_reviews(store)
    with store.reading() as connection:
        found = jobs.latest_run(connection, job)
    return found[0] if found else None


def standing(service: Service, job: Job) -> JobStanding:
    """Return where a job stands now, under the labels given so far."""
    found = _standing(service, job)
    if job.suite not in service.forges:
        return found
    return replace(found, announced=jobs.last_posted(service.store, job) == fingerprint(found))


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
    run = _current_run(service.store, job)
    with service.store.reading() as connection:
        if failure := jobs.failure_of(connection, job):
            return about(state="error", exit_code=failure[0], description=failure[1])
    if run is None:
        return about(finished=False, state="pending", description=t("Being evaluated."), exit_code=EXIT_CODES["REVIEW"])
    report, waivers = stored_report(service.store, run), jobs.waivers_of(service.store, job)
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
    in_force = waivers_in_force(report, waivers)
    if report.screen and not job.pull_request and (report.verdict == "PASS" or in_force):
        return replace(found, state="pending")
    if in_force:
        description = t(
            "{verdict}, waived by {approver} until {time}.",
            verdict=report.verdict,
            approver=", ".join(dict.fromkeys(str(waiver.approver) for waiver in in_force)),
            time=min(waiver.expires_at for waiver in in_force),
        )
        return replace(found, state="success", description=description)
    return found


def _staleness(service: Service, job: Job, report: Report) -> str | None:
    newest = jobs.job_for_status(service.store, job)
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
        row = jobs.current_baseline(connection, suite)
    if row is None:
        return Baseline(suite=suite)
    commit = row.job_id and get_job(store, row.job_id).commit_id
    return Baseline(
        suite=suite, job=row.job_id, run=row.run_id, commit=commit, person=row.person, why=row.why, since=row.created_at
    )


def request_waiver(service: Service, job: Job, person: str, asked: WaiverRequest) -> Waiver:
    """Record a request to release a job's commit in spite of the reasons that it names."""
    why, days = printable(asked.why).strip(), service.limits.waiver_days
    if not 0 < len(why) <= _MAX_WHY_CHARACTERS:
        raise RefusedError(t("Say why, in up to {count} characters.", count=_MAX_WHY_CHARACTERS), 400)
    if not 0 < asked.seconds <= days * 86400:
        raise RefusedError(t("A waiver lasts {days:g} days at most.", days=days), 400)
    reasons = list(dict.fromkeys(asked.reasons))
    _check_reasons(service.store, job, reasons)
    number = jobs.add_waiver(service.store, job, person, reasons, why, now(timedelta(seconds=asked.seconds)))
    return _get(service.store, number)[1]


def approve_waiver(service: Service, number: int, person: str) -> Waiver:
    """Approve another person's request for a waiver."""
    job, waiver = _get(service.store, number)
    if same_person(person, waiver.requester):
        raise RefusedError(t("A waiver needs an approver other than the person who asked."), 403)
    if waiver.expires_at <= now():
        raise RefusedError(t("This waiver has expired. Ask for a new one."))
    _check_reasons(service.store, job, list(waiver.reasons))
    jobs.add_approval(service.store, job, number, person)
    show_waivers(service, job)
    return _get(service.store, number)[1]


def show_waivers(service: Service, job: Job) -> None:
    """If the job's report does not yet name an approved waiver, make a linked one that does."""
    store = service.store
    if not (approved := [waiver for waiver in jobs.waivers_of(store, job) if waiver.approver]):
        return
    run_id = _required_run(store, job)
    shown = {notice.code for notice in stored_json(store, run_id, REPORT, Report).notices}
    if not (missing := [waiver for waiver in approved if f"waiver_{waiver.id}" not in shown]):
        return
    language = stored_json(store, run_id, META, RunMeta).language
    with TemporaryDirectory() as scratch, using_language(language), stored_record(store, run_id) as record:
        record.notices += [Notice.of(f"waiver_{waiver.id}", waiver_phrase(waiver)) for waiver in missing]
        waived = find_run(store, run_id)
        publish_review(record, run_id, Path(scratch), store, waived.retest, waived.manifest)


def _get(store: Store, number: int) -> tuple[Job, Waiver]:
    job = jobs.job_of_waiver(store, number)
    if job is None:
        raise RefusedError(t("There is no waiver {id}.", id=number), 404)
    return job, next(waiver for waiver in jobs.waivers_of(store, job) if waiver.id == number)


def _required_run(store: Store, job: Job) -> str:
    if run_id := _current_run(store, job):
        return run_id
    raise RefusedError(t("Job {id} has no report.", id=job.id))


def _check_reasons(store: Store, job: Job, named: list[str]) -> None:
    report = stored_json(store, _required_run(store, job), REPORT, Report)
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


def pack_report(service: Service, job: Job, scratch: Path) -> Path:
    """Sign a job's run folder and zip it in `scratch`. Signing on the way out lets a new key sign old runs."""
    approved = tuple(waiver for waiver in jobs.waivers_of(service.store, job) if waiver.approver)
    show_waivers(service, job)
    folder, archive = scratch / "run", scratch / "report.zip"
    restore_run(service.store, _required_run(service.store, job), folder)
    write_seal(folder / META, folder / SIGNATURE, "run", service.key, approved)
    with ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1) as packed:
        for path in sorted(folder.iterdir()):
            packed.write(path, path.name)
    return archive


def promote(service: Service, job: Job, person: str, why: str, accept_screen: bool = False) -> Baseline:
    """Make a job's candidate the baseline. A waived failure is refused, or later changes would be measured from it."""
    store, found = service.store, standing(service, job)
    if found.run is None or found.verdict != "PASS" or found.stale:
        raise RefusedError(t("Only a current PASS can become the baseline. {state}", state=found.description))
    report = stored_json(store, found.run, REPORT, Report)
    if report.screen and not accept_screen:
        raise RefusedError(screen_refusal())
    if not reaches_tier(report.manifest.profile, stored_json(store, found.run, META, RunMeta), None):
        raise RefusedError(t("Only a run of the whole suite can become the baseline."))
    if not jobs.promote_baseline(store, job, found.run, person, shorten(printable(why), _MAX_WHY_CHARACTERS)):
        raise RefusedError(t("The approved baseline has changed. Submit again."))
    return approved_baseline(store, job.suite)


def roll_back(store: Store, suite: str, person: str, why: str) -> Baseline:
    """Go back to the baseline that held before the last promotion."""
    if not jobs.roll_back_baseline(store, suite, person, shorten(printable(why), _MAX_WHY_CHARACTERS)):
        raise RefusedError(t("No promotion is left to roll back."))
    return approved_baseline(store, suite)
