"""Options that several `assay data` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.errors import InputError
from assay.messages import t

if TYPE_CHECKING:
    from assay.files.shapes import Table

File = Annotated[Path, typer.Argument(metavar="FILE", help="JSONL, JSON, CSV, TSV, Excel or Parquet.")]
Suite = Annotated[Path, typer.Option(help="The suite, or the folder, that holds the ledger.")]
Columns = Annotated[list[str] | None, typer.Option("--column", metavar="FIELD=COLUMN", help="Where a field is.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]


def pairs(given: list[str] | None) -> dict[str, str]:
    for item in given or ():
        if "=" not in item[1:]:
            raise InputError(t("Write this as NAME=VALUE, not '{text}'.", text=item))
    return dict(item.split("=", 1) for item in given or ())


def table_at(file: Path, columns: list[str] | None, sheet: str | None) -> "Table":
    from assay.files.shapes import Table

    return Table(file, pairs(columns), sheet)
