"""`assay monitor`: score the days that have ended, decide the alarms, and send them. Any step can be repeated."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from filelock import FileLock

from assay.datasets.ledger import retire_for_drift
from assay.files.writing import replacing
from assay.judges.certificates.files import suspend, timestamp
from assay.monitoring.alarms import standing_alarms, standing_breaches
from assay.monitoring.hard_rules import HardRules, allows_no_failure, hard_rules
from assay.monitoring.human_sample import read_sample_items
from assay.monitoring.limits import AlarmLimits, limits_of
from assay.monitoring.pages import status_page
from assay.monitoring.scoring import Auditor
from assay.monitoring.settings import Settings, load_settings, log_files, watched_metrics
from assay.monitoring.status import Status, prometheus_text, weekly
from assay.monitoring.traffic import COUNTED, Traffic, day_mark, days_before, draw_traffic, first_open_day
from assay.providers.transport import Failure, Transport
from assay.records.digests import digest
from assay.records.errors import AssayError, InputError
from assay.records.messages import chosen_language, t, using_language
from assay.records.monitoring import Alarm, AlarmEvent, Breach, Day, SampleItem, batches_of, open_alarms
from assay.records.phrases import phrase
from assay.records.text.figures import listing
from assay.report.page import write_page
from assay.runs.qualification import certified_identity
from assay.runs.scoring.workers import Progress, no_progress, run_async
from assay.store import Store, open_store
from assay.store.monitoring import Journal, SeenRows
from assay.suite import Suite
from assay.suite.sources import PathLike, SuiteSource, suite_from

# Nobody labels a month's backlog, so a first run queues only its last days.
_DAYS_FOR_PEOPLE = 7
_QUIET_DAYS = 3


def monitor(
    suite: SuiteSource,
    *,
    logs: Sequence[PathLike] | None = None,
    out: PathLike | None = None,
    now: datetime | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Status:
    """Check what is new in the logs, and report the alarms. `logs` replaces those in monitor.yaml.

    For example, `assay.monitor("assay.yaml", logs=["today.jsonl"]).alarms`. Pass `now` to replay the past.
    """
    loaded = suite_from(suite)
    folder, moment = Path(out or loaded.folder / "assay-monitor"), (now or datetime.now(UTC)).astimezone(UTC)
    with using_language(chosen_language() or loaded.spec.language):
        settings = load_settings(loaded, logs)
        paths = log_files(loaded, settings)
        address = settings.webhook_env and _webhook_address(settings.webhook_env)
        with open_store(store, loaded.default_store) as opened, FileLock(folder / ".lock"):
            journal = Journal(opened, loaded.name)
            traffic, errors = Traffic([], [], []), list[AssayError]()
            with _deferring(errors):
                traffic = _score_new_days(loaded, settings, journal, paths, moment, progress)
            days, limits = journal.days(), limits_of(loaded, settings)
            rules = HardRules(loaded, settings, journal, days[-1].day if days else "", moment.date().isoformat())
            with _deferring(errors):
                rules.check(paths)
            breaches = standing_breaches(limits, days, journal.breaches())
            labelled = read_sample_items(opened, days, loaded.slice_columns)
            alarms, events = _decide(journal, limits, days, labelled, breaches, moment)
            status = Status(
                suite=loaded.name,
                folder=str(folder),
                last_day=days[-1].day if days else None,
                new_days=[batch.day for batch in traffic.batches if not batch.rows_before],
                alarms=alarms,
                events=events,
                weeks=list(weekly(limits, days, labelled)),
                failures=_failures(limits, days, breaches),
                ranges=limits.ranges,
                notices=[
                    *_suspend(loaded, limits, alarms),
                    *_notices(limits, days, traffic, moment),
                    *_not_on_every_row(loaded, settings),
                    *rules.older.sentences(),
                ],
                gaps=[
                    *_gaps(limits, days, hard_rules(loaded, settings), moment),
                    *_without_questions(traffic),
                    *rules.recent.sentences(),
                    *([t("The last run stopped on an error, before it had checked everything.")] if errors else []),
                ],
            )
            _publish(status, folder, moment)
            if address:
                _deliver(journal, address)
            if errors:
                raise errors[0]
            return status


@contextmanager
def _deferring(errors: list[AssayError]) -> Iterator[None]:
    """Hold an error back, so that a judge's outage hides no leak and leaves no old NO ALARM on the page."""
    try:
        yield
    except AssayError as error:
        errors.append(error)


