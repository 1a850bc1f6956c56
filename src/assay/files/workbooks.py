"""A workbook's sheets as grids of cells."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from assay.files.cell_formats import CellFormats, column_number, xml_pieces
from assay.files.textfile import reading
from assay.records.errors import InputError, suggestion
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t

MAX_UNPACKED_BYTES = 2**30
MAX_EMPTY_CELLS = 2_000_000
_EMPTY_FOR_EACH_FILLED = 20
_FILLED_CELL = lazy_pattern(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Za-z]+)(\d{1,10})["'][^<>]*(?<!/)>\s*<(?!/)""")
_ODS_TAG = lazy_pattern(rb"<table:(table|table-row|(?:covered-)?table-cell)([\s/>][^<>]*)")
_ODS_REPEATS = lazy_pattern(rb'-repeated="(\d{1,10})"')


def read_sheets(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    """Read every sheet, or only the one named. A formula's error is its text, as it is in a CSV file.

    A number or a date that has a format is a `Formatted`.
    """
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with reading(path), path.open("rb") as file:
            if is_zipfile(file):
                _check_size(ZipFile(file), path)
            file.seek(0)
            if not (file.peek(1) and (book := CalamineWorkbook.from_filelike(file)).sheet_names):
                raise InputError(t("This file is empty."), path)
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(
                    t("No sheet '{name}'. {hint}", name=sheet, hint=suggestion(sheet, book.sheet_names)), path
                )
            merges = path.suffix.lower() != ".ods"
            names = book.sheet_names if sheet is None else [sheet]
            formats = CellFormats(file)
            sheets = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in names)
            return {one.name: _grid(one, merges, formats) for one in sheets}
    except (CalamineError, BadZipFile, zlib.error, EOFError, ParseError, RuntimeError) as error:
        raise InputError(t("Cannot read this workbook: {cause}.", cause=error), path) from error


def is_blank(cell: Any) -> bool:
    """Say whether a cell holds nothing, or only spaces."""
    return cell is None or (type(cell) is str and (not cell or cell.isspace()))


def _grid(sheet: Any, merges: bool, formats: CellFormats) -> list[list[Any]]:
    from python_calamine import CellError

    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    grid = [[cell.value if type(cell) is CellError else cell for cell in row] for row in rows]
    formats.mark(sheet.name, grid)
    # A cell that is merged down several rows, as a category or a group often is, belongs to each of them.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if merges else ():
        for row in grid[top + 1 : bottom + 1]:
            if column < len(row) and not all(map(is_blank, row)):
                row[column] = grid[top][column]
    return grid


def _check_size(archive: ZipFile, path: Path) -> None:
    """The library takes memory for the whole rectangle around a sheet's cells, so that is measured first."""
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(t("This file is over the limit of {size} MB.", size=MAX_UNPACKED_BYTES // 2**20), path)
    spare = MAX_EMPTY_CELLS
    for name in archive.namelist():
        if not name.lower().endswith(".xml"):
            continue
        with archive.open(name) as part:
            for rows, columns, filled in _ods_extents(part) if name == "content.xml" else [_xlsx_extent(part)]:
                spare -= max(rows * columns - _EMPTY_FOR_EACH_FILLED * filled, 0)
                if spare < 0:
                    from xlsxwriter.utility import xl_col_to_name

                    problem = t(
                        "A sheet reaches row {row} and column {column}, and is nearly empty. "
                        "Delete the stray cells far from its table, or save the table as CSV.",
                        row=rows,
                        column=xl_col_to_name(columns - 1),
                    )
                    raise InputError(problem, path)


def _xlsx_extent(part: IO[bytes]) -> tuple[int, int, int]:
    rows, filled, letters = 0, 0, set[bytes]()
    for piece in xml_pieces(part):
        if found := _FILLED_CELL.findall(piece):
            columns, numbers = zip(*found, strict=True)
            rows, filled = max(rows, *map(int, set(numbers))), filled + len(found)
            letters.update(columns)
    return rows, max(map(column_number, letters), default=0), filled


def _ods_extents(part: IO[bytes]) -> Iterator[tuple[int, int, int]]:
    row = column = rows = columns = filled = 0
    for piece in xml_pieces(part):
        for tag, attributes in _ODS_TAG.findall(piece):
            repeats = _ODS_REPEATS.search(attributes)
            count = int(repeats[1]) if repeats else 1
            if tag == b"table":
                yield rows, columns, filled
                row = column = rows = columns = filled = 0
            elif tag == b"table-row":
                row, column = row + count, 0
            else:
                column += count
                if b"value-type=" in attributes:
                    rows, columns, filled = row, max(columns, column), filled + 1
    yield rows, columns, filled
