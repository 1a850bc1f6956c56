"""Makes a judge's certificate from its verdicts on gold, with no credit for rows that its rubric was tuned on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from msgspec import structs

from assay.judges.certificates.admission import (
    Requirement,
    certified_outcome,
    overall_outcome,
    recall_requirement,
    requirements,
    versions_in,
)
from assay.judges.certificates.files import timestamp
from assay.judges.certificates.model import Admission, Certificate
from assay.judges.dependencies import dependencies_of
from assay.labels.calibration.gold import Gold
from assay.labels.calibration.history import group_names, without_credit_for_edits
from assay.labels.calibration.measuring import Bench, Judged, measure, people_agreement, position_bias
from assay.labels.calibration.probe import saved_effects
from assay.records.digests import digest
from assay.records.phrases import phrase
from assay.runs.qualification import certified_identity


@dataclass(frozen=True)
class Assessment:
    certificate: Certificate
    requirements: list[Requirement]
    tuned_on: int
    """Rows that agree only since the rubric was edited, and count as errors."""
    measured: Judged
    """The rows that the certificate rests on, as judged, with equal questions in one group."""


def assess(bench: Bench, rows: Judged, everything: Sequence[Gold], admission: Admission) -> Assessment:
    """Make the judge's certificate and hold it against the bar. `everything` includes the rows without a label."""
    hard = any(metric.policy.hard and metric.policy.judge == bench.name for metric in bench.suite.metrics.values())
    counted = without_credit_for_edits(bench, rows)
    tuned_on = sum(ours != theirs for ours, theirs in zip(_drawn(rows), _drawn(counted), strict=True))
    certificate = _certificate(bench, counted, everything, admission)
    needs = requirements(certificate, admission, hard)
    if tuned_on:
        as_judged = _certificate(bench, rows, everything, admission)
        measures = structs.replace(certificate.measures, as_judged=as_judged.measures)
        certificate = structs.replace(certificate, measures=measures)
        ruled_out = {need.code for need in requirements(as_judged, admission, hard) if need.outcome == "refused"}
        needs = [need if need.outcome == "qualified" or need.code in ruled_out else _open(need) for need in needs]
    outcome = overall_outcome(need.outcome for need in needs) if _drawn(rows) else "undecided"
    if certified_outcome(certificate, admission, hard) == "flags":
        outcome, needs = "flags", [*needs, recall_requirement(certificate.measures)]
    measured = _equal_questions_merged(_drawn(rows), bench.suite.policy.variables)
    return Assessment(structs.replace(certificate, outcome=outcome), needs, tuned_on, measured)


def _open(need: Requirement) -> Requirement:
    """Leave a requirement undecided, since errors that were only put back cannot rule a judge out."""
    step = phrase("Now certify it on labels that you have not tuned on.")
    return structs.replace(need, outcome="undecided", next_step=str(step), remedy=step)


def _drawn(rows: Judged) -> Judged:
    """Keep the rows that can measure a judge. Chosen rows cannot, nor can identical answers."""
    return [(gold, result) for gold, result in rows if not gold.chosen and result.source != "identical"]


def _equal_questions_merged(rows: Judged, variables: Sequence[str]) -> Judged:
    """Put rows that ask the same question in one group, so that copies of one label cannot qualify a judge."""
    merged = group_names([gold for gold, _ in rows], variables)
    return [
        (replace(gold, item=replace(gold.item, case=structs.replace(gold.item.case, group_id=group))), result)
        for (gold, result), group in zip(rows, merged, strict=True)
    ]


def _certificate(bench: Bench, rows: Judged, everything: Sequence[Gold], admission: Admission) -> Certificate:
    judge, now = bench.judge, datetime.now(UTC)
    drawn = _equal_questions_merged(_drawn(rows), bench.suite.policy.variables)
    saved = saved_effects(bench.suite, bench.name)
    probes = [effect for effect in saved if effect.name != "position" or effect.outcome == "refused"]
    averages = False
    if judge.pairwise:
        position = position_bias([(gold.item.case.group, result) for gold, result in drawn])
        averages = position.outcome == "qualified" and judge.spec.on_disagreement != "unknown"
        probes.insert(0, position)
    by_slice = defaultdict(list)
    for row in drawn:
        for name in row[0].item.slices(bench.suite.slice_columns):
            by_slice[name].append(row)
    people = people_agreement([gold for gold in everything if not gold.chosen], judge, decisive=True)
    return Certificate(
        judge=bench.name,
        outcome="undecided",
        issued_at=timestamp(now),
        expires_at=timestamp(now + timedelta(days=admission.valid_days)),
        identity=certified_identity(judge),
        versions=versions_in(result for _, result in rows),
        round=bench.round,
        gold=digest(everything),
        labels=len(drawn),
        generators=sorted({name for gold, _ in drawn for name in gold.generators if name}),
        measures=measure(drawn, judge.pairwise, averages),
        slices={name: measure(by_slice[name], judge.pairwise, averages) for name in sorted(by_slice)},
        people=people.kappa if people else None,
        averages_orders=averages,
        probes=probes,
        depends_on=dependencies_of(judge),
    )
