"""Records kept as lines of JSON and read by position: in memory while they are few, and on disk once they are many."""

import hashlib
import os
import threading
import weakref
from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from io import BytesIO
from itertools import accumulate, chain, compress, count, islice, repeat
from operator import eq
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Generic, NamedTuple, TypeVar

import msgspec

from assay.files.user_code.reads import unrecorded
from assay.records.errors import InputError
from assay.records.ids import PackedIds
from assay.records.messages import t
from assay.records.rows import Case, Prediction

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

R = TypeVar("R", Case, Prediction)
T = TypeVar("T")

_IN_MEMORY_BYTES = 32 * 2**20
_BATCH_ROWS = 2000
_BATCH_BYTES = 4 * 2**20
_ROWS_PER_WRITE = 128
_PICKED_BYTES = 2**17
_ONE_READER = threading.Lock()
_encoder = msgspec.json.Encoder()


class RepeatedIdError(InputError):
    """Two rows have the same id."""


class Spool(Generic[R]):
    """A sequence of records whose memory does not grow with their text. Each read gives fresh copies."""

    def __init__(self, kind: type[R], source: "Path | SpooledTemporaryFile[bytes]", offsets: Sequence[int]) -> None:
        self._kind: type[R] = kind
        self._decoder: msgspec.json.Decoder[R] = msgspec.json.Decoder(kind)
        self._source, self._offsets = source, offsets

    @classmethod
    def of(cls, kind: type[R], records: Iterable[R]) -> "Spool[R]":
        """Keep these records, in this order."""
        writer = SpoolWriter(kind)
        for chunk in chunks(records):
            writer.add(chunk)
        return writer.spool

    @classmethod
    def open(cls, path: Path, kind: type[R]) -> "Spool[R]":
        """Read records where they lie, in a file of a run's folder."""
        with path.open("rb") as file:
            return cls(kind, path, array("q", accumulate(map(len, file), initial=0)))

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[R]:
        return chain.from_iterable(self.take([span]) for span in batches(self))

    def __getitem__(self, position: int) -> R:
        return self.take([(position, position + 1)])[0]

    def take(self, spans: Iterable[tuple[int, int]]) -> list[R]:
        """Return the records in these spans of positions, each given as a start and a stop."""
        return self._decoder.decode_lines(b"".join(self.read_bytes(spans)))

    def read_bytes(self, spans: Iterable[tuple[int, int]]) -> list[bytes]:
        """Return the lines of each span of positions, without decoding them."""
        return self._read([(self._offsets[start], self._offsets[stop]) for start, stop in spans])

    def _read(self, places: Iterable[tuple[int, int]]) -> list[bytes]:
        with self._opened() as file:
            if isinstance(file, BytesIO):
                held = file.getvalue()
                return [held[start:stop] for start, stop in places]
            number = file.fileno()
            return [_read_at(number, stop - start, start) for start, stop in places]

    def _opened(self) -> AbstractContextManager[IO[bytes]]:
        # The documented `_file` is the buffer or the file itself.
        source = self._source
        return source.open("rb", buffering=0) if isinstance(source, Path) else nullcontext(source._file)

    def picked(self, positions: "ArrayLike") -> "Spool[R]":
        """Return a spool of the records at these positions, in this order."""
        import numpy as np

        chosen, offsets = np.asarray(positions, np.intp), np.asarray(self._offsets)
        if np.array_equal(chosen, np.arange(len(self))):
            return self
        writer, rows = SpoolWriter(self._kind), max(1, _PICKED_BYTES * len(self) // self._offsets[-1])
        for start in range(0, len(chosen), rows):
            part = chosen[start : start + rows]
            starts, stops = offsets[part], offsets[part + 1]
            lines = self._read(zip(starts.tolist(), stops.tolist(), strict=True))
            writer.add_lines(b"".join(lines), (stops - starts).tolist())
        return writer.spool

    def blocks(self) -> Iterator[bytes]:
        """Yield the whole content in whole lines: at once if it is in memory, and otherwise a batch at a time."""
        at_once = len(self) and self._offsets[-1] <= _IN_MEMORY_BYTES and not isinstance(self._source, Path)
        for span in [(0, len(self))] if at_once else batches(self):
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
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._offsets = array("q", [0])
        self.spool: Spool[R] = Spool(kind, self._file, self._offsets)
        weakref.finalize(self.spool, self._file.close)

    def add(self, records: Iterable[R]) -> None:
        """Add a few records in one write."""
        self.add_lines(*encoded(records))

    def add_lines(self, block: bytes, sizes: Iterable[int]) -> None:
        """Add a few encoded records in one write. `sizes` are the lengths of their lines."""
        self._offsets.extend(accumulate(sizes, initial=self._offsets.pop()))
        # Moving to disk opens the temporary folder, which would make every file in it look like the run's output.
        with unrecorded() if self._offsets[-1] > _IN_MEMORY_BYTES else nullcontext():
            self._file.write(block)
            self._file.flush()


class Encoded(NamedTuple):
    """A few records as the lines of a JSONL file, with their ids and where they stood in their source."""

    lines: Sequence[int]
    ids: list[bytes]
    text: bytes
    sizes: list[int]

    @classmethod
    def of(cls, lines: Sequence[int], records: Sequence[Case] | Sequence[Prediction]) -> "Encoded":
        """Encode records, of which each has its line in the source."""
        return cls(lines, [record.id.encode() for record in records], *encoded(records))


class Unsorted(Generic[R]):
    """Records in the order of their arrival, until all ids are known. A second record with the same id is an error.

    They can be put in order once, and after that no id can be looked up.
    """

    def __init__(self, kind: type[R], records: Iterable[tuple[int, R]], source: Path) -> None:
        """`records` come with their line numbers in `source`."""
        self._kind: type[R] = kind
        self._source = source
        self._arrival: dict[bytes, int] = {}
        self.lines = array("q")
        """The line of each record."""
        self.order = array("q")
        """The positions that `in_order` chose."""
        self._writer: SpoolWriter[R] = SpoolWriter(kind)
        self.add(records)

    def add(self, records: Iterable[tuple[int, R]]) -> None:
        """Add records, each with its line."""
        for chunk in chunks(records):
            self.add_encoded(Encoded.of(*zip(*chunk, strict=True)))

    def add_encoded(self, chunk: Encoded) -> None:
        """Add a few records that are already encoded."""
        positions = range(len(self), len(self) + len(chunk.ids))
        firsts = list(map(self._arrival.setdefault, chunk.ids, positions))
        self.lines.extend(chunk.lines)
        if len(self._arrival) < len(self):
            at = list(map(eq, firsts, positions)).index(False)
            problem = t(
                "'{id}' is already on line {line}. Each row needs its own id.",
                id=chunk.ids[at].decode(),
                line=self.lines[firsts[at]],
            )
            raise RepeatedIdError(problem, self._source, chunk.lines[at])
        self._writer.add_lines(chunk.text, chunk.sizes)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, id_: str) -> bool:
        return id_.encode() in self._arrival

    def in_order(self) -> Spool[R]:
        """Return all the records in the order of their ids."""
        self.order = array("q", sorted(self._arrival.values(), key=list(self._arrival).__getitem__))
        # The ids take most of a large run's memory, so they go before the copy is made.
        del self._arrival
        return self._writer.spool.picked(self.order)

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
        del self._arrival
        absent = compress(count(), map((-1).__eq__, positions))
        for chunk in chunks(enumerate(absent, len(self))):
            self._writer.add(self._kind(ids[place]) for _, place in chunk)
            for position, place in chunk:
                positions[place] = position
        return self._writer.spool.picked(positions), others


