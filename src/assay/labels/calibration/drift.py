"""`assay drift`: the same sentinels, judged then and now, or by an old judge and a new one."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from assay.datasets.ledger import retire_for_drift
from assay.gate.stats.bounds import ALPHA
from assay.gate.stats.rates import mean_with_unknowns
from assay.judges.certificates.admission import version_changes, versions_in
from assay.judges.certificates.files import judge_file, read_file, suspend, timestamp, write_file
from assay.judges.certificates.model import Version
from assay.labels.calibration.gold import Gold, RowSource, sentinels_for
from assay.labels.calibration.measuring import TOLERANCE, Bench, Judged, label_of
from assay.labels.calibration.results import Drift, SliceDrift
from assay.records.digests import digest
from assay.records.phrases import phrase
from assay.records.results import CALL_FAILED
from assay.runs.qualification import certified_identity
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store, open_store
from assay.suite.sources import PathLike, SuiteSource, suite_from


class _Reference(Struct, frozen=True):
    """What a judge said of each sentinel, as [label, score]. It is a file, so that CI needs no store to compare."""

    identity: str
    versions: list[Version]
    said: dict[str, tuple[str, float | None]]


class _Row(NamedTuple):
    gold: Gold
    old: tuple[str, float | None]
    new: tuple[str, float | None]


def drift(
    suite: SuiteSource,
    judge: str,
    *,
    against: str | None = None,
    gold: RowSource | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Drift:
    """Ask a judge afresh, and suspend its certificate where its verdicts have moved.

    For example, `assay.drift("assay.yaml", "helpful", gold=rows).outcome`, where `gold` is a file, a list of rows or
    a DataFrame. With `against`, it compares the judge with that older judge of the suite, and suspends nothing.
    """
    loaded = suite_from(suite)
    rows = sentinels_for(loaded, judge, gold)
    with open_store(store, loaded.default_store) as opened:
        bench = Bench.of(loaded, judge, Caller(opened), progress)
        if against:
            rival = bench.rival(against)
            then, now = _reference_from(rival, rival.judged(rows)), _reference_from(bench, bench.judged(rows))
        else:
            judged = bench.afresh(-time.time_ns()).judged(rows)
            then, now = record_reference(bench, judged), _reference_from(bench, judged)
    keyed = ((row, row.item.key) for row in rows)
    shared = [_Row(row, then.said[key], now.said[key]) for row, key in keyed if key in then.said and key in now.said]
    result = Drift(judge=judge, against=against, at=timestamp(), outcome="recorded")
    if shared:
        changes = [] if against else version_changes(then.versions, now.versions)
        slices, affected = _by_slice(shared, loaded.slice_columns, with_errors=gold is not None)
        affected = [] if changes else affected
        result = structs.replace(
            result,
            outcome="drifted" if affected is not None else "undecided" if _all_alike(shared) else "stable",
            migration=_migration(shared),
            slices=slices,
            version_changes=changes,
            suspended=None if affected is None or against else _suspend(bench, affected),
        )
    write_file(judge_file(loaded.folder, judge, "drift"), result)
    return result


def _all_alike(rows: Sequence[_Row]) -> bool:
    """Tell whether right and wrong answers all got one verdict, which shows nothing about stability."""
    verdicts = {said for row in rows for said in (row.old, row.new)}
    return len(verdicts) == 1 and len({row.gold.score for row in rows}) > 1


def _suspend(bench: Bench, slices: list[str]) -> list[str] | None:
    """Suspend the certificate and return the slices, or None if there is no certificate."""
    folder, reason = bench.suite.folder, phrase("its verdicts on sentinels drifted")
    if not suspend(folder, bench.name, slices, reason, certified_identity(bench.judge)):
        return None
    retire_for_drift(folder, bench.name)
    return slices


def _reference_from(bench: Bench, rows: Judged) -> _Reference:
    """Collect the judge's verdicts. A call that failed says nothing about the judge, and is left out."""
    said = {
        gold.item.key: (label_of(result, bench.judge.pairwise) or "unknown", result.score)
        for gold, result in rows
        if result.unknown not in CALL_FAILED
    }
    return _Reference(digest(certified_identity(bench.judge)), versions_in(result for _, result in rows), said)


def record_reference(bench: Bench, rows: Judged, replace: bool = False) -> _Reference:
    """Remember verdicts on sentinels that have none yet, and return what was remembered before."""
    path, new = judge_file(bench.suite.folder, bench.name, "sentinels"), _reference_from(bench, rows)
    old = read_file(path, _Reference) if path.exists() and not replace else None
    if old is None or old.identity != new.identity:
        old = structs.replace(new, said={})
    if new.said.keys() - old.said.keys():
        write_file(path, structs.replace(old, said=new.said | old.said))
    return old


def _migration(rows: Sequence[_Row]) -> dict[str, dict[str, int]]:
    counts = Counter((row.old[0], row.new[0]) for row in rows)
    labels = sorted({label for pair in counts for label in pair})
    return {old: {new: counts[old, new] for new in labels} for old in labels}


def _by_slice(rows: Sequence[_Row], columns: list[str], with_errors: bool) -> tuple[list[SliceDrift], list[str] | None]:
    """Return each slice's figures and the affected slices, which are empty for all and None for none."""
    members = defaultdict(list)
    for row in rows:
        for name in row.gold.item.slices(columns):
            members[name].append(row)
    alpha = ALPHA / (len(members) + 1)
    whole, *slices = (_compare(name, part, alpha, with_errors) for name, part in [("", rows), *sorted(members.items())])
    drifted = [part.name for part in slices if part.drifted]
    rest = [row for row in rows if not set(drifted) & set(row.gold.item.slices(columns))]
    everywhere = bool(rest) and _compare("", rest, alpha, with_errors).drifted
    return [whole, *slices], [] if everywhere else drifted or None


def _compare(name: str, rows: Sequence[_Row], alpha: float, with_errors: bool) -> SliceDrift:
    def wrong(score: float | None, gold: Gold) -> int:
        return int(score is not None and score != gold.score)

    groups = [row.gold.item.case.group for row in rows]
    changes: tuple[list[float], ...] = (
        [float(row.old[1] != row.new[1]) for row in rows],
        [wrong(row.new[1], row.gold) - wrong(row.old[1], row.gold) for row in rows],
        [(row.new[1] is not None) - (row.old[1] is not None) for row in rows],
    )
    changed, errors, coverage = (
        mean_with_unknowns(zip(groups, values, strict=True), (worst, 1), alpha)
        for values, worst in zip(changes, (0, -1, -1), strict=True)
    )
    drifted = changed.low > TOLERANCE or coverage.high < 0 or (with_errors and errors.low > 0)
    shown = errors if with_errors else None
    return SliceDrift(name=name, cases=len(rows), changed=changed, errors=shown, coverage=coverage, drifted=drifted)
