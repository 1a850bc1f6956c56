"""Options that several `assay data` commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.options import pairs

if TYPE_CHECKING:
    from assay.files.shapes import Table

File = Annotated[Path, typer.Argument(metavar="FILE", help="JSONL, JSON, CSV, TSV, Excel or Parquet.")]
Suite = Annotated[Path, typer.Option(help="The suite, or the folder, that holds the ledger.")]
Columns = Annotated[list[str] | None, typer.Option("--column", metavar="FIELD=COLUMN", help="Where a field is.")]


def table_at(file: Path, columns: list[str] | None, sheet: str | None) -> "Table":
    from assay.files.shapes import Table

    return Table(file, pairs(columns), sheet)
