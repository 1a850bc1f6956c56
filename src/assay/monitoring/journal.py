"""One suite's monitoring in the store."""

from collections.abc import Callable, Iterable

import msgspec
from sqlalchemy import Connection, select

from assay.manifest import digest
from assay.monitoring.records import Day, Event
from assay.review.tasks import as_json
from assay.store import Store
from assay.store.database import now
from assay.store.tables.monitoring import monitor_days, monitor_events, monitor_marks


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

    def add_batch(self, batch: Day, results: object, rows_before: int, marks: Iterable[str]) -> None:
        """Record a day, or the rows that came after its first `rows_before`. The first audit of them counts."""
        key = digest([batch.day, rows_before])[-len(batch.day) :] if rows_before else batch.day
        own = select(monitor_days.c.id).where(monitor_days.c.suite == self.suite, monitor_days.c.day == key)
        row = {"suite": self.suite, "day": key, "content": as_json(batch), "results": as_json(results)}
        with self.store.writing(exclusive=True) as connection:
            if connection.scalar(own) is None:
                connection.execute(monitor_days.insert(), row | {"created_at": now()})
                self._mark(connection, marks)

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
        """What is done: log files that are read to their end, rows that are counted, events that are delivered."""
        with self.store.reading() as connection:
            return set(connection.scalars(select(monitor_marks.c.mark).where(monitor_marks.c.suite == self.suite)))

    def mark(self, marks: Iterable[str]) -> None:
        with self.store.writing() as connection:
            self._mark(connection, marks)

    def _mark(self, connection: Connection, marks: Iterable[str]) -> None:
        for mark in marks:
            connection.execute(monitor_marks.insert(), {"suite": self.suite, "mark": mark})
