"""Tasks in the store: making one, and reading back what people said."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from assay.labels.consensus import Consensus, reach_consensus
from assay.labels.records import Grounds, Item, Kind, Label, Question, Task
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.store import Store
from assay.store.database import now
from assay.store.tables.labelling import labels, task_items, tasks

MAX_ITEMS = 5000

_decode_task = msgspec.json.Decoder(Task).decode
_decode_item = msgspec.json.Decoder(Item).decode
_decode_grounds = msgspec.json.Decoder(Grounds).decode


class NotFoundError(InputError):
    pass


@dataclass(frozen=True)
class Outcome:
    position: int
    item: Item
    question: Question
    consensus: Consensus

    @property
    def score(self) -> float | None:
        """None while the item is open, or if the evidence was insufficient."""
        return self.question.score(self.consensus.label)

    @property
    def failed(self) -> bool:
        return self.question.fails(self.consensus.label)


@dataclass(frozen=True)
class Progress:
    settled: int
    disputed: int
    remaining: int
    labels: int

    def blind(self) -> "Progress":
        """A labeller who saw whether an item had settled would know what the other person said."""
        return Progress(self.settled + self.disputed, 0, self.remaining - self.disputed, self.labels)


@dataclass(frozen=True)
class Recorded:
    last_id: int
    labels: tuple[Label, ...]
    """In the order that they were recorded."""
    consensus: Mapping[int, Consensus]
    """By position, for the items that anyone has labelled."""


def as_json(record: object) -> str:
    return msgspec.json.encode(record).decode()


def create_task(
    store: Store,
    name: str,
    suite: str,
    kind: Kind,
    questions: Mapping[str, Question],
    items: Sequence[Item],
    *,
    labellers: int = 2,
    key: str | None = None,
    run_id: str | None = None,
    created_by: str = "",
) -> Task:
    """Items are offered in the order given. A second call with the same `key` returns the first one's task.

    Labellers see `name`, so it must not name a model or a verdict.
    """
    if not 0 < len(items) <= MAX_ITEMS:
        raise InputError(t("A task holds 1 to {limit} items, not {count}.", limit=MAX_ITEMS, count=len(items)))
    if labellers not in (1, 2):
        raise InputError(t("Each item is labelled by one person or by two."))
    id_ = digest(key or secrets.token_hex())[-12:]
    salt = secrets.token_hex(16)
    task = Task(id_, name, suite, kind, dict(questions), labellers, len(items), salt, run_id, created_by, now())
    rows = [{"task_id": id_, "position": position, "content": as_json(item)} for position, item in enumerate(items)]
    with store.writing(exclusive=True) as connection:
        if existing := connection.scalar(select(tasks.c.content).where(tasks.c.id == id_)):
            return _decode_task(existing)
        connection.execute(tasks.insert(), {"id": id_, "suite": suite, "content": as_json(task)})
        connection.execute(task_items.insert(), rows)
    return task


def find_task(store: Store, task_id: str) -> Task:
    with store.reading() as connection:
        content = connection.scalar(select(tasks.c.content).where(tasks.c.id == task_id))
    if content is None:
        raise NotFoundError(t("The store has no task '{id}'.", id=task_id))
    return _decode_task(content)


def list_tasks(store: Store, suite: str | None = None, limit: int | None = None, offset: int = 0) -> list[Task]:
    """The newest first."""
    query = select(tasks.c.content).order_by(tasks.c.number.desc()).limit(limit).offset(offset)
    with store.reading() as connection:
        return list(map(_decode_task, connection.scalars(query.where(tasks.c.suite == suite) if suite else query)))


def read_items(store: Store, task: Task, positions: Iterable[int] | None = None) -> dict[int, Item]:
    query = select(task_items.c.position, task_items.c.content).where(task_items.c.task_id == task.id)
    if positions is not None:
        query = query.where(task_items.c.position.in_(list(positions)))
    with store.reading() as connection:
        return {position: _decode_item(text) for position, text in connection.execute(query.order_by("position"))}


def _labels_where(connection: Connection, *conditions: ColumnElement[bool]) -> dict[int, Label]:
    columns = labels.c["id", "position", "person", "purpose", "label", "grounds", "created_at"]
    rows = connection.execute(select(*columns).where(*conditions).order_by(labels.c.id)).all()
    return {
        id_: Label(at, person, purpose, label, _decode_grounds(grounds), created_at)
        for id_, at, person, purpose, label, grounds, created_at in rows
    }


def item_labels(connection: Connection, task: Task, position: int) -> list[Label]:
    """In the order that they were recorded."""
    return list(_labels_where(connection, labels.c.task_id == task.id, labels.c.position == position).values())


@lru_cache(maxsize=128)
def _last_seen(_store: Store, _task_id: str) -> list[Recorded]:
    return [Recorded(0, (), {})]


def recorded(store: Store, task: Task, connection: Connection | None = None) -> Recorded:
    """Labels are only ever added, one writer at a time, so only those since the last call need reading."""
    holder = _last_seen(store, task.id)
    known = holder[0]
    with nullcontext(connection) if connection else store.reading() as reader:
        new = _labels_where(reader, labels.c.task_id == task.id, labels.c.id > known.last_id)
    if new:
        everything, touched = (*known.labels, *new.values()), {label.position for label in new.values()}
        changed = reach_consensus((label for label in everything if label.position in touched), task.labellers)
        known = holder[0] = Recorded(max(new), everything, {**known.consensus, **changed})
    return known


def add_label(connection: Connection, task_id: str, label: Label, ticket: str | None = None) -> None:
    """Record a label. One that is copied from the book keeps its time. The transaction must be exclusive."""
    row = msgspec.structs.asdict(label) | {"grounds": as_json(label.grounds), "created_at": label.created_at or now()}
    connection.execute(labels.insert(), row | {"task_id": task_id, "ticket": ticket})


def task_outcomes(store: Store, task: Task, positions: Iterable[int] | None = None) -> list[Outcome]:
    consensus = recorded(store, task).consensus
    return [
        Outcome(position, item, task.questions[item.metric], consensus.get(position) or Consensus(task.labellers))
        for position, item in read_items(store, task, positions).items()
    ]


def task_progress(store: Store, task: Task) -> Progress:
    found = recorded(store, task).consensus.values()
    settled = sum(consensus.label is not None for consensus in found)
    votes = sum(min(len(consensus.votes), task.labellers) for consensus in found)
    return Progress(settled, sum(consensus.disputed for consensus in found), task.size - settled, votes)
