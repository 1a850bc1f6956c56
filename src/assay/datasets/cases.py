"""Reading cases with the rows that they came from, so that a command can write them back as they were."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from assay.files.column_names import names_of
from assay.files.dates import moment
from assay.files.shapes import CASE, RowReader, Table
from assay.files.tables import Row, column_key
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case
from assay.suite import Suite
from assay.suite.loading import SUITE_FILES
from assay.suite.sources import PathLike, suite_from

Source = str | os.PathLike[str] | Table
"""A file, or a `Table` that also names its sheet and columns."""

TIME_COLUMNS = names_of("created_at", in_log=True)


def paths_of(given: PathLike | Sequence[PathLike]) -> list[Path]:
    """List the given paths in sorted order, so that the order in which a shell lists them changes no draw."""
    return [Path(given)] if isinstance(given, str | os.PathLike) else sorted(set(map(Path, given)))


def suite_at(given: PathLike) -> tuple[Path, Suite | None]:
    """Return the folder that holds the ledger, and its suite if one is written yet."""
    path = Path(given)
    if path.is_dir() and not any((path / name).exists() for name in SUITE_FILES):
        return path, None
    suite = suite_from(path)
    return suite.folder, suite


@dataclass(frozen=True)
class Cases:
    """A file of cases that can be read many times. It yields each line number, the row as it stood, and its case."""

    table: Table
    unique: bool = False

    def __iter__(self) -> Iterator[tuple[int, Row, Case]]:
        table, reader = self.table, RowReader(CASE, self.table)
        expected = {*CASE.column_keys(), *CASE.borrowed_keys(), *map(column_key, table.columns.values())}
        lines: dict[str, int] = {}
        line = 0
        for line, row in table.read(expected):
            case = reader.read(row, line, whole=True)
            if self.unique and (first := lines.setdefault(case.id, line)) != line:
                problem = t("'{id}' is already on line {line}. Each row needs its own id.", id=case.id, line=first)
                raise InputError(problem, table.path, line)
            yield line, reader.as_shown(row), case
        if not line:
            raise InputError(t("The data set has no cases."), table.path)

    def time(self, case: Case, line: int) -> datetime | None:
        value = next(filter(None, map(case.get, TIME_COLUMNS)), None)
        try:
            return None if value is None else moment(value)
        except ValueError as error:
            problem = t("Column '{name}': {cause}", name="created_at", cause=error)
            raise InputError(problem, self.table.path, line) from None

    def with_field(self, row: Row, name: str, value: Any) -> Row:
        """Return the row with one field set, under the column name that the file already uses for it."""
        wanted = self.table.columns.get(name) or name
        return row | {next((column for column in row if column_key(column) == column_key(wanted)), wanted): value}


def read_cases(source: Source, suite: Suite | None = None, unique: bool = False) -> Cases:
    """Open a file of cases. A suite's own data set is read with the column names that the suite gives."""
    table = source if isinstance(source, Table) else Table(Path(source))
    if suite and suite.spec.dataset and (own := suite.table(suite.spec.dataset)).path.resolve() == table.path.resolve():
        table = own
    return Cases(table, unique)


def refuse_overwrite(out: Path, *sources: Path) -> None:
    """Raise an error if the output is one of the inputs."""
    if any(out.resolve() == source.resolve() for source in sources):
        raise InputError(t("This would overwrite its own input. Name another file."), out)
