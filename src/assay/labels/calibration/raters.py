"""`assay agreement`: a file's columns as raters."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

from assay.files import cells
from assay.files.shapes import Table, no_column
from assay.files.tables import column_key
from assay.gate.stats.agreement import Level
from assay.labels.calibration.agreement import Agreement, agreement_of
from assay.labels.calibration.gold import RowSource
from assay.labels.vocabulary import NUMBER, label_word
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.text.figures import listing

MAX_RATERS = 50


def agreement(
    file: RowSource,
    raters: Sequence[str],
    *,
    group: str | None = None,
    level: Level | None = None,
    pass_at: float | None = None,
    severe: str | None = None,
    probability: str | None = None,
    sheet: str | None = None,
) -> Agreement:
    """Measure agreement between columns of labels, as in `assay.agreement(rows, ["first", "second"]).kappa`.

    `file` is a path, a list of rows or a DataFrame. The name `a.b` reaches into JSON, and a column of lists or
    objects is several raters. The coefficients are Cohen's kappa (1960, 1968) and Krippendorff's alpha (2004).
    """
    table = Table.of(file, "labels", sheet=sheet)
    raters = list(raters) if isinstance(raters, Iterable) and not isinstance(raters, str) else [raters]
    path, named = table.path, [*raters, *(name for name in (group, severe, probability) if name is not None)]
    if not all(isinstance(name, str) for name in named):
        raise InputError(t("Give the name of each column, such as 'first', and not its values."))
    if level not in (None, *get_args(Level)):
        hint = suggestion(str(level), get_args(Level))
        raise InputError(t("'{value}' is not a choice here. {hint}", value=level, hint=hint))
    lines, found = _read_columns(table, list(filter(None, named)))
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
    """Raise an error for a few words among numbers, since one note would make the whole scale nominal."""
    strays = sorted(word for word in words if not NUMBER.fullmatch(word))
    if strays and len(words) - len(strays) > max(len(strays), 2):
        labels = listing(strays)
        problem = t("Most labels are numbers, but not {labels}. Correct them, or add --level nominal.", labels=labels)
        raise InputError(problem, path)


def _probability(cell: Any) -> float | None:
    value = cells.number(cell)
    return value and cells.probability(value)


def _read_columns(table: Table, names: list[str]) -> tuple[list[int], dict[str, list[Any]]]:
    found: dict[str, list[Any]] = {name: [] for name in (*names, "group_id")}
    lines: list[int] = []
    seen: set[str] = set()
    layouts: dict[tuple[str, ...], list[tuple[list[Any], str, list[str]]]] = {}
    for line, row in table.read(set(map(column_key, names))):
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
        raise InputError(no_column(absent, seen), table.path)
    return lines, found


def _rater_columns(name: str, column: list[Any]) -> dict[str, Sequence[str | None]]:
    first = next(cell for cell in column if cell is not None)
    if not isinstance(cells.structured(first), list | dict):
        texts = [None if cell is None else str(cell) for cell in column]
        words = {text: label_word(text) for text in set(texts)}
        return {name: [words[text] for text in texts]}
    parsed = (cells.structured(cell) for cell in column)
    listed = (cell if isinstance(cell, list | dict) else [cell] for cell in parsed)
    rows = [cell if isinstance(cell, dict) else {str(n): item for n, item in enumerate(cell, 1)} for cell in listed]
    people = sorted({person for row in rows for person in row})
    return {f"{name}.{person}": [label_word(row.get(person)) for row in rows] for person in people[: MAX_RATERS + 1]}
