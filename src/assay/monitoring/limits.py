"""What healthy traffic looks like, from the suite, its certificates and monitor.yaml."""

from dataclasses import dataclass, field
from typing import TypeVar

from assay.files.shapes import CASE, RowReader
from assay.gate.index import slice_names
from assay.gate.stats.bounds import Floats
from assay.gate.stats.rates import rate_of
from assay.judges.certificates.model import Certificate, Measures
from assay.monitoring.scoring import metric_version
from assay.monitoring.settings import Settings, watched_metrics
from assay.records.digests import digest
from assay.records.monitoring import ALL_RULES
from assay.records.policy import MetricPolicy
from assay.records.text import fold
from assay.runs.qualification import certificate_for, certified_identity
from assay.suite import Suite

Score = TypeVar("Score", float, Floats)

_ERROR_MARGIN = 0.05
_ERROR_WITHOUT_CERTIFICATE = 0.25


@dataclass(frozen=True)
class Watched:
    """A metric that the monitor watches, with its judge's certificate if it has one."""

    policy: MetricPolicy
    version: str
    certificate: Certificate | None = None

    @property
    def certificate_mark(self) -> str | None:
        """A digest of the certificate that stays the same through a suspension, and changes with a calibration."""
        found = self.certificate
        return digest([found.identity, found.round, found.issued_at, found.gold]) if found else None

    def loss(self, score: Score) -> Score:
        """Scale a score to 0 for the best and 1 for the worst."""
        return (self.policy.best - score) / (self.policy.best - self.policy.worst)

    def score(self, loss: float) -> float:
        return self.policy.best - loss * (self.policy.best - self.policy.worst)

    def most_loss(self, slice: str) -> float | None:
        """Return the loss at the suite's floor. For a judge, it is the worst that it could report of such traffic."""
        column, _, value = slice.partition("=")
        own = self.policy.slices.get(column, {}).get(value, {})
        floor = (self.policy.thresholds | own).get("max" if self.policy.lower_is_better else "min")
        floor = self.policy.best if self.policy.hard else floor
        if floor is None or self.policy.judge is None:
            return None if floor is None else self.loss(floor)
        if self.certificate is None:
            return self.loss(floor) or None
        good, bad = (rate_of(kind).bounds for kind in (self.certificate.measures.good, self.certificate.measures.bad))
        on_good, on_bad = (good.high(), bad.high()) if self.policy.lower_is_better else (good.low(), bad.low())
        return self.loss(floor * on_good + (1 - floor) * on_bad)

    def most_errors(self, slice: str) -> tuple[float, float]:
        """Return the rates of missed failures and of failed good answers that are clearly beyond the certificate."""
        if self.certificate is None:
            return _ERROR_WITHOUT_CERTIFICATE, _ERROR_WITHOUT_CERTIFICATE
        overall = self.certificate.measures
        own = next((found for name, found in self.certificate.slices.items() if fold(name) == fold(slice)), Measures())
        miss = max(rate_of(overall.bad).bounds.high(), rate_of(own.bad).value or 0)
        passes = rate_of(own.good).value
        block = 1 - min(rate_of(overall.good).bounds.low(), 1 if passes is None else passes)
        return miss + _ERROR_MARGIN, block + _ERROR_MARGIN


@dataclass(frozen=True)
class AlarmLimits:
    settings: Settings
    metrics: dict[str, Watched]
    mix: dict[str, dict[str, float]] = field(default_factory=dict)
    """The share of the suite's cases in each slice, by column and then by "column=value"."""
    max_severe_miss: float | None = None

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """The range of each figure that is reported by week."""
        return {name: watched.policy.range for name, watched in self.metrics.items()} | {ALL_RULES: (0.0, 1.0)}

    @property
    def slices(self) -> list[str]:
        return ["", *(name for shares in self.mix.values() for name in shares)]


def limits_of(suite: Suite, settings: Settings) -> AlarmLimits:
    """Work out what healthy traffic looks like for a suite."""
    metrics = {}
    for name, metric in watched_metrics(suite, settings).items():
        found = certificate_for(suite, metric.policy.judge) if metric.policy.judge else None
        fits = found and metric.judge and digest(found.identity) == digest(certified_identity(metric.judge))
        metrics[name] = Watched(metric.policy, metric_version(metric), found if fits else None)
    return AlarmLimits(settings, metrics, _mix(suite), suite.spec.admission.max_severe_miss)


def _mix(suite: Suite) -> dict[str, dict[str, float]]:
    """Return each slice's share of the cases. If some cases came from production, only those count."""
    columns, totals = suite.slice_columns, {True: 0.0, False: 0.0}
    weights: dict[bool, dict[str, float]] = {True: {}, False: {}}
    names: dict[str, dict[str, str]] = {column: {} for column in columns}
    for _, case in RowReader(CASE, suite.table(suite.spec.dataset)) if suite.spec.dataset and columns else ():
        real = case.origin == "production"
        weight = 1 / (case.sampling_probability or 1) if real else 1
        totals[real] += weight
        for column in columns:
            for name in {f"{column}={value}" for value in slice_names(case, column) if value}:
                name = names[column].setdefault(fold(name), name)
                weights[real][name] = weights[real].get(name, 0) + weight
    real = bool(totals[True])
    return {
        column: {name: weights[real].get(name, 0) / totals[real] for name in sorted(own.values())}
        for column, own in names.items()
    }
