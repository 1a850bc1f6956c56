"""Which alarms stand now, as a pure function of the days, the labels and the alarms so far."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from assay.gate.stats.sequences import first_crossing, shown_above
from assay.monitoring.limits import Limits
from assay.monitoring.watches import KINDS, Watch, judge_watches, traffic_watches
from assay.records.messages import t
from assay.records.monitoring import CLEAN_DAYS, Alarm, AlarmEvent, Audited, Breach, Day, open_alarms
from assay.records.text import fold
from assay.records.text.figures import figure

_RECOVERY_ALPHA = 0.05
_RECENT_DAYS = 3


def standing_breaches(limits: Limits, days: Sequence[Day], breaches: Sequence[Breach]) -> list[Breach]:
    """Return the failures of today's hard rules that have not been followed by enough audited days."""
    oldest = days[-CLEAN_DAYS].day if len(days) >= CLEAN_DAYS else ""
    versions = {name: watched.version for name, watched in limits.metrics.items()}
    return [breach for breach in breaches if breach.day >= oldest and breach.version == versions.get(breach.metric)]


def _breach_alarms(limits: Limits, breaches: Sequence[Breach]) -> Iterator[Alarm]:
    for name in dict.fromkeys(breach.metric for breach in breaches):
        own = [breach for breach in breaches if breach.metric == name]
        message = t(
            "Answers that failed this metric, which allows no failure: {count}. "
            "Read them, starting at {place}, and add them to the regression set.",
            count=sum(breach.count for breach in own),
            place=own[0].place,
        )
        for slice in limits.slices:
            if inside := [breach.day for breach in own if not slice or fold(slice) in breach.slices]:
                yield Alarm("quality", name, slice, min(inside), _one_failed() if slice else message)


def _one_failed() -> str:
    return t("An answer failed this metric, which allows no failure. Read it, and add it to the regression set.")


def standing_alarms(
    limits: Limits,
    days: Sequence[Day],
    audits: Sequence[Audited],
    events: Sequence[AlarmEvent] = (),
    breaches: Sequence[Breach] = (),
) -> list[Alarm]:
    """Return the alarms that stand. `breaches` are those that `standing_breaches` kept."""
    found = list(_breach_alarms(limits, breaches))
    if not days:
        return found
    found += _judge_alarms(limits, days, audits, events)
    for watch in traffic_watches(limits, days):
        if (since := _standing_since(watch, len(days) - 1)) is not None:
            found.append(_alarm(watch, limits, days[since].day))
    return list({alarm.key: alarm for alarm in reversed(found)}.values())[::-1]


def _standing_since(watch: Watch, today: int) -> int | None:
    """An alarm ends when the stream is shown to be back inside its limit, and then the watch starts afresh."""
    stream = watch.stream
    while (raised := first_crossing(stream, watch.limit, watch.alpha)) is not None:
        if watch.limit <= 0:
            return first_crossing(stream.after(today - CLEAN_DAYS), 0, watch.alpha)
        cleared = first_crossing(stream.after(raised).flipped(), 1 - watch.limit, _RECOVERY_ALPHA, raised + 1)
        if cleared is None:
            return raised
        stream = stream.after(cleared)
    return None


def _judge_alarms(
    limits: Limits, days: Sequence[Day], audits: Sequence[Audited], events: Sequence[AlarmEvent]
) -> Iterator[Alarm]:
    """One stands until its judge has qualified again, and only later labels can raise the next."""
    restarts = {e.alarm.subject: e.day for e in events if e.state == "cleared" and e.alarm.kind == "judge_error"}
    standing = []
    for alarm in open_alarms(events).values():
        if alarm.kind == "judge_error" and (watched := limits.metrics.get(alarm.subject)):
            renewed = watched.certificate_mark != alarm.certificate
            if renewed and watched.certificate and watched.certificate.outcome == "qualified":
                restarts[alarm.subject] = days[-1].day
            else:
                standing.append(alarm)
    yield from standing
    watches = list(judge_watches(limits, days, audits, restarts))
    in_slices = list(_crossed([watch for watch in watches if watch.slice], limits, days))
    yield from in_slices
    # What a suspended slice does from then on is no evidence against the others.
    suspended = [(alarm.subject, fold(alarm.slice), alarm.since) for alarm in (*standing, *in_slices)]
    others = [
        item
        for item in audits
        if not any(
            item.metric == name and slice in item.slices and item.day > since for name, slice, since in suspended
        )
    ]
    overall = judge_watches(limits, days, others, restarts) if suspended else watches
    yield from _crossed([watch for watch in overall if not watch.slice], limits, days)


def _crossed(watches: Sequence[Watch], limits: Limits, days: Sequence[Day]) -> Iterator[Alarm]:
    for watch in watches:
        if (since := first_crossing(watch.stream, watch.limit, watch.alpha)) is not None:
            mark = limits.metrics[watch.subject].certificate_mark
            yield structs.replace(_alarm(watch, limits, days[since].day), certificate=mark)


def _alarm(watch: Watch, limits: Limits, since: str) -> Alarm:
    return Alarm(KINDS[watch.cause], watch.subject, watch.slice, since, _message(watch, limits))


def _message(watch: Watch, limits: Limits) -> str:
    def shown(loss: float) -> str:
        if KINDS[watch.cause] != "quality":
            return figure(1 - loss if watch.cause == "less" else loss)
        watched = limits.metrics[watch.subject]
        return figure(watched.score(loss), watched.policy.range)

    if watch.limit <= 0:
        return _one_failed()
    what, step = {
        "floor": (t("Worse than the suite's threshold"), t("Read the failed answers, and roll back if need be.")),
        "drop": (t("Worse than in the first days"), t("Read the failed answers, and roll back if need be.")),
        "unknown": (t("Too many results are unknown"), t("Check the judge, and that the logs hold what it needs.")),
        "miss": (t("The judge passes answers that people fail"), t("Calibrate it again on new labels.")),
        "severe_miss": (t("The judge passes severe failures"), t("Calibrate it again on new labels.")),
        "false_block": (t("The judge fails answers that people pass"), t("Calibrate it again on new labels.")),
        "more": (t("More of the traffic than of the suite"), t("Draw a new sample for the suite.")),
        "less": (t("Less of the traffic than of the suite"), t("Draw a new sample for the suite.")),
        "unseen": (t("Traffic in slices that the suite lacks"), t("Draw a new sample for the suite.")),
    }[watch.cause]
    recent = watch.stream.after(int(watch.stream.days.max()) - _RECENT_DAYS).mean() or 0.0
    figures = t(
        "{what}: {recent} lately, and shown to have reached {bound}, against a limit of {limit}.",
        what=what,
        recent=shown(recent),
        bound=shown(shown_above(watch.stream, watch.alpha)),
        limit=shown(watch.limit),
    )
    return f"{figures} {step}"
