"""Drawing a sample from the rows of finished days that no audit has counted yet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from math import ceil
from pathlib import Path

from assay.datasets.logs import Entry, Log
from assay.datasets.sampling import require_questions, stratifier
from assay.datasets.strata import Draw, count_into
from assay.monitoring.journal import Journal
from assay.monitoring.seen import SeenRows
from assay.monitoring.settings import Settings
from assay.records.digests import digest

COUNTED = "counted"
"""The kind of fingerprint that says that a row is part of its day's traffic."""


@dataclass
class Batch:
    """A day's rows, or those that came after its audit."""

    day: str
    rows_before: int
    """How many of the day's rows earlier audits counted."""
    strata: dict[str, int] = field(default_factory=dict)
    drawn: list[tuple[Entry, float]] = field(default_factory=list)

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


def file_mark(path: Path, settings: Settings) -> str:
    """Return a digest that changes when the file does, or the way in which it is read."""
    status = path.stat()
    reading = settings.columns, repr(settings.where), settings.backfill_days
    return digest([str(path), status.st_size, status.st_mtime_ns, reading])


def day_mark(day: str, settings: Settings) -> str:
    """Return the mark of a day whose rows were fingerprinted under these `columns` and `where`."""
    return f"{COUNTED} {day} {digest([settings.columns, repr(settings.where)])[-16:]}"


def draw_traffic(
    paths: Sequence[Path],
    settings: Settings,
    strata: Sequence[str],
    audited: Mapping[str, int],
    journal: Journal,
    seen: SeenRows,
    now: datetime,
) -> Traffic:
    """Sample the rows that are new to `seen`, and add them to it. `audited` gives each recorded day's traffic."""
    done, open_from = journal.marks(), first_open_day(settings, now)
    marks = {path: mark for path in paths if (mark := file_mark(path, settings)) not in done}
    log, unfinished = Log(list(marks), settings.columns, settings.where), set[Path]()
    stratum = stratifier(log, strata)
    # If a day was read in another way, there is no telling which of its rows were counted.
    closed = {day for day in audited if day_mark(day, settings) not in done}

    def new_rows(known: SeenRows, oldest: str) -> Iterator[tuple[str, Entry]]:
        for entry in log:
            day = entry.required_time().date().isoformat()
            if day >= open_from:
                unfinished.add(entry.path)
            elif day > oldest and day not in closed and known.add_request(day, entry):
                yield day, entry

    batches: dict[str, Batch] = {}
    for day, entry in new_rows(seen, days_before(max(audited), settings.backfill_days) if audited else ""):
        if day not in batches:
            batches[day] = Batch(day, audited.get(day, 0))
        count_into(batches[day].strata, stratum(entry))
    if not audited:
        require_questions(log)
    oldest = days_before(max([*batches, *audited], default=open_from), settings.backfill_days)
    batches = {day: batches[day] for day in sorted(batches) if day > oldest}
    draws = {
        day: Draw(batch.strata, ceil(settings.sample * batch.share), settings.allocation, batch.name)
        for day, batch in batches.items()
    }
    with SeenRows(journal, COUNTED) as seen_again:
        for day, entry in new_rows(seen_again, oldest) if draws else ():
            if day in draws and (chance := draws[day].take(stratum(entry))):
                batches[day].drawn.append((entry, chance))
    finished = [mark for path, mark in marks.items() if path not in unfinished | log.without_questions]
    return Traffic([batch for batch in batches.values() if batch.drawn], finished, sorted(log.without_questions))
