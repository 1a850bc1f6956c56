"""What people should read next to decide a judged metric, and whether reading can still decide it."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct

from assay.gate.index import CaseIndex
from assay.gate.metric import MetricGate, count_thresholds, second_chance, worst_verdict
from assay.gate.scores import Scores, SideScores
from assay.gate.stats.bounds import Floats, Mask
from assay.gate.stats.correction import Correction
from assay.gate.stats.looks import shuffled_shares
from assay.gate.verdict import judges_by_metric, planned_look, score_collector
from assay.records.policy import Policy, Qualification
from assay.records.report import MetricReport, SecondChance, SliceReport, Verdict
from assay.records.results import Column, Review, Side, Unknown

NOTHING_TO_READ = (Unknown.MISSING_PREDICTION, Unknown.TARGET_ERROR, Unknown.SIMULATOR_ERROR, Unknown.NOT_JUDGED)
"""The unknown results that no person is asked to decide."""


class Reading(Struct, frozen=True):
    """Where one metric's second chance stands, given the labels so far."""

    kind: SecondChance
    state: Literal["open", "pass", "block", "hopeless"]
    """A BLOCK that reading could still overturn is open. It is hopeless if no reading of the rest gives a PASS, and
    bearing the judge out gives no BLOCK.
    """
    answers: list[tuple[str, Side]]
    """The unread answers by case and side, in the order to read them. It is empty unless the state is open."""
    left: int
    """About how many of them it will take."""
    report: MetricReport


def readings(
    policy: Policy,
    index: CaseIndex,
    columns: Mapping[str, Column],
    judges: Mapping[str, Qualification],
    review: Review,
    look: int | None = None,
    estimate: bool = True,
) -> dict[str, Reading]:
    """Say, for each gating metric that has a second chance, what to read next. Ask again after every label."""
    found, scores_of = {}, score_collector(policy, index, columns, judges, review)
    count = cache(lambda: count_thresholds(policy, index, scores_of))
    for name, judge in judges_by_metric(policy, judges).items():
        metric, column = policy.metrics[name], columns[name]
        if metric.gates and second_chance(metric, judge, policy.edition):
            rulings = [ruling for ruling in review.rulings if ruling.metric == name]
            scores = scores_of(name)
            # An answer that is missing, or that people dispute, is not one more answer to read.
            closed = {(index.position(ruling.id), ruling.side) for ruling in rulings if ruling.score is None}
            for side, side_scores in _sides(scores).items():
                results = getattr(column, side)
                unknown = scores.positions[np.isnan(side_scores.score)].tolist()
                closed |= {(at, side) for at in unknown if not results[at] or results[at].unknown in NOTHING_TO_READ}
            found[name] = Reader(name, policy, scores, index, judge, count(), look, closed).reading(estimate)
    return found


def _sides(scores: Scores) -> dict[Side, SideScores]:
    sides: dict[Side, SideScores | None] = {"candidate": scores.candidate, "baseline": scores.baseline}
    return {side: found for side, found in sides.items() if found}


def _outcome(report: MetricReport) -> Verdict:
    """Return the verdict of the thresholds alone. Critical cases and explanations are other work for people."""
    parts = [*(result.verdict for result in report.thresholds), *(part.verdict for part in report.slices)]
    return worst_verdict([*parts, "PASS" if report.judge_accepted else "REVIEW"])


