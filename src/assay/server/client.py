"""The service's client, for a CI job or a terminal, and what it prints. The token is read from ASSAY_TOKEN."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar, get_args
from urllib.parse import quote
from zipfile import BadZipFile, ZipFile

import msgspec

from assay.files.seal import Waiver
from assay.files.shapes import PREDICTION
from assay.files.tables import read_rows
from assay.files.textfile import reading
from assay.providers.transport import Response
from assay.records.errors import AssayError, InputError
from assay.records.messages import language, t
from assay.report.page import Section
from assay.report.terminal import make_console, print_page
from assay.runs.folder import RUN_FILES, clear_folder, move_run, workspace
from assay.runs.notices import reworded
from assay.runs.record import load_record, read_report
from assay.runs.run import Run
from assay.runs.verification.release import Demands
from assay.runs.verification.verifying import verify, waiver_phrase
from assay.server import wire
from assay.server.forges import state_name
from assay.server.wire import (
    Api,
    Baseline,
    JobStanding,
    Submission,
    UnreachableError,
    WaiverRequest,
)
from assay.suite.sources import PathLike

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 3.0


class ServiceClient:
    """Submits predictions to the evaluation service, and gets its signed reports.

    client = assay.ServiceClient("https://assay.example.com")
    job = client.wait(client.submit("bot", "answers.jsonl", commit=commit))
    client.download(job, "assay-report")
    """

    def __init__(self, url: str | None = None) -> None:
        if not (url := url or os.environ.get("ASSAY_URL")):
            raise InputError(t("Give the service's address with --url or ASSAY_URL."))
        self.url = url.rstrip("/")
        self._api = Api(self.url + wire.PREFIX, "ASSAY_TOKEN", {"Accept-Language": language()})

    def submit(
        self,
        suite: str,
        predictions: PathLike | None,
        *,
        commit: str,
        pull_request: int | None = None,
        profile: str | None = None,
        build: str | None = None,
        retest: bool = False,
    ) -> JobStanding:
        """Submit predictions, and return at once. `wait` and `download` get the report."""
        with TemporaryDirectory() as scratch:
            upload = None if predictions is None else _as_text(Path(predictions), Path(scratch))
            given = Submission(commit=commit, pull_request=pull_request, profile=profile, build=build, retest=retest)
            query = asdict(given) | {"format": upload and upload.suffix[1:].lower()}
            return self._read(self._api.call("POST", f"{_suite(suite)}/jobs", upload, query), JobStanding)

    def find(self, suite: str, commit: str, profile: str | None = None) -> JobStanding:
        """Find the newest job for a commit."""
        path = f"{_suite(suite)}/commits/{quote(commit, safe='')}"
        return self._read(self._api.call("GET", path, query={"profile": profile}), JobStanding)

    def job(self, number: int) -> JobStanding:
        """Tell where a job stands now."""
        return self._read(self._api.call("GET", f"/jobs/{number}"), JobStanding)

    def link(self, found: JobStanding) -> str:
        """Return the address of the run's page. A service with no `public_url` does not know its own."""
        return found.link or f"{self.url}/runs/{found.run}"

    def wait(self, found: JobStanding, timeout: timedelta = timedelta(hours=1), announced: bool = False) -> JobStanding:
        """Wait until the job ends and, if asked, until its status is posted. This outlasts a restart of the service."""
        deadline, pause = time.monotonic() + timeout.total_seconds(), 0.1
        while not found.finished or (announced and found.announced is False):
            if time.monotonic() > deadline:
                if found.finished:
                    raise AssayError(t("The service has not posted the status of job {id}. See its log.", id=found.job))
                raise AssayError(
                    t("Job {id} is not done yet. It goes on; get it later with 'assay fetch'.", id=found.job)
                )
            time.sleep(pause := min(pause * 1.5, _LONGEST_PAUSE_SECONDS))
            with suppress(UnreachableError):
                found = self.job(found.job)
        return found

    def download(self, found: JobStanding, out: PathLike, signers: Sequence[str] = ()) -> Path:
        """Write the job's signed run folder. It is verified before it is put in place."""
        folder = Path(out)
        clear_folder(folder)
        with workspace(folder) as work:
            answer = self._api.call("GET", f"/jobs/{found.job}/report", save_as=work / "report.zip")
            if answer.status != 200:
                raise self._error(answer)
            try:
                with ZipFile(work / "report.zip") as packed:
                    packed.extractall(work, [name for name in RUN_FILES if name in packed.namelist()])
            except BadZipFile:
                raise self._api.error(answer) from None
            if problems := verify(work, Demands(commit=found.commit, signers=signers)).problems:
                raise AssayError(t("The service's report does not verify. {problem}", problem=problems[0].message))
            move_run(work, folder)
        return folder

    def request_waiver(self, job: int, reasons: Sequence[str], why: str, lasts: timedelta) -> Waiver:
        """Ask for leave to release a job's commit in spite of the named reasons."""
        asked = WaiverRequest(list(reasons), why, lasts.total_seconds())
        return self._post(f"/jobs/{job}/waivers", asdict(asked), Waiver)

    def approve_waiver(self, number: int) -> Waiver:
        return self._post(f"/waivers/{number}/approval", None, Waiver)

    def baseline(self, suite: str) -> Baseline:
        return self._read(self._api.call("GET", f"{_suite(suite)}/baseline"), Baseline)

    def promote(self, job: int, why: str = "", *, accept_screen: bool = False) -> Baseline:
        """Make a passed job's candidate the approved baseline."""
        return self._post(f"/jobs/{job}/promotion", {"why": why, "accept_screen": accept_screen}, Baseline)

    def roll_back(self, suite: str, why: str = "") -> Baseline:
        return self._post(f"{_suite(suite)}/baseline/rollback", {"why": why}, Baseline)

    def _post(self, path: str, body: dict[str, Any] | None, kind: type[T]) -> T:
        """Send a request once at most, since a repeated rollback would go back two steps."""
        return self._read(self._api.call("POST", path, body, retry=()), kind)

    def _read(self, answer: Response, kind: type[T]) -> T:
        if answer.status >= 400:
            raise self._error(answer)
        return self._api.read(answer, kind)

    def _error(self, answer: Response) -> AssayError:
        """What the service refuses is the caller's mistake. A busy or broken one is not."""
        if answer.status == 401:
            return InputError(t("The service does not know the token in ASSAY_TOKEN. Ask its admin for a new one."))
        if 400 <= answer.status < 500 and answer.status not in wire.BUSY:
            with suppress(ValueError, KeyError):
                return InputError(msgspec.json.decode(answer.body, type=dict[str, str])["detail"])
        return self._api.error(answer)


