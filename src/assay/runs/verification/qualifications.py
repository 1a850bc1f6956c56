"""Whether each judge that a report calls qualified follows from its certificate."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from assay.judges.certificates.admission import kappa_requirement
from assay.judges.certificates.matching import match
from assay.judges.certificates.model import Certificate, Measures
from assay.records.messages import t
from assay.records.qualification import Qualification
from assay.records.report import RunMeta
from assay.runs.qualification import generators_in, use_in_run
from assay.runs.record import RunRecord
from assay.runs.verification.integrity import Problem
from assay.suite.spec import SuiteSpec


def unearned_standings(record: RunRecord, meta: RunMeta) -> Iterator[Problem]:
    """Report each judge whose standing cannot be derived again from what the run recorded."""
    spec = msgspec.convert(record.suite, SuiteSpec)
    for name, judge in record.judges.items():
        relied_on = judge.standing == "qualified" or judge.needs_audit
        if relied_on and (causes := list(_causes(name, judge, record, meta, spec))):
            message = t("The judge '{name}' is called qualified, which does not follow.", name=name)
            yield Problem("standing_does_not_follow", " ".join([message, *causes]))


def _causes(name: str, judge: Qualification, record: RunRecord, meta: RunMeta, spec: SuiteSpec) -> Iterator[str]:
    if judge.basis is not None:
        certificate = msgspec.convert(judge.basis, Certificate)
        rubric = {"rubric": record.manifest.rubrics.get(name)} if "rubric" in certificate.identity else {}
        use = use_in_run(record, name, spec, certificate.identity | rubric)
        if certificate.generators and not judge.needs_audit:
            use = replace(use, generators=generators_in(record))
        # A review keeps the standing that the judge had when the run was made, and that date is in another folder.
        found = match(certificate, use, certificate.issued_at if meta.reviews else meta.created_at)
        yield from found.problems
        stated = (judge.certificate, judge.averages_orders, judge.error or found.error)
        if not found.problems and stated != (found.certificate, found.averages_orders, found.error):
            yield t("The report's figures are not those of the certificate.")
    elif judge.standing == "qualified" and (record.policy.edition >= 2 or not (judge.certificate and judge.error)):
        yield t("It has no certificate.")
    elif judge.error:
        # A run of the first edition holds only the judge's errors, which are enough for the main requirement.
        error = judge.error.before_tuning or judge.error
        need = kappa_requirement(
            Measures(good=error.good, bad=error.bad), spec.judges[name].kind == "pairwise", spec.admission
        )
        if need.outcome != "qualified":
            yield t("Not shown: {title} {needed}.", title=need.title, needed=need.needed)
