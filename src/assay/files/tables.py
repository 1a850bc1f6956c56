"""Reading any supported file as a stream of numbered rows, without the totals and notes at the foot of a sheet."""

import csv
import datetime
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from assay.files.cell_formats import Formatted
from assay.files.column_names import split_note
from assay.files.json_rows import (
    FENCE,
    MAX_JSON_ARRAY_BYTES,
    MAX_ROW_CHARACTERS,
    json_blocks,
    json_document,
    row_too_long,
)
from assay.files.json_rows import Row as Row
from assay.files.json_rows import Rows as Rows
from assay.files.margins import is_title, joined_header, told_apart, without_foot
from assay.files.spelling import column_key as column_key
from assay.files.textfile import open_text, read_text, reading
from assay.files.workbooks import is_blank, read_sheets
from assay.records.errors import InputError, import_extra, suggestion
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t

_Grid = Iterator[tuple[int, list[Any]]]

FORMULA = lazy_pattern(r"'*\s*[=+\-@＝＋－＠]")
"""Text that a spreadsheet would compute, unless an apostrophe stands before it."""
_HEADER_SEARCH_ROWS = 30
_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".log")
_SUFFIXES = (*_JSON_LINES, ".json", ".csv", ".tsv", ".txt", ".parquet", *_WORKBOOKS)


class FormattedRow(dict[str, Any]):
    """A workbook's row of stored values, with the cells that the sheet shows in a format of their own."""

    formatted: dict[str, Formatted]

    def as_shown(self, columns: Iterable[str]) -> "FormattedRow":
        """Return the row with these columns as a person sees them, such as `85%` for 0.85."""
        row = FormattedRow(self)
        row.formatted = self.formatted
        for name in columns:
            if name in self.formatted and (text := self.formatted[name].text()):
                row[name] = text
        return row


def read_rows(
    path: Path,
    expected: Collection[str] = (),
    sheet: str | None = None,
    growing: bool = False,
    blanks: bool = False,
    encoding: str | None = None,
    notes: set[int] | None = None,
) -> Rows:
    """Yield (line, row). `expected` column keys help to find a header below a title.

    A sheet's blank cells are left out, or with `blanks` are None. A `growing` file is a log, whose last line may be
    half written. The lines that are left out as notes, signatures or headings are added to `notes`.
    """
    suffix = _suffix_of(path)
    if suffix in _JSON_LINES:
        return chain.from_iterable(json_blocks(path, encoding, growing))
    if suffix == ".json":
        return json_document(path, encoding, growing)
    if suffix in (".csv", ".tsv", ".txt"):
        return _under_header(_delimited(path, expected, encoding), path, expected, blanks, notes)
    if suffix in _WORKBOOKS:
        grid = _workbook(path, expected, sheet)
        return _under_header(_stored_values(grid), path, expected, blanks, notes, grid)
    if suffix == ".parquet":
        return _parquet(path)
    raise InputError(t("Unknown kind of file. {hint}", hint=suggestion(suffix, _SUFFIXES)), path)


def _suffix_of(path: Path) -> str:
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    return inner if suffix == ".gz" and inner in (*_JSON_LINES, ".csv", ".tsv") else suffix


def is_json_lines(path: Path) -> bool:
    """Say whether a file is named as JSON lines."""
    return _suffix_of(path) in _JSON_LINES


def holds_only_rows(path: Path) -> bool:
    """Say whether `read_rows` gives all that a file holds: it has no second sheet, title, total or unnamed column."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        grid: Iterable[list[Any]] = chain.from_iterable(read_sheets(path, None).values())
    elif suffix in (".csv", ".tsv"):
        grid = (cells for _, cells in _delimited(path, (), None))
    else:
        return suffix != ".json" or read_text(path, MAX_JSON_ARRAY_BYTES).lstrip().startswith("[")
    filled = sum(not is_blank(cell) for cells in grid for cell in cells)
    header, read = 0, 0
    for _, row in read_rows(path, blanks=True):
        header, read = len(row), read + sum(cell is not None for cell in row.values())
    return filled == header + read


def is_sheet(path: Path) -> bool:
    """Say whether a file is of a kind that people fill in with a spreadsheet."""
    return path.suffix.lower() in (*_WORKBOOKS, ".csv", ".tsv")


def is_text(path: Path) -> bool:
    """Say whether a file of rows is text, and so has an encoding."""
    return path.suffix.lower() not in (*_WORKBOOKS, ".parquet")


def text_lines(path: Path, encoding: str | None = None) -> Iterator[str]:
    """Yield a text file's lines, and refuse one that is over the limit for a row."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS), ""), 1):
            if len(line) == MAX_ROW_CHARACTERS:
                raise row_too_long(path, number)
            yield line


