"""The review of a run with no server: it needs only the run's folder and the sheets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import structs

from assay.certificates.files import judge_file
from assay.errors import InputError
from assay.files.spool import file_digest
from assay.files.writing import write_rows
from assay.messages import t
from assay.records.results import Explanation, Review
from assay.review.blind import checked_text
from assay.review.consensus import Consensus, check_arbitrator, reach_consensus
from assay.review.explanations import Regression, regressed_cases, regressions_in
from assay.review.gold import gold_row
from assay.review.people import person_name
from assay.review.plan import plan_review
from assay.review.rulings import merge_rulings, pick_up_certificates, publish_review
from assay.review.runs import question_of, subject_of
from assay.review.sheets import Sheets
from assay.review.tasks import Outcome
from assay.review.vocabulary import filled_rows, on_line, write_sheet
from assay.runs.folder import Run, clear_folder
from assay.runs.reading import load_record, read_report
from assay.runs.record import RunRecord
from assay.runs.sources import PathLike, suite_from
from assay.store import Store, open_store
from assay.store.database import DEFAULT_STORE

Filled = Sequence[PathLike] | Mapping[str, PathLike]
"""Filled sheets by person. In a list, each is taken to be named after its person."""


@dataclass(frozen=True)
class Reviewed:
    run: Run
    remaining: int
    """Items of the queue that have no final label."""
    disputed: int
    failures: list[Path]
    """Each judge's confirmed failures, as gold rows."""


class _FolderReview:
    def __init__(self, folder: Path, suite: PathLike | None) -> None:
        self.meta = read_report(folder)[1]
        # The new report is sealed afresh, and must not lend that seal to an edited folder.
        for name, expected in self.meta.files.items():
            if not (folder / name).is_file() or file_digest(folder / name) != expected:
                raise InputError(t("This file has changed since the run."), folder / name)
        self.record: RunRecord = load_record(folder)
        pick_up_certificates(self.record, None if suite is None else suite_from(suite))
        items = plan_review(self.record)
        self.open = range(len(items))
        if self.record.review.rulings:
            # A sheet from an earlier round can still correct a label.
            known = {item.key for item in items}
            items += [item for item in plan_review(replace(self.record, review=Review())) if item.key not in known]
        questions = {metric: question_of(self.record, metric) for metric in {item.metric for item in items}}
        self.sheets = Sheets(dict(enumerate(items)), questions, subject_of(self.record.manifest))

    def consensus(self, filled: Filled) -> dict[int, Consensus]:
        named = filled.items() if isinstance(filled, Mapping) else [(Path(path).stem, path) for path in filled]
        if len(dict(named)) < len(named):
            raise InputError(t("Two sheets have the same name. Name each after the person who filled it in."))
        labels = [label for person, path in named for label in self.sheets.read(Path(path), person)]
        found = reach_consensus(labels, 1)
        for label in labels:
            check_arbitrator(label, found[label.position])
        return found


def export_review(folder: PathLike, sheet: PathLike, *, disputes: Filled = (), suite: PathLike | None = None) -> int:
    """Write the run's review queue as a blind sheet, or the `disputes` between filled sheets. Returns its rows."""
    review = _FolderReview(Path(folder), suite)
    consensus = review.consensus(disputes)
    positions = sorted(at for at, found in consensus.items() if found.disputed) if disputes else review.open
    return review.sheets.write(Path(sheet), positions, consensus if disputes else None) if positions else 0


def export_regressions(folder: PathLike, sheet: PathLike) -> int:
    """Write the regressed cases that have no explanation, with a column for one. Returns how many."""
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
    """Apply filled sheets and write the new report to `out`, by default `<folder>-reviewed`.

    With `suite`, its certificates are picked up too.
    """
    source = Path(folder).resolve()
    target = Path(out) if out else source.with_name(f"{source.name}-reviewed")
    if target.resolve() != source:
        clear_folder(target)
    review = _FolderReview(source, suite)
    record, consensus, questions = review.record, review.consensus(sheets), review.sheets.questions
    outcomes = [Outcome(at, item, questions[item.metric], consensus[at]) for at, item in review.sheets.items.items()]
    explained = {each.id: each for each in record.review.explanations}
    explained |= _read_explanations(Path(explanations), record) if explanations else {}
    record.review = Review(merge_rulings(record.review.rulings, outcomes), tuple(explained.values()))
    with open_store(store, source.parent / DEFAULT_STORE) as opened:
        run = publish_review(record, review.meta.run_id, target, opened)
    remaining = sum(consensus[at].label is None for at in review.open)
    disputed = sum(outcome.consensus.disputed for outcome in outcomes)
    return Reviewed(run, remaining, disputed, list(_write_failures(outcomes, target)))


def _write_failures(outcomes: list[Outcome], target: Path) -> Iterator[Path]:
    for judge in sorted({each.question.judge or "" for each in outcomes if each.failed} - {""}):
        path = target.parent / f"{target.name}.{judge_file(target, judge).stem}.failures.jsonl"
        rows = [gold_row(each, chosen=True) for each in outcomes if each.failed and each.question.judge == judge]
        write_rows(path, {row["id"]: row for row in rows}.values())
        yield path


def _read_explanations(path: Path, record: RunRecord) -> dict[str, Explanation]:
    known, found = set(record.index.ids), {}
    for line, row in filled_rows(path, ("id", "explanation"), "explanation"):
        with on_line(path, line):
            if (case := row.get("id", "")) not in known:
                raise InputError(t("The run has no case '{id}'.", id=case))
            found[case] = Explanation(case, checked_text(row["explanation"]), person_name(row.get("person", path.stem)))
    return found
