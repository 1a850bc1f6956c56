"""`assay data diff`: what changed between two versions of a set. The order of rows and the file format never count."""

from typing import Any

from msgspec import Struct, structs

from assay.datasets.cases import Source, read_cases, suite_at
from assay.files import cells
from assay.files.ledger import Ledger, fingerprint
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case
from assay.suite.sources import PathLike


class CaseChange(Struct, frozen=True):
    id: str
    fields: dict[str, tuple[Any, Any]]
    """Each field's value before and after. It is empty against a frozen version, of which only digests are kept."""
    reused: bool
    """The id now stands for another question, or another right answer."""


class SetDifference(Struct, frozen=True):
    old: str
    new: str
    added: list[str]
    removed: list[str]
    """Against a frozen version, these are digests of the ids."""
    changed: list[CaseChange]
    unchanged: int


def diff(old: Source, new: Source | None = None, *, suite: PathLike = ".") -> SetDifference:
    """Compare two files of cases, or one with its last frozen version, as in `assay.diff("cases.csv").changed`."""
    folder, loaded = suite_at(suite)
    first = read_cases(old, loaded, unique=True)
    second = first if new is None else read_cases(new, loaded, unique=True)
    before: dict[str, Case] = {}
    if new is not None:
        name, before = str(first.table.path), {case.id: case for _, _, case in first}
        marks = list(map(fingerprint, before.values()))
    elif frozen := (ledger := Ledger(folder)).latest(first.table.path):
        name, marks = frozen.name, ledger.members(frozen)
    else:
        raise InputError(t("This file was never frozen. Name the version to compare it with."), first.table.path)
    unseen, added, changed, unchanged = {mark.id: mark for mark in marks}, [], [], 0
    for _, _, case in second:
        mark, earlier = fingerprint(case), before.pop(case.id, None)
        fields = _changed_fields(earlier, case) if earlier else {}
        if (was := unseen.pop(mark.id, None)) is None:
            added.append(case.id)
        elif fields or (not earlier and was != mark):
            changed.append(CaseChange(case.id, fields, was.expectation != mark.expectation))
        else:
            unchanged += 1
    return SetDifference(name, str(second.table.path), added, list(before or unseen), changed, unchanged)


def _changed_fields(old: Case, new: Case) -> dict[str, tuple[Any, Any]]:
    fields = {name: (was, getattr(new, name)) for name, was in structs.asdict(old).items() if name != "extra"}
    extras = {name: (old.extra.get(name), new.extra.get(name)) for name in sorted({*old.extra, *new.extra})}
    return {name: (was, now) for name, (was, now) in fields.items() if was != now} | {
        name: (was, now) for name, (was, now) in extras.items() if _as_cell(was) != _as_cell(now)
    }


def _as_cell(value: Any) -> str:
    """Write a value as a spreadsheet holds it, so that 3 and [1] equal their texts."""
    return "" if value is None else cells.text(cells.structured(value)).removesuffix(".0")
