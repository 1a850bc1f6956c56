"""The documents in a run's folder."""

from collections.abc import Sequence
from pathlib import Path

from assay.records.report import Report
from assay.report.cases import CaseView, status_names
from assay.report.layers import layer_names, layer_sections, mode_name
from assay.report.rendering import environment, render
from assay.report.view import line_groups, metric_lines, slice_lines

DOCUMENTS = ("summary.md", "report.html", "junit.xml")
_MOST_SLICE_LINES = 400


def to_read_first(cases: Sequence[CaseView]) -> list[CaseView]:
    """The cases that block or regressed; failing those, the ones that are unknown or failed."""
    urgent = [case for case in cases if case.status in ("blocking", "regressed")]
    return urgent or [case for case in cases if case.status in ("unknown", "failed")]


def render_document(name: str, report: Report, cases: Sequence[CaseView], total: int) -> str:
    return render(
        name,
        report=report,
        lines=metric_lines(report),
        groups=line_groups(report),
        slices={
            name: slice_lines(report, name)[:_MOST_SLICE_LINES]
            for name, metric in report.metrics.items()
            if metric.slices
        },
        mode=mode_name(report.mode),
        layers=layer_sections(report),
        causes={cause: name for cause, name in layer_names().items() if cause in report.attribution},
        cases=cases,
        first=to_read_first(cases),
        statuses=status_names(),
        total=total,
    )


def write_documents(folder: Path, report: Report, cases: Sequence[CaseView], total: int) -> None:
    for name in DOCUMENTS:
        (folder / name).write_bytes(render_document(name, report, cases, total).encode())


def compile_documents() -> None:
    for name in (*DOCUMENTS, "page.html", "parts.html"):
        environment().get_template(name)
