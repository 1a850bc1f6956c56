"""Filling the book of labels from what people recorded, and opening it from the store and the suite's folder."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay import store as queries
from assay.gate.metric import worst_verdict
from assay.records.book import Entry, Line, criterion_of
from assay.records.errors import InputError
from assay.records.masking import masked
from assay.records.report import Report, RunMeta
from assay.records.results import Review
from assay.records.rows import Case, Prediction, Record
from assay.runs.book.entries import BOOK_FILE, Book, add_to_book_file, line_digest, read_book_file
from assay.runs.book.questions import Question, Subject, check_digest, question_of
from assay.runs.book.rulings import apply_book, lines_behind
from assay.runs.record import META, REPORT, REVIEW, RunRecord, load_record
from assay.store import Store


class _Task(Record, frozen=True):
    questions: dict[str, Question]
    labellers: int
    kind: str
    run_id: str | None = None


class _Item(Record, frozen=True):
    metric: str
    case: Case
    answers: tuple[Prediction, ...]


@contextmanager
def stored_record(store: Store, run_id: str) -> Iterator[RunRecord]:
    """Open a stored run in a scratch folder."""
    with tempfile.TemporaryDirectory(prefix="assay-") as folder:
        queries.runs.restore_run(store, run_id, Path(folder))
        record = load_record(Path(folder))
        record.suite_file = None
        yield record


def open_book(store: Store | None, folder: Path | None, questions: Iterable[Question]) -> Book:
    """Return all that the store, and the file in the suite's `folder`, hold on these questions."""
    criteria, lines = {question.criterion for question in questions}, list[Line]()
    if store:
        catch_up(store)
        lines += queries.book.read_lines(store, criteria)
    if folder:
        lines += (line for line in read_book_file(folder) if criterion_of(line) in criteria)
    return Book(lines)


def book_for(record: RunRecord, store: Store | None) -> Book:
    """Return the book for a run's metrics, with the labels that the run itself brings."""
    book = open_book(store, record.suite_folder, (question_of(record, name) for name in record.policy.metrics))
    book.add(record.review.labels or lines_behind(record, record.review.rulings, book))
    return book


def share_labels(record: RunRecord, store: Store) -> None:
    """Add the labels that a run rests on to the suite's file, so that a clone without the store decides alike."""
    # A suite may lie in a folder that cannot be written. The labels stay in the store and in the run's own folder.
    with suppress(InputError):
        share_lines(store, record.suite_folder, record.review.labels)


def is_overtaken(record: RunRecord) -> bool:
    """Tell whether labels added to the file beside the suite since this run would make its verdict worse."""
    if record.suite_folder is None or not (record.suite_folder / BOOK_FILE).is_file():
        return False
    today = replace(record)
    apply_book(today, book_for(today, None))
    if today.review.rulings == record.review.rulings:
        return False
    then = record.decide().verdict
    return worst_verdict([then, today.decide().verdict]) != then


def keep_lines(store: Store, lines: Collection[Line]) -> None:
    """Add lines to the store's book."""
    if lines:
        queries.book.add_lines(store, {line_digest(line): line for line in lines})


def share_lines(store: Store, folder: Path | None, lines: Collection[Line]) -> None:
    """Add lines to the file beside a suite. A service leaves its suites' folders to its admin."""
    if folder and lines and not queries.book.belongs_to_a_service(store):
        add_to_book_file(folder, lines)


def make_entry(question: Question, subject: Subject, label: str, grounds: Mapping[str, Any], **said: Any) -> Entry:
    """Return the book's line for a label. `said` holds the entry's person, time and remaining fields."""
    reason = f"{grounds.get('rule', '')} {grounds.get('reason', '')}".strip()
    pass_at = question.rubric.pass_at if label in ("pass", "fail") else None
    severity = grounds.get("severity", "")
    if label in question.rubric.categories:
        label, said = "pass" if question.rubric.passes(label) else "fail", said | {"category": label}
    return Entry(subject.key, subject.turned(label), pass_at=pass_at, severity=severity, reason=masked(reason), **said)


def with_checks(store: Store, questions: dict[str, Question], kind: str, run_id: str | None) -> dict[str, Question]:
    """Return a task's questions. A queue from Assay 0.2.0 did not name its rules' checks, but its run does."""
    unnamed = [metric for metric, question in questions.items() if not (question.judge or question.check)]
    if not (unnamed and run_id and kind == "review"):
        return questions
    given = queries.runs.stored_json(store, run_id, META, RunMeta).suite.get("metrics", {})
    digests = queries.runs.stored_json(store, run_id, REPORT, Report).manifest.checks
    checks = {metric: check_digest(given.get(metric, {}), digests.get(metric)) for metric in unnamed}
    return {**questions, **{metric: structs.replace(questions[metric], check=checks[metric]) for metric in unnamed}}


def catch_up(store: Store) -> None:
    """Copy into the book each label that was given in a task since the last call."""
    while rows := queries.book.task_labels_after(store, queries.book.bookmark(store, "tasks") or 0):
        keep_lines(store, list(_entries_of(store, rows)))
        queries.book.set_bookmark(store, "tasks", rows[-1].id)
    if queries.book.bookmark(store, "reviews") is None:
        _copy_earlier_reviews(store)
        queries.book.set_bookmark(store, "reviews", 0)


def _entries_of(store: Store, rows: Sequence[Any]) -> Iterator[Entry]:
    tasks = {content: msgspec.json.decode(content, type=_Task) for content in {row.task for row in rows}}
    questions = {content: with_checks(store, task.questions, task.kind, task.run_id) for content, task in tasks.items()}
    for row in rows:
        if row.purpose != "repeat":
            item = msgspec.json.decode(row.item, type=_Item)
            question = questions[row.task][item.metric]
            yield make_entry(
                question,
                question.subject(item.case, item.answers),
                row.label,
                msgspec.json.decode(row.grounds),
                person=row.person,
                at=datetime.fromisoformat(row.created_at),
                arbitrates=row.purpose == "arbitration",
                needs=tasks[row.task].labellers,
                case=item.case.id,
            )


def _copy_earlier_reviews(store: Store) -> None:
    """Assay 0.2.0 kept what a sheet said only as the rulings of the reviewed run."""
    found = queries.book.runs_with_file(store, REVIEW)
    reviews = {run.id: queries.runs.stored_json(store, run.id, REVIEW, Review) for run in found}
    for run in found:
        review = reviews[run.id]
        before = set(reviews.get(run.reviews, Review()).rulings)
        new = [ruling for ruling in review.rulings if ruling not in before]
        if run.reviews and new and not review.labels:
            with stored_record(store, run.id) as record:
                time = datetime.fromisoformat(run.created_at)
                criteria = {question_of(record, ruling.metric).criterion for ruling in new}
                known = Book(line for line in queries.book.read_lines(store, criteria) if line.at <= time)
                keep_lines(store, lines_behind(record, new, known, time))