def _suite(name: str) -> str:
    return f"/suites/{quote(name, safe='')}"


def _as_text(path: Path, scratch: Path) -> Path:
    """The service opens no workbook or Parquet file, so those are sent as JSONL."""
    with reading(path), path.open("rb") as file:
        if not file.read(1):
            raise InputError(t("The file is empty."), path)
    if path.suffix[1:].lower() in get_args(wire.UploadFormat):
        return path
    with (converted := scratch / "predictions.jsonl").open("wb") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for _, row in read_rows(path, PREDICTION.column_keys()))
    return converted


def print_standing(found: JobStanding, folder: Path, link: str) -> None:
    """Print a downloaded report, and where its job stands."""
    (report, meta), record = read_report(folder), load_record(folder)
    report = reworded(report, meta.language)
    page = Run(record, report, meta, folder).page()
    job = Section(t("Job {id}", id=found.job), rows=list(_facts(found)))
    print_page(make_console(), replace(page, sections=[*page.sections, job], link=f"{page.link}\n{link}"))


def _facts(found: JobStanding) -> Iterator[tuple[str, str]]:
    waived = found.state == "success" and found.verdict != "PASS"
    yield t("status"), state_name(found.state) + (f": {found.description}" if found.stale or waived else "")
    if found.reasons:
        yield t("reasons"), " ".join(found.reasons)
    yield from ((t("waiting"), str(waiver_phrase(waiver))) for waiver in found.waivers if not waiver.approver)
    if found.state == "pending" and not found.stale:
        step = t("If labels can settle this, an approver gives them at the link below. Then run 'assay fetch'.")
        yield t("next"), step


def describe_baseline(baseline: Baseline) -> str:
    """Say in a sentence what a suite's baseline is."""
    if baseline.job is None:
        return t("The baseline of {suite} is the suite's own.", suite=baseline.suite)
    return t(
        "The baseline of {suite} is the commit {commit} (job {job}), set by {person} at {time}. {why}",
        suite=baseline.suite,
        commit=baseline.commit,
        job=baseline.job,
        person=baseline.person,
        time=baseline.since,
        why=baseline.why,
    )
