"""Handing out items and taking answers, for many people at once.

An offer is a ticket for one person to answer one item. The browser holds nothing but the ticket, and each ticket
takes one answer, so a form that is sent twice, or again after a crash, is recorded once.
"""

import secrets
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import structs
from sqlalchemy import ColumnElement, Connection, Row, exists, func, select

from assay.errors import InputError
from assay.messages import t
from assay.review.blind import Answer, read_answer
from assay.review.consensus import Consensus, check_arbitrator, reach_consensus
from assay.review.records import Label, Purpose, Task
from assay.review.tasks import NotFoundError, add_label, item_labels, read_items, recorded
from assay.store import Store
from assay.store.database import now
from assay.store.tables.labelling import labels, offers, task_items

BATCH = 20
REPEAT_EVERY = 10
REPEAT_GAP = 5
"""A repeat is of an item at least this many answers back."""
LEASE = timedelta(minutes=10)

_UNANSWERED = ~exists().where(labels.c.ticket == offers.c.ticket)


@dataclass(frozen=True)
class Offer:
    ticket: str
    task_id: str
    position: int
    person: str
    purpose: Purpose
    swapped: bool


def _as_offer(row: Row[Any]) -> Offer:
    return Offer(row.ticket, row.task_id, row.position, row.person, row.purpose, row.swapped)


def _held(task: Task) -> ColumnElement[bool]:
    """Offers that keep their item from other people: unanswered, and made a short while ago."""
    since = (datetime.now(UTC) - LEASE).isoformat(timespec="milliseconds")
    return (offers.c.task_id == task.id) & (offers.c.created_at > since) & _UNANSWERED


def _own_open_offer(connection: Connection, task: Task, person: str, *purposes: Purpose) -> Offer | None:
    query = select(offers).where(_held(task), offers.c.person == person, offers.c.purpose.in_(purposes))
    row = connection.execute(query.order_by(offers.c.created_at.desc()).limit(1)).first()
    return None if row is None else _as_offer(row)


def _make_offer(
    connection: Connection, task: Task, position: int, person: str, purpose: Purpose, swapped: bool | None = None
) -> Offer:
    swapped = bool(secrets.randbits(1)) if swapped is None else swapped
    offer = Offer(secrets.token_hex(16), task.id, position, person, purpose, swapped)
    connection.execute(offers.insert(), asdict(offer) | {"created_at": now()})
    return offer


def _answered(connection: Connection, task: Task, person: str) -> list[Row[Any]]:
    query = select(labels.c.position, labels.c.purpose).where(labels.c.task_id == task.id, labels.c.person == person)
    return list(connection.execute(query.where(labels.c.purpose.in_(("label", "repeat"))).order_by(labels.c.id)))


def answers_given(store: Store, task: Task, person: str) -> int:
    with store.reading() as connection:
        return len(_answered(connection, task, person))


def next_offer(store: Store, task: Task, person: str) -> Offer | None:
    """None if every item that is left has enough people, or has been labelled by this one."""
    with store.writing(exclusive=True) as connection:
        if offer := _own_open_offer(connection, task, person, "label", "repeat"):
            return offer
        if (position := _next_position(connection, task, person)) is None:
            return None
        answered = _answered(connection, task, person)
        # A review is meant to take minutes, and shows the judge's reason, after which no repeat would be blind.
        if task.kind != "review" and len(answered) % REPEAT_EVERY == REPEAT_EVERY - 1:
            repeated = {row.position for row in answered if row.purpose == "repeat"}
            earlier = [row.position for row in answered[:-REPEAT_GAP] if row.position not in repeated]
            return _make_offer(connection, task, secrets.choice(earlier), person, "repeat")
        return _make_offer(connection, task, position, person, "label")


