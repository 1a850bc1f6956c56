"""Between a review's items and the book of labels, and from a reviewed run to its new report."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path

from assay.labels.consensus import Consensus, reach_consensus
from assay.labels.records import Grounds, Item, Label, Purpose, Task
from assay.labels.tasks import add_label, read_items, recorded
from assay.records.book import Draw, Entry, Line
from assay.records.people import person_key
from assay.runs.book.entries import Book, Standing
from assay.runs.book.keeping import open_book, share_lines, with_checks
from assay.runs.book.questions import Question
from assay.runs.book.rulings import draw_key
from assay.runs.folder import Run, clear_folder, publish, workspace
from assay.runs.qualification import qualify
from assay.runs.record import RunRecord
from assay.store import Store
from assay.suite import Suite


def standing_of(book: Book, question: Question, item: Item) -> Standing:
    """Return what stands in the book on an item."""
    return book.standing(question, question.subject(item.case, item.answers))


def as_labels(standing: Standing, position: int) -> list[Label]:
    """Return the labels in force as a task would have recorded them."""

    def label(entry: Entry) -> Label:
        time = entry.at.isoformat(timespec="milliseconds")
        purpose: Purpose = "arbitration" if entry.arbitrates else "label"
        grounds = Grounds(severity=entry.severity, reason=entry.reason)
        return Label(position, entry.person, purpose, entry.label, grounds, time)

    return [label(entry) for entry in (*standing.votes, standing.arbitration) if entry]


def as_consensus(standing: Standing, position: int) -> Consensus:
    """Return the labels in force as the consensus of a task that one person labels."""
    return reach_consensus(as_labels(standing, position), 1)[position]


def once_each(items: Iterable[Item], questions: Mapping[str, Question]) -> list[Item]:
    """Keep the first of the items that put the same question about the same answer."""
    found: dict[str, Item] = {}
    for item in items:
        found.setdefault(questions[item.metric].subject(item.case, item.answers).key, item)
    return list(found.values())


def new_draws(record: RunRecord, items: Iterable[Item], book: Book, time: datetime) -> list[Line]:
    """Add to `book` the audits among these items that it does not hold yet, and return them."""
    drawn: dict[str, list[Item]] = {}
    for item in items:
        if item.sampling_probability:
            drawn.setdefault(item.metric, []).append(item)
    lines: list[Line] = []
    for metric, audit in drawn.items():
        key = draw_key(record, metric)
        answers = sorted((item.case.id, item.side, item.sampling_probability or 1.0) for item in audit)
        lines += [] if book.draw(key) else book.add([Draw(key, time, tuple(answers))])
    return lines


def task_questions(store: Store, task: Task) -> Mapping[str, Question]:
    """Return a task's questions, as the book knows them."""
    return with_checks(store, task.questions, task.run_id if task.kind == "review" else None)


def fill_from_book(store: Store, task: Task, folder: Path | None = None) -> None:
    """Copy into a task what people have said about its items elsewhere, so that nobody is asked again."""
    questions = task_questions(store, task)
    book = open_book(store, folder, questions.values())
    if not book.entries:
        return
    items = read_items(store, task)
    known = [as_labels(standing_of(book, questions[item.metric], item), at) for at, item in items.items()]
    with store.writing(exclusive=True) as connection:
        consensus = recorded(store, task, connection).consensus
        for label in _lacking(task, items, consensus, (label for labels in known for label in labels)):
            add_label(connection, task.id, label)


def share_task(store: Store, task: Task, folder: Path) -> None:
    """Add what people have said about a task's items to the file beside the suite."""
    questions = task_questions(store, task)
    book, items = open_book(store, None, questions.values()), read_items(store, task).values()
    keys = [questions[item.metric].subject(item.case, item.answers).key for item in items]
    share_lines(store, folder, [entry for key in keys for entry in book.history(key)])


def _lacking(
    task: Task, items: Mapping[int, Item], consensus: Mapping[int, Consensus], labels: Iterable[Label]
) -> Iterator[Label]:
    seen = set()
    for label in labels:
        found = consensus.get(label.position) or Consensus(task.labellers)
        arbitrates = label.purpose == "arbitration"
        held = found.arbitration if arbitrates else found.vote_of(label.person)
        # A calibration measures agreement on a rubric's levels, which a review's bare `pass` does not give.
        fits = task.kind == "review" or label.label in task.questions[items[label.position].metric].labels
        is_news = held is None or (_verdict(held) != _verdict(label) and held.created_at < label.created_at)
        if fits and is_news and (label.position, person_key(label.person)) not in seen:
            seen.add((label.position, person_key(label.person)))
            yield label


def _verdict(label: Label) -> tuple[str, str]:
    return label.label, label.grounds.severity


def pick_up_certificates(record: RunRecord, suite: Suite | None) -> None:
    """Qualify a run's judges again. A suite that no longer has those judges has nothing to say about them."""
    if suite is None or record.manifest.profile not in (None, *suite.spec.profiles):
        return
    tier = suite.with_profile(record.manifest.profile)
    if tier.used_judges.keys() == record.judges.keys():
        qualify(record, tier, any(judge.standing == "assumed" for judge in record.judges.values()))


def publish_review(
    record: RunRecord, reviews: str, out: Path, store: Store, retest: int = 0, attempt_key: str | None = None
) -> Run:
    """Write and store a new report that names the run `reviews` as the one that it replaces."""
    record.reviews = reviews
    clear_folder(out)
    with workspace(out) as work:
        return publish(record, work, out, store, retest, attempt_key)
