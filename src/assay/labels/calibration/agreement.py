"""`assay agreement`: read columns of labels, and measure how far their raters agree."""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, get_args

import numpy as np
from msgspec import Struct

from assay.files import cells
from assay.files.shapes import Table, no_column
from assay.files.tables import Rows, column_key
from assay.gate.stats import agreement as statistics
from assay.gate.stats.agreement import Level, Reliability, Resampled, Tables, reliability
from assay.gate.stats.bounds import Floats, Grouping, Ints, Mask, padded_bounds
from assay.labels.calibration.gold import RowSource
from assay.labels.vocabulary import NUMBER, label_word, pass_or_fail
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.report import Estimate
from assay.records.text.figures import listing

MAX_LABELS = 50
_UNIT = re.compile(
    r"""[(\[（【].*[)\]）】]                       # Anything in brackets.
      | \d+\ ?(?:[-–~～至到]|to)\ ?\d+\ ?分?      # A scale, such as 1-5.
      | \w{2,}/\w{2,}                             # The choices, such as pass/fail.
      | [-–—%\#] | points? | pts | stars? | scores? | 分 | 分数 | 星""",
    re.I | re.X,
)


class Share(Estimate, frozen=True, kw_only=True):
    """A count out of a total. Its bounds are exact where each group is one row."""

    count: int
    of: int


class Agreement(Struct, frozen=True, kw_only=True):
    """How far raters agree. Of two, the first gives the rows of `confusion` and the truth for the error rates."""

    raters: list[str]
    rows: int
    labels: list[str]
    level: Level
    coverage: Share
    alpha: Resampled
    confusion: list[list[int]] | None = None
    observed: Resampled | None = None
    kappa: Resampled | None = None
    kappa_linear: Resampled | None = None
    kappa_quadratic: Resampled | None = None
    pearson: Resampled | None = None
    spearman: Resampled | None = None
    failure_recall: Share | None = None
    false_alarms: Share | None = None
    severe_miss: Share | None = None
    reliability: Reliability | None = None


def _share(hits: Mask, among: Mask, groups: Ints) -> Share:
    grouping = Grouping(groups[among])
    means = np.clip(grouping.means(hits[among].astype(np.float64)), 0, 1)
    bounds, value = padded_bounds(means), float(means.mean()) if len(means) else None
    count, total = int((hits & among).sum()), int(among.sum())
    return Share(value=value, low=bounds.low(), high=bounds.high(), count=count, of=total)


def held_out_half(groups: Sequence[str]) -> Mask:
    """Mark the rows of about half the groups, chosen by a hash of their names."""
    return np.array([hashlib.blake2b(group.encode(), person=b"held out").digest()[0] % 2 for group in groups], np.bool_)


def agreement_of(
    columns: Mapping[str, Sequence[str | None]],
    groups: Sequence[str] | None = None,
    *,
    level: Level | None = None,
    pass_at: float | None = None,
    severe: Sequence[bool] | None = None,
    probabilities: Sequence[float | None] | None = None,
) -> Agreement:
    """Measure agreement between columns that each hold one rater's labels. Without `groups`, each row is a group."""
    labels, values, codes = _encode(list(columns.values()), pass_at)
    if level in ("ordinal", "interval") and values is None:
        raise InputError(t("Ordered labels must be numbers, and these are: {labels}.", labels=", ".join(labels)))
    level = level or ("nominal" if values is None else "ordinal")
    # Groups are numbered by content, so that row order cannot change a resample.
    numbers = np.argsort(np.lexsort(codes.T)) if groups is None else np.unique(groups, return_inverse=True)[1]
    given = codes >= 0
    pair = codes.shape[1] == 2
    good = _passing(labels, values, pass_at)
    figures = _two_raters(codes, numbers, len(labels), values) if pair else {}
    if pair and good is not None:
        passes, both = good[codes], given.all(1)
        figures["failure_recall"] = _share(~passes[:, 1], both & ~passes[:, 0], numbers)
        figures["false_alarms"] = _share(~passes[:, 1], both & passes[:, 0], numbers)
        if severe is not None and any(severe):
            figures["severe_miss"] = _share(passes[:, 1], both & np.array(severe), numbers)
    if probabilities is not None and good is not None:
        said = np.array(probabilities, np.float64)
        known, held_out = given[:, 0] & ~np.isnan(said), held_out_half(groups or list(map(str, numbers)))
        figures["reliability"] = reliability(said[known], good[codes[known, 0]].astype(np.float64), held_out[known])
    return Agreement(
        raters=list(columns),
        rows=len(codes),
        labels=labels,
        level=level,
        coverage=_share(given.sum(1) >= 2, given[:, 0] if pair else given.sum(1) >= 1, numbers),
        alpha=Tables.of_coincidences(codes, numbers, len(labels)).resample(
            partial(statistics.alpha, level=level, values=values)
        ),
        **figures,
    )


