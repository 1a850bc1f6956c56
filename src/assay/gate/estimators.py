"""How a metric's rows become an estimate and an interval, allowing for the judge's error where that is possible.

To add an estimator, subclass `Corrected` and list it in `ESTIMATORS`. No other file tests an estimator's name.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import ceil
from typing import ClassVar

import numpy as np

from assay.gate.scores import Range, Series
from assay.gate.stats.audit import Audit
from assay.gate.stats.bounds import Bound, Bounds, Grouping
from assay.gate.stats.correction import Correction
from assay.records.messages import t
from assay.records.policy import JudgeError
from assay.records.report import MetricReport, Notice

MIN_AUDIT = 30
"""Fewer random labels than this say less than a certificate does, and are not used as an audit."""


@dataclass(frozen=True)
class Estimator:
    """The plain estimator, which takes every score as it stands. `error` is what the judge's certificate measured."""

    error: JudgeError | None = None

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


class Corrected(Estimator, ABC):
    """An estimator that allows for the judge's error, but never claims more than checking each vote could show."""

    corrects = True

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
            return super().lower(series, grouping, range)
        at_best = grouping.lower(series.with_unchecked(range[1]), range[0])
        bounds = [*self.corrected_lowers(series, grouping, range), at_best]
        return lambda alpha, scale: min(bound(alpha, scale) for bound in bounds)


class ByCertificate(Corrected):
    """Corrects the judge's votes by the errors that it made on its gold set."""

    name = "certificate"
    people_can_narrow = True

    def applies(self, level: Series, series: Series, overall: bool) -> bool:
        return self.error is not None and bool(series.unchecked.any())

    def corrected_mean(self, known: Series, grouping: Grouping) -> float | None:
        assert self.error
        return grouping.mean(Correction(self.error).values(known.settled_low, known.votes, known.voters))

    def corrected_lowers(self, series: Series, grouping: Grouping, range: Range) -> list[Bound]:
        assert self.error
        rows = series.settled_low, series.votes, series.voters
        return [Correction(each).lower(grouping, *rows, range) for each in self.error.extremes()]

    def notices(self, metrics: str) -> list[Notice]:
        message = t("Corrected for the judge's error, assumed to be as in calibration: {metrics}.", metrics=metrics)
        return [Notice("certificate_correction", message)]

    def other_steps(self) -> list[str]:
        return [t("Calibrating on more labels would narrow the interval.")]


class ByAudit(Corrected):
    """Estimates from people's labels on a random sample of this run, stratified by what the judge said."""

    name = "audit"
    covers_new_generator = True

    def applies(self, level: Series, series: Series, overall: bool) -> bool:
        # An audit is sized for the whole run, and would leave most slices without a label.
        return bool(level.audited.sum() >= MIN_AUDIT) and (overall or not self.error)

    def corrected_mean(self, known: Series, grouping: Grouping) -> float | None:
        return self._sample(known, grouping).mean(known.low)

    def corrected_lowers(self, series: Series, grouping: Grouping, range: Range) -> list[Bound]:
        return [self._sample(series, grouping).lower(series.low, range[0])]

    def _sample(self, series: Series, grouping: Grouping) -> Audit:
        """Labels count if they were drawn at random, or cover a whole stratum. Chosen labels would bias the rest."""
        said = np.rint(2 * (series.settled_low + series.votes)).astype(np.intp)
        _, strata = np.unique(np.where(series.judged, said, np.iinfo(np.intp).max), return_inverse=True)
        complete = np.bincount(strata, series.unchecked)[strata] == 0
        sampled = series.audited / np.maximum(series.audit_probability, 1e-300)
        return Audit(grouping, strata, np.where(complete, 1.0, sampled))

    def notices(self, metrics: str) -> list[Notice]:
        message = t("Corrected by a random human audit of this run: {metrics}.", metrics=metrics)
        return [Notice("audit_correction", message)]

    def more_data(self, report: MetricReport, groups: int) -> str:
        needed = {"count": groups, "labels": ceil(report.audited * groups / report.groups)}
        return t("About {count} more groups, with {labels} more audit labels, would settle it.", **needed)


ESTIMATORS: list[type[Estimator]] = [ByAudit, ByCertificate, Estimator]
"""A judged metric gets the first of these that applies."""


def choose_estimator(error: JudgeError | None, level: Series, series: Series, overall: bool) -> Estimator:
    """Choose how to estimate one series of a judged metric."""
    return next(one for kind in ESTIMATORS if (one := kind(error)).applies(level, series, overall))


def estimator_of(report: MetricReport) -> Estimator:
    """Return the estimator that a metric's report names, to ask about its traits and advice."""
    return next((kind for kind in ESTIMATORS if kind.name == report.correction), Estimator)()
