"""Deciding one threshold from one estimate."""

from collections.abc import Callable
from math import ceil, sqrt
from typing import Literal

from msgspec import Struct

from assay.gate.estimators import estimator_of
from assay.gate.stats.bounds import ALPHA, ROUNDING, Bounds, padded_bounds, scale_needed
from assay.records.policy import MetricPolicy, ThresholdKind
from assay.records.report import Estimate, MetricReport, ThresholdResult, Verdict

Demand = Literal["proven", "screened", "met", "possible"]
"""What must clear a threshold: the whole interval; the estimate, with unknowns at their worst and the candidate not
shown worse; the estimate alone; or any part of the interval.
"""

CHECKLIST_BELOW = 40
"""With fewer groups than this, an interval proves too little to be of use."""
MOST_TO_READ = 200
"""Under the first edition's rules, people may read a run of up to this many cases in full."""


class Levels(Struct, frozen=True):
    """Every threshold must be cleared at `clear`. Any one can block, so `block` is shared among them all."""

    clear: float
    block: float
    advise: bool = True
    """Work out what would settle a REVIEW, which costs more than the verdict does."""


class Measured(Struct, frozen=True):
    value: float | None
    bounds: Bounds
    groups: int
    observed: Bounds
    """The sample's own mean with unknowns at worst and at best, whatever the level."""
    estimated: Bounds
    """The same, allowing for the judge's error."""
    chance_of_drop: Callable[[bool], float] | None = None
    """The sign-flip test, given whether lower is better."""
    without_unknowns: Callable[[], Bounds] | None = None
    uncorrected: Callable[[], Bounds] | None = None

    def estimate(self, alpha: float) -> Estimate:
        return Estimate(value=self.value, low=self.bounds.low(alpha), high=self.bounds.high(alpha))


def decide_threshold(
    kind: ThresholdKind, threshold: float, measured: Measured, levels: Levels, policy: MetricPolicy, demand: Demand
) -> ThresholdResult:
    """Decide one threshold.

    Whatever the `demand`, it blocks if the whole interval misses it, or if the candidate is shown to be worse than the
    baseline and the estimated drop is beyond the margin.
    """
    observed = policy.basis == "observed"
    required = demand in ("proven", "screened")
    flipped = kind == "max" or (kind == "max_drop" and policy.lower_is_better)
    floor = (threshold if kind == "min" else -threshold) - ROUNDING

    def upwards(bounds: Bounds) -> Bounds:
        return bounds.negated() if flipped else bounds

    bounds = upwards(measured.observed if observed else measured.bounds)
    estimated, limit = upwards(measured.estimated), floor
    if kind == "max_drop" and policy.max_observed_drop is not None and required:
        limit = max(floor, -policy.max_observed_drop - ROUNDING)
    proved = bounds.low(levels.clear) >= floor and (limit == floor or estimated.low() >= limit)
    shown_worse = False
    if kind == "max_drop" and measured.chance_of_drop and not (observed or proved):
        matters = demand == "screened" or estimated.high() < limit
        shown_worse = matters and measured.chance_of_drop(flipped) <= levels.block
    screened = demand == "screened" and not (proved or shown_worse) and estimated.low() >= limit

    verdict: Verdict
    if bounds.high(levels.block) < floor or (shown_worse and estimated.high() < limit):
        verdict = "BLOCK"
    elif required or observed:
        verdict = "PASS" if proved or screened else "REVIEW"
    else:
        missed = demand == "met" and measured.value is not None and measured.value * (-1 if flipped else 1) < floor
        verdict = "REVIEW" if missed or bounds.high(ALPHA) < floor else "PASS"

    more_groups, settled_by_unknowns, settled_by_audit = None, False, False
    narrow_enough = bounds.low(levels.clear) >= floor
    if verdict == "REVIEW" and demand == "proven" and levels.advise and not (observed or narrow_enough):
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
        shown_worse=shown_worse,
        screened=screened and verdict == "PASS",
        catches=_usually_caught(threshold, measured, policy) if (demand, kind) == ("screened", "max_drop") else None,
    )


def _usually_caught(margin: float, measured: Measured, policy: MetricPolicy) -> float:
    """Estimate the drop that would be observed beyond the margin four times in five, by the normal approximation."""
    width = 1.0 if policy.pairwise else policy.range[1] - policy.range[0]
    noise, drop = (measured.bounds.high() - measured.bounds.low()) / (2 * 1.96), margin
    for _ in range(4):
        drop = margin + 0.84 * sqrt(noise**2 + drop * width / max(measured.groups, 1))
    return min(drop, width)


def worth_reading_in_full(report: MetricReport, policy: MetricPolicy) -> bool:
    """Say whether only the judge's error keeps a small run open, so that reading every answer could pass it."""
    if not estimator_of(report).people_can_narrow or report.cases > MOST_TO_READ:
        return False
    return any(within_reach(result, report, policy) for result in report.thresholds if result.verdict == "REVIEW")


def within_reach(result: ThresholdResult, report: MetricReport, policy: MetricPolicy) -> bool:
    """Say whether there are enough cases for faultless answers to clear a threshold."""
    if result.kind == "max_drop" or policy.basis != "interval":
        return True
    spotless = padded_bounds([policy.best] * report.groups, range=policy.range)
    return not spotless.low() < result.threshold < spotless.high()
