"""What the monitor stores of each day and each alarm."""

from collections.abc import Sequence
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, structs

from assay.records.phrases import Phrase
from assay.records.rows import Record

Kind = Literal["quality", "judge_error", "unknown_rate", "traffic_mix"]

ALL_RULES = "all rules"
"""Where a suite has no judge, its rules together take a judge's place in the human sample and the weekly figures."""

CLEAN_DAYS = 7
"""The alarm of a metric that allows no failure stands until this many days have been scored without one."""


class Breach(Struct):
    """The failures of one hard rule that were found together."""

    metric: str
    version: str
    day: str
    """The day on which they count: their own, or the newest scored day if that is later."""
    place: str
    """The file and line of the first failure."""
    count: int = 0
    ids: list[str] = []
    slices: set[str] = set()


class DayScores(Record, frozen=True):
    """One metric's scores on the sampled rows that it applies to. A score of None is unknown."""

    version: str
    """The version of the check or judge. Days that another version scored are left out of its alarms."""
    positions: list[int]
    values: list[float | None]


class Day(Record, frozen=True):
    day: str
    traffic: int
    ids: list[str]
    groups: list[str]
    chances: list[float]
    slices: dict[str, list[int]]
    """The positions of the rows in each slice, by its folded "column=value"."""
    metrics: dict[str, DayScores]
    task: str | None = None
    late: list["Day"] = []
    """Rows that arrived after their own day was scored, while this was the newest day."""

    @property
    def batches(self) -> list["Day"]:
        return [self, *self.late]


class SampleItem(Record, frozen=True):
    """One item of a day's human sample. `human` is None until people agree on it."""

    day: str
    metric: str
    group: str
    slices: tuple[str, ...]
    chance: float
    judge: float | None
    human: float | None = None
    severe: bool = False
    labels: int = 0
    settled: bool = False


class Alarm(Struct, frozen=True):
    kind: Kind
    subject: str
    """A metric, or for the traffic mix a column."""
    slice: str
    """As "column=value", or empty for all traffic."""
    since: str
    message: str
    certificate: str | None = None
    """For a judge's error, the certificate that it suspends."""
    phrase: Phrase | UnsetType = UNSET
    """Older alarms lack it. It is left out and not null, since an event's digest marks it as delivered."""

    def worded(self) -> "Alarm":
        """Return the alarm with its message in the current language."""
        return structs.replace(self, message=str(self.phrase or self.message))

    @property
    def key(self) -> tuple[Kind, str, str]:
        return self.kind, self.subject, self.slice


class AlarmEvent(Struct, frozen=True):
    state: Literal["raised", "cleared"]
    alarm: Alarm
    day: str
    """The last day that had been scored."""
    at: str


def batches_of(days: Sequence[Day]) -> list[Day]:
    """List the days, each followed by the batches of rows that arrived late."""
    return [batch for day in days for batch in day.batches]


def open_alarms(events: Sequence[AlarmEvent]) -> dict[tuple[Kind, str, str], Alarm]:
    """Return the alarms that were raised and not cleared since, by their key."""
    latest = {event.alarm.key: event for event in events}
    return {key: event.alarm for key, event in latest.items() if event.state == "raised"}
