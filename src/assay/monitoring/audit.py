"""One day's sample through the scoring pipeline, and its human sample into the labelling queue."""

import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from assay.datasets.logs import Entry
from assay.datasets.redaction import Redactor
from assay.datasets.sampling import as_cases
from assay.datasets.strata import Draw
from assay.errors import InputError
from assay.files.inputs import Inputs, read_evidence
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.tables import Row
from assay.manifest import digest
from assay.messages import t
from assay.monitoring.records import Audited, Day, Scores, slices_of
from assay.monitoring.settings import Settings, watched_metrics
from assay.pipeline.calls import Caller
from assay.pipeline.dataset import applicable
from assay.pipeline.derived import apply_derived
from assay.pipeline.scoring import Scoring
from assay.pipeline.workers import Progress, run_async
from assay.records.results import Result
from assay.records.rows import Case, Prediction
from assay.report.view import finding
from assay.review.records import Item, Question
from assay.review.tasks import create_task, find_task, task_outcomes
from assay.runs.qualification import current_round
from assay.store import Store
from assay.suite import Metric, Suite
from assay.targets import TargetSpec


def metric_version(metric: Metric) -> str:
    return digest([metric.digest, metric.judge and metric.judge.identity()])


def human_draw(passed: Sequence[bool], size: int, seed: str) -> Iterator[tuple[int, float]]:
    """Positions with their chances. Half are answers that the judge passed: only there can a miss be found."""
    strata = list(map(str, passed))
    draw = Draw(Counter(strata), max(size, 2), "equal", seed) if strata else None
    return ((at, chance) for at, stratum in enumerate(strata) if draw and (chance := draw.take(stratum)))


class Auditor:
    def __init__(self, suite: Suite, settings: Settings, store: Store, progress: Progress) -> None:
        self._suite, self._settings, self._store, self._progress = suite, settings, store, progress
        self._metrics, self.caller = watched_metrics(suite, settings), Caller(store)
        self._judged = {name: metric.judge for name, metric in self._metrics.items() if metric.judge}
        self._evidence = read_evidence(suite.table(suite.spec.evidence)) if suite.spec.evidence else {}

    def audit(
        self, day: str, drawn: Sequence[tuple[Entry, float]], traffic: int, for_people: bool
    ) -> tuple[Day, list[object]]:
        """The day's record, and its raw results. Rules see rows as they came; judges and people see them redacted."""
        rows, entries = as_cases(drawn), [entry for entry, _ in drawn]
        redactor = Redactor(self._settings.patterns)
        shown = [redactor.row(row) for row in rows] if self._settings.redact else rows
        with tempfile.TemporaryDirectory() as raw_folder, tempfile.TemporaryDirectory() as shown_folder:
            raw = self._inputs(Path(raw_folder), rows, entries)
            scoring = Scoring(self._metrics, raw, applicable(self._metrics, raw.cases), self._progress)
            scoring.apply_rules()
            scoring.inputs = inputs = self._inputs(Path(shown_folder), shown, entries)
            if self._judged:
                run_async(self._judge(scoring))
            scoring.inputs = raw
            served = self._suite.targets.get("candidate", TargetSpec())
            apply_derived(replace(self._suite, metrics=self._metrics, targets={"candidate": served}), scoring)
            columns = {name: column.candidate for name, column in scoring.columns.items()}
            task = self._queue(day, inputs, columns) if for_people and self._settings.human_sample else None
            cases, predictions = list(inputs.cases), list(inputs.candidate)
        slices = defaultdict(list)
        for at, case in enumerate(cases):
            for name in slices_of(case, self._suite.slice_columns):
                slices[name].append(at)
        record = Day(
            day,
            traffic,
            [case.id for case in cases],
            [digest(case.extra.get("user") or case.group)[-12:] for case in cases],
            [case.sampling_probability or 1.0 for case in cases],
            dict(slices),
            {name: _scores(self._metrics[name], results) for name, results in columns.items()},
            task,
        )
        results: list[object] = [
            {
                "case": case,
                "prediction": predictions[at],
                "results": {name: self._kept(result, redactor) for name in columns if (result := columns[name][at])},
            }
            for at, case in enumerate(cases)
        ]
        return record, results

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
        scoring.rounds = {name: current_round(self._suite, name) for name in self._suite.used_judges}
        try:
            for judge in self._judged.values():
                for provider in judge.providers:
                    provider.prepare()
            await scoring.judge(self.caller, self._suite.spec.concurrency)
        finally:
            await scoring.close()

    def _queue(self, day: str, inputs: Inputs, columns: Mapping[str, Sequence[Result | None]]) -> str | None:
        rows, items = list(inputs.rows(range(len(inputs)))), []
        for name in self._judged:
            answered = [
                (row, result)
                for row, result in zip(rows, columns[name], strict=True)
                if result and row.candidate.answer
            ]
            size = self._settings.human_sample // len(self._judged)
            for at, chance in human_draw([result.score == 1 for _, result in answered], size, f"{day} {name}"):
                row, result = answered[at]
                item = Item(
                    name,
                    row.case,
                    (row.candidate,),
                    sampling_probability=chance * (row.case.sampling_probability or 1),
                    judge_score=result.score if result.source == "judge" else None,
                    judge_finding=finding(result),
                )
                items.append(item)
        if not items:
            return None
        random.Random(day).shuffle(items)
        questions = {
            name: Question(judge.rubric, judge=self._metrics[name].policy.judge) for name, judge in self._judged.items()
        }
        suite, title = self._suite.name, t("Daily sample {day}", day=day)
        labellers, key = self._settings.labellers, f"monitor:{suite}:{day}"
        return create_task(self._store, title, suite, "monitor", questions, items, labellers=labellers, key=key).id


def _scores(metric: Metric, results: Sequence[Result | None]) -> Scores:
    found = {at: result.score for at, result in enumerate(results) if result}
    return Scores(metric_version(metric), list(found), list(found.values()))


def read_audits(store: Store, days: Sequence[Day], slice_columns: Sequence[str]) -> list[Audited]:
    return [
        Audited(
            day.day,
            outcome.item.metric,
            outcome.item.case.group,
            slices_of(outcome.item.case, slice_columns),
            outcome.item.sampling_probability or 1.0,
            outcome.item.judge_score,
            outcome.score,
            any(label.grounds.severity == "severe" for label in outcome.consensus.deciding),
            len(outcome.consensus.votes) + bool(outcome.consensus.arbitration),
            outcome.consensus.label is not None,
        )
        for day in days
        if day.task
        for outcome in task_outcomes(store, find_task(store, day.task))
    ]
