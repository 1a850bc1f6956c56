"""The review of a run in the store: its queue, and deciding again when asked or when a label is corrected."""

import threading
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec import structs
from sqlalchemy import Row, select

from assay.labels.records import Item, Task
from assay.labels.review.explanations import read_explanations
from assay.labels.review.items import stored_record, subject_of
from assay.labels.review.plan import plan_review
from assay.labels.review.rulings import fill_from_book, new_draws, once_each, pick_up_certificates, publish_review
from assay.labels.tasks import NotFoundError, create_task, find_task, read_items, task_progress
from assay.records.book import criterion_of
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t, using_language
from assay.records.report import RunMeta
from assay.records.results import Review, Ruling
from assay.runs.book.entries import Book
from assay.runs.book.keeping import book_for, catch_up, keep_lines, share_labels
from assay.runs.book.questions import question_of
from assay.runs.book.rulings import apply_book, draw_key
from assay.runs.folder import DEFAULT_OUT, Run
from assay.runs.record import META, REVIEW, RunRecord
from assay.store import Store
from assay.store.book import bookmark, last_place, read_lines, runs_with_file, set_bookmark
from assay.store.database import now
from assay.store.runs import run_file_digests, stored_file, stored_json
from assay.store.tables.labelling import review_queues
from assay.store.tables.runs import runs
from assay.suite import Suite

_RECENT_RUNS = 20
_following = threading.RLock()


def find_run(store: Store, run_id: str) -> Row[Any]:
    with store.reading() as connection:
        row = connection.execute(select(runs).where(runs.c.id == run_id)).first()
    if row is None:
        raise NotFoundError(t("The store has no run '{id}'.", id=run_id))
    return row


def list_runs(store: Store, suite: str | None, limit: int, offset: int = 0) -> Sequence[Row[Any]]:
    """The newest first."""
    query = select(runs).order_by(runs.c.number.desc()).limit(limit).offset(offset)
    with store.reading() as connection:
        return connection.execute(query.where(runs.c.suite == suite) if suite else query).all()


def newest_report(store: Store, run_id: str) -> str:
    """The last in the line of reports that reviews have made from this run."""
    newest = select(runs.c.id).order_by(runs.c.number.desc()).limit(1)
    with store.reading() as connection:
        while later := connection.scalar(newest.where(runs.c.reviews == run_id)):
            run_id = later
    return run_id


def queues_of(store: Store, run_id: str) -> list[Task]:
    """Of this report and those before it, the oldest first."""
    line = [run_id]
    with store.reading() as connection:
        while earlier := connection.scalar(select(runs.c.reviews).where(runs.c.id == line[-1])):
            line.append(earlier)
        query = select(review_queues.c.task_id).where(review_queues.c.run_id.in_(line)).order_by(review_queues.c.id)
        ids = dict.fromkeys(connection.scalars(query))
    return [find_task(store, task_id) for task_id in ids]


def run_of_task(store: Store, task: Task) -> str:
    """The newest report of the run that the task was drawn from, or for which it was last opened as a queue."""
    query = select(review_queues.c.run_id).where(review_queues.c.task_id == task.id).order_by(review_queues.c.id.desc())
    with store.reading() as connection:
        return newest_report(store, connection.scalar(query.limit(1)) or task.run_id or "")


def runs_sharing_a_queue(store: Store, run_id: str) -> set[str]:
    """Return the newest report of every other run for which one of this run's queues was opened."""
    queues = [task.id for task in queues_of(store, run_id)]
    with store.reading() as connection:
        found = set(connection.scalars(select(review_queues.c.run_id).where(review_queues.c.task_id.in_(queues))))
    return {newest_report(store, other) for other in found} - {newest_report(store, run_id)}


def book_of_stored_run(store: Store, run_id: str, record: RunRecord, suite: Suite | None) -> Book:
    """Return the book for a stored run, with the audits of queues that were opened before there was a book."""
    record.suite_file = suite.document.path if suite else None
    book = book_for(record, store)
    for task in queues_of(store, run_id):
        opened = datetime.fromisoformat(task.created_at)
        keep_lines(store, new_draws(record, read_items(store, task).values(), book, opened))
    return book


