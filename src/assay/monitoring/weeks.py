"""Weekly figures. Each row weighs the inverse of its chance of being drawn, and intervals count users, not rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
from msgspec import Struct

from assay.datasets.sampling import period_start
from assay.gate.stats.bounds import ALPHA, Grouping
from assay.monitoring.limits import Limits
from assay.records.monitoring import Audited, Day, batches_of
from assay.records.report import Estimate

Observation = tuple[str, float | None, float]
"""A group, a score or None for unknown, and the chance with which the row was drawn."""


class Week(Struct, frozen=True):
    start: str
    metric: str
    traffic: int
    sampled: int
    pass_rate: Estimate
    coverage: float | None
    human_pass_rate: Estimate | None
    severe_miss_rate: Estimate | None
    queued: int
    waiting: int
    labels: int


def weighted(rows: Sequence[Observation], range: tuple[float, float] = (0, 1)) -> Estimate:
    """An unknown counts as lowest in the lower bound and highest in the upper."""
    lowest, highest = range
    if not rows:
        return Estimate(value=None, low=lowest, high=highest)
    groups, scores, chances = zip(*rows, strict=True)
    values, weights = np.array(scores, np.float64), 1 / np.array(chances)
    grouping, known = Grouping(np.unique(groups, return_inverse=True)[1], weights), ~np.isnan(values)
    return Estimate(
        value=float(np.average(values[known], weights=weights[known])) if known.any() else None,
        low=grouping.lower(np.where(known, values, lowest), lowest)(ALPHA, 1),
        high=0.0 - grouping.lower(-np.where(known, values, highest), -highest)(ALPHA, 1),
    )


def weekly(limits: Limits, days: Sequence[Day], audits: Sequence[Audited]) -> Iterator[Week]:
    """The newest first. Weeks start on Monday."""
    weeks, items = defaultdict(list), defaultdict(list)
    for batch in batches_of(days):
        weeks[_monday(batch.day)].append(batch)
    for item in audits:
        items[_monday(item.day), item.metric].append(item)
    for start in sorted(weeks, reverse=True):
        for name, range in limits.ranges.items():
            if week := _week(start, name, range, weeks[start], items[start, name]):
                yield week


def _monday(day: str) -> str:
    return period_start(date.fromisoformat(day), "week")


def _week(
    start: str, metric: str, range: tuple[float, float], batches: Sequence[Day], items: Sequence[Audited]
) -> Week | None:
    rows = [
        (batch.groups[at], score, batch.chances[at])
        for batch in batches
        if (own := batch.metrics.get(metric))
        for at, score in zip(own.positions, own.values, strict=True)
    ]
    if not rows:
        return None
    # An answer that the judge left unknown went to a person, so it was not let through.
    severe = [(item.group, float(item.judge == 1), item.chance) for item in items if item.severe and item.human == 0]
    return Week(
        start=start,
        metric=metric,
        traffic=sum(batch.traffic for batch in batches),
        sampled=len(rows),
        pass_rate=weighted(rows, range),
        coverage=weighted([(group, float(score is not None), chance) for group, score, chance in rows]).value,
        human_pass_rate=weighted([(item.group, item.human, item.chance) for item in items]) if items else None,
        severe_miss_rate=weighted(severe) if severe else None,
        queued=len(items),
        waiting=sum(not item.settled for item in items),
        labels=sum(item.labels for item in items),
    )
