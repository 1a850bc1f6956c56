"""Which of a run's judges may gate it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

from msgspec import structs

from assay.certificates.files import find_certificate
from assay.certificates.matching import Use, match, versions_in
from assay.certificates.model import Certificate
from assay.judges import Judge
from assay.manifest import digest
from assay.records.qualification import Qualification
from assay.runs.record import RunRecord
from assay.suite import Suite


def certified_identity(judge: Judge) -> dict[str, Any]:
    """The judge's identity, and how its disagreements are counted, since its measured error depends on that."""
    return judge.identity() | ({"on_disagreement": judge.spec.on_disagreement} if judge.pairwise else {})


def certificate_for(suite: Suite, name: str) -> Certificate | None:
    """The one that matches, or else the current one, to say what has changed since."""
    exact = find_certificate(suite.folder, name, certified_identity(suite.judge(name)))
    found = exact or find_certificate(suite.folder, name, None)
    return found[1] if found else None


def current_round(suite: Suite, name: str) -> int:
    certificate = certificate_for(suite, name)
    return certificate.round if certificate else 0


def qualify(record: RunRecord, suite: Suite, allow_uncertified: bool = False) -> None:
    """Set the record's qualifications, and its manifest's certificates, from the certificates beside the suite."""
    record.judges = {}
    for name, judge in suite.used_judges.items():
        metrics = [metric for metric, policy in record.policy.metrics.items() if policy.judge == name]
        columns = [record.columns[metric] for metric in metrics]
        identity, ran_as = certified_identity(judge), record.manifest.judges.get(name)
        use = Use(
            name,
            identity if ran_as == judge_digest(judge) else identity | {"judge": ran_as},
            suite.spec.admission,
            versions_in(
                chain.from_iterable(side or () for column in columns for side in (column.candidate, column.baseline))
            ),
            list(_slices_judged(record, metrics)),
            suite.targets["candidate"].generator if "candidate" in suite.targets else None,
            any(record.policy.metrics[metric].hard for metric in metrics),
            judge.spec.orders == "one",
        )
        found = match(certificate_for(suite, name), use)
        if allow_uncertified and found.standing != "qualified":
            found = Qualification("assumed", found.problems, certificate=found.certificate)
        record.judges[name] = found
    record.manifest = structs.replace(record.manifest, certificates=certificate_digests(suite))


def certificate_digests(suite: Suite) -> dict[str, str]:
    return {name: digest(found) for name in suite.used_judges if (found := certificate_for(suite, name))}


def judge_digest(judge: Judge) -> str:
    return digest([judge.identity(), judge.spec.orders, [provider.source() for provider in judge.providers]])


def _slices_judged(record: RunRecord, metrics: list[str]) -> Iterator[str]:
    for (column, value), positions in record.index.slices.items():
        results = (record.columns[metric].candidate[at] for metric in metrics for at in positions.tolist())
        if column in record.policy.slices and any(result is not None for result in results):
            yield f"{column}={value}"