class Reader:
    """Tries labels on one metric's scores. `closed` holds the positions and sides that nobody can read."""

    def __init__(
        self,
        name: str,
        policy: Policy,
        scores: Scores,
        index: CaseIndex,
        judge: Qualification,
        thresholds_in_suite: int,
        look: int | None = None,
        closed: Collection[tuple[int, Side]] = (),
    ) -> None:
        self._name, self._policy, self._scores, self._index, self._judge = name, policy, scores, index, judge
        self._metric, self._look, self._closed = policy.metrics[name], planned_look(look), closed
        self._sides, self._count = _sides(scores), thresholds_in_suite
        self._gate = MetricGate(name, policy, scores, index, judge, self._look)
        self._report = self._gate.report(self._count, advise=False)

    def reading(self, estimate: bool = True) -> Reading:
        """Work out the state, and what to read. Without `estimate`, `left` is simply the number of unread answers."""
        report, now = self._report, _outcome(self._report)
        assert report.second_chance
        if now == "PASS":
            return Reading(report.second_chance, "pass", [], 0, report)
        answers = self._answers()
        best, worst = self._metric.best, self._metric.worst
        hoped = [best if side == "candidate" else worst for _, side in answers]
        helps = bool(answers) and self._with(answers, hoped) == "PASS"
        if answers and not helps and now == "REVIEW":
            helps = self._with(answers, self._guesses(answers, 1.0)) == "BLOCK"
        if not helps:
            return Reading(report.second_chance, "block" if now == "BLOCK" else "hopeless", [], 0, report)
        left = len(answers)
        if estimate:
            guesses = self._guesses(answers, self._share_upheld())
            left = 1 + bisect_left(range(1, left), True, key=lambda k: self._with(answers[:k], guesses[:k]) != now)
            left -= int(self._spared(answers[:left], guesses))
        named = [(self._index.ids[self._scores.positions[row]], side) for row, side in answers]
        return Reading(report.second_chance, "open", named, left, report)

    def _spared(self, answers: list[tuple[int, Side]], labels: list[float]) -> int:
        """Count the second answers of flagged pairs that nobody will read, since the first overturned the flag."""
        if self._report.second_chance != "confirm":
            return 0
        return sum(
            row == next_row and abs(self._sides[side].score[row] - label) == 1
            for ((row, side), (next_row, _)), label in zip(pairwise(answers), labels, strict=False)
        )

    def _with(self, answers: list[tuple[int, Side]], labels: list[float]) -> Verdict:
        """Return the verdict that these further labels would give."""
        humans = {side: scores.human.copy() for side, scores in self._sides.items()}
        identical = self._scores.identical
        for (row, side), label in zip(answers, labels, strict=True):
            for each in humans if identical is not None and identical[row] else (side,):
                humans[each][row] = label
        ours, *theirs = (replace(scores, human=humans[side]) for side, scores in self._sides.items())
        scores = replace(self._scores, candidate=ours, baseline=theirs[0] if theirs else None)
        gate = MetricGate(self._name, self._policy, scores, self._index, self._judge, self._look)
        return _outcome(gate.report(self._count, advise=False))

    def _open_rows(self, comparing: bool) -> Mask:
        """Mark the rows behind the thresholds that are not met, of those that compare or of those that do not."""
        report, positions = self._report, self._scores.positions
        rows = np.zeros(len(positions), np.bool_)
        parts: list[MetricReport | SliceReport] = [report, *report.slices]
        for part in parts:
            if any((each.kind == "max_drop") == comparing and each.verdict != "PASS" for each in part.thresholds):
                if isinstance(part, MetricReport):
                    return ~rows
                rows |= np.isin(positions, self._index.slices[part.column, part.name])
        return rows

    def _flagged(self) -> dict[Side, Mask]:
        """Mark, on each side, the rows whose flags people have neither upheld nor overturned."""
        level, change = self._gate.series
        pairs = np.zeros(len(level.low), np.bool_)
        if moves := level if self._metric.pairwise else change:
            undecided = np.where(moves.votes < 0, moves.least <= -1, (moves.votes > 0) & (moves.most >= 1))
            one_sided = (moves.voters != 0) & (not self._metric.pairwise)
            pairs = moves.unchecked & (undecided | one_sided) & self._open_rows(comparing=True)
        failed = level.unchecked & (level.votes != self._metric.best) & self._open_rows(comparing=False)
        return {"candidate": pairs | failed, "baseline": pairs}

    def _answers(self) -> list[tuple[int, Side]]:
        """List the unknown answers, and then the audit in its order or the flags with the weightiest first."""
        positions, compares = self._scores.positions, self._metric.compares
        places = self._gate.series[0].audit_place
        if self._report.second_chance == "audit":
            drawn = places < self._gate.audit_size
            wanted: dict[Side, Mask] = {"candidate": drawn, "baseline": drawn & compares}
            rank: Floats = places
        else:
            wanted, rank = self._flagged(), -self._index.grouping(positions, self._policy.weights).row_weights
        found: list[tuple[bool, float, int, Side]] = []
        for side, scores in self._sides.items():
            unknown = np.isnan(scores.final) & (side == "candidate" or compares)
            unread = unknown | (wanted[side] & scores.judged & np.isnan(scores.human))
            if side == "baseline" and self._scores.identical is not None:
                unread &= ~self._scores.identical
            rows = [row for row in np.flatnonzero(unread).tolist() if (positions[row], side) not in self._closed]
            found += [(not unknown[row], rank[row], row, side) for row in rows]
        # The shuffle hides which way a pair was flagged, and keeps its two answers together.
        ids = [self._index.ids[positions[row]] for _, _, row, _ in found]
        by_case = self._shuffle(ids)
        by_side = self._shuffle([f"{case} {side}" for case, (*_, side) in zip(ids, found, strict=True)])
        order = sorted(range(len(found)), key=lambda at: (*found[at][:2], by_case[at], by_side[at]))
        return [found[at][2:] for at in order]

    @staticmethod
    def _shuffle(names: list[str]) -> Floats:
        distinct = list(dict.fromkeys(names))
        shares = dict(zip(distinct, shuffled_shares(distinct).tolist(), strict=True)) if names else {}
        return np.array([shares[name] for name in names])

    def _share_upheld(self) -> float:
        """Guess the share of flags that people will uphold, from the false alarms that the certificate expects."""
        if self._judge.error is None:
            return 1.0
        error, (level, change) = Correction(self._judge.error), self._gate.series
        if self._metric.pairwise:
            return error.contrast
        passing = 1.0 if self._report.value is None else self._report.value
        alarm, miss = 1 - error.false_pass - error.contrast, error.false_pass
        if change and self._open_rows(comparing=True).any():
            false = 2 * (passing * alarm * (1 - alarm) + (1 - passing) * miss * (1 - miss)) * change.judged.sum()
            flags = np.count_nonzero(change.votes)
        else:
            false = ((1 - passing) * miss if self._metric.lower_is_better else passing * alarm) * level.judged.sum()
            flags = np.count_nonzero(level.judged & (level.votes != self._metric.best))
        return float(np.clip(1 - false / max(flags, 1), 0.1, 1.0))

    def _guesses(self, answers: list[tuple[int, Side]], upheld: float) -> list[float]:
        """Guess labels that bear the judge out on an evenly spread share of the cases, and find no fault elsewhere."""
        numbers = {row: number for number, row in enumerate(dict.fromkeys(row for row, _ in answers))}
        faultless = 0.0 if self._metric.pairwise else self._metric.best
        guesses = []
        for row, side in answers:
            vote, number = self._sides[side].score[row], numbers[row]
            stands = int((number + 1) * upheld + 0.5) > int(number * upheld + 0.5) and not np.isnan(vote)
            guesses.append(float(np.sign(vote) if self._metric.pairwise else round(vote)) if stands else faultless)
        return guesses
