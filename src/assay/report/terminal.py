"""Terminal screens. Users' text is always printed as plain text, never as markup or escape codes."""

from io import StringIO

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from assay.records.messages import t
from assay.records.text import printable, shorten
from assay.report.page import Mark, Page, Section
from assay.report.places import with_places

_COLOURS = {"PASS": "green", "BLOCK": "red", "REVIEW": "yellow", "muted": "dim"}
_LONGEST_CELL = 100
_WIDTH_OF_A_LOG = 120


def make_console() -> Console:
    """Return a console that reads no markup, and is wide enough for a table when its output goes to a log."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = max(console.width, _WIDTH_OF_A_LOG)
    return console


def print_page(console: Console, page: Page) -> None:
    """Print a page in the terminal."""
    if page.mark:
        word = (f" {page.mark.text} ", f"bold reverse {_COLOURS[page.mark.tone]}")
        console.print(Text.assemble("\n", word, "  ", _plain(page.title, "bold")))
    elif page.title:
        console.print(_plain(page.title, "bold"))
    if page.sentence:
        console.print(_plain(page.sentence))
    for section in page.sections:
        _print_section(console, section)
    if page.notes or page.link:
        console.print()
    for note in page.notes:
        console.print(_plain(note, "dim"))
    if page.link:
        console.print(_plain(page.link), soft_wrap=True)


def page_text(page: Page) -> str:
    """Return a page as the plain text that a log would get."""
    text = StringIO()
    print_page(Console(file=text, width=_WIDTH_OF_A_LOG, color_system=None, force_jupyter=False), page)
    return "\n".join(line.rstrip() for line in text.getvalue().strip().splitlines())


def _print_section(console: Console, section: Section) -> None:
    shown = section.rows[: section.terminal_rows] if section.headers else section.rows
    if not (shown or section.notes):
        return
    if shown and section.headers:
        headers = [section.headers[0] or section.title, *section.headers[1:]]
        at_once = max(console.width // section.column_width - 1, 2) if section.column_width else len(headers)
        for start in range(1, max(len(headers), 2), at_once):
            table = Table(
                box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", collapse_padding=True
            )
            for number, header in enumerate([headers[0], *headers[start : start + at_once]]):
                table.add_column(
                    _plain(header), justify="right" if number in section.numbers else "left", overflow="fold"
                )
            for row in shown:
                table.add_row(*map(_cell, [row[0], *row[start : start + at_once]]))
            console.print()
            console.print(table)
    else:
        console.print(Text("\n") + _plain(section.title, "bold"))
        grid = Table.grid(padding=(0, 1))
        grid.add_column(style="cyan", overflow="fold", max_width=32)
        grid.add_column(overflow="fold")
        for row in shown:
            grid.add_row(*map(_plain, row))
        console.print(grid)
    if hidden := len(section.rows) - len(shown):
        console.print(_plain(t("Rows not shown here: {count}.", count=hidden), "dim"))
    for note in section.notes:
        console.print(_plain(note, "dim" if shown else ""))


def _cell(value: object) -> Text:
    if isinstance(value, Mark):
        return _plain(value.text, _COLOURS[value.tone])
    return _plain(shorten(" ".join(str(value).split()), _LONGEST_CELL))


def _plain(value: object, style: str = "") -> Text:
    return Text(printable(with_places(str(value))), style)
