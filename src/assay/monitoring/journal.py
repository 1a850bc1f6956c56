"""One suite's monitoring in the store."""

from collections.abc import Callable, Iterable

import msgspec
from sqlalchemy import Connection, select

from assay.monitoring.records import Day, Event
from assay.review.tasks import as_text
from assay.store import Store
from assay.store.database import now
from assay.store.tables.monitoring import monitor_days, monitor_events, monitor_marks


class Journal:
    def __init__(self, store: Store, suite: str) -> None:
        self.store, self.suite = store, suite

    def days(self) -> list[Day]:
        query = select(monitor_days.c.content).where(monitor_days.c.suite == self.suite).order_by(monitor_days.c.day)
        with self.store.reading() as connection:
            return list(map(msgspec.json.Decoder(Day).decode, connection.scalars(query)))

    def add_day(self, day: Day, results: object) -> None:
        """The first audit of a day is the one that counts."""
        own = select(monitor_days.c.id).where(monitor_days.c.suite == self.suite, monitor_days.c.day == day.day)
        row = {"suite": self.suite, "day": day.day, "content": as_text(day), "results": as_text(results)}
        with self.store.writing(exclusive=True) as connection:
            if connection.scalar(own) is None:
                connection.execute(monitor_days.insert(), row | {"created_at": now()})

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
                connection.execute(monitor_events.insert(), {"suite": self.suite, "content": as_text(event)})
        return added

    def marks(self) -> set[str]:
        """Digests of what is done: log files that are read to their end, and events that are delivered."""
        with self.store.reading() as connection:
            return set(connection.scalars(select(monitor_marks.c.mark).where(monitor_marks.c.suite == self.suite)))

    def mark(self, marks: Iterable[str]) -> None:
        with self.store.writing() as connection:
            for mark in marks:
                connection.execute(monitor_marks.insert(), {"suite": self.suite, "mark": mark})
