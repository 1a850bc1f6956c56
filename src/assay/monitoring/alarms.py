"""Decides which alarms stand now, as a pure function of the days, the labels and the alarms so far."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from assay.gate.stats.bounds import Floats, Ints, Mask, padded_bounds
from assay.gate.stats.sequences import Stream, first_crossing, shown_above
from assay.monitoring.limits import AlarmLimits, Watched
from assay.records.monitoring import (
    CLEAN_DAYS,
    Alarm,
    AlarmEvent,
    Breach,
    Day,
    DayScores,
    Kind,
    SampleItem,
    batches_of,
    open_alarms,
)
from assay.records.phrases import Phrase, phrase
from assay.records.text import fold
from assay.records.text.figures import figure

Cause = Literal["floor", "drop", "unknown", "miss", "severe_miss", "false_block", "more", "less", "unseen"]
KINDS: dict[Cause, Kind] = {
    "floor": "quality",
    "drop": "quality",
    "unknown": "unknown_rate",
    "miss": "judge_error",
    "severe_miss": "judge_error",
    "false_block": "judge_error",
    "more": "traffic_mix",
    "less": "traffic_mix",
    "unseen": "traffic_mix",
}


@dataclass(frozen=True)
class Watch:
    """A stream of losses, in which higher is worse, with the limit that raises an alarm."""

    cause: Cause
    subject: str
    slice: str
    stream: Stream
    limit: float
    alpha: float


def _alpha(limits: AlarmLimits, streams: int) -> float:
    """Split the false-alarm rate equally among the kinds of alarm, and then among one kind's streams (Bonferroni)."""
    return limits.settings.false_alarm_rate / len(set(KINDS.values())) / max(streams, 1)


class _Rows:
    """All sampled rows in order. A sequential test cannot go back, so late rows count on the day they came."""

    def __init__(self, days: Sequence[Day]) -> None:
        self._batches = batches_of(days)
        self._starts = np.cumsum([0, *(len(batch.ids) for batch in self._batches)])
        numbers = [number for number, day in enumerate(days) for _ in day.batches]
        self.day: Ints = np.repeat(numbers, np.diff(self._starts))
        self.weights: Floats = np.concatenate([min(batch.chances) / np.array(batch.chances) for batch in self._batches])

    def _marked(self, positions: Callable[[Day], Sequence[int]]) -> Mask:
        marked = np.zeros(len(self.day), np.bool_)
        for start, day in zip(self._starts, self._batches, strict=False):
            marked[start + np.array(positions(day), np.intp)] = True
        return marked

    def within(self, slice: str) -> Mask:
        name = fold(slice)
        return self._marked(lambda day: day.slices.get(name, ())) if slice else np.ones(len(self.day), np.bool_)

    def having(self, column: str) -> Mask:
        prefix = f"{column}="
        return self._marked(
            lambda day: [at for name in day.slices if name.startswith(prefix) for at in day.slices[name]]
        )

    def scores(self, metric: str, version: str) -> tuple[Mask, Floats]:
        """Return where the metric applies, and its scores there, with NaN for unknown."""

        def own(batch: Day) -> DayScores:
            found = batch.metrics.get(metric)
            return found if found and found.version == version else DayScores(version, [], [])

        applies = self._marked(lambda batch: own(batch).positions)
        scores = np.full(len(applies), np.nan)
        scores[applies] = np.array([value for batch in self._batches for value in own(batch).values], np.float64)
        return applies, scores

    def stream(self, values: Floats | Mask, keep: Mask) -> Stream:
        return Stream(self.day, values.astype(np.float64), self.weights).where(keep)


def traffic_watches(limits: AlarmLimits, days: Sequence[Day]) -> Iterator[Watch]:
    """Yield the watches on each metric's quality and unknowns, and on the mix of the traffic."""
    rows = _Rows(days)
    members = {name: rows.within(name) for name in limits.slices}
    yield from _metric_watches(limits, rows, members)
    yield from _mix_watches(limits, rows, members)


def _metric_watches(limits: AlarmLimits, rows: _Rows, members: Mapping[str, Mask]) -> Iterator[Watch]:
    settings, streams = limits.settings, len(limits.metrics) * len(members)
    # The longer reference is tighter, but comes later. Each could err in its bound and in its watch.
    references = settings.reference_days, 4 * settings.reference_days
    for name, watched in limits.metrics.items():
        applies, scores = rows.scores(name, watched.version)
        unknown = np.isnan(scores)
        # An unknown never counts against quality. It has an alarm of its own.
        losses = np.where(unknown, 0, watched.loss(scores))
        scored_days = np.unique(rows.day[applies & ~unknown])
        for slice, inside in members.items():
            keep = applies & inside
            yield Watch(
                "unknown", name, slice, rows.stream(unknown, keep), settings.max_unknown, _alpha(limits, streams)
            )
            stream, alpha = rows.stream(losses, keep), _alpha(limits, (1 + 2 * len(references)) * streams)
            if (most := watched.most_loss(slice)) is not None:
                yield Watch("floor", name, slice, stream, most, alpha)
            for last in (int(scored_days[length - 1]) for length in references if length < len(scored_days)):
                first = rows.stream(losses, keep & ~unknown & (rows.day <= last))
                reference = padded_bounds(first.values, first.weights).high(alpha)
                yield Watch("drop", name, slice, stream.after(last), reference + settings.max_drop, alpha)


