"""Tasks in the store: making one, reading back what people said, and sharing that with the book of labels."""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import msgspec
from msgspec import structs

from assay.labels.consensus import Consensus, reach_consensus
from assay.labels.records import Grounds, Item, Kind, Label, Question, Task
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import person_key
from assay.records.phrases import Wording
from assay.runs.book.entries import Standing
from assay.runs.book.keeping import keep_lines, open_book, share_lines, with_checks
from assay.store import Store, task_settings
from assay.store import labelling as stored
from assay.store.database import now
from assay.store.labelling import Connection

MAX_ITEMS = 5000

_decode_task = msgspec.json.Decoder(Task).decode
_decode_item = msgspec.json.Decoder(Item).decode
_decode_grounds = msgspec.json.Decoder(Grounds).decode


@dataclass(frozen=True)
class Outcome:
    position: int
    item: Item
    question: Question
    consensus: Consensus

    @property
    def score(self) -> float | None:
        """Return the score, or None if the item is open or the evidence was insufficient."""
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

    @property
    def size(self) -> int:
        """How many items count. One that was skipped because it can no longer matter does not."""
        return self.settled + self.remaining

    def blind(self) -> "Progress":
        """Count disputes as settled, since a labeller who saw one would know what the other person said."""
        return Progress(self.settled + self.disputed, 0, self.remaining - self.disputed, self.labels)


@dataclass(frozen=True)
class Recorded:
    last_id: int
    labels: tuple[Label, ...]
    """In the order that they were recorded."""
    consensus: Mapping[int, Consensus]
    """By position, for the items that anyone has labelled."""


def check_size(count: int) -> None:
    """Refuse a number of items that a task cannot hold."""
    if not 0 < count <= MAX_ITEMS:
        raise InputError(t("A task holds 1 to {limit} items, not {count}.", limit=MAX_ITEMS, count=count))


