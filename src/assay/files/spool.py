"""Records kept as lines of JSON and read by position: in memory while they are few, and on disk once they are many."""

import hashlib
import threading
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from itertools import accumulate, compress, islice, repeat
from operator import eq
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Generic, TypeVar

import msgspec

from assay.files.user_code.reads import unrecorded
from assay.records.errors import InputError
from assay.records.ids import PackedIds
from assay.records.messages import t
from assay.records.rows import Case, Prediction

R = TypeVar("R", Case, Prediction)

_IN_MEMORY_BYTES = 32 * 2**20
_BATCH_ROWS = 2000
_BATCH_BYTES = 4 * 2**20
_ROWS_PER_WRITE = 64
# Sorting reads single lines from all over the file, and a larger buffer would be filled again for each.
_BUFFER_BYTES = 512
_encoder = msgspec.json.Encoder()


class RepeatedIdError(InputError):
    """Two rows have the same id."""


class Spool(Generic[R]):
    """A sequence of records whose memory does not grow with their text. Each read gives fresh copies."""

    def __init__(self, kind: type[R], source: "Path | SpooledTemporaryFile[bytes]", offsets: Sequence[int]) -> None:
        self._decoder: msgspec.json.Decoder[R] = msgspec.json.Decoder(kind)
        self._source, self._offsets, self._lock = source, offsets, threading.Lock()

    @classmethod
    def of(cls, kind: type[R], records: Iterable[R]) -> "Spool[R]":
        """Keep these records, in this order."""
        writer = SpoolWriter(kind)
        writer.add_lines(map(encode_line, records))
        return writer.spool

    @classmethod
    def open(cls, path: Path, kind: type[R]) -> "Spool[R]":
        """Read records where they lie, in a file of a run's folder."""
        with path.open("rb") as file:
            return cls(kind, path, array("q", accumulate(map(len, file), initial=0)))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[R]:
        for span in batches(self):
            yield from self.take([span])

    def __getitem__(self, position: int) -> R:
        return self.take([(position, position + 1)])[0]

    def take(self, spans: Iterable[tuple[int, int]]) -> list[R]:
        """Return the records in these spans of positions, each given as a start and a stop."""
        return self._decoder.decode_lines(b"".join(self.read_bytes(spans)))

    def read_bytes(self, spans: Iterable[tuple[int, int]]) -> list[bytes]:
        """Return the lines of each span of positions, without decoding them."""
        offsets, blocks = self._offsets, []
        with self._lock, self._opened() as file:
            for start, stop in spans:
                file.seek(offsets[start])
                blocks.append(file.read(offsets[stop] - offsets[start]))
        return blocks

    def _opened(self) -> AbstractContextManager[IO[bytes]]:
        # The documented `_file` is the buffer or the file itself, whose methods are much faster than the wrapper's.
        source = self._source
        return source.open("rb", buffering=0) if isinstance(source, Path) else nullcontext(source._file)

    def blocks(self) -> Iterator[bytes]:
        """Yield the whole content, a batch of lines at a time."""
        for span in batches(self):
            yield from self.read_bytes([span])

    @cached_property
    def digest(self) -> str:
        """The digest of the JSONL file that holds these records."""
        found = hashlib.sha256()
        for block in self.blocks():
            found.update(block)
        return "sha256:" + found.hexdigest()

    def batch_end(self, start: int) -> int:
        """Return where a batch that begins at `start` must end to stay small."""
        by_size = bisect_right(self._offsets, self._offsets[start] + _BATCH_BYTES) - 1
        return max(start + 1, min(start + _BATCH_ROWS, by_size))


class SpoolWriter(Generic[R]):
    """Fills a new spool. Nothing may be added once the spool has been read."""

    def __init__(self, kind: type[R]) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES, buffering=_BUFFER_BYTES)  # noqa: SIM115
        self._offsets = array("q", [0])
        self.spool: Spool[R] = Spool(kind, self._file, self._offsets)
        weakref.finalize(self.spool, self._file.close)

    def add_lines(self, lines: Iterable[bytes]) -> None:
        """Add records that are already encoded."""
        pending = iter(lines)
        while chunk := list(islice(pending, _ROWS_PER_WRITE)):
            self.add_chunk(chunk)

    def add_chunk(self, lines: list[bytes]) -> None:
        """Add a few encoded records in one write."""
        self._offsets.extend(accumulate(map(len, lines), initial=self._offsets.pop()))
        # Moving to disk opens the temporary folder, which would make every file in it look like the run's output.
        with unrecorded() if self._offsets[-1] > _IN_MEMORY_BYTES else nullcontext():
            self._file.write(b"".join(lines))


