"""One metric's results and people's rulings as arrays, and as the series that an estimator reads."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import compress, repeat
from operator import is_not
from typing import cast

import numpy as np

from assay.gate.index import CaseIndex
from assay.gate.stats.bounds import ROUNDING, Floats, Ints, Mask
from assay.records.policy import MetricPolicy, Qualification
from assay.records.results import NOT_JUDGED, PASSED, Column, Result, Ruling, Unknown


@dataclass
class SideScores:
    score: Floats
    """What the rule or judge said; NaN where unknown."""
    judged: Mask
    """The score is a judge's vote, and so may be wrong."""
    human: Floats
    audit_probability: Floats
    """Above 0 where a random audit drew the row."""

    @classmethod
    def of(cls, score: Floats, judged: Mask | bool = False) -> "SideScores":
        """Make the scores of a side that no person has labelled."""
        size = len(score)
        return cls(score, ~np.isnan(score) & judged, np.full(size, np.nan), np.zeros(size))

    @property
    def final(self) -> Floats:
        unread = np.isnan(self.human)
        return self.score if unread.all() else np.where(unread, self.score, self.human)

    @property
    def unchecked(self) -> Mask:
        """Mark the judge's votes that no person has read."""
        return self.judged & np.isnan(self.human)


@dataclass
class Scores:
    positions: Ints
    """The cases that were attempted."""
    candidate: SideScores
    baseline: SideScores | None = None
    identical: Mask | None = None
    """Both sides gave the judge the same thing, so their difference is 0 whatever it said."""
    causes: dict[str, int] = field(default_factory=dict)
    order_disagreements: int = 0
    not_judged: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    """The cases that early stopping left out."""
    not_applicable: int = 0
    baseline_errors: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    """The rows where the baseline gave an error in place of an answer."""


def collect_scores(
    column: Column, rulings: Iterable[Ruling], policy: MetricPolicy, index: CaseIndex, qualification: Qualification
) -> Scores:
    """Turn one metric's results and people's rulings into arrays, leaving out the cases that were not attempted."""
    score = _numbers(column.candidate)
    # Only a result without a number can be absent or waiting, and a large run has few of those.
    blank = np.flatnonzero(np.isnan(score)).tolist()
    absent = [at for at in blank if column.candidate[at] is None]
    waiting = [at for at in blank if column.candidate[at] is NOT_JUDGED]
    attempted = np.ones(len(score), np.bool_)
    attempted[absent + waiting] = False
    results = _at(column.candidate, attempted)
    scores = Scores(
        np.flatnonzero(attempted),
        _side(score[attempted], results, policy),
        not_judged=np.array(waiting, np.intp),
        not_applicable=len(absent),
    )
    sides = [(results, scores.candidate)]
    if column.baseline is not None:
        baseline = _at(column.baseline, attempted)
        scores.baseline = _side(_numbers(baseline), baseline, policy)
        sides.append((baseline, scores.baseline))
        if policy.judge:
            scores.identical = np.array([result.source == "identical" for result in baseline], np.bool_)
    if policy.pairwise:
        _settle_disagreements(scores, results, index, qualification.averages_orders and not policy.keep_disagreements)
    if rulings := list(rulings):
        _apply(rulings, scores, {case: row for row, case in enumerate(compress(index.ids, attempted))}, policy)
    if scores.baseline is not None:
        blank = np.flatnonzero(np.isnan(scores.baseline.final)).tolist()
        scores.baseline_errors = np.array([row for row in blank if baseline[row].unknown is Unknown.TARGET_ERROR], int)
    causes = Counter(
        str(side_results[row].unknown or Unknown.PEOPLE_UNDECIDED)
        for side_results, side in sides
        for row in np.flatnonzero(np.isnan(side.final)).tolist()
    )
    scores.causes = dict(sorted(causes.items()))
    return scores


def failing(scores: Floats, policy: MetricPolicy) -> Mask:
    """Mark the scores that are the worst possible, or that would break the metric's floor or ceiling alone."""
    floor, ceiling = policy.thresholds.get("min", -np.inf), policy.thresholds.get("max", np.inf)
    if policy.hard and not policy.thresholds.keys() & {"min", "max"}:
        floor = ceiling = policy.best
    return np.equal(scores, policy.worst) | (scores < floor - ROUNDING) | (scores > ceiling + ROUNDING)


def _numbers(results: Sequence[Result | None]) -> Floats:
    """Give each result's score, or NaN. Most are the one bare pass, which need not be looked into."""
    others, numbers = bytes(map(is_not, results, repeat(PASSED))), np.ones(len(results))
    scores = [result and result.score for result in compress(results, others)]
    numbers[np.frombuffer(others, np.bool_)] = np.array(scores, np.float64)
    return numbers


def _at(results: Sequence[Result | None], chosen: Mask) -> Sequence[Result]:
    if chosen.all() and all(results):
        return cast(Sequence[Result], results)
    return [result or NOT_JUDGED for result in compress(results, chosen.tobytes())]


def _side(score: Floats, results: Sequence[Result], policy: MetricPolicy) -> SideScores:
    if not policy.judge:
        return SideScores.of(score)
    # An identical pointwise answer shares the candidate's vote; an identical pair is a certain tie.
    voting = ("judge",) if policy.pairwise else ("judge", "identical")
    return SideScores.of(score, np.array([result.source in voting for result in results], np.bool_))


