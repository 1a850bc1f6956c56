"""What people must read and explain for a run to settle. Asking again gives the same items."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from msgspec import structs

from assay.datasets.strata import draw, shuffle_key
from assay.files.inputs import Row
from assay.gate.estimators import estimator_of
from assay.gate.reading import NOTHING_TO_READ, Reading, readings
from assay.gate.scores import Scores, SideScores
from assay.gate.standing_in import needs_baseline, only_people_can_decide, unread_votes
from assay.gate.thresholds import worth_reading_in_full
from assay.gate.verdict import decide, score_collector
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
from assay.runs.book.rulings import AnswerKey, draw_key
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
FLAGS_FOR_EACH_DECOY = 8
MOST_DECOYS = 4

_NOT_RECORDED = (*NOTHING_TO_READ, Unknown.MISSING_VALUE, Unknown.MISSING_EVIDENCE)


@dataclass(frozen=True)
class ReadingList:
    """What people should read of a run, the most useful first. It is empty if no label can help."""

    items: list[Item]
    readings: int = 0
    """About how many of the items will be read before the verdict is settled."""
    later: int = 0
    """How many more answers must be read in a later round, because a round holds only so many."""


def plan_review(
    record: RunRecord, metrics: Mapping[str, MetricReport], undecided: Collection[AnswerKey] = ()
) -> ReadingList:
    """List what people should read, given the `metrics` as they stand and the answers that people left `undecided`.

    Critical cases come first, then what must be read in any case, shuffled, and then the judge's flags in the gate's
    order, which mixes regressions with fixes.
    """
    seed = digest([record.manifest.dataset, record.manifest.candidate, record.manifest.baseline])
    unsettled = {name: report for name, report in metrics.items() if report.verdict in ("REVIEW", "BLOCK")}
    if not unsettled:
        return ReadingList([])
    flagged = readings(record.policy, record.index, record.columns, record.judges, record.review, record.look)
    needed, flags, expected = list[Pick](), list[list[Pick]](), 0
    for name, report in unsettled.items():
        plan = _MetricPlan(record, name, report, seed, undecided)
        own, theirs, likely = plan.picks(flagged.get(name))
        if report.verdict == "BLOCK" and not (own or theirs):
            return ReadingList([])
        needed, flags, expected = needed + own, [*flags, theirs], expected + len(own) + likely
    later = max(len(needed) - MAX_ITEMS, 0)
    needed = sorted(needed, key=lambda pick: (pick.probability is None, pick.need != "critical"))[:MAX_ITEMS]
    needed.sort(key=lambda pick: (pick.need != "critical", shuffle_key(seed, "order", *pick[:3])))
    in_turn = [pick for turn in zip_longest(*flags) for pick in turn if pick]
    items = items_of(record, [*needed, *in_turn][:MAX_ITEMS])
    return ReadingList(items, min(expected, len(items)), later)


class _MetricPlan:
    """The answers that people should read for one metric. A `row` is a place among the cases that it applies to."""

    def __init__(
        self, record: RunRecord, name: str, report: MetricReport, seed: str, undecided: Collection[AnswerKey]
    ) -> None:
        self.record, self.name, self.report, self.seed = record, name, report, f"{seed} {name}"
        self.policy = record.policy.metrics[name]
        self.judge = record.judges.get(self.policy.judge or "", Qualification())
        self.verdicts = {part.verdict for part in report.thresholds} | {part.verdict for part in report.slices}
        self.rulings = [ruling for ruling in record.review.rulings if ruling.metric == name]
        self.scores = self._scores_with(self.rulings)
        self.sides: dict[Side, SideScores] = {"candidate": self.scores.candidate}
        if self.scores.baseline is not None:
            self.sides["baseline"] = self.scores.baseline
        self.undecided = {(record.index.position(case), side) for metric, case, side in undecided if metric == name}

    def picks(self, reading: Reading | None) -> tuple[list[Pick], list[Pick], int]:
        """Return what must be read, the judge's flags, and about how many of those flags will be read."""
        found: dict[tuple[int, Side], Pick] = {}
        for need, answers in self._needed():
            for row, side in answers:
                if self._is_open(row, side):
                    found.setdefault((row, side), self._pick(row, side, need))
        if audit := self._drawn_audit():
            for row, probability in audit.items():
                for answer in self._judged_answers([row]):
                    found[answer] = found.get(answer, self._pick(*answer, "audit"))._replace(probability=probability)
            return list(found.values()), [], 0
        if reading and (flags := self._flags(reading)):
            # The gate puts the unknowns that matter first, and stops asking for them once the verdict is settled.
            own = {answer: pick for answer, pick in found.items() if pick.need == "critical" or answer not in flags}
            rest = [answer for answer in flags if answer not in own]
            mixed = self._with_decoys(rest)
            likely = max(reading.left - (len(flags) - len(rest)), 1) * len(mixed) / max(len(rest), 1)
            return list(own.values()), mixed, min(round(likely), len(mixed))
        if found and not self._could_change_verdict(found):
            # Whatever becomes of the metric, a doubt about safety needs an answer.
            unresolved = set(self._rows(self.report.unresolved))
            found = {answer: pick for answer, pick in found.items() if answer[0] in unresolved}
        return list(found.values()), [], 0

    def _flags(self, reading: Reading) -> dict[tuple[int, Side], None]:
        rows = self._rows(case for case, _ in reading.answers)
        answers = ((row, side) for row, (_, side) in zip(rows, reading.answers, strict=True))
        return dict.fromkeys(answer for answer in answers if self._is_open(*answer))

    def _with_decoys(self, flags: list[tuple[int, Side]]) -> list[Pick]:
        """Mix a few answers that the judge passed into a list of its failures, so that no item is known to be one."""
        picks, ours = [self._pick(*answer, "confirm") for answer in flags], self.scores.candidate
        if self.policy.pairwise or any(self.sides[side].score[row] == self.policy.best for row, side in flags):
            return picks
        passed = (int(row) for row in np.flatnonzero(ours.judged & (ours.score == self.policy.best)))
        count = min(round(len(flags) / FLAGS_FOR_EACH_DECOY), MOST_DECOYS)
        unread = (row for row in passed if self._is_open(row, "candidate"))
        for number, row in enumerate(nsmallest(count, unread, partial(shuffle_key, self.seed))):
            offset = shuffle_key(self.seed, "place", row)[0] % FLAGS_FOR_EACH_DECOY
            picks.insert(number * (FLAGS_FOR_EACH_DECOY + 1) + offset, self._pick(row, "candidate", "decoy"))
        return picks

    def _is_open(self, row: int, side: Side) -> bool:
        """A person cannot see what a rule needed and nobody recorded, and nobody is asked twice."""
        position = int(self.scores.positions[row])
        result = result_at(self.record, self.name, position, side)
        lacks_data = not self.policy.judge and result is not None and result.unknown in _NOT_RECORDED
        return bool(np.isnan(self.sides[side].human[row])) and not (lacks_data or (position, side) in self.undecided)

    def _could_change_verdict(self, answers: Iterable[tuple[int, Side]]) -> bool:
        """Tell whether the metric's verdict would be another if people found for the candidate on all of these."""
        ids = self.record.index.ids_at(self.scores.positions)
        hoped = {"candidate": self.policy.best, "baseline": self.policy.worst}
        rulings = [Ruling(ids[row], self.name, hoped[side], side) for row, side in answers]
        replaced = {(ruling.id, ruling.side) for ruling in rulings}
        kept = [ruling for ruling in self.rulings if (ruling.id, ruling.side) not in replaced]
        return self._decided_with([*kept, *rulings]).verdict != self._decided_with(self.rulings).verdict

    def _scores_with(self, rulings: Iterable[Ruling]) -> Scores:
        record, review = self.record, Review(tuple(rulings))
        return score_collector(record.policy, record.index, record.columns, record.judges, review)(self.name)

    def _decided_with(self, rulings: Iterable[Ruling]) -> MetricReport:
        record, scores = self.record, {self.name: self._scores_with(rulings)}
        alone = structs.replace(record.policy, metrics={self.name: self.policy}, explain_regressions=False)
        return decide(alone, record.index, scores, record.judges, record.look).metrics[self.name]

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
            if counts and result and np.isnan(self.sides[side].score[row]) and result.unknown not in NOTHING_TO_READ:
                yield row, side

    def _needed(self) -> Iterator[tuple[Need, Iterable[tuple[int, Side]]]]:
        """Yield each reason to read answers, with those answers. An answer keeps the first of its reasons."""
        report, ours = self.report, self.scores.candidate
        # Overruling a hard rule would be a waiver, which the gate refuses.
        failed = [row for row in self._rows(report.failed_outright) if ours.judged[row] or not self.policy.hard]
        yield "critical", [(row, "candidate") for row in (*self._rows(report.unresolved), *failed)]
        if report.coverage < self.record.policy.min_coverage or self.verdicts & {"REVIEW", "BLOCK"}:
            yield "unknown", self._unknowns()
        at_its_word = self.judge.standing == "assumed" and self.record.policy.edition > 1
        if (self.policy.basis == "observed" or at_its_word) and "BLOCK" in self.verdicts:
            rows = self._rows(report.change.regressed if report.change else [])
            yield "disputed", self._judged_answers([*rows, *map(int, np.flatnonzero(ours.score == self.policy.worst))])
        if only_people_can_decide(self.policy, self.judge):
            unread = unread_votes(self.scores, needs_baseline(self.policy, self.record.policy))
            yield "unqualified", [(int(row), side) for side, votes in unread.items() for row in np.flatnonzero(votes)]

    def _drawn_audit(self) -> dict[int, float]:
        """Return the audit of a run from Assay 0.2.0, whose rules know no confirming, with each row's chance.

        Its open sheets hold this very draw. Labels can change the size that it would have, so the first draw stays.
        """
        drawn = self._audit() if self.record.policy.edition == 1 else {}
        earlier = drawn and Book(self.record.review.labels).draw(draw_key(self.record, self.name))
        if not earlier:
            return drawn
        cases = {case: probability for case, _, probability in earlier.answers}
        return dict(zip(self._rows(cases), cases.values(), strict=True))

    def _audit(self) -> dict[int, float]:
        """Draw the metric's one audit. A second one, drawn because the first fell short, would be a second try."""
        audited = any(ruling.sampling_probability for ruling in self.rulings)
        if audited or not self.policy.judge or self.policy.basis == "observed":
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
        ids = self.record.index.ids_at(self.scores.positions)
        rulings = [
            Ruling(ids[row], self.name, float(self.sides[side].score[row]), side, probability)
            for row, probability in self._draw(size).items()
            for _, side in self._judged_answers([row])
        ]
        for side, scores in self.sides.items():
            hoped = 0.0 if self.policy.pairwise else self.policy.best
            rulings += [Ruling(ids[row], self.name, hoped, side) for row in np.flatnonzero(np.isnan(scores.score))]
        report = self._decided_with(rulings)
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
