"""The one table reader: any supported file to a stream of numbered rows."""

import csv
import datetime
import gzip
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TextIO

import msgspec

from assay.errors import InputError, import_extra, suggestion
from assay.files.textfile import open_text, read_text, reading
from assay.messages import t
from assay.text import fold

Row = dict[str, Any]
Rows = Iterator[tuple[int, Row]]
_Grid = Iterator[tuple[int, list[Any]]]

MAX_ROW_CHARACTERS = 16 * 2**20
MAX_JSON_ARRAY_BYTES = 512 * 2**20
FORMULA = re.compile(r"'*\s*[=+\-@＝＋－＠]")
"""Text that a spreadsheet would compute, unless an apostrophe stands before it."""
_HEADER_SEARCH_ROWS = 30
_SUMMARY_TITLE = re.compile(
    r"\s*(?:Totals?|Grand [Tt]otal|TOTALS?|Sum|Average|Mean|[合总總小][计計]|汇总|平均[值分]?)[\s:：]*"
)
_SUMMARY_FIGURE = re.compile(r"\s*共?\W?\d[\d.,]*\s?(?:%|[^\W\d]{0,10})\s*|\W+|#[A-Z/0]+[!?]?")
_SEPARATORS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_JSON_LINES = (".jsonl", ".ndjson", ".log")
_SUFFIXES = (*_JSON_LINES, ".json", ".csv", ".tsv", ".txt", ".parquet", *_WORKBOOKS)


# A number keeps its spelling until its column is known, so the id 1e5 does not become 100000.0.
class TypedFloat(float):
    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> "TypedFloat":
        number = super().__new__(cls, text)
        number.text = text
        return number


_decode = msgspec.json.Decoder(float_hook=TypedFloat).decode


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """The one spelling of a column name: `Case ID`, `case-id` and `caseId` are all `case_id`."""
    return re.sub(r"[\s\-]+", "_", fold(re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name)))


def read_rows(
    path: Path, expected: Collection[str] = (), sheet: str | None = None, growing: bool = False, blanks: bool = False
) -> Rows:
    """Yield (line, row). `expected` column keys help to find a header below a title.

    A sheet's blank cells are left out, or with `blanks` are None. A `growing` file is a log, whose last line may be
    half written.
    """
    suffix = path.suffix.lower()
    if suffix == ".gz" and (inner := Path(path.stem).suffix.lower()) in (*_JSON_LINES, ".csv", ".tsv"):
        suffix = inner
    if suffix in _JSON_LINES:
        return _json_lines(path, growing)
    if suffix == ".json":
        return _json_document(path)
    if suffix in (".csv", ".tsv", ".txt"):
        return _under_header(_delimited(path, expected), path, expected, blanks)
    if suffix in _WORKBOOKS:
        return _under_header(_workbook(path, expected, sheet), path, expected, blanks)
    if suffix == ".parquet":
        return _parquet(path)
    raise InputError(t("Unknown kind of file. {hint}", hint=suggestion(suffix, _SUFFIXES)), path)


