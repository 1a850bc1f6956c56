"""Rules on every case, then judges on what the rules left open."""

from collections.abc import Mapping
from itertools import compress

import numpy as np
from msgspec import structs

from assay.checks.apply import for_judge, unusable
from assay.files.inputs import Batch, Inputs, Row
from assay.gate.stats.bounds import Mask
from assay.judges import Ask, Judge
from assay.records.messages import t
from assay.records.results import NOT_JUDGED, Column, Result, Side
from assay.records.rows import Prediction
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.cluster import Cluster
from assay.runs.scoring.rules import RuleRunner
from assay.runs.scoring.workers import Progress, for_each, no_progress
from assay.suite import Metric

_IDENTICAL_PAIR = Result(0.0, source="identical")


class Scoring:
    def __init__(
        self,
        metrics: Mapping[str, Metric],
        inputs: Inputs,
        applies: Mapping[str, Mask],
        progress: Progress = no_progress,
    ) -> None:
        self.metrics, self.inputs, self._applies, self._progress = metrics, inputs, applies, progress
        self.columns = {name: self._blank(name, metric) for name, metric in metrics.items()}
        self.rounds: dict[str, int] = {}
        """By judge. Replies stored in one round of certification are not used in the next."""
        self._waiting = {name: applies[name].copy() for name, metric in metrics.items() if metric.judge}

    def _blank(self, name: str, metric: Metric) -> Column:
        blank = [NOT_JUDGED if applies else None for applies in self._applies[name].tolist()]
        return Column(blank, None if self.inputs.baseline is None or metric.policy.pairwise else blank.copy())

    def _results(self, name: str, side: Side) -> list[Result | None]:
        results: list[Result | None] = getattr(self.columns[name], side)
        return results

    def apply_rules(self, cluster: Cluster | None = None) -> None:
        rules = [RuleRunner(metric, cluster) for metric in self.metrics.values() if metric.check]
        for batch in self.inputs.batches() if rules else ():
            for runner in rules:
                self._apply_rule(runner, batch, "candidate", batch.candidate)
                if batch.baseline is not None:
                    self._apply_rule(runner, batch, "baseline", batch.baseline)
            self._progress(t("Checking"), batch.positions[-1] + 1, len(self.inputs))

    def _apply_rule(self, runner: RuleRunner, batch: Batch, side: Side, predictions: list[Prediction]) -> None:
        metric = runner.metric
        results = self._results(metric.name, side)
        for position in batch.positions if metric.after else ():
            if results[position]:
                results[position] = self._settled_by_rules(metric, position, side) or NOT_JUDGED
        open_rows = [results[position] is NOT_JUDGED for position in batch.positions]
        cases, answers = list(compress(batch.cases, open_rows)), list(compress(predictions, open_rows))
        found = runner.score(cases, answers, rows_left=len(self.inputs) - batch.positions[0])
        for position, result in zip(compress(batch.positions, open_rows), found, strict=True):
            results[position] = result

    def _settled_by_rules(self, metric: Metric, position: int, side: Side) -> Result | None:
        """The result of an answer that failed, or is unknown on, a metric that this one comes `after`."""
        open_question = None
        for name in metric.after:
            earlier = self._results(name, side)[position]
            if earlier and earlier.score == self.metrics[name].policy.worst:
                return Result(metric.policy.worst, source="after", detail=t("failed {metric}", metric=name))
            if earlier and earlier.unknown:
                open_question = Result(unknown=earlier.unknown, source="after", detail=earlier.detail)
        return open_question

    async def judge(self, caller: Caller, concurrency: int, chosen: Mask | None = None) -> None:
        """Judge what is still waiting. `chosen` holds back other cases from the metrics that may stop early."""
        due = {
            name: waiting & chosen
            if chosen is not None and self.metrics[name].policy.may_stop_early
            else waiting.copy()
            for name, waiting in self._waiting.items()
        }
        judges = {name: judge for name in due if (judge := self.metrics[name].judge)}
        asks = {
            name: caller.asking_as([judge.identity(), self.rounds.get(self.metrics[name].policy.judge or "", 0)])
            for name, judge in judges.items()
        }
        positions = np.flatnonzero(np.logical_or.reduce(list(due.values()))).tolist()
        jobs = ((name, row) for row in self.inputs.rows(positions) for name in due if due[name][row.position])
        done, total, stage = 0, sum(int(mask.sum()) for mask in due.values()), t("Judging")

        async def job(item: tuple[str, Row]) -> None:
            nonlocal done
            name, row = item
            judge_row = self._judge_pair if judges[name].pairwise else self._judge_answers
            await judge_row(self.metrics[name], judges[name], row, asks[name])
            self._waiting[name][row.position] = False
            self._progress(stage, done := done + 1, total)

        await for_each(jobs, job, concurrency)

    async def close(self) -> None:
        for metric in self.metrics.values():
            for provider in metric.judge.providers if metric.judge else ():
                await provider.close()

    def _for_judge(self, metric: Metric, position: int, side: Side, prediction: Prediction) -> Prediction | Result:
        """What the judge should see, or the result if no judge is needed."""
        if settled := unusable(prediction) or self._settled_by_rules(metric, position, side):
            return settled
        shown = for_judge(prediction, metric.field)
        if isinstance(shown, Result) and not shown.unknown:
            return structs.replace(shown, score=metric.policy.worst)
        return shown

    async def _judge_answers(self, metric: Metric, judge: Judge, row: Row, ask: Ask) -> None:
        ours = self._for_judge(metric, row.position, "candidate", row.candidate)
        result = ours if isinstance(ours, Result) else await judge.score(row.case, ours, "candidate", ask)
        self._results(metric.name, "candidate")[row.position] = result
        if row.baseline is None:
            return
        theirs = self._for_judge(metric, row.position, "baseline", row.baseline)
        if isinstance(theirs, Result):
            result = theirs
        elif isinstance(ours, Prediction) and judge.sees_same(row.case, ours, theirs):
            result = structs.replace(result, source="identical", replies=())
        else:
            result = await judge.score(row.case, theirs, "baseline", ask)
        self._results(metric.name, "baseline")[row.position] = result

    async def _judge_pair(self, metric: Metric, judge: Judge, row: Row, ask: Ask) -> None:
        assert row.baseline
        ours = self._for_judge(metric, row.position, "candidate", row.candidate)
        theirs = self._for_judge(metric, row.position, "baseline", row.baseline)
        if isinstance(ours, Prediction) and isinstance(theirs, Prediction):
            same = judge.sees_same(row.case, ours, theirs)
            result = _IDENTICAL_PAIR if same else await judge.compare(row.case, ours, theirs, ask)
        else:
            settled = [side for side in (ours, theirs) if isinstance(side, Result)]
            outcome = float(isinstance(theirs, Result) - isinstance(ours, Result))
            result = next(
                (side for side in settled if side.unknown), Result(outcome, source="after", detail=settled[0].detail)
            )
        self._results(metric.name, "candidate")[row.position] = result