def create_task(
    store: Store,
    name: Wording,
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
    """Store a task whose items are offered in the order given, or return the earlier task with the same `key`.

    Labellers see `name`, so it must not name a model or a verdict.
    """
    check_size(len(items))
    if labellers not in (1, 2):
        raise InputError(t("Each item is labelled by one person or by two."))
    id_ = digest(key or secrets.token_hex())[-12:]
    salt = secrets.token_hex(16)
    task = Task(id_, str(name), suite, kind, dict(questions), labellers, len(items), salt, run_id, created_by, now())
    stored.add_task(store, id_, suite, task if isinstance(name, str) else structs.replace(task, phrase=name), items)
    return find_task(store, id_)


def find_task(store: Store, task_id: str) -> Task:
    """Read a task, or raise NotFoundError."""
    return _decode_task(stored.task_json(store, task_id))


def change_task(store: Store, task: Task, **fields: object) -> Task:
    """Store new values for some of a task's fields, and return the task with them."""
    changed = structs.replace(task, **fields)
    if changed != task:
        task_settings.change_task(store, task.id, fields)
    return changed


def let_one_person_decide(store: Store, task: Task) -> Task:
    """Turn a task for two people into a task for one. The labels that waited for a second person then count."""
    questions = with_checks(store, task.questions, task.kind, task.run_id)
    book, items = open_book(store, None, questions.values()), read_items(store, task).values()
    said = (entry for item in items for entry in book.history(item.subject(questions).key))
    keep_lines(store, [structs.replace(entry, needs=1) for entry in said])
    return change_task(store, task, labellers=1)


def list_tasks(store: Store, suite: str | None = None, limit: int | None = None, offset: int = 0) -> list[Task]:
    """List a suite's tasks, or all tasks, the newest first."""
    return [_decode_task(row.content) for row in stored.task_rows(store, suite, limit, offset)]


def read_items(store: Store, task: Task, positions: Iterable[int] | None = None) -> dict[int, Item]:
    """Read some or all of a task's items, by position."""
    return {position: _decode_item(text) for position, text in stored.item_rows(store, task.id, positions)}


def read_labels(connection: Connection, task: Task, *, after: int = 0, position: int | None = None) -> dict[int, Label]:
    """Read a task's labels whose id is above `after`, or those of one item, by id and the oldest first."""
    rows = stored.label_rows(connection, task.id, after=after, position=position)
    return {
        id_: Label(at, person, purpose, label, _decode_grounds(grounds), created_at)
        for id_, at, person, purpose, label, grounds, created_at in rows
    }


@lru_cache(maxsize=128)
def _last_seen(_store: Store, _task_id: str, _labellers: int) -> list[Recorded]:
    return [Recorded(0, (), {})]


def recorded(store: Store, task: Task, connection: Connection | None = None) -> Recorded:
    """Return all that people have said in a task. Labels are only ever added, so only the new ones are read."""
    holder = _last_seen(store, task.id, task.labellers)
    known = holder[0]
    with nullcontext(connection) if connection else store.reading() as reader:
        new = read_labels(reader, task, after=known.last_id)
    if new:
        everything, touched = (*known.labels, *new.values()), {label.position for label in new.values()}
        changed = reach_consensus((label for label in everything if label.position in touched), task.labellers)
        known = holder[0] = Recorded(max(new), everything, {**known.consensus, **changed})
    return known


def add_label(connection: Connection, task_id: str, label: Label, ticket: str | None = None) -> None:
    """Record a label. One that is copied from the book keeps its time. The transaction must be exclusive."""
    row = structs.asdict(label) | {"grounds": stored.as_json(label.grounds), "created_at": label.created_at or now()}
    stored.add_label_row(connection, row | {"task_id": task_id, "ticket": ticket})


def task_outcomes(store: Store, task: Task, positions: Iterable[int] | None = None) -> list[Outcome]:
    """Return some or all of a task's items, each with its question and what people said."""
    consensus = recorded(store, task).consensus
    return [
        Outcome(position, item, task.questions[item.metric], consensus.get(position) or Consensus(task.labellers))
        for position, item in read_items(store, task, positions).items()
    ]


def task_progress(store: Store, task: Task) -> Progress:
    """Count a task's settled, disputed and remaining items, and its labels. A skipped item does not remain."""
    by_position = recorded(store, task).consensus
    found = by_position.values()
    spared = sum(
        at not in by_position or not (by_position[at].label or by_position[at].disputed) for at in task.skipped
    )
    settled = sum(consensus.label is not None for consensus in found)
    votes = sum(min(len(consensus.votes), task.labellers) for consensus in found)
    return Progress(settled, sum(consensus.disputed for consensus in found), task.size - settled - spared, votes)


def as_labels(standing: Standing, position: int) -> list[Label]:
    """Return the book's labels on an answer as a task would have recorded them."""
    return [
        Label(
            position,
            entry.person,
            "arbitration" if entry.arbitrates else "label",
            entry.label,
            Grounds(severity=entry.severity, reason=entry.reason),
            entry.at.isoformat(timespec="milliseconds"),
        )
        for entry in filter(None, (*standing.votes, standing.arbitration))
    ]


def fill_from_book(store: Store, task: Task, folder: Path | None = None) -> None:
    """Copy into a task what people have said about its items elsewhere, so that nobody is asked again."""
    if task.kind == "monitor":
        return
    questions = with_checks(store, task.questions, task.kind, task.run_id)
    book = open_book(store, folder, questions.values())
    if not book.entries:
        return
    known = [
        label
        for at, item in read_items(store, task).items()
        for label in as_labels(book.standing(questions[item.metric], item.subject(questions)), at)
        # A calibration measures agreement on a rubric's levels, which a review's bare `pass` does not give.
        if task.kind == "review" or label.label in questions[item.metric].labels
    ]
    with store.writing(exclusive=True) as connection:
        consensus, copied = recorded(store, task, connection).consensus, set()
        for label in known:
            vote = label.position, person_key(label.person)
            if vote not in copied and _is_news(label, consensus.get(label.position)):
                copied.add(vote)
                add_label(connection, task.id, label)


def _is_news(label: Label, found: Consensus | None) -> bool:
    held = found and found.in_place_of(label)
    if not held:
        return True
    differs = (held.label, held.grounds.severity) != (label.label, label.grounds.severity)
    return differs and held.created_at < label.created_at


def share_task(store: Store, task: Task, folder: Path) -> None:
    """Add what people have said about a task's items to the file beside the suite."""
    questions = with_checks(store, task.questions, task.kind, task.run_id)
    book, items = open_book(store, None, questions.values()), read_items(store, task).values()
    share_lines(store, folder, [entry for item in items for entry in book.history(item.subject(questions).key)])