def open_queue(
    store: Store, run_id: str, suite: Suite | None = None, *, labellers: int = 1, person: str = ""
) -> Task | None:
    """Return the run's queue, or None if no label could change its verdict.

    A rerun of the same inputs shares the queue. What the book holds already is filled in.
    """
    run_id = newest_report(store, find_run(store, run_id).id)
    earlier, folder = queues_of(store, run_id), suite.folder if suite else None
    for task in earlier:
        fill_from_book(store, task, folder)
    with stored_record(store, run_id) as record:
        pick_up_certificates(record, suite)
        book = book_of_stored_run(store, run_id, record, suite)
        # The plan is for the report as it stands. Labels given since then are filled in, and wait for a decision.
        drawn = [line for line in map(book.draw, _draw_keys(record)) if line]
        record.review = structs.replace(record.review, labels=(*record.review.labels, *drawn))
        planned = plan_review(record)
        # A queue of everything that a judge said is out of date once that judge has qualified.
        if not any(item.need == "unqualified" for item in planned):
            earlier = [task for task in earlier if not _reads_everything(store, task)]
        unfinished = [task for task in earlier if task_progress(store, task).remaining]
        items = _not_yet_asked(planned, [item for task in earlier for item in read_items(store, task).values()])
        if unfinished or not items:
            return _opened_for(store, run_id, (unfinished or earlier)[-1]) if earlier else None
        questions = {metric: question_of(record, metric) for metric in dict.fromkeys(item.metric for item in items)}
        keep_lines(store, new_draws(record, items, book, datetime.fromisoformat(now())))
    contents = [(item.key, item.sampling_probability) for item in items]
    key = digest([record.name, subject_of(record.manifest), contents])
    task = create_task(
        store, record.name, record.name, "review", questions, once_each(items, questions),
        labellers=labellers, key=key, run_id=run_id, created_by=person,
    )  # fmt: skip
    fill_from_book(store, task, folder)
    return _opened_for(store, run_id, task)


def _draw_keys(record: RunRecord) -> list[str]:
    return [draw_key(record, name) for name, metric in record.policy.metrics.items() if metric.judge]


def _opened_for(store: Store, run_id: str, task: Task) -> Task:
    with store.writing() as connection:
        connection.execute(review_queues.insert(), {"run_id": run_id, "task_id": task.id})
    return task


def _reads_everything(store: Store, task: Task) -> bool:
    unfinished = task_progress(store, task).remaining > 0
    return unfinished and any(item.need == "unqualified" for item in read_items(store, task).values())


def _not_yet_asked(planned: list[Item], asked: list[Item]) -> list[Item]:
    """An answer is asked about once, and a metric is audited once, even if people could not decide."""
    audited = {item.metric for item in asked if item.sampling_probability}
    known = {item.key for item in asked}
    planned = [structs.replace(item, sampling_probability=None) if item.metric in audited else item for item in planned]
    return [item for item in planned if item.sampling_probability or (item.need != "audit" and item.key not in known)]


def decide_again(store: Store, run_id: str, out: Path, suite: Suite | None = None) -> Run:
    """Apply the run's own policy to its results, the book of labels, explanations and the suite's certificates.

    The new report is linked to the run's newest one, and its folder is written to `out`. Every other run that shares
    the queue, or that the new labels bear on, gets its own new report.
    """
    reviewed = find_run(store, newest_report(store, run_id))
    with stored_record(store, reviewed.id) as record:
        before = _decided_by(record)
        # Whoever presses the button need not know that the report was already brought up to date for them.
        if not _take_in_news(store, reviewed.id, record, suite) and bookmark(store, f"unasked {reviewed.id}") is None:
            problem = t(
                "Nothing is new since this report: no settled label, explanation or certificate. "
                "An audit counts once all of it is labelled."
            )
            raise InputError(problem)
        run = publish_review(record, reviewed.id, out, store, reviewed.retest, reviewed.manifest)
    for other in runs_sharing_a_queue(store, reviewed.id):
        with stored_record(store, other) as theirs:
            if _take_in_news(store, other, theirs, suite):
                _publish_unasked(store, other, theirs, suite)
    follow_corrections(store, lambda name: suite if name == reviewed.suite else None)
    if any(ruling.score != record.policy.metrics[ruling.metric].best for ruling in _decided_by(record) - before):
        for recent in list_runs(store, reviewed.suite, _RECENT_RUNS):
            keep_current(store, recent.id, suite)
    return run