def _mix_watches(limits: AlarmLimits, rows: _Rows, members: Mapping[str, Mask]) -> Iterator[Watch]:
    alpha = _alpha(limits, sum(2 * len(shares) + 1 for shares in limits.mix.values()))
    shift = limits.settings.max_mix_shift
    for column, shares in limits.mix.items():
        tagged = rows.having(column)
        # Logs that lack the column say nothing of the mix.
        told = np.isin(rows.day, rows.day[tagged])
        for slice, share in shares.items():
            stream = rows.stream(members[slice], told)
            yield Watch("more", column, slice, stream, share + shift, alpha)
            yield Watch("less", column, slice, stream.flipped(), 1 - share + shift, alpha)
        unseen = tagged & ~np.logical_or.reduce([members[slice] for slice in shares])
        yield Watch("unseen", column, "", rows.stream(unseen, told), shift, alpha)


def judge_watches(
    limits: AlarmLimits, days: Sequence[Day], labelled: Sequence[SampleItem], restarts: Mapping[str, str]
) -> Iterator[Watch]:
    """Yield the watches on each judge's errors. `restarts` gives each metric's last day before it was recertified."""
    judged = {name: watched for name, watched in limits.metrics.items() if watched.policy.judge}
    alpha = _alpha(limits, len(judged) * len(limits.slices) * (2 + bool(limits.max_severe_miss)))
    for name, watched in judged.items():
        numbers = {
            day.day: number
            for number, day in enumerate(days)
            if day.day > restarts.get(name, "") and name in day.metrics and day.metrics[name].version == watched.version
        }
        own = [item for item in labelled if item.metric == name and item.day in numbers]
        yield from _error_watches(name, watched, limits, own, numbers, alpha)


def _error_watches(
    name: str, watched: Watched, limits: AlarmLimits, items: list[SampleItem], numbers: Mapping[str, int], alpha: float
) -> Iterator[Watch]:
    least: dict[str, float] = {}
    for item in items:
        least[item.day] = min(least.get(item.day, 1), item.chance)
    items = [item for item in items if item.judge is not None and item.human is not None]
    errors = Stream(
        np.array([numbers[item.day] for item in items], np.intp),
        np.array([item.judge != item.human for item in items], np.float64),
        np.array([least[item.day] / item.chance for item in items], np.float64),
    )
    bad = np.array([item.human == 0 for item in items], np.bool_)
    severe = np.array([item.severe for item in items], np.bool_)
    settings = limits.settings
    for slice in limits.slices:
        folded = fold(slice)
        inside = np.array([not slice or folded in item.slices for item in items], np.bool_)
        miss, block = watched.most_errors(slice)
        yield Watch("miss", name, slice, errors.where(inside & bad), settings.max_miss or miss, alpha)
        yield Watch("false_block", name, slice, errors.where(inside & ~bad), settings.max_false_block or block, alpha)
        if limits.max_severe_miss:
            yield Watch("severe_miss", name, slice, errors.where(inside & bad & severe), limits.max_severe_miss, alpha)


_RECOVERY_ALPHA = 0.05
_RECENT_DAYS = 3
_ONE_FAILED = phrase(
    "An answer failed this metric, which allows no failure. Read it, and add it to the regression set."
)


def standing_breaches(limits: AlarmLimits, days: Sequence[Day], breaches: Sequence[Breach]) -> list[Breach]:
    """Return the failures of today's hard rules that have not been followed by enough scored days."""
    oldest = days[-CLEAN_DAYS].day if len(days) >= CLEAN_DAYS else ""
    versions = {name: watched.version for name, watched in limits.metrics.items()}
    return [breach for breach in breaches if breach.day >= oldest and breach.version == versions.get(breach.metric)]


def _breach_alarms(limits: AlarmLimits, breaches: Sequence[Breach]) -> Iterator[Alarm]:
    for name in dict.fromkeys(breach.metric for breach in breaches):
        own = [breach for breach in breaches if breach.metric == name]
        message = phrase(
            "Answers that failed this metric, which allows no failure: {count}. "
            "Read them, starting at {place}, and add them to the regression set.",
            count=sum(breach.count for breach in own),
            place=own[0].place,
        )
        for slice in limits.slices:
            if inside := [breach.day for breach in own if not slice or fold(slice) in breach.slices]:
                said = _ONE_FAILED if slice else message
                yield Alarm("quality", name, slice, min(inside), str(said), phrase=said)


