"""The monitor's journal in the store: scored days, alarms, and the rows of the logs that it has seen."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Self

import msgspec
from sqlalchemy import Connection, select

from assay.records.digests import digest
from assay.records.monitoring import AlarmEvent, Breach, Day
from assay.store.database import Store, now
from assay.store.labelling import as_json
from assay.store.tables import monitor_days, monitor_events, monitor_marks, monitor_rows

_BREACH = "breach"
_KEY_BYTES = 10
_KEYS_AT_ONCE = 10_000
_encode = msgspec.json.Encoder(enc_hook=repr, order="sorted").encode

Pieces = Iterable[tuple[str, str, str]]
"""What is known of the logs' rows, each piece as a kind, a day and a text."""


class Journal:
    """Reads and extends the monitoring history of one suite."""

    def __init__(self, store: Store, suite: str) -> None:
        self.store, self.suite = store, suite

    def days(self) -> list[Day]:
        """Return the scored days in order. A late batch belongs to the day that was newest when it came."""
        query = select(monitor_days.c.content).where(monitor_days.c.suite == self.suite).order_by(monitor_days.c.id)
        days: dict[str, Day] = {}
        with self.store.reading() as connection:
            for batch in map(msgspec.json.Decoder(Day).decode, connection.scalars(query)):
                if days.setdefault(batch.day, batch) is not batch:
                    days[max(days)].late.append(batch)
        return [days[day] for day in sorted(days)]

    def add_batch(self, batch: Day, results: object, rows_before: int, seen: Pieces, marks: Iterable[str]) -> None:
        """Record a day, or the rows that came after its first `rows_before`. Only the first record counts."""
        key = digest([batch.day, rows_before])[-len(batch.day) :] if rows_before else batch.day
        own = select(monitor_days.c.id).where(monitor_days.c.suite == self.suite, monitor_days.c.day == key)
        row = {"suite": self.suite, "day": key, "content": as_json(batch), "results": as_json(results)}
        with self.store.writing(exclusive=True) as connection:
            if connection.scalar(own) is None:
                connection.execute(monitor_days.insert(), row | {"created_at": now()})
                self._add_pieces(connection, seen)
                self._mark(connection, marks)

    def add_breaches(self, breaches: Iterable[Breach], seen: Pieces, marks: Iterable[str]) -> None:
        """Record what hard rules found together with the rows that they saw, so that a crash loses neither."""
        with self.store.writing() as connection:
            self._add_pieces(connection, ((_BREACH, breach.day, as_json(breach)) for breach in breaches))
            self._add_pieces(connection, seen)
            self._mark(connection, marks)

    def _add_pieces(self, connection: Connection, pieces: Pieces) -> None:
        for kind, day, content in pieces:
            connection.execute(
                monitor_rows.insert(), {"suite": self.suite, "kind": kind, "day": day, "content": content}
            )

    def breaches(self) -> list[Breach]:
        """Return every recorded failure of a hard rule, the earliest found first."""
        own = (monitor_rows.c.suite == self.suite) & (monitor_rows.c.kind == _BREACH)
        with self.store.reading() as connection:
            found = connection.scalars(select(monitor_rows.c.content).where(own).order_by(monitor_rows.c.id))
            return list(map(msgspec.json.Decoder(Breach).decode, found))

    def seen(self, kind: str, day: str) -> Iterator[str]:
        """Yield the stored fingerprints of a day's rows, one piece at a time."""
        query = select(monitor_rows.c.content).filter_by(suite=self.suite, kind=kind, day=day)
        with self.store.reading() as connection:
            yield from connection.scalars(query.execution_options(yield_per=1))

    def _events(self, connection: Connection) -> list[AlarmEvent]:
        query = select(monitor_events.c.content).where(monitor_events.c.suite == self.suite).order_by("id")
        return list(map(msgspec.json.Decoder(AlarmEvent).decode, connection.scalars(query)))

    def events(self) -> list[AlarmEvent]:
        """Return every raising and clearing of an alarm, the earliest first."""
        with self.store.reading() as connection:
            return self._events(connection)

    def add_events(self, following: Callable[[list[AlarmEvent]], list[AlarmEvent]]) -> list[AlarmEvent]:
        """Add the events that follow from those so far, in one transaction, so that two machines never both do."""
        with self.store.writing(exclusive=True) as connection:
            for event in (added := following(self._events(connection))):
                connection.execute(monitor_events.insert(), {"suite": self.suite, "content": as_json(event)})
        return added

    def marks(self) -> set[str]:
        """Return what is done: log files read to their end, how each day was read, and delivered events."""
        with self.store.reading() as connection:
            return set(connection.scalars(select(monitor_marks.c.mark).where(monitor_marks.c.suite == self.suite)))

    def mark(self, marks: Iterable[str]) -> None:
        """Record that these things are done."""
        with self.store.writing() as connection:
            self._mark(connection, marks)

    def _mark(self, connection: Connection, marks: Iterable[str]) -> None:
        for mark in marks:
            connection.execute(monitor_marks.insert(), {"suite": self.suite, "mark": mark})


