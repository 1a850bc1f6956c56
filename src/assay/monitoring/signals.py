"""Compares a canary or shadow with the baseline by what users did, which is a signal and not accuracy."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from math import sqrt
from typing import Literal, get_args

import numpy as np
from msgspec import Struct

from assay.datasets.logs import Log, LogEntry
from assay.files import cells
from assay.gate.stats.bounds import padded_bounds
from assay.monitoring.settings import load_settings, log_files
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.report import Estimate
from assay.suite.sources import PathLike, SuiteSource, suite_from

Name = Literal["handoff", "retry", "session_length", "thumbs_up"]
Totals = Mapping[str, list[float]]
"""Each user's weighted sum and total weight."""

MAX_TURNS = 30
RANGES: dict[Name, tuple[float, float]] = dict.fromkeys(get_args(Name), (0, 1)) | {"session_length": (1, MAX_TURNS)}
_THUMBS = {
    **dict.fromkeys(("up", "thumbs_up", "like", "positive", "good", "true", "1", "+1", "👍", "赞", "点赞"), 1.0),
    **dict.fromkeys(("down", "thumbs_down", "dislike", "negative", "bad", "false", "-1", "👎", "踩", "点踩"), 0.0),
}
_MAX_VARIANTS = 1000
# Two sides that agree on every user so far have not shown that they always will.
_MOST_CORRELATION = 0.9


class Signal(Struct, frozen=True):
    name: Name
    baseline: Estimate | None
    candidate: Estimate | None
    change: Estimate | None
    """None where either side's log lacks the signal, as a shadow's lacks thumbs."""


class VariantSignals(Struct, frozen=True):
    baseline: str
    candidate: str
    start: str
    end: str
    users: dict[str, int]
    signals: list[Signal]


@dataclass
class _Arm:
    rows: Counter[str] = field(default_factory=Counter)
    """The number of rows on each day."""
    totals: dict[Name, dict[str, list[float]]] = field(default_factory=lambda: defaultdict(dict))
    sessions: dict[tuple[str, str], list[float]] = field(default_factory=dict)
    """Each session's weight, number of turns and hand-off, keyed by its user and its id."""
    logged: set[Name] = field(default_factory=set)

    def add(self, name: Name, user: str, value: float, weight: float) -> None:
        total = self.totals[name].setdefault(user, [0.0, 0.0])
        total[0] += weight * value
        total[1] += weight


def compare_variants(
    suite: SuiteSource, baseline: str, candidate: str, *, logs: Sequence[PathLike] | None = None
) -> VariantSignals:
    """Compare what users did with two variants, over the period in which both served.

    For example, `assay.compare_variants("assay.yaml", "stable", "canary").signals`. The baseline's days are weighted
    like the candidate's, so that a canary that grows through the week is compared with its own days.
    """
    loaded = suite_from(suite)
    settings = load_settings(loaded, logs)
    where = {column: wanted for column, wanted in settings.where.items() if column != "variant"}
    log = Log(log_files(loaded, settings), settings.columns, where, questions=False)
    names = cells.comparable(baseline), cells.comparable(candidate)
    start, end = _shared_period(log, names)
    old, new = _arms(log, names, start, end)
    users = {baseline: len(old.totals["retry"]), candidate: len(new.totals["retry"])}
    signals = [_signal(name, old, new) for name in RANGES]
    first, last = (time.isoformat(timespec="minutes") for time in (start, end))
    return VariantSignals(baseline, candidate, first, last, users, signals)


def _arms(log: Log, names: tuple[str, str], start: datetime, end: datetime) -> tuple[_Arm, _Arm]:
    old, new = _Arm(), _Arm()
    arms = dict(zip(names, (old, new), strict=True))

    def served() -> Iterator[tuple[_Arm, str, LogEntry]]:
        for entry in log:
            arm = arms.get(cells.comparable(entry.name("variant")))
            if arm and start <= (time := entry.required_time()) <= end:
                yield arm, time.date().isoformat(), entry

    for arm, day, _ in served():
        arm.rows[day] += 1
    for arm, day, entry in served():
        if old.rows[day] and new.rows[day]:
            _count(arm, entry, new.rows[day] / arm.rows[day])
    for arm in (old, new):
        for (user, _), (weight, turns, handed_off) in arm.sessions.items():
            arm.add("session_length", user, min(turns, MAX_TURNS), weight)
            arm.add("handoff", user, handed_off, weight)
    return old, new


