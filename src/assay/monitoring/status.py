"""The monitor's result with its weekly figures, as status.json and as Prometheus metrics."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta

import numpy as np
from msgspec import Struct
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from assay.datasets.sampling import period_start
from assay.gate.stats.bounds import ALPHA, Grouping
from assay.monitoring.alarms import KINDS
from assay.monitoring.limits import AlarmLimits
from assay.records.monitoring import Alarm, AlarmEvent, Day, SampleItem, batches_of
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


def _weighted(rows: Sequence[Observation], range: tuple[float, float] = (0, 1)) -> Estimate:
    """Estimate a mean, weighing each row by the inverse of its chance (Hájek). An unknown widens both bounds."""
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


def weekly(limits: AlarmLimits, days: Sequence[Day], labelled: Sequence[SampleItem]) -> Iterator[Week]:
    """Yield each metric's figures by week, the newest first. Weeks start on Monday, and intervals count users."""
    weeks, items = defaultdict(list), defaultdict(list)
    for batch in batches_of(days):
        weeks[_monday(batch.day)].append(batch)
    for item in labelled:
        items[_monday(item.day), item.metric].append(item)
    for start in sorted(weeks, reverse=True):
        for name, range in limits.ranges.items():
            if week := _week(start, name, range, weeks[start], items[start, name]):
                yield week


def _monday(day: str) -> str:
    return period_start(date.fromisoformat(day), "week")


def _week(
    start: str, metric: str, range: tuple[float, float], batches: Sequence[Day], items: Sequence[SampleItem]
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
        pass_rate=_weighted(rows, range),
        coverage=_weighted([(group, float(score is not None), chance) for group, score, chance in rows]).value,
        human_pass_rate=_weighted([(item.group, item.human, item.chance) for item in items]) if items else None,
        severe_miss_rate=_weighted(severe) if severe else None,
        queued=len(items),
        waiting=sum(not item.settled for item in items),
        labels=sum(item.labels for item in items),
    )


_ALARM_EXIT_CODE = 3


class Status(Struct, frozen=True):
    suite: str
    folder: str
    last_day: str | None
    new_days: list[str]
    alarms: list[Alarm]
    events: list[AlarmEvent]
    """The alarms that this call raised or cleared."""
    weeks: list[Week]
    failures: dict[str, list[str]]
    """The ids that failed each metric on the last day. For a hard rule, those behind its alarm are included."""
    ranges: dict[str, tuple[float, float]]
    notices: list[str]
    gaps: list[str]
    """What went unchecked. While there is a gap, having no alarm proves nothing."""

    @property
    def exit_code(self) -> int:
        return _ALARM_EXIT_CODE if self.alarms or self.gaps else 0


def prometheus_text(status: Status, now: datetime) -> bytes:
    """Write the status as Prometheus metrics. An unknown figure has no sample, so no dashboard draws it as zero."""
    registry = CollectorRegistry()
    gauges: dict[str, Gauge] = {}

    def put(name: str, help: str, value: float | None, labels: Mapping[str, str] = {}) -> None:
        if name not in gauges:
            gauges[name] = Gauge(f"assay_monitor_{name}", help, ["suite", *labels], registry=registry)
        if value is not None:
            gauges[name].labels(status.suite, *labels.values()).set(value)

    put("last_run_timestamp_seconds", "When the monitor last ran.", now.timestamp())
    if status.last_day:
        end = datetime.fromisoformat(status.last_day).replace(tzinfo=UTC) + timedelta(1)
        put("audited_until_timestamp_seconds", "The end of the last audited day.", end.timestamp())
    for kind in dict.fromkeys(KINDS.values()):
        put("alarms", "Standing alarms.", sum(alarm.kind == kind for alarm in status.alarms), {"kind": kind})
    put("gaps", "Reasons why production went unchecked.", len(status.gaps))
    for alarm in status.alarms:
        put("alarm", "A standing alarm.", 1, {"kind": alarm.kind, "subject": alarm.subject, "slice": alarm.slice})
    for week in (week for week in status.weeks if week.start == status.weeks[0].start):
        metric = {"metric": week.metric}
        for name in ("pass_rate", "human_pass_rate", "severe_miss_rate"):
            if (estimate := getattr(week, name)) and estimate.value is not None:
                for part in ("value", "low", "high"):
                    put(name, "The latest week's estimate.", getattr(estimate, part), metric | {"bound": part})
        put("coverage", "The latest week's share of known results.", week.coverage, metric)
        put("labels", "Labels given in the latest week.", week.labels, metric)
    put("waiting_items", "Items that wait for people.", sum(week.waiting for week in status.weeks))
    return generate_latest(registry)
