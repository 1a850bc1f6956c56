"""Reading the answers that stand in the cases' own rows, so that their file is parsed once."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from assay.files.shapes import CASE, KEY, PREDICTION, RowReader, Table
from assay.files.spool import Encoded, Spool, SpoolWriter, Unsorted, encoded
from assay.files.tables import Row, column_key
from assay.files.user_code.reads import stamp_of
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import Side
from assay.records.rows import Case, Prediction
from assay.runs.scoring.second_core import map_on_two_cores
from assay.runs.scoring.workers import Chores
from assay.suite import Suite
from assay.targets import TargetSpec
from assay.targets.signals import held_to_signals

_BYTES_WORTH_SHARING = 2 * 2**20


@dataclass(frozen=True)
class AnswersRead:
    """A target's predictions in the order of the cases, and the reader that knows which columns it met."""

    target: TargetSpec
    predictions: Spool[Prediction]
    reader: RowReader[Prediction]
    blank: list[tuple[int, str]]

    def at(self, positions: ArrayLike) -> "AnswersRead":
        """Keep only the predictions at these positions."""
        return replace(self, predictions=self.predictions.picked(positions))


def table_of(suite: Suite, side: Side, cases: Table) -> Table:
    """Return a side's table. In the data set's own file, the cases' and the other side's columns are left out."""
    table = suite.saved_table(suite.targets[side], cases)
    if table.path != cases.path:
        return table
    answers = [column_key(target.column) for target in suite.targets.values() if target.column]
    ignored = frozenset({*CASE.column_keys(), *answers})
    return replace(table, ignored=ignored, holds_answers=cases.holds_answers)


def blank_answers(rows: Iterable[tuple[int, Prediction]]) -> list[tuple[int, str]]:
    """List the line and the id of each row that has no answer, and nothing to say why."""
    return [(line, one.id) for line, one in rows if one.answer is None and not (one.error or one.tool_calls)]


class _Chunk(NamedTuple):
    """What a few rows gave. A side whose answers could not be read is left out."""

    cases: Encoded
    answers: dict[Side, tuple[tuple[bytes, list[int]], list[tuple[int, str]]]]
    seen: list[tuple[set[str], set[str]]]
    """Each reader's columns and fields so far."""


class SharedRows:
    """Yields the cases a few at a time, and keeps the answers beside them on the way."""

    def __init__(self, suite: Suite, cases: RowReader[Case], chores: Chores = ()) -> None:
        self._suite, self._cases, self._chores, self._lines = suite, cases, chores, array("q")
        self._readers = {
            side: RowReader(PREDICTION, table, beside=cases)
            for side, target in suite.targets.items()
            # Repeats and a side's own ids need the join by id that any other file of predictions gets.
            if target.column and suite.spec.repeats == 1 and KEY.fields.keys().isdisjoint(KEY.by_field(target.columns))
            if not target.predictions and (table := table_of(suite, side, cases.table)).sheet == cases.table.sheet
        }
        self._all_readers: list[RowReader[Any]] = [cases, *self._readers.values()]
        self._kept = {side: (SpoolWriter(Prediction), list[tuple[int, str]]()) for side in self._readers}

    def __iter__(self) -> Iterator[Encoded]:
        path = self._cases.table.path
        large = path.is_file() and path.stat().st_size > _BYTES_WORTH_SHARING
        stamp = stamp_of(str(path))
        for chunk in map_on_two_cores(self._read, self._cases.blocks, large, self._chores):
            self._lines.extend(chunk.cases.lines)
            for reader, (columns, fields) in zip(self._all_readers, chunk.seen, strict=True):
                reader.columns_seen |= columns
                reader.fields_seen |= fields
            # A side that is left out is read again by itself, which reports its error once the cases are checked.
            self._kept = {side: kept for side, kept in self._kept.items() if side in chunk.answers}
            for side, (writer, blank) in self._kept.items():
                writer.add_lines(*chunk.answers[side][0])
                blank += chunk.answers[side][1]
            yield chunk.cases
        # Each core opens the file for itself, so after an edit the two may have read parts of different versions.
        if large and stamp_of(str(path)) != stamp:
            raise InputError(t("This file changed while it was being read. Run the command again."), path)
        self._cases.check_named_columns()

    def _read(self, block: Iterable[tuple[int, Row]]) -> _Chunk:
        lines, rows = tuple(zip(*block, strict=True)) or ((), ())
        cases = list(map(self._cases.read, rows, lines, repeat(True)))
        found = {}
        for side in self._kept:
            with suppress(InputError):
                read = map(self._readers[side].read, rows, lines, repeat(True), [case.id for case in cases])
                answers = [held_to_signals(one) if one.extra else one for one in read]
                found[side] = encoded(answers), blank_answers(zip(lines, answers, strict=True))
        seen = [(reader.columns_seen, reader.fields_seen) for reader in self._all_readers]
        return _Chunk(Encoded.of(lines, cases), found, seen)

    def answers(self, cases: Unsorted[Case]) -> dict[Side, AnswersRead]:
        """Return each side's answers to the cases that were kept, in the order in which those were put."""
        positions = np.searchsorted(self._lines, cases.lines)[cases.order]
        return {
            side: AnswersRead(self._suite.targets[side], writer.spool, self._readers[side], blank).at(positions)
            for side, (writer, blank) in self._kept.items()
        }
