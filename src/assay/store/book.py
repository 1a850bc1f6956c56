"""The book of labels in the store, and the labelling records from which it fills."""

from collections.abc import Collection, Mapping

import msgspec
from sqlalchemy import func, select

from assay.records.book import Line, criterion_of
from assay.store.database import Store
from assay.store.labelling import Rows, as_json, read_all
from assay.store.tables import book, bookmarks, jobs, labels, run_files, runs, task_items, tasks

_AT_ONCE = 500
_decode = msgspec.json.Decoder(Line).decode


def add_lines(store: Store, lines: Mapping[str, Line]) -> None:
    """Add the lines that the book lacks. `lines` holds each under its digest."""
    digests = list(lines)
    with store.writing(exclusive=True) as connection:
        for start in range(0, len(digests), _AT_ONCE):
            part = digests[start : start + _AT_ONCE]
            held = set(connection.scalars(select(book.c.digest).where(book.c.digest.in_(part))))
            new = {digest: lines[digest] for digest in part if digest not in held}
            rows = [{"digest": key, "criterion": criterion_of(new[key]), "content": as_json(new[key])} for key in new]
            if rows:
                connection.execute(book.insert(), rows)


def read_lines(store: Store, criteria: Collection[str] | None = None, after: int = 0) -> list[Line]:
    """Read the lines about these criteria, or about any, that were added after the place `after`."""
    query = select(book.c.content).where(book.c.id > after)
    if criteria is not None:
        query = query.where(book.c.criterion.in_(list(criteria)))
    return [_decode(row.content) for row in read_all(store, query)]


def last_place(store: Store, criteria: Collection[str] | None = None) -> int:
    """Return a number that grows with each line about these criteria, or about any. It is 0 if there is none."""
    query = select(func.max(book.c.id))
    if criteria is not None:
        query = query.where(book.c.criterion.in_(list(criteria)))
    return int(read_all(store, query)[0][0] or 0)


def bookmark(store: Store, name: str) -> int | None:
    """Return how far the reader with this name has come, or None if it never began."""
    return next((row.place for row in read_all(store, select(bookmarks).filter_by(name=name))), None)


def set_bookmark(store: Store, name: str, place: int) -> None:
    """Record how far a reader has come."""
    with store.writing(exclusive=True) as connection:
        if not connection.execute(bookmarks.update().where(bookmarks.c.name == name).values(place=place)).rowcount:
            connection.execute(bookmarks.insert(), {"name": name, "place": place})


def task_labels_after(store: Store, place: int) -> Rows:
    """Read the next few labels given in tasks, each with the JSON of its `task` and its `item`."""
    its_item = (task_items.c.task_id == labels.c.task_id) & (task_items.c.position == labels.c.position)
    query = (
        select(labels, tasks.c.content.label("task"), task_items.c.content.label("item"))
        .join(tasks, tasks.c.id == labels.c.task_id)
        .join(task_items, its_item)
        .where(labels.c.id > place)
    )
    return read_all(store, query.order_by(labels.c.id).limit(_AT_ONCE))


def runs_with_file(store: Store, name: str) -> Rows:
    """List the runs whose folder holds a file of this name, the oldest first."""
    query = select(runs).join(run_files, run_files.c.run_id == runs.c.id).where(run_files.c.name == name)
    return read_all(store, query.order_by(runs.c.number))


def belongs_to_a_service(store: Store) -> bool:
    """Tell whether any job was ever submitted to this store."""
    return bool(read_all(store, select(jobs.c.id).limit(1)))
