"""The evaluation service, from a CI job or a person's terminal. The token is read from ASSAY_TOKEN."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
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
from assay.records.errors import AssayError, InputError
from assay.records.messages import language, t
from assay.runs.folder import RUN_FILES, clear_folder, move_run, workspace
from assay.runs.verification.release import Demands
from assay.runs.verification.verifying import verify
from assay.server.service.http import BUSY, Answer, Api, UnreachableError
from assay.server.service.wire import PREFIX, Baseline, Standing, Submission, UploadFormat, WaiverRequest
from assay.suite.sources import PathLike

T = TypeVar("T")

_LONGEST_PAUSE_SECONDS = 3.0


class ServiceClient:
    def __init__(self, url: str | None = None) -> None:
        if not (url := url or os.environ.get("ASSAY_URL")):
            raise InputError(t("Give the service's address with --url or ASSAY_URL."))
        self._url = url.rstrip("/")
        self._api = Api(self._url + PREFIX, "ASSAY_TOKEN", {"Accept-Language": language()})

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
    ) -> Standing:
        """Returns at once; see `wait` and `download`."""
        with TemporaryDirectory() as scratch:
            upload = None if predictions is None else _as_text(Path(predictions), Path(scratch))
            given = Submission(commit=commit, pull_request=pull_request, profile=profile, build=build, retest=retest)
            query = asdict(given) | {"format": upload and upload.suffix[1:].lower()}
            return self._read(self._api.call("POST", f"{_suite(suite)}/jobs", upload, query), Standing)

    def find(self, suite: str, commit: str, profile: str | None = None) -> Standing:
        path = f"{_suite(suite)}/commits/{quote(commit, safe='')}"
        return self._read(self._api.call("GET", path, query={"profile": profile}), Standing)

    def job(self, number: int) -> Standing:
        return self._read(self._api.call("GET", f"/jobs/{number}"), Standing)

    def link(self, found: Standing) -> str:
        """The run's page. A service with no `public_url` does not know its own address."""
        return found.link or f"{self._url}/runs/{found.run}"

    def wait(self, found: Standing, timeout: timedelta = timedelta(hours=1), announced: bool = False) -> Standing:
        """Until the job has a report or has failed, and if asked, until its status is posted. Outlasts a restart."""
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

    def download(self, found: Standing, out: PathLike, signers: Sequence[str] = ()) -> Path:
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
        asked = WaiverRequest(list(reasons), why, lasts.total_seconds())
        return self._post(f"/jobs/{job}/waivers", asdict(asked), Waiver)

    def approve_waiver(self, number: int) -> Waiver:
        return self._post(f"/waivers/{number}/approval", None, Waiver)

    def baseline(self, suite: str) -> Baseline:
        return self._read(self._api.call("GET", f"{_suite(suite)}/baseline"), Baseline)

    def promote(self, job: int, why: str = "") -> Baseline:
        return self._post(f"/jobs/{job}/promotion", {"why": why}, Baseline)

    def roll_back(self, suite: str, why: str = "") -> Baseline:
        return self._post(f"{_suite(suite)}/baseline/rollback", {"why": why}, Baseline)

    def _post(self, path: str, body: dict[str, Any] | None, kind: type[T]) -> T:
        """Sent once at most: a repeated rollback would go back two steps."""
        return self._read(self._api.call("POST", path, body, retry=()), kind)

    def _read(self, answer: Answer, kind: type[T]) -> T:
        if answer.status >= 400:
            raise self._error(answer)
        return self._api.read(answer, kind)

    def _error(self, answer: Answer) -> AssayError:
        """What the service refuses is the caller's mistake. A busy or broken one is not."""
        if answer.status == 401:
            return InputError(t("The service does not know the token in ASSAY_TOKEN. Ask its admin for a new one."))
        if 400 <= answer.status < 500 and answer.status not in BUSY:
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
    if path.suffix[1:].lower() in get_args(UploadFormat):
        return path
    with (converted := scratch / "predictions.jsonl").open("wb") as file:
        file.writelines(msgspec.json.encode(row) + b"\n" for _, row in read_rows(path, PREDICTION.column_keys()))
    return converted
