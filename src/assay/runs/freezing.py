"""A run's predictions, kept as the approved baseline."""

import shutil
from pathlib import Path

from assay.files.inputs import CANDIDATE
from assay.files.shapes import PREDICTION
from assay.files.spool import file_digest
from assay.files.tables import column_key, read_rows
from assay.files.textfile import reading
from assay.files.writing import replacing
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import RunMeta
from assay.runs.record import read_report
from assay.runs.verification.release import screen_refusal
from assay.suite.sources import PathLike


def freeze(
    run: PathLike, to: PathLike, *, despite_verdict: bool = False, replace: bool = False, accept_screen: bool = False
) -> RunMeta:
    """Copy a run's predictions to be the approved baseline, byte for byte, so that later runs bind the same digest.

    Example:
        assay.freeze("assay-report", "baseline.jsonl")
    """
    source, frozen = Path(run) / CANDIDATE, Path(to)
    report, meta = read_report(Path(run))
    with reading(source):
        if file_digest(source) != report.manifest.candidate:
            raise InputError(t("This file has changed since the run."), source)
    if report.verdict != "PASS" and not despite_verdict:
        problem = t("This run ended in {verdict}. To approve it anyway, add --despite-verdict.", verdict=report.verdict)
        raise InputError(problem, run)
    # Each screen may let a small drop through, and the next would be measured from it.
    if report.screen and not (accept_screen or despite_verdict):
        raise InputError(screen_refusal(), run)
    if frozen.suffix != ".jsonl":
        raise InputError(t("A frozen baseline's name must end in .jsonl."), frozen)
    if frozen.exists() and not replace:
        raise InputError(t("This file exists. To approve a new baseline in its place, add --replace."), frozen)
    if frozen.exists() and not _holds_predictions(frozen):
        raise InputError(t("This file holds no predictions, so it is no baseline to replace."), frozen)
    with replacing(frozen) as scratch:
        shutil.copyfile(source, scratch)
    return meta


def _holds_predictions(path: Path) -> bool:
    """Tell predictions from cases or labels, which may have answers too, by the columns that no prediction has."""
    columns = {column_key(name) for _, row in read_rows(path, {"id"}) for name in row}
    others = {"ground_truth", "must_contain", "should_refuse", "label"}
    return not columns or (bool(columns & (PREDICTION.column_keys() - {"id", "input"})) and not columns & others)
