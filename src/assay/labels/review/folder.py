"""The review of a run with no server: it needs only the run's folder and the sheets."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path
from typing import Any, get_args

from msgspec import structs

from assay.files.spool import file_digest
from assay.files.writing import write_rows
from assay.judges.certificates.files import judge_file
from assay.labels.blind import checked_text
from assay.labels.consensus import Consensus, check_arbitrator, reach_consensus
from assay.labels.gold import gold_row
from assay.labels.records import Item, Label
from assay.labels.review.driver import RunReview
from assay.labels.review.outlook import Outlook
from assay.labels.review.plan import Pick, items_of, regressed_cases, regressions_in, subject_of
from assay.labels.review.queue import follow_corrections
from assay.labels.review.sheet_names import person_of
from assay.labels.sheets import Sheets, WrongRows, filled_rows, write_sheet
from assay.labels.tasks import Outcome, as_labels
from assay.records.book import Entry
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import person_key, person_name, same_person
from assay.records.results import Explanation, Side
from assay.report.python_steps import made_in_python
from assay.runs.book.entries import BOOK_FILE, Standing
from assay.runs.book.keeping import make_entry, share_lines
from assay.runs.book.questions import result_at
from assay.runs.folder import clear_folder
from assay.runs.record import RunRecord, load_record, read_report
from assay.runs.run import Run
from assay.store import Store, open_store
from assay.store.database import DEFAULT_STORE, now
from assay.store.reviews import Regression
from assay.suite import Suite
from assay.suite.loading import SUITE_FILES
from assay.suite.sources import CONFIG_FILES, PathLike, suite_from

Filled = PathLike | Sequence[PathLike] | Mapping[str, PathLike]
"""Filled sheets by person. In a list, each is taken to be named after its person."""


@dataclass(frozen=True)
class Reviewed:
    run: Run
    outlook: Outlook
    disputed: int
    failures: list[Path]
    """Each judge's confirmed failures, as gold rows."""
    book: Path | None = None
    """The file of labels beside the suite, or None if the suite was not found."""
    outdated: int = 0
    """Rows that were passed over, because they repeat a label that the same person has since corrected."""
    people: Sequence[str] = ()
    """The person under whose name each sheet was recorded."""

    @property
    def remaining(self) -> int:
        """How many answers have no final label and could still matter."""
        return max(self.outlook.most, self.disputed)


def open_run(folder: Path, suite: PathLike | None) -> tuple[RunRecord, Suite | None, Path]:
    """Return the run in a folder, the suite if one is named, and the default place of the store."""
    # The new report is sealed afresh, and must not lend that seal to an edited folder.
    for name, expected in read_report(folder)[1].files.items():
        if not (folder / name).is_file() or file_digest(folder / name) != expected:
            raise InputError(t("This file has changed since the run."), folder / name)
    record, loaded = load_record(folder), None if suite is None else suite_from(suite)
    recorded = read_report(folder)[1].suite_file
    if recorded and made_in_python(recorded) and (folder / recorded).parent.is_dir():
        # The labels and the store of a run made in Python belong in the folder that it was made from.
        record.suite_file = (folder / recorded).resolve()
    places = (folder.resolve().parent, Path.cwd(), *folder.resolve().parents)
    nearby = filter(Path.is_file, (place / name for place in places for name in (*SUITE_FILES, *CONFIG_FILES)))
    record.suite_file = loaded.document.path if loaded else record.suite_file or next(nearby, None)
    return record, loaded, (record.suite_folder or folder.resolve().parent) / DEFAULT_STORE


def _look_at(folder: PathLike, suite: PathLike | None) -> "_SheetReview":
    """Open a review that saves nothing, and so needs no store where there is none."""
    record, loaded, default = open_run(Path(folder), suite)
    try:
        store = open_store(None, default, create=False)
    except InputError:
        if default.exists():
            raise
        return _SheetReview(record, None, loaded)
    with store as opened:
        return _SheetReview(record, opened, loaded)


