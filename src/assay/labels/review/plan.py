"""What people must read and explain for a run to settle. Asking again gives the same items and audit."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import structs

from assay.datasets.strata import draw, shuffle_key
from assay.files.inputs import Row
from assay.gate.estimators import estimator_of
from assay.gate.scores import Scores, SideScores, collect_scores
from assay.gate.thresholds import MOST_TO_READ, worth_reading_in_full
from assay.gate.verdict import decide_results
from assay.labels.blind import checked_text
from assay.labels.records import Item, Need
from assay.labels.tasks import MAX_ITEMS
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.policy import Qualification
from assay.records.report import Manifest, MetricReport
from assay.records.results import Result, Review, Ruling, Side, Unknown
from assay.report.view import finding_phrase
from assay.runs.book.entries import Book
from assay.runs.book.questions import answers_to_read, result_at
from assay.runs.book.rulings import draw_key
from assay.runs.record import RunRecord
from assay.store import Store
from assay.store.reviews import Regression, add_regressions, keep_explanation, read_regressions


class Pick(NamedTuple):
    metric: str
    position: int
    side: Side
    need: Need | None = None
    probability: float | None = None


def subject_of(manifest: Manifest) -> str:
    """Return the digest of what a run compared. Runs that share it share their queue and their explanations."""
    return digest(
        [manifest.dataset, manifest.candidate, manifest.baseline, manifest.evidence, manifest.checks, manifest.rubrics]
    )


def items_of(record: RunRecord, picks: Sequence[Pick]) -> list[Item]:
    """Read the picked answers as items. A pick with nothing to read, such as a missing prediction, is left out."""
    rows = record.inputs.rows([pick.position for pick in picks])
    return [item for pick, row in zip(picks, rows, strict=True) if (item := _item(record, pick, row))]


def _item(record: RunRecord, pick: Pick, row: Row) -> Item | None:
    answers = answers_to_read(record, pick.metric, row, pick.side)
    if not answers:
        return None
    result = result_at(record, pick.metric, pick.position, pick.side) or Result()
    target = record.suite.get(pick.side)
    generator = target.get("generator") or target.get("model", {}).get("name") if isinstance(target, dict) else None
    score, finding = result.score, finding_phrase(result, 2000)
    return Item(pick.metric, row.case, answers, pick.side, pick.probability, pick.need, generator, score, finding)


AUDIT_SIZES = (25, 50, 100, 200, 400)
DISPUTE_AUDIT_SIZE = 200

_NOTHING_TO_READ = (Unknown.MISSING_PREDICTION, Unknown.TARGET_ERROR, Unknown.NOT_JUDGED)
_NOT_RECORDED = (*_NOTHING_TO_READ, Unknown.MISSING_VALUE, Unknown.MISSING_EVIDENCE)


def plan_review(record: RunRecord) -> list[Item]:
    """List what people should read: critical cases first, and the rest shuffled so that order gives nothing away."""
    seed = digest([record.manifest.dataset, record.manifest.candidate, record.manifest.baseline])
    picks = [
        pick
        for name, report in record.decide().metrics.items()
        if report.verdict in ("REVIEW", "BLOCK")
        for pick in _MetricPlan(record, name, report, seed).picks()
    ]
    kept = sorted(picks, key=lambda pick: (pick.probability is None, pick.need != "critical"))[:MAX_ITEMS]
    kept.sort(key=lambda pick: (pick.need != "critical", shuffle_key(seed, "order", *pick[:3])))
    return items_of(record, kept)


class _MetricPlan:
    """The answers that people should read for one metric. A `row` is a place among the cases that it applies to."""

    def __init__(self, record: RunRecord, name: str, report: MetricReport, seed: str) -> None:
        self.record, self.name, self.report, self.seed = record, name, report, f"{seed} {name}"
        self.policy = record.policy.metrics[name]
        self.judge = record.judges.get(self.policy.judge or "", Qualification())
        self.verdicts = {part.verdict for part in report.thresholds} | {part.verdict for part in report.slices}
        rulings = [ruling for ruling in record.review.rulings if ruling.metric == name]
        self.audited = any(ruling.sampling_probability for ruling in rulings)
        self.scores: Scores = collect_scores(record.columns[name], rulings, self.policy, record.index, self.judge)
        self.sides: dict[Side, SideScores] = {"candidate": self.scores.candidate}
        if self.scores.baseline is not None:
            self.sides["baseline"] = self.scores.baseline

    def picks(self) -> Iterable[Pick]:
        """Pick each needed answer that has no ruling yet, and then the audit."""
        found: dict[tuple[int, Side], Pick] = {}
        for need, answers in self._needed():
            for row, side in answers:
                if np.isnan(self.sides[side].human[row]) and not self._lacks_data(row, side):
                    found.setdefault((row, side), self._pick(row, side, need))
        for row, probability in self._first_audit().items():
            for answer in self._judged_answers([row]):
                found[answer] = found.get(answer, self._pick(*answer, "audit"))._replace(probability=probability)
        return found.values()

    def _lacks_data(self, row: int, side: Side) -> bool:
        """A person cannot see what a rule needed and nobody recorded."""
        result = result_at(self.record, self.name, int(self.scores.positions[row]), side)
        return not self.policy.judge and result is not None and result.unknown in _NOT_RECORDED

    def _pick(self, row: int, side: Side, need: Need) -> Pick:
        return Pick(self.name, int(self.scores.positions[row]), side, need)

    def _rows(self, cases: Iterable[str]) -> list[int]:
        positions = [self.record.index.position(case) for case in cases]
        return [int(row) for row in np.searchsorted(self.scores.positions, positions)]

    def _answers(self, rows: Iterable[int]) -> Iterator[tuple[int, Side]]:
        """An answer that both sides gave is read once."""
        identical = self.scores.identical
        for row in rows:
            for side in self.sides:
                if side == "candidate" or identical is None or not identical[row]:
                    yield row, side

    def _judged_answers(self, rows: Iterable[int]) -> list[tuple[int, Side]]:
        return [(row, side) for row, side in self._answers(rows) if self.sides[side].judged[row]]

    def _judged_rows(self) -> list[int]:
        return [int(row) for row in np.flatnonzero(np.any([side.judged for side in self.sides.values()], axis=0))]

    def _unknowns(self) -> Iterator[tuple[int, Side]]:
        for row, side in self._answers(self._rows(self.report.unknown_ids)):
            result = result_at(self.record, self.name, int(self.scores.positions[row]), side)
            counts = side == "candidate" or self.policy.compares
            if counts and result and np.isnan(self.sides[side].score[row]) and result.unknown not in _NOTHING_TO_READ:
                yield row, side

    def _needed(self) -> Iterator[tuple[Need, Iterable[tuple[int, Side]]]]:
        """Yield each reason to read answers, with those answers. An answer keeps the first of its reasons."""
        report, ours = self.report, self.scores.candidate
        # Overruling a hard rule would be a waiver, which the gate refuses.
        failed = [row for row in self._rows(report.failed_outright) if ours.judged[row] or not self.policy.hard]
        yield "critical", [(row, "candidate") for row in (*self._rows(report.unresolved), *failed)]
        if report.coverage < self.record.policy.min_coverage or self.verdicts & {"REVIEW", "BLOCK"}:
            yield "unknown", self._unknowns()
        if self.policy.basis == "observed" and "BLOCK" in self.verdicts:
            rows = self._rows(report.change.regressed if report.change else [])
            yield "disputed", self._judged_answers([*rows, *map(int, np.flatnonzero(ours.score == self.policy.worst))])
        if not report.judge_accepted and not self.judge.needs_audit:
            votes = self._judged_answers(self._judged_rows())
            if len(votes) <= MOST_TO_READ:
                yield "unqualified", votes

    def _first_audit(self) -> dict[int, float]:
        """Labels can change the size that an audit would have, so one that was drawn already stays as it is."""
        drawn = self._audit()
        earlier = drawn and Book(self.record.review.labels).draw(draw_key(self.record, self.name))
        if not earlier:
            return drawn
        cases = {case: probability for case, _, probability in earlier.answers}
        return dict(zip(self._rows(cases), cases.values(), strict=True))

    def _audit(self) -> dict[int, float]:
        """Draw the metric's one audit. A second one, drawn because the first fell short, would be a second try."""
        if self.audited or not self.policy.judge or self.policy.basis == "observed":
            return {}
        if "BLOCK" in self.verdicts:
            return self._draw(DISPUTE_AUDIT_SIZE)
        open_interval = any(part.verdict == "REVIEW" for part in self.report.thresholds)
        judge_in_the_way = open_interval and estimator_of(self.report).people_can_narrow
        wanted = judge_in_the_way or (self.judge.needs_audit and not self.report.judge_accepted)
        if wanted and (size := next(filter(self._could_settle, AUDIT_SIZES), None)):
            # People will not agree with the judge every time, so twice the sufficient number is drawn.
            return self._draw(2 * size)
        # People may well find the answers better than the judge did.
        if worth_reading_in_full(self.report, self.policy):
            return dict.fromkeys(self._judged_rows(), 1.0)
        return {}

    def _draw(self, size: int) -> dict[int, float]:
        votes = np.column_stack([np.where(side.judged, side.score, np.inf) for side in self.sides.values()])
        return draw(((row, votes[row].tobytes()) for row in self._judged_rows()), size, self.seed)

    def _could_settle(self, size: int) -> bool:
        """Tell whether an audit of this size would decide if people agreed with the judge. No real label is used."""
        record, ids = self.record, self.record.index.ids_at(self.scores.positions)
        rulings = [
            Ruling(ids[row], self.name, float(self.sides[side].score[row]), side, probability)
            for row, probability in self._draw(size).items()
            for _, side in self._judged_answers([row])
        ]
        for side, scores in self.sides.items():
            hoped = 0.0 if self.policy.pairwise else self.policy.best
            rulings += [Ruling(ids[row], self.name, hoped, side) for row in np.flatnonzero(np.isnan(scores.score))]
        alone = structs.replace(record.policy, metrics={self.name: self.policy})
        decision = decide_results(
            alone, record.index, record.columns, record.judges, Review(tuple(rulings)), record.look
        )
        report = decision.metrics[self.name]
        return report.judge_accepted and all(part.verdict != "REVIEW" for part in report.thresholds)


