"""Drawing a sample from the rows of finished days that no audit has counted yet."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from functools import cached_property
from math import ceil
from pathlib import Path

from assay.datasets.logs import Entry, Log
from assay.datasets.sampling import require_questions, stratifier
from assay.datasets.strata import Draw, count_into
from assay.manifest import digest
from assay.monitoring.settings import Settings

_COUNTED, _READ_AS, _LAST_ROW = "rows", "read", "last"


@dataclass
class Batch:
    """A day's rows, or those that came after its audit."""

    day: str
    rows_before: int
    """How many of the day's rows earlier audits counted."""
    strata: dict[str, int] = field(default_factory=dict)
    drawn: list[tuple[Entry, float]] = field(default_factory=list)
    marks: list[str] = field(default_factory=list)
    """Of how the logs were read, how many of the day's rows each file held, and its last."""

    @property
    def rows(self) -> int:
        return sum(self.strata.values())

    @property
    def share(self) -> float:
        """Of the day's rows so far, and so of the day's sample."""
        return self.rows / (self.rows_before + self.rows)

    @property
    def name(self) -> str:
        return f"{self.day}+{self.rows_before}" if self.rows_before else self.day


@dataclass
class Traffic:
    batches: list[Batch]
    finished: list[str]
    """Marks of the files that hold nothing more to audit."""
    without_questions: list[Path]


def days_before(day: str, count: int) -> str:
    return (date.fromisoformat(day) - timedelta(count)).isoformat()


def first_open_day(settings: Settings, now: datetime) -> str:
    return (now - timedelta(hours=settings.wait_hours)).date().isoformat()


def _mark(path: Path, settings: Settings) -> str:
    status = path.stat()
    reading = settings.columns, repr(settings.where), settings.backfill_days
    return digest([str(path), status.st_size, status.st_mtime_ns, reading])


def draw_traffic(
    paths: Sequence[Path],
    settings: Settings,
    strata: Sequence[str],
    audited: Mapping[str, int],
    done: Collection[str],
    now: datetime,
) -> Traffic:
    """`audited` gives the traffic of each day that is recorded already, and `done` the marks so far."""
    marks = {path: mark for path in paths if (mark := _mark(path, settings)) not in done}
    log = Log(list(marks), settings.columns, settings.where)
    fresh, stratum = _FreshRows(log, first_open_day(settings, now), audited, done), stratifier(log, strata)
    reading = digest([settings.columns, repr(settings.where)])[-16:]
    batches: dict[str, Batch] = {}
    for day, entry in fresh:
        if day not in batches:
            batches[day] = Batch(day, audited.get(day, 0), marks=[f"{_READ_AS} {day} {reading}"])
        count_into(batches[day].strata, stratum(entry))
    if not audited:
        require_questions(log)
    oldest = days_before(max([*batches, *audited], default=fresh.open_from), settings.backfill_days)
    # Under other `columns` or `where`, there is no telling which rows the day's audit counted.
    closed = {mark.split()[1] for mark in done if mark.startswith(_READ_AS) and not mark.endswith(reading)}
    batches = {day: batches[day] for day in sorted(batches) if day > oldest and day not in closed}
    draws = {
        day: Draw(batch.strata, ceil(settings.sample * batch.share), settings.allocation, batch.name)
        for day, batch in batches.items()
    }
    for (day, source), count in fresh.rows.items():
        if day in batches:
            batches[day].marks.append(f"{_COUNTED} {day} {source} {count}")
            batches[day].marks.append(f"{_LAST_ROW} {day} {_row_key(fresh.last[day, source])}")
    for day, entry in fresh if draws else ():
        if day in draws and (chance := draws[day].take(stratum(entry))):
            batches[day].drawn.append((entry, chance))
    finished = [mark for path, mark in marks.items() if path not in fresh.unfinished]
    return Traffic([batch for batch in batches.values() if batch.drawn], finished, sorted(log.without_questions))


class _FreshRows:
    """A log's rows of finished days, each with its day, but for those that an audit has counted."""

    def __init__(self, log: Log, open_from: str, audited: Collection[str], done: Collection[str]) -> None:
        self._log, self.open_from = log, open_from
        self._counted = Counter[tuple[str, str]]()
        for _, day, source, count in (mark.split() for mark in done if mark.startswith(_COUNTED)):
            if day in audited:
                self._counted[day, source] = max(self._counted[day, source], int(count))
        ends = (mark.split() for mark in done if mark.startswith(_LAST_ROW))
        self._landmarks = {*self._counted, *((day, key) for _, day, key in ends if day in audited)}
        self._audited = audited
        self.last: dict[tuple[str, str], Entry] = {}
        self.rows = Counter[tuple[str, str]]()
        """By day and source, on the last reading, whether counted before or not."""
        self.unfinished: set[Path] = set()

    def __iter__(self) -> Iterator[tuple[str, Entry]]:
        self.rows, sources = Counter(), dict[tuple[Path, str], tuple[str, str]]()
        for entry in self._log:
            if (day := entry.required_time().date().isoformat()) >= self.open_from:
                self.unfinished.add(entry.path)
                continue
            if (entry.path, day) not in sources:
                # A file's part of a day is known by its first row, which a rotated log keeps.
                sources[entry.path, day] = day, _row_key(entry)
            source = sources[entry.path, day]
            if day in self._audited and source not in self._counted and (entry.path, day) in self._overlapping:
                continue
            self.rows[source] += 1
            self.last[source] = entry
            if self.rows[source] > self._counted[source]:
                yield day, entry

    @cached_property
    def _overlapping(self) -> set[tuple[Path, str]]:
        """Parts that hold a counted part's first or last row: the same rows exported again, rather than late ones."""
        dated = ((entry.required_time().date().isoformat(), entry) for entry in self._log)
        return {
            (entry.path, day)
            for day, entry in dated
            if day in self._audited and (day, _row_key(entry)) in self._landmarks
        }


def _row_key(entry: Entry) -> str:
    return digest(ascii([entry.row.get(name) for name in ("created_at", "input", "answer")]))[-16:]