class _SheetReview(RunReview):
    """A review whose items are the rows of sheets. The first positions are the `queue`."""

    def __init__(self, record: RunRecord, store: Store | None, suite: Suite | None) -> None:
        super().__init__(record, store, suite)
        self.outdated, self.people = 0, list[str]()
        self.apply_labels()
        planned, self.outlook = self.plan()
        self.note_audits(planned)
        self.items = dict(enumerate(self.once_each(planned)))
        self.queue = range(len(self.items))
        self.sheets = Sheets(self.items, self.questions, subject_of(record.manifest))
        self.labelled = {(one.metric, one.id, one.side) for one in record.review.rulings} | self.undecided
        ruled = [Pick(metric, record.index.position(case), side, "disputed") for metric, case, side in self.labelled]
        self._include([*planned, *items_of(record, sorted(ruled))])

    def _include(self, items: Iterable[Item]) -> None:
        known = {item.key for item in self.items.values()}
        new = {item.key: item for item in items if item.key not in known}
        self.items.update(enumerate(new.values(), len(self.items)))

    def _include_rows_of(self, paths: Iterable[Path]) -> None:
        """A sheet may come from an earlier round or an earlier Assay, so its rows are looked for in the whole run."""
        record, missing = self.record, {code for path in paths for code in self.sheets.unknown_codes(path)}
        for metric, side in product(record.columns, get_args(Side)):
            if missing:
                scored = (at for at in range(len(record.index.ids)) if result_at(record, metric, at, side))
                answers = items_of(record, [Pick(metric, at, side, "disputed") for at in scored])
                found = [item for item in answers if self.sheets.digits(item) in missing]
                missing -= set(map(self.sheets.digits, found))
                self._include(found)

    def standing(self, position: int) -> Standing:
        return self.standing_of(self.items[position])

    def consensus(self, position: int) -> Consensus:
        return reach_consensus(as_labels(self.standing(position), position), 1)[position]

    def distinct(self) -> list[int]:
        shown = {item.key for item in self.once_each(self.sheets.items.values())}
        return [at for at, item in self.sheets.items.items() if item.key in shown]

    def disputes(self) -> list[int]:
        return [at for at in self.distinct() if self.standing(at).disputed]

    def read(self, filled: Filled) -> None:
        """Add the sheets' labels to the book in memory, and note which are new."""
        if not isinstance(filled, Sequence | Mapping) or isinstance(filled, str):
            filled = [filled]
        named = list(filled.items()) if isinstance(filled, Mapping) else self._with_people(list(map(Path, filled)))
        self.people = [person for person, _ in named]
        if len({person_key(person) for person, _ in named}) < len(named):
            raise InputError(t("Two sheets have the same name. Name each after the person who filled it in."))
        self._include_rows_of(Path(path) for _, path in named)
        labels = [label for person, path in named for label in self.sheets.read(Path(path), person)]
        # A label from a machine whose clock is ahead must not outlast its correction.
        known = (entry.at + timedelta(milliseconds=1) for each in self.book.entries.values() for entry in each)
        time = max([datetime.fromisoformat(now()), *known])
        for purpose in ("label", "arbitration"):
            given = [label for label in labels if label.purpose == purpose]
            for label in given:
                check_arbitrator(label, self.consensus(label.position))
            entries = [self._entry(label, time) for label in given]
            self.new_lines += self.book.add([entry for entry in entries if self._is_news(entry)])

    def _with_people(self, paths: Sequence[Path]) -> list[tuple[str, PathLike]]:
        known = {entry.person for entries in self.book.entries.values() for entry in entries}
        others = [{other.stem for other in paths if not same_person(other.stem, path.stem)} for path in paths]
        return [(person_of(path, known | beside), path) for path, beside in zip(paths, others, strict=True)]

    def _entry(self, label: Label, time: datetime) -> Entry:
        item = self.sheets.items[label.position]
        question, subject = self.questions[item.metric], item.subject(self.questions)
        said = {"person": label.person, "at": time, "arbitrates": label.purpose == "arbitration", "case": item.case.id}
        return make_entry(question, subject, label.label, structs.asdict(label.grounds), **said)

    def _is_news(self, entry: Entry) -> bool:
        """A row that its person has handed in before is an old sheet, and must not undo their later correction."""
        own = [each for each in self.book.history(entry.key) if same_person(each.person, entry.person)]
        same = [each for each in own if structs.replace(entry, at=each.at, person=each.person, case=each.case) == each]
        self.outdated += bool(same) and own[-1].label != entry.label
        return not same


