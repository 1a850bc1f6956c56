"""Production logs as one stream of plain rows, whose columns have Assay's names."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from assay.datasets.cases import TIME_COLUMNS
from assay.datasets.chats import CHAT_COLUMNS, SPAN_COLUMNS, from_chat, from_spans
from assay.files import cells
from assay.files.dates import moment
from assay.files.shapes import CASE, PREDICTION, no_column
from assay.files.tables import Row, column_key, read_rows
from assay.records.errors import InputError
from assay.records.messages import t

_SPELLINGS = {name: shape.spellings(name) for shape in (PREDICTION, CASE) for name in shape.fields} | {
    "id": (*CASE.spellings("id"), "request_id", "message_id"),
    "input": (*CASE.spellings("input"), "query", "user_message", "request"),
    "answer": (*PREDICTION.spellings("answer"), "response", "completion", "reply"),
    # In a log, `source` names a channel and not a passage.
    "contexts": tuple(spelling for spelling in CASE.spellings("contexts") if spelling != "source"),
    "log_source": ("log_source", "source"),
    "created_at": TIME_COLUMNS,
    "conversation_id": ("conversation_id", "session_id", "session", "thread_id", "会话"),
    "user": ("user", "user_id", "用户"),
    "handoff": ("handoff", "hand_off", "escalated", "转人工"),
    "retry": ("retry", "retried", "重试"),
    "thumbs": ("thumbs", "thumb", "feedback", "反馈"),
    "variant": ("variant", "arm", "version", "版本"),
}
_FIELD_MEANT = {spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings}
_EXPECTED = _FIELD_MEANT.keys() | CHAT_COLUMNS
_MAX_LAYOUTS = 1024


class LogEntry(NamedTuple):
    """One row of a log, with the place where it stands."""

    path: Path
    line: int
    row: Row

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

    Rows without a question are skipped, unless the log is read only for its signals.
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

    def __iter__(self) -> Iterator[LogEntry]:
        self.skipped = 0
        for path in self.paths:
            asked, skipped_before = False, self.skipped
            for entry in self._entries(path):
                if self._questions and entry.row.get("input") in (None, ""):
                    self.skipped += 1
                    continue
                asked = True
                if not self._where or self._wanted(entry.row):
                    yield entry
            if not asked and self.skipped > skipped_before:
                self.without_questions.add(path)
        if self.columns_seen:
            for column in (*self._columns, *map(self.key, self._where)):
                self.require(column)

    def _entries(self, path: Path) -> Iterator[LogEntry]:
        expected = _EXPECTED | set(map(column_key, self._columns.values()))
        for line, raw in read_rows(path, expected, growing=True):
            for row in self._plain(raw, path, line):
                columns = tuple(row)
                named = dict(zip(self._layouts.get(columns) or self._lay_out(columns), row.values(), strict=True))
                for name, steps in self._paths.items():
                    if (value := _follow(raw, steps)) is not None:
                        named[name] = value
                        self.columns_seen.add(name)
                yield LogEntry(path, line, named)

    def _wanted(self, row: Row) -> bool:
        return all(cells.comparable(row.get(self.key(column), "")) in wanted for column, wanted in self._where.items())

    def _plain(self, raw: Row, path: Path, line: int) -> Sequence[Row]:
        try:
            if not SPAN_COLUMNS.isdisjoint(raw):
                return list(from_spans(raw))
            return (raw,) if CHAT_COLUMNS.isdisjoint(raw) else (from_chat(raw),)
        except (ValueError, RecursionError) as error:
            raise InputError(t("Cannot read this row: {cause}", cause=error), path, line) from None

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