def _settle_disagreements(scores: Scores, results: Sequence[Result], index: CaseIndex, average: bool) -> None:
    for row, result in enumerate(results):
        if result.unknown is Unknown.ORDER_DISAGREEMENT:
            scores.order_disagreements += 1
            if average and not index.critical[scores.positions[row]]:
                scores.candidate.score[row], scores.candidate.judged[row] = result.raw, True


def _apply(rulings: Iterable[Ruling], scores: Scores, rows: Mapping[str, int], policy: MetricPolicy) -> None:
    for ruling in rulings:
        row = rows.get(ruling.id)
        if row is None:
            continue
        same = scores.identical is not None and scores.identical[row]
        for name, side in (("candidate", scores.candidate), ("baseline", scores.baseline)):
            if side is None or not (name == ruling.side or same):
                continue
            failed_a_rule = not (side.judged[row] or np.isnan(side.score[row]) or side.score[row] == policy.best)
            if policy.hard and failed_a_rule:
                continue  # Overruling a hard rule would be a waiver, and safety has none.
            if ruling.score is None:
                side.score[row], side.human[row], side.judged[row] = np.nan, np.nan, False
                continue
            side.human[row] = ruling.score
            side.audit_probability[row] = ruling.sampling_probability or side.audit_probability[row]


Range = tuple[float, float]


@dataclass(frozen=True)
class Series:
    """The row values of a rate or of a paired change."""

    low: Floats
    """The row's final value. An unknown is at the bottom of the range here, and at the top in `high`."""
    high: Floats
    settled_low: Floats
    """The part of the value that is no judge's vote."""
    settled_high: Floats
    votes: Floats
    """The judge's raw votes, even where a person overruled them: a correction applied twice would flatter."""
    voters: Floats
    judged: Mask
    unchecked: Mask
    """A vote that no person has looked at."""
    audit_probability: Floats
    least: Floats
    """The lowest that the row's true value can be, whatever the judge said. `most` is the highest."""
    most: Floats
    audit_place: Floats
    """The row's place in an audit that is weighed in stages."""

    @classmethod
    def of(cls, side: SideScores, range: Range, audit_place: Floats | None = None) -> "Series":
        """Make the series of one side's scores."""
        final = side.final
        unknown = np.isnan(final)
        low, high = (np.where(unknown, end, final) if unknown.any() else final for end in range)
        if not side.judged.any():
            return cls.without_votes(low, high)
        unchecked = side.unchecked
        return cls(
            low,
            high,
            np.where(side.judged, 0.0, low),
            np.where(side.judged, 0.0, high),
            np.where(side.judged, side.score, 0.0),
            side.judged.astype(np.float64),
            side.judged,
            unchecked,
            side.audit_probability,
            np.where(unchecked, range[0], low),
            np.where(unchecked, range[1], high),
            np.broadcast_to(0.0, len(final)) if audit_place is None else audit_place,
        )

    @classmethod
    def without_votes(cls, low: Floats, high: Floats) -> "Series":
        """Make a series that no judge had a part in. Its fields share their memory, which a large run needs."""
        zero, no = np.broadcast_to(0.0, len(low)), np.broadcast_to(False, len(low))
        return cls(low, high, low, high, zero, zero, no, no, zero, low, high, zero)

    def minus(self, other: "Series", identical: Mask | None) -> "Series":
        """Subtract another series row by row. Identical answers differ by exactly 0."""
        differs = np.ones(len(self.low), np.bool_) if identical is None else ~identical
        if not (self.judged.any() or other.judged.any()):
            low, complete = (self.low - other.high) * differs, self.low is self.high and other.low is other.high
            return Series.without_votes(low, low if complete else (self.high - other.low) * differs)
        return Series(
            (self.low - other.high) * differs,
            (self.high - other.low) * differs,
            (self.settled_low - other.settled_high) * differs,
            (self.settled_high - other.settled_low) * differs,
            (self.votes - other.votes) * differs,
            (self.voters - other.voters) * differs,
            (self.judged | other.judged) & differs,
            (self.unchecked | other.unchecked) & differs,
            np.maximum(self.audit_probability, other.audit_probability),
            (self.least - other.most) * differs,
            (self.most - other.least) * differs,
            np.maximum(self.audit_place, other.audit_place),
        )

    def negated(self) -> "Series":
        """Negate every value, which turns an upper bound into a lower one."""
        if not self.judged.any():
            low = -self.high
            return Series.without_votes(low, low if self.low is self.high else -self.low)
        return replace(
            self,
            least=-self.most,
            most=-self.least,
            low=-self.high,
            high=-self.low,
            settled_low=-self.settled_high,
            settled_high=-self.settled_low,
            votes=-self.votes,
            voters=-self.voters,
        )

    def with_unchecked(self, value: float) -> Floats:
        return np.where(self.unchecked, value, self.low)

    def __getitem__(self, rows: Ints | Mask) -> "Series":
        if not self.judged.any():
            low = self.low[rows]
            return Series.without_votes(low, low if self.low is self.high else self.high[rows])
        return Series(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def known(self) -> Mask:
        return np.equal(self.low, self.high)

    @property
    def audited(self) -> Mask:
        return self.judged & ~self.unchecked & (self.audit_probability > 0)
