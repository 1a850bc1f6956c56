"""One day's sample through the scoring pipeline."""

import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from assay.datasets.logs import Entry
from assay.datasets.redaction import Redactor
from assay.datasets.sampling import as_cases
from assay.files.inputs import Inputs, read_evidence
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.tables import Row
from assay.monitoring.human_sample import HumanSample
from assay.monitoring.records import ALL_RULES, Day, Scores, slices_of
from assay.monitoring.settings import Settings, watched_metrics
from assay.monitoring.traffic import Batch
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.results import PASSED, Result, Unknown
from assay.records.rows import Case, Prediction
from assay.runs.inputs.dataset import applicable
from assay.runs.qualification import current_rounds
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.derived import apply_derived
from assay.runs.scoring.score import Scoring
from assay.runs.scoring.workers import Progress, run_async
from assay.store import Store
from assay.suite import Metric, Suite
from assay.targets import TargetSpec


def metric_version(metric: Metric) -> str:
    return digest([metric.digest, metric.judge and metric.judge.identity()])


class LogScorer:
    """Scores rows of a log as a run scores its cases. Judges, if any, come between `start` and `finish`."""

    def __init__(self, suite: Suite, metrics: dict[str, Metric], progress: Progress) -> None:
        served = suite.targets.get("candidate", TargetSpec())
        self._suite, self._progress = replace(suite, metrics=metrics, targets={"candidate": served}), progress
        self.evidence = read_evidence(suite.table(suite.spec.evidence)) if suite.spec.evidence else {}
        # A logged turn comes without the rest of its conversation, so it stands alone.
        own = frozenset(PREDICTION.fields) - {"id", "input"} | {"turn"}
        self._as_case = RowReader(CASE, Table(suite.folder, ignored=own))
        self._as_prediction = RowReader(PREDICTION, Table(suite.folder, ignored=frozenset(CASE.fields)))

    def read(self, row: Row, entry: Entry) -> tuple[Case, Prediction]:
        """Split a row into its case and its prediction. An error names the entry's file and line."""
        try:
            return self._as_case.read(row), self._as_prediction.read(row)
        except InputError as error:
            raise InputError(error.problem, entry.path, entry.line) from None

    def start(self, inputs: Inputs) -> Scoring:
        """Apply the rules."""
        metrics = self._suite.metrics
        scoring = Scoring(metrics, inputs, applicable(metrics, inputs.cases), self._progress)
        scoring.apply_rules()
        return scoring

    def finish(self, scoring: Scoring) -> dict[str, list[Result | None]]:
        """Apply the checks that run last, and return each metric's results."""
        apply_derived(self._suite, scoring)
        return {name: column.candidate for name, column in scoring.columns.items()}


class Auditor:
    def __init__(self, suite: Suite, settings: Settings, store: Store, progress: Progress) -> None:
        self._suite, self._settings = suite, settings
        self._metrics, self._caller = watched_metrics(suite, settings), Caller(store)
        self._judged = {name: metric.judge for name, metric in self._metrics.items() if metric.judge}
        self._scorer = LogScorer(suite, self._metrics, progress)
        self._people = HumanSample(suite.name, self._metrics, settings, store)

    def audit(self, batch: Batch, for_people: bool) -> tuple[Day, list[object]]:
        """The batch's record, and its raw results. Rules see rows as they came; judges and people see them redacted."""
        rows, entries = as_cases(batch.drawn), [entry for entry, _ in batch.drawn]
        redactor = Redactor(self._settings.patterns)
        with tempfile.TemporaryDirectory() as raw_folder, tempfile.TemporaryDirectory() as shown_folder:
            raw = shown = self._inputs(Path(raw_folder), rows, entries)
            if self._settings.redact:
                shown = self._inputs(Path(shown_folder), list(map(redactor.row, rows)), entries)
            columns = self._score(raw, shown)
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

    def _score(self, raw: Inputs, shown: Inputs) -> dict[str, list[Result | None]]:
        scoring = self._scorer.start(raw)
        if self._judged:
            scoring.inputs = shown
            run_async(self._judge(scoring))
            scoring.inputs = raw
        return self._scorer.finish(scoring)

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
        """A rule's finding may quote the answer that it saw."""
        return structs.replace(result, detail=redactor.text(result.detail)) if self._settings.redact else result

    def _inputs(self, folder: Path, rows: Sequence[Row], entries: Sequence[Entry]) -> Inputs:
        cases, predictions = zip(*map(self._scorer.read, rows, entries), strict=True)
        return Inputs.write(folder, cases, predictions, evidence=self._scorer.evidence)

    async def _judge(self, scoring: Scoring) -> None:
        scoring.rounds = current_rounds(self._suite)
        try:
            for judge in self._judged.values():
                for provider in judge.providers:
                    provider.prepare()
            await scoring.judge(self._caller, self._suite.spec.concurrency)
        finally:
            await scoring.close()


def _scores(metric: Metric | None, results: Sequence[Result | None]) -> Scores:
    found = {at: result.score for at, result in enumerate(results) if result}
    return Scores(metric_version(metric) if metric else "", list(found), list(found.values()))
