"""A comparison on a terminal."""

from rich.console import Console

from assay.comparison.table import comparison_notes, comparison_rows
from assay.comparison.workflow import TABLE, Comparison
from assay.messages import t
from assay.report.terminal import COLOURS, banner, plain, print_list, print_report, print_table
from assay.runs.folder import Run

_COLUMN_WIDTH = 24


def print_outcome(console: Console, done: Run | Comparison) -> None:
    if isinstance(done, Comparison):
        _print_comparison(console, done)
    else:
        print_report(console, done.report, done.cases, done.meta.calls, done.folder)


def _print_comparison(console: Console, done: Comparison) -> None:
    passing = sum(run.verdict == "PASS" for run in done.runs.values())
    sentence = t("Variants that pass: {passing} of {count}.", passing=passing, count=len(done.runs))
    banner(console, done.verdict, COLOURS[done.verdict], done.name, sentence)
    labels, (verdicts, *rows) = list(done.runs), comparison_rows(done.reports)
    table = [[plain(word, COLOURS.get(word, "")) for word in verdicts], *([*map(plain, row)] for row in rows)]
    at_once = max(console.width // _COLUMN_WIDTH - 1, 2)
    for start in range(0, len(labels), at_once):
        shown = slice(start + 1, start + 1 + at_once)
        cells = [[row[0], *row[shown]] for row in table]
        print_table(console, ["", *labels[start : start + at_once]], cells)
    steps = [
        (label, f"{reason.message} {reason.next_step}")
        for label, report in done.reports.items()
        for reason in report.reasons[:1]
    ]
    print_list(console, t("Next step"), steps)
    console.print()
    notices = (
        notice.message
        if all(notice in other.notices for other in done.reports.values())
        else f"{label}: {notice.message}"
        for label, report in done.reports.items()
        for notice in report.notices
    )
    for note in dict.fromkeys([*comparison_notes(done.reports, done.reference), *notices]):
        console.print(plain(note, "dim"))
    console.print(plain(t("Report: {path}", path=done.folder / TABLE)), soft_wrap=True)
