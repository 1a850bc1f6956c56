"""Running only some of a suite's cases. Such a run is at best REVIEW, and never takes a full run's place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from assay.files.shapes import no_column
from assay.files.spool import Spool
from assay.files.tables import column_key
from assay.gate.index import index_cases
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.notice_codes import PARTIAL_RUN
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.records.rows import Case
from assay.runs.inputs.dataset import Dataset, episodes
from assay.runs.previous import PARTIAL, is_partial, read_scores
from assay.runs.record import META
from assay.suite import Suite
from assay.suite.columns import ValuesSeen, matching
from assay.suite.metrics import reads


@dataclass(frozen=True)
class Selection:
    """Which cases to run. A case must meet every part that is given, and `limit` is applied last."""

    limit: int | None = None
    only: Sequence[str] = ()
    where: Mapping[str, Any] = field(default_factory=dict)
    failed: bool = False

    def __bool__(self) -> bool:
        return self.limit is not None or bool(self.only or self.where or self.failed)


def partial_folder(out: Path) -> Path:
    """Return `out`, or a folder inside it if a full run is there."""
    return out / PARTIAL if (out / META).exists() and not is_partial(out) else out


def failed_last_time(folder: Path) -> set[str]:
    """Return the cases that failed or were unknown in the full run in this folder, or else in its partial one."""
    last = read_scores(folder) or read_scores(folder / PARTIAL)
    if last is None:
        raise InputError(t("--failed needs an earlier run in this folder."), folder)
    if not (failed := last.failing()):
        raise InputError(t("No case failed in the run in this folder."), folder)
    return failed


def select(suite: Suite, dataset: Dataset, selection: Selection, failed: set[str] | None) -> tuple[Suite, Dataset]:
    """Cut a data set down to the selected cases, and the suite to the metrics that apply to any of them."""
    cases = list(dataset.cases)
    chosen = _chosen_ids(cases, selection, failed)
    # A turn means nothing without the rest of its conversation.
    talks = episodes(cases, dataset.table.path)
    kept = sorted(at for turns in talks if any(_own_id(cases[one]) in chosen for one in turns) for at in turns)
    applies = {name: mask[np.array(kept, np.intp)] for name, mask in dataset.applies.items()}
    needed = {name for name, mask in applies.items() if mask.any()}
    if not needed:
        raise InputError(t("The selection leaves no case that a metric applies to."))
    for metric in reversed(suite.metrics.values()):
        needed.update(reads(metric) if metric.name in needed else ())
    suite = replace(suite, metrics={name: metric for name, metric in suite.metrics.items() if name in needed})
    message = phrase("This run covers {count} of {total} cases, so it cannot pass.", count=len(kept), total=len(cases))
    spool = Spool.of(Case, (cases[at] for at in kept))
    return suite, replace(
        dataset,
        cases=spool,
        index=index_cases(spool, suite.slice_columns, suite.policy),
        applies={name: applies[name] for name in suite.metrics},
        notices=(*dataset.notices, Notice.of(PARTIAL_RUN, message)),
        partial=True,
        answers={side: read.at(kept) for side, read in dataset.answers.items()},
    )


def _own_id(case: Case) -> str:
    return case.repeat_of or case.id


def _chosen_ids(cases: list[Case], selection: Selection, failed: set[str] | None) -> set[str]:
    if selection.limit is not None and selection.limit < 1:
        raise InputError(t("--limit must be at least 1."))
    ids = {_own_id(case) for case in cases}
    only = {selection.only} if isinstance(selection.only, str) else set(map(str, selection.only))
    for stray in sorted(only - ids):
        raise InputError(
            t("No case matches '{value}'. {hint}", value=stray, hint=suggestion(stray, sorted(ids)[:1000]))
        )
    _check_where(cases, selection.where)
    wanted = matching(selection.where)
    fitting = (case for case in cases if wanted(case) and (failed is None or case.id in failed))
    found = dict.fromkeys(_own_id(case) for case in fitting if not only or _own_id(case) in only)
    return set(list(found)[: selection.limit])


def _check_where(cases: list[Case], where: Mapping[str, Any]) -> None:
    seen = ValuesSeen([where])
    columns = {*Case.__struct_fields__, *(name for _, case in seen.watch(enumerate(cases)) for name in case.extra)}
    for column, wanted in where.items():
        if problem := seen.problem(column, wanted) if column_key(column) in columns else no_column(column, columns):
            raise InputError(problem)
