"""What a verdict is bound to, and which runs are attempts at the same change."""

from msgspec import structs

from assay.files.inputs import Inputs
from assay.manifest import current_commit, digest
from assay.records.report import Manifest
from assay.runs.qualification import certificate_digests, judge_digest
from assay.suite import Suite
from assay.version import VERSION


def manifest_of(suite: Suite, inputs: Inputs, commit: str | None, build: str | None) -> Manifest:
    judges = suite.used_judges
    gate_files = (suite.document.path, suite.folder / "certificates", *suite.case_files)
    return Manifest(
        assay_version=VERSION,
        commit=commit or current_commit(suite.folder, [path.resolve() for path in gate_files]),
        build=build,
        profile=suite.profile,
        dataset=inputs.cases.digest,
        candidate=inputs.candidate.digest,
        baseline=None if inputs.baseline is None else inputs.baseline.digest,
        evidence=digest(inputs.evidence) if inputs.evidence else None,
        policy=digest(suite.policy),
        checks={name: metric.digest for name, metric in suite.metrics.items()},
        rubrics={name: digest(judge.rubric) for name, judge in judges.items()},
        judges={name: judge_digest(judge) for name, judge in judges.items()},
        certificates=certificate_digests(suite),
    )


def attempt_key(suite: Suite, manifest: Manifest) -> str:
    """A live target answers differently each time, so it is known by its description, or no rerun would count."""
    live = {side: digest(target) for side, target in suite.targets.items() if target.live}
    return digest(structs.replace(manifest, **live))
