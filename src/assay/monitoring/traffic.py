"""Drawing each finished day's sample from the logs, once."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path

from assay.datasets.logs import Entry, Log
from assay.datasets.sampling import check_read, stratifier
from assay.datasets.strata import Draw, count_into
from assay.manifest import digest
from assay.monitoring.settings import Settings

_COUNTED = "rows"


@dataclass
class Traffic:
    drawn: dict[str, list[tuple[Entry, float]]] = field(default_factory=dict)
    totals: dict[str, int] = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)
    """Marks of the files that hold nothing more to audit."""
    counted: list[str] = field(default_factory=list)
    """Marks of how many rows each file gave to each day that is drawn now."""
    late: dict[str, int] = field(default_factory=dict)
    """By day, the rows that came after its audit."""


def days_before(day: str, count: int) -> str:
    return (date.fromisoformat(day) - timedelta(count)).isoformat()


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
    open_from = (now - timedelta(hours=settings.wait_hours)).date().isoformat()
    stratum, counts, unfinished = stratifier(log, strata), defaultdict[str, dict[str, int]](dict), set()
    sources, rows = dict[tuple[Path, str], str](), Counter[tuple[str, str]]()
    for entry in log:
        if (day := _day_of(entry)) < open_from:
            count_into(counts[day], stratum(entry))
            if (entry.path, day) not in sources:
                # A file's part of a day is known by its first row, which a rotated log keeps.
                sources[entry.path, day] = digest(ascii([entry.row["created_at"], entry.row["input"]]))[-16:]
            rows[day, sources[entry.path, day]] += 1
        else:
            unfinished.add(entry.path)
    if log.columns_seen and "input" not in log.columns_seen:
        check_read(log, {})
    totals = {day: sum(own.values()) for day, own in counts.items()}
    oldest = days_before(max([*totals, *audited], default=open_from), settings.backfill_days)
    draws = {
        day: Draw(counts[day], settings.sample, settings.allocation, day)
        for day in sorted(counts)
        if day > oldest and day not in audited
    }
    drawn: dict[str, list[tuple[Entry, float]]] = {day: [] for day in draws}
    for entry in log if draws else ():
        if (draw := draws.get(day := _day_of(entry))) and (chance := draw.take(stratum(entry))):
            drawn[day].append((entry, chance))
    late = _late({source: count for source, count in rows.items() if source[0] > oldest and source[0] in audited}, done)
    # Read again on each run, so that late rows are reported for as long as their day matters.
    unfinished |= {path for path, day in sources if day in late}
    counted = [f"{_COUNTED} {day} {source} {count}" for (day, source), count in rows.items() if day in draws]
    finished = [mark for path, mark in marks.items() if path not in unfinished]
    return Traffic(drawn, totals, finished, [mark for mark in counted if mark not in done], late)


def _late(rows: Mapping[tuple[str, str], int], done: Collection[str]) -> dict[str, int]:
    counted = Counter[tuple[str, str]]()
    for _, day, source, count in (mark.split() for mark in done if mark.startswith(_COUNTED)):
        counted[day, source] = max(counted[day, source], int(count))
    late = Counter[str]()
    for (day, _), more in (Counter(rows) - counted).items():
        late[day] += more
    return dict(late)


def _day_of(entry: Entry) -> str:
    return entry.required_time().date().isoformat()
