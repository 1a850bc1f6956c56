"""Scoring gold rows or sentinels with one judge, exactly as a run would."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from assay.files.inputs import Inputs
from assay.judges import Judge, open_judge
from assay.labels.calibration.gold import Gold, GoldItem
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.policy import MetricPolicy
from assay.records.results import NOT_JUDGED, Result, Unknown
from assay.runs.qualification import current_round
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.score import prepare_judges, score
from assay.runs.scoring.workers import Progress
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
        """Set up a judge in its current round of certification."""
        return cls(suite, name, caller, current_round(suite, name), progress)

    def rival(self, name: str) -> "Bench":
        """Set up another judge of the suite, to compare with this one."""
        if self.suite.judge(name).pairwise != self.judge.pairwise:
            raise InputError(t("A pointwise judge cannot be compared with a pairwise one."))
        return Bench.of(self.suite, name, self.caller, self.progress)

    @property
    def judge(self) -> Judge:
        return self.suite.judge(self.name)

    def afresh(self, round: int) -> "Bench":
        """Move to another round, in which no earlier reply is reused."""
        return replace(self, round=round)

    def judged(self, rows: Sequence[Gold]) -> Judged:
        """Pair each gold row with the judge's result."""
        return list(zip(rows, self.results([row.item for row in rows]), strict=True))

    def results(self, items: Sequence[GoldItem]) -> list[Result]:
        """Judge these items. A pair is judged in both orders, whatever the suite says."""
        judge = self.judge
        if judge.spec.orders != "both":
            judge = open_judge(structs.replace(judge.spec, orders="both"), judge.rubric, self.suite.folder)
        policy = MetricPolicy(range=(-1.0 if judge.pairwise else 0.0, 1.0), judge=self.name, pairwise=judge.pairwise)
        others = [item.other for item in items if item.other] if judge.pairwise else None
        inputs = Inputs.of((item.case for item in items), (item.answer for item in items), others)
        alone = replace(
            self.suite, judges={self.name: judge}, metrics={self.name: Metric(self.name, policy, judge=judge)}
        )
        prepare_judges(alone)
        columns = score(alone, inputs, self.caller, rounds={self.name: self.round}, progress=self.progress)
        return [result or NOT_JUDGED for result in columns[self.name].candidate]


def vote_of(result: Result, average_orders: bool = True) -> float | None:
    """Return a result's score, or the mean of the two orders where they disagree."""
    return result.raw if average_orders and result.unknown is Unknown.ORDER_DISAGREEMENT else result.score


def label_of(result: Result, pairwise: bool) -> str | None:
    """Put the judge's verdict in the words of gold labels."""
    if result.score is None:
        return None
    if pairwise:
        return "a" if result.score > 0 else "b" if result.score < 0 else "tie"
    return result.label if (result.label or "").isdecimal() else "pass" if result.score else "fail"
