"""The whole suite's verdict."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from msgspec import structs

from assay.gate.index import CaseIndex
from assay.gate.metric import MetricGate, worst_verdict
from assay.gate.scores import Scores, collect_scores
from assay.gate.stats.looks import EVERYTHING, LOOKS
from assay.records.policy import Policy
from assay.records.qualification import Qualification
from assay.records.report import MetricReport, Verdict
from assay.records.results import Column, Review


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    metrics: dict[str, MetricReport]

    def settles(self, policy: Policy) -> bool:
        """Say whether the verdict is settled, so that judging more cases is pointless."""
        judged = (report for name, report in self.metrics.items() if policy.metrics[name].may_stop_early)
        verdicts = {report.verdict for report in judged} - {None}
        return self.verdict == "BLOCK" or verdicts == {"PASS"}


def decide(
    policy: Policy,
    index: CaseIndex,
    scores: Mapping[str, Scores],
    judges: Mapping[str, Qualification] | None = None,
    look: int | None = None,
    explained: Collection[str] = (),
    advise: bool = True,
) -> Decision:
    """Decide every metric and the suite's verdict from arrays of scores.

    A judge that is not in `judges` is unverified. `look` numbers a planned look from 1; None means a single look.
    A PASS needs each threshold at the full level (Berger 1982). Any can block, so for that they share it (Bonferroni).
    """
    planned = EVERYTHING if look is None else LOOKS[look - 1]
    used = _judges_by_metric(policy, judges or {})
    gates = {name: MetricGate(name, policy, scores[name], index, used[name], planned) for name in policy.metrics}
    count = sum(gate.count_thresholds() for gate in gates.values())
    metrics = {name: gate.report(count, advise) for name, gate in gates.items()}
    if policy.explain_regressions:
        metrics = {name: _demand_explanations(report, explained) for name, report in metrics.items()}
    has_floor = any(metric.absolute for metric in policy.metrics.values())
    verdict = worst_verdict([*(report.verdict for report in metrics.values()), "PASS" if has_floor else "REVIEW"])
    return Decision(verdict, metrics)


def _judges_by_metric(policy: Policy, judges: Mapping[str, Qualification]) -> dict[str, Qualification]:
    return {name: judges.get(metric.judge or "", Qualification()) for name, metric in policy.metrics.items()}


def _demand_explanations(report: MetricReport, explained: Collection[str]) -> MetricReport:
    regressed = report.change.regressed if report.change and report.verdict else []
    if unexplained := [case for case in regressed if case not in explained]:
        return structs.replace(report, unexplained=unexplained, verdict=worst_verdict([report.verdict, "REVIEW"]))
    return report


def decide_results(
    policy: Policy,
    index: CaseIndex,
    columns: Mapping[str, Column],
    judges: Mapping[str, Qualification],
    review: Review,
    look: int | None = None,
) -> Decision:
    """Decide the verdict from a run's results and people's review of them."""
    scores = {}
    for name, judge in _judges_by_metric(policy, judges).items():
        rulings = (ruling for ruling in review.rulings if ruling.metric == name)
        scores[name] = collect_scores(columns[name], rulings, policy.metrics[name], index, judge)
    return decide(policy, index, scores, judges, look, {explanation.id for explanation in review.explanations})
