"""`assay agreement`: a file's columns as raters."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from assay.files import cells
from assay.files.shapes import no_column
from assay.files.tables import column_key, read_rows
from assay.gate.stats.agreement import Level
from assay.labels.calibration.agreement import Agreement, agreement_of
from assay.labels.calibration.labels import NUMBER, label_word
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text.figures import listing

MAX_RATERS = 50


def agreement(
    file: str | os.PathLike[str],
    raters: Sequence[str],
    *,
    group: str | None = None,
    level: Level | None = None,
    pass_at: float | None = None,
    severe: str | None = None,
    probability: str | None = None,
    sheet: str | None = None,
) -> Agreement:
    """Agreement between label columns. `a.b` reaches into JSON, and a column of lists or objects is several raters."""
    path = Path(file)
    named = [*raters, *filter(None, (group, severe, probability))]
    lines, found = _read_columns(path, named, sheet)
    columns = {name: labels for rater in raters for name, labels in _rater_columns(rater, found[rater]).items()}
    if not 2 <= len(columns) <= MAX_RATERS:
        raise InputError(t("Agreement needs from 2 to {limit} raters; give --rater for each.", limit=MAX_RATERS), path)

    def typed(name: str | None, convert: Any) -> list[Any] | None:
        values = []
        for line, cell in zip(lines, found[name], strict=True) if name else ():
            try:
                values.append(None if cell is None else convert(cell))
            except ValueError as error:
                raise InputError(t("Column '{name}': {cause}", name=name, cause=error), path, line) from None
        return values or None

    if level is None:
        _refuse_strays({word for column in columns.values() for word in set(column) if word}, path)
    groups = typed(group or "group_id", cells.name)
    return agreement_of(
        columns,
        [name or f"\0{line}" for line, name in zip(lines, groups, strict=True)] if groups and any(groups) else None,
        level=level,
        pass_at=pass_at,
        severe=[bool(flag) for flag in flags] if (flags := typed(severe, cells.boolean)) else None,
        probabilities=typed(probability, _probability),
    )


def _refuse_strays(words: set[str], path: Path) -> None:
    """One note typed into a column of levels would make the whole scale nominal."""
    strays = sorted(word for word in words if not NUMBER.fullmatch(word))
    if strays and len(words) - len(strays) > max(len(strays), 2):
        problem = t(
            "Most labels are numbers, but not {labels}. Correct them, or add --level nominal.", labels=listing(strays)
        )
        raise InputError(problem, path)


def _probability(cell: Any) -> float | None:
    value = cells.number(cell)
    return value and cells.probability(value)


def _read_columns(path: Path, names: list[str], sheet: str | None) -> tuple[list[int], dict[str, list[Any]]]:
    found: dict[str, list[Any]] = {name: [] for name in (*names, "group_id")}
    lines: list[int] = []
    seen: set[str] = set()
    layouts: dict[tuple[str, ...], list[tuple[list[Any], str, list[str]]]] = {}
    for line, row in read_rows(path, set(map(column_key, names)), sheet):
        if (layout := layouts.get(columns := tuple(row))) is None:
            keys = {column_key(column): column for column in columns}
            seen |= keys.keys()
            paths = {name: [name] if column_key(name) in keys else name.split(".") for name in found}
            layout = layouts[columns] = [
                (found[name], keys.get(column_key(head), ""), rest) for name, (head, *rest) in paths.items()
            ]
        lines.append(line)
        for values, column, steps in layout:
            cell = row.get(column)
            for step in steps:
                cell = cell.get(step) if isinstance(cell, dict) else None
            values.append(cell)
    if absent := next((name for name in names if all(cell is None for cell in found[name])), None):
        raise InputError(no_column(absent, seen), path)
    return lines, found


def _rater_columns(name: str, column: list[Any]) -> dict[str, Sequence[str | None]]:
    first = next(cell for cell in column if cell is not None)
    if not isinstance(cells.structured(first), list | dict):
        texts = [None if cell is None else str(cell) for cell in column]
        words = {text: label_word(text) for text in set(texts)}
        return {name: [words[text] for text in texts]}
    parsed = (cells.structured(cell) for cell in column)
    rows = [
        cell
        if isinstance(cell, dict)
        else {str(n): item for n, item in enumerate(cell if isinstance(cell, list) else [cell], 1)}
        for cell in parsed
    ]
    people = sorted({person for row in rows for person in row})
    return {f"{name}.{person}": [label_word(row.get(person)) for row in rows] for person in people[: MAX_RATERS + 1]}
