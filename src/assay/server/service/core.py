"""The service's file, and the service made from it. The file names every path and address that the service opens."""

import re
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, structs

from assay.files.document import Document
from assay.files.seal import SigningKey
from assay.files.spool import file_digest
from assay.files.textfile import reading
from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.runs.book.entries import BOOK_FILE
from assay.runs.qualification import judge_digest
from assay.server.forges import Forge, GitHub, GitHubSpec, GitLab, GitLabSpec
from assay.server.wire import RefusedError
from assay.store import Store
from assay.suite import Suite
from assay.suite.sources import suite_from

Count = Annotated[int, Meta(ge=0, le=10**6)]
Amount = Annotated[float, Meta(gt=0, le=10**5)]


class ServiceLimits(Struct, frozen=True):
    upload_mb: Amount = 64
    upload_rows: Annotated[int, Meta(ge=1)] = 500_000
    submissions_per_hour: Count = 120
    """The limit is for each user, over all processes."""
    waiting_jobs: Count = 100
    attempts: Count = 20
    """How many different sets of predictions one pull request may have, for one tier and baseline."""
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
    limits: ServiceLimits = ServiceLimits()


def load_service(path: Path) -> ServiceConfig:
    """Read and check the service's file. Suites' paths in it are taken from its folder."""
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


class Service:
    """The trusted service. It holds no state of its own, so any number of processes can share one store."""

    def __init__(self, config: ServiceConfig, store: Store) -> None:
        self.config, self.store, self.limits = config, store, config.limits
        self.key = SigningKey.from_environment()
        self.forges: dict[str, Forge] = {}
        for name, held in config.suites.items():
            _check_suite(self.suite(name), held)
            if held.github:
                self.forges[name] = GitHub(held.github)
            elif held.gitlab:
                self.forges[name] = GitLab(held.gitlab)

    def held(self, name: str) -> HeldSuite:
        """Return a suite's settings in the service, or refuse if it has no such suite."""
        if name not in self.config.suites:
            hint = suggestion(name, self.config.suites)
            raise RefusedError(t("The service holds no suite '{name}'. {hint}", name=name, hint=hint), 404)
        return self.config.suites[name]

    def suite(self, name: str, profile: str | None = None) -> Suite:
        """Load a suite afresh, so that an admin's edit or a new certificate needs no restart."""
        suite = suite_from(self.held(name).path)
        if profile is not None and profile not in suite.spec.profiles:
            hint = suggestion(profile, suite.spec.profiles)
            raise RefusedError(t("Unknown profile '{name}'. {hint}", name=profile, hint=hint), 404)
        return suite.with_profile(profile)

    def setup(self, name: str, suite: Suite) -> str:
        """Digest what the admin controls of a run. Certificates are left out, since a review may renew them."""
        held, spec = self.held(name), suite.spec
        files = [suite.table(given).path for given in (spec.dataset, spec.evidence) if given]
        if (baseline := suite.targets.get("baseline")) and baseline.predictions:
            files.append(suite.folder / baseline.predictions)
        if (suite.folder / BOOK_FILE).is_file():
            files.append(suite.folder / BOOK_FILE)
        with reading(suite.folder):
            contents = [file_digest(path) for path in files]
        return digest(
            [
                [held.staging, held.allow_uncertified, spec.dataset, spec.evidence, spec.admission, suite.tier],
                [contents, suite.targets, suite.policy, *([suite.user.identity()] if suite.user else [])],
                {name: metric.digest for name, metric in suite.metrics.items()},
                {name: judge_digest(judge) for name, judge in suite.used_judges.items()},
            ]
        )

    def link(self, run_id: str) -> str | None:
        """Return the address of a run's page, if the service knows its own."""
        return self.config.public_url and f"{self.config.public_url.rstrip('/')}/runs/{run_id}"


def _check_suite(suite: Suite, held: HeldSuite) -> None:
    """Find mistakes such as a missing judge key at start-up, and not in someone's pull request."""
    if held.staging and not ("candidate" in suite.targets and suite.targets["candidate"].live):
        problem = t("With 'staging', the suite's candidate must be something to call, such as 'http'.")
        raise InputError(problem, suite.document.path)
    for judge in suite.used_judges.values():
        for provider in judge.providers:
            provider.prepare()