def holds_only_rows(path: Path) -> bool:
    """Say whether `read_rows` gives all that a file holds: it has no second sheet, title, total or unnamed column."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOKS:
        grid: Iterable[list[Any]] = chain.from_iterable(_sheets(path, None).values())
    elif suffix in (".csv", ".tsv"):
        grid = (cells for _, cells in _delimited(path, ()))
    else:
        return suffix != ".json" or read_text(path, MAX_JSON_ARRAY_BYTES).lstrip().startswith("[")
    filled = sum(not _blank(cell) for cells in grid for cell in cells)
    header, read = 0, 0
    for _, row in read_rows(path, blanks=True):
        header, read = len(row), read + sum(cell is not None for cell in row.values())
    return filled == header + read


@contextmanager
def _unzipped(path: Path) -> Iterator[TextIO]:
    try:
        with reading(path), gzip.open(path, "rt", encoding="utf-8-sig") as file:
            yield file
    except (EOFError, zlib.error) as error:
        raise InputError(t("Cannot read this file: {cause}.", cause=error), path) from error


def text_lines(path: Path) -> Iterator[str]:
    with _unzipped(path) if path.suffix.lower() == ".gz" else open_text(path) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS), ""), 1):
            if len(line) == MAX_ROW_CHARACTERS:
                raise InputError(t("A row is over the limit of {size} MB.", size=len(line) // 2**20), path, number)
            yield line


def _table_lines(path: Path) -> Iterator[str]:
    """A table that was pasted from a chat still has its code fence, which becomes two blank lines."""
    lines = text_lines(path)
    if not (first := next(lines, "\n")).startswith("```"):
        return chain([first], lines)
    return chain(
        "\n", (line if after or line.strip() != "```" else "\n" for line, after in pairwise(chain(lines, [""])))
    )


def _json_lines(path: Path, growing: bool = False) -> Rows:
    for number, line in enumerate(_table_lines(path), 1):
        if line.isspace():
            continue
        if number == 1 and line.lstrip().startswith("[") and path.suffix.lower() != ".gz":
            yield from _json_document(path)
            return
        try:
            value = _parse_json(line, path, number)
        except InputError:
            if growing and not line.endswith("\n"):
                return
            raise
        yield number, _as_row(value, path, number)


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return _decode(text)
    except (msgspec.DecodeError, RecursionError):
        pass
    import json

    # Python's own writer emits NaN, which only its own reader accepts; that reader also names the line of a fault.
    try:
        parsed = json.loads(text, parse_float=TypedFloat, parse_constant=lambda _: None, strict=False)
        json.dumps(parsed, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        line = first_line + text.rstrip().count("\n", 0, error.pos)
        raise InputError(t("Not valid JSON: {cause}.", cause=error.msg), path, line) from None
    except (RecursionError, ValueError):
        raise InputError(t("This JSON is nested too deeply or holds a broken character."), path, first_line) from None
    return parsed


def _as_row(value: Any, path: Path, line: int) -> Row:
    if type(value) is not dict:
        raise InputError(t("Each row must be a JSON object."), path, line)
    return value


def _json_document(path: Path) -> Rows:
    """An array of rows, an object around one such array, or JSON lines. Array rows are numbered from 1."""
    text = read_text(path, MAX_JSON_ARRAY_BYTES)
    if re.match(r"\s*\{.*\}\s*\n\s*\{", text):
        yield from _json_lines(path)
        return
    document = _parse_json(text, path, 1)
    if isinstance(document, dict):
        arrays = [value for value in document.values() if isinstance(value, list) and value and type(value[0]) is dict]
        document = arrays[0] if len(arrays) == 1 and "id" not in document else [document]
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
        yield number, _as_row(value, path, number)


def _header_fit(cells: Iterable[Any], expected: Collection[str]) -> tuple[int, int]:
    names = [column_key(cell) for cell in cells if isinstance(cell, str) and 0 < len(cell.strip()) < 200]
    return len({name for name in names if name in expected}), len(names)


def _best_fit(rows: Iterable[list[Any]], expected: Collection[str]) -> tuple[int, int]:
    return max((_header_fit(row, expected) for row in islice(rows, _HEADER_SEARCH_ROWS)), default=(-1, 0))


def _delimited(path: Path, expected: Collection[str]) -> _Grid:
    csv.field_size_limit(MAX_ROW_CHARACTERS)
    lines = _table_lines(path)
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


def _under_header(grid: _Grid, path: Path, expected: Collection[str], blanks: bool) -> Rows:
    head = list(islice(grid, _HEADER_SEARCH_ROWS))
    if not head:
        return
    start = max(range(len(head)), key=lambda index: _header_fit(head[index][1], expected))
    header_line, header = head[start]
    names = ["" if cell is None else str(cell).strip() for cell in header]
    if twice := [key for key, count in Counter(column_key(name) for name in names if name).items() if count > 1]:
        raise InputError(t("The column '{name}' appears twice.", name=twice[0]), path, header_line)
    unfilled = dict.fromkeys(filter(None, names))
    # A row that looks like a total is data after all if it fills every column, or if data follows it.
    held: list[tuple[int, Row]] = []
    for line, cells in chain(head[start + 1 :], grid):
        if len(cells) > len(names) and any(cell not in ("", None) for cell in cells[len(names) :]):
            raise InputError(
                t("This row has more cells than the header. Quote text that holds the separator."), path, line
            )
        row = {name: cell for name, cell in zip(names, cells, strict=False) if name and not _blank(cell)}
        if not row or cells == header:
            continue
        numbered = line, unfilled | row if blanks else row
        if len(row) < len(unfilled) and _sums_up(cells):
            held.append(numbered)
            continue
        while held:
            yield held.pop(0)
        yield numbered


def _sums_up(cells: list[Any]) -> bool:
    """Whether a row holds a word such as Total or 合计, and after it only figures."""
    filled = filter(None, cells)
    if type(title := next(filled, None)) is not str or not _SUMMARY_TITLE.fullmatch(title):
        return False
    return all(_SUMMARY_FIGURE.fullmatch(str(cell)) for cell in filled)


def _blank(cell: Any) -> bool:
    return cell is None or (type(cell) is str and (not cell or cell.isspace()))


def sheet_to_read(path: Path, expected: Collection[str], sheet: str | None) -> str | None:
    """None unless the file is a workbook."""
    if path.suffix.lower() not in _WORKBOOKS:
        return None
    # Nobody has named the columns yet, so even a sheet with no known column may be the one.
    return _choose_sheet(_sheets(path, sheet), path, expected, least_known=0)


def _workbook(path: Path, expected: Collection[str], sheet: str | None) -> _Grid:
    grids = _sheets(path, sheet)
    chosen = grids[_choose_sheet(grids, path, expected)]
    return ((line, [_plain(cell) for cell in row]) for line, row in enumerate(chosen, 1))


def _sheets(path: Path, sheet: str | None) -> dict[str, list[list[Any]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with reading(path), path.open("rb") as file:
            if not (file.peek(1) and (book := CalamineWorkbook.from_filelike(file)).sheet_names):
                raise InputError(t("This file is empty."), path)
            if sheet is not None and sheet not in book.sheet_names:
                raise InputError(
                    t("No sheet '{name}'. {hint}", name=sheet, hint=suggestion(sheet, book.sheet_names)), path
                )
            merges = path.suffix.lower() != ".ods"
            names = book.sheet_names if sheet is None else [sheet]
            return {name: _unmerged(book.get_sheet_by_name(name, load_merged_cells=merges)) for name in names}
    except CalamineError as error:
        raise InputError(t("Cannot read this workbook: {cause}.", cause=error), path) from error


def _choose_sheet(
    grids: Mapping[str, list[list[Any]]], path: Path, expected: Collection[str], least_known: int = 1
) -> str:
    """The sheet with most known columns, unless another has half as many, or some and more rows."""
    fits = {name: _best_fit(grid, expected)[0] for name, grid in grids.items()}
    sizes = {name: sum(len(row) - row.count("") > 1 for row in grid) for name, grid in grids.items()}
    best = max(grids, key=lambda name: (fits[name], sizes[name]))
    longer = [name for name in grids if sizes[name] > sizes[best] and fits[name] >= least_known]
    rivals = [name for name in grids if name in (best, *longer) or 2 * fits[name] >= max(fits[best], 0)]
    if len(rivals) > 1:
        problem = t(
            "Several sheets could hold the rows: {names}. Name one ('sheet', --sheet), or save it by itself.",
            names=", ".join(t("'{name}' (rows: {count})", name=name, count=max(sizes[name] - 1, 0)) for name in rivals),
        )
        raise InputError(problem, path)
    return best


def _unmerged(sheet: Any) -> list[list[Any]]:
    """A cell that is merged down several rows, as a category or a group often is, belongs to each of them."""
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in grid[top + 1 : bottom + 1]:
            if column < len(row) and not all(map(_blank, row)):
                row[column] = grid[top][column]
    return grid


def _plain(cell: Any) -> Any:
    """A cell as JSON would hold it. A spreadsheet keeps whole numbers as floats."""
    if type(cell) is float and cell.is_integer():
        return int(cell)
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else cell


def _parquet(path: Path) -> Rows:
    parquet_file: Callable[[Any], Any] = import_extra("pyarrow.parquet", "parquet").ParquetFile
    try:
        with reading(path), path.open("rb") as file:
            rows = chain.from_iterable(batch.to_pylist() for batch in parquet_file(file).iter_batches(4096))
            for number, row in enumerate(rows, 1):
                yield number, {name: _plain(cell) for name, cell in row.items() if cell is not None}
    except ValueError as error:
        raise InputError(t("Cannot read this Parquet file: {cause}", cause=error), path) from error
