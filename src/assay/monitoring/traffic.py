"""Drawing each finished day's sample from the logs, once."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from pathlib import Path

from assay.datasets.logs import Entry, Log
from assay.datasets.sampling import check_read, stratifier
from assay.datasets.strata import Draw, count_into
from assay.manifest import digest
from assay.monitoring.settings import Settings


@dataclass
class Traffic:
    drawn: dict[str, list[tuple[Entry, float]]] = field(default_factory=dict)
    totals: dict[str, int] = field(default_factory=dict)
    finished: list[str] = field(default_factory=list)
    """Marks of the files that hold nothing more to audit."""
    late: int = 0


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
    """`audited` gives the traffic of each day that is recorded already, and `done` the marks of finished files."""
    marks = {path: mark for path in paths if (mark := _mark(path, settings)) not in done}
    log = Log(list(marks), settings.columns, settings.where)
    open_from = (now - timedelta(hours=settings.wait_hours)).date().isoformat()
    stratum, counts, unfinished = stratifier(log, strata), defaultdict[str, dict[str, int]](dict), set()
    for entry in log:
        if (day := _day_of(entry)) < open_from:
            count_into(counts[day], stratum(entry))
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
    late = sum(max(totals[day] - audited[day], 0) for day in totals.keys() & audited.keys())
    return Traffic(drawn, totals, [mark for path, mark in marks.items() if path not in unfinished], late)


def _day_of(entry: Entry) -> str:
    return entry.required_time().date().isoformat()
