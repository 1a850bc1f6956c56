"""Scoring gold rows with one judge, exactly as a run would, and computing a certificate's figures from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np
from msgspec import structs

from assay.files.inputs import Inputs
from assay.gate.stats import agreement as statistics
from assay.gate.stats.rates import complement, histogram, mean_with_unknowns, rate_of
from assay.judges import Judge, open_judge
from assay.judges.certificates.model import Effect, Measures
from assay.labels.calibration.agreement import Agreement, agreement_of
from assay.labels.calibration.gold import Gold, GoldItem, label_score
from assay.labels.calibration.results import ErrorOverlap, JudgeComparison
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.policy import MetricPolicy
from assay.records.report import Estimate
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


def check_material(rows: Judged, path: Path | None = None) -> None:
    """Refuse gold rows if every one lacks something that the rubric needs."""
    if all(result.unknown is Unknown.MISSING_EVIDENCE for _, result in rows):
        if rows[0][1].detail:
            raise InputError(t("No row has what this rubric needs. {cause}", cause=rows[0][1].why), path)
        raise InputError(t("No row has what this rubric needs: evidence in 'contexts', or a 'ground_truth'."), path)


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


TOLERANCE = 0.10
_FIRST_PICKED = {"first": 1.0, "tie": 0.5, "second": 0.0}


def measure(rows: Judged, pairwise: bool, average_orders: bool) -> Measures:
    """Count, by group, how often the judge answered and how it voted on each class of gold label."""
    votes = [(gold, vote_of(result, average_orders)) for gold, result in rows]
    answered = histogram((gold.item.case.group, float(vote is not None), gold.weight) for gold, vote in votes)
    known = [(gold, (gold.item.case.group, vote, gold.weight)) for gold, vote in votes if vote is not None]
    if pairwise:
        for_better = ((group, vote * gold.score, weight) for gold, (group, vote, weight) in known if gold.score)
        return Measures(answered, histogram(for_better))
    return Measures(
        answered,
        histogram(row for gold, row in known if gold.score),
        histogram(row for gold, row in known if not gold.score),
        histogram(row for gold, row in known if gold.severe),
    )


def effect(
    name: str, estimate: Estimate, cases: int, tolerance: float | None = TOLERANCE, either_way: bool = True
) -> Effect:
    """Name an estimate as the effect of an experiment, with its tolerance."""
    return Effect(**structs.asdict(estimate), name=name, cases=cases, tolerance=tolerance, either_way=either_way)


def first_picks(result: Result) -> list[float]:
    """Return, for each order that got a verdict, 1 if the first answer won, 0 if the second, and 0.5 for a tie."""
    return [_FIRST_PICKED[label] for label in (result.label or "").split("/") if label in _FIRST_PICKED]


def position_bias(rows: Sequence[tuple[str, Result]]) -> Effect:
    """Measure how far picks of the first answer lie from half, given each group and its result in both orders."""
    picks = [(group, first_picks(result)) for group, result in rows]
    leans = [(group, (sum(both) - 1) / 2) for group, both in picks if len(both) == 2]
    return effect("position", mean_with_unknowns(leans, (-0.5, 0.5)), len(leans))


def judge_agreement(rows: Judged, judge: Judge) -> Agreement:
    """Measure the agreement between the gold labels and the judge's. Error rates are weighted as in a certificate."""
    said = [(gold.label, label_of(result, judge.pairwise)) for gold, result in rows]
    on_levels = all(label is None or label.isdecimal() for pair in said for label in pair)
    if not on_levels and not judge.pairwise:
        said = [(_pass_word(gold, judge), _pass_word(label, judge)) for gold, label in said]
    found = agreement_of(
        {"gold": [gold for gold, _ in said], "judge": [label for _, label in said]},
        [gold.item.case.group for gold, _ in rows],
        pass_at=judge.rubric.pass_at if on_levels else None,
        severe=[gold.severe for gold, _ in rows],
        probabilities=[result.raw for _, result in rows] if judge.gives_probability else None,
    )
    measures = measure(rows, judge.pairwise, average_orders=False)
    rates = {"coverage": rate_of(measures.answered).estimate()}
    if not judge.pairwise:
        rates["failure_recall"] = complement(rate_of(measures.bad).estimate())
        rates["false_alarms"] = complement(rate_of(measures.good).estimate())
        rates["severe_miss"] = rate_of(measures.severe).estimate()
    shares = ((name, getattr(found, name), structs.asdict(rate)) for name, rate in rates.items())
    return structs.replace(found, **{name: structs.replace(share, **rate) for name, share, rate in shares if share})


def _pass_word(label: str | None, judge: Judge) -> str | None:
    return label and ("pass" if label_score(label, judge) else "fail")


def people_agreement(rows: Sequence[Gold], judge: Judge, decisive: bool = False) -> Agreement | None:
    """Measure the agreement of each row's first two labellers; with `decisive`, on pass or fail and not levels."""
    given = [(gold, [label for _, label in gold.people if label]) for gold in rows]
    double = [(gold, labels) for gold, labels in given if len(labels) >= 2]
    if not double:
        return None
    plain = decisive and not judge.pairwise
    first, second = ([_pass_word(labels[k], judge) if plain else labels[k] for _, labels in double] for k in (0, 1))
    found = agreement_of({"1": first, "2": second}, [gold.item.case.group for gold, _ in double])
    return structs.replace(found, failure_recall=None, false_alarms=None)


def compare(rows: Judged, other: str, others: Judged) -> JudgeComparison:
    """Compare two judges' results on the same labels, row by row."""
    gains = [
        (gold.item.case, (ours.score == gold.score) - (theirs.score == gold.score))
        for (gold, ours), (_, theirs) in zip(rows, others, strict=True)
    ]
    return JudgeComparison(
        other,
        mean_with_unknowns(((case.group, gain) for case, gain in gains), (-1, 1)),
        [case.id for case, gain in gains if gain > 0],
        [case.id for case, gain in gains if gain < 0],
    )


def error_overlaps(rows: Judged, judge: Judge) -> list[ErrorOverlap]:
    """Measure how often each two members of a panel err together."""
    names = [provider.spec.name or provider.spec.python or str(k + 1) for k, provider in enumerate(judge.providers)]
    overlaps = []
    for pair in combinations(range(len(names)), 2) if judge.spec.panel else ():
        table = np.zeros((2, 2))
        for gold, result in rows:
            if result.votes and None not in (votes := [result.votes[member] for member in pair]):
                table[int(votes[0] != gold.score), int(votes[1] != gold.score)] += 1
        expected, phi = table[1].sum() * table[:, 1].sum() / max(table.sum(), 1), float(statistics.correlation(table))
        members = names[pair[0]], names[pair[1]]
        overlaps.append(ErrorOverlap(members, int(table[1, 1]), float(expected), None if np.isnan(phi) else phi))
    return overlaps
