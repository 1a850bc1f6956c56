"""A run's report as a screen, and as the documents in its folder."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from assay.files.paths import shell_word
from assay.records.messages import t
from assay.records.report import Calls
from assay.records.text import shorten
from assay.report.outline import Outline
from assay.report.page import Mark, Page, Section, environment, render
from assay.report.places import fill_places
from assay.report.python_steps import in_python, made_in_python
from assay.report.statuses import status_names
from assay.report.view import claims_in_brief, layer_sections, line_groups, mode_name, slice_lines

DOCUMENTS = ("summary.md", "report.html", "junit.xml")
_MOST_SLICE_LINES = 400
_MOST_CASES = 3
_MOST_METRIC_LINES = 16
_MOST_FAULTS = 4


def render_documents(outline: Outline, suite_file: str | None, modes: Sequence[Section] = ()) -> dict[str, bytes]:
    """Render each document of a run's folder, by its file name.

    `suite_file` is the path from that folder to the suite, and `modes` are tables of failure modes.
    """
    report, suite = outline.report, PurePosixPath(suite_file or "assay.yaml")
    sliced = (name for name, metric in report.metrics.items() if metric.slices)
    groups = line_groups(report)
    lines = (line for group in groups.values() for line in group)
    moved = {name for name, counts in outline.counts.items() if counts.keys() & {"regressed", "fixed", "unknown"}}
    values: dict[str, Any] = {
        "outline": outline,
        "report": report,
        "groups": groups,
        "unmoved": [line for line in lines if line.is_change and not line.verdict and line.metric not in moved],
        "slices": {name: slice_lines(report, name)[:_MOST_SLICE_LINES] for name in sliced},
        "mode": mode_name(report.mode),
        "modes": list(modes),
        "layers": layer_sections(report),
        "statuses": status_names(),
    }
    # A comment is read far from the run's folder, so its commands are those of a run in the suite's own.
    here = PurePosixPath()
    beside_suite = partial(fill_places, places={"SUITE": here / suite.name, "DIR": here / "assay-report"}, home=here)
    beside_page = partial(fill_places, places={"SUITE": suite, "DIR": here}, home=suite.parent)
    documents = {}
    for name in DOCUMENTS:
        in_folder = name == "report.html" and suite_file is not None
        where = _where_to_run(suite) if in_folder else t("Run the commands beside the suite.")
        with_paths: Callable[[str], str] = beside_page if in_folder else beside_suite
        if made_in_python(suite_file):
            where = t("In these calls, 'run' is what assay.evaluate returned, or the path of this report's folder.")
            with_paths = in_python
        placed = partial(_placed_on_page, with_paths) if name == "report.html" else with_paths
        documents[name] = render(name, placed=placed, where_to_run=where, **values).encode()
    return documents


def _where_to_run(suite: PurePosixPath) -> str:
    return t(
        "Run the commands in this report's folder. If you downloaded the folder, 'assay review' needs nothing else, "
        "and the other commands need the suite at {suite}.",
        suite=suite,
    )


def _placed_on_page(with_paths: Callable[[str], str], text: str) -> str:
    return on_this_page(with_paths(text))


def on_this_page(text: str) -> str:
    """Reword a text that points to report.html for someone who is already reading the report."""
    return re.sub(r"(?:^|(?<=\. ))report\.html", t("This page"), text).replace("report.html", t("this page"))


def compile_documents() -> None:
    """Compile the templates ahead of use, while a run is busy with other work."""
    for name in (*DOCUMENTS, "page.html", "parts.html", "faults.html", "case_view.html"):
        environment().get_template(name)


def report_page(outline: Outline, calls: Calls, folder: Path) -> Page:
    """Describe a run for the terminal: what broke, then the figures, then the cases to read."""
    report, names = outline.report, status_names()
    stamps = (report.mode and f"({mode_name(report.mode)})", report.uncertified and t("UNCERTIFIED"))
    title = "  ".join([report.suite, *(stamp for stamp in stamps if stamp)])
    layers = [replace(one, rows=one.rows[: one.terminal_rows]) for one in layer_sections(report) if one.terminal_rows]
    sections = [*_fault_sections(outline), _metrics_section(outline), *layers]
    sections[-1] = replace(sections[-1], notes=[*sections[-1].notes, *claims_in_brief(report)])
    first = outline.to_read_first()[: max(_MOST_CASES - len(layers), 1)]
    if report.verdict != "PASS" or (first and first[0].status == "regressed"):
        heads = (names[case.status] + (case.layers and f" ({case.layers})") for case in first)
        rows = [
            (shorten(one.title, 30), f"{head}: {shorten(one.summary, 200)}")
            for one, head in zip(first, heads, strict=True)
        ]
        whole = [t("To read one in full: assay show DIR {id}", id=shell_word(case.id)) for case in first[:1]]
        sections.append(Section(t("Cases to read first"), rows=rows, notes=whole))
    notes = [notice.message for notice in outline.notices(urgent=False)]
    if calls.made or calls.cached:
        notes.append(t("Model calls: {made} made, {cached} from the store.", made=calls.made, cached=calls.cached))
    sentence = "\n".join([outline.opening, *(notice.message for notice in outline.notices(urgent=True))])
    link = t("Report: {path}", path=folder / "report.html")
    return Page(Mark(report.verdict, report.verdict), title, sentence, sections, notes, link)


def _fault_sections(outline: Outline) -> list[Section]:
    """Only the first fault gets an example, so that the screen stays short."""
    sections = []
    for number, fault in enumerate(outline.faults[:_MOST_FAULTS]):
        rows = [("", " ".join(fault.details)), (fault.metric or "", fault.checks)]
        example = None if number else outline.example(number)
        if example:
            lines = dict(example.lines)
            asked = dict.fromkeys([example.case.title, lines.pop(t("Question"), "")])
            rows += [(t("Example"), ": ".join(filter(None, asked))), *lines.items()]
        rows += [(t("In detail"), fault.reasons[0].message if fault.checks else "")]
        rows += [(t("Next step"), " ".join(fault.steps))]
        title = fault.headline if fault.verdict == outline.report.verdict else f"{fault.verdict}: {fault.headline}"
        sections.append(Section(title, rows=[row for row in rows if row[1]]))
    if more := len(outline.faults) - len(sections):
        sections[-1] = replace(sections[-1], notes=[t("Reasons in the report beyond these: {count}.", count=more)])
    return sections


def _metrics_section(outline: Outline) -> Section:
    """In a long suite, metrics that ask for no attention are only counted."""
    report = outline.report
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
    notes += [outline.weighing] if outline.weighing else []
    headers = [next(iter(groups)), t("Value"), t("Interval"), t("Threshold"), t("Cases"), ""]
    return Section(t("Metrics"), headers, rows, notes, (1, 4), len(rows))
