"""Writing files. A file appears whole or not at all, and no cell ever becomes a formula.

No command overwrites what it cannot make again: `write_rows` and `write_bytes` refuse to. Only files that Assay
keeps for itself, under names that it chose, go through `replacing` directly.
"""

import csv
import filecmp
import os
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import msgspec

from assay.files.json_rows import TypedFloat
from assay.files.tables import FORMULA, Row, column_key, holds_only_rows, read_rows
from assay.files.textfile import os_cause
from assay.records.errors import InputError, import_extra, suggestion
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t

Kinds = dict[str, set[type]]
"""Each column, with the types that its cells have."""
Menus = Mapping[str, Sequence[str]]
"""The options that one row offers, by column."""

MAX_SHEET_ROWS = 1_048_575
MAX_SHEET_CELL = 32_767
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx", ".parquet")
_EXACT_IN_A_SHEET = 10**15
_PARQUET_BATCH = 4096
# Excel keeps a list as one quoted text of at most 255 characters, with commas between its options.
_MENU = lazy_pattern(r"\w[\w ,.-]{0,254}")


def _as_json(value: Any) -> Any:
    return msgspec.Raw(value.text) if type(value) is TypedFloat else str(value)


_encode = msgspec.json.Encoder(enc_hook=_as_json).encode


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a scratch file that takes the place of `path`, whatever that holds, if the block ends well."""
    scratch = path.with_name(f".{path.stem}.{secrets.token_hex(4)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch(mode=path.stat().st_mode & 0o777 if path.exists() else 0o666)
        yield scratch
        os.replace(scratch, path)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(t("Cannot write this file: {cause}.", cause=os_cause(error)), path) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def check_writable(path: Path) -> None:
    """Refuse a path whose suffix names no format that rows can be written in."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(t("Unknown kind of file. {hint}", hint=suggestion(path.suffix, _SUFFIXES)), path)


def write_bytes(path: Path, content: bytes, mark: bytes | None = None) -> None:
    """Write a file, unless another with different content is there.

    `mark` is a piece of text that every file of this kind holds, such as a page's generator tag. A file that holds it
    is an earlier output, and is replaced.
    """
    with replacing(path) as scratch:
        scratch.write_bytes(content)
        if _differs(path, scratch) and not (mark and mark in path.read_bytes()):
            raise _would_lose(path)


def write_rows(
    path: Path,
    rows: Iterable[Mapping[str, Any]],
    columns: Sequence[str] = (),
    *,
    can_remake: Callable[[Row], bool] | None = None,
    menus: Sequence[Menus] = (),
) -> int:
    """Write rows in the format that the suffix names, and count them. `rows` may still be reading from `path`.

    In a table, `columns` come first even where no row has them, and a list or object is JSON text. In a workbook, each
    row gets the drop-down lists that `menus` holds at its place.

    A file that is already there is replaced only if nothing is lost. That holds when it is a sheet like this one
    whose blank `columns` nobody has filled, or when each of its rows is part of a new row or passes `can_remake`.
    """
    check_writable(path)
    with replacing(path) as scratch:
        count = _write(scratch, rows, columns, path, menus)
        if _differs(path, scratch):
            _refuse_loss(path, scratch, columns, can_remake)
    return count


