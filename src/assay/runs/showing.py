"""One case of a stored run, in full."""

from difflib import get_close_matches
from pathlib import Path

from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text import fold
from assay.report.cases import IN_FULL, CaseView, case_views
from assay.report.statuses import grade
from assay.runs.record import load_record, read_report
from assay.suite.sources import PathLike


def show_case(folder: PathLike, id: str) -> CaseView:
    """Return one case of a run, with both sides' answers and every metric's result. Nothing is cut.

    Example: `assay.show_case("assay-report", "refund-01").candidate.answer`
    """
    report, record = read_report(Path(folder))[0], load_record(Path(folder))
    position, ids = record.index.position(id), record.index.ids
    if position == len(ids) or ids[position] != id:
        # An id that was typed in full width, such as `１７`, looks the same as `17`.
        alike = [at for at, other in enumerate(ids) if fold(other) == fold(id)]
        if len(alike) != 1:
            nearby = ids[max(position - 500, 0) : position + 500]
            nearest = [ids[at] for at in alike] or get_close_matches(id, nearby, n=1)
            hints = [t("Did you mean '{name}'?", name=name) for name in nearest]
            raise InputError(" ".join([t("This run has no case '{id}'.", id=id), *hints]), Path(folder))
        position = alike[0]
    grades = {name: grade(report, record, name) for name in report.metrics}
    return next(case_views(report, record, grades, {position: IN_FULL}))
