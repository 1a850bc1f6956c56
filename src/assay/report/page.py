"""A document of titled tables, described once and shown both in the terminal and as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from assay.records.report import Verdict

_MARK_OF_A_PAGE = b"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


@dataclass(frozen=True)
class Mark:
    """A word in the colour of a verdict, or muted."""

    text: str
    tone: Verdict | Literal["muted"]


@dataclass(frozen=True)
class Section:
    """A titled table with notes under it. Without headers, the rows are a list of (name, text) pairs."""

    title: str
    headers: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    notes: Sequence[str] = ()
    numbers: Sequence[int] = ()
    """The columns to align right."""
    terminal_rows: int = 12
    curve: Sequence[tuple[float, float]] = ()
    """Points in the unit square, drawn against its diagonal."""
    column_width: int = 0
    """If set, a narrow terminal gets several tables of columns this wide, each of which repeats the first column."""


@dataclass(frozen=True)
class Page:
    """What a command shows: a heading, sections, closing notes, and a last line that says where to read more."""

    mark: Mark | None
    title: str
    sentence: str
    sections: list[Section] = field(default_factory=list)
    notes: Sequence[str] = ()
    link: str = ""


def write_page(path: Path, page: Page) -> None:
    """Write the page as one HTML file. Only another of Assay's pages is replaced."""
    from assay.files.writing import write_bytes
    from assay.report.rendering import render

    write_bytes(path, render("document.html", page=page).encode(), _MARK_OF_A_PAGE)
