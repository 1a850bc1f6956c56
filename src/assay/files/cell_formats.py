"""Finding how a workbook shows its numbers and dates, which python-calamine does not tell."""

import io
import posixpath
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from assay.files.number_formats import BUILT_IN, formatted
from assay.records.lazy_patterns import lazy_pattern

Show = Callable[[Any], str | None]
_Found = Iterator[tuple[int, int, Show]]

_STYLED_CELL = lazy_pattern(
    rb"""<(?:\w+:)?c(?=[^<>]*?\ss=["'](\d{1,9})["'])[^<>]*?\sr=["']([A-Z]{1,3})(\d{1,10})["'][^<>]*(?<!/)>"""
)
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}%s"
_FIRST_CUSTOM_FORMAT = 164


class Formatted(NamedTuple):
    """A cell's value, and the function that writes it as the sheet shows it."""

    value: Any
    show: Show

    def text(self) -> str | None:
        """Return what the sheet shows, or None if its format is not understood."""
        return self.show(self.value)


def xml_pieces(part: IO[bytes]) -> Iterator[bytes]:
    """Cut a sheet's XML only before a row or a cell, so that no tag is cut."""
    rest = b""
    for chunk in iter(partial(part.read, 2**20), b""):
        rest += chunk
        end = max(rest.rfind(b"<c "), rest.rfind(b"<table:"), rest.rfind(b":c ") - 16)
        end = end if end > 0 else len(rest)
        yield rest[:end]
        rest = rest[end:]
    yield rest


def column_number(letters: bytes) -> int:
    """Turn a column's letters into its number, counted from 1."""
    return sum((letter - 64) * 26**at for at, letter in enumerate(letters.upper()[::-1][:6]))


class CellFormats:
    """The formats in one workbook's file. Nothing is read until a sheet with numbers or dates asks for it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file

    def mark(self, sheet: str, grid: list[list[Any]]) -> None:
        """Replace each number or date of a sheet that has a format with a `Formatted`."""
        kinds = (str, bool)
        cells = {(y, x) for y, row in enumerate(grid) for x, cell in enumerate(row) if type(cell) not in kinds}
        if not cells:
            return
        if not is_zipfile(self._file):
            found = self._in_xls(sheet, cells)
        elif "content.xml" in self._archive.namelist():
            found = self._in_ods(sheet, len(grid), len(grid[0]))
        else:
            found = self._in_xlsx(sheet)
        for row, column, show in found:
            if (row, column) in cells:
                cells.remove((row, column))
                grid[row][column] = Formatted(grid[row][column], show)

    @cached_property
    def _archive(self) -> ZipFile:
        return ZipFile(self._file)

    def _member(self, name: str) -> str | None:
        return next((one for one in self._archive.namelist() if one.replace("\\", "/").lower() == name.lower()), None)

    def _tree(self, name: str) -> ElementTree.Element:
        member = self._member(name)
        return ElementTree.fromstring(self._archive.read(member).lstrip() if member else b"<absent/>")

    @cached_property
    def _xlsx_styles(self) -> dict[int, Show]:
        styles, book = self._tree("xl/styles.xml"), self._tree("xl/workbook.xml")
        from_1904 = any(one.get("date1904") in ("1", "true") for one in book.iterfind("{*}workbookPr"))
        codes = {str(number): code for number, code in BUILT_IN.items()}
        for one in styles.iterfind("{*}numFmts/{*}numFmt"):
            codes[one.get("numFmtId", "")] = one.get("formatCode", "")
        used = (codes.get(one.get("numFmtId", "0"), "General") for one in styles.iterfind("{*}cellXfs/{*}xf"))
        return {at: partial(formatted, code=code, from_1904=from_1904) for at, code in enumerate(used) if _shapes(code)}

    @cached_property
    def _xlsx_sheets(self) -> dict[str, str | None]:
        targets = {one.get("Id"): one.get("Target", "") for one in self._tree("xl/_rels/workbook.xml.rels")}
        found = {}
        for sheet in self._tree("xl/workbook.xml").iterfind("{*}sheets/{*}sheet"):
            target = targets.get(next((value for key, value in sheet.items() if key.endswith("}id")), ""), "")
            found[sheet.get("name", "")] = self._member(posixpath.join("/xl", target)[1:]) or self._member(target)
        return found

    def _in_xlsx(self, sheet: str) -> _Found:
        if not (self._xlsx_styles and (member := self._xlsx_sheets.get(sheet))):
            return
        with self._archive.open(member) as part:
            for piece in xml_pieces(part):
                for style, letters, row in _STYLED_CELL.findall(piece):
                    if show := self._xlsx_styles.get(int(style)):
                        yield int(row) - 1, column_number(letters) - 1, show

    @cached_property
    def _xls(self) -> Any:
        import xlrd

        self._file.seek(0)
        settings = dict.fromkeys(("formatting_info", "on_demand", "ragged_rows", "ignore_workbook_corruption"), True)
        return xlrd.open_workbook(file_contents=self._file.read(), logfile=io.StringIO(), **settings)

    def _in_xls(self, sheet: str, cells: set[tuple[int, int]]) -> _Found:
        try:
            book = self._xls
            table = book.sheet_by_name(sheet)
            keys = {cell: book.xf_list[table.cell_xf_index(*cell)].format_key for cell in cells}
            codes = {key: book.format_map[key].format_str for key in {*keys.values()} if key >= _FIRST_CUSTOM_FORMAT}
        except Exception as error:
            # On a damaged file, xlrd raises errors of many kinds.
            raise RuntimeError(error) from error
        for (row, column), key in keys.items():
            if _shapes(code := codes.get(key) or BUILT_IN.get(key, "General")):
                yield row, column, partial(formatted, code=code, from_1904=bool(book.datemode))

    @cached_property
    def _ods_tables(self) -> dict[str | None, ElementTree.Element]:
        tables = self._tree("content.xml").iter(_ODS % ("table", "table"))
        return {table.get(_ODS % ("table", "name")): table for table in tables}

    def _in_ods(self, sheet: str, height: int, width: int) -> _Found:
        """This kind of file keeps the text that it shows beside each value."""
        top = 0
        for row in self._ods_tables[sheet].iter(_ODS % ("table", "table-row")) if sheet in self._ods_tables else ():
            bottom, left = top + int(row.get(_ODS % ("table", "number-rows-repeated"), 1)), 0
            for cell in row:
                right = left + int(cell.get(_ODS % ("table", "number-columns-repeated"), 1))
                text = "".join(word for part in cell.iterfind("{*}p") for word in part.itertext()).strip()
                if text.strip("#") and cell.get(_ODS % ("office", "value-type")) not in ("string", None):
                    show = partial(_saved_text, text)
                    for y in range(top, min(bottom, height)):
                        yield from ((y, x, show) for x in range(left, min(right, width)))
                left = right
            top = bottom


def _saved_text(text: str, value: Any) -> str:
    return text


def _shapes(code: str) -> bool:
    """Say whether a format changes how a number is written."""
    return code.lower() not in ("general", "@", "")
