"""What the service and its clients say to each other. FastAPI and msgspec both read dataclasses."""

import re
from dataclasses import dataclass, field
from typing import Literal

from assay.files.seal import Waiver
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import Verdict

PREFIX = "/api/v1"

State = Literal["success", "pending", "failure", "error"]
UploadFormat = Literal["jsonl", "ndjson", "json", "csv", "tsv", "txt"]
"""Text only: a workbook or Parquet file can unpack to any size."""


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
