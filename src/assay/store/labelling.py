"""Labelling tasks in the store, with their items, offers and labels.

Tasks, items and grounds are kept as JSON, which the `labels` package decodes. A function that takes a connection is
one step of a transaction that its caller holds.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any, Literal

import msgspec
from sqlalchemy import Connection as Connection
from sqlalchemy import Executable, Row, Table, exists, select

from assay.records.errors import InputError
from assay.records.messages import t
from assay.store.database import Store, now
from assay.store.tables import disagreement_tags, labels, offers, task_items, tasks

Purpose = Literal["label", "repeat", "correction", "arbitration"]
Rows = Sequence[Row[*tuple[Any, ...]]]

_OFFERS = select(*offers.c["ticket", "task_id", "position", "person", "purpose", "swapped"])


class NotFoundError(InputError):
    """The store has no such task, run or offer."""


@dataclass(frozen=True)
class Offer:
    """A ticket for one person to answer one item."""

    ticket: str
    task_id: str
    position: int
    person: str
    purpose: Purpose
    swapped: bool


def as_json(record: object) -> str:
    """Encode a record as the text that a column holds."""
    return msgspec.json.encode(record).decode()


def read_all(store: Store, query: Executable) -> Rows:
    """Run one query and return all of its rows."""
    with store.reading() as connection:
        return connection.execute(query).all()


def add_dated(store: Store, table: Table, **row: object) -> None:
    """Add one row to a table, with the present time."""
    with store.writing() as connection:
        connection.execute(table.insert(), row | {"created_at": now()})


def add_task(store: Store, task_id: str, suite: str, task: object, items: Iterable[object]) -> None:
    """Add a task with its items, unless the store has a task with this id."""
    rows = [{"task_id": task_id, "position": at, "content": as_json(item)} for at, item in enumerate(items)]
    with store.writing(exclusive=True) as connection:
        if not connection.scalar(select(tasks.c.id).where(tasks.c.id == task_id)):
            connection.execute(tasks.insert(), {"id": task_id, "suite": suite, "content": as_json(task)})
            connection.execute(task_items.insert(), rows)


def task_json(store: Store, task_id: str) -> str:
    """Read one task, or raise NotFoundError."""
    for row in read_all(store, select(tasks.c.content).where(tasks.c.id == task_id)):
        return str(row.content)
    raise NotFoundError(t("The store has no task '{id}'.", id=task_id))


def task_rows(store: Store, suite: str | None, limit: int | None, offset: int) -> Rows:
    """Read the `content` of a suite's tasks, or of all tasks, the newest first."""
    query = select(tasks.c.content).order_by(tasks.c.number.desc()).limit(limit).offset(offset)
    return read_all(store, query.where(tasks.c.suite == suite) if suite else query)


def item_rows(store: Store, task_id: str, positions: Iterable[int] | None) -> Rows:
    """Read the `position` and `content` of some or all of a task's items, in order."""
    query = select(*task_items.c["position", "content"]).filter_by(task_id=task_id).order_by("position")
    return read_all(store, query if positions is None else query.where(task_items.c.position.in_(list(positions))))


def label_rows(connection: Connection, task_id: str, *, after: int = 0, position: int | None = None) -> Rows:
    """Read a task's labels whose `id` is above `after`, or those of one item, the oldest first."""
    columns = labels.c["id", "position", "person", "purpose", "label", "grounds", "created_at"]
    query = select(*columns).where(labels.c.task_id == task_id, labels.c.id > after).order_by(labels.c.id)
    return connection.execute(query if position is None else query.where(labels.c.position == position)).all()


def add_label_row(connection: Connection, row: Mapping[str, Any]) -> None:
    """Add a label. The transaction must be exclusive, so that ids grow in the order in which labels appear."""
    connection.execute(labels.insert(), row)


def add_offer(connection: Connection, offer: Offer) -> Offer:
    """Record that an offer is made now, and return it."""
    connection.execute(offers.insert(), asdict(offer) | {"created_at": now()})
    return offer


def read_offer(store: Store, task_id: str, ticket: str, person: str) -> Offer:
    """Read the offer that was made to this person under this ticket, or raise NotFoundError."""
    for row in read_all(store, _OFFERS.filter_by(ticket=ticket, task_id=task_id, person=person)):
        return Offer(*row)
    raise NotFoundError(t("This item was not offered to you."))


def open_offers(connection: Connection, task_id: str, lease: timedelta) -> list[Offer]:
    """List a task's unanswered offers that are younger than `lease`, the newest first."""
    unanswered = ~exists().where(labels.c.ticket == offers.c.ticket)
    query = _OFFERS.where(offers.c.task_id == task_id, offers.c.created_at > now(-lease), unanswered)
    return [Offer(*row) for row in connection.execute(query.order_by(offers.c.created_at.desc()))]


def is_answered(connection: Connection, offer: Offer) -> bool:
    """Tell whether a label was recorded under this offer's ticket."""
    return connection.scalar(select(labels.c.id).where(labels.c.ticket == offer.ticket)) is not None


def arbitrators(connection: Connection, task_id: str) -> Sequence[str]:
    """List the people who were ever offered one of this task's disputes."""
    query = select(offers.c.person).filter_by(task_id=task_id, purpose="arbitration")
    return connection.scalars(query.distinct()).all()


def add_tag(store: Store, task_id: str, position: int, tag: str, person: str) -> None:
    """Record why people and the judge disagree on an item."""
    add_dated(store, disagreement_tags, task_id=task_id, position=position, tag=tag, person=person)


def tag_rows(store: Store, task_id: str) -> Rows:
    """Read the `position` and `tag` of a task's tags, the oldest first."""
    return read_all(store, select(disagreement_tags).filter_by(task_id=task_id).order_by("id"))