class Unsorted(Generic[R]):
    """Records in the order of their arrival, until all ids are known. A second record with the same id is an error.

    They can be put in order once, and after that no id can be looked up.
    """

    def __init__(self, kind: type[R], records: Iterable[tuple[int, R]], source: Path) -> None:
        """`records` come with their line numbers in `source`."""
        self._kind: type[R] = kind
        self._arrival: dict[bytes, int] = {}
        writer = SpoolWriter(kind)
        writer.add_lines(self._each_once(records, source))
        self._arrived: Spool[R] = writer.spool

    def _each_once(self, records: Iterable[tuple[int, R]], source: Path) -> Iterator[bytes]:
        lines = array("q")
        for position, (line, record) in enumerate(records):
            first = self._arrival.setdefault(record.id.encode(), position)
            if first != position:
                problem = t(
                    "'{id}' is already on line {line}. Each row needs its own id.", id=record.id, line=lines[first]
                )
                raise RepeatedIdError(problem, source, line)
            lines.append(line)
            yield encode_line(record)

    def __len__(self) -> int:
        return len(self._arrived)

    def __contains__(self, id_: str) -> bool:
        return id_.encode() in self._arrival

    def in_order(self) -> Spool[R]:
        """Return all the records in the order of their ids."""
        return self._pick(array("q", sorted(self._arrival.values(), key=list(self._arrival).__getitem__)))

    def arrange(self, ids: Sequence[str]) -> tuple[Spool[R], list[str]]:
        """Return the records with these ids in this order, and the ids of the other records, sorted.

        An id that never arrived gets an empty record.
        """
        keys = ids.encoded() if isinstance(ids, PackedIds) else map(str.encode, ids)
        positions = array("q", map(self._arrival.get, keys, repeat(-1)))
        # The last place is for the -1 of the ids that never arrived.
        left_out = bytearray([True]) * (len(self) + 1)
        for position in positions:
            left_out[position] = False
        others = sorted(map(bytes.decode, compress(self._arrival, left_out)))
        return self._pick(positions, ids), others

    def _pick(self, positions: Sequence[int], ids: Sequence[str] = ()) -> Spool[R]:
        # The ids take most of a large run's memory, so they go before the copy is made.
        del self._arrival
        if len(positions) == len(self) and all(map(eq, positions, range(len(self)))):
            return self._arrived
        writer = SpoolWriter(self._kind)
        for start in range(0, len(positions), _ROWS_PER_WRITE):
            part = positions[start : start + _ROWS_PER_WRITE]
            lines = self._arrived.read_bytes([(at, at + 1) for at in part if at >= 0])
            for offset, at in enumerate(part) if len(lines) < len(part) else ():
                if at < 0:
                    lines.insert(offset, encode_line(self._kind(ids[start + offset])))
            writer.add_chunk(lines)
        return writer.spool


def batches(*spools: Spool[Case] | Spool[Prediction]) -> Iterator[tuple[int, int]]:
    """Yield spans of positions that are small in each of these aligned spools."""
    start = 0
    while start < len(spools[0]):
        stop = min(spool.batch_end(start) for spool in spools)
        yield start, stop
        start = stop


def file_digest(path: Path) -> str:
    """Return the SHA-256 digest of a file's bytes."""
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def encode_lines(records: Iterable[msgspec.Struct]) -> Iterator[bytes]:
    """Encode records as the lines of a JSONL file, many at a time."""
    pending = iter(records)
    while block := _encoder.encode_lines(islice(pending, _ROWS_PER_WRITE)):
        yield block


def encode_line(record: msgspec.Struct) -> bytes:
    """Encode a record as one line of a JSONL file."""
    return _encoder.encode(record) + b"\n"
