"""Making records of rows: the names of columns, their aliases, and the type of each field."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar, get_args

from assay.files import cells
from assay.files.column_names import BORROWED_NAMES, ONLY_BESIDE, OWN_NAMES, split_note
from assay.files.json_rows import json_blocks
from assay.files.memory import plain_rows
from assay.files.spelling import is_near, letters
from assay.files.spool import chunks
from assay.files.tables import FormattedRow, Row, Rows, column_key, header_line, is_json_lines, is_sheet, read_rows
from assay.records.errors import InputError, suggestion
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.rows import Case, Origin, Passage, Prediction
from assay.records.text import normalise

R = TypeVar("R")
Convert = Callable[[Any], Any]
Layout = tuple[list[tuple[str, str, Convert]], list[tuple[str, str]], list[tuple[str, str]]]
"""Each field as (column, field, converter), each other column as (column, key), each near miss as (column, field)."""

FOREIGN = "metadata_"
"""An importer puts this before another tool's column that is not Assay's field of that name."""
_READABLE_ID_LENGTH = 40
_MAX_LAYOUTS = 1024
_TEXT = cells.text
_READ_AS_SHOWN = ("input", "ground_truth", "must_contain", "contexts", "answer", "text")
"""The fields that take a workbook's number or date as the sheet shows it. The others keep its value."""
_NESTS = ("metadata", "meta", "extra")
_RANKS = ("priority", "severity", "importance", "tags", "tag", "优先级", "严重程度", "重要性", "标签")
_CRITICAL = lazy_pattern(r"""(?:^|[,;|，；、"'])\s*(critical|关键|關鍵)\s*(?:$|[,;|，；、"'])""", re.IGNORECASE)
_AROUND_A_YES_OR_NO = lazy_pattern(r"^(?:is|是否)|(?:yn|yesno|truefalse|tf|01|10|是否|flag|吗)$")


class NearMissError(InputError):
    """A column is not read, and looks as if it should be. `mapping` is the likely entry for `columns`."""

    mapping: tuple[str, str]


@dataclass(frozen=True)
class Shape(Generic[R]):
    """How one kind of record is read. Columns that are not fields go to `extra` where the record has it."""

    build: Callable[..., R]
    fields: Mapping[str, Convert]
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    keeps_extra: bool = False
    keeps_input: bool = True
    """When this is false, the question is read only to stand in for a missing id."""
    borrows: bool = False
    """Whether a field that a file lacks is also looked for under other tools' names."""
    guarded: Mapping[str, str] = field(default_factory=dict)
    """Fields whose absence would go unnoticed, each with a pattern for the letters of other names that people give it.

    A column that has such a name, or misspells the field's own, is refused. Every yes-or-no field is guarded.
    """

    def spellings(self, name: str) -> tuple[str, ...]:
        return (name, *self.aliases.get(name, ()))

    def by_field(self, columns: Mapping[str, str]) -> dict[str, str]:
        """Return a user's mapping of fields to columns, with aliases such as `question` changed to their fields."""
        fields = {alias: name for name in self.fields for alias in self.spellings(name) if alias not in self.fields}
        return {fields.get(name, name): column for name, column in columns.items()}

    def column_keys(self) -> set[str]:
        return {spelling for name in self.fields for spelling in self.spellings(name)}

    def borrowed_keys(self) -> set[str]:
        """Return the names under which other tools keep this shape's fields."""
        return {key for name in self.fields if self.borrows for key in BORROWED_NAMES.get(name, ())}

    def near_miss(self, key: str) -> str | None:
        """Give the guarded field that a column which is no field seems to be meant for."""
        for name in () if key.startswith(FOREIGN) else (*self.guarded, *self.yes_or_no):
            pattern, plain = self.guarded.get(name), re.sub(r"\(.*\)", "", key)
            if pattern and re.fullmatch(pattern, letters(plain)):
                return name
            if any(is_near(plain, spelling) for spelling in self.spellings(name)):
                return name
        return None

    @cached_property
    def yes_or_no(self) -> list[str]:
        """List the fields that hold a yes or a no."""
        return [name for name, convert in self.fields.items() if convert is cells.boolean]


