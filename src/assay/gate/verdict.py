"""The verdict of a whole suite, from the verdicts of its metrics."""

from collections.abc import Callable, Collection, Mapping

from msgspec import Struct, structs

from assay.gate.index import CaseIndex
from assay.gate.metric import MetricGate, count_thresholds, worst_verdict
from assay.gate.scores import Scores, collect_scores
from assay.gate.standing_in import without_unread_baseline
from assay.gate.stats.looks import EVERYTHING, LOOKS, Look
from assay.records.policy import Policy, Qualification
from assay.records.report import MetricReport, Verdict
from assay.records.results import Column, Review


class Decision(Struct, frozen=True):
    verdict: Verdict
    metrics: dict[str, MetricReport]

    def settles(self, policy: Policy) -> bool:
        """Say whether the verdict is settled, so that judging more cases is pointless."""
        judged = (report for name, report in self.metrics.items() if policy.metrics[name].may_stop_early)
        verdicts = {report.verdict for report in judged} - {None}
        return self.verdict == "BLOCK" or verdicts == {"PASS"}

    def on_chosen_cases(self) -> "Decision":
        """Set the thresholds aside, since a rate on chosen cases says nothing about the rate on all of them."""
        metrics = {name: _without_thresholds(report) for name, report in self.metrics.items()}
        return Decision(worst_verdict([*(report.verdict for report in metrics.values()), "REVIEW"]), metrics)


def _without_thresholds(report: MetricReport) -> MetricReport:
    if not (report.thresholds or any(part.thresholds for part in report.slices)):
        return report
    slices = [structs.replace(part, thresholds=[], verdict=None) for part in report.slices]
    verdict: Verdict | None = "BLOCK" if report.failed_outright else "REVIEW" if report.unresolved else None
    return structs.replace(report, thresholds=[], slices=slices, verdict=verdict)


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
    return _decide_each(policy, index, scores.__getitem__, judges or {}, look, explained, advise)


def planned_look(look: int | None) -> Look:
    """Return the planned look of this number, or the single look at everything."""
    return EVERYTHING if look is None else LOOKS[look - 1]


def _decide_each(
    policy: Policy,
    index: CaseIndex,
    scores_of: Callable[[str], Scores],
    judges: Mapping[str, Qualification],
    look: int | None,
    explained: Collection[str],
    advise: bool,
) -> Decision:
    """Decide one metric at a time, so that a large run never holds two metrics' arrays."""
    count = count_thresholds(policy, index, scores_of)
    metrics = {
        name: MetricGate(name, policy, scores_of(name), index, judge, planned_look(look)).report(count, advise)
        for name, judge in judges_by_metric(policy, judges).items()
    }
    if policy.explain_regressions:
        metrics = {name: _demand_explanations(report, explained) for name, report in metrics.items()}
    has_floor = any(metric.absolute for metric in policy.metrics.values())
    verdict = worst_verdict([*(report.verdict for report in metrics.values()), "PASS" if has_floor else "REVIEW"])
    return Decision(verdict, metrics)


def judges_by_metric(policy: Policy, judges: Mapping[str, Qualification]) -> dict[str, Qualification]:
    """Return the standing of each metric's judge. A judge that is not listed is unverified."""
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
    scores_of = score_collector(policy, index, columns, judges, review)
    return _decide_each(policy, index, scores_of, judges, look, {each.id for each in review.explanations}, True)


def score_collector(
    policy: Policy, index: CaseIndex, columns: Mapping[str, Column], judges: Mapping[str, Qualification], review: Review
) -> Callable[[str], Scores]:
    """Return a function that collects one metric's scores, with people's rulings applied."""
    used = judges_by_metric(policy, judges)

    def scores_of(name: str) -> Scores:
        rulings = (ruling for ruling in review.rulings if ruling.metric == name)
        metric, judge = policy.metrics[name], used[name]
        return without_unread_baseline(
            collect_scores(columns[name], rulings, metric, index, judge), metric, policy, judge
        )

    return scores_of
