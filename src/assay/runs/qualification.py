"""Which of a run's judges may gate it."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, get_args

from msgspec import structs

from assay.certificates.files import find_certificate
from assay.certificates.matching import Use, match, versions_in
from assay.certificates.model import Certificate
from assay.judges import Judge
from assay.manifest import digest
from assay.messages import Language, language, using_language
from assay.records.qualification import Qualification, Wording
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


def current_rounds(suite: Suite) -> dict[str, int]:
    return {name: current_round(suite, name) for name in suite.used_judges}


def qualify(record: RunRecord, suite: Suite, allow_uncertified: bool = False) -> None:
    """Set the record's qualifications, and its manifest's certificates, from the certificates beside the suite."""
    record.judges = {}
    for name in suite.used_judges:
        certificate, use = certificate_for(suite, name), _use(record, suite, name)
        found = match(certificate, use)
        if found.problems and allow_uncertified:
            found = Qualification("assumed", found.problems, certificate=found.certificate)
        elif found.problems:
            found = structs.replace(found, wordings=_other_wordings(certificate, use))
        record.judges[name] = found
    digests = {name: found.certificate for name, found in record.judges.items() if found.certificate}
    record.manifest = structs.replace(record.manifest, certificates=digests)


def _use(record: RunRecord, suite: Suite, name: str) -> Use:
    judge = suite.judge(name)
    metrics = [metric for metric, policy in record.policy.metrics.items() if policy.judge == name]
    columns = [record.columns[metric] for metric in metrics]
    sides = (side or () for column in columns for side in (column.candidate, column.baseline))
    identity, ran_as = certified_identity(judge), record.manifest.judges.get(name)
    return Use(
        judge=name,
        identity=identity if ran_as == judge_digest(judge) else identity | {"judge": ran_as},
        admission=suite.spec.admission,
        versions=versions_in(chain.from_iterable(sides)),
        slices=list(_slices_judged(record, metrics)),
        generator=suite.generator,
        hard=any(record.policy.metrics[metric].hard for metric in metrics),
        one_order=judge.spec.orders == "one",
    )


def _other_wordings(certificate: Certificate | None, use: Use) -> dict[str, Wording]:
    wordings = {}
    for other in set(get_args(Language)) - {language()}:
        with using_language(other):
            said = match(certificate, use)
        wordings[other] = Wording(said.problems, said.next_step)
    return wordings


def certificate_digests(suite: Suite) -> dict[str, str]:
    return {name: digest(found) for name in suite.used_judges if (found := certificate_for(suite, name))}


def judge_digest(judge: Judge) -> str:
    return digest([judge.identity(), judge.spec.orders, [provider.source() for provider in judge.providers]])


def _slices_judged(record: RunRecord, metrics: list[str]) -> Iterator[str]:
    for (column, value), positions in record.index.slices.items():
        results = (record.columns[metric].candidate[at] for metric in metrics for at in positions.tolist())
        if column in record.policy.slices and any(result is not None for result in results):
            yield f"{column}={value}"
