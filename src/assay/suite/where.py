"""Choosing cases by their columns."""

from collections.abc import Callable, Mapping
from typing import Any

from assay.files import cells
from assay.files.tables import column_key
from assay.records.rows import Case

Predicate = Callable[[Case], bool]


def matching(where: Mapping[str, Any]) -> Predicate:
    """Every column must match. A list on either side means any of its values."""
    tests = [_column_test(column_key(column), wanted) for column, wanted in where.items()]
    return lambda case: all(test(case) for test in tests)


def _column_test(column: str, wanted: Any) -> Predicate:
    if isinstance(wanted, bool):
        return lambda case: _truth(case.get(column)) is wanted
    allowed = {cells.comparable(value) for value in _values(wanted)}
    if column == "id":
        return lambda case: cells.comparable(case.repeat_of or case.id) in allowed
    return lambda case: any(cells.comparable(value) in allowed for value in _values(case.get(column)))


def _values(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else ["" if value is None else value]


def _truth(value: Any) -> bool | None:
    """A blank cell is false, as it is in a spreadsheet's tick column."""
    try:
        return value if isinstance(value, bool) else cells.boolean(value)
    except ValueError:
        return None