def _score_new_days(
    suite: Suite, settings: Settings, journal: Journal, paths: Sequence[Path], now: datetime, progress: Progress
) -> Traffic:
    counted = Counter[str]()
    for earlier in batches_of(journal.days()):
        counted[earlier.day] += earlier.traffic
    with SeenRows(journal, COUNTED) as seen:
        traffic = draw_traffic(paths, settings, suite.slice_columns, counted, journal, seen, now)
        scorer = Auditor(suite, settings, journal.store, progress)
        for batch in traffic.batches:
            for_people = batch.day > days_before(max([traffic.batches[-1].day, *counted]), _DAYS_FOR_PEOPLE)
            day, results = scorer.score(batch, for_people)
            journal.add_batch(day, results, batch.rows_before, seen.added(batch.day), [day_mark(batch.day, settings)])
    journal.mark(traffic.finished)
    return traffic


def _decide(
    journal: Journal,
    limits: AlarmLimits,
    days: Sequence[Day],
    labelled: Sequence[SampleItem],
    breaches: Sequence[Breach],
    now: datetime,
) -> tuple[list[Alarm], list[AlarmEvent]]:
    alarms = standing_alarms(limits, days, labelled, journal.events(), breaches)
    last_day = days[-1].day if days else ""

    def following(events: list[AlarmEvent]) -> list[AlarmEvent]:
        before, after, at = open_alarms(events), {alarm.key: alarm for alarm in alarms}, timestamp(now)
        return [
            *(AlarmEvent("cleared", alarm.worded(), last_day, at) for key, alarm in before.items() if key not in after),
            *(AlarmEvent("raised", alarm, last_day, at) for key, alarm in after.items() if key not in before),
        ]

    return alarms, journal.add_events(following)


def _suspend(suite: Suite, limits: AlarmLimits, alarms: Sequence[Alarm]) -> Iterator[str]:
    """Suspend the judges that have an alarm. This is done on every run, since a fresh checkout would undo it."""
    for alarm in alarms:
        if alarm.kind == "judge_error" and (name := limits.metrics[alarm.subject].policy.judge):
            reason = phrase("its error in production, since {day}", day=alarm.since)
            slices = [alarm.slice] if alarm.slice else []
            if suspend(suite.folder, name, slices, reason, certified_identity(suite.judge(name))):
                if limits.metrics[alarm.subject].certificate_mark == alarm.certificate:
                    retire_for_drift(suite.folder, name)
                yield t(
                    "Automatic PASS by '{judge}' is suspended for {slices}. Commit certificates/ and ledger/.",
                    judge=name,
                    slices=alarm.slice or t("all cases"),
                )


def _notices(limits: AlarmLimits, days: Sequence[Day], traffic: Traffic, now: datetime) -> Iterator[str]:
    if late := sum(batch.rows for batch in traffic.batches if batch.rows_before):
        yield t("{count} rows arrived after their day was audited, and have now been sampled too.", count=late)
    yield from _without_questions(traffic)
    if not days:
        return
    if days[-1].day < days_before(first_open_day(limits.settings, now), 1):
        yield t("The logs hold no traffic after {day}.", day=days[-1].day)
    last = days[-1].metrics
    if idle := [name for name in limits.metrics if name in last and not last[name].positions]:
        yield t("No sampled row has what these metrics need: {names}.", names=", ".join(idle))


def _without_questions(traffic: Traffic) -> Iterator[str]:
    yield from traffic.missing_text
    if names := [path.name for path in traffic.without_questions]:
        yield t("No row holds a question in {files}. Name its column as 'input' under 'columns'.", files=listing(names))


def _not_on_every_row(suite: Suite, settings: Settings) -> Iterator[str]:
    on_every_row = hard_rules(suite, settings)
    watched = watched_metrics(suite, settings)
    if names := [name for name in hard_rules(suite, Settings()) if name not in watched]:
        yield t("These hard rules are left out by 'metrics' in monitor.yaml: {names}.", names=", ".join(names))
    if names := [name for name, metric in watched.items() if allows_no_failure(metric) and name not in on_every_row]:
        listed = ", ".join(names)
        yield t("These metrics allow no failure but need a judge, so they see only the sample: {names}.", names=listed)