def _table_lines(path: Path, encoding: str | None) -> Iterator[str]:
    """Yield a table's lines. The code fence around a table that was pasted from a chat becomes two blank lines."""
    lines = text_lines(path, encoding)
    if not (first := next(lines, "\n")).startswith(FENCE):
        return chain([first], lines)
    return chain(
        "\n", (line if after or line.strip() != FENCE else "\n" for line, after in pairwise(chain(lines, [""])))
    )


def _header_fit(cells: Iterable[Any], expected: Collection[str]) -> tuple[int, int]:
    names = [cell for cell in cells if isinstance(cell, str) and 0 < len(cell.strip()) < 200]
    keys = {column_key(name) if column_key(name) in expected else split_note(name)[0] for name in names}
    return sum(key in expected for key in keys), len(names)


def _best_fit(rows: Iterable[list[Any]], expected: Collection[str]) -> tuple[int, int]:
    return max((_header_fit(row, expected) for row in islice(rows, _HEADER_SEARCH_ROWS)), default=(-1, 0))


def _delimited(path: Path, expected: Collection[str], encoding: str | None) -> _Grid:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    lines = _table_lines(path, encoding)
    head = list(islice(lines, _HEADER_SEARCH_ROWS))
    separator = max(_SEPARATORS, key=lambda mark: _best_fit(csv.reader(head, delimiter=mark), expected))
    reader = csv.reader(chain(head, lines), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(t("A quotation mark in this row is not closed, or stands in mid-cell."), path, line) from None


def _under_header(
    grid: _Grid,
    path: Path,
    expected: Collection[str],
    blanks: bool,
    notes: set[int] | None,
    sheet: Sequence[list[Any]] = (),
) -> Rows:
    """`sheet` has the same cells as `grid`, with their formats, if the rows are a workbook's."""
    head = list(islice(grid, _HEADER_SEARCH_ROWS))
    if not head:
        return
    start = max(range(len(head)), key=lambda index: _header_fit(head[index][1], expected))
    line_of_header, header = head[start]
    names = ["" if cell is None else str(cell).strip() for cell in header]
    header_rows = [header]
    for top in range(max(start - 1, 0), min(start + 1, len(head) - 1)):
        if joined := joined_header(head[top][1], head[top + 1][1], expected):
            start, names, header_rows = top + 1, joined, [head[top][1], head[top + 1][1]]
            break
    names = told_apart(names, head[start - 1][1] if start else [])
    if twice := [key for key, count in Counter(column_key(name) for name in names if name).items() if count > 1]:
        raise InputError(t("The column '{name}' appears twice.", name=twice[0]), path, line_of_header)
    unfilled = dict.fromkeys(filter(None, names))

    def filled_rows() -> Rows:
        for line, cells in chain(head[start + 1 :], grid):
            if len(cells) > len(names) and any(cell not in ("", None) for cell in cells[len(names) :]):
                problem = t("This row has more cells than the header. Quote text that holds the separator.")
                raise InputError(problem, path, line)
            row = {name: cell for name, cell in zip(names, cells, strict=False) if name and not is_blank(cell)}
            if cells not in header_rows:
                # A total's title often stands in a first column that has no name.
                if row and not names[0] and is_title(cells[0]):
                    row = {"": cells[0]} | row
                yield line, row

    for line, row in without_foot(filled_rows(), list(unfilled), path, set() if notes is None else notes):
        row.pop("", None)
        if blanks:
            row = unfilled | row
        if sheet and Formatted in map(type, sheet[line - 1]):
            row = FormattedRow(row)
            cells = zip(names, sheet[line - 1], strict=False)
            row.formatted = {name: cell for name, cell in cells if type(cell) is Formatted}
        yield line, row


def header_line(
    path: Path, column: str, expected: Collection[str], sheet: str | None, encoding: str | None
) -> int | None:
    """Find the line at which a sheet's header names a column. Other kinds of file have no such line."""
    if path.suffix.lower() in _WORKBOOKS:
        grid = _stored_values(_workbook(path, expected, sheet))
    elif path.suffix.lower() in (".csv", ".tsv", ".txt") and path.is_file():
        grid = _delimited(path, expected, encoding)
    else:
        return None
    head = islice(grid, _HEADER_SEARCH_ROWS)
    return next((line for line, cells in head if column in (str(cell).strip() for cell in cells)), None)


def sheets_to_read(path: Path, expected: Collection[str], sheet: str | None) -> dict[str, int]:
    """Name the sheets that could hold a workbook's rows, each with its size. Any other file has none."""
    if path.suffix.lower() not in _WORKBOOKS:
        return {}
    # Nobody has named the columns yet, so even a sheet with no known column may be the one.
    return _likely_sheets(read_sheets(path, sheet), expected, least_known=0)


def several_sheets(sizes: Mapping[str, int]) -> str:
    """Return the message for a workbook in which several sheets could hold the rows."""
    return t(
        "Several sheets could hold the rows: {names}. Name one ('sheet', --sheet), or save it by itself.",
        names=", ".join(t("'{name}' (rows: {count})", name=name, count=size) for name, size in sizes.items()),
    )


def _workbook(path: Path, expected: Collection[str], sheet: str | None) -> list[list[Any]]:
    grids = read_sheets(path, sheet)
    likely = _likely_sheets(grids, expected)
    if len(likely) > 1:
        raise InputError(several_sheets(likely), path)
    return grids[next(iter(likely))]


def _stored_values(grid: list[list[Any]]) -> _Grid:
    for line, row in enumerate(grid, 1):
        yield line, [plain_cell(cell.value if type(cell) is Formatted else cell) for cell in row]


def _likely_sheets(
    grids: Mapping[str, list[list[Any]]], expected: Collection[str], least_known: int = 1
) -> dict[str, int]:
    """Find the sheet with the most known columns, and any other that has half as many, or has some and is longer."""
    fits = {name: _best_fit(grid, expected)[0] for name, grid in grids.items()}
    sizes = {name: max(sum(len(row) - row.count("") > 1 for row in grid) - 1, 0) for name, grid in grids.items()}
    # A sheet of instructions has neither a known column nor a table.
    tables = [name for name in grids if fits[name] > 0 or sizes[name]] or list(grids)
    best = max(tables, key=lambda name: (fits[name], sizes[name]))
    longer = [name for name in tables if sizes[name] > sizes[best] and fits[name] >= least_known]
    return {name: sizes[name] for name in tables if name in (best, *longer) or 2 * fits[name] >= max(fits[best], 0)}


def plain_cell(cell: Any) -> Any:
    """Return a cell as JSON would hold it. A spreadsheet keeps whole numbers as floats."""
    if type(cell) is float and cell.is_integer():
        return int(cell)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) and cell == cell else cell


def _parquet(path: Path) -> Rows:
    parquet_file: Callable[[Any], Any] = import_extra("pyarrow.parquet", "parquet").ParquetFile
    try:
        with reading(path), path.open("rb") as file:
            rows = chain.from_iterable(batch.to_pylist() for batch in parquet_file(file).iter_batches(4096))
            for number, row in enumerate(rows, 1):
                yield number, {name: plain_cell(cell) for name, cell in row.items() if cell is not None}
    except ValueError as error:
        raise InputError(t("Cannot read this Parquet file: {cause}", cause=error), path) from error
