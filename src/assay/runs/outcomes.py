"""Which cases fail a metric, once people's rulings are in."""

from dataclasses import dataclass

import numpy as np

from assay.gate.scores import Scores, SideScores
from assay.records.policy import MetricPolicy
from assay.stats.bounds import Floats, Mask

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Outcomes:
    """By case position. A score is NaN where it is unknown or was not attempted."""

    attempted: Mask
    candidate: Floats
    baseline: Floats
    failed: Mask
    failed_before: Mask
    regressed: Mask


def outcomes_of(scores: Scores, policy: MetricPolicy, size: int) -> Outcomes:
    """A case fails if its score is the worst possible, or would break one of the metric's thresholds by itself."""

    floor, ceiling = policy.thresholds.get("min", -np.inf), policy.thresholds.get("max", np.inf)
    if policy.hard:
        floor = ceiling = policy.best

    def by_position(side: SideScores | None) -> Floats:
        values = np.full(size, np.nan)
        if side is not None:
            values[scores.positions] = side.final
        return values

    def fails(values: Floats) -> Mask:
        return np.isin(values, policy.worst) | (values < floor - _ROUNDING) | (values > ceiling + _ROUNDING)

    attempted = np.zeros(size, np.bool_)
    attempted[scores.positions] = True
    ours, theirs = by_position(scores.candidate), by_position(scores.baseline)
    drop = -ours if policy.pairwise else ours - theirs if policy.lower_is_better else theirs - ours
    failed = fails(ours) | (drop > policy.thresholds.get("max_drop", np.inf) + _ROUNDING)
    return Outcomes(attempted, ours, theirs, failed, fails(theirs), failed & (drop > 0))