def _gaps(limits: AlarmLimits, days: Sequence[Day], on_every_row: Collection[str], now: datetime) -> Iterator[str]:
    """Yield the reasons why having no alarm would say nothing about production."""
    if not days:
        yield t("The logs hold no finished day yet.")
        return
    last, today = days[-1], first_open_day(limits.settings, now)
    if last.day < days_before(today, _QUIET_DAYS + 1):
        yield t("The logs hold no traffic after {day}.", day=last.day)
    if not limits.metrics:
        yield t("The suite has no metric that can be applied to a single logged answer.")
    scored = {(name, own.version) for batch in last.batches for name, own in batch.metrics.items()}
    changed = [name for name, watched in limits.metrics.items() if (name, watched.version) not in scored]
    if names := [name for name in changed if name not in on_every_row]:
        yield t("These metrics are new or changed, and have audited no day yet: {names}.", names=", ".join(names))
    applied = {name: own.values for name, own in last.metrics.items() if name in limits.metrics and own.values}
    blind = [name for name, values in applied.items() if all(value is None for value in values)]
    if names := blind if applied else [name for name in limits.metrics if name not in changed]:
        yield t("These metrics checked nothing on {day}: {names}.", day=last.day, names=", ".join(names))


def _failures(limits: AlarmLimits, days: Sequence[Day], breaches: Sequence[Breach]) -> dict[str, list[str]]:
    failed = {
        name: [
            batch.ids[at]
            for batch in batches_of(days[-1:])
            if (own := batch.metrics.get(name))
            for at, score in zip(own.positions, own.values, strict=True)
            if score == watched.policy.worst
        ]
        for name, watched in limits.metrics.items()
    }
    for breach in breaches:
        failed[breach.metric] += breach.ids
    return {name: list(dict.fromkeys(ids)) for name, ids in failed.items() if ids}


def _publish(status: Status, folder: Path, now: datetime) -> None:
    with replacing(folder / "status.json") as scratch:
        scratch.write_bytes(msgspec.json.format(msgspec.json.encode(status)) + b"\n")
    with replacing(folder / "metrics.prom") as scratch:
        scratch.write_bytes(prometheus_text(status, now))
    with replacing(folder / "status.html") as scratch:
        write_page(scratch, status_page(status))


_TIMEOUT_SECONDS = 15
_RETRIES = 2


def _webhook_address(variable: str) -> str:
    """Read the webhook's address from the environment, since such an address is a secret."""
    if not re.fullmatch(r"https?://[^/\s]+\S*", address := os.environ.get(variable, "").strip()):
        raise InputError(t("Set the environment variable {name} to the webhook's address.", name=variable))
    return address


def _body(suite: str, event: AlarmEvent) -> bytes:
    alarm = event.alarm.worded()
    place = " ".join(filter(None, (suite, alarm.subject, alarm.slice)))
    text = f"{place}: {alarm.message if event.state == 'raised' else t('The alarm has cleared.')}"
    fields = {key: getattr(alarm, key) for key in ("kind", "subject", "slice", "since")}
    # Chat services read angle brackets as links and mentions.
    inert = text.replace("<", "‹").replace(">", "›")
    return msgspec.json.encode({"id": digest(event), "suite": suite, "state": event.state, **fields, "text": inert})


def _deliver(journal: Journal, address: str) -> None:
    """Post each event that the webhook has not taken yet. After a failure, a receiver may see an id twice."""
    done = journal.marks()
    if waiting := [event for event in journal.events() if digest(event) not in done]:
        run_async(_post(journal, waiting, Transport(address, {}, address, _TIMEOUT_SECONDS, _RETRIES)))


async def _post(journal: Journal, events: list[AlarmEvent], transport: Transport) -> None:
    try:
        for event in events:
            outcome = await transport.post(_body(journal.suite, event))
            if isinstance(outcome, Failure) or outcome.status >= 300:
                raise transport.stop(outcome.detail if isinstance(outcome, Failure) else transport.describe(outcome))
            journal.mark([digest(event)])
    finally:
        await transport.close()