def fingerprint(content: object) -> bytes:
    """Hash plain data to a few bytes, whatever the order of its keys."""
    try:
        encoded = _encode(content)
    except (TypeError, ValueError):
        # JSON cannot hold half a character or a key that is not text.
        encoded = ascii(content).encode()
    return hashlib.blake2s(encoded, digest_size=_KEY_BYTES).digest()


class SeenRows:
    """Tells which rows of the logs are new, by comparing their fingerprints with those of one kind in the journal.

    A row is known by its content and not by its file. A temporary database does the comparing, so memory stays flat.
    """

    def __init__(self, journal: Journal, kind: str) -> None:
        self._journal, self._kind, self._loaded = journal, kind, set[str]()
        self._scratch = sqlite3.connect("")
        self._scratch.executescript(
            "CREATE TABLE seen (day TEXT, key BLOB, new INTEGER, PRIMARY KEY (day, key)) WITHOUT ROWID;"
            "CREATE TABLE copies (file TEXT, key BLOB, count INTEGER, PRIMARY KEY (file, key)) WITHOUT ROWID;"
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self._scratch.close()

    def add(self, day: str, key: bytes) -> bool:
        """Note a fingerprint, and tell whether it is new."""
        if day not in self._loaded:
            self._loaded.add(day)
            for stored in map(bytes.fromhex, self._journal.seen(self._kind, day)):
                keys = ((day, stored[at : at + _KEY_BYTES]) for at in range(0, len(stored), _KEY_BYTES))
                self._scratch.executemany("INSERT OR IGNORE INTO seen VALUES (?, ?, 0)", keys)
        return bool(self._scratch.execute("INSERT OR IGNORE INTO seen VALUES (?, ?, 1)", (day, key)).rowcount)

    def add_request(self, day: str, key: bytes, file: str) -> bool:
        """Note a request, and tell whether it is new. Equal rows in one file are separate requests."""
        counting = "INSERT INTO copies VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1 RETURNING count"
        [(copy,)] = self._scratch.execute(counting, (file, key))
        return self.add(day, key if copy == 1 else fingerprint([key, copy]))

    def forget(self, day: str, key: bytes) -> None:
        """Take back a new fingerprint, so that its row is new on the next run too."""
        self._scratch.execute("UPDATE seen SET new = 0 WHERE day = ? AND key = ?", (day, key))

    def added(self, only_day: str | None = None) -> Iterator[tuple[str, str, str]]:
        """Yield the new fingerprints in pieces for the journal, each as its kind, its day and its content."""
        for day in [only_day] if only_day else sorted(self._loaded):
            keys = (key for (key,) in self._scratch.execute("SELECT key FROM seen WHERE day = ? AND new", (day,)))
            while piece := b"".join(islice(keys, _KEYS_AT_ONCE)):
                yield self._kind, day, piece.hex()
