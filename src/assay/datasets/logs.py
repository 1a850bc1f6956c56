"""Production logs as one stream of plain rows, whose columns have Assay's names."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from assay.files import cells
from assay.files.column_names import LOG_NAMES, ONLY_BESIDE, names_of
from assay.files.dates import moment
from assay.files.shapes import CASE, PREDICTION, no_column
from assay.files.tables import Row, column_key, read_rows
from assay.files.traces import request_logs
from assay.files.traces.reading import Traces
from assay.records.errors import InputError
from assay.records.messages import t

_SPELLINGS = {
    # In a log, `source` names a channel and not a passage, and a `reference` is seldom the right answer.
    name: tuple(key for key in names_of(name, in_log=True) if key != "source" and key not in ONLY_BESIDE)
    for name in (*PREDICTION.fields, *CASE.fields, *LOG_NAMES)
} | {"log_source": ("log_source", "source")}
_FIELD_MEANT = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_EXPECTED = _FIELD_MEANT.keys() | request_logs.MARKS
_MAX_LAYOUTS = 1024
_FOLLOWED = "\0followed"
"""The column in which the values at nested paths go with a span until its trace is assembled."""


class LogEntry(NamedTuple):
    """One row of a log, with the place where it stands."""

    path: Path
    line: int
    row: Row
    traced: bool = False
    """The row was assembled from the spans of a trace."""

    def error(self, column: str, cause: object) -> InputError:
        return InputError(t("Column '{name}': {cause}", name=column, cause=cause), self.path, self.line)

    def time(self) -> datetime | None:
        value = self.row.get("created_at")
        try:
            return None if value is None or value == "" else moment(value)
        except ValueError as error:
            raise self.error("created_at", error) from None

    def required_time(self) -> datetime:
        if (found := self.time()) is None:
            problem = t(
                "This row has no '{name}'. Its columns are: {columns}. Name the right one under 'columns'.",
                name="created_at",
                columns=", ".join(self.row),
            )
            raise InputError(problem, self.path, self.line)
        return found

    def name(self, column: str) -> str:
        value = self.row.get(column)
        try:
            return "" if value is None else cells.name(value)
        except ValueError as error:
            raise self.error(column, error) from None


class Log:
    """Log files that can be read many times. `columns` maps a field to its column, or to a path such as `meta.user`.

    Rows without a question are skipped, unless the log is read only for its signals. The requests in traces come
    after all other rows, since a trace may go on in any later file.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        columns: Mapping[str, str] | None = None,
        where: Mapping[str, Any] | None = None,
        questions: bool = True,
    ) -> None:
        self.paths, self._questions = paths, questions
        self._columns = {column_key(name): column for name, column in (columns or {}).items()}
        self._paths = {name: column.split(".") for name, column in self._columns.items() if "." in column}
        self._layouts: dict[tuple[str, ...], list[str]] = {}
        self.columns_seen: set[str] = set()
        self._where = {
            column: set(map(cells.comparable, wanted if isinstance(wanted, list) else [wanted]))
            for column, wanted in (where or {}).items()
        }
        self._traces = Traces(paths)
        self._gathered = False
        self._with_rows = set(paths)
        self.skipped = 0
        self.without_questions: set[Path] = set()
        """Files that have rows, and a question in none of them."""

    def key(self, column: str) -> str:
        """Return the name under which a column of the file is found in the rows."""
        key = column_key(column)
        mapped = next((name for name, own in self._columns.items() if column_key(own) == key), None)
        if mapped or key in self.columns_seen:
            return mapped or key
        return _FIELD_MEANT.get(key, key)

    def require(self, column: str) -> None:
        if column not in self.columns_seen:
            raise InputError(no_column(self._columns.get(column, column), self.columns_seen), self.paths[0])

    def tools(self) -> list[str]:
        """Name the tools that recorded the traces which have been read."""
        return [tool for tool, _ in self._traces.tools.most_common()]

    def missing_text(self) -> list[str]:
        """Return a message for each tool whose traces lack some questions or answers."""
        return self._traces.missing_text()

    def __iter__(self) -> Iterator[LogEntry]:
        self.skipped, asked, unasked = 0, set(), set()
        for entry in self._entries():
            if not entry.row or (self._questions and entry.row.get("input") in (None, "")):
                self.skipped += 1
                # A trace without a question, such as a health check, is no sign of a column with another name.
                if entry.row and not entry.traced:
                    unasked.add(entry.path)
                continue
            asked.add(entry.path)
            if not self._where or self._wanted(entry.row):
                yield entry
        self.without_questions = unasked - asked
        if self.columns_seen:
            for column in (*self._columns, *map(self.key, self._where)):
                self.require(column)

    def _entries(self) -> Iterator[LogEntry]:
        """Yield every row. Spans are gathered once, and a file that holds nothing else is not opened again."""
        expected = _EXPECTED | set(map(column_key, self._columns.values()))
        traces, with_rows = self._traces if self._gathered else Traces(self.paths), set()
        for number, path in enumerate(self.paths):
            for line, raw in read_rows(path, expected, growing=True) if path in self._with_rows else ():
                followed = self._followed(raw) if self._paths else None
                whole = traces.add(raw, number, line, followed and {_FOLLOWED: followed})
                for row in (raw,) if whole is None else whole:
                    with_rows.add(path)
                    row.pop(_FOLLOWED, None)
                    yield LogEntry(path, line, self._named(row, followed))
        self._traces, self._gathered, self._with_rows = traces, True, with_rows
        for path, line, traced, row in traces:
            followed = self._followed(row) | row.pop(_FOLLOWED, {})
            yield LogEntry(path, line, self._named(row, followed), traced)

    def _followed(self, raw: Row) -> Row:
        return {name: value for name, steps in self._paths.items() if (value := _follow(raw, steps)) is not None}

    def _named(self, row: Row, followed: Row | None) -> Row:
        columns = tuple(row)
        named = dict(zip(self._layouts.get(columns) or self._lay_out(columns), row.values(), strict=True))
        if followed:
            named |= followed
            self.columns_seen.update(followed)
        return named

    def _wanted(self, row: Row) -> bool:
        return all(cells.comparable(row.get(self.key(column), "")) in wanted for column, wanted in self._where.items())

    def _lay_out(self, columns: tuple[str, ...]) -> list[str]:
        keys = list(map(column_key, columns))
        renamed = {column_key(column): name for name, column in self._columns.items()}
        for name, spellings in _SPELLINGS.items():
            free = (key for key in spellings if key in keys and key not in renamed)
            if name not in self._columns and (key := next(free, None)):
                renamed[key] = name
        names = [renamed.get(key) or (f"log_{key}" if key in self._columns else key) for key in keys]
        self.columns_seen.update(names)
        if len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[columns] = names
        return names


def _follow(value: Any, steps: list[str]) -> Any:
    for step in steps:
        value = value.get(step) if isinstance(value, dict) else None
    return value
