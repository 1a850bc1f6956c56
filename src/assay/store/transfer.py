"""A whole store as a folder of plain JSONL, one file for each table. This is also the way between the databases."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, structs
from sqlalchemy import Connection, LargeBinary, Table, func, select
from sqlalchemy.exc import IntegrityError

from assay.files.spool import file_digest
from assay.files.textfile import reading
from assay.records.errors import InputError
from assay.records.messages import t
from assay.store.database import Store
from assay.store.engines import revisions
from assay.store.tables import metadata

CONTENTS = "store.json"
_OLDEST_REVISION = "0004"
"""Later migrations only add tables, so an export of this revision or a later one fits the present schema."""


class Contents(Struct, frozen=True):
    revision: str
    digests: dict[str, str]


def export_store(store: Store, folder: Path) -> dict[str, int]:
    """Write a store to an empty folder, and return the number of rows in each table.

    The export is one consistent snapshot, even of a store that is in use. For example:

        with assay.Store(".assay/store.db") as store:
            assay.export_store(store, Path("backup"))
    """
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(t("Export needs a new or empty folder."), folder)
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    counts, digests = {}, {}
    with store.snapshot() as connection:
        for table in metadata.sorted_tables:
            query = select(table).order_by(*table.primary_key).execution_options(yield_per=_rows_at_once(table))
            counts[table.name], kind = 0, _row_type(table)
            with _file(folder, table).open("wb") as file:
                for row in connection.execute(query):
                    file.write(msgspec.json.encode(kind(*row)) + b"\n")
                    counts[table.name] += 1
            digests[table.name] = file_digest(_file(folder, table))
    # Written last, so that an export that broke off cannot be imported.
    (folder / CONTENTS).write_bytes(msgspec.json.encode(Contents(revisions()[-1], digests)))
    return counts


def import_store(store: Store, folder: Path) -> dict[str, int]:
    """Fill an empty store from an export, in one transaction, and return the number of rows in each table.

    with assay.Store("restored.db") as store:
        assay.import_store(store, Path("backup"))
    """
    tables = metadata.sorted_tables
    exported = _exported_tables(folder, tables)
    with store.writing(exclusive=True) as connection:
        if any(connection.execute(select(table).limit(1)).first() for table in tables):
            raise InputError(t("Import needs an empty store, and this one holds data."))
        return {table.name: _import_table(connection, table, _file(folder, table)) for table in exported}


def _exported_tables(folder: Path, tables: list[Table]) -> list[Table]:
    try:
        with reading(folder / CONTENTS):
            contents = msgspec.json.decode((folder / CONTENTS).read_bytes(), type=Contents)
    except msgspec.DecodeError as error:
        raise InputError(str(error), folder / CONTENTS) from error
    if contents.revision not in revisions() or contents.revision < _OLDEST_REVISION:
        raise InputError(t("Another version of Assay made this export. Import it with that version."), folder)
    if contents.revision != revisions()[-1]:
        tables = [table for table in tables if table.name in contents.digests or _file(folder, table).exists()]
    for table in tables:
        with reading(path := _file(folder, table)):
            if file_digest(path) != contents.digests.get(table.name):
                raise InputError(t("This file was changed after the export."), path)
    return tables


def _import_table(connection: Connection, table: Table, path: Path) -> int:
    rows, count = _read_rows(table, path), 0
    while batch := list(islice(rows, _rows_at_once(table))):
        try:
            connection.execute(table.insert(), batch)
        except IntegrityError as error:
            raise InputError(str(error.orig), path) from error
        count += len(batch)
    if count and connection.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
        # Rows that bring their own numbers do not advance the sequence.
        sequence = func.pg_get_serial_sequence(table.name, serial.name)
        connection.execute(select(func.setval(sequence, func.max(serial))))
    return count


def _read_rows(table: Table, path: Path) -> Iterator[dict[str, Any]]:
    decode = msgspec.json.Decoder(_row_type(table)).decode
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield structs.asdict(decode(line))
            except msgspec.DecodeError as error:
                raise InputError(str(error), path, number) from error


def _row_type(table: Table) -> type[Struct]:
    """Binary columns travel as base64."""
    fields = [(str(column.name), bytes if isinstance(column.type, LargeBinary) else Any) for column in table.columns]
    return msgspec.defstruct(table.name, fields, forbid_unknown_fields=True)


def _rows_at_once(table: Table) -> int:
    return 4 if any(isinstance(column.type, LargeBinary) for column in table.columns) else 1000


def _file(folder: Path, table: Table) -> Path:
    return folder / f"{table.name}.jsonl"
