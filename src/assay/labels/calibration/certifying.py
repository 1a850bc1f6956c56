"""Makes a judge's certificate from its verdicts on gold, with no credit for rows that its rubric was tuned on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import numpy as np
from msgspec import Struct, structs

from assay.gate.index import merge_equal_groups, question_key
from assay.judges.certificates.admission import Requirement, overall_outcome, requirements, versions_in
from assay.judges.certificates.files import judge_file, read_file, timestamp, write_file
from assay.judges.certificates.model import Admission, Certificate
from assay.judges.dependencies import dependencies_of
from assay.labels.calibration.gold import Gold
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


def assess(bench: Bench, rows: Judged, everything: Sequence[Gold], admission: Admission) -> Assessment:
    """Make the judge's certificate and hold it against the bar. `everything` includes the rows without a label."""
    hard = any(metric.policy.hard and metric.policy.judge == bench.name for metric in bench.suite.metrics.values())
    counted = _without_tuning(bench, rows)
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
    return Assessment(structs.replace(certificate, outcome=outcome), needs, tuned_on)


def _open(need: Requirement) -> Requirement:
    """Leave a requirement undecided, since errors that were only put back cannot rule a judge out."""
    step = phrase("Now certify it on labels that you have not tuned on.")
    return structs.replace(need, outcome="undecided", next_step=str(step), remedy=step)


def _drawn(rows: Judged) -> Judged:
    """Keep the rows that can measure a judge. Chosen rows cannot, nor can identical answers."""
    return [(gold, result) for gold, result in rows if not gold.chosen and result.source != "identical"]


def _equal_questions_merged(rows: Judged, variables: Sequence[str]) -> Judged:
    """Put rows that ask the same question in one group, so that copies of one label cannot qualify a judge."""
    names, groups = np.unique([gold.item.case.group for gold, _ in rows], return_inverse=True)
    keys = [question_key(gold.item.case, variables, gold.item.answer.earlier_turns) for gold, _ in rows]
    merged = names[merge_equal_groups(groups, keys)].tolist()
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


class _Shown(Struct, frozen=True):
    rubric: str
    wrong: dict[str, float]
    """The score that the judge wrongly gave each gold row, by the row's digest."""


def _history(bench: Bench) -> list[_Shown]:
    path = judge_file(bench.suite.folder, bench.name, "shown")
    return read_file(path, list[_Shown]) if path.exists() else []


def _wording(bench: Bench) -> str:
    """Return a digest of the rubric and of the files that a Python judge uses, since editing those is tuning too."""
    dependencies = dependencies_of(bench.judge)
    return digest([bench.judge.rubric, dependencies] if dependencies else bench.judge.rubric)


def remember_disagreements(bench: Bench, rows: Judged) -> None:
    """Record which rows the user was shown as disagreements under this rubric."""
    wrong = {gold.item.key: score for gold, result in rows if (score := result.score) not in (None, gold.score)}
    shown, history = _Shown(_wording(bench), wrong), _history(bench)
    if shown not in history:
        write_file(judge_file(bench.suite.folder, bench.name, "shown"), [*history, shown])


def _without_tuning(bench: Bench, rows: Judged) -> Judged:
    """Put back each wrong verdict that had been shown before this rubric was first tried.

    The rubric was fitted to those rows, so agreeing with them now says little about new answers. Admission counts
    each as still wrong, and a run's bounds allow for both readings.
    """
    rubric = _wording(bench)
    earlier = takewhile(lambda shown: shown.rubric != rubric, _history(bench))
    wrong = {key: score for shown in earlier for key, score in shown.wrong.items()}
    return [
        (gold, structs.replace(result, score=wrong.get(gold.item.key, gold.score)))
        if result.score == gold.score
        else (gold, result)
        for gold, result in rows
    ]
