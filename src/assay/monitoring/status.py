"""The monitor's result, as a record, a page and Prometheus metrics."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta

from msgspec import Struct
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from assay.messages import t
from assay.monitoring.records import ALL_RULES, Alarm, Event
from assay.monitoring.watches import KINDS
from assay.monitoring.weeks import Week
from assay.records.report import Estimate
from assay.report.page import Mark, Page, Section
from assay.text.figures import figure, listing, span

_ALARM_EXIT_CODE = 3


class Status(Struct, frozen=True):
    suite: str
    folder: str
    last_day: str | None
    new_days: list[str]
    alarms: list[Alarm]
    events: list[Event]
    """Raised or cleared by this call."""
    weeks: list[Week]
    failures: dict[str, list[str]]
    """By metric, the ids that failed on the last day."""
    ranges: dict[str, tuple[float, float]]
    notices: list[str]
    gaps: list[str]
    """What went unchecked, so that having no alarm is no good news."""

    @property
    def exit_code(self) -> int:
        return _ALARM_EXIT_CODE if self.alarms or self.gaps else 0


def with_interval(estimate: Estimate | None, range: tuple[float, float] = (0, 1), signed: bool = False) -> str:
    if estimate is None or estimate.value is None:
        return "-"
    return f"{figure(estimate.value, range, signed)} {span(estimate.low, estimate.high, range, signed)}"


def _headline(status: Status) -> tuple[Mark, str]:
    if status.last_day is None:
        return Mark(t("WAITING"), "REVIEW"), t("The logs hold no finished day yet.")
    audited = t("Audited through {day}. New days: {count}.", day=status.last_day, count=len(status.new_days))
    if status.gaps and not status.alarms:
        return Mark(t("UNCHECKED"), "REVIEW"), audited
    return (Mark(t("ALARM"), "BLOCK") if status.alarms else Mark(t("NO ALARM"), "PASS")), audited


def _metric_name(week: Week) -> str:
    return t("all rules") if week.metric == ALL_RULES else week.metric


def status_page(status: Status) -> Page:
    mark, sentence = _headline(status)
    alarms = [
        t(
            "{place}, since {day}. {message}",
            place=f"{alarm.subject} {alarm.slice}".strip(),
            day=alarm.since,
            message=alarm.message,
        )
        for alarm in status.alarms
    ]
    scored = [
        [
            week.start,
            _metric_name(week),
            with_interval(week.pass_rate, status.ranges[week.metric]),
            figure(week.coverage),
            f"{week.sampled}/{week.traffic}",
        ]
        for week in status.weeks
    ]
    labelled = [
        [
            week.start,
            _metric_name(week),
            with_interval(week.human_pass_rate),
            with_interval(week.severe_miss_rate),
            week.labels,
            f"{week.waiting}/{week.queued}",
        ]
        for week in status.weeks
        if week.queued
    ]
    human = [t("Week"), t("Metric"), t("Passed by people"), t("Severe failures missed"), t("Labels"), t("Waiting")]
    unchecked = t("A judge's value is its own word. The human sample shows how far to trust it.")
    failures = [[name, listing(ids)] for name, ids in status.failures.items()]
    sections = [
        Section(t("Alarms"), notes=alarms),
        Section(t("Not checked"), notes=status.gaps if status.last_day else []),
        Section(
            t("By week"),
            [t("Week"), t("Metric"), t("Value"), t("Coverage"), t("Sampled")],
            scored,
            [unchecked] if any(week.queued and week.metric != ALL_RULES for week in status.weeks) else [],
            (3, 4),
        ),
        Section(t("Human sample"), human, labelled, numbers=(4, 5)),
        Section(t("Failures"), [t("Metric"), t("Failed on the last day")], failures),
        Section(t("Notes"), notes=[notice for notice in status.notices if notice not in status.gaps]),
    ]
    return Page(mark, status.suite, sentence, [section for section in sections if section.rows or section.notes])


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