def _decided_by(record: RunRecord) -> set[Ruling]:
    """Who gave a ruling, and why, changes no verdict."""
    return {structs.replace(ruling, person="", reason="") for ruling in record.review.rulings}


def _take_in_news(store: Store, run_id: str, record: RunRecord, suite: Suite | None) -> bool:
    def state() -> object:
        judges = {name: (judge.standing, judge.certificate) for name, judge in record.judges.items()}
        return set(record.review.rulings), set(record.review.explanations), judges

    before = state()
    explained = {each.id: each for each in record.review.explanations}
    explained |= read_explanations(store, subject_of(record.manifest))
    record.review = structs.replace(record.review, explanations=tuple(explained.values()))
    apply_book(record, book_of_stored_run(store, run_id, record, suite))
    share_labels(record, store)
    pick_up_certificates(record, suite)
    return state() != before


def keep_current(store: Store, run_id: str, suite: Suite | None = None, *, waived: bool = False) -> str:
    """Return the id of a run's newest report, after making a new one if the book has overtaken its verdict.

    That is so when later labels undo a PASS, or when a corrected label that the verdict rested on changes it. A report
    that is `waived` is released as it stands, so any new ruling reaches it.
    """
    catch_up(store)
    with _following:
        run, place = find_run(store, newest_report(store, run_id)), last_place(store)
        reader = f"{'waived' if waived else 'run'} {run.id}"
        exposed = waived or run.verdict == "PASS"
        if place == (bookmark(store, reader) or 0) or not (exposed or REVIEW in run_file_digests(store, run.id)):
            return str(run.id)
        with stored_record(store, run.id) as record:
            before = _decided_by(record)
            apply_book(record, book_of_stored_run(store, run.id, record, suite))
            after = _decided_by(record)
            touched = after != before if exposed else not before <= after
            if touched and (waived or record.decide().verdict != run.verdict):
                share_labels(record, store)
                return _publish_unasked(store, run.id, record, suite)
        with store.writing(exclusive=True) as connection:
            set_bookmark(connection, reader, place)
        return str(run.id)


def follow_corrections(store: Store, suite_named: Callable[[str], Suite | None] = lambda name: None) -> None:
    """Bring up to date every report that rests on a label which was corrected or disputed since the last call."""
    catch_up(store)
    followed, place = bookmark(store, "corrections") or 0, last_place(store)
    if followed == place:
        return
    new = read_lines(store, after=followed)
    book = Book(read_lines(store, set(map(criterion_of, new))))
    changed = {line.key for line in new if len({entry.label for entry in book.history(line.key)}) > 1}
    for run in runs_with_file(store, REVIEW) if changed else ():
        rests_on = {line.key for line in stored_json(store, run.id, REVIEW, Review).labels}
        # A report from Assay 0.2.0 does not say which labels it rests on.
        if not rests_on or rests_on & changed:
            keep_current(store, run.id, suite_named(run.suite))
    with store.writing(exclusive=True) as connection:
        set_bookmark(connection, "corrections", place)


def folder_holding(store: Store, run_id: str, suite: Suite | None) -> Path | None:
    """Return the suite's report folder, if it holds this run's newest report."""
    if suite is None or not (suite.folder / DEFAULT_OUT / META).is_file():
        return None
    folder = suite.folder / DEFAULT_OUT
    return folder if (folder / META).read_bytes() == stored_file(store, newest_report(store, run_id), META) else None


def _publish_unasked(store: Store, run_id: str, record: RunRecord, suite: Suite | None) -> str:
    run = find_run(store, run_id)
    with using_language(stored_json(store, run_id, META, RunMeta).language), TemporaryDirectory() as scratch:
        out = folder_holding(store, run_id, suite) or Path(scratch)
        made = publish_review(record, run_id, out, store, run.retest, run.manifest).meta.run_id
    with store.writing(exclusive=True) as connection:
        set_bookmark(connection, f"unasked {made}", 0)
    return made
