"""Records on disk in id order, so that memory does not grow with the text and row order never matters."""

import hashlib
import io
import os
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

import msgspec

from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Prediction

R = TypeVar("R", Case, Prediction)

_BATCH_ROWS = 2000
_BATCH_BYTES = 4 * 2**20
_ROWS_PER_WRITE = 64
_SORT_IN_MEMORY_BYTES = 64 * 2**20
_encode = msgspec.json.Encoder().encode


class RepeatedIdError(InputError):
    pass


class Spool(Generic[R]):
    """A JSONL file whose records can be read by position."""

    def __init__(self, path: Path, kind: type[R], offsets: Sequence[int], digest: str) -> None:
        self.path, self.digest, self._offsets = path, digest, offsets
        self._kind: type[R] = kind

    @classmethod
    def write(cls, path: Path, kind: type[R], lines: Iterable[bytes]) -> "Spool[R]":
        with path.open("wb") as file:
            offsets = array("q", [0])
            pending = iter(lines)
            while chunk := list(islice(pending, _ROWS_PER_WRITE)):
                _append(file, offsets, chunk)
        return cls(path, kind, offsets, file_digest(path))

    @classmethod
    def open(cls, path: Path, kind: type[R]) -> "Spool[R]":
        offsets = array("q", [0])
        with path.open("rb") as file:
            for line in file:
                offsets.append(offsets[-1] + len(line))
        return cls(path, kind, offsets, file_digest(path))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[R]:
        for start, stop in batches(self):
            yield from self.read(start, stop)

    def __getitem__(self, position: int) -> R:
        return self.read(position, position + 1)[0]

    def read(self, start: int, stop: int) -> list[R]:
        return self.take([(start, stop)])

    def take(self, spans: Iterable[tuple[int, int]]) -> list[R]:
        blocks = []
        with self.path.open("rb", buffering=0) as file:
            for start, stop in spans:
                file.seek(self._offsets[start])
                blocks.append(file.read(self._offsets[stop] - self._offsets[start]))
        return msgspec.json.Decoder(self._kind).decode_lines(b"".join(blocks))

    def size(self, position: int) -> int:
        return self._offsets[position + 1] - self._offsets[position]

    def batch_end(self, start: int) -> int:
        by_size = bisect_right(self._offsets, self._offsets[start] + _BATCH_BYTES) - 1
        return max(start + 1, min(start + _BATCH_ROWS, by_size))


def _append(file: BinaryIO, offsets: "array[int]", lines: list[bytes]) -> None:
    offsets.extend(accumulate(map(len, lines), initial=offsets.pop()))
    file.write(b"".join(lines))


def batches(*spools: Spool[Case] | Spool[Prediction]) -> Iterator[tuple[int, int]]:
    """Spans of positions that are small in each of these aligned spools."""
    start = 0
    while start < len(spools[0]):
        stop = min(spool.batch_end(start) for spool in spools)
        yield start, stop
        start = stop


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def encode_line(record: msgspec.Struct) -> bytes:
    return _encode(record) + b"\n"


class Unsorted(Generic[R]):
    """Records as they arrive, until all ids are known. A second record with the same id is an error."""

    def __init__(self, path: Path, kind: type[R], records: Iterable[tuple[int, R]], source: Path) -> None:
        self._path = path
        self._kind: type[R] = kind
        self.arrival: dict[str, int] = {}
        self._offsets = array("q", [0])
        lines, pending = array("q"), iter(records)
        with path.open("wb") as file:
            while chunk := list(islice(pending, _ROWS_PER_WRITE)):
                for line, record in chunk:
                    if (first := self.arrival.setdefault(record.id, len(lines))) != len(lines):
                        problem = t(
                            "'{id}' is already on line {line}. Each row needs its own id.",
                            id=record.id,
                            line=lines[first],
                        )
                        raise RepeatedIdError(problem, source, line)
                    lines.append(line)
                _append(file, self._offsets, [_encode(record) + b"\n" for _, record in chunk])

    def arrange(self, ids: list[str]) -> Spool[R]:
        """The records with these ids, in this order. An id that never arrived gets an empty record."""
        if ids == list(self.arrival):
            return Spool(self._path, self._kind, self._offsets, file_digest(self._path))
        scratch = self._path.with_suffix(".unsorted")
        os.replace(self._path, scratch)
        spool = Spool.write(self._path, self._kind, self._lines(scratch, ids))
        scratch.unlink()
        return spool

    def _lines(self, scratch: Path, ids: list[str]) -> Iterator[bytes]:
        offsets = self._offsets
        small = offsets[-1] <= _SORT_IN_MEMORY_BYTES
        with io.BytesIO(scratch.read_bytes()) if small else scratch.open("rb", buffering=0) as file:
            for id_ in ids:
                if (number := self.arrival.get(id_)) is None:
                    yield encode_line(self._kind(id_))
                else:
                    file.seek(offsets[number])
                    yield file.read(offsets[number + 1] - offsets[number])
