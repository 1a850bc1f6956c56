"""One suite's monitoring in the store."""

from collections.abc import Callable, Iterable, Iterator

import msgspec
from sqlalchemy import Connection, select

from assay.labels.tasks import as_json
from assay.monitoring.records import Breach, Day, Event
from assay.records.digests import digest
from assay.store import Store
from assay.store.database import now
from assay.store.tables.monitoring import monitor_days, monitor_events, monitor_marks, monitor_rows

_BREACH = "breach"

Pieces = Iterable[tuple[str, str, str]]
"""What is known of the logs' rows, each piece as a kind, a day and a text."""


class Journal:
    def __init__(self, store: Store, suite: str) -> None:
        self.store, self.suite = store, suite

    def days(self) -> list[Day]:
        query = select(monitor_days.c.content).where(monitor_days.c.suite == self.suite).order_by(monitor_days.c.id)
        days: dict[str, Day] = {}
        with self.store.reading() as connection:
            for batch in map(msgspec.json.Decoder(Day).decode, connection.scalars(query)):
                if days.setdefault(batch.day, batch) is not batch:
                    days[max(days)].late.append(batch)
        return [days[day] for day in sorted(days)]

    def add_batch(self, batch: Day, results: object, rows_before: int, seen: Pieces, marks: Iterable[str]) -> None:
        """Record a day, or the rows that came after its first `rows_before`. The first audit of them counts."""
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

    def _events(self, connection: Connection) -> list[Event]:
        query = select(monitor_events.c.content).where(monitor_events.c.suite == self.suite).order_by("id")
        return list(map(msgspec.json.Decoder(Event).decode, connection.scalars(query)))

    def events(self) -> list[Event]:
        with self.store.reading() as connection:
            return self._events(connection)

    def add_events(self, following: Callable[[list[Event]], list[Event]]) -> list[Event]:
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
        with self.store.writing() as connection:
            self._mark(connection, marks)

    def _mark(self, connection: Connection, marks: Iterable[str]) -> None:
        for mark in marks:
            connection.execute(monitor_marks.insert(), {"suite": self.suite, "mark": mark})
