"""A run's predictions, kept as the approved baseline."""

from pathlib import Path

from assay.files.inputs import CANDIDATE
from assay.files.shapes import PREDICTION
from assay.files.spool import Spool
from assay.files.tables import column_key, read_rows
from assay.files.textfile import reading
from assay.files.writing import replacing
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.report import RunMeta
from assay.records.rows import Prediction
from assay.report.python_steps import in_python
from assay.runs.record import read_report
from assay.runs.run import Run
from assay.runs.verification.release import screen_refusal
from assay.suite.sources import PathLike


def freeze(
    run: PathLike, to: PathLike, *, despite_verdict: bool = False, replace: bool = False, accept_screen: bool = False
) -> RunMeta:
    """Copy a run's predictions to be the approved baseline, byte for byte, so that later runs bind the same digest.

    Example:
        assay.freeze("assay-report", "baseline.jsonl")
        assay.freeze(assay.evaluate(cases, my_bot, metrics), "baseline.jsonl")
    """
    folder, frozen = run.written_to if isinstance(run, Run) else Path(run), Path(to)
    report, meta = (run.report, run.meta) if isinstance(run, Run) else read_report(Path(run))
    source = (folder or Path()) / CANDIDATE
    with reading(source):
        predictions = run.record.inputs.candidate if isinstance(run, Run) else Spool.open(source, Prediction)
        if predictions.digest != report.manifest.candidate:
            raise InputError(t("This file has changed since the run."), source)
    if report.verdict != "PASS" and not despite_verdict:
        problem = t("This run ended in {verdict}. To approve it anyway, add --despite-verdict.", verdict=report.verdict)
        raise InputError(_worded_for(run, problem), folder)
    # Each screen may let a small drop through, and the next would be measured from it.
    if report.screen and not (accept_screen or despite_verdict):
        raise InputError(_worded_for(run, screen_refusal()), folder)
    if frozen.suffix != ".jsonl":
        raise InputError(t("A frozen baseline's name must end in .jsonl."), frozen)
    if frozen.exists() and not replace:
        problem = t("This file exists. To approve a new baseline in its place, add --replace.")
        raise InputError(_worded_for(run, problem), frozen)
    if frozen.exists() and not _holds_predictions(frozen):
        raise InputError(t("This file holds no predictions, so it is no baseline to replace."), frozen)
    with replacing(frozen) as scratch, scratch.open("wb") as file:
        file.writelines(predictions.blocks())
    return meta


def _worded_for(run: PathLike, problem: str) -> str:
    return in_python(problem) if isinstance(run, Run) else problem


def _holds_predictions(path: Path) -> bool:
    """Tell predictions from cases or labels, which may have answers too, by the columns that no prediction has."""
    columns = {column_key(name) for _, row in read_rows(path, {"id"}) for name in row}
    others = {"ground_truth", "must_contain", "should_refuse", "label"}
    return not columns or (bool(columns & (PREDICTION.column_keys() - {"id", "input"})) and not columns & others)
