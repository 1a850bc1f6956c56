"""The cases, predictions and evidence of one run, aligned by position in a folder."""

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


class Batch(NamedTuple):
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
    """On disk, rows cite evidence by id as they came; in memory they hold its text."""

    cases: Spool[Case]
    candidate: Spool[Prediction]
    baseline: Spool[Prediction] | None = None
    evidence: Mapping[str, Passage] = field(default_factory=dict)

    @classmethod
    def write(
        cls,
        folder: Path,
        cases: Iterable[Case],
        candidate: Iterable[Prediction],
        baseline: Iterable[Prediction] | None = None,
        evidence: Mapping[str, Passage] | None = None,
    ) -> "Inputs":
        """From records that are already aligned."""
        write_evidence(folder, evidence or {})
        return cls(
            Spool.write(folder / CASES, Case, map(encode_line, cases)),
            Spool.write(folder / CANDIDATE, Prediction, map(encode_line, candidate)),
            None if baseline is None else Spool.write(folder / BASELINE, Prediction, map(encode_line, baseline)),
            evidence or {},
        )

    @classmethod
    def open(cls, folder: Path) -> "Inputs":
        cited = (folder / EVIDENCE_FILE).read_bytes() if (folder / EVIDENCE_FILE).exists() else b""
        return cls(
            Spool.open(folder / CASES, Case),
            Spool.open(folder / CANDIDATE, Prediction),
            Spool.open(folder / BASELINE, Prediction) if (folder / BASELINE).exists() else None,
            {passage.id: passage for passage in msgspec.json.Decoder(Passage).decode_lines(cited)},
        )

    def __len__(self) -> int:
        return len(self.cases)

    def batches(self) -> Iterator[Batch]:
        spools = [self.candidate] if self.baseline is None else [self.candidate, self.baseline]
        for start, stop in batches(self.cases, *spools):
            yield self._batch(range(start, stop), [(start, stop)])

    def rows(self, positions: Sequence[int]) -> Iterator[Row]:
        for start in range(0, len(positions), _ROWS_AT_ONCE):
            part = positions[start : start + _ROWS_AT_ONCE]
            batch = self._batch(part, [(position, position + 1) for position in part])
            yield from map(Row, part, batch.cases, batch.candidate, batch.baseline or repeat(None))

    def _batch(self, positions: Sequence[int], spans: list[tuple[int, int]]) -> Batch:
        return Batch(
            positions,
            self._cited(self.cases.take(spans), "contexts"),
            self._cited(self.candidate.take(spans), "retrieved"),
            None if self.baseline is None else self._cited(self.baseline.take(spans), "retrieved"),
        )

    def _cited(self, records: list[R], name: str) -> list[R]:
        return [with_evidence(record, name, self.evidence) for record in records] if self.evidence else records


def with_evidence(record: R, name: str, evidence: Mapping[str, Passage]) -> R:
    """The record with each bare id among its passages replaced by the evidence that it cites."""
    if not (passages := getattr(record, name)):
        return record
    filled = (evidence.get(item.id, item) if item.text in ("", item.id) else item for item in passages)
    return structs.replace(record, **{name: tuple(filled)})


def read_evidence(table: Table) -> dict[str, Passage]:
    found: dict[str, Passage] = {}
    for line, passage in RowReader(EVIDENCE, table):
        if found.setdefault(passage.id, passage) is not passage:
            raise InputError(t("'{id}' appears twice. Each row needs its own id.", id=passage.id), table.path, line)
    return dict(sorted(found.items()))


def write_evidence(folder: Path, evidence: Mapping[str, Passage]) -> None:
    if evidence:
        (folder / EVIDENCE_FILE).write_bytes(b"".join(map(encode_line, evidence.values())))
