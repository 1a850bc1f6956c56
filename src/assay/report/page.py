"""The one way to render: a page of titled tables, and the template environment, which escapes by default."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote, urlencode

import msgspec
from markupsafe import Markup
from msgspec import Struct

from assay.gate.reasons import count_causes
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import language, t
from assay.records.report import Verdict
from assay.records.text import printable
from assay.records.text.figures import figure, listing, span
from assay.version import VERSION

if TYPE_CHECKING:
    import jinja2

_MARK_OF_A_PAGE = b"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


class Mark(Struct, frozen=True):
    """A word in the colour of a verdict, or muted."""

    text: str
    tone: Verdict | Literal["muted"]


class Link(str):
    """Text that leads to an address on a page, and is plain text anywhere else."""

    address: str

    def __new__(cls, text: str, address: str = "") -> "Link":
        link = super().__new__(cls, text)
        link.address = address
        return link


def address(**filters: object) -> str:
    """Write the address of a filter in the case view, such as `#metric=facts&status=regressed` or `#case=q1`."""
    given = {name: value for name, value in filters.items() if value}
    return "#" + urlencode(given, doseq=True, quote_via=quote)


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

    write_bytes(path, render("document.html", page=page).encode(), _MARK_OF_A_PAGE)


TEMPLATES = Path(__file__).parent / "templates"
_MARKDOWN_SPECIAL = lazy_pattern(r"[\\`*\[\]<>|~&!$]|(?<![^\W_])_|_(?![^\W_])")
_AUTOMATIC_LINK = lazy_pattern(r"[@#]|:(?=[/\w+-]+:|//)|(?<=www)\.|(?<=\bGH)-", re.I)


def markdown_text(value: object) -> str:
    """Escape text for a pull request, so that it makes no markup, link, emoji, issue reference or mention."""
    escaped = _MARKDOWN_SPECIAL.sub(r"\\\g<0>", " ".join(printable(str(value)).split()))
    return _AUTOMATIC_LINK.sub("\\g<0>\u2060", escaped)


def script_data(value: object) -> Markup:
    """Encode a value as JSON that cannot end the script element that holds it."""
    return Markup(msgspec.json.encode(value).decode().replace("<", "\\u003c"))


@cache
def environment(*folders: Path) -> "jinja2.Environment":
    """Return the template environment, which looks in `folders` and then among the shared templates."""
    import jinja2

    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, TEMPLATES]),
        bytecode_cache=jinja2.FileSystemBytecodeCache(pattern=f"assay-{VERSION}-%s.cache"),
        autoescape=jinja2.select_autoescape(["html", "xml"]),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    made.globals.update(
        t=t, language=language, figure=figure, span=span, listing=listing, count_causes=count_causes, asset=_asset
    )
    made.globals.update(address=address)
    made.filters.update(md=markdown_text, script_data=script_data, printable=printable)
    return made


def _asset(name: str) -> Markup:
    return Markup((TEMPLATES / name).read_text(encoding="utf-8"))


def render(template: str, *folders: Path, **values: Any) -> str:
    """Fill in a template in the current language."""
    return environment(*folders).get_template(template).render(values)
