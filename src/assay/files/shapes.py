"""Rows to records: column names, aliases and the type of each field."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from assay.errors import InputError, suggestion
from assay.files import cells
from assay.files.tables import Row, Rows, column_key, read_rows
from assay.messages import t
from assay.records.rows import Case, Origin, Passage, Prediction
from assay.text import normalise

R = TypeVar("R")
Convert = Callable[[Any], Any]
Layout = tuple[list[tuple[str, str, Convert]], list[tuple[str, str]]]
"""Each field as (column, field, converter), and each other column as (column, key)."""

_READABLE_ID_LENGTH = 40
_MAX_LAYOUTS = 1024
_TEXT = cells.text


@dataclass(frozen=True)
class Shape(Generic[R]):
    """How one kind of record is read. Columns that are not fields go to `extra` where the record has it."""

    build: Callable[..., R]
    fields: Mapping[str, Convert]
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    keeps_extra: bool = False
    keeps_input: bool = True
    """If not, the question is read only to stand in for a missing id."""

    def spellings(self, name: str) -> tuple[str, ...]:
        return (name, *self.aliases.get(name, ()))

    def by_field(self, columns: Mapping[str, str]) -> dict[str, str]:
        """A user's mapping of fields to columns, with `question` read as `input`, and so on."""
        fields = {
            alias: name for name, aliases in self.aliases.items() for alias in aliases if alias not in self.fields
        }
        return {fields.get(name, name): column for name, column in columns.items()}

    def column_keys(self) -> set[str]:
        return {spelling for name in self.fields for spelling in self.spellings(name)}


@dataclass(frozen=True)
class Table:
    """A file of rows. `columns` maps a field to its column; `ignored` columns belong to something else."""

    path: Path
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    ignored: frozenset[str] = frozenset()
    holds_answers: bool = False
    """Each case has its answers in its own row, so a question that is asked again needs no id to be joined by."""


def id_from_input(question: str) -> str:
    """Rows without ids are joined by their question, never by their position."""
    question = normalise(question)
    if len(question) <= _READABLE_ID_LENGTH:
        return question
    return f"{question[:24]}…{hashlib.blake2s(question.encode()).hexdigest()[:16]}"


def no_column(name: str, known: Iterable[str]) -> str:
    return t("No row has a column '{name}'. {hint}", name=name, hint=suggestion(column_key(name), known))


def _origin(value: Any) -> str:
    word = cells.comparable(value)
    if word not in get_args(Origin):
        raise ValueError(suggestion(word, get_args(Origin)))
    return word


def _error(value: Any) -> str | None:
    return cells.name(value) or None if value else None


_ID_ALIASES = {"id": ("case_id", "编号"), "input": ("question", "prompt", "问题")}

KEY: Shape[dict[str, str]] = Shape(dict, {"id": cells.name, "input": cells.text}, _ID_ALIASES)
"""What a row is known by."""

CASE = Shape(
    Case,
    {
        "id": cells.name,
        "input": cells.text,
        "group_id": cells.name,
        "category": cells.name,
        "slice": cells.names,
        "ground_truth": cells.text,
        "must_contain": cells.names,
        "should_refuse": cells.boolean,
        "contexts": cells.passages,
        "relevant": cells.grades,
        "expected_tool": cells.structured,
        "critical": cells.boolean,
        "sampling_probability": cells.probability,
        "origin": _origin,
        "created_at": cells.name,
        "conversation_id": cells.name,
    },
    {
        **_ID_ALIASES,
        "contexts": ("source", "材料", "证据"),
        "must_contain": ("必须包含",),
        "should_refuse": ("应拒答",),
        "category": ("类别", "分类"),
        "ground_truth": ("参考答案", "标准答案"),
    },
    required=("id",),
    keeps_extra=True,
)


PREDICTION = Shape(
    Prediction,
    {
        "id": cells.name,
        "input": cells.text,
        "answer": cells.text,
        "retrieved": cells.passages,
        "tool_calls": cells.structured,
        "latency_ms": cells.milliseconds,
        "usage": cells.usage,
        "error": _error,
        "first_token_ms": cells.milliseconds,
        "raw": cells.text,
        "earlier_turns": cells.messages,
        "input_digest": cells.name,
        "copy_of": cells.name,
    },
    {**_ID_ALIASES, "answer": ("output", "回答", "答案")},
    required=("id",),
    keeps_extra=True,
    keeps_input=False,
)

EVIDENCE = Shape(
    Passage,
    {"id": cells.name, "text": cells.text, "source": cells.name, "scope": cells.name, "effective_from": cells.name},
    required=("id", "text"),
)


