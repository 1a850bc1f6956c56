"""Terminal screens. Users' text is always printed as plain text, never as markup or escape codes."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from assay.records.messages import t
from assay.records.report import Calls, Reason, Report
from assay.records.text import printable, shorten
from assay.report.cases import CaseView, status_names
from assay.report.documents import to_read_first
from assay.report.layers import claims_in_brief, layer_sections, mode_name
from assay.report.view import line_groups

COLOURS = {"PASS": "green", "BLOCK": "red", "REVIEW": "yellow"}
_MOST_CASES = 5
_MOST_METRIC_LINES = 16
_MOST_REASONS = 4
_WIDTH_OF_A_LOG = 120


def make_console() -> Console:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_OF_A_LOG)
    return console


def plain(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style)


def banner(console: Console, word: str, colour: str, title: str, sentence: str) -> None:
    console.print()
    console.print(Text.assemble((f" {word} ", f"bold reverse {colour}"), "  ", plain(title, "bold")))
    console.print(plain(sentence))


def print_table(
    console: Console, headers: Sequence[str], rows: Iterable[Sequence[object]], right: Sequence[int] = ()
) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", collapse_padding=True)
    for number, header in enumerate(headers):
        table.add_column(plain(header), justify="right" if number in right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    console.print()
    console.print(table)


def print_list(console: Console, title: str, items: Iterable[tuple[object, object]]) -> None:
    """A titled list with a hanging indent; nothing if it is empty."""
    grid = Table.grid(padding=(0, 1))
    grid.add_column(style="cyan", overflow="fold", max_width=32)
    grid.add_column(overflow="fold")
    for head, text in items:
        grid.add_row(plain(head), plain(text))
    if grid.row_count:
        console.print()
        console.print(plain(title, "bold"))
        console.print(grid)


def print_report(console: Console, report: Report, cases: Sequence[CaseView], calls: Calls, folder: Path) -> None:
    stamps = (report.mode and f"({mode_name(report.mode)})", report.uncertified and t("UNCERTIFIED"))
    title = "  ".join([report.suite, *(stamp for stamp in stamps if stamp)])
    banner(console, report.verdict, COLOURS[report.verdict], title, report.conclusion)
    _print_metrics(console, report)
    sections = [section for section in layer_sections(report) if section.terminal_rows]
    for section in sections:
        print_table(console, section.headers, section.rows[: section.terminal_rows], section.numbers)
    for note in (*(note for section in sections for note in section.notes), *claims_in_brief(report)):
        console.print(plain(note, "dim"))
    first = to_read_first(cases)
    if report.verdict != "PASS" or (first and first[0].status == "regressed"):
        names = status_names()
        shown = [
            (
                shorten(case.title, 30),
                f"{names[case.status]}{case.layers and f' ({case.layers})'}: {shorten(case.summary, 200)}",
            )
            for case in first[: _MOST_CASES - len(sections)]
        ]
        print_list(console, t("Cases to read first"), shown)
    print_list(console, t("Next step"), _steps(report, _MOST_REASONS - len(sections) // 2 * 2))
    console.print()
    for notice in report.notices:
        console.print(plain(notice.message, "dim"))
    if calls.made or calls.cached:
        console.print(
            plain(t("Model calls: {made} made, {cached} from the store.", made=calls.made, cached=calls.cached), "dim")
        )
    console.print(plain(t("Report: {path}", path=folder / "report.html")), soft_wrap=True)


def _print_metrics(console: Console, report: Report) -> None:
    """In a long suite, metrics that ask for no attention are only counted."""
    groups = line_groups(report)
    lines = [line for group in groups.values() for line in group if line.verdict or not line.is_change]
    shown = {line.metric for line in lines if len(lines) <= _MOST_METRIC_LINES or line.verdict in ("BLOCK", "REVIEW")}
    shown = shown or {line.metric for line in lines[:_MOST_METRIC_LINES]}
    rows: list[Sequence[object]] = []
    for number, (heading, group) in enumerate(groups.items()):
        kept = [line for line in group if line.metric in shown and (line.verdict or not line.is_change)]
        rows += [[plain(heading, "dim")]] if number and kept else []
        rows += [
            [
                plain(f"  {line.label}", "dim") if line.is_change else line.label,
                *(line.value, line.interval, line.threshold, line.cases),
                plain(line.verdict or "", COLOURS.get(line.verdict or "", "")),
            ]
            for line in kept
        ]
    print_table(console, [next(iter(groups)), t("Value"), t("Interval"), t("Threshold"), t("Cases"), ""], rows, (1, 4))
    if hidden := len(report.metrics) - len(shown):
        console.print(plain(t("Metrics that passed or have no threshold, not shown: {count}.", count=hidden), "dim"))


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
