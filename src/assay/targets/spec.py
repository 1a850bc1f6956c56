"""A candidate or a baseline as a suite describes it."""

from pathlib import Path

from msgspec import Struct

from assay.errors import InputError
from assay.files.shapes import Table
from assay.messages import t


class TargetSpec(Struct, frozen=True, omit_defaults=True):
    predictions: str | None = None
    column: str | None = None
    """The data set's own column that holds the answers."""
    columns: dict[str, str] = {}
    sheet: str | None = None
    generator: str | None = None
    """The id of the model that wrote the answers."""

    def validate(self) -> None:
        if (self.predictions is None) == (self.column is None):
            raise InputError(t("Give exactly one of 'predictions' and 'column'."))

    def table(self, folder: Path, dataset: Table) -> Table:
        """The saved predictions. In the data set's own file, they are joined by the data set's own id column."""
        columns = self.columns | ({"answer": self.column} if self.column else {})
        path = folder / self.predictions if self.predictions else dataset.path
        if path.resolve() != dataset.path.resolve() or self.sheet not in (None, dataset.sheet):
            return Table(path, columns, self.sheet)
        keys = {name: column for name, column in dataset.columns.items() if name in ("id", "input")}
        return Table(dataset.path, keys | columns, dataset.sheet)
