"""Draws a sample from those rows of finished days that the monitor has not counted yet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from math import ceil
from pathlib import Path

from assay.datasets.logs import Log, LogEntry
from assay.datasets.sampling import require_questions, stratifier
from assay.datasets.strata import StreamedDraw, count_into
from assay.files import cells
from assay.gate.index import slice_names
from assay.monitoring.settings import Settings
from assay.records.digests import digest
from assay.records.rows import Case
from assay.records.text import fold
from assay.store.monitoring import Journal, SeenRows, fingerprint

COUNTED = "counted"
"""The kind of fingerprint that says that a row is part of its day's traffic."""


@dataclass
class Batch:
    """A day's rows, or those that arrived after the day was scored."""

    day: str
    rows_before: int
    """How many of the day's rows earlier runs counted."""
    strata: dict[str, int] = field(default_factory=dict)
    drawn: list[tuple[LogEntry, float]] = field(default_factory=list)

    @property
    def rows(self) -> int:
        return sum(self.strata.values())

    @property
    def share(self) -> float:
        """The batch's share of the day's rows so far, which is also its share of the day's sample."""
        return self.rows / (self.rows_before + self.rows)

    @property
    def name(self) -> str:
        return f"{self.day}+{self.rows_before}" if self.rows_before else self.day


@dataclass
class Traffic:
    batches: list[Batch]
    finished: list[str]
    """Marks of the files that hold nothing more to score."""
    without_questions: list[Path]
    missing_text: list[str] = field(default_factory=list)


def slices_of(case: Case, columns: Sequence[str]) -> tuple[str, ...]:
    """Name the slices that a case is in, each as a folded "column=value" text."""
    names = (fold(f"{column}={name}") for column in columns for name in slice_names(case, column) if name)
    return tuple(dict.fromkeys(names))


def request_key(entry: LogEntry) -> bytes:
    """Identify a request by what another export keeps: its moment, id, user, question and answer."""
    if entry.traced:
        # A trace may be cut in two where a file was rotated, and its second half is no new request.
        return fingerprint([entry.name("trace_id"), entry.name("id")])
    time = entry.time()
    texts = (entry.row.get(name) for name in ("id", "user", "input", "answer"))
    return fingerprint(
        [time and time.timestamp(), *("" if text is None else cells.text(text).strip() for text in texts)]
    )


def days_before(day: str, count: int) -> str:
    """Return the ISO date that lies `count` days before `day`."""
    return (date.fromisoformat(day) - timedelta(count)).isoformat()


def first_open_day(settings: Settings, now: datetime) -> str:
    """Return the first day whose logs may still grow."""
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
    counted: Mapping[str, int],
    journal: Journal,
    seen: SeenRows,
    now: datetime,
) -> Traffic:
    """Sample the rows that are new to `seen`, and add them to it. `counted` gives each recorded day's traffic."""
    done, open_from = journal.marks(), first_open_day(settings, now)
    marks = {path: mark for path in paths if (mark := file_mark(path, settings)) not in done}
    log, unfinished = Log(list(marks), settings.columns, settings.where), set[Path]()
    stratum = stratifier(log, strata)
    # If a day was read in another way, there is no telling which of its rows were counted.
    closed = {day for day in counted if day_mark(day, settings) not in done}

    def new_rows(known: SeenRows, oldest: str) -> Iterator[tuple[str, LogEntry]]:
        for entry in log:
            day = entry.required_time().date().isoformat()
            if day >= open_from:
                unfinished.add(entry.path)
            elif day > oldest and day not in closed and known.add_request(day, request_key(entry), str(entry.path)):
                yield day, entry

    batches: dict[str, Batch] = {}
    for day, entry in new_rows(seen, days_before(max(counted), settings.backfill_days) if counted else ""):
        if day not in batches:
            batches[day] = Batch(day, counted.get(day, 0))
        count_into(batches[day].strata, stratum(entry))
    if not counted:
        require_questions(log)
    oldest = days_before(max([*batches, *counted], default=open_from), settings.backfill_days)
    batches = {day: batches[day] for day in sorted(batches) if day > oldest}
    draws = {
        day: StreamedDraw(batch.strata, ceil(settings.sample * batch.share), settings.allocation, batch.name)
        for day, batch in batches.items()
    }
    with SeenRows(journal, COUNTED) as seen_again:
        for day, entry in new_rows(seen_again, oldest) if draws else ():
            if day in draws and (chance := draws[day].take(stratum(entry))):
                batches[day].drawn.append((entry, chance))
    finished = [mark for path, mark in marks.items() if path not in unfinished | log.without_questions]
    drawn = [batch for batch in batches.values() if batch.drawn]
    return Traffic(drawn, finished, sorted(log.without_questions), log.missing_text())
