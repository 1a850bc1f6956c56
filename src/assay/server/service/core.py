"""The trusted service: its configuration, its store and its keys."""

from assay.files.seal import SigningKey
from assay.files.spool import file_digest
from assay.files.textfile import reading
from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.runs.book.entries import BOOK_FILE
from assay.runs.qualification import judge_digest
from assay.server.forges.base import Forge
from assay.server.forges.github import GitHub
from assay.server.forges.gitlab import GitLab
from assay.server.service.config import HeldSuite, ServiceConfig
from assay.server.service.wire import RefusedError
from assay.store import Store
from assay.suite import Suite
from assay.suite.sources import suite_from


class Service:
    """Holds no state of its own, so any number of processes can share one store."""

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
        if name not in self.config.suites:
            hint = suggestion(name, self.config.suites)
            raise RefusedError(t("The service holds no suite '{name}'. {hint}", name=name, hint=hint), 404)
        return self.config.suites[name]

    def suite(self, name: str, profile: str | None = None) -> Suite:
        """Read afresh, so that an admin's edit or a new certificate needs no restart."""
        suite = suite_from(self.held(name).path)
        if profile is not None and profile not in suite.spec.profiles:
            hint = suggestion(profile, suite.spec.profiles)
            raise RefusedError(t("Unknown profile '{name}'. {hint}", name=profile, hint=hint), 404)
        return suite.with_profile(profile)

    def setup(self, name: str, suite: Suite) -> str:
        """A digest of the admin's part of a manifest, but for certificates, which a review may renew."""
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
                [contents, suite.targets, suite.policy],
                {name: metric.digest for name, metric in suite.metrics.items()},
                {name: judge_digest(judge) for name, judge in suite.used_judges.items()},
            ]
        )

    def link(self, run_id: str) -> str | None:
        return self.config.public_url and f"{self.config.public_url.rstrip('/')}/runs/{run_id}"


def _check_suite(suite: Suite, held: HeldSuite) -> None:
    """A missing judge key shows at start-up, not in someone's pull request."""
    if held.staging and not ("candidate" in suite.targets and suite.targets["candidate"].live):
        problem = t("With 'staging', the suite's candidate must be something to call, such as 'http'.")
        raise InputError(problem, suite.document.path)
    for judge in suite.used_judges.values():
        for provider in judge.providers:
            provider.prepare()
