"""`assay data split`: the oldest groups are for tuning and the newest are held out. No group is ever cut."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from pathlib import Path

import numpy as np
from msgspec import Struct

from assay.datasets.cases import Cases, Source, read_cases
from assay.datasets.similarity import bare, merged_groups, same_key
from assay.files.ledger import short_digest
from assay.files.tables import Row
from assay.files.writing import check_writable, write_rows
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.suite.sources import PathLike

SHARES = {"development": 0.35, "calibration": 0.15, "regression": 0.25, "sentinel": 0.05, "holdout": 0.2}
"""Each role's share of the groups, from the oldest groups to the newest."""


class SplitPart(Struct, frozen=True):
    role: str
    path: str
    cases: int
    groups: int
    first: str | None
    last: str | None


class Split(Struct, frozen=True):
    parts: list[SplitPart]
    undated: int
    """Groups without a date, which count as the oldest."""


def split(
    file: Source,
    out: PathLike,
    *,
    shares: Mapping[str, float] | None = None,
    by_time: bool = True,
    seed: int = 0,
    format: str = "jsonl",
) -> Split:
    """Write one file for each role into the folder `out`, as in `assay.split("cases.csv", "sets")`.

    `shares` are shares of the groups, and only the roles that they name are made.
    """
    wanted = _ordered(shares or SHARES)
    paths = {role: Path(out) / f"{role}.{format.lstrip('.')}" for role in wanted}
    for path in paths.values():
        check_writable(path)
        if path.exists():
            raise InputError(t("This file exists, and may hold labels. Split into another folder."), path)
    cases = read_cases(file, unique=True)
    groups, born = _groups_and_births(cases, by_time)
    if by_time and not born:
        raise InputError(
            t("No case has a 'created_at'. Name its column with --column, or split with --random."), cases.table.path
        )
    order = sorted(set(groups), key=lambda group: (group in born, born.get(group, 0), short_digest(f"{seed} {group}")))
    if len(order) < len(wanted):
        problem = t("{groups} groups are too few for {parts} sets.", groups=len(order), parts=len(wanted))
        raise InputError(problem, cases.table.path)
    remaining, roles = iter(order), dict[str, str]()
    for role, size in zip(wanted, _sizes(len(order), list(wanted.values())), strict=True):
        roles |= {next(remaining): role for _ in range(size)}

    def rows(role: str) -> Iterator[Row]:
        for (_, row, case), group in zip(cases, groups, strict=True):
            if roles[group] == role:
                regrouped = row if group == case.group else cases.with_field(row, "group_id", group)
                yield cases.with_field(regrouped, "split", role)

    parts = []
    for role, path in paths.items():
        own = [group for group in order if roles[group] == role]
        days = [born[group].date().isoformat() for group in own if group in born]
        first, last = min(days, default=None), max(days, default=None)
        parts.append(SplitPart(role, str(path), write_rows(path, rows(role)), len(own), first, last))
    return Split(parts, len(order) - len(born) if by_time else 0)


def _groups_and_births(cases: Cases, by_time: bool) -> tuple[list[str], dict[str, datetime]]:
    """Return each case's group, with equal questions joined, and the time at which each dated group began."""
    named, questions, times = [], [], []
    for line, _, case in cases:
        named.append(case.group)
        questions.append(short_digest(bare(case.input)) if case.input else case.id)
        times.append(cases.time(case, line) if by_time else None)
    groups = merged_groups(named, same_key(questions))
    # A group's age is that of its first case, so nothing in the holdout was seen before the holdout's period.
    born: dict[str, datetime] = {}
    for group, time in zip(groups, times, strict=True):
        if time:
            born[group] = min(born.get(group, time), time)
    return groups, born


def _ordered(shares: Mapping[str, float]) -> dict[str, float]:
    for role in shares.keys() - SHARES.keys():
        raise InputError(t("'{value}' is not a choice here. {hint}", value=role, hint=suggestion(role, SHARES)))
    if min(shares.values()) < 0 or not abs(sum(shares.values()) - 1) < 1e-6:
        raise InputError(t("The shares must add up to 1."))
    return {role: shares[role] for role in SHARES if shares.get(role)}


def _sizes(groups: int, shares: list[float]) -> list[int]:
    """Round the shares to whole groups, with at least one in each set."""
    exact = np.array(shares) * groups
    sizes = np.maximum(np.floor(exact + 1e-9), 1).astype(int)
    while excess := int(sizes.sum()) - groups:
        sizes[np.argmax(sizes) if excess > 0 else np.argmax(exact - sizes)] -= np.sign(excess)
    return [int(size) for size in sizes]
