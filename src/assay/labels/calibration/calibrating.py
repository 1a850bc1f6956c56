"""`assay calibrate`: test a judge against gold labels, write its certificate, and keep the disagreements."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay.datasets.ledger import check_gold
from assay.files.writing import write_rows
from assay.judges import Judge
from assay.judges.certificates.admission import weak_slices
from assay.judges.certificates.files import find_certificate, judge_file, save_certificate, timestamp
from assay.judges.certificates.model import Certificate
from assay.labels.calibration.advice import with_advice
from assay.labels.calibration.certifying import Assessment, assess
from assay.labels.calibration.drift import record_reference
from assay.labels.calibration.gold import Gold, RowSource, gold_table, read_gold
from assay.labels.calibration.history import remember_disagreements, with_tuned_rows_chosen
from assay.labels.calibration.latest import keep_calibration, report_folder
from assay.labels.calibration.measuring import (
    Bench,
    Judged,
    check_material,
    compare,
    error_overlaps,
    judge_agreement,
    label_of,
    people_agreement,
)
from assay.labels.calibration.pages import calibration_page
from assay.labels.calibration.results import CERTIFIED, Calibration, Disagreement
from assay.records.errors import resumable
from assay.records.messages import chosen_language, t, using_language
from assay.records.results import CALL_FAILED, Result
from assay.report.page import write_page
from assay.report.view import finding_phrase
from assay.runs.qualification import certified_identity
from assay.runs.scoring.budget import Budget
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store, open_store
from assay.suite.sources import PathLike, SuiteSource, suite_from


def calibrate(
    suite: SuiteSource,
    judge: str,
    gold: RowSource,
    *,
    against: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    strict: bool = False,
    retest: bool = False,
    out: PathLike | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
    budget: Budget | None = None,
) -> Calibration:
    """Test a judge against gold labels, and write its certificate if it qualifies.

        suite = {"judges": {"helpful": {"rubric": {"criterion": "The answer helps."}, "model": ask}}}
        assay.calibrate(suite, "helpful", [{"input": "Open?", "answer": "Until six.", "label": "pass"}, ...]).outcome

    `gold` is a file, a list of rows or a DataFrame. `against` names another judge of the suite to compare on the
    same labels, and `retest` calls the model afresh.
    """
    loaded = suite_from(suite)
    admission = structs.replace(loaded.spec.admission, preset="strict") if strict else loaded.spec.admission
    folder = Path(out) if out else report_folder(loaded)
    with using_language(chosen_language() or loaded.spec.language), open_store(store, loaded.default_store) as opened:
        bench = Bench.of(loaded, judge, Caller(opened, budget=budget), progress)
        stem = judge_file(loaded.folder, judge).stem
        rival = bench.rival(against) if against else None
        table = gold_table(loaded, gold, columns, sheet)
        everything = with_tuned_rows_chosen(bench, read_gold(loaded, judge, table))
        labelled = [row for row in everything if row.label]
        groups = {row.item.case.group for row in labelled if not row.chosen}
        objections = check_gold(loaded.folder, table, groups, judge, structs.asdict(admission)) if groups else []
        _, old = find_certificate(loaded.folder, judge, certified_identity(bench.judge)) or (None, None)
        afresh = retest or bool(old and (old.suspensions or old.expires_at <= timestamp()))
        bench = bench.afresh(bench.round + afresh)
        rows = bench.judged(labelled)
        check_material(rows, table.path)
        found = assess(bench, rows, everything, admission)
        _stop_if_calls_failed(found, rows)
        certificate = structs.replace(found.certificate, outcome="refused") if objections else found.certificate
        path = None
        if groups and not objections and _replaces(certificate, old, afresh):
            path = save_certificate(loaded.folder, certificate)
            record_reference(bench, rows, replace=True)
        remember_disagreements(bench, rows)
        missed = [(row, result) for row, result in rows if result.score != row.score]
        needs = found.requirements
        calibration = Calibration(
            outcome=certificate.outcome,
            certificate=certificate,
            certificate_path=path if certificate.outcome in CERTIFIED else None,
            requirements=needs if found.tuned_on else [with_advice(need, certificate, admission) for need in needs],
            objections=list(map(str, objections)),
            objection_phrases=objections,
            tuned_on=found.tuned_on,
            groups=len({gold.item.case.group for gold, _ in found.measured}),
            chosen=sum(gold.chosen for gold, _ in rows),
            agreement=judge_agreement(found.measured or rows, bench.judge),
            people=people_agreement(everything, bench.judge),
            weak_slices=weak_slices(certificate, admission),
            untested_columns=_untested(loaded.slice_columns, certificate),
            unknown_causes=dict(Counter(str(result.unknown) for _, result in rows if result.unknown)),
            disagreements=[_describe(row, result, bench.judge) for row, result in missed],
            disagreements_path=_keep_disagreements(folder / f"{stem}.disagreements.jsonl", table.path, missed),
            comparison=compare(rows, rival.name, rival.judged(labelled)) if rival else None,
            panel=error_overlaps(rows, bench.judge),
            calls=bench.caller.calls,
            report_path=folder / f"{stem}.html",
        )
        write_page(calibration.report_path, calibration_page(calibration))
        keep_calibration(folder, calibration, rows)
        return calibration


def _stop_if_calls_failed(found: Assessment, rows: Judged) -> None:
    failed = [result for _, result in rows if result.unknown in CALL_FAILED]
    if failed and any(need.code == "coverage" and need.outcome != "qualified" for need in found.requirements):
        count, cause = len(failed), failed[0].why
        problem = t("{count} calls failed, which says nothing about the judge: {cause}", count=count, cause=cause)
        raise resumable(problem)


def _replaces(new: Certificate, old: Certificate | None, afresh: bool) -> bool:
    if old is None:
        return new.outcome in CERTIFIED
    # Too few labels disprove nothing, so they leave a valid certificate in place.
    return new.outcome != "undecided" or old.outcome not in CERTIFIED or afresh


def _untested(columns: Sequence[str], certificate: Certificate) -> list[str]:
    return [column for column in columns if not any(name.startswith(f"{column}=") for name in certificate.slices)]


def _describe(gold: Gold, result: Result, judge: Judge) -> Disagreement:
    item = gold.item
    answers = [side.answer or "" for side in (item.answer, item.other) if side]
    said = label_of(result, judge.pairwise) or str(result.unknown)
    why = finding_phrase(result)
    return Disagreement(item.case.id, item.case.input, answers, gold.label or "", said, str(why), gold.severe, why)


def _keep_disagreements(path: Path, source: Path, missed: Judged) -> Path | None:
    """Write them as gold rows marked `chosen`, which can be run again but never certify. Rerunning keeps the set."""
    if path.resolve() == source.resolve():
        return path
    # Each row that an earlier calibration wrote is a copy from a gold file. One added by hand lacks the mark.
    if not write_rows(path, (_as_gold(gold) for gold, _ in missed), can_remake=lambda row: row.get("chosen") is True):
        path.unlink()
        return None
    return path


def _as_gold(gold: Gold) -> dict[str, Any]:
    case, first, second = gold.item.case, gold.item.answer, gold.item.other
    sides = {"_a": first, "_b": second} if second else {"": first}
    answers = {
        name + suffix: msgspec.to_builtins(value)
        for suffix, side in sides.items()
        for name, value in (
            ("answer", side.answer),
            ("tool_calls", side.tool_calls),
            ("earlier_turns", side.earlier_turns or None),
        )
    }
    marks: dict[str, Any] = {
        "retrieved": first.retrieved,
        "label": gold.label,
        "severe": gold.severe or None,
        "chosen": True,
    }
    marks["human_reason"] = gold.reason or None
    row = msgspec.to_builtins(case) | answers | msgspec.to_builtins(marks)
    return {key: value for key, value in row.items() if value is not None}
