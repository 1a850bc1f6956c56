"""How a metric's rows become an estimate and an interval, allowing for the judge's error where that is possible.

To add an estimator, subclass `Corrected` and list it in `ESTIMATORS`. No other file tests an estimator's name.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

import numpy as np

from assay.gate.scores import Range, Series
from assay.gate.stats.audit import Audit, share_of_error
from assay.gate.stats.bounds import Bound, Bounds, Floats, Grouping, Ints
from assay.gate.stats.correction import Correction
from assay.gate.stats.flags import Flags
from assay.gate.stats.signs import chance_of_drop
from assay.records.messages import t
from assay.records.policy import EDITION, JudgeError
from assay.records.report import MetricReport, Notice

MIN_AUDIT = 30
"""Fewer random labels than this say less than a certificate does, and are not used as an audit."""
FIRST_CHANCE, SECOND_CHANCE = 0.8, 0.6
"""The shares of the error for a certificate's verdict and for people's labels after it: 2% and 1.5% of 2.5%."""
_READ_ENOUGH = 0.95
"""A stage of an audit gives an estimate once this share of it is read, since people cannot decide every answer."""


@dataclass(frozen=True)
class Estimator:
    """The plain estimator, which takes every score as it stands. `error` is what the judge's certificate measured."""

    error: JudgeError | None = None
    flags_only: bool = False
    lower_is_better: bool = False
    stages: tuple[int, ...] = ()
    """The sizes at which the audit of a new generator is weighed."""
    edition: int = EDITION

    name: ClassVar[str] = "none"
    """What a report stores as the metric's `correction`."""
    corrects: ClassVar[bool] = False
    people_can_narrow: ClassVar[bool] = False
    """The interval carries doubt about the judge that people's labels on this run could remove."""
    covers_new_generator: ClassVar[bool] = False
    """The estimate holds even for answers by a model that the judge was not tested on."""

    def applies(self, level: Series, series: Series, overall: bool) -> bool:
        """Say whether this can estimate `series`, overall or in a slice. `level` holds the candidate's own scores."""
        return True

    def mean(self, known: Series, grouping: Grouping, range: Range) -> float | None:
        """Estimate the mean of rows that are all known."""
        return grouping.mean(known.low) if len(grouping) else None

    def cautious_mean(self, series: Series, grouping: Grouping, range: Range) -> float | None:
        """Estimate the mean with unknown rows at their worst, as a screen does."""
        return self.mean(series, grouping, range)

    def chance_of_drop(self, change: Series, grouping: Grouping, range: Range) -> float:
        """Return the least level at which the candidate is shown worse, with unknown rows in its favour."""
        return chance_of_drop(change.high, grouping, range[1])

    def lower(self, series: Series, grouping: Grouping, range: Range) -> Bound:
        """Bound the mean from below, with unknown rows at their worst."""
        return grouping.lower(series.low, range[0])

    def bounds(self, series: Series, grouping: Grouping, range: Range) -> Bounds:
        """Bound the mean on both sides."""
        worst, best = range
        return Bounds(self.lower(series, grouping, range), self.lower(series.negated(), grouping, (-best, -worst)))

    def notices(self, metrics: str) -> list[Notice]:
        """Say what a reader should know about the metrics that were estimated this way."""
        return []

    def more_data(self, report: MetricReport, groups: int) -> str:
        """Advise on a REVIEW that this many more groups would settle."""
        return t(
            "About {count} more groups just like these would settle it; 'assay plan' allows for chance.", count=groups
        )

    def other_steps(self) -> list[str]:
        """Advise on a REVIEW that labels on this run are unlikely to settle."""
        return []


def _at_share(bound: Bound, share: float) -> Bound:
    return lambda alpha, scale: bound(alpha * share, scale)


def _highest(bounds: list[Bound]) -> Bound:
    return lambda alpha, scale: max(bound(alpha, scale) for bound in bounds)


