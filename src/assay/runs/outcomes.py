"""Which cases fail a metric, once people's rulings are in."""

from dataclasses import dataclass

import numpy as np

from assay.gate.scores import Scores, SideScores, failing
from assay.records.policy import MetricPolicy
from assay.stats.bounds import ROUNDING, Floats, Mask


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
    """A case also fails if it dropped by more than the whole metric may."""

    def by_position(side: SideScores | None) -> Floats:
        values = np.full(size, np.nan)
        if side is not None:
            values[scores.positions] = side.final
        return values

    attempted = np.zeros(size, np.bool_)
    attempted[scores.positions] = True
    ours, theirs = by_position(scores.candidate), by_position(scores.baseline)
    drop = -ours if policy.pairwise else ours - theirs if policy.lower_is_better else theirs - ours
    failed = failing(ours, policy) | (drop > policy.thresholds.get("max_drop", np.inf) + ROUNDING)
    return Outcomes(attempted, ours, theirs, failed, failing(theirs, policy), failed & (drop > 0))
