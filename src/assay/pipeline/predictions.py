"""Each side's predictions, joined to the cases by id."""

from dataclasses import replace
from pathlib import Path

from assay.errors import InputError
from assay.files.inputs import BASELINE, CANDIDATE, Inputs
from assay.files.shapes import CASE, PREDICTION, RowReader
from assay.files.spool import Spool, Unsorted
from assay.files.tables import column_key
from assay.messages import t
from assay.pipeline.calls import Caller
from assay.pipeline.dataset import Dataset
from assay.records.report import Notice
from assay.records.results import Side
from assay.records.rows import Prediction
from assay.suite import Suite
from assay.text.figures import listing


def gather_predictions(suite: Suite, dataset: Dataset, folder: Path, caller: Caller, notices: list[Notice]) -> Inputs:
    candidate = _saved(suite, "candidate", dataset, folder / CANDIDATE, notices)
    baseline = _saved(suite, "baseline", dataset, folder / BASELINE, notices) if "baseline" in suite.targets else None
    return Inputs(dataset.cases, candidate, baseline, dataset.evidence)


def _saved(suite: Suite, side: Side, dataset: Dataset, path: Path, notices: list[Notice]) -> Spool[Prediction]:
    table = suite.targets[side].table(suite.folder, dataset.table)
    if table.path == dataset.table.path:
        others = [column_key(target.column) for target in suite.targets.values() if target.column]
        table = replace(table, ignored=frozenset({*CASE.column_keys(), *others}))
    reader = RowReader(PREDICTION, table)
    arrived = Unsorted(path, Prediction, reader, table.path)
    ids = list(dataset.index.ids)
    strays = sorted(arrived.arrival.keys() - set(ids))
    if strays and len(strays) == len(arrived.arrival):
        problem = t(
            "No id here is in the data set. This file has {theirs}; the data set has {ours}.",
            theirs=listing(strays, 3),
            ours=listing(ids, 3),
        )
        raise InputError(problem, table.path)
    needs_answers = any(metric.check is None or metric.check.needs_answer for metric in suite.metrics.values())
    if arrived.arrival and needs_answers and not reader.fields_seen & {"answer", "error"}:
        problem = t(
            "No row has an 'answer'. The columns are: {columns}. Name the right one under 'columns'.",
            columns=", ".join(sorted(reader.columns_seen)),
        )
        raise InputError(problem, table.path)
    if strays and not suite.tier.where:
        message = t(
            "{file} has predictions for ids that are not in the data set: {ids}.",
            file=table.path.name,
            ids=listing(strays),
        )
        notices.append(Notice("unmatched_predictions", message))
    return arrived.arrange(ids)
