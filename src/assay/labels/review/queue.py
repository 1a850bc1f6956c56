"""The review of a run in the store: its queue, and deciding again when asked or when a label is corrected."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import structs

from assay.labels.records import Item, Task
from assay.labels.review.driver import RunReview
from assay.labels.review.outlook import Outlook
from assay.labels.review.plan import subject_of
from assay.labels.tasks import (
    change_task,
    create_task,
    fill_from_book,
    find_task,
    let_one_person_decide,
    read_items,
    task_progress,
)
from assay.records.book import criterion_of
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t, using_language
from assay.records.report import Report, RunMeta
from assay.records.results import Review, Ruling
from assay.runs.book.entries import Book
from assay.runs.book.keeping import catch_up, stored_record
from assay.runs.book.questions import criteria_of
from assay.runs.folder import DEFAULT_OUT
from assay.runs.record import META, REPORT, REVIEW
from assay.runs.run import Run
from assay.store import Store
from assay.store.book import bookmark, last_place, read_lines, runs_with_file, set_bookmark
from assay.store.reviews import (
    add_queue,
    find_run,
    list_runs,
    newest_report,
    queue_ids,
    read_explanations,
    runs_of_queues,
)
from assay.store.runs import run_file_digests, stored_file, stored_json
from assay.suite import Suite

_RECENT_RUNS = 20
_following = threading.RLock()


def queues_of(store: Store, run_id: str) -> list[Task]:
    """List the queues of this report and of the reports before it, the oldest first."""
    return [find_task(store, task_id) for task_id in queue_ids(store, run_id)]


def run_of_task(store: Store, task: Task) -> str:
    """Return the newest report of the run that a task was drawn from, or for which it was last opened as a queue."""
    return newest_report(store, [task.run_id or "", *runs_of_queues(store, [task.id])][-1])


@contextmanager
def _opened(store: Store, run_id: str, suite: Suite | None, certificates: bool = True) -> Iterator[RunReview]:
    with stored_record(store, run_id) as record:
        record.suite_file = suite.document.path if suite else None
        review = RunReview(record, store, suite if certificates else None)
        # A queue that Assay 0.2.0 opened has an audit that the book does not know yet.
        for task in queues_of(store, run_id):
            review.note_audits(read_items(store, task).values(), task.created_at)
        review.save(store)
        yield review


def open_queue(
    store: Store, run_id: str, suite: Suite | None = None, *, labellers: int = 1, person: str = ""
) -> Task | None:
    """Return the run's queue, or None if no label could change its verdict.

    A rerun of the same inputs shares the queue. What the book holds already is not asked again. Asking for one person
    on a queue for two changes it.
    """
    run_id = newest_report(store, find_run(store, run_id).id)
    earlier, folder = queues_of(store, run_id), suite.folder if suite else None
    for task in earlier:
        fill_from_book(store, task, folder)
    with _opened(store, run_id, suite) as review:
        _take_in_news(store, review)
        record, (planned, outlook) = review.record, review.plan()
        earlier = [_skip_what_cannot_matter(store, task, review, planned) for task in earlier]
        unfinished = [task for task in earlier if task_progress(store, task).remaining]
        items = _not_yet_asked(planned, [item for task in earlier for item in read_items(store, task).values()])
        if any(item.need != "decoy" for item in items) and not unfinished:
            review.note_audits(items)
            review.save(store)
            contents = [(item.key, item.sampling_probability) for item in items]
            key = digest([record.name, subject_of(record.manifest), contents])
            questions = {item.metric: review.questions[item.metric] for item in items}
            task = create_task(
                store, record.name, record.name, "review", questions, review.once_each(items),
                labellers=labellers, key=key, run_id=run_id, created_by=person,
            )  # fmt: skip
            fill_from_book(store, task, folder)
            task = _skip_what_cannot_matter(store, task, review, planned)
        elif earlier and (unfinished or outlook.has_news):
            task = (unfinished or earlier)[-1]
        else:
            return None
    add_queue(store, run_id, task.id)
    return let_one_person_decide(store, task) if labellers < task.labellers else task


def queue_outlook(store: Store, run_id: str, suite: Suite | None = None) -> Outlook:
    """Say whether a queue can help a stored run, and about how many answers people would read. No queue is opened."""
    with _opened(store, newest_report(store, run_id), suite) as review:
        _take_in_news(store, review)
        return review.plan()[1]


def refresh_queue(store: Store, task: Task, run_id: str, suite: Suite | None = None) -> tuple[Task, Outlook]:
    """Bring a queue up to date with the labels so far, so that it offers only what can still change this run."""
    fill_from_book(store, task, suite.folder if suite else None)
    with _opened(store, newest_report(store, run_id), suite) as review:
        _take_in_news(store, review)
        planned, outlook = review.plan()
        return _skip_what_cannot_matter(store, task, review, planned), outlook


def _skip_what_cannot_matter(store: Store, task: Task, review: RunReview, planned: list[Item]) -> Task:
    wanted = {item.subject(review.questions).key for item in planned if item.need != "decoy"}
    items = read_items(store, task)
    useful = {at for at, item in items.items() if item.subject(review.questions).key in wanted}
    # Each plan picks new decoys, so the queue keeps its own for as long as their metric has flags to read in it.
    flagged = {items[at].metric for at in useful if items[at].need == "confirm"}
    useful |= {at for at, item in items.items() if item.need == "decoy" and item.metric in flagged}
    return change_task(store, task, skipped=frozenset(items.keys() - useful))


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
    with _opened(store, reviewed.id, suite) as review:
        # Whoever presses the button need not know that the report was already brought up to date for them.
        if not _take_in_news(store, review) and bookmark(store, f"unasked {reviewed.id}") is None:
            raise InputError(t("Nothing is new since this report: no settled label, explanation or certificate."))
        run = review.publish(store, reviewed.id, out, reviewed.retest, reviewed.manifest)
    sharing = {newest_report(store, other) for other in runs_of_queues(store, queue_ids(store, reviewed.id))}
    for other in sharing - {newest_report(store, reviewed.id)}:
        with _opened(store, other, suite) as theirs:
            if _take_in_news(store, theirs):
                _publish_unasked(store, other, theirs, suite)
    follow_corrections(store, lambda name: suite if name == reviewed.suite else None)
    new = _decided_by(review.record.review) - _decided_by(review.reported)
    if any(ruling.score != review.record.policy.metrics[ruling.metric].best for ruling in new):
        for recent in list_runs(store, reviewed.suite, _RECENT_RUNS):
            keep_current(store, recent.id, suite)
    return run


def _decided_by(review: Review) -> set[Ruling]:
    """Return the rulings without who gave them and why, which changes no verdict."""
    return {structs.replace(ruling, person="", reason="") for ruling in review.rulings}


def _take_in_news(store: Store, review: RunReview) -> bool:
    review.apply_labels(read_explanations(store, subject_of(review.record.manifest)).values())
    return review.has_news()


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
        read_to = bookmark(store, reader) or 0
        if place == read_to or not (exposed or REVIEW in run_file_digests(store, run.id)):
            return str(run.id)
        # Opening a large run takes seconds, and labels on other criteria cannot bear on it.
        criteria = criteria_of(stored_json(store, run.id, REPORT, Report), stored_json(store, run.id, META, RunMeta))
        if last_place(store, criteria) <= read_to:
            set_bookmark(store, reader, place)
            return str(run.id)
        with _opened(store, run.id, suite, certificates=False) as review:
            review.apply_labels()
            before, after = _decided_by(review.reported), _decided_by(review.record.review)
            touched = after != before if exposed else not before <= after
            if touched and (waived or review.record.decide().verdict != run.verdict):
                return _publish_unasked(store, run.id, review, suite)
        set_bookmark(store, reader, place)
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
    set_bookmark(store, "corrections", place)


def folder_holding(store: Store, run_id: str, suite: Suite | None) -> Path | None:
    """Return the suite's report folder, if it holds this run's newest report."""
    if suite is None or not (suite.folder / DEFAULT_OUT / META).is_file():
        return None
    folder = suite.folder / DEFAULT_OUT
    return folder if (folder / META).read_bytes() == stored_file(store, newest_report(store, run_id), META) else None


def _publish_unasked(store: Store, run_id: str, review: RunReview, suite: Suite | None) -> str:
    run = find_run(store, run_id)
    with using_language(stored_json(store, run_id, META, RunMeta).language), TemporaryDirectory() as scratch:
        out = folder_holding(store, run_id, suite) or Path(scratch)
        made = review.publish(store, run_id, out, run.retest, run.manifest).meta.run_id
    set_bookmark(store, f"unasked {made}", 0)
    return made