class Corrected(Estimator, ABC):
    """An estimator that allows for the judge's error, but never claims more than checking each vote could show."""

    corrects = True

    @property
    def share_for_labels(self) -> float:
        """The share of the error that people's labels may spend, after any verdict by the certificate."""
        if self.stages:
            return share_of_error(self.stages)
        return SECOND_CHANCE if self.edition >= 2 and self.error and not self.flags_only else 1.0

    @abstractmethod
    def corrected_mean(self, known: Series, grouping: Grouping) -> float | None:
        """Estimate the true mean, where some votes are unchecked."""

    @abstractmethod
    def corrected_lowers(self, series: Series, grouping: Grouping, range: Range) -> list[Bound]:
        """Bound the true mean from below. The lowest of the bounds counts."""

    def mean(self, known: Series, grouping: Grouping, range: Range) -> float | None:
        if not known.unchecked.any():
            return super().mean(known, grouping, range)
        corrected = self.corrected_mean(known, grouping)
        least, most = (grouping.mean(known.with_unchecked(end)) for end in range)
        return None if corrected is None else min(max(corrected, least), most)

    def lower(self, series: Series, grouping: Grouping, range: Range) -> Bound:
        if not series.unchecked.any():
            plain = super().lower(series, grouping, range)
            return _at_share(plain, self.share_for_labels) if series.judged.any() else plain
        at_best = grouping.lower(series.with_unchecked(range[1]), range[0])
        bounds = [*self.corrected_lowers(series, grouping, range), at_best]
        return lambda alpha, scale: min(bound(alpha, scale) for bound in bounds)


class ByCertificate(Corrected):
    """Corrects the judge's votes by the errors that it made on its gold set, with its flags as a second chance."""

    name = "certificate"
    people_can_narrow = True

    def applies(self, level: Series, series: Series, overall: bool) -> bool:
        return self.error is not None and bool(series.unchecked.any())

    def _flags(self, series: Series, range: Range) -> Flags:
        assert self.error
        return Flags(series, range, self.error, self.lower_is_better)

    def chance_of_drop(self, change: Series, grouping: Grouping, range: Range) -> float:
        if not change.judged.any():
            return chance_of_drop(change.high, grouping, range[1])
        flags = self._flags(change, range)
        confirmed = chance_of_drop(flags.standing(change.most), grouping, range[1]) / self.share_for_labels
        if self.flags_only:
            return confirmed
        # The judge's own votes stop counting once people have overturned enough of them.
        votes = (change.settled_high + change.votes, flags.standing(change.least))
        return min(confirmed, max(chance_of_drop(rows, grouping, range[1]) for rows in votes) / FIRST_CHANCE)

    def corrected_mean(self, known: Series, grouping: Grouping) -> float | None:
        assert self.error
        return grouping.mean(Correction(self.error).values(known.settled_low, known.votes, known.voters))

    def corrected_lowers(self, series: Series, grouping: Grouping, range: Range) -> list[Bound]:
        assert self.error
        rows = series.settled_low, series.votes, series.voters
        first = [Correction(each).lower(grouping, *rows, range) for each in self.error.extremes()]
        if self.edition < 2:
            return first
        by_people = (self._flags(series, range).lower(grouping), grouping.lower(series.least, range[0]))
        chances = [_at_share(bound, self.share_for_labels) for bound in by_people]
        if not self.flags_only:
            # The certificate cannot claim more than the estimate, which people's labels may have moved.
            most = self.mean(series, grouping, range)
            assert most is not None
            chances.append(lambda alpha, scale: min(most, *(bound(alpha * FIRST_CHANCE, scale) for bound in first)))
        return [_highest(chances)]

    def notices(self, metrics: str) -> list[Notice]:
        message = t("Corrected for the judge's error, assumed to be as in calibration: {metrics}.", metrics=metrics)
        return [Notice("certificate_correction", message)]

    def other_steps(self) -> list[str]:
        return [t("Calibrating on more labels would narrow the interval.")]


class ByConfirming(ByCertificate):
    """Has the certificate's bounds, with an estimate that moves to what people found as they read the flags."""

    name = "confirmed"

    def applies(self, level: Series, series: Series, overall: bool) -> bool:
        # One label can settle a flagged pair. A pair that two votes decide spans 2 until either side is read.
        half_read = (series.voters == 0) & (series.most - series.least < 2)
        read = bool((series.judged & (half_read | ~series.unchecked)).any())
        return self.error is not None and self.edition >= 2 and (self.flags_only or read)

    def mean(self, known: Series, grouping: Grouping, range: Range) -> float | None:
        value = super().mean(known, grouping, range)
        if value is None or not known.unchecked.any():
            return value
        flags = self._flags(known, range)
        value = min(max(value, flags.mean(grouping, known.least)), flags.mean(grouping, known.most))
        return min(max(value, grouping.mean(known.least)), grouping.mean(known.most))

    def cautious_mean(self, series: Series, grouping: Grouping, range: Range) -> float | None:
        if self.flags_only and series.unchecked.any():
            return max(self._flags(series, range).mean(grouping, series.least), grouping.mean(series.least))
        return self.mean(series, grouping, range)

    def notices(self, metrics: str) -> list[Notice]:
        message = t(
            "Decided by the judge's flags as people confirm them, assuming that it misses failures as it did in "
            "calibration: {metrics}.",
            metrics=metrics,
        )
        return [Notice("confirmed_flags", message)]


