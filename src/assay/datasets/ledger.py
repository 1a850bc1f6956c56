"""Versions of a set: freezing, comparing and retiring them, and whether gold rows may certify a judge."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from msgspec import Struct, structs

from assay.datasets.cases import Source, read_cases, suite_at
from assay.files import cells
from assay.files.ledger import Fixed, Frozen, Ledger, Role, Trigger, fingerprint, set_digest
from assay.files.shapes import CASE, RowReader, Table
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import Wording, phrase
from assay.records.rows import Case
from assay.runs.holdout import PURPOSE, gate_thresholds
from assay.suite.sources import PathLike

ROLES: tuple[Role, ...] = get_args(Role)
DEFAULT_USES = 10


def role_of(case: Case) -> Role | None:
    """Return a case's role, from the column that `assay data split` writes."""
    named = cells.comparable(case.get("split"))
    return next((role for role in ROLES if role == named), None)


def freeze_set(
    file: Source, *, suite: PathLike = ".", role: Role | None = None, max_uses: int = DEFAULT_USES
) -> Frozen:
    """Give a set a version and a digest in the ledger, as in `assay.freeze_set("new.csv", role="holdout")`.

    Freezing the same cases again changes nothing.
    """
    folder, loaded = suite_at(suite)
    ledger, cases, roles = Ledger(folder), [], set()
    reading = read_cases(file, loaded, unique=True)
    for _, _, case in reading:
        cases.append(fingerprint(case))
        roles.add(role_of(case))
    path = reading.table.path
    previous = ledger.latest(path)
    role = role or (previous and previous.role) or (roles.pop() if len(roles) == 1 else None)
    role = role or next((name for name in ROLES if name == path.stem), "regression")
    frozen = Frozen(
        ledger.name_of(path),
        previous.version + 1 if previous else 1,
        role,
        set_digest(cases),
        len(cases),
        len({case.group for case in cases}),
        max_uses if role == "holdout" else None,
    )
    if previous and (previous.digest, previous.role) == (frozen.digest, role):
        frozen = previous
    else:
        for other in ROLES:
            for earlier, count in ledger.sharing(cases, other):
                _check_apart(ledger, frozen, earlier, count, path)
        ledger.freeze(frozen, cases)
    if role == "holdout" and loaded and not ledger.uses(frozen):
        thresholds = gate_thresholds(loaded)
        if thresholds and (
            ledger.thresholds(frozen, PURPOSE) is None or ledger.moved_thresholds(frozen, PURPOSE, thresholds)
        ):
            ledger.add(Fixed(frozen.digest, PURPOSE, thresholds))
    return frozen


def _check_apart(ledger: Ledger, frozen: Frozen, earlier: Frozen, shared: int, path: Path) -> None:
    retired = ledger.retirement(earlier)
    if frozen.role == "holdout":
        # Regression is what a file becomes when --role was forgotten.
        forgotten = (earlier.role, earlier.file, earlier.digest) == ("regression", frozen.file, frozen.digest)
        allowed = forgotten or (earlier.role == "holdout" and not retired and not ledger.uses(earlier))
    else:
        allowed = earlier.role != "holdout" or bool(retired)
    if not allowed:
        problem = t(
            "This set shares {count} groups with {name} ({role}). A holdout needs groups that nothing else has used.",
            count=shared,
            name=earlier.name,
            role=earlier.role,
        )
        raise InputError(problem, path)


def open_ledger(suite: PathLike) -> Ledger:
    """Open the ledger beside a suite."""
    return Ledger(suite_at(suite)[0])


def retire_set(file: PathLike, trigger: Trigger, *, suite: PathLike = ".", note: str = "") -> Frozen:
    """Retire a frozen holdout for good, as in `assay.retire_set("holdout.jsonl", "source_changed")`."""
    ledger = open_ledger(suite)
    frozen = ledger.latest(Path(file))
    if frozen is None or frozen.role != "holdout":
        raise InputError(t("This file is not a frozen holdout in the ledger."), file)
    ledger.retire([frozen], trigger, note)
    return frozen


def _calibrating(judge: str) -> str:
    return f"calibrate {judge}"


def retire_for_drift(suite_folder: Path, judge: str) -> list[Frozen]:
    """Retire the holdouts on which this judge was tested: they no longer tell how it behaves."""
    ledger = Ledger(suite_folder)
    tested = [frozen for frozen in ledger.sets if _calibrating(judge) in {use.purpose for use in ledger.uses(frozen)}]
    return ledger.retire(tested, "judge_drift", judge)


def check_gold(
    folder: Path, gold: Table, groups: Collection[str], judge: str, thresholds: dict[str, Any]
) -> list[Wording]:
    """Return the reasons not to certify on these groups. This counts a use of each holdout, and fixes `thresholds`."""
    ledger, purpose = Ledger(folder), _calibrating(judge)
    wanted, whole, cases, tuned = set(groups), [], [], set()
    mapped = {name: column for name, column in gold.columns.items() if name in CASE.fields}
    for _, case in RowReader(CASE, replace(gold, columns=mapped)):
        whole.append(fingerprint(case))
        if case.group in wanted:
            cases.append(whole[-1])
            if role_of(case) == "development":
                tuned.add(case.group)
    reasons: list[Wording | None] = [ledger.edited(gold.path, whole)]
    if count := max([len(tuned), *(count for _, count in ledger.sharing(cases, "development"))]):
        reason = phrase(
            "{count} of these groups are in the development set, on which the rubric was tuned. "
            "Calibrate on the holdout.",
            count=count,
        )
        reasons.append(reason)
    for frozen, _ in ledger.sharing(cases, "holdout"):
        retired = ledger.why_retired(frozen)
        reasons.append(retired or ledger.moved_thresholds(frozen, purpose, thresholds))
        if not retired:
            ledger.use(frozen, purpose, thresholds)
    return [reason for reason in reasons if reason]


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
