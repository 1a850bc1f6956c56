"""A run's predictions, kept as the approved baseline."""

import shutil
from pathlib import Path

from assay.errors import InputError
from assay.files.inputs import CANDIDATE
from assay.files.spool import file_digest
from assay.files.textfile import os_cause, reading
from assay.messages import t
from assay.records.report import RunMeta
from assay.runs.reading import read_report
from assay.runs.sources import PathLike


def freeze(run: PathLike, to: PathLike, *, despite_verdict: bool = False, replace: bool = False) -> RunMeta:
    """Copy the predictions of the run in this folder, byte for byte, so that later manifests bind the same digest."""
    source, frozen = Path(run) / CANDIDATE, Path(to)
    report, meta = read_report(Path(run))
    with reading(source):
        if file_digest(source) != report.manifest.candidate:
            raise InputError(t("This file has changed since the run."), source)
    if report.verdict != "PASS" and not despite_verdict:
        problem = t("This run ended in {verdict}. To approve it anyway, add --despite-verdict.", verdict=report.verdict)
        raise InputError(problem, run)
    if frozen.suffix != ".jsonl":
        raise InputError(t("A frozen baseline's name must end in .jsonl."), frozen)
    if frozen.exists() and not replace:
        raise InputError(t("This file exists. To approve a new baseline in its place, add --replace."), frozen)
    try:
        frozen.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, frozen.with_suffix(".partial")).replace(frozen)
    except OSError as error:
        raise InputError(os_cause(error), frozen) from error
    return meta