def regressed_cases(metrics: Mapping[str, MetricReport]) -> list[str]:
    """List the regressed cases, first those for which the policy demands an explanation."""
    demanded = (case for report in metrics.values() for case in report.unexplained)
    others = (case for report in metrics.values() if report.change for case in report.change.regressed)
    return list(dict.fromkeys([*demanded, *others]))


def regressions_in(record: RunRecord, cases: Sequence[str]) -> list[Regression]:
    """Read these cases of a run, each with both versions' answers."""
    return [
        Regression(
            row.case.id, row.case.input, (row.baseline and row.baseline.answer) or "", row.candidate.answer or ""
        )
        for row in record.inputs.rows([record.index.position(case) for case in cases[:MAX_ITEMS]])
    ]


def index_regressions(store: Store, record: RunRecord, cases: Sequence[str]) -> None:
    """Keep these cases where a page can read a few of them without opening the run."""
    add_regressions(store, subject_of(record.manifest), regressions_in(record, cases))


def add_explanation(store: Store, subject: str, case: str, text: str, person: str) -> None:
    """Record why a case's regression is acceptable."""
    if not read_regressions(store, subject, [case]):
        raise InputError(t("The case '{id}' did not regress in this run.", id=case))
    if not (text := checked_text(text)):
        raise InputError(t("Write why this regression is acceptable."))
    keep_explanation(store, subject, case, text, person)
