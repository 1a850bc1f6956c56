"""Deciding one threshold from one estimate."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Literal

from assay.gate.estimators import estimator_of
from assay.gate.stats.bounds import ALPHA, ROUNDING, Bounds, padded_bounds, scale_needed
from assay.records.policy import MetricPolicy, ThresholdKind
from assay.records.report import Estimate, MetricReport, ThresholdResult, Verdict

Demand = Literal["proven", "met", "possible"]
"""What must clear a threshold: the whole interval, the estimate, or any part of the interval."""

CHECKLIST_BELOW = 40
"""With fewer groups than this, an interval proves too little to be of use."""
MOST_TO_READ = 200
"""Up to this many answers, reading them all is less work than calibrating the judge."""


@dataclass(frozen=True)
class Levels:
    """Every threshold must be cleared at `clear`. Any one can block, so `block` is shared among them all."""

    clear: float
    block: float
    advise: bool = True
    """Work out what would settle a REVIEW, which costs more than the verdict does."""


@dataclass(frozen=True)
class Measured:
    value: float | None
    bounds: Bounds
    groups: int
    observed: Bounds
    """The sample's own mean with unknowns at worst and at best, whatever the level."""
    without_unknowns: Callable[[], Bounds] | None = None
    uncorrected: Callable[[], Bounds] | None = None

    def estimate(self, alpha: float) -> Estimate:
        return Estimate(value=self.value, low=self.bounds.low(alpha), high=self.bounds.high(alpha))


def decide_threshold(
    kind: ThresholdKind, threshold: float, measured: Measured, levels: Levels, *,
    lower_is_better: bool, observed: bool, demand: Demand,
) -> ThresholdResult:  # fmt: skip
    """Decide one threshold. Whatever the `demand`, it blocks only if the whole interval misses it."""
    required = demand == "proven"
    flipped = kind == "max" or (kind == "max_drop" and lower_is_better)
    floor = (threshold if kind == "min" else -threshold) - ROUNDING

    def upwards(bounds: Bounds) -> Bounds:
        return bounds.negated() if flipped else bounds

    bounds = upwards(measured.observed if observed else measured.bounds)
    verdict: Verdict
    if bounds.high(levels.block) < floor:
        verdict = "BLOCK"
    elif required or observed:
        verdict = "PASS" if bounds.low(levels.clear) >= floor else "REVIEW"
    else:
        missed = demand == "met" and measured.value is not None and measured.value * (-1 if flipped else 1) < floor
        verdict = "REVIEW" if missed or bounds.high(ALPHA) < floor else "PASS"

    more_groups, settled_by_unknowns, settled_by_audit = None, False, False
    if verdict == "REVIEW" and required and not observed and levels.advise:
        scale = scale_needed(lambda k: bounds.low(levels.clear, k) >= floor or bounds.high(levels.block, k) < floor)
        more_groups = None if scale is None else max(1, ceil(measured.groups * (scale - 1)))
        if measured.without_unknowns:
            settled_by_unknowns = upwards(measured.without_unknowns()).low(levels.clear) >= floor
        if measured.uncorrected:
            flawless = upwards(measured.uncorrected())
            settled_by_audit = flawless.low(levels.clear) >= floor or flawless.high(levels.block) < floor
    shown = bounds.negated() if kind == "max" else bounds
    alpha = levels.clear if required else ALPHA
    return ThresholdResult(
        kind=kind,
        threshold=threshold,
        verdict=verdict,
        low=shown.low(alpha),
        high=shown.high(alpha),
        more_groups=more_groups,
        settled_by_unknowns=settled_by_unknowns,
        settled_by_audit=settled_by_audit,
    )


def worth_reading_in_full(report: MetricReport, policy: MetricPolicy) -> bool:
    """Say whether only the judge's error keeps a small run open, so that reading every answer could pass it."""
    if not estimator_of(report).people_can_narrow or report.cases > MOST_TO_READ:
        return False
    spotless = padded_bounds([policy.best] * report.groups, range=policy.range)
    still_open = [result for result in report.thresholds if result.verdict == "REVIEW"]
    return any(
        result.kind == "max_drop" or not spotless.low() < result.threshold < spotless.high() for result in still_open
    )
