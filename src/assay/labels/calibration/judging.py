"""Putting gold rows or sentinels through the one scoring pipeline."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from msgspec import structs

from assay.files.inputs import Inputs
from assay.judges import Judge, open_judge
from assay.labels.calibration.gold import Gold, Item
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.policy import MetricPolicy
from assay.records.results import NOT_JUDGED, Result, Unknown
from assay.runs.qualification import current_round
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.score import Scoring
from assay.runs.scoring.workers import Progress, run_async
from assay.suite import Metric, Suite

Judged = Sequence[tuple[Gold, Result]]


@dataclass(frozen=True)
class Bench:
    """One judge of a suite, ready to be tested."""

    suite: Suite
    name: str
    caller: Caller
    round: int
    progress: Progress

    @classmethod
    def of(cls, suite: Suite, name: str, caller: Caller, progress: Progress) -> "Bench":
        return cls(suite, name, caller, current_round(suite, name), progress)

    def rival(self, name: str) -> "Bench":
        """Another judge of the suite, to compare with this one."""
        if self.suite.judge(name).pairwise != self.judge.pairwise:
            raise InputError(t("A pointwise judge cannot be compared with a pairwise one."))
        return Bench.of(self.suite, name, self.caller, self.progress)

    @property
    def judge(self) -> Judge:
        return self.suite.judge(self.name)

    def afresh(self, round: int) -> "Bench":
        return replace(self, round=round)

    def judged(self, rows: Sequence[Gold]) -> Judged:
        return list(zip(rows, self.results([row.item for row in rows]), strict=True))

    def results(self, items: Sequence[Item]) -> list[Result]:
        judge = self.judge
        if judge.spec.orders != "both":
            judge = open_judge(structs.replace(judge.spec, orders="both"), judge.rubric, self.suite.folder)
        for provider in judge.providers:
            provider.prepare()
        policy = MetricPolicy(range=(-1.0 if judge.pairwise else 0.0, 1.0), judge=self.name, pairwise=judge.pairwise)
        others = [item.other for item in items if item.other] if judge.pairwise else None
        with tempfile.TemporaryDirectory() as folder:
            inputs = Inputs.write(Path(folder), (item.case for item in items), (item.answer for item in items), others)
            metrics, applies = (
                {self.name: Metric(self.name, policy, judge=judge)},
                {self.name: np.ones(len(items), np.bool_)},
            )
            scoring = Scoring(metrics, inputs, applies, self.progress)
            scoring.rounds = {self.name: self.round}
            run_async(self._judge_all(scoring))
        return [result or NOT_JUDGED for result in scoring.columns[self.name].candidate]

    async def _judge_all(self, scoring: Scoring) -> None:
        try:
            await scoring.judge(self.caller, self.suite.spec.concurrency)
        finally:
            await scoring.close()


def vote_of(result: Result, average_orders: bool = True) -> float | None:
    return result.raw if average_orders and result.unknown is Unknown.ORDER_DISAGREEMENT else result.score


def label_of(result: Result, pairwise: bool) -> str | None:
    """The judge's verdict in the words of gold labels."""
    if result.score is None:
        return None
    if pairwise:
        return "a" if result.score > 0 else "b" if result.score < 0 else "tie"
    return result.label if (result.label or "").isdecimal() else "pass" if result.score else "fail"
