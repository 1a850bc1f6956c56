"""The service's own file. Every path and address that it ever opens is named here, or in a suite named here."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, structs

from assay.files.document import Document
from assay.records.messages import t
from assay.server.forges.github import GitHubSpec
from assay.server.forges.gitlab import GitLabSpec

Count = Annotated[int, Meta(ge=0, le=10**6)]
Amount = Annotated[float, Meta(gt=0, le=10**5)]


class Limits(Struct, frozen=True):
    upload_mb: Amount = 64
    upload_rows: Annotated[int, Meta(ge=1)] = 500_000
    submissions_per_hour: Count = 120
    """For each user, over all processes."""
    waiting_jobs: Count = 100
    attempts: Count = 20
    """Different sets of predictions for one pull request, tier and baseline."""
    retests: Count = 2
    job_minutes: Amount = 120
    report_days: Amount = 14
    waiver_days: Amount = 14
    takeover_seconds: Amount = 30
    """How long a process may be silent before another takes over its work."""


class HeldSuite(Struct, frozen=True):
    path: str
    staging: bool = False
    """Call the suite's own candidate, and take no upload."""
    allow_uncertified: bool = False
    submitters: tuple[str, ...] | None = None
    github: GitHubSpec | None = None
    gitlab: GitLabSpec | None = None


class ServiceConfig(Struct, frozen=True):
    suites: dict[str, HeldSuite]
    public_url: str | None = None
    workers: Annotated[int, Meta(ge=0, le=64)] = 2
    limits: Limits = Limits()

    @property
    def suite_paths(self) -> dict[str, Path]:
        return {name: Path(held.path) for name, held in self.suites.items()}


def load_service(path: Path) -> ServiceConfig:
    document = Document.load(path)
    config = document.convert(document.data, ServiceConfig)
    for name, held in config.suites.items():
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise document.error(
                t("A suite's name here is up to 64 letters, digits, '.', '-' or '_'."), ("suites", name)
            )
        if held.github and held.gitlab:
            raise document.error(t("Give at most one of 'github' and 'gitlab'."), ("suites", name))
    if config.public_url and not re.fullmatch(r"https?://[^\s()<>@]+", config.public_url):
        raise document.error(t("An address starts with https:// or http://, and holds no password."), ("public_url",))
    folder = path.absolute().parent
    suites = {name: structs.replace(held, path=str(folder / held.path)) for name, held in config.suites.items()}
    return structs.replace(config, suites=suites)