def _next_position(connection: Connection, task: Task, person: str) -> int | None:
    given = select(labels.c.position, labels.c.person).where(labels.c.task_id == task.id, labels.c.purpose == "label")
    claims = given.union(select(offers.c.position, offers.c.person).where(_held(task), offers.c.purpose == "label"))
    claimed = claims.subquery()
    full = select(claimed.c.position).group_by(claimed.c.position).having(func.count() >= task.labellers)
    own = select(labels.c.position).where(labels.c.task_id == task.id, labels.c.person == person)
    position = task_items.c.position
    query = select(position).where(task_items.c.task_id == task.id, position.not_in(full), position.not_in(own))
    found: int | None = connection.scalar(query.order_by(position).limit(1))
    return found


def next_dispute(store: Store, task: Task, person: str) -> Offer | None:
    """An item on which two other people disagree."""
    with store.writing(exclusive=True) as connection:
        consensus = recorded(store, task, connection).consensus
        disputes = {at for at, found in consensus.items() if found.disputed and person not in found.votes}
        if (offer := _own_open_offer(connection, task, person, "arbitration")) and offer.position in disputes:
            return offer
        taken = select(offers.c.position).where(_held(task), offers.c.purpose == "arbitration")
        free = disputes - set(connection.scalars(taken))
        return _make_offer(connection, task, min(free), person, "arbitration") if free else None


def find_offer(store: Store, task: Task, ticket: str, person: str) -> Offer:
    query = select(offers).where(offers.c.ticket == ticket, offers.c.task_id == task.id, offers.c.person == person)
    with store.reading() as connection:
        row = connection.execute(query).first()
    if row is None:
        raise NotFoundError(t("This item was not offered to you."))
    return _as_offer(row)


def _is_answered(connection: Connection, offer: Offer) -> bool:
    return connection.scalar(select(labels.c.id).where(labels.c.ticket == offer.ticket)) is not None


def _consensus_on(connection: Connection, task: Task, position: int) -> Consensus:
    return reach_consensus(item_labels(connection, task, position), task.labellers)[position]


def label_given(store: Store, task: Task, offer: Offer) -> Label | None:
    with store.reading() as connection:
        if not _is_answered(connection, offer):
            return None
        return [label for label in item_labels(connection, task, offer.position) if label.person == offer.person][-1]


def offer_correction(store: Store, task: Task, earlier: Offer) -> Offer:
    """The same item the same way round. An arbitration or a repeat is corrected by making another."""
    if label_given(store, task, earlier) is None:
        return earlier
    purpose: Purpose = "correction" if earlier.purpose == "label" else earlier.purpose
    with store.writing() as connection:
        return _make_offer(connection, task, earlier.position, earlier.person, purpose, earlier.swapped)


def offer_again(store: Store, task: Task, position: int, person: str, may_arbitrate: bool) -> Offer:
    """A labelled item, to one of its labellers for a correction, or to someone else for a new arbitration."""
    with store.writing() as connection:
        found = _consensus_on(connection, task, position)
        if person not in found.votes and not (may_arbitrate and found.label):
            raise InputError(t("Only its labellers or an arbitrator can correct this label."))
        return _make_offer(connection, task, position, person, "correction" if person in found.votes else "arbitration")


def submit(store: Store, task: Task, offer: Offer, answer: Answer) -> None:
    item = read_items(store, task, [offer.position])[offer.position]
    label, grounds = read_answer(answer, item, task.questions[item.metric], offer.swapped, offer.purpose)
    with store.writing(exclusive=True) as connection:
        if not _is_answered(connection, offer):
            record_label(
                connection, task, Label(offer.position, offer.person, offer.purpose, label, grounds), offer.ticket
            )


def record_label(connection: Connection, task: Task, label: Label, ticket: str | None = None) -> None:
    """A person's second word on an item is a correction, however it arrives."""
    found = _consensus_on(connection, task, label.position)
    check_arbitrator(label, found)
    if label.purpose == "label" and label.person in found.votes:
        label = structs.replace(label, purpose="correction")
    add_label(connection, task.id, label, ticket)
