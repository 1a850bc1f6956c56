"""`assay monitor`: audit the days that have ended, decide the alarms, and act on them. Any step can be repeated."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
from filelock import FileLock

from assay.certificates.files import suspend, timestamp
from assay.datasets.ledger import retire_for_drift
from assay.files.writing import replacing
from assay.messages import chosen_language, t, using_language
from assay.monitoring.alarms import standing_alarms
from assay.monitoring.audit import Auditor, read_audits
from assay.monitoring.journal import Journal
from assay.monitoring.limits import Limits, limits_of
from assay.monitoring.notifying import deliver, webhook_address
from assay.monitoring.records import Alarm, Audited, Day, Event, open_alarms
from assay.monitoring.settings import Settings, load_settings, log_files
from assay.monitoring.status import Status, prometheus_text, status_page
from assay.monitoring.traffic import Traffic, days_before, draw_traffic
from assay.monitoring.weeks import weekly
from assay.pipeline.workers import Progress, no_progress
from assay.report.page import write_page
from assay.runs.qualification import certified_identity
from assay.runs.sources import PathLike, suite_from
from assay.store import Store, open_store
from assay.suite import Suite

# Nobody labels a month's backlog, so a first run queues only its last days.
_DAYS_FOR_PEOPLE = 7
_QUIET_DAYS = 3
_DAYS_THAT_LATE_ROWS_COUNT = 7


def monitor(
    suite: PathLike | Suite,
    *,
    logs: list[PathLike] | None = None,
    out: PathLike | None = None,
    now: datetime | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Status:
    """`logs` replaces those in monitor.yaml. `now` is for replaying the past."""
    loaded = suite_from(suite)
    folder, moment = Path(out or loaded.folder / "assay-monitor"), (now or datetime.now(UTC)).astimezone(UTC)
    with using_language(chosen_language() or loaded.spec.language):
        settings = load_settings(loaded, logs)
        paths = log_files(loaded, settings)
        address = settings.webhook_env and webhook_address(settings.webhook_env)
        with open_store(store, loaded.default_store) as opened, FileLock(folder / ".lock"):
            journal = Journal(opened, loaded.name)
            traffic = _audit_new_days(loaded, settings, journal, paths, moment, progress)
            days, limits = journal.days(), limits_of(loaded, settings)
            audits = read_audits(opened, days, loaded.slice_columns)
            alarms, events = _decide(journal, limits, days, audits, moment)
            notices = [*_suspend(loaded, limits, alarms), *_notices(limits, days, traffic, moment)]
            status = Status(
                loaded.name,
                str(folder),
                days[-1].day if days else None,
                list(traffic.drawn),
                alarms,
                events,
                list(weekly(limits, days, audits)),
                _failures(limits, days[-1]) if days else {},
                {name: watched.policy.range for name, watched in limits.metrics.items()},
                notices,
                list(_gaps(limits, days, traffic, moment)),
            )
            _publish(status, folder, moment)
            if address:
                deliver(journal, address)
            return status


def _audit_new_days(
    suite: Suite, settings: Settings, journal: Journal, paths: Sequence[Path], now: datetime, progress: Progress
) -> Traffic:
    audited = {day.day: day.traffic for day in journal.days()}
    traffic = draw_traffic(paths, settings, suite.slice_columns, audited, journal.marks(), now)
    journal.mark(traffic.counted)
    auditor = Auditor(suite, settings, journal.store, progress)
    for day, drawn in traffic.drawn.items():
        for_people = day > days_before(max(traffic.drawn), _DAYS_FOR_PEOPLE)
        if drawn:
            journal.add_day(*auditor.audit(day, drawn, traffic.totals[day], for_people))
    journal.mark(traffic.finished)
    return traffic


def _decide(
    journal: Journal, limits: Limits, days: Sequence[Day], audits: Sequence[Audited], now: datetime
) -> tuple[list[Alarm], list[Event]]:
    alarms = standing_alarms(limits, days, audits, journal.events())

    def following(events: list[Event]) -> list[Event]:
        before, after, at = open_alarms(events), {alarm.key: alarm for alarm in alarms}, timestamp(now)
        return [
            *(Event("cleared", alarm, days[-1].day, at) for key, alarm in before.items() if key not in after),
            *(Event("raised", alarm, days[-1].day, at) for key, alarm in after.items() if key not in before),
        ]

    return alarms, journal.add_events(following)


def _suspend(suite: Suite, limits: Limits, alarms: Sequence[Alarm]) -> Iterator[str]:
    """On every run, since a fresh checkout brings back the certificate as it was."""
    for alarm in alarms:
        if alarm.kind == "judge_error" and (name := limits.metrics[alarm.subject].policy.judge):
            reason = t("its error in production, since {day}", day=alarm.since)
            slices = [alarm.slice] if alarm.slice else []
            if suspend(suite.folder, name, slices, reason, certified_identity(suite.judge(name))):
                if limits.metrics[alarm.subject].certificate_mark == alarm.certificate:
                    retire_for_drift(suite.folder, name)
                yield t(
                    "Automatic PASS by '{judge}' is suspended for {slices}. Commit certificates/ and ledger/.",
                    judge=name,
                    slices=alarm.slice or t("all cases"),
                )


def _notices(limits: Limits, days: Sequence[Day], traffic: Traffic, now: datetime) -> Iterator[str]:
    if traffic.late:
        yield t(
            "{count} rows arrived after their day was audited. Raise 'wait_hours'.", count=sum(traffic.late.values())
        )
    if not days:
        return
    if days[-1].day < days_before((now - timedelta(hours=limits.settings.wait_hours)).date().isoformat(), 1):
        yield t("The logs hold no traffic after {day}.", day=days[-1].day)
    last = days[-1].metrics
    if idle := [name for name in limits.metrics if name in last and not last[name].positions]:
        yield t("No sampled row has what these metrics need: {names}.", names=", ".join(idle))


def _gaps(limits: Limits, days: Sequence[Day], traffic: Traffic, now: datetime) -> Iterator[str]:
    """Why having no alarm would say nothing about production."""
    if not days:
        yield t("The logs hold no finished day yet.")
        return
    last, today = days[-1], (now - timedelta(hours=limits.settings.wait_hours)).date().isoformat()
    if last.day < days_before(today, _QUIET_DAYS + 1):
        yield t("The logs hold no traffic after {day}.", day=last.day)
    applied = {name: own.values for name, own in last.metrics.items() if name in limits.metrics and own.values}
    blind = [name for name, values in applied.items() if all(value is None for value in values)]
    if names := blind if applied else list(limits.metrics):
        yield t("These metrics checked nothing on {day}: {names}.", day=last.day, names=", ".join(names))
    for day in days[-_DAYS_THAT_LATE_ROWS_COUNT:]:
        if (late := traffic.late.get(day.day, 0)) > limits.settings.max_unknown * (day.traffic + late):
            yield t("{count} rows of {day} came too late to be audited.", count=late, day=day.day)


def _failures(limits: Limits, day: Day) -> dict[str, list[str]]:
    failed = {
        name: [
            day.ids[at] for at, score in zip(own.positions, own.values, strict=True) if score == watched.policy.worst
        ]
        for name, watched in limits.metrics.items()
        if (own := day.metrics.get(name))
    }
    return {name: ids for name, ids in failed.items() if ids}


def _publish(status: Status, folder: Path, now: datetime) -> None:
    with replacing(folder / "status.json") as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(status)) + b"\n")
    with replacing(folder / "metrics.prom") as scratch:
        scratch.write_bytes(prometheus_text(status, now))
    with replacing(folder / "status.html") as scratch:
        write_page(scratch, status_page(status))
