"""What `assay monitor` shows."""

from assay.monitoring.signals import RANGES, VariantSignals
from assay.monitoring.status import Status, Week
from assay.records.messages import t
from assay.records.monitoring import ALL_RULES, Alarm
from assay.records.report import Estimate
from assay.records.text.figures import figure, listing, span
from assay.report.page import Mark, Page, Section


def _with_interval(estimate: Estimate | None, range: tuple[float, float] = (0, 1), signed: bool = False) -> str:
    if estimate is None or estimate.value is None:
        return "-"
    return f"{figure(estimate.value, range, signed)} {span(estimate.low, estimate.high, range, signed)}"


def _headline(status: Status) -> tuple[Mark, str]:
    if status.last_day is None:
        mark = Mark(t("ALARM"), "BLOCK") if status.alarms else Mark(t("WAITING"), "REVIEW")
        return mark, t("The logs hold no finished day yet.")
    scored = t("Audited through {day}. New days: {count}.", day=status.last_day, count=len(status.new_days))
    if status.gaps and not status.alarms:
        return Mark(t("UNCHECKED"), "REVIEW"), scored
    return (Mark(t("ALARM"), "BLOCK") if status.alarms else Mark(t("NO ALARM"), "PASS")), scored


def _metric_name(week: Week) -> str:
    return t("all rules") if week.metric == ALL_RULES else week.metric


def status_page(status: Status) -> Page:
    """Lay out the monitor's alarms, gaps and weekly figures."""
    mark, sentence = _headline(status)
    failures = [[name, listing(ids)] for name, ids in status.failures.items()]
    sections = [
        Section(t("Alarms"), notes=list(map(_alarm_line, status.alarms))),
        Section(t("Not checked"), notes=status.gaps if status.last_day else []),
        _by_week(status),
        _by_people(status.weeks),
        Section(t("Failures"), [t("Metric"), t("Failed lately")], failures),
        Section(t("Notes"), notes=[notice for notice in status.notices if notice not in status.gaps]),
    ]
    return Page(mark, status.suite, sentence, [section for section in sections if section.rows or section.notes])


def _alarm_line(alarm: Alarm) -> str:
    place = f"{alarm.subject} {alarm.slice}".strip()
    return t("{place}, since {day}. {message}", place=place, day=alarm.since, message=alarm.message)


def _by_week(status: Status) -> Section:
    rows = [
        [
            week.start,
            _metric_name(week),
            _with_interval(week.pass_rate, status.ranges[week.metric]),
            figure(week.coverage),
            f"{week.sampled}/{week.traffic}",
        ]
        for week in status.weeks
    ]
    judged = any(week.queued and week.metric != ALL_RULES for week in status.weeks)
    notes = [t("A judge's value is its own word. The human sample shows how far to trust it.")] if judged else []
    return Section(t("By week"), [t("Week"), t("Metric"), t("Value"), t("Coverage"), t("Sampled")], rows, notes, (3, 4))


def _by_people(weeks: list[Week]) -> Section:
    rows = [
        [
            week.start,
            _metric_name(week),
            _with_interval(week.human_pass_rate),
            _with_interval(week.severe_miss_rate),
            week.labels,
            f"{week.waiting}/{week.queued}",
        ]
        for week in weeks
        if week.queued
    ]
    headers = [t("Week"), t("Metric"), t("Passed by people"), t("Severe failures missed"), t("Labels"), t("Waiting")]
    notes = [t("Label the waiting items with: assay serve")] if any(week.waiting for week in weeks) else []
    return Section(t("Human sample"), headers, rows, notes, (4, 5))


def signals_page(found: VariantSignals) -> Page:
    """Lay out what users did with two variants."""
    titles = {
        "handoff": t("Sessions handed off"),
        "retry": t("Requests retried"),
        "session_length": t("Turns in a session"),
        "thumbs_up": t("Thumbs up, of those rated"),
    }
    rows = [
        [
            titles[signal.name],
            _with_interval(signal.baseline, RANGES[signal.name]),
            _with_interval(signal.candidate, RANGES[signal.name]),
            _with_interval(signal.change, RANGES[signal.name], signed=True),
        ]
        for signal in found.signals
    ]
    note = t(
        "These are signals of what users did, and not accuracy. Intervals are 95%, by user, and hold for one look."
    )
    period = t("From {start} to {end}.", start=found.start, end=found.end)
    variants = [t("{name} ({count} users)", name=name, count=count) for name, count in found.users.items()]
    section = Section(t("Signal"), [t("Signal"), *variants, t("Change")], rows, [note])
    return Page(None, f"{found.baseline} → {found.candidate}", period, [section])
