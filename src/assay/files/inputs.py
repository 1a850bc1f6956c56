"""The cases, predictions and evidence of one run, aligned by position."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import structs

from assay.files.shapes import EVIDENCE, RowReader, Table
from assay.files.spool import Spool, batches, encode_line
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Passage, Prediction

CASES, CANDIDATE, BASELINE, EVIDENCE_FILE = "cases.jsonl", "predictions.jsonl", "baseline.jsonl", "evidence.jsonl"

R = TypeVar("R", Case, Prediction)
_ROWS_AT_ONCE = 64


class RowBatch(NamedTuple):
    positions: Sequence[int]
    cases: list[Case]
    candidate: list[Prediction]
    baseline: list[Prediction] | None


class Row(NamedTuple):
    position: int
    case: Case
    candidate: Prediction
    baseline: Prediction | None


@dataclass
class Inputs:
    """The spools cite evidence by id, as the rows did. `batches` and `rows` fill in its text."""

    cases: Spool[Case]
    candidate: Spool[Prediction]
    baseline: Spool[Prediction] | None = None
    evidence: Mapping[str, Passage] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        cases: Iterable[Case],
        candidate: Iterable[Prediction],
        baseline: Iterable[Prediction] | None = None,
        evidence: Mapping[str, Passage] | None = None,
    ) -> "Inputs":
        """Keep records that are already aligned."""
        other = None if baseline is None else Spool.of(Prediction, baseline)
        return cls(Spool.of(Case, cases), Spool.of(Prediction, candidate), other, evidence or {})

    @classmethod
    def open(cls, folder: Path) -> "Inputs":
        """Open the inputs in a run's folder."""
        cited = (folder / EVIDENCE_FILE).read_bytes() if (folder / EVIDENCE_FILE).exists() else b""
        return cls(
            Spool.open(folder / CASES, Case),
            Spool.open(folder / CANDIDATE, Prediction),
            Spool.open(folder / BASELINE, Prediction) if (folder / BASELINE).exists() else None,
            {passage.id: passage for passage in msgspec.json.Decoder(Passage).decode_lines(cited)},
        )

    def save(self, folder: Path) -> dict[str, str]:
        """Write the inputs as a run's folder holds them, and return the digests of the cases' and answers' files."""
        if self.evidence:
            (folder / EVIDENCE_FILE).write_bytes(b"".join(map(encode_line, self.evidence.values())))
        digests = {}
        for name, spool in ((CASES, self.cases), (CANDIDATE, self.candidate), (BASELINE, self.baseline)):
            if spool is not None:
                with (folder / name).open("wb") as file:
                    file.writelines(spool.blocks())
                digests[name] = spool.digest
        return digests

    def __len__(self) -> int:
        return len(self.cases)

    def batches(self) -> Iterator[RowBatch]:
        """Yield all the rows, in batches that fit in memory."""
        return map(self.batch, self.spans())

    def spans(self) -> list[range]:
        """Divide the positions into spans whose rows fit in memory."""
        spools = [self.candidate] if self.baseline is None else [self.candidate, self.baseline]
        return [range(*span) for span in batches(self.cases, *spools)]

    def batch(self, span: range) -> RowBatch:
        """Return the rows of one span."""
        return self._batch(span, [(span.start, span.stop)])

    def rows(self, positions: Sequence[int]) -> Iterator[Row]:
        """Yield the rows at these positions."""
        for start in range(0, len(positions), _ROWS_AT_ONCE):
            part = positions[start : start + _ROWS_AT_ONCE]
            batch = self._batch(part, [(position, position + 1) for position in part])
            yield from map(Row, part, batch.cases, batch.candidate, batch.baseline or repeat(None))

    def _batch(self, positions: Sequence[int], spans: list[tuple[int, int]]) -> RowBatch:
        return RowBatch(
            positions,
            self._cited(self.cases.take(spans), "contexts"),
            self._cited(self.candidate.take(spans), "retrieved"),
            None if self.baseline is None else self._cited(self.baseline.take(spans), "retrieved"),
        )

    def _cited(self, records: list[R], name: str) -> list[R]:
        return [with_evidence(record, name, self.evidence) for record in records] if self.evidence else records


def with_evidence(record: R, name: str, evidence: Mapping[str, Passage]) -> R:
    """Return the record with each bare id among its passages replaced by the evidence that it cites."""
    if not (passages := getattr(record, name)):
        return record
    filled = (evidence.get(item.id, item) if item.text in ("", item.id) else item for item in passages)
    return structs.replace(record, **{name: tuple(filled)})


def read_evidence(table: Table) -> dict[str, Passage]:
    """Read the passages that rows may cite, by id."""
    found: dict[str, Passage] = {}
    for line, passage in RowReader(EVIDENCE, table):
        if found.setdefault(passage.id, passage) is not passage:
            raise InputError(t("'{id}' appears twice. Each row needs its own id.", id=passage.id), table.path, line)
    # An export that failed must not switch off the checks that compare answers with these passages.
    if not found:
        raise InputError(t("The evidence has no passages."), table.path)
    return dict(sorted(found.items()))
