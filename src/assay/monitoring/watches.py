"""Every stream that could raise an alarm. In each, a higher value is worse."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from assay.gate.stats.bounds import Floats, Ints, Mask, padded_bounds
from assay.gate.stats.sequences import Stream
from assay.monitoring.limits import Limits, Watched
from assay.records.monitoring import Audited, Day, Kind, Scores, batches_of
from assay.records.text import fold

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
    cause: Cause
    subject: str
    slice: str
    stream: Stream
    limit: float
    alpha: float


def _alpha(limits: Limits, streams: int) -> float:
    """Each kind of alarm gets an equal part of the false-alarm rate, and shares it among the streams it could have."""
    return limits.settings.false_alarm_rate / len(set(KINDS.values())) / max(streams, 1)


class Rows:
    """All sampled rows, end to end. A bet cannot be placed in the past, so late rows count on the day they came."""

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
        """Where the metric applies, and its scores there, with NaN for unknown."""

        def own(batch: Day) -> Scores:
            found = batch.metrics.get(metric)
            return found if found and found.version == version else Scores(version, [], [])

        applies = self._marked(lambda batch: own(batch).positions)
        scores = np.full(len(applies), np.nan)
        scores[applies] = np.array([value for batch in self._batches for value in own(batch).values], np.float64)
        return applies, scores

    def stream(self, values: Floats | Mask, keep: Mask) -> Stream:
        return Stream(self.day, values.astype(np.float64), self.weights).where(keep)


def traffic_watches(limits: Limits, days: Sequence[Day]) -> Iterator[Watch]:
    rows = Rows(days)
    members = {name: rows.within(name) for name in limits.slices}
    yield from _metric_watches(limits, rows, members)
    yield from _mix_watches(limits, rows, members)


def _metric_watches(limits: Limits, rows: Rows, members: Mapping[str, Mask]) -> Iterator[Watch]:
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


def _mix_watches(limits: Limits, rows: Rows, members: Mapping[str, Mask]) -> Iterator[Watch]:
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
    limits: Limits, days: Sequence[Day], audits: Sequence[Audited], restarts: Mapping[str, str]
) -> Iterator[Watch]:
    """`restarts` gives, by metric, the last day before its judge was certified again."""
    judged = {name: watched for name, watched in limits.metrics.items() if watched.policy.judge}
    alpha = _alpha(limits, len(judged) * len(limits.slices) * (2 + bool(limits.max_severe_miss)))
    for name, watched in judged.items():
        numbers = {
            day.day: number
            for number, day in enumerate(days)
            if day.day > restarts.get(name, "") and name in day.metrics and day.metrics[name].version == watched.version
        }
        own = [item for item in audits if item.metric == name and item.day in numbers]
        yield from _error_watches(name, watched, limits, own, numbers, alpha)


def _error_watches(
    name: str, watched: Watched, limits: Limits, items: list[Audited], numbers: Mapping[str, int], alpha: float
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
