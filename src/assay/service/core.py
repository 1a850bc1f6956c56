"""The trusted service: its configuration, its store and its keys."""

from assay.errors import InputError, suggestion
from assay.files.spool import file_digest
from assay.files.textfile import reading
from assay.manifest import digest
from assay.manifest.seal import SigningKey
from assay.messages import t
from assay.runs.book import BOOK_FILE
from assay.runs.qualification import judge_digest
from assay.runs.sources import suite_from
from assay.service.config import HeldSuite, ServiceConfig
from assay.service.forges.base import Forge
from assay.service.forges.github import GitHub
from assay.service.forges.gitlab import GitLab
from assay.service.wire import RefusedError
from assay.store import Store
from assay.suite import Suite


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
