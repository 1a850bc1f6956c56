"""Next steps as Python, for a run that `assay.evaluate` made. It has no suite file that a command could name."""

import json
import re
import shlex
from pathlib import PurePath

from msgspec import structs

from assay.records.errors import NO_FILE
from assay.records.messages import t
from assay.records.report import Report

_WORD = r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s'"]+)"""
_PLAIN = {
    "assay review export DIR sheet.xlsx --labelled": 'assay.export_review(run, "sheet.xlsx", labelled=True)',
    "assay review export DIR sheet.xlsx": 'assay.export_review(run, "sheet.xlsx")',
    "assay run SUITE": "assay.evaluate",
    "assay data freeze": "assay.freeze_set",
    "assay plan": "assay.plan(run)",
    "basis: observed": '"basis": "observed"',
    "where: {answered: true}": '"where": {"answered": True}',
    "--allow-uncertified": "allow_uncertified=True",
    "--judge-all": "judge_all=True",
    "--retest": "retest=True",
    "--failed": "failed=True",
    "--despite-verdict": "despite_verdict=True",
    "--accept-screen": "accept_screen=True",
    "--replace": "replace=True",
}


def made_in_python(suite_file: str | PurePath | None) -> bool:
    """Tell whether a run's suite was given in Python, from the path that the run recorded for it."""
    return suite_file is not None and PurePath(suite_file).name == NO_FILE


def in_python(text: str) -> str:
    """Reword the commands and flags in a message, so that `--judge-all` becomes `judge_all=True`."""
    # Drawing a labelling task needs a suite file, while labels given as rows do not.
    reworded = re.sub(r" ?[(（]'?assay label draw SUITE.*?assay label gold SUITE'?[)）]", "", text)
    reworded = re.sub(rf"assay calibrate SUITE --judge ({_WORD}) --gold FILE( --retest)?", _calibration, reworded)
    for command, call in _PLAIN.items():
        reworded = reworded.replace(command, call)
    if "assay review export DIR" not in text:
        return reworded
    call = 'assay.import_review(run, {"your name": "sheet.xlsx"}).run'
    then = t("Once the sheet is filled in, {call} has the new verdict.", call=call)
    return t("{first}. {second}", first=reworded.rstrip(".。"), second=then)


def _calibration(command: re.Match[str]) -> str:
    judge = json.dumps(shlex.split(command[1])[0], ensure_ascii=False)
    return f'assay.calibrate({{"judges": judges}}, {judge}, gold{", retest=True" if command[2] else ""})'


def with_python_steps(report: Report) -> Report:
    """Return the report with its next steps and notices reworded as Python."""
    reasons = [structs.replace(reason, next_step=in_python(reason.next_step)) for reason in report.reasons]
    notices = [structs.replace(notice, message=in_python(notice.message)) for notice in report.notices]
    return structs.replace(report, reasons=reasons, notices=notices)