class RowReader(Generic[R]):
    """Turns rows into records. Which column feeds which field is worked out once for each set of columns."""

    def __init__(self, shape: Shape[R], table: Table) -> None:
        self.shape, self.table = shape, table
        self.columns_seen: set[str] = set()
        self.fields_seen: set[str] = set()
        self._named = shape.by_field(table.columns)
        self._mapping = {name: column_key(column) for name, column in self._named.items()}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        for name in self._mapping.keys() - shape.fields.keys():
            problem = t("'{name}' is not a field. {hint}", name=name, hint=suggestion(name, shape.fields))
            raise InputError(problem, table.path)

    def __iter__(self) -> Iterator[tuple[int, R]]:
        for line, row in self._rows():
            yield line, self.read(row, line)
        for name, column in self._named.items():
            if self.columns_seen and name not in self.fields_seen:
                raise InputError(no_column(column, self.columns_seen), self.table.path)

    def _rows(self) -> Rows:
        return read_rows(self.table.path, self.shape.column_keys() | {*self._mapping.values()}, self.table.sheet)

    def read(self, row: Row, line: int | None = None) -> R:
        columns = tuple(row)
        fields, extras = self._layouts.get(columns) or self._lay_out(columns)
        values: dict[str, Any] = {}
        try:
            for column, name, convert in fields:
                if (cell := row[column]) is not None:
                    values[name] = cell if convert is _TEXT and type(cell) is str else convert(cell)
            if extras:
                extra = values.setdefault("extra", {})
                for column, key in extras:
                    if key == "extra" and type(row[column]) is dict:
                        extra |= cells.plain(row[column])
                    elif row[column] is not None:
                        extra[key] = cells.plain(row[column])
        except ValueError as error:
            raise InputError(t("Column '{name}': {cause}", name=column, cause=error), self.table.path, line) from None
        if not values.get("id") and values.get("input"):
            self._name_by_question(values, line)
        shape = self.shape
        if not shape.keeps_input:
            values.pop("input", None)
        if "conversation_id" in values and not values.get("group_id"):
            values["group_id"] = values["conversation_id"]
        for name in shape.required:
            if values.get(name, "") == "":
                raise InputError(self._lacking(name, columns), self.table.path, line)
        return shape.build(**values)

    def _name_by_question(self, values: dict[str, Any], line: int | None) -> None:
        values["id"] = question = id_from_input(values["input"])
        if self.table.holds_answers and line in self._asked_again:
            values["id"] = f"{question} ({self._asked_again[line]})"
            if "group_id" in self.shape.fields and "conversation_id" not in values:
                values.setdefault("group_id", question)

    @cached_property
    def _asked_again(self) -> dict[int, int]:
        """By line, a number from 2 for each further row with the same question.

        Rows are ranked by their content, the case before its answers, so that sorting the sheet changes no id.
        """
        own = {name: column for name, column in self._named.items() if name in KEY.fields}
        keys, of_case = RowReader(KEY, replace(self.table, columns=own, holds_answers=False)), CASE.column_keys()
        alike = defaultdict(list)
        for line, row in self._rows():
            case = {column: cell for column, cell in row.items() if column_key(column) in of_case}
            rank = b"".join(hashlib.blake2s(cells.text(part).encode()).digest() for part in (case, row))
            alike[keys.read(row, line).get("id")].append((rank, line))
        return {line: number for rows in alike.values() for number, (_, line) in enumerate(sorted(rows)[1:], 2)}

    def _lacking(self, name: str, columns: Iterable[str]) -> str:
        serving = [name, "input"] if name == "id" and "input" in self.shape.fields else [name]
        if known := [self._named.get(one, one) for one in serving if one in self.fields_seen]:
            return t("This row has no '{name}'. Fill it in, or delete the row.", name=known[0])
        return t(
            "This row has no '{name}'. Its filled columns are: {columns}. If one "
            "of them is meant, name it under 'columns' "
            "in the suite, or where the command has it with --column FIELD=NAME.",
            name=" / ".join(self._named.get(one, one) for one in serving),
            columns=", ".join(columns),
        )

    def _lay_out(self, columns: tuple[str, ...]) -> Layout:
        by_key = {column_key(column): column for column in columns}
        self.columns_seen |= by_key.keys()
        fields, taken = [], set(self._mapping.values())
        for name, convert in self.shape.fields.items():
            mapped = self._mapping.get(name)
            keys = [mapped] if mapped else [key for key in self.shape.spellings(name) if key not in taken]
            if key := next((key for key in keys if key in by_key), None):
                fields.append((by_key[key], name, convert))
                self.fields_seen.add(name)
                taken.add(key)
        left = sorted(by_key.keys() - taken - self.table.ignored) if self.shape.keeps_extra else []
        layout = fields, [(by_key[key], key) for key in left]
        if len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[columns] = layout
        return layout