def _seek_and_read(file: int, size: int, offset: int) -> bytes:
    with _ONE_READER:
        os.lseek(file, offset, os.SEEK_SET)
        return os.read(file, size)


# A file's position is shared between threads and with a forked process. Only Windows cannot read without moving it.
_read_at: Callable[[int, int, int], bytes] = getattr(os, "pread", _seek_and_read)


def chunks(items: Iterable[T]) -> Iterator[list[T]]:
    """Yield the items a few at a time: enough to share the cost of a step, and few enough for large rows."""
    pending = iter(items)
    return iter(lambda: list(islice(pending, _ROWS_PER_WRITE)), [])


def batches(*spools: Spool[Case] | Spool[Prediction]) -> Iterator[tuple[int, int]]:
    """Yield spans of positions that are small in each of these aligned spools."""
    start = 0
    while start < len(spools[0]):
        stop = min(spool.batch_end(start) for spool in spools)
        yield start, stop
        start = stop


def hash_ahead(spools: Sequence[Spool[Case] | Spool[Prediction]]) -> None:
    """Work out the digests in a thread, since hashing needs no interpreter."""
    threading.Thread(target=lambda: [spool.digest for spool in spools], daemon=True).start()


def file_digest(path: Path) -> str:
    """Return the SHA-256 digest of a file's bytes."""
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()


def encode_lines(records: Iterable[msgspec.Struct]) -> Iterator[bytes]:
    """Encode records as the lines of a JSONL file, many at a time."""
    return map(_encoder.encode_lines, chunks(records))


def encoded(records: Iterable[msgspec.Struct]) -> tuple[bytes, list[int]]:
    """Encode a few records as the lines of a JSONL file, and give the length of each line."""
    lines = list(map(_encoder.encode, records))
    return b"\n".join([*lines, b""]), [len(line) + 1 for line in lines]


def encode_line(record: msgspec.Struct) -> bytes:
    """Encode a record as one line of a JSONL file."""
    return _encoder.encode(record) + b"\n"