def _shared_period(log: Log, names: tuple[str, str]) -> tuple[datetime, datetime]:
    spans: dict[str, tuple[datetime, datetime]] = {}
    for entry in log:
        name, time = cells.comparable(entry.name("variant")), entry.required_time()
        if name in names or len(spans) < _MAX_VARIANTS:
            first, last = spans.get(name, (time, time))
            spans[name] = min(first, time), max(last, time)
    log.require("variant")
    log.require("user")
    for name in names:
        if name not in spans:
            raise InputError(t("No row has the variant '{name}'. {hint}", name=name, hint=suggestion(name, spans)))
    start, end = max(spans[name][0] for name in names), min(spans[name][1] for name in names)
    if start > end or names[0] == names[1]:
        raise InputError(t("Name two variants that served at the same time. Different periods cannot be compared."))
    return start, end


def _count(arm: _Arm, entry: LogEntry, weight: float) -> None:
    def flag(name: Name) -> bool:
        if entry.row.get(name) is None:
            return False
        arm.logged.add(name)
        try:
            return cells.boolean(entry.row[name])
        except ValueError as error:
            raise entry.error(name, error) from None

    conversation = entry.name("conversation_id")
    # Rows of nobody in particular could all be one person's, unless their sessions tell them apart.
    user = entry.name("user") or f"\0{conversation}"
    arm.add("retry", user, flag("retry"), weight)
    if conversation:
        arm.logged.add("session_length")
    session = arm.sessions.setdefault((user, conversation or f"\0{len(arm.sessions)}"), [weight, 0, 0])
    session[1] += 1
    session[2] = max(session[2], flag("handoff"))
    if (word := cells.comparable(entry.name("thumbs"))) not in ("", "none"):
        if word not in _THUMBS:
            raise entry.error("thumbs", t("'{value}' is neither 'up' nor 'down'", value=word[:40]))
        arm.logged.add("thumbs_up")
        arm.add("thumbs_up", user, _THUMBS[word], weight)


def _estimate(totals: Totals, range: tuple[float, float]) -> Estimate:
    sums, weights = np.array(list(totals.values())).T
    bounds = padded_bounds(np.clip(sums / weights, *range), weights, range)
    return Estimate(value=float(sums.sum() / weights.sum()), low=bounds.low(), high=bounds.high())


def _signal(name: Name, old: _Arm, new: _Arm) -> Signal:
    before, after = (_estimate(arm.totals[name], RANGES[name]) if name in arm.logged else None for arm in (old, new))
    if not (before and after):
        return Signal(name, before, after, None)
    was, now = before.value or 0.0, after.value or 0.0
    theirs, ours = (
        {user: total - mean * weight for user, (total, weight) in arm.totals[name].items()}
        for arm, mean in ((old, was), (new, now))
    )
    # In a shadow, or a canary by request, the same users are on both sides (MOVER: Zou and Donner, 2008).
    scale = sqrt(sum(value**2 for value in ours.values()) * sum(value**2 for value in theirs.values()))
    shared = sum(value * theirs.get(user, 0.0) for user, value in ours.items())
    correlation = min(shared / scale, _MOST_CORRELATION) if scale else 0.0

    def margin(one: float, other: float) -> float:
        return sqrt(one**2 + other**2 - 2 * correlation * one * other)

    low, high = margin(now - after.low, before.high - was), margin(after.high - now, was - before.low)
    return Signal(name, before, after, Estimate(value=round(now - was, 12), low=now - was - low, high=now - was + high))
