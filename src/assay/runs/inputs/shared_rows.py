"""Reading the answers that stand in the cases' own rows, so that their file is parsed once."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import numpy as np

from assay.files.shapes import CASE, KEY, PREDICTION, RowReader, Table
from assay.files.spool import Spool, SpoolWriter, chunks
from assay.files.tables import column_key
from assay.records.errors import InputError
from assay.records.results import Side
from assay.records.rows import Case, Prediction
from assay.suite import Suite
from assay.targets import TargetSpec
from assay.targets.signals import held_to_signals


@dataclass(frozen=True)
class AnswersRead:
    """A target's predictions in the order of the cases, and the reader that knows which columns it met."""

    target: TargetSpec
    predictions: Spool[Prediction]
    reader: RowReader[Prediction]
    blank: list[tuple[int, str]]

    def at(self, positions: Sequence[int]) -> "AnswersRead":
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


class SharedRows:
    """Yields the cases with their lines, and keeps the answers beside them on the way."""

    def __init__(self, suite: Suite, cases: RowReader[Case]) -> None:
        self._suite, self._cases, self._lines = suite, cases, array("q")
        self._sides = {
            side: (RowReader(PREDICTION, table, beside=cases), SpoolWriter(Prediction), list[tuple[int, str]]())
            for side, target in suite.targets.items()
            # Repeats and a side's own ids need the join by id that any other file of predictions gets.
            if target.column and suite.spec.repeats == 1 and KEY.fields.keys().isdisjoint(KEY.by_field(target.columns))
            if not target.predictions and (table := table_of(suite, side, cases.table)).sheet == cases.table.sheet
        }

    def __iter__(self) -> Iterator[tuple[int, Case]]:
        for chunk in chunks(self._cases.rows()):
            lines, rows = zip(*chunk, strict=True)
            cases = list(map(self._cases.read, rows, lines, repeat(True)))
            self._lines.extend(lines)
            for side, (reader, writer, blank) in list(self._sides.items()):
                try:
                    read = map(reader.read, rows, lines, repeat(True), [case.id for case in cases])
                    answers = [held_to_signals(one) if one.extra else one for one in read]
                    blank += blank_answers(zip(lines, answers, strict=True))
                    writer.add(answers)
                except InputError:
                    # The side is read again by itself, which reports this once the cases have been checked.
                    del self._sides[side]
            yield from zip(lines, cases, strict=True)
        self._cases.check_named_columns()

    def answers(self, lines: Sequence[int]) -> dict[Side, AnswersRead]:
        """Return each side's answers from these lines, in this order."""
        positions = array("q", np.searchsorted(self._lines, lines).astype(np.int64).tobytes())
        return {
            side: AnswersRead(self._suite.targets[side], writer.spool, reader, blank).at(positions)
            for side, (reader, writer, blank) in self._sides.items()
        }