def _differs(path: Path, scratch: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0 and not filecmp.cmp(path, scratch, shallow=False)


def _would_lose(path: Path, line: int | None = None) -> InputError:
    problem = t("Writing here would lose what this file holds. Name another file, or move this one away first.")
    return InputError(problem, path, line)


def _refuse_loss(path: Path, scratch: Path, columns: Sequence[str], can_remake: Callable[[Row], bool] | None) -> None:
    keys = set(map(column_key, columns))
    # For each set of filled columns, the line of each old row by the hash of its cells.
    lost: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
    old_columns, new_filled = set[str](), set[str]()
    try:
        if not holds_only_rows(path):
            raise _would_lose(path)
        for line, row in read_rows(path, keys, blanks=True):
            old_columns.update(map(column_key, row))
            if not (can_remake and can_remake({name: cell for name, cell in row.items() if cell is not None})):
                filled = _filled(row)
                lost[tuple(filled)].setdefault(hash(tuple(filled.values())), line)
    except InputError:
        raise _would_lose(path) from None
    for _, row in read_rows(scratch, keys):
        filled = _filled(row)
        new_filled.update(filled)
        for names, lines in lost.items():
            lines.pop(hash(tuple(map(filled.get, names))), None)
    to_fill = keys - new_filled
    if (
        to_fill
        and to_fill <= old_columns
        and all(keys.issuperset(names) and to_fill.isdisjoint(names) for names in lost)
    ):
        return
    if first := min((line for lines in lost.values() for line in lines.values()), default=None):
        raise _would_lose(path, first)


def _filled(row: Row) -> dict[str, str]:
    return {column_key(name): text for name, cell in row.items() if (text := _text(cell))}


def _write(
    scratch: Path, rows: Iterable[Mapping[str, Any]], columns: Sequence[str], path: Path, menus: Sequence[Menus]
) -> int:
    suffix = path.suffix.lower()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json(scratch, rows, array=suffix == ".json")
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        kinds: Kinds = {column: set() for column in columns}
        count = 0
        for row in rows:
            for column, cell in row.items():
                seen = kinds.setdefault(column, set())
                if cell is not None:
                    seen.add(float if isinstance(cell, float) else type(cell))
            spool.write(_encode(row) + b"\n")
            count += 1
        spool.seek(0)
        spooled = map(msgspec.json.Decoder(float_hook=TypedFloat).decode, spool)
        if suffix == ".parquet":
            _parquet(scratch, spooled, kinds)
        elif suffix == ".xlsx":
            _workbook(scratch, spooled, list(kinds), path, menus)
        else:
            _delimited(scratch, spooled, list(kinds), "\t" if suffix == ".tsv" else ",")
        return count


def _json(path: Path, rows: Iterable[Mapping[str, Any]], array: bool) -> int:
    count = 0
    with path.open("wb") as file:
        file.write(b"[" * array)
        for count, row in enumerate(rows, 1):
            file.write((b",\n" if count > 1 else b"\n") + _encode(row) if array else _encode(row) + b"\n")
        file.write(b"\n]\n" * array)
    return count


def _text(cell: Any) -> str:
    return cell if isinstance(cell, str) else "" if cell is None else _encode(cell).decode()


def _inert(cell: Any) -> str:
    """Put an apostrophe before text that a spreadsheet would compute. The reader takes it off again."""
    return "'" + cell if isinstance(cell, str) and FORMULA.match(cell) else _text(cell)


def _delimited(path: Path, rows: Iterable[Row], columns: list[str], separator: str) -> None:
    # Excel needs the byte-order mark to see UTF-8. Quotes keep a cell whole where the separator is guessed wrongly.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_inert, columns))
        writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)


def _workbook(scratch: Path, rows: Iterable[Row], columns: list[str], path: Path, menus: Sequence[Menus]) -> None:
    from xlsxwriter import Workbook

    with Workbook(str(scratch), {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        heading, body = book.add_format({"bold": True}), book.add_format({"text_wrap": True, "valign": "top"})
        sheet.freeze_panes(1, 0)
        widths = [len(column) for column in columns]
        for at, column in enumerate(columns):
            sheet.write_string(0, at, column, heading)
        for line, row in enumerate(rows, 1):
            for at, cell in enumerate(map(row.get, columns)):
                text = _text(cell)
                if line > MAX_SHEET_ROWS or len(text) > MAX_SHEET_CELL:
                    problem = t(
                        "Excel holds at most {rows} rows, and {characters} characters in a cell. Use CSV or JSONL.",
                        rows=MAX_SHEET_ROWS,
                        characters=MAX_SHEET_CELL,
                    )
                    raise InputError(problem, path, line + 1)
                widths[at] = max(widths[at], len(text[:60].encode()))
                if isinstance(cell, bool):
                    sheet.write_boolean(line, at, cell, body)
                elif isinstance(cell, int | float) and abs(cell) < _EXACT_IN_A_SHEET:
                    sheet.write_number(line, at, float(cell), body)
                elif text:
                    sheet.write_string(line, at, text, body)
        for at, width in enumerate(widths):
            sheet.set_column(at, at, min(max(width + 2, 12), 60))
        for at, column in enumerate(columns):
            first = 1
            for options, alike in groupby(tuple(row.get(column, ())) for row in menus):
                last = first + len(list(alike)) - 1
                if _MENU.fullmatch(",".join(options)) and not any("," in option for option in options):
                    # Other spellings are read too, so the list only offers, and refuses nothing.
                    menu = {"validate": "list", "source": list(options), "show_error": False}
                    sheet.data_validation(first, at, last, at, menu)
                first = last + 1


def _parquet(path: Path, rows: Iterator[Row], kinds: Kinds) -> None:
    arrow, parquet = import_extra("pyarrow", "parquet"), import_extra("pyarrow.parquet", "parquet")
    native: list[tuple[set[type], Any]] = [
        ({bool}, arrow.bool_()),
        ({int}, arrow.int64()),
        ({int, float}, arrow.float64()),
    ]
    types = {
        column: next((kind for held, kind in native if seen and seen <= held), arrow.string())
        for column, seen in kinds.items()
    }
    texts = {column for column, kind in types.items() if kind == arrow.string()}
    schema = arrow.schema(types.items())
    with parquet.ParquetWriter(path, schema) as writer:
        while batch := list(islice(rows, _PARQUET_BATCH)):
            for row in batch:
                row |= {column: _text(row[column]) for column in texts if row.get(column) is not None}
            try:
                writer.write_table(arrow.Table.from_pylist(batch, schema))
            except (OverflowError, ValueError) as error:
                raise InputError(t("Parquet cannot hold one of these numbers. Use CSV or JSONL.")) from error