def _encode(columns: list[Sequence[str | None]], pass_at: float | None) -> tuple[list[str], Floats | None, Ints]:
    """Return the labels in order, their values if they are numbers, and each rater's codes, with -1 for no label."""
    words = {word for column in columns for word in set(column) if word is not None}
    if not words:
        raise InputError(t("These columns hold no labels."))
    if len(words) > MAX_LABELS:
        problem = t(
            "These columns hold {count} different labels; the limit is {limit}. Round scores to levels.",
            count=len(words),
            limit=MAX_LABELS,
        )
        raise InputError(problem)
    binary = pass_at is None and all(map(pass_or_fail, words))
    meaning = {word: (binary and pass_or_fail(word)) or word for word in words}
    labels = sorted(set(meaning.values()))
    try:
        labels.sort(key=float)
        values = np.array(labels, np.float64)
    except ValueError:
        values = None
    code = {word: labels.index(label) for word, label in meaning.items()}
    return labels, values, np.array([[code.get(word or "", -1) for word in column] for column in columns], np.intp).T


def _passing(labels: list[str], values: Floats | None, pass_at: float | None) -> Mask | None:
    if values is not None and pass_at is not None:
        return values >= pass_at
    return np.array([label == "pass" for label in labels]) if set(labels) <= {"pass", "fail"} else None


def _two_raters(codes: Ints, groups: Ints, labels: int, values: Floats | None) -> dict[str, Any]:
    tables = Tables.of_pairs(codes[:, 0], codes[:, 1], groups, labels)
    figures = {
        "confusion": tables.table.astype(int).tolist(),
        "observed": tables.resample(statistics.observed_agreement),
        "kappa": tables.resample(statistics.kappa),
    }
    if values is None:
        return figures
    return figures | {
        "kappa_linear": tables.resample(partial(statistics.kappa, weighting="linear", values=values)),
        "kappa_quadratic": tables.resample(partial(statistics.kappa, weighting="quadratic", values=values)),
        "pearson": tables.resample(partial(statistics.correlation, values=values)),
        "spearman": tables.resample(statistics.correlation),
    }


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


def _without_units(table: Table, expected: set[str]) -> Rows:
    """Yield a table's rows, except a first one that only gives the columns' units, such as `(1-5)` or `pass/fail`."""
    rows = table.read(expected)
    first = list(islice(rows, 1))
    filled = [cell for _, row in first for cell in row.values() if not cells.blank(cell)]
    if not all(isinstance(cell, str) and _UNIT.fullmatch(cell.strip()) for cell in filled):
        return chain(first, rows)
    # A list of ratings also stands in brackets, and labels such as `1-5` recur in the rows below.
    rest = list(rows)
    below = {cell for _, row in rest for cell in row.values() if isinstance(cell, str)}
    is_data = any(isinstance(cells.structured(cell), list) or (cell in below and label_word(cell)) for cell in filled)
    return chain(first if is_data else [], rest)


def _read_columns(table: Table, names: list[str]) -> tuple[list[int], dict[str, list[Any]]]:
    found: dict[str, list[Any]] = {name: [] for name in (*names, "group_id")}
    lines: list[int] = []
    seen: set[str] = set()
    layouts: dict[tuple[str, ...], list[tuple[list[Any], str, list[str]]]] = {}
    for line, row in _without_units(table, set(map(column_key, names))):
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
