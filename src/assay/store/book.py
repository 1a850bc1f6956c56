"""The book of labels in the store, and the labelling records from which it fills."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, Row, func, select

from assay.records.book import Line, criterion_of
from assay.store.database import Store
from assay.store.tables.book import book, bookmarks
from assay.store.tables.labelling import labels, task_items, tasks
from assay.store.tables.runs import run_files, runs
from assay.store.tables.service import jobs

_AT_ONCE = 500
_decode = msgspec.json.Decoder(Line).decode


def add_lines(connection: Connection, lines: Iterable[tuple[str, Line]]) -> None:
    """Add each (digest, line) that the book lacks. The transaction must be exclusive."""
    new = dict(lines)
    digests = list(new)
    for start in range(0, len(digests), _AT_ONCE):
        part = digests[start : start + _AT_ONCE]
        for held in connection.scalars(select(book.c.digest).where(book.c.digest.in_(part))):
            del new[held]
    rows = [
        {"digest": digest, "criterion": criterion_of(line), "content": msgspec.json.encode(line).decode()}
        for digest, line in new.items()
    ]
    if rows:
        connection.execute(book.insert(), rows)


def read_lines(store: Store, criteria: Collection[str] | None = None, after: int = 0) -> list[Line]:
    """Read the lines about these criteria, or about any, that were added after the place `after`."""
    query = select(book.c.content).where(book.c.id > after)
    if criteria is not None:
        query = query.where(book.c.criterion.in_(list(criteria)))
    with store.reading() as connection:
        return list(map(_decode, connection.scalars(query)))


def last_place(store: Store) -> int:
    """Return a number that grows whenever the book does, or 0 if it is empty."""
    with store.reading() as connection:
        return int(connection.scalar(select(func.max(book.c.id))) or 0)


def bookmark(store: Store, name: str) -> int | None:
    """Return how far the reader with this name has come, or None if it never began."""
    with store.reading() as connection:
        place: int | None = connection.scalar(select(bookmarks.c.place).where(bookmarks.c.name == name))
    return place


def set_bookmark(connection: Connection, name: str, place: int) -> None:
    """Record how far a reader has come. The transaction must be exclusive."""
    if not connection.execute(bookmarks.update().where(bookmarks.c.name == name).values(place=place)).rowcount:
        connection.execute(bookmarks.insert(), {"name": name, "place": place})


def task_labels_after(store: Store, place: int) -> Sequence[Row[Any]]:
    """Read the next few labels given in tasks, each with the JSON of its `task` and its `item`."""
    its_item = (task_items.c.task_id == labels.c.task_id) & (task_items.c.position == labels.c.position)
    query = (
        select(labels, tasks.c.content.label("task"), task_items.c.content.label("item"))
        .join(tasks, tasks.c.id == labels.c.task_id)
        .join(task_items, its_item)
        .where(labels.c.id > place)
    )
    with store.reading() as connection:
        return connection.execute(query.order_by(labels.c.id).limit(_AT_ONCE)).all()


def runs_with_file(store: Store, name: str) -> Sequence[Row[Any]]:
    """List the runs whose folder holds a file of this name, the oldest first."""
    query = select(runs).join(run_files, run_files.c.run_id == runs.c.id).where(run_files.c.name == name)
    with store.reading() as connection:
        return connection.execute(query.order_by(runs.c.number)).all()


def belongs_to_a_service(store: Store) -> bool:
    """Tell whether any job was ever submitted to this store."""
    with store.reading() as connection:
        return connection.scalar(select(jobs.c.id).limit(1)) is not None
