"""Which of a run's judges may gate it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import UNSET, structs

from assay.files.ledger import Ledger
from assay.judges import Judge
from assay.judges.certificates.admission import Use, match, versions_in
from assay.judges.certificates.files import find_certificate
from assay.judges.certificates.model import Certificate
from assay.judges.dependencies import changed_dependencies
from assay.records.digests import digest
from assay.records.policy import Qualification
from assay.runs.record import RunRecord
from assay.suite import Suite
from assay.suite.spec import SuiteSpec


def certified_identity(judge: Judge) -> dict[str, Any]:
    """Return the judge's identity, with how its disagreements are counted, since its error depends on that."""
    return judge.identity() | ({"on_disagreement": judge.spec.on_disagreement} if judge.pairwise else {})


def certificate_for(suite: Suite, name: str) -> Certificate | None:
    """Find the judge's certificate, or else the current one under its name, to say what has changed since."""
    found = _find(suite, name)
    return found[1] if found else None


def _find(suite: Suite, name: str) -> tuple[Path, Certificate] | None:
    exact = find_certificate(suite.folder, name, certified_identity(suite.judge(name)))
    return exact or find_certificate(suite.folder, name, None)


def current_round(suite: Suite, name: str) -> int:
    """Return the round whose stored replies count. Deleting a suspended certificate does not bring its replies back."""
    certificate, identity = certificate_for(suite, name), certified_identity(suite.judge(name))
    if certificate and digest(certificate.identity) == digest(identity):
        return certificate.round
    after_suspensions = (event.round + 1 for event in Ledger(suite.folder).suspensions(identity))
    return max([certificate.round if certificate else 0, *after_suspensions])


def current_rounds(suite: Suite) -> dict[str, int]:
    """Return the current round of each judge that the suite uses."""
    return {name: current_round(suite, name) for name in suite.used_judges}


def qualify(record: RunRecord, suite: Suite, allow_uncertified: bool = False) -> None:
    """Set the record's qualifications, and its manifest's certificates, from the certificates beside the suite."""
    record.judges = {}
    for name in suite.used_judges:
        path, certificate = _find(suite, name) or (None, None)
        found = match(certificate, _use(record, suite, name, certificate, path))
        if found.problems and allow_uncertified:
            found = Qualification("assumed", phrases=found.phrases, certificate=found.certificate).reworded()
        record.judges[name] = found
    digests = {name: found.certificate for name, found in record.judges.items() if found.certificate}
    record.manifest = structs.replace(record.manifest, certificates=digests)


def _use(record: RunRecord, suite: Suite, name: str, certificate: Certificate | None, path: Path | None) -> Use:
    judge = suite.judge(name)
    identity, ran_as = certified_identity(judge), record.manifest.judges.get(name)
    use = use_in_run(
        record, name, suite.spec, identity if ran_as == judge_digest(judge) else identity | {"judge": ran_as}
    )
    if certificate is None:
        return use
    certified = None if certificate.depends_on is UNSET else certificate.depends_on
    generators = {*generators_in(record), *filter(None, [suite.generator])} if certificate.generators else set()
    return replace(use, generators=generators, changed=changed_dependencies(judge, certified, path))


def generators_in(record: RunRecord) -> set[str]:
    """Collect the models that the candidate's predictions name in their `generator` column."""
    named = (prediction.extra.get("generator") for prediction in record.inputs.candidate)
    return {str(name).strip() for name in named if name is not None} - {""}


def use_in_run(record: RunRecord, name: str, spec: SuiteSpec, identity: dict[str, Any]) -> Use:
    """Describe what a run asks of a judge, as far as the run's own folder shows it."""
    metrics = [metric for metric, policy in record.policy.metrics.items() if policy.judge == name]
    columns = [record.columns[metric] for metric in metrics]
    sides = (side or () for column in columns for side in (column.candidate, column.baseline))
    return Use(
        judge=name,
        identity=identity,
        admission=spec.admission,
        versions=versions_in(chain.from_iterable(sides)),
        slices=list(_slices_judged(record, metrics)),
        hard=any(record.policy.metrics[metric].hard for metric in metrics),
        one_order=spec.judges[name].orders == "one",
    )


def certificate_digests(suite: Suite) -> dict[str, str]:
    """Return the digest of each judge's certificate."""
    return {name: digest(found) for name in suite.used_judges if (found := certificate_for(suite, name))}


def judge_digest(judge: Judge) -> str:
    """Return the digest by which a manifest names a judge."""
    return digest([judge.identity(), judge.spec.orders, [provider.source() for provider in judge.providers]])


def _slices_judged(record: RunRecord, metrics: list[str]) -> Iterator[str]:
    for (column, value), positions in record.index.slices.items():
        results = (record.columns[metric].candidate[at] for metric in metrics for at in positions.tolist())
        if column in record.policy.slices and any(result is not None for result in results):
            yield f"{column}={value}"
