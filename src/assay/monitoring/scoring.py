"""Scoring one day's sample of the logs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from assay.datasets.logs import LogEntry
from assay.datasets.redaction import Redactor
from assay.datasets.sampling import as_cases
from assay.files.inputs import Inputs, read_evidence
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.tables import Row
from assay.monitoring.human_sample import HumanSample
from assay.monitoring.settings import Settings, watched_metrics
from assay.monitoring.traffic import Batch, slices_of
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.monitoring import ALL_RULES, Day, DayScores
from assay.records.phrases import edited
from assay.records.results import PASSED, Result, Unknown
from assay.records.rows import Case, Prediction
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.score import prepare_judges, score
from assay.runs.scoring.workers import Progress
from assay.store import Store
from assay.suite import Metric, Suite
from assay.targets import TargetSpec


def metric_version(metric: Metric) -> str:
    """Return a digest that changes whenever the metric's check or judge does."""
    return digest([metric.digest, metric.judge and metric.judge.identity()])


class LogScorer:
    """Scores rows of a log as a run scores its cases."""

    def __init__(self, suite: Suite, metrics: dict[str, Metric], progress: Progress) -> None:
        served = suite.targets.get("candidate", TargetSpec())
        self._suite, self._progress = replace(suite, metrics=metrics, targets={"candidate": served}), progress
        self.evidence = read_evidence(suite.table(suite.spec.evidence)) if suite.spec.evidence else {}
        # A logged turn comes without the rest of its conversation, so it stands alone.
        own = frozenset(PREDICTION.fields) - {"id", "input"} | {"turn"}
        self._as_case = RowReader(CASE, Table(suite.folder, ignored=own))
        self._as_prediction = RowReader(PREDICTION, Table(suite.folder, ignored=frozenset(CASE.fields)))

    def read(self, row: Row, entry: LogEntry) -> tuple[Case, Prediction]:
        """Split a row into its case and its prediction. An error names the entry's file and line."""
        try:
            return self._as_case.read(row), self._as_prediction.read(row)
        except InputError as error:
            raise InputError(error.problem, entry.path, entry.line) from None

    def results(
        self, inputs: Inputs, caller: Caller | None = None, redacted: Inputs | None = None
    ) -> dict[str, list[Result | None]]:
        """Return each metric's results. Judges are called through `caller`, and see the `redacted` rows."""
        prepare_judges(self._suite)
        columns = score(self._suite, inputs, caller, shown_to_judges=redacted, progress=self._progress)
        return {name: column.candidate for name, column in columns.items()}


class Auditor:
    """Scores the sample of each day, and queues a part of it for people."""

    def __init__(self, suite: Suite, settings: Settings, store: Store, progress: Progress) -> None:
        self._suite, self._settings = suite, settings
        self._metrics, self._caller = watched_metrics(suite, settings), Caller(store)
        self._judged = {name: metric.judge for name, metric in self._metrics.items() if metric.judge}
        self._scorer = LogScorer(suite, self._metrics, progress)
        self._people = HumanSample(suite.name, self._metrics, settings, store)

    def score(self, batch: Batch, for_people: bool) -> tuple[Day, list[object]]:
        """Return the batch's record and raw results. Rules see the rows whole; judges and people see them redacted."""
        rows, entries = as_cases(batch.drawn), [entry for entry, _ in batch.drawn]
        redactor = Redactor(self._settings.patterns)
        raw = self._inputs(rows, entries)
        shown = self._inputs(list(map(redactor.row, rows)), entries) if self._settings.redact else raw
        columns = self._scorer.results(raw, self._caller, shown)
        if for_people and not self._judged and self._settings.human_sample:
            columns[ALL_RULES] = [self._by_all_rules(columns, at) for at in range(len(rows))]
        task = self._people.queue(batch, shown, columns) if for_people else None
        cases, predictions = list(shown.cases), list(shown.candidate)
        results: list[object] = [
            {
                "case": case,
                "prediction": predictions[at],
                "results": {name: self._kept(result, redactor) for name in columns if (result := columns[name][at])},
            }
            for at, case in enumerate(cases)
        ]
        return self._record(batch, cases, columns, task), results

    def _by_all_rules(self, columns: Mapping[str, Sequence[Result | None]], at: int) -> Result:
        scores = {name: result.score for name in self._metrics if (result := columns[name][at])}
        if failed := [name for name, score in scores.items() if score == self._metrics[name].policy.worst]:
            return Result(0.0, detail=", ".join(failed))
        return Result(unknown=Unknown.MISSING_VALUE) if not scores or None in scores.values() else PASSED

    def _record(
        self, batch: Batch, cases: Sequence[Case], columns: Mapping[str, Sequence[Result | None]], task: str | None
    ) -> Day:
        slices = defaultdict(list)
        for at, case in enumerate(cases):
            for name in slices_of(case, self._suite.slice_columns):
                slices[name].append(at)
        return Day(
            day=batch.day,
            traffic=batch.rows,
            ids=[case.id for case in cases],
            groups=[digest(case.extra.get("user") or case.group)[-12:] for case in cases],
            chances=[case.sampling_probability or 1.0 for case in cases],
            slices=dict(slices),
            metrics={name: _scores(self._metrics.get(name), results) for name, results in columns.items()},
            task=task,
        )

    def _kept(self, result: Result, redactor: Redactor) -> Result:
        """Redact a result, since a rule's finding may quote the answer that it saw."""
        return result.because(edited(result.why, redactor.text)) if self._settings.redact else result

    def _inputs(self, rows: Sequence[Row], entries: Sequence[LogEntry]) -> Inputs:
        cases, predictions = zip(*map(self._scorer.read, rows, entries), strict=True)
        return Inputs.of(cases, predictions, evidence=self._scorer.evidence)


def _scores(metric: Metric | None, results: Sequence[Result | None]) -> DayScores:
    found = {at: result.score for at, result in enumerate(results) if result}
    return DayScores(metric_version(metric) if metric else "", list(found), list(found.values()))
