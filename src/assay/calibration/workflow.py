"""`assay calibrate`: test a judge against gold labels, and write its certificate."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from msgspec import structs

from assay.calibration.disagreements import Disagreement, describe, keep_disagreements
from assay.calibration.drift import record_reference
from assay.calibration.gold import Gold, read_gold
from assay.calibration.judging import Bench
from assay.calibration.measuring import (
    Judged,
    compare,
    error_overlaps,
    judge_agreement,
    measure,
    people_agreement,
    position_bias,
)
from assay.calibration.pages import calibration_page
from assay.calibration.probe import saved_effects
from assay.calibration.results import Calibration
from assay.certificates.admission import overall_outcome, requirements, weak_slices
from assay.certificates.files import find_certificate, judge_file, save_certificate, timestamp
from assay.certificates.matching import versions_in
from assay.certificates.model import Admission, Certificate
from assay.datasets.ledger import check_gold
from assay.errors import InputError, resumable
from assay.manifest import digest
from assay.messages import chosen_language, t, using_language
from assay.pipeline.calls import Caller
from assay.pipeline.workers import Progress, no_progress
from assay.records.results import Unknown
from assay.report.page import write_page
from assay.runs.qualification import certified_identity, current_round
from assay.runs.sources import PathLike, suite_from
from assay.store import Store, open_store
from assay.suite import Suite


def calibrate(
    suite: PathLike | Suite,
    judge: str,
    gold: PathLike,
    *,
    against: str | None = None,
    columns: Mapping[str, str] | None = None,
    strict: bool = False,
    retest: bool = False,
    out: PathLike | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    """`against` names another judge of the suite to compare on the same labels. `retest` calls the model afresh."""
    loaded = suite_from(suite)
    admission = structs.replace(loaded.spec.admission, preset="strict") if strict else loaded.spec.admission
    folder = Path(out) if out else loaded.folder / "assay-report" / "calibration"
    with using_language(chosen_language() or loaded.spec.language), open_store(store, loaded.default_store) as opened:
        tested, identity = loaded.judge(judge), certified_identity(loaded.judge(judge))
        if against and loaded.judge(against).pairwise != tested.pairwise:
            raise InputError(t("A pointwise judge cannot be compared with a pairwise one."))
        everything = read_gold(loaded, judge, Path(gold), columns)
        labelled = [row for row in everything if row.label]
        groups = {row.item.case.group for row in labelled if not row.chosen}
        objections = (
            check_gold(loaded.folder, Path(gold), groups, judge, structs.asdict(admission), columns=columns)
            if groups
            else []
        )
        found = find_certificate(loaded.folder, judge, identity)
        old = found[1] if found else None
        stale = retest or bool(old and (old.suspensions or old.expires_at <= timestamp()))
        bench = Bench(loaded, judge, Caller(opened), current_round(loaded, judge) + stale, progress)
        items = [row.item for row in labelled]
        rows = list(zip(labelled, bench.results(items), strict=True))
        if all(result.unknown is Unknown.MISSING_EVIDENCE for _, result in rows):
            raise InputError(t("No row has what this rubric needs: evidence in 'contexts', or a 'ground_truth'."), gold)
        certificate = _certificate(bench, rows, everything, admission)
        hard = any(metric.policy.hard and metric.policy.judge == judge for metric in loaded.metrics.values())
        needs = requirements(certificate, admission, hard)
        outcome = (
            "refused" if objections else overall_outcome(need.outcome for need in needs) if groups else "undecided"
        )
        failed = [result for _, result in rows if result.unknown in (Unknown.TIMEOUT, Unknown.PROVIDER_ERROR)]
        if failed and any(need.code == "coverage" and need.outcome != "qualified" for need in needs):
            problem = t(
                "{count} calls failed, which says nothing about the judge: {cause}",
                count=len(failed),
                cause=failed[0].detail,
            )
            raise resumable(problem)
        certificate = structs.replace(certificate, outcome=outcome)
        # Too few labels disprove nothing, so they leave a valid certificate in place.
        keep_old = (
            not groups or objections or (outcome == "undecided" and old and old.outcome == "qualified" and not stale)
        )
        path = (
            None if keep_old or (outcome != "qualified" and not old) else save_certificate(loaded.folder, certificate)
        )
        if path:
            record_reference(bench, rows, replace=True)
        disagreements: list[Disagreement] = [
            describe(row, result, tested) for row, result in rows if result.score != row.score
        ]
        rival = against and Bench(loaded, against, bench.caller, current_round(loaded, against), progress).results(
            items
        )
        stem = judge_file(loaded.folder, judge).stem
        calibration = Calibration(
            outcome=outcome,
            certificate=certificate,
            certificate_path=path if outcome == "qualified" else None,
            requirements=needs,
            objections=objections,
            agreement=judge_agreement(rows, tested),
            people=people_agreement(everything, tested),
            weak_slices=weak_slices(certificate, admission),
            untested_columns=[
                column
                for column in loaded.slice_columns
                if not any(name.startswith(f"{column}=") for name in certificate.slices)
            ],
            unknown_causes=dict(Counter(str(result.unknown) for _, result in rows if result.unknown)),
            disagreements=disagreements,
            disagreements_path=keep_disagreements(folder / f"{stem}.disagreements.jsonl", Path(gold), rows),
            comparison=compare(rows, against, rival) if against and rival else None,
            panel=error_overlaps(rows, tested),
            calls=bench.caller.calls,
            report_path=folder / f"{stem}.html",
        )
        write_page(calibration.report_path, calibration_page(calibration))
        return calibration


def _certificate(bench: Bench, rows: Judged, everything: Sequence[Gold], admission: Admission) -> Certificate:
    judge, now = bench.judge, datetime.now(UTC)
    # Identical answers tie without a call, and say nothing about the judge.
    drawn = [(gold, result) for gold, result in rows if not gold.chosen and result.source != "identical"]
    probes = [
        effect
        for effect in saved_effects(bench.suite, bench.name)
        if effect.name != "position" or effect.outcome == "refused"
    ]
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
    )
