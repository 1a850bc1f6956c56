"""`assay data sample`: a seeded, stratified draw. The log is read twice, so memory holds the sample and no more."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from assay.datasets.cases import paths_of, refuse_overwrite
from assay.datasets.logs import Log, LogEntry
from assay.datasets.redaction import Redactor
from assay.datasets.strata import Allocation, StreamedDraw, count_into
from assay.files import cells
from assay.files.ledger import short_digest
from assay.files.tables import Row
from assay.files.writing import check_writable, write_rows
from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite.sources import PathLike

PERIODS = ("hour", "day", "week", "month")
MAX_SAMPLE = 1_000_000


class Sample(Struct, frozen=True):
    path: str
    rows: int
    population: int
    skipped: int
    """Rows without a question."""
    strata: int
    redacted: dict[str, int] | None
    missing_text: list[str] = []
    """For each tracing tool that left text out, a message on how to record it."""


def sample(
    logs: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    size: int = 100,
    by: Sequence[str] = (),
    allocation: Allocation = "proportional",
    seed: int = 0,
    columns: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | None = None,
    redact: bool = True,
    patterns: Mapping[str, str] | None = None,
) -> Sample:
    """Draw cases from logs. `by` names columns or periods; without it, the strata are days.

    Example: `assay.sample("log.jsonl", "cases.jsonl", size=200, by=["week", "customer"])`
    """
    log, target = Log(paths_of(logs), columns, where), Path(out)
    refuse_overwrite(target, *log.paths)
    check_writable(target)
    if not 1 <= size <= MAX_SAMPLE:
        raise InputError(t("A sample has 1 to {limit} rows.", limit=MAX_SAMPLE))
    redactor = Redactor(patterns) if redact else None
    stratum, counts = stratifier(log, by or ["day"]), dict[str, int]()
    for entry in log:
        count_into(counts, stratum(entry))
    require_questions(log)
    if not counts:
        raise InputError(t("No row matches 'where'.") if where else t("The log holds no question."), log.paths[0])
    for name in by:
        log.require("created_at" if name in PERIODS else log.key(name))
    draw = StreamedDraw(counts, size, allocation, str(seed))
    rows = as_cases((entry, chance) for entry in log if (chance := draw.take(stratum(entry))))
    # Whoever labels only the top of the file still labels a random sample.
    random.Random(seed).shuffle(rows)
    written = write_rows(target, map(redactor.row, rows) if redactor else rows)
    redacted = redactor.counts if redactor else None
    return Sample(str(out), written, sum(counts.values()), log.skipped, len(counts), redacted, log.missing_text())


def require_questions(log: Log) -> None:
    """Refuse a log in which no row has a question."""
    if log.columns_seen and "input" not in log.columns_seen:
        if missing := log.missing_text():
            raise InputError("\n".join(missing), log.paths[0])
        problem = t(
            "No row holds a question. The columns are: {columns}. Name the right one as 'input'.",
            columns=", ".join(sorted(log.columns_seen)),
        )
        raise InputError(problem, log.paths[0])


@lru_cache(maxsize=4096)
def period_start(day: date, period: str) -> str:
    """Return the first day of the month or week that holds `day`, or for a shorter period the day itself."""
    start = day.replace(day=1) if period == "month" else day - timedelta(day.weekday() if period == "week" else 0)
    return start.isoformat()


def stratifier(log: Log, by: Sequence[str]) -> Callable[[LogEntry], str]:
    """Return a function that names a row's stratum from the columns and the period in `by`."""
    period = next((period for period in PERIODS if period in by), None)
    columns = [log.key(name) for name in by if name not in PERIODS]

    def stratum(entry: LogEntry) -> str:
        parts = [entry.name(column) for column in columns]
        if period and (time := entry.time()):
            parts.append(period_start(time.date(), period) + (f" {time.hour}" if period == "hour" else ""))
        return "\0".join(parts)

    return stratum


def as_case(entry: LogEntry) -> Row:
    """Return a row of a log as a case, with an id that is the same each time the log is read."""
    row = {column: value for column, value in entry.row.items() if value is not None}
    if time := entry.time():
        row["created_at"] = time.isoformat()
    made_up = "log-" + short_digest(repr([entry.name(column) for column in ("created_at", "user", "input", "answer")]))
    row.pop("id", None)
    return {"id": entry.name("id") or made_up, "input": row["input"], "origin": "production"} | row


def as_cases(drawn: Iterable[tuple[LogEntry, float]]) -> list[Row]:
    """Return drawn rows as cases with unique ids. Where the log is itself a sample, the two chances multiply."""
    rows: dict[str, Row] = {}
    repeats: dict[str, int] = {}
    for entry, chance in drawn:
        row = as_case(entry)
        try:
            earlier = cells.probability(row.get("sampling_probability", 1))
        except ValueError as error:
            raise entry.error("sampling_probability", error) from None
        row["sampling_probability"] = float(f"{chance * (earlier or 1):.10g}")
        first = row["id"]
        while row["id"] in rows:
            repeats[first] = repeats.get(first, 1) + 1
            row["id"] = f"{first}-{repeats[first]}"
            if not row.get("conversation_id"):
                row.setdefault("group_id", first)
        rows[row["id"]] = row
    return list(rows.values())