def standing_alarms(
    limits: AlarmLimits,
    days: Sequence[Day],
    labelled: Sequence[SampleItem],
    events: Sequence[AlarmEvent] = (),
    breaches: Sequence[Breach] = (),
) -> list[Alarm]:
    """Return the alarms that stand. `breaches` are those that `standing_breaches` kept."""
    found = list(_breach_alarms(limits, breaches))
    if not days:
        return found
    found += _judge_alarms(limits, days, labelled, events)
    for watch in traffic_watches(limits, days):
        if (since := _standing_since(watch, len(days) - 1)) is not None:
            found.append(_alarm(watch, limits, days[since].day))
    return list({alarm.key: alarm for alarm in reversed(found)}.values())[::-1]


def _standing_since(watch: Watch, today: int) -> int | None:
    """Return the day on which a standing alarm began. The watch restarts once the stream is back inside its limit."""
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
    limits: AlarmLimits, days: Sequence[Day], labelled: Sequence[SampleItem], events: Sequence[AlarmEvent]
) -> Iterator[Alarm]:
    """Yield the alarms about judges. One stands until its judge qualifies again, and then the watch restarts."""
    restarts = {e.alarm.subject: e.day for e in events if e.state == "cleared" and e.alarm.kind == "judge_error"}
    standing = []
    for alarm in open_alarms(events).values():
        if alarm.kind == "judge_error" and (watched := limits.metrics.get(alarm.subject)):
            renewed = watched.certificate_mark != alarm.certificate
            if renewed and watched.certificate and watched.certificate.outcome in ("qualified", "flags"):
                restarts[alarm.subject] = days[-1].day
            else:
                standing.append(alarm.worded())
    yield from standing
    watches = list(judge_watches(limits, days, labelled, restarts))
    in_slices = list(_crossed([watch for watch in watches if watch.slice], limits, days))
    yield from in_slices
    # What a suspended slice does from then on is no evidence against the others.
    suspended = [(alarm.subject, fold(alarm.slice), alarm.since) for alarm in (*standing, *in_slices)]
    others = [
        item
        for item in labelled
        if not any(
            item.metric == name and slice in item.slices and item.day > since for name, slice, since in suspended
        )
    ]
    overall = judge_watches(limits, days, others, restarts) if suspended else watches
    yield from _crossed([watch for watch in overall if not watch.slice], limits, days)


def _crossed(watches: Sequence[Watch], limits: AlarmLimits, days: Sequence[Day]) -> Iterator[Alarm]:
    for watch in watches:
        if (since := first_crossing(watch.stream, watch.limit, watch.alpha)) is not None:
            yield _alarm(watch, limits, days[since].day, limits.metrics[watch.subject].certificate_mark)


def _alarm(watch: Watch, limits: AlarmLimits, since: str, certificate: str | None = None) -> Alarm:
    said = _message(watch, limits) if watch.limit > 0 else _ONE_FAILED
    return Alarm(KINDS[watch.cause], watch.subject, watch.slice, since, str(said), certificate, said)


def _message(watch: Watch, limits: AlarmLimits) -> Phrase:
    def shown(loss: float) -> str:
        if KINDS[watch.cause] != "quality":
            return figure(1 - loss if watch.cause == "less" else loss)
        watched = limits.metrics[watch.subject]
        return figure(watched.score(loss), watched.policy.range)

    what = {
        "floor": phrase("Worse than the suite's threshold"),
        "drop": phrase("Worse than in the first days"),
        "unknown": phrase("Too many results are unknown"),
        "miss": phrase("The judge passes answers that people fail"),
        "severe_miss": phrase("The judge passes severe failures"),
        "false_block": phrase("The judge fails answers that people pass"),
        "more": phrase("More of the traffic than of the suite"),
        "less": phrase("Less of the traffic than of the suite"),
        "unseen": phrase("Traffic in slices that the suite lacks"),
    }[watch.cause]
    step = {
        "quality": phrase("Read the failed answers, and roll back if need be."),
        "unknown_rate": phrase("Check the judge, and that the logs hold what it needs."),
        "judge_error": phrase("Calibrate it again on new labels."),
        "traffic_mix": phrase("Draw a new sample for the suite."),
    }[KINDS[watch.cause]]
    recent = watch.stream.after(int(watch.stream.days.max()) - _RECENT_DAYS).mean() or 0.0
    figures = phrase(
        "{what}: {recent} lately, and shown to have reached {bound}, against a limit of {limit}.",
        what=what,
        recent=shown(recent),
        bound=shown(shown_above(watch.stream, watch.alpha)),
        limit=shown(watch.limit),
    )
    return Phrase("{figures} {step}", {"figures": figures, "step": step})
