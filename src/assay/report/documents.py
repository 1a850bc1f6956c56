"""A run's report as a screen, and as the documents in its folder."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from assay.records.messages import t
from assay.records.report import Calls, Reason, Report
from assay.records.text import shorten
from assay.report.cases import CaseView, status_names
from assay.report.page import Mark, Page, Section, environment, render
from assay.report.view import claims_in_brief, layer_names, layer_sections, line_groups, mode_name, slice_lines

DOCUMENTS = ("summary.md", "report.html", "junit.xml")
_MOST_SLICE_LINES = 400
_MOST_CASES = 5
_MOST_METRIC_LINES = 16
_MOST_REASONS = 4


def to_read_first(cases: Sequence[CaseView]) -> list[CaseView]:
    """Pick the cases that block or regressed or, if there are none, those that are unknown or failed."""
    urgent = [case for case in cases if case.status in ("blocking", "regressed")]
    return urgent or [case for case in cases if case.status in ("unknown", "failed")]


def render_documents(report: Report, cases: Sequence[CaseView], total: int) -> dict[str, bytes]:
    """Render each document of a run's folder, by its file name. `total` counts all of the run's cases."""
    sliced = (name for name, metric in report.metrics.items() if metric.slices)
    values: dict[str, Any] = {
        "groups": line_groups(report),
        "slices": {name: slice_lines(report, name)[:_MOST_SLICE_LINES] for name in sliced},
        "mode": mode_name(report.mode),
        "layers": layer_sections(report),
        "causes": {cause: name for cause, name in layer_names().items() if cause in report.attribution},
        "first": to_read_first(cases),
        "statuses": status_names(),
    }
    return {name: render(name, report=report, cases=cases, total=total, **values).encode() for name in DOCUMENTS}


def write_documents(folder: Path, report: Report, cases: Sequence[CaseView], total: int) -> None:
    """Write the report as Markdown, HTML and JUnit."""
    for name, content in render_documents(report, cases, total).items():
        (folder / name).write_bytes(content)


def compile_documents() -> None:
    """Compile the templates ahead of use, while a run is busy with other work."""
    for name in (*DOCUMENTS, "page.html", "parts.html"):
        environment().get_template(name)


def report_page(report: Report, cases: Sequence[CaseView], calls: Calls, folder: Path) -> Page:
    """Describe a report as a page that fits one screen."""
    stamps = (report.mode and f"({mode_name(report.mode)})", report.uncertified and t("UNCERTIFIED"))
    title = "  ".join([report.suite, *(stamp for stamp in stamps if stamp)])
    layers = [replace(one, rows=one.rows[: one.terminal_rows]) for one in layer_sections(report) if one.terminal_rows]
    *sections, last = _metrics_section(report), *layers
    sections.append(replace(last, notes=[*last.notes, *claims_in_brief(report)]))
    first, names = to_read_first(cases)[: _MOST_CASES - len(layers)], status_names()
    if report.verdict != "PASS" or (first and first[0].status == "regressed"):
        heads = (names[case.status] + (case.layers and f" ({case.layers})") for case in first)
        rows = [
            (shorten(one.title, 30), f"{head}: {shorten(one.summary, 200)}")
            for one, head in zip(first, heads, strict=True)
        ]
        sections.append(Section(t("Cases to read first"), rows=rows))
    sections.append(Section(t("Next step"), rows=_steps(report, _MOST_REASONS - len(layers) // 2 * 2)))
    notes = [notice.message for notice in report.notices]
    if calls.made or calls.cached:
        notes.append(t("Model calls: {made} made, {cached} from the store.", made=calls.made, cached=calls.cached))
    link = t("Report: {path}", path=folder / "report.html")
    return Page(Mark(report.verdict, report.verdict), title, report.conclusion, sections, notes, link)


def _metrics_section(report: Report) -> Section:
    """In a long suite, metrics that ask for no attention are only counted."""
    groups = line_groups(report)
    lines = [line for group in groups.values() for line in group if line.verdict or not line.is_change]
    shown = {line.metric for line in lines if len(lines) <= _MOST_METRIC_LINES or line.verdict in ("BLOCK", "REVIEW")}
    shown = shown or {line.metric for line in lines[:_MOST_METRIC_LINES]}
    rows: list[Sequence[object]] = []
    for number, (heading, group) in enumerate(groups.items()):
        kept = [line for line in group if line.metric in shown and (line.verdict or not line.is_change)]
        rows += [[Mark(heading, "muted")]] if number and kept else []
        for line in kept:
            label = Mark(f"  {line.label}", "muted") if line.is_change else line.label
            verdict = Mark(line.verdict, line.verdict) if line.verdict else ""
            rows.append([label, line.value, line.interval, line.threshold, line.cases, verdict])
    hidden = len(report.metrics) - len(shown)
    notes = [t("Metrics that passed or have no threshold, not shown: {count}.", count=hidden)] if hidden else []
    headers = [next(iter(groups)), t("Value"), t("Interval"), t("Threshold"), t("Cases"), ""]
    return Section(t("Metrics"), headers, rows, notes, (1, 4), len(rows))


def _steps(report: Report, most: int) -> list[tuple[str, str]]:
    """The conclusion has already given the first reason's message. A metric's step is given once."""
    reasons: dict[tuple[str | None, str], Reason] = {}
    for reason in report.reasons:
        if reason.verdict == report.verdict:
            reasons.setdefault((reason.metric, reason.next_step), reason)
    steps = [
        (reason.metric or "-", f"{reason.message} {reason.next_step}" if number else reason.next_step)
        for number, reason in enumerate(list(reasons.values())[:most])
    ]
    if more := len(report.reasons) - len(steps):
        steps.append(("+", t("Reasons in the report beyond these: {count}.", count=more)))
    return steps
