"""Releasing a commit: its signed report, waivers, and promotion to the approved baseline.

A waiver takes two people, names its reasons and expires. It never changes the verdict.
"""

from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from assay.files.seal import Waiver, write_seal
from assay.labels.review.items import stored_record
from assay.labels.review.queue import find_run
from assay.labels.review.rulings import publish_review
from assay.records.errors import suggestion
from assay.records.messages import t, using_language
from assay.records.people import same_person
from assay.records.report import Notice, Report, RunMeta
from assay.records.text import printable, shorten
from assay.runs.folder import SIGNATURE
from assay.runs.record import META, REPORT
from assay.runs.verification.page import describe_waiver
from assay.runs.verification.release import is_safety, reaches_tier, reason_name, reason_names
from assay.server.service.core import Service
from assay.server.service.jobs import approved_baseline, current_run, get_job, standing
from assay.server.wire import Baseline, RefusedError, WaiverRequest
from assay.store import Store
from assay.store.database import now
from assay.store.jobs import Job
from assay.store.releases import (
    add_approval,
    add_waiver,
    job_of_waiver,
    promote_baseline,
    roll_back_baseline,
    waivers_of,
)
from assay.store.runs import restore_run, stored_json

_MAX_WHY_CHARACTERS = 1000


def request_waiver(service: Service, job: Job, person: str, asked: WaiverRequest) -> Waiver:
    """Record a request to release a job's commit in spite of the reasons that it names."""
    why, days = printable(asked.why).strip(), service.limits.waiver_days
    if not 0 < len(why) <= _MAX_WHY_CHARACTERS:
        raise RefusedError(t("Say why, in up to {count} characters.", count=_MAX_WHY_CHARACTERS), 400)
    if not 0 < asked.seconds <= days * 86400:
        raise RefusedError(t("A waiver lasts {days:g} days at most.", days=days), 400)
    reasons = list(dict.fromkeys(asked.reasons))
    _check_reasons(service.store, job, reasons)
    number = add_waiver(service.store, job, person, reasons, why, now(timedelta(seconds=asked.seconds)))
    return _get(service.store, number)[1]


def approve_waiver(service: Service, number: int, person: str) -> Waiver:
    """Approve another person's request for a waiver."""
    job, waiver = _get(service.store, number)
    if same_person(person, waiver.requester):
        raise RefusedError(t("A waiver needs an approver other than the person who asked."), 403)
    if waiver.expires_at <= now():
        raise RefusedError(t("This waiver has expired. Ask for a new one."))
    _check_reasons(service.store, job, list(waiver.reasons))
    add_approval(service.store, job, number, person)
    show_waivers(service, job)
    return _get(service.store, number)[1]


def show_waivers(service: Service, job: Job) -> None:
    """If the job's report does not yet name an approved waiver, make a linked one that does."""
    store = service.store
    if not (approved := [waiver for waiver in waivers_of(store, job) if waiver.approver]):
        return
    run_id = _required_run(store, job)
    shown = {notice.code for notice in stored_json(store, run_id, REPORT, Report).notices}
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
    job_id = job_of_waiver(store, number)
    if job_id is None:
        raise RefusedError(t("There is no waiver {id}.", id=number), 404)
    job = get_job(store, job_id)
    return job, next(waiver for waiver in waivers_of(store, job) if waiver.id == number)


def _required_run(store: Store, job: Job) -> str:
    if run_id := current_run(store, job):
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
    approved = tuple(waiver for waiver in waivers_of(service.store, job) if waiver.approver)
    show_waivers(service, job)
    folder, archive = scratch / "run", scratch / "report.zip"
    restore_run(service.store, _required_run(service.store, job), folder)
    write_seal(folder / META, folder / SIGNATURE, "run", service.key, approved)
    with ZipFile(archive, "w", ZIP_DEFLATED, compresslevel=1) as packed:
        for path in sorted(folder.iterdir()):
            packed.write(path, path.name)
    return archive


def promote(service: Service, job: Job, person: str, why: str) -> Baseline:
    """Make a job's candidate the baseline. A waived failure is refused, or later changes would be measured from it."""
    store, found = service.store, standing(service, job)
    if found.run is None or found.verdict != "PASS" or found.stale:
        raise RefusedError(t("Only a current PASS can become the baseline. {state}", state=found.description))
    profile = stored_json(store, found.run, REPORT, Report).manifest.profile
    if not reaches_tier(profile, stored_json(store, found.run, META, RunMeta), None):
        raise RefusedError(t("Only a run of the whole suite can become the baseline."))
    if not promote_baseline(store, job, found.run, person, shorten(printable(why), _MAX_WHY_CHARACTERS)):
        raise RefusedError(t("The approved baseline has changed. Submit again."))
    return approved_baseline(store, job.suite)


def roll_back(store: Store, suite: str, person: str, why: str) -> Baseline:
    """Go back to the baseline that held before the last promotion."""
    if not roll_back_baseline(store, suite, person, shorten(printable(why), _MAX_WHY_CHARACTERS)):
        raise RefusedError(t("No promotion is left to roll back."))
    return approved_baseline(store, suite)