class ByAudit(Corrected):
    """Estimates from people's labels on a random sample of this run, stratified by what the judge said."""

    name = "audit"
    covers_new_generator = True

    def applies(self, level: Series, series: Series, overall: bool) -> bool:
        if self.stages:
            return bool(self._stages_read(level))
        # An audit is sized for the whole run, and would leave most slices without a label.
        return bool(level.audited.sum() >= MIN_AUDIT) and (overall or not self.error)

    def _stages_read(self, series: Series) -> list[int]:
        drawn = ((size, series.judged & (series.audit_place < size)) for size in self.stages)
        return [size for size, rows in drawn if (rows & ~series.unchecked).sum() >= _READ_ENOUGH * rows.sum()]

    def _stage(self, series: Series, size: int) -> Floats:
        return (~series.judged | (series.audit_place < size)).astype(np.float64)

    def corrected_mean(self, known: Series, grouping: Grouping) -> float | None:
        if not self.stages:
            return self._drawn(known, grouping).mean(known.low)
        read = self._stages_read(known)
        if not read:
            return None
        return Audit(grouping, self._strata(known), self._stage(known, read[-1]) * ~known.unchecked).mean(known.low)

    def corrected_lowers(self, series: Series, grouping: Grouping, range: Range) -> list[Bound]:
        if not self.stages:
            return [_at_share(self._drawn(series, grouping).lower(series.low, range[0]), self.share_for_labels)]
        # An unread answer counts as worst, so a stage's bound holds however much of it people chose to read.
        strata = self._strata(series)
        audits = (Audit(grouping, strata, self._stage(series, size)) for size in self.stages)
        return [_at_share(_highest([audit.lower(series.least, range[0]) for audit in audits]), self.share_for_labels)]

    def chance_of_drop(self, change: Series, grouping: Grouping, range: Range) -> float:
        samples = [(change.most, range[1])]
        for size in self.stages:
            drawn = change.audit_place[change.judged] < size
            if drawn.any():
                rows = change.most * self._stage(change, size) / np.where(change.judged, drawn.mean(), 1.0)
                samples.append((rows, range[1] / float(drawn.mean())))
        return (
            min(chance_of_drop(rows, grouping, best) for rows, best in samples[1:] or samples) / self.share_for_labels
        )

    @staticmethod
    def _strata(series: Series) -> Ints:
        said = np.rint(2 * (series.settled_low + series.votes)).astype(np.intp)
        return np.unique(np.where(series.judged, said, np.iinfo(np.intp).max), return_inverse=True)[1]

    def _drawn(self, series: Series, grouping: Grouping) -> Audit:
        """Labels count if they were drawn at random, or cover a whole stratum. Chosen labels would bias the rest."""
        strata = self._strata(series)
        complete = np.bincount(strata, series.unchecked)[strata] == 0
        sampled = series.audited / np.maximum(series.audit_probability, 1e-300)
        return Audit(grouping, strata, np.where(complete, 1.0, sampled))

    def notices(self, metrics: str) -> list[Notice]:
        message = t("Corrected by a random human audit of this run: {metrics}.", metrics=metrics)
        return [Notice("audit_correction", message)]

    def more_data(self, report: MetricReport, groups: int) -> str:
        if not report.audited:
            return super().more_data(report, groups)
        needed = {"count": groups, "labels": ceil(report.audited * groups / report.groups)}
        return t("About {count} more groups, with {labels} more audit labels, would settle it.", **needed)


ESTIMATORS: list[type[Estimator]] = [ByAudit, ByConfirming, ByCertificate, Estimator]
"""A judged metric gets the first of these that applies."""


def choose_estimator(plain: Estimator, level: Series, series: Series, overall: bool) -> Estimator:
    """Choose how to estimate one series of a judged metric. `plain` holds what is known of the judge."""
    return next(one for kind in ESTIMATORS if (one := kind(**vars(plain))).applies(level, series, overall))


def estimator_of(report: MetricReport) -> Estimator:
    """Return the estimator that a metric's report names, to ask about its traits and advice."""
    return next((kind for kind in ESTIMATORS if kind.name == report.correction), Estimator)()