def export_review(
    folder: PathLike, sheet: PathLike, *, disputes: Filled = (), suite: PathLike | None = None, labelled: bool = False
) -> int:
    """Write what the run's queue still needs as a blind sheet, or the `disputes` between sheets, and count its rows.

    The most useful rows come first, and a sheet that is filled in only in part counts. When only disagreements are
    left, the sheet is one for an arbitrator. With `labelled`, it holds the answers that people have already ruled on,
    so that a label can be corrected or disputed.

    Example: `assay.export_review("reports", "ann.xlsx")`
    """
    review = _look_at(folder, suite)
    review.read(disputes)
    if labelled:
        positions = [at for at in review.distinct() if review.sheets.items[at].key in review.labelled]
        return review.sheets.write(Path(sheet), positions) if positions else 0
    standings = {} if disputes else {at: review.standing(at) for at in review.queue}
    unlabelled = [at for at, found in standings.items() if not (found.settled or found.disputed)]
    if unlabelled:
        return review.sheets.write(Path(sheet), unlabelled)
    disputed = {at: review.consensus(at) for at in review.disputes()}
    return review.sheets.write(Path(sheet), disputed, disputed) if disputed else 0


def review_outlook(folder: PathLike, suite: PathLike | None = None) -> Outlook:
    """Say whether labels can help the run in a folder, and about how many answers people would read.

    Example: `assay.review_outlook("assay-report").readings`
    """
    return _look_at(folder, suite).outlook


def export_regressions(folder: PathLike, sheet: PathLike) -> int:
    """Write the regressed cases that have no explanation, with a column for one, and return how many there are."""
    record = load_record(Path(folder))
    explained = {explanation.id for explanation in record.review.explanations}
    cases = [case for case in regressed_cases(read_report(Path(folder))[0].metrics) if case not in explained]
    rows = list(map(structs.asdict, regressions_in(record, cases)))
    return write_sheet(Path(sheet), rows, Regression.__struct_fields__, ["explanation"]) if rows else 0


def import_review(
    folder: PathLike,
    sheets: Filled = (),
    *,
    explanations: PathLike | None = None,
    out: PathLike | None = None,
    suite: PathLike | None = None,
    store: PathLike | Store | None = None,
) -> Reviewed:
    """Add filled sheets to the book of labels, and write the new report to `out`, by default `<folder>-reviewed`.

    With `suite`, its certificates are picked up too.

    Example: `assay.import_review("reports", {"ann": "ann.xlsx"}).run`
    """
    source = Path(folder).resolve()
    target = Path(out) if out else source.with_name(f"{source.name}-reviewed")
    if target.resolve() != source:
        clear_folder(target)
    record, loaded, default = open_run(source, suite)
    explained = list(_read_explanations(Path(explanations), record)) if explanations else []
    with open_store(store, default) as opened:
        review = _SheetReview(record, opened, loaded)
        review.read(sheets)
        review.save(opened)
        review.apply_labels(explained)
        share_lines(opened, record.suite_folder, [*review.new_lines, *record.review.labels])
        run = review.publish(opened, read_report(source)[1].run_id, target)
        follow_corrections(opened)
    outlook, disputed = review.plan()[1], len(review.disputes())
    book = record.suite_folder / BOOK_FILE if record.suite_folder else None
    failures = list(_write_failures(review, target))
    return Reviewed(run.for_python(), outlook, disputed, failures, book, review.outdated, review.people)


def _write_failures(review: _SheetReview, target: Path) -> Iterator[Path]:
    """Write each judge's confirmed failures. A file is rewritten even when a correction has emptied it."""
    items, questions = review.sheets.items, review.questions
    outcomes = [Outcome(at, item, questions[item.metric], review.consensus(at)) for at, item in items.items()]
    for judge in sorted({question.judge for question in questions.values() if question.judge}):
        path = target.parent / f"{target.name}.{judge_file(target, judge).stem}.failures.jsonl"
        ours = [each for each in outcomes if each.question.judge == judge]
        rows = {row["id"]: row for row in (gold_row(each, chosen=True) for each in ours if each.failed)}
        if rows or path.exists():
            write_rows(path, rows.values(), can_remake=_is_confirmed_failure)
        if rows:
            yield path


def _is_confirmed_failure(row: Mapping[str, Any]) -> bool:
    """The book keeps the label of such a row. One that somebody relabelled or added by hand is theirs."""
    return row.get("chosen") is True and row.get("label") in dict(row.get("human_labels") or {}).values()


def _read_explanations(path: Path, record: RunRecord) -> Iterator[Explanation]:
    known, wrong = set(record.index.ids), WrongRows(path)
    for line, row in filled_rows(path, ("id", "explanation"), "explanation"):
        with wrong.noting(line):
            if (case := row.get("id", "")) not in known:
                raise InputError(t("The run has no case '{id}'.", id=case))
            yield Explanation(case, checked_text(row["explanation"]), person_name(row.get("person") or person_of(path)))
    wrong.refuse()
