"""The monitor's result as Prometheus metrics."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from assay.monitoring.status import Status
from assay.monitoring.watches import KINDS


def prometheus_text(status: Status, now: datetime) -> bytes:
    """An unknown figure has no sample at all, so that no dashboard draws it as zero."""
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
