"""A document of titled tables, described once and shown both in the terminal and as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from assay.records.messages import t
from assay.records.report import Verdict
from assay.records.text import shorten

if TYPE_CHECKING:
    from rich.console import Console

_TERMINAL_CELL = 100
_MARK_OF_A_PAGE = b"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


@dataclass(frozen=True)
class Mark:
    """A word in the colour of a verdict."""

    text: str
    tone: Verdict


@dataclass(frozen=True)
class Section:
    title: str
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    notes: Sequence[str] = ()
    numbers: Sequence[int] = ()
    """The columns to align right."""
    terminal_rows: int = 12
    curve: Sequence[tuple[float, float]] = ()
    """Points in the unit square, drawn against its diagonal."""


@dataclass(frozen=True)
class Page:
    mark: Mark | None
    title: str
    sentence: str
    sections: list[Section] = field(default_factory=list)


def print_page(console: "Console", page: Page) -> None:
    from assay.report.terminal import COLOURS, banner, plain, print_table

    def cell(value: object) -> object:
        return (
            plain(value.text, COLOURS[value.tone])
            if isinstance(value, Mark)
            else shorten(" ".join(str(value).split()), _TERMINAL_CELL)
        )

    if page.mark:
        banner(console, page.mark.text, COLOURS[page.mark.tone], page.title, page.sentence)
    else:
        console.print(plain(page.title, "bold"), plain(page.sentence), sep="\n")
    for section in page.sections:
        if not (shown := section.rows[: section.terminal_rows]) and not section.notes:
            continue
        if shown:
            headers = [section.headers[0] or section.title, *section.headers[1:]]
            print_table(console, headers, [list(map(cell, row)) for row in shown], section.numbers)
        else:
            console.print()
            console.print(plain(section.title, "bold"))
        if hidden := len(section.rows) - len(shown):
            console.print(plain(t("Rows not shown here: {count}.", count=hidden), "dim"))
        for note in section.notes:
            console.print(plain(note, "dim" if shown else ""))


def write_page(path: Path, page: Page) -> None:
    """Write the page as one HTML file. Only another of Assay's pages is replaced."""
    from assay.files.writing import write_bytes
    from assay.report.rendering import render

    write_bytes(path, render("document.html", page=page).encode(), _MARK_OF_A_PAGE)
