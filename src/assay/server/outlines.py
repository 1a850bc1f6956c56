"""Stored runs and pairs of them, as the case view shows them. A report never changes, so the last few are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from msgspec import structs

from assay.gate.stats.bounds import Mask
from assay.records.messages import Language, language
from assay.report.cases import CaseView, case_views
from assay.report.outline import Outline, outline_run
from assay.report.statuses import Status, grade
from assay.runs.book.keeping import stored_record
from assay.runs.pairing import paired
from assay.server.summaries import instrument, stored_report, summaries
from assay.store import Store

_KEPT = 8
_MOVES: tuple[Status, ...] = ("lost", "regressed", "fixed")
_LONGEST_TEXT = 20_000


def stored_outline(store: Store, run_id: str) -> Outline:
    """Return a stored run's report, faults and most notable cases, in the reader's language."""
    return _outline(store, run_id, language())


@lru_cache(_KEPT)
def _outline(store: Store, run_id: str, _language: Language) -> Outline:
    with stored_record(store, run_id) as record:
        return outline_run(stored_report(store, run_id), record)


def stored_cases(store: Store, run_id: str, ids: Sequence[str]) -> list[CaseView]:
    """Describe these cases of a stored run, whether or not they are among its most notable."""
    return _cases(store, run_id, tuple(ids), language())


@lru_cache(_KEPT)
def _cases(store: Store, run_id: str, ids: tuple[str, ...], _language: Language) -> list[CaseView]:
    report = stored_outline(store, run_id).report
    with stored_record(store, run_id) as record:
        grades = {name: grade(report, record, name) for name in report.metrics}
        return list(case_views(report, record, grades, dict.fromkeys(map(record.index.position, ids), _LONGEST_TEXT)))


@dataclass(frozen=True)
class RunPair:
    """Two runs, of which the earlier stands as the later one's baseline."""

    outline: Outline | None
    """None if no case was scored in both runs by the same measure."""
    alike: list[str]
    """The metrics that both runs measured in the same way."""
    moved: dict[Status, int]
    """How many cases lost a result, got worse or got better, on any metric."""
    compared: int
    added: int
    removed: int
    left_out: int
    """Cases of both runs that were edited in between, or that no metric scored in both."""


def compare_runs(store: Store, old: str, new: str) -> RunPair:
    """Pair two stored runs case by case, on each metric that they measured in the same way."""
    return _pair(store, old, new, language())


@lru_cache(_KEPT)
def _pair(store: Store, old: str, new: str, _language: Language) -> RunPair:
    first, second = summaries(store, [old, new])
    shared = (name for name in second.metrics if name in first.metrics)
    alike = [name for name in shared if instrument(first, name) == instrument(second, name)]
    with stored_record(store, old) as before, stored_record(store, new) as after:
        record, were, are = paired(before, after, alike), set(before.index.ids), set(after.index.ids)
        outline, grades = None, []
        if record:
            # A comparison decides nothing, so it has no reasons against a PASS.
            outline = outline_run(structs.replace(record.report(), reasons=[]), record)
            grades = [grade(outline.report, record, name) for name in outline.report.metrics]
    moved = {status: _in_any([one.having[status] for one in grades if status in one.having]) for status in _MOVES}
    compared = _in_any([one.attempted for one in grades])
    return RunPair(outline, alike, moved, compared, len(are - were), len(were - are), len(were & are) - compared)


def _in_any(masks: Sequence[Mask]) -> int:
    return int(np.any(masks, axis=0).sum())
