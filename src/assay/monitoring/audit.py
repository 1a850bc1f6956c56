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
from assay.errors import InputError
from assay.files.inputs import Inputs, read_evidence
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.tables import Row
from assay.manifest import digest
from assay.monitoring.human_sample import HumanSample
from assay.monitoring.records import ALL_RULES, Day, Scores, slices_of
from assay.monitoring.settings import Settings, watched_metrics
from assay.monitoring.traffic import Batch
from assay.pipeline.calls import Caller
from assay.pipeline.dataset import applicable
from assay.pipeline.derived import apply_derived
from assay.pipeline.scoring import Scoring
from assay.pipeline.workers import Progress, run_async
from assay.records.results import PASSED, Result, Unknown
from assay.records.rows import Case, Prediction
from assay.runs.qualification import current_rounds
from assay.store import Store
from assay.suite import Metric, Suite
from assay.targets import TargetSpec


def metric_version(metric: Metric) -> str:
    return digest([metric.digest, metric.judge and metric.judge.identity()])


class Auditor:
    def __init__(self, suite: Suite, settings: Settings, store: Store, progress: Progress) -> None:
        self._suite, self._settings, self._progress = suite, settings, progress
        self._metrics, self._caller = watched_metrics(suite, settings), Caller(store)
        self._judged = {name: metric.judge for name, metric in self._metrics.items() if metric.judge}
        self._evidence = read_evidence(suite.table(suite.spec.evidence)) if suite.spec.evidence else {}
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
        scoring = Scoring(self._metrics, raw, applicable(self._metrics, raw.cases), self._progress)
        scoring.apply_rules()
        if self._judged:
            scoring.inputs = shown
            run_async(self._judge(scoring))
            scoring.inputs = raw
        served = self._suite.targets.get("candidate", TargetSpec())
        apply_derived(replace(self._suite, metrics=self._metrics, targets={"candidate": served}), scoring)
        return {name: column.candidate for name, column in scoring.columns.items()}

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
        # A sampled turn comes without the rest of its conversation, so it stands alone.
        own = frozenset(PREDICTION.fields) - {"id", "input"} | {"turn"}
        as_case = RowReader(CASE, Table(entries[0].path, ignored=own))
        as_prediction = RowReader(PREDICTION, Table(entries[0].path, ignored=frozenset(CASE.fields)))
        cases: list[Case] = []
        predictions: list[Prediction] = []
        for row, entry in zip(rows, entries, strict=True):
            try:
                cases.append(as_case.read(row))
                predictions.append(as_prediction.read(row))
            except InputError as error:
                raise InputError(error.problem, entry.path, entry.line) from None
        return Inputs.write(folder, cases, predictions, evidence=self._evidence)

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
