"""What the service and its clients say to each other, and the calls with a bearer token that reach it or a forge."""

import os
import re
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec

from assay.files.seal import Waiver
from assay.providers.pacing import requested_wait
from assay.providers.transport import Action, Response, Transport
from assay.records.errors import AssayError, InputError
from assay.records.messages import t
from assay.records.report import Verdict
from assay.records.text import shorten
from assay.runs.scoring.workers import run_async

PREFIX = "/api/v1"

State = Literal["success", "pending", "failure", "error"]
UploadFormat = Literal["jsonl", "ndjson", "json", "csv", "tsv", "txt"]
"""Text only: a workbook or Parquet file can unpack to any size."""
BUSY = (429, 500, 502, 503, 504)
_RETRIES = 4
_LONGEST_WAIT_SECONDS = 30


class RefusedError(InputError):
    """The service will not do this. `status` is the HTTP status that says why."""

    def __init__(self, problem: str, status: int = 409) -> None:
        super().__init__(problem)
        self.status = status


def check_commit(commit: str) -> None:
    """Refuse anything but a commit's whole hash."""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", commit):
        raise RefusedError(t("Give the commit as its whole hash, in lower case."), 400)


@dataclass(frozen=True, kw_only=True)
class Submission:
    commit: str
    pull_request: int | None = None
    profile: str | None = None
    build: str | None = None
    retest: bool = False
    format: UploadFormat = "jsonl"


@dataclass(frozen=True, kw_only=True)
class JobStanding:
    """Where a job stands now. `state` is the release check, and `exit_code` follows the verdict alone."""

    job: int
    suite: str
    profile: str | None
    commit: str
    pull_request: int | None
    finished: bool = True
    state: State
    description: str
    exit_code: int
    run: str | None = None
    verdict: Verdict | None = None
    stale: bool = False
    reasons: list[str] = field(default_factory=list)
    waivers: list[Waiver] = field(default_factory=list)
    link: str | None = None
    announced: bool | None = None
    """Whether the commit's status says this yet; None if the suite has no GitHub or GitLab."""


@dataclass(frozen=True)
class WaiverRequest:
    reasons: list[str]
    why: str
    seconds: float


@dataclass(frozen=True)
class BaselineChange:
    why: str = ""
    accept_screen: bool = False
    """Lets a promotion rest on a screen."""


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """A suite's approved baseline. With no job, the suite's own baseline holds."""

    suite: str
    job: int | None = None
    run: str | None = None
    commit: str | None = None
    person: str | None = None
    why: str = ""
    since: str | None = None


T = TypeVar("T")

_CALL_SECONDS, _TRANSFER_SECONDS = 120, 900


class UnreachableError(AssayError):
    """The other side is down or busy, and may be back. `wait` is the seconds that it asked for."""

    def __init__(self, problem: str, wait: float = 0) -> None:
        super().__init__(problem)
        self.wait = wait


class _Transport(Transport):
    def stop(self, cause: str) -> AssayError:
        return UnreachableError(t("Cannot reach {host}: {cause}", host=self.host, cause=cause))


class Api:
    def __init__(self, url: str, token_variable: str, headers: dict[str, str] | None = None) -> None:
        address = urlsplit(url)
        if address.scheme not in ("http", "https") or not address.hostname or "@" in address.netloc:
            raise InputError(t("An address starts with https:// or http://, and holds no password."))
        self._token = os.environ.get(token_variable, "").strip()
        if not (self._token and self._token.isascii() and self._token.isprintable()):
            raise InputError(t("Set {variable} to a token for {host}.", variable=token_variable, host=address.netloc))
        self.url, self.host = url.rstrip("/"), address.netloc
        self._headers = {"Authorization": f"Bearer {self._token}", **(headers or {})}

    def call(
        self,
        method: str,
        path: str,
        body: dict[str, Any] | Path | None = None,
        query: dict[str, Any] | None = None,
        *,
        retry: tuple[int, ...] = BUSY,
        save_as: Path | None = None,
    ) -> Response:
        """Make a call, once at most if there are no `retry` statuses. A good answer can go to the file `save_as`."""
        given = urlencode({name: value for name, value in (query or {}).items() if value is not None})
        content = body if isinstance(body, Path) else b"" if body is None else msgspec.json.encode(body)
        headers = self._headers | ({"Content-Type": "application/octet-stream"} if isinstance(body, Path) else {})
        seconds = _TRANSFER_SECONDS if save_as or isinstance(body, Path) else _CALL_SECONDS

        def classify(answer: Response) -> Action:
            self.normalise(answer)
            soon = (requested_wait(answer.headers) or 0) <= _LONGEST_WAIT_SECONDS
            return Action.RETRY if answer.status in retry and soon else Action.ACCEPT

        async def send() -> Response:
            url = self.url + path + (given and f"?{given}")
            transport = _Transport(url, headers, self._token, seconds, _RETRIES if retry else 0)
            try:
                outcome = await transport.post(content, classify, method=method, save_as=save_as)
            finally:
                await transport.close()
            if isinstance(outcome, Response):
                return outcome
            if outcome.response is None:
                raise transport.stop(outcome.detail)
            return outcome.response

        return run_async(send())

    def normalise(self, answer: Response) -> None:
        """Restate an answer in the usual terms of HTTP, for a host that has its own."""

    def read(self, answer: Response, kind: type[T]) -> T:
        """Decode a good answer, or raise the error that a bad one stands for."""
        if answer.status >= 300:
            raise self.error(answer)
        try:
            return msgspec.json.decode(answer.body, type=kind)
        except ValueError:
            raise self.error(answer) from None

    def error(self, answer: Response) -> AssayError:
        """Return the error that an answer stands for, without the token."""
        text = shorten(answer.body.decode(errors="replace").replace(self._token, "***").strip(), 400)
        may_be_back = answer.status >= 500 or answer.status in BUSY
        if text.startswith("<") and not may_be_back:
            text = t("A web page came back, not the API. Check the address.")
        problem = t("{host} answered HTTP {status}: {text}", host=self.host, status=answer.status, text=text)
        if not may_be_back:
            return AssayError(problem)
        wait = requested_wait(answer.headers) or 0
        if wait:
            problem += " " + t("Try again in {seconds} seconds.", seconds=ceil(wait))
        return UnreachableError(problem, wait)
