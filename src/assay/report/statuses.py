"""What became of each case on each metric. A status belongs to a case and a metric, and a pair can have several."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol, get_args

import numpy as np
from msgspec import Struct

from assay.files.inputs import Inputs
from assay.gate.index import CaseIndex
from assay.gate.scores import SideScores
from assay.gate.stats.bounds import Floats, Mask
from assay.gate.verdict import score_collector
from assay.records.messages import t
from assay.records.report import Report
from assay.records.results import Column, Review

Status = Literal[
    "blocking", "regressed", "lost", "unknown", "failed", "fixed", "not_judged", "tied", "scored", "passed"
]
STATUSES: tuple[Status, ...] = get_args(Status)
"""The worst comes first."""
TROUBLE = STATUSES[: STATUSES.index("fixed")]


class ScoredRun(Protocol):
    """The parts of a run's record that its documents show."""

    inputs: Inputs
    index: CaseIndex
    columns: dict[str, Column]
    review: Review
    suite: dict[str, Any]
    rubrics: dict[str, Any]


class Grades(Struct, frozen=True):
    """One metric's final scores and statuses, by case position. A score is NaN where there is none."""

    candidate: Floats
    baseline: Floats
    attempted: Mask
    having: Mapping[Status, Mask]
    graded: bool
    """Some scores lie between the ends of the range, so none is simply a pass or a fail."""
    harm: Floats
    """How far the case moved from the baseline, as a share of the range. Without a move, how far it is from best."""

    def statuses(self, position: int) -> list[Status]:
        """List the statuses of one case, the worst first."""
        return [status for status, mask in self.having.items() if mask[position]]


def status_names() -> dict[Status, str]:
    """Name each status in the current language."""
    bad = (t("blocking"), t("regressed"), t("result lost"), t("unknown"), t("failed"))
    others = (t("improved"), t("not judged"), t("tie"), t("partial score"), t("passed"))
    return dict(zip(STATUSES, (*bad, *others), strict=True))


def grade(report: Report, run: ScoredRun, name: str) -> Grades:
    """Work out every case's statuses on one metric, from the same scores that the gate read."""
    metric, policy, size = report.metrics[name], report.policy.metrics[name], len(run.index.ids)
    scores = score_collector(report.policy, run.index, run.columns, report.judges, run.review)(name)

    def by_position(side: SideScores | None) -> Floats:
        values = np.full(size, np.nan)
        if side is not None:
            values[scores.positions] = side.final
        return values

    def marked(positions: Any) -> Mask:
        mask = np.zeros(size, np.bool_)
        mask[positions] = True
        return mask

    ours, theirs, attempted = by_position(scores.candidate), by_position(scores.baseline), marked(scores.positions)
    drop = -ours if policy.pairwise else ours - theirs if policy.lower_is_better else theirs - ours
    having: dict[Status, Mask] = {
        "blocking": marked([run.index.position(case) for case in metric.failed_outright]),
        "regressed": drop > 0,
        "lost": attempted & np.isnan(ours) & ~np.isnan(theirs),
        "unknown": marked([run.index.position(case) for case in metric.unknown_ids]),
        "failed": ours == policy.worst,
        "fixed": drop < 0,
        "not_judged": marked(scores.not_judged),
    }
    if policy.pairwise:
        having["tied"] = ours == 0
    else:
        having |= {"scored": _between(ours, policy.range), "passed": ours == policy.best}
    width = policy.range[1] - policy.range[0]
    # Any move outweighs a low score that has not moved.
    harm = np.where(np.abs(drop) > 0, 1 + np.abs(drop) / width, np.abs(ours - policy.best) / width)
    present = {status: mask for status, mask in having.items() if mask.any()}
    graded = not policy.pairwise and any(_between(side, policy.range).any() for side in (ours, theirs))
    return Grades(ours, theirs, attempted, present, graded, np.nan_to_num(harm))


def _between(scores: Floats, ends: tuple[float, float]) -> Mask:
    return (scores > ends[0]) & (scores < ends[1])
