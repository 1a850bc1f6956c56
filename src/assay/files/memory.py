"""Rows that are already in memory, made into what a file's reader would give."""

import dataclasses
import datetime
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from assay.files.cells import MAX_NESTING
from assay.files.tables import Row, plain_cell
from assay.files.textfile import mend_text
from assay.records.errors import InputError
from assay.records.messages import t


def plain_rows(given: Any, label: Path) -> list[Row]:
    """Copy dicts, records or a DataFrame into rows of JSON values. Errors name the `label` and the row, from 1."""
    rows = []
    for number, item in enumerate(items_of(given, label), 1):
        fields = item if type(item) is dict else fields_of(item)
        if fields is None:
            problem = t("A row must be a dict or a record, and this is {kind}.", kind=type(item).__name__)
            raise InputError(problem, label, number)
        try:
            rows.append({str(name): plain_value(cell) for name, cell in fields.items()})
        except ValueError as error:
            raise InputError(str(error), label, number) from None
    return rows


def items_of(given: Any, label: Path) -> Iterable[Any]:
    """Return the rows of a pandas, Polars or Arrow table, or the items of any other collection."""
    if hasattr(given, "columns") and hasattr(given, "itertuples"):
        return _frame_rows(given, label)
    for method in ("to_dicts", "to_pylist"):
        if hasattr(given, method):
            return list(getattr(given, method)())
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        problem = t("Give a list of rows, a DataFrame or a path. This is {kind}.", kind=type(given).__name__)
        raise InputError(problem, label)
    return given


def _frame_rows(frame: Any, label: Path) -> Iterable[Row]:
    # A named index holds data, as after set_index("id").
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    if twice := [name for name, count in Counter(frame.columns).items() if count > 1]:
        raise InputError(t("The column '{name}' appears twice.", name=twice[0]), label)
    # One blank turns a column of whole numbers into floats, as in a spreadsheet.
    rows = frame.itertuples(index=False, name=None)
    return (dict(zip(frame.columns, map(plain_cell, cells), strict=True)) for cells in rows)


def fields_of(item: Any) -> Mapping[Any, Any] | None:
    """Return the fields of a mapping, a record, a dataclass, a named tuple or a Pydantic model, and otherwise None."""
    if isinstance(item, Mapping):
        return item
    if isinstance(item, Struct):
        return {name: value for name, value in structs.asdict(item).items() if not _is_unset(value)}
    if isinstance(item, type):
        return None
    if dataclasses.is_dataclass(item):
        return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
    for method in ("_asdict", "model_dump"):
        if hasattr(item, method):
            return dict(getattr(item, method)())
    return None


def _is_unset(value: Any) -> bool:
    return value is None or (type(value) is dict and not value)


def plain_value(value: Any, depth: int = 0) -> Any:
    """Return a Python or NumPy value as JSON would hold it. NaN and its like become None."""
    kind: Any = type(value)
    if kind is str:
        return value if value.isascii() else mend_text(value)
    if kind is int or kind is bool or value is None:
        return value
    if depth > MAX_NESTING:
        raise ValueError(t("it is nested more than {limit} levels deep", limit=MAX_NESTING))
    if kind.__name__ in ("NAType", "NaTType") or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, Enum):
        return plain_value(value.value, depth + 1)
    if isinstance(value, float):
        return float(value)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode()
    if (fields := fields_of(value)) is not None:
        return {str(name): plain_value(item, depth + 1) for name, item in fields.items()}
    if isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=str)
        return [plain_value(item, depth + 1) for item in items]
    if hasattr(value, "tolist"):
        return plain_value(str(value) if kind.__name__ == "datetime64" else value.tolist(), depth + 1)
    # The default text of an object is its address, which is no data and differs in each run.
    if kind.__str__ is object.__str__:
        raise ValueError(t("{kind} is neither text, a number, a list nor a dict.", kind=kind.__name__))
    return mend_text(str(value))
