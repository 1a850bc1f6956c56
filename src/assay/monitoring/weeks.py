"""Weekly figures. Each row weighs the inverse of its chance of being drawn, and intervals count users, not rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date

import numpy as np
from msgspec import Struct

from assay.datasets.sampling import period_start
from assay.monitoring.limits import Limits
from assay.monitoring.records import Audited, Day
from assay.records.report import Estimate
from assay.stats.bounds import ALPHA, Grouping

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
    weeks, by_day = defaultdict(list), defaultdict(list)
    for day in days:
        weeks[period_start(date.fromisoformat(day.day), "week")].append(day)
    for item in audits:
        by_day[item.day, item.metric].append(item)
    for start in sorted(weeks, reverse=True):
        for name, watched in limits.metrics.items():
            rows = [
                (day.groups[at], score, day.chances[at])
                for day in weeks[start]
                if name in day.metrics
                for at, score in zip(day.metrics[name].positions, day.metrics[name].values, strict=True)
            ]
            if not rows:
                continue
            items = [item for day in weeks[start] for item in by_day[day.day, name]]
            labelled = [(item.group, item.human, item.chance) for item in items]
            # An answer that the judge left unknown went to a person, so it was not let through.
            severe = [
                (item.group, float(item.judge == 1), item.chance) for item in items if item.severe and item.human == 0
            ]
            yield Week(
                start,
                name,
                sum(day.traffic for day in weeks[start]),
                len(rows),
                weighted(rows, watched.policy.range),
                weighted([(group, float(score is not None), chance) for group, score, chance in rows]).value,
                weighted(labelled) if items else None,
                weighted(severe) if severe else None,
                len(items),
                sum(not item.settled for item in items),
                sum(item.labels for item in items),
            )