@dataclass(frozen=True)
class Table:
    """Rows in a file or in memory. `columns` maps a field to its column, or to "" for none.

    The `ignored` columns belong to another kind of record that shares the rows.
    """

    path: Path
    columns: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    encoding: str | None = None
    ignored: frozenset[str] = frozenset()
    holds_answers: bool = False
    """Each case has its answers in its own row, so a question that is asked again needs no id to be joined by."""
    used: frozenset[str] = frozenset()
    """The columns that the suite names. None of them is taken for a misspelt field."""
    rows: Sequence[Row] | None = field(default=None, repr=False, compare=False)
    """Rows in memory. With these, `path` is only a label for messages, such as `<cases>`."""

    @classmethod
    def of(cls, source: Any, name: str, columns: Mapping[str, str] | None = None, sheet: str | None = None) -> "Table":
        """Make a table of a path, or of dicts, records or a DataFrame, which messages then call `<name>`."""
        if isinstance(source, Table):
            return source
        if isinstance(source, str | PathLike):
            return cls(Path(source), columns or {}, sheet)
        label = Path(f"<{name}>")
        return cls(label, columns or {}, rows=plain_rows(source, label))

    def read(self, expected: Collection[str] = (), blanks: bool = False, notes: set[int] | None = None) -> Rows:
        """Yield each row with its line, or with its number from 1. The arguments are those of `read_rows`."""
        if self.rows is not None:
            return enumerate(self.rows, 1)
        return read_rows(self.path, expected, self.sheet, blanks=blanks, encoding=self.encoding, notes=notes)


def id_from_input(question: str) -> str:
    """Make an id from a question, since rows without ids are joined by question and never by position."""
    question = normalise(question)
    if len(question) <= _READABLE_ID_LENGTH:
        return question
    return f"{question[:24]}…{hashlib.blake2s(question.encode()).hexdigest()[:16]}"


def no_column(name: str, known: Iterable[str], of_answers: bool = False) -> str:
    """Return the message for a column that no row has, with the nearest known name.

    A column of answers gets every name instead, because the nearest one is often the other side's.
    """
    hint = t("Known: {names}.", names=", ".join(sorted(known))) if of_answers else suggestion(column_key(name), known)
    return t("No row has a column '{name}'. {hint}", name=name, hint=hint)


def _plain_name(key: str) -> str:
    return _AROUND_A_YES_OR_NO.sub("", letters(key))


def _origin(value: Any) -> str:
    word = cells.comparable(value)
    if word not in get_args(Origin):
        raise ValueError(suggestion(word, get_args(Origin)))
    return word


def _text_only(value: Any) -> str | None:
    """A `response` that is an object is an API's whole reply, and must not be scored as the answer."""
    return None if isinstance(value, dict | list) else cells.answer(value)


def _error(value: Any) -> str | None:
    return cells.name(value) or None if value else None


KEY: Shape[dict[str, str]] = Shape(dict, {"id": cells.name, "input": cells.text}, OWN_NAMES, borrows=True)
"""The shape that reads only the id and the question of a row."""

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
    OWN_NAMES,
    borrows=True,
    required=("id",),
    keeps_extra=True,
    guarded={
        "critical": r"(?!non|not).*(?:critical|关键|關鍵|必过|必须通过).*"
        r"|(?:is|是否)?(?:crit|crucial|blocker|mustpass|重要)",
        "should_refuse": r".*(?:(?:should|must|expect|need).*(?:refus|reject|declin)|拒[答绝絕]).*"
        r"|(?:is)?(?:refuse|refusal(?:expected|required|case)?)",
        "must_contain": r"(?:must|should)(?:contain|include)s?|必含|必须包括|必須包含",
        "group_id": r"group|分组|分组id|组id",
        **dict.fromkeys(("category", "slice", "ground_truth", "relevant", "conversation_id"), ""),
        # Checks and targets read these among the other columns.
        **dict.fromkeys(("expected_state", "history"), ""),
        "expected_tool": r"expected(?:tool|function)calls?",
    },
)


