"""Row values of a rate or a paired change, and the one place that turns them into an interval."""

from dataclasses import dataclass, fields, replace

import numpy as np

from assay.gate.scores import SideScores
from assay.gate.stats.audit import Audit
from assay.gate.stats.bounds import Bound, Bounds, Floats, Grouping, Ints, Mask
from assay.gate.stats.correction import Correction
from assay.records.qualification import JudgeError
from assay.records.report import Correction as Method

Range = tuple[float, float]


@dataclass(frozen=True)
class Series:
    low: Floats
    """The row's final value with unknowns at the bottom of their range, and `high` at the top."""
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

    @classmethod
    def of(cls, side: SideScores, range: Range) -> "Series":
        final = side.final
        low, high = (np.where(np.isnan(final), end, final) for end in range)
        return cls(
            low,
            high,
            np.where(side.judged, 0.0, low),
            np.where(side.judged, 0.0, high),
            np.where(side.judged, side.score, 0.0),
            side.judged.astype(np.float64),
            side.judged,
            side.judged & np.isnan(side.human),
            side.audit_probability,
        )

    def minus(self, other: "Series", identical: Mask | None) -> "Series":
        differs = np.ones(len(self.low), np.bool_) if identical is None else ~identical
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
        )

    def negated(self) -> "Series":
        """Its lower bound is this one's upper bound, negated."""
        return replace(
            self,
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
        return Series(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def known(self) -> Mask:
        return np.equal(self.low, self.high)

    @property
    def audited(self) -> Mask:
        return self.judged & ~self.unchecked & (self.audit_probability > 0)


def bounds_of(series: Series, grouping: Grouping, range: Range, method: Method, error: JudgeError | None) -> Bounds:
    worst, best = range
    return Bounds(
        _lower(series, grouping, range, method, error),
        _lower(series.negated(), grouping, (-best, -worst), method, error),
    )


def _lower(series: Series, grouping: Grouping, range: Range, method: Method, error: JudgeError | None) -> Bound:
    worst, best = range
    if method == "audit" and series.unchecked.any():
        bounds = [_audit(series, grouping).lower(series.low, worst)]
    elif method == "certificate" and error and series.unchecked.any():
        rows = series.settled_low, series.votes, series.voters
        bounds = [Correction(each).lower(grouping, *rows, range) for each in error.extremes()]
    else:
        return grouping.lower(series.low, worst)
    # No correction may claim more than people could, if they checked the other votes and found each at its best.
    bounds.append(grouping.lower(series.with_unchecked(best), worst))
    return lambda alpha, scale: min(bound(alpha, scale) for bound in bounds)


def mean_of(known: Series, grouping: Grouping, range: Range, method: Method, error: JudgeError | None) -> float | None:
    """The estimate over rows that are all known."""
    if not len(grouping):
        return None
    if method == "audit" and known.unchecked.any():
        corrected = _audit(known, grouping).mean(known.low)
    elif method == "certificate" and error and known.unchecked.any():
        corrected = grouping.mean(Correction(error).values(known.settled_low, known.votes, known.voters))
    else:
        return grouping.mean(known.low)
    least, most = (grouping.mean(known.with_unchecked(end)) for end in range)
    return None if corrected is None else min(max(corrected, least), most)


def _audit(series: Series, grouping: Grouping) -> Audit:
    """Labels count if they were drawn at random, or cover a whole stratum. Chosen labels would bias the rest."""
    said = np.rint(2 * (series.settled_low + series.votes)).astype(np.intp)
    _, strata = np.unique(np.where(series.judged, said, np.iinfo(np.intp).max), return_inverse=True)
    complete = np.bincount(strata, series.unchecked)[strata] == 0
    sampled = series.audited / np.maximum(series.audit_probability, 1e-300)
    return Audit(grouping, strata, np.where(complete, 1.0, sampled))
