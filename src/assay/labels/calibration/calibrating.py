"""`assay calibrate`: test a judge against gold labels, and write its certificate."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import structs

from assay.datasets.ledger import check_gold
from assay.judges.certificates.admission import weak_slices
from assay.judges.certificates.files import find_certificate, judge_file, save_certificate, timestamp
from assay.judges.certificates.model import Certificate
from assay.labels.calibration.certifying import Assessment, assess
from assay.labels.calibration.disagreements import describe, keep_disagreements
from assay.labels.calibration.drift import record_reference
from assay.labels.calibration.gold import Gold, gold_table, read_gold
from assay.labels.calibration.judging import Bench, Judged
from assay.labels.calibration.measuring import compare, error_overlaps, judge_agreement, people_agreement
from assay.labels.calibration.pages import calibration_page
from assay.labels.calibration.results import Calibration
from assay.labels.calibration.tuning import remember_disagreements
from assay.records.errors import InputError, resumable
from assay.records.messages import chosen_language, t, using_language
from assay.records.results import CALL_FAILED, Unknown
from assay.report.page import write_page
from assay.runs.folder import DEFAULT_OUT
from assay.runs.qualification import certified_identity
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store, open_store
from assay.suite import Suite
from assay.suite.sources import PathLike, suite_from


def calibrate(
    suite: PathLike | Suite,
    judge: str,
    gold: PathLike,
    *,
    against: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    strict: bool = False,
    retest: bool = False,
    out: PathLike | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Calibration:
    """`against` names another judge of the suite to compare on the same labels. `retest` calls the model afresh."""
    loaded, source = suite_from(suite), Path(gold)
    admission = structs.replace(loaded.spec.admission, preset="strict") if strict else loaded.spec.admission
    folder = Path(out) if out else loaded.folder / DEFAULT_OUT / "calibration"
    stem = judge_file(loaded.folder, judge).stem
    with using_language(chosen_language() or loaded.spec.language), open_store(store, loaded.default_store) as opened:
        bench = Bench.of(loaded, judge, Caller(opened), progress)
        rival = bench.rival(against) if against else None
        table = gold_table(loaded, source, columns, sheet)
        everything = read_gold(loaded, judge, table)
        labelled = [row for row in everything if row.label]
        groups = {row.item.case.group for row in labelled if not row.chosen}
        limits = structs.asdict(admission)
        objections = check_gold(loaded.folder, table, groups, judge, limits) if groups else []
        old = _certificate_of(bench)
        afresh = retest or bool(old and (old.suspensions or old.expires_at <= timestamp()))
        bench = bench.afresh(bench.round + afresh)
        rows = _judge(bench, labelled, source)
        found = assess(bench, rows, everything, admission)
        _stop_if_calls_failed(found, rows)
        certificate = structs.replace(found.certificate, outcome="refused") if objections else found.certificate
        path = None
        if groups and not objections and _replaces(certificate, old, afresh):
            path = save_certificate(loaded.folder, certificate)
            record_reference(bench, rows, replace=True)
        remember_disagreements(bench, rows)
        calibration = Calibration(
            outcome=certificate.outcome,
            certificate=certificate,
            certificate_path=path if certificate.outcome == "qualified" else None,
            requirements=found.requirements,
            objections=objections,
            tuned_on=found.tuned_on,
            agreement=judge_agreement(rows, bench.judge),
            people=people_agreement(everything, bench.judge),
            weak_slices=weak_slices(certificate, admission),
            untested_columns=_untested(loaded.slice_columns, certificate),
            unknown_causes=dict(Counter(str(result.unknown) for _, result in rows if result.unknown)),
            disagreements=[describe(row, result, bench.judge) for row, result in rows if result.score != row.score],
            disagreements_path=keep_disagreements(folder / f"{stem}.disagreements.jsonl", source, rows),
            comparison=compare(rows, rival.name, rival.judged(labelled)) if rival else None,
            panel=error_overlaps(rows, bench.judge),
            calls=bench.caller.calls,
            report_path=folder / f"{stem}.html",
        )
        write_page(calibration.report_path, calibration_page(calibration))
        return calibration


def _certificate_of(bench: Bench) -> Certificate | None:
    found = find_certificate(bench.suite.folder, bench.name, certified_identity(bench.judge))
    return found[1] if found else None


def _judge(bench: Bench, labelled: Sequence[Gold], source: Path) -> Judged:
    rows = bench.judged(labelled)
    if all(result.unknown is Unknown.MISSING_EVIDENCE for _, result in rows):
        raise InputError(t("No row has what this rubric needs: evidence in 'contexts', or a 'ground_truth'."), source)
    return rows


def _stop_if_calls_failed(found: Assessment, rows: Judged) -> None:
    failed = [result for _, result in rows if result.unknown in CALL_FAILED]
    if failed and any(need.code == "coverage" and need.outcome != "qualified" for need in found.requirements):
        problem = t(
            "{count} calls failed, which says nothing about the judge: {cause}",
            count=len(failed),
            cause=failed[0].detail,
        )
        raise resumable(problem)


def _replaces(new: Certificate, old: Certificate | None, afresh: bool) -> bool:
    if old is None:
        return new.outcome == "qualified"
    # Too few labels disprove nothing, so they leave a valid certificate in place.
    return new.outcome != "undecided" or old.outcome != "qualified" or afresh


def _untested(columns: Sequence[str], certificate: Certificate) -> list[str]:
    return [column for column in columns if not any(name.startswith(f"{column}=") for name in certificate.slices)]