PREDICTION = Shape(
    Prediction,
    {
        "id": cells.name,
        "input": cells.text,
        "answer": cells.answer,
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
        "error_phrase": cells.worded,
    },
    OWN_NAMES,
    borrows=True,
    required=("id",),
    keeps_extra=True,
    keeps_input=False,
    guarded={
        "error": r"(?:is|has)?(?:err|error|exception)(?:message|msg|text)?|报错|错误|错误信息",
        "retrieved": r"retriev(?:ed|al)(?:context|doc|document|chunk|passage|result)?s?(?:ids?)?|检索结果|召回结果",
        "tool_calls": r"tools(?:called|used)|tooluses?|functioncalls?|工具调用",
    },
)

EVIDENCE = Shape(
    Passage,
    {"id": cells.name, "text": cells.text, "source": cells.name, "scope": cells.name, "effective_from": cells.name},
    required=("id", "text"),
    guarded={
        "source": r"来源",
        "scope": r"(?:适用)?范围",
        "effective_from": r"effective(?:date|at|since)?|validfrom|生效(?:日期|时间)",
    },
)


class RowReader(Generic[R]):
    """Turns rows into records. Which column feeds which field is worked out once for each set of columns."""

    def __init__(self, shape: Shape[R], table: Table, beside: "RowReader[Any] | None" = None) -> None:
        """`beside` is a reader of another kind of record, whose rows this one is given."""
        self.shape, self.table, self._beside = shape, table, beside
        self.columns_seen: set[str] = set()
        self.columns_read: set[str] = set()
        self.fields_seen: set[str] = set()
        self.note_lines: set[int] = set()
        """The lines of a sheet that were left out as notes, signatures or headings."""
        self._is_sheet = is_sheet(table.path)
        self._named = shape.by_field(table.columns)
        self._mapping = {name: column_key(column) for name, column in self._named.items()}
        self._layouts: dict[tuple[str, ...], Layout] = {}
        for name in self._mapping.keys() - shape.fields.keys() - shape.guarded.keys():
            problem = t("'{name}' is not a field. {hint}", name=name, hint=suggestion(name, shape.fields))
            raise InputError(problem, table.path)

    def __iter__(self) -> Iterator[tuple[int, R]]:
        for line, row in self.rows():
            yield line, self.read(row, line, True)
        self.check_named_columns()

    def check_named_columns(self) -> None:
        """Once every row has been read, refuse a column that the user named and no row had."""
        for name, column in self._named.items():
            if column and self.columns_seen and name not in self.fields_seen:
                raise InputError(no_column(column, self.columns_seen, of_answers=name == "answer"), self.table.path)

    def blocks(self) -> Iterator[Iterable[tuple[int, Row]]]:
        """Yield the rows in blocks. Where the format allows, a block that is skipped is never parsed."""
        table = self.table
        lazy = table.rows is None and is_json_lines(table.path)
        return json_blocks(table.path, table.encoding) if lazy else chunks(self.rows())

    def rows(self) -> Rows:
        """Yield each of the table's rows with its line."""
        return self.table.read(self._expected, notes=self.note_lines)

    @cached_property
    def _expected(self) -> set[str]:
        return self.shape.column_keys() | self.shape.borrowed_keys() | {*self._mapping.values()}

    @cached_property
    def _noted(self) -> dict[str, str]:
        """Choose the column of each field that the file names only once, and with a note, as in `Category (main)`."""
        if self.table.rows is None and not self.table.path.is_file():
            return {}
        # A blank `category (new)` still makes `category (old)` doubtful.
        headers = set(chain.from_iterable(row for _, row in self.table.read(self._expected, blanks=True)))
        bare = {column_key(header): split_note(header)[0] for header in headers}
        # No part of a prediction is read this way, since `answer (expected)` would pass for what the product said.
        names = self.shape.guarded.keys() & CASE.guarded.keys()
        # Where rows have ids already, a new id or question would part them from their stored answers.
        if bare.keys().isdisjoint((*self.shape.spellings("id"), self._mapping.get("id"))):
            names.add("input")
        named, noted = {*self._mapping.values(), *self.table.used, *self.table.ignored}, {}
        for name in names:
            known = (*self.shape.spellings(name), *BORROWED_NAMES.get(name, ()))
            keys = [key for key in bare if bare[key] in known]
            if len(keys) == 1 and keys[0] not in named:
                noted[name] = keys[0]
        return noted

    @cached_property
    def _all_columns(self) -> set[str]:
        if self._beside:
            return self._beside._all_columns
        return set(map(column_key, set(chain.from_iterable(row for _, row in self.rows()))))

    @cached_property
    def _borrowed(self) -> dict[str, str]:
        """Choose the borrowed column of each field from the whole file, since one row may only lack its own."""
        if self.table.rows is None and not self.table.path.is_file():
            return {}
        present = self._all_columns
        free = {key for key in present - {*self._mapping.values()} if ONLY_BESIDE.get(key, key) in present}
        lacking = (name for name in self.shape.fields if present.isdisjoint(self.shape.spellings(name)))
        return {name: key for name in lacking for key in reversed(BORROWED_NAMES.get(name, ())) if key in free}

    def as_shown(self, row: Row) -> Row:
        """Return a row whose text fields hold a workbook's numbers and dates as the sheet shows them."""
        if type(row) is not FormattedRow:
            return row
        fields = (self._layouts.get(tuple(row)) or self._lay_out(tuple(row)))[0]
        return row.as_shown(column for column, name, _ in fields if name in _READ_AS_SHOWN)

    def read(self, row: Row, line: int | None = None, whole: bool = False, known_id: str = "") -> R:
        """Make a record of one row. A `whole` row is from a file made for Assay, so a near miss in it is refused.

        `known_id` is the id that another reader has already found for this row.
        """
        columns = tuple(row)
        fields, extras, near_misses = self._layouts.get(columns) or self._lay_out(columns)
        if type(row) is FormattedRow:
            row = self.as_shown(row)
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
        if near_misses and whole:
            self._refuse_near_misses(near_misses, row, values, line)
        if self._is_sheet and "ground_truth" in values and cells.is_placeholder(values["ground_truth"]):
            del values["ground_truth"]
        if known_id:
            values["id"] = known_id
        elif values.get("id"):
            pass
        elif question := values.get("input"):
            values["id"] = id_from_input(question)
            if self.table.holds_answers:
                self._number_if_asked_again(values, line)
        elif "goal" in values.get("extra", ()):
            values["id"] = id_from_input(cells.text(values["extra"]["goal"]))
        shape = self.shape
        if not shape.keeps_input and "input" in values:
            del values["input"]
        if "conversation_id" in values and not values.get("group_id"):
            values["group_id"] = values["conversation_id"]
        for name in shape.required:
            if name not in values or values[name] == "":
                raise InputError(self._lacking(name, columns), self.table.path, line)
        return shape.build(**values)

    def _refuse_near_misses(self, near: list[tuple[str, str]], row: Row, values: Row, line: int | None) -> None:
        present = {*values, *values.get("extra", ())}
        for column, name in near:
            cell, shown = row[column], column
            if column_key(column) in _RANKS:
                if name not in values and (word := _CRITICAL.search(cells.text(cell))):
                    problem = t(
                        "This case says '{value}' under '{column}', which does not make it critical. If it must never "
                        """fail, give it 'critical: true'. If not, write critical: "" in the file's 'columns'.""",
                        value=word[1],
                        column=column,
                    )
                    raise self._near_miss(problem, line, name, "")
                continue
            if column_key(column) in _NESTS:
                inner = cell if isinstance(cell, dict) else {}
                key = next((key for key in inner if _plain_name(key) in map(letters, self.shape.spellings(name))), "")
                cell, shown = inner.get(key), f"{column}.{key}"
            if name not in self.shape.yes_or_no:
                lost = (
                    name not in present and bool(cell) and cells.truth(cell) is not False and cell not in ("[]", "{}")
                )
            elif any(is_near(column, spelling) for spelling in self.shape.spellings(name)):
                lost = not values.get(name) and cells.truth(cell) is not False
            else:
                lost = not values.get(name) and cells.truth(cell) is True
            if lost:
                problem = t(
                    "The column '{column}' is not read, and looks like '{field}'. If it is that, rename it, or map it "
                    """in the file's 'columns' (or with --column) as {field}: "{column}". """
                    'If it is not, write {field}: "" there.',
                    column=shown,
                    field=name,
                )
                table = self.table
                line = header_line(table.path, column, self._expected, table.sheet, table.encoding) or line
                raise self._near_miss(problem, line, name, shown)

    def _near_miss(self, problem: str, line: int | None, name: str, column: str) -> NearMissError:
        error = NearMissError(problem, self.table.path, line)
        error.mapping = (name, column)
        return error

    def _number_if_asked_again(self, values: dict[str, Any], line: int | None) -> None:
        question = values["id"]
        if line in self._asked_again:
            values["id"] = f"{question} ({self._asked_again[line]})"
            if "group_id" in self.shape.fields and "conversation_id" not in values:
                values.setdefault("group_id", question)

    @cached_property
    def _asked_again(self) -> dict[int, int]:
        """Number each later row of a repeated question from 2, and return the numbers by line.

        Rows are ranked by their content, the case before its answers, so that sorting the sheet changes no id.
        """
        own = {name: column for name, column in self._named.items() if name in KEY.fields}
        keys, of_case = RowReader(KEY, replace(self.table, columns=own, holds_answers=False)), CASE.column_keys()
        alike = defaultdict(list)
        for line, row in self.rows():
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
        with_notes = {split_note(column)[0] for key, column in by_key.items() if split_note(column)[0] != key}
        fields, taken = [], set(filter(None, self._mapping.values()))
        for name, convert in self.shape.fields.items():
            mapped = self._mapping.get(name)
            keys = [mapped] if mapped else [key for key in self.shape.spellings(name) if key not in taken]
            key = next((key for key in keys if key in by_key), None)
            if name == "id" and mapped == "":
                key = None
            elif key:
                taken.add(key)
            elif mapped is None and convert is cells.boolean:
                # `Critical?` and `is_critical` can mean nothing else. They stay among the other columns too.
                own = set(map(letters, self.shape.spellings(name)))
                key = next((key for key in by_key if key not in taken and _plain_name(key) in own), None)
            elif mapped is None and self.shape.borrows and not by_key.keys().isdisjoint(BORROWED_NAMES.get(name, ())):
                key = next((key for key in by_key if key == self._borrowed.get(name)), None)
                convert = _text_only if name == "answer" else convert
            if not key and mapped is None and not with_notes.isdisjoint(self.shape.spellings(name)):
                key = next((key for key in by_key if key == self._noted.get(name)), None)
                taken.update([key] if key else ())
            if key:
                fields.append((by_key[key], name, convert))
                self.columns_read.add(key)
                self.fields_seen.add(name)
        left = sorted(by_key.keys() - taken - self.table.ignored)
        known = self.table.used | (self.shape.guarded.keys() - self.shape.fields)
        near = [(key, self.shape.near_miss(key)) for key in left if key not in known]
        if "critical" in self.shape.fields:
            near += [(key, "critical") for key in left if key in _RANKS and key not in known]
        near += [(key, name) for key in left if key in _NESTS for name in self.shape.yes_or_no]
        renamed = {key: name for name, key in self._mapping.items() if name not in self.shape.fields and key in by_key}
        self.fields_seen.update(renamed.values())
        layout = (
            fields,
            [(by_key[key], renamed.get(key, key)) for key in (*left, *renamed) if self.shape.keeps_extra],
            [(by_key[key], name) for key, name in near if name and name not in self._mapping],
        )
        if len(self._layouts) < _MAX_LAYOUTS:
            self._layouts[columns] = layout
        return layout
