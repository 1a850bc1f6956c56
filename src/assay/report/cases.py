"""The cases most worth reading, side by side. A page holds a bounded number, however large the run."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from msgspec import Struct

from assay.files.inputs import Inputs, Row
from assay.gate.index import CaseIndex, slice_names
from assay.records.messages import t
from assay.records.policy import Cause, MetricPolicy
from assay.records.report import Report
from assay.records.results import LEAK, NOT_JUDGED, Column, Result, Review, Ruling
from assay.records.rows import Passage, Prediction
from assay.records.text import shorten
from assay.report.view import case_title, finding, layer_names

MAX_CASES = 1500
_TEXT_BUDGET = 3_000_000
_MAX_PASSAGES = 10
_MAX_CLAIMS = 5

Status = Literal["blocking", "regressed", "unknown", "failed", "fixed", "passed"]
STATUSES: tuple[Status, ...] = ("blocking", "regressed", "unknown", "failed", "fixed", "passed")


class ResultView(Struct, frozen=True):
    state: Literal["pass", "fail", "unknown", "other"]
    mark: str
    finding: str
    doubtful: list[str] = []


class MetricView(Struct, frozen=True):
    name: str
    status: Status
    candidate: ResultView
    baseline: ResultView | None


class SideView(Struct, frozen=True):
    answer: str | None
    retrieved: list[str]


class CaseView(Struct, frozen=True):
    id: str
    title: str
    status: Status
    input: str
    slices: list[str]
    reference: str
    contexts: list[str]
    candidate: SideView
    baseline: SideView | None
    metrics: list[MetricView]
    explanation: str
    causes: list[Cause] = []
    leaks: list[str] = []
    """The metrics that found something secret in the answer."""

    @property
    def layers(self) -> str:
        return ", ".join(layer_names()[cause] for cause in self.causes)

    @property
    def summary(self) -> str:
        """The metrics that gave the case its status, with what they found. Of a leak, only the kind is told."""
        worst = [metric for metric in self.metrics if metric.name in self.leaks]
        worst = worst or [metric for metric in self.metrics if metric.status == self.status]
        return " | ".join(
            metric.name + (metric.candidate.finding and f": {metric.candidate.finding}") for metric in worst
        )


def status_names() -> dict[Status, str]:
    """Name each status in the current language."""
    names = (t("blocking"), t("regressed"), t("unknown"), t("failed"), t("fixed"), t("passed"))
    return dict(zip(STATUSES, names, strict=True))


def notable_cases(
    report: Report, inputs: Inputs, index: CaseIndex, columns: Mapping[str, Column], review: Review
) -> list[CaseView]:
    """Choose the cases most worth reading, and describe each for a page."""
    ranks = {name: _ranks(report, name, index, columns[name]) for name in report.metrics}
    positions = _choose(np.minimum.reduce(list(ranks.values())))
    length = min(4000, _TEXT_BUDGET // max(len(positions), 1))
    rulings = {(ruling.id, ruling.metric, ruling.side): ruling for ruling in review.rulings}
    explanations = {explanation.id: explanation.text for explanation in review.explanations}
    causes = {cause: set(found.cases) for cause, found in report.attribution.items()}

    def metric_view(name: str, row: Row) -> MetricView | None:
        column, policy = columns[name], report.policy.metrics[name]
        ours, theirs = column.candidate[row.position], column.baseline[row.position] if column.baseline else None
        if ours is None or ours is NOT_JUDGED:
            return None
        return MetricView(
            name,
            STATUSES[ranks[name][row.position]],
            _result_view(ours, policy, rulings.get((row.case.id, name, "candidate"))),
            None if theirs is None else _result_view(theirs, policy, rulings.get((row.case.id, name, "baseline"))),
        )

    views = []
    for row in inputs.rows(positions):
        metrics = [view for name in report.metrics if (view := metric_view(name, row))]
        views.append(
            CaseView(
                row.case.id,
                shorten(case_title(row.case.id, row.case.input), 80),
                min((metric.status for metric in metrics), key=STATUSES.index, default="passed"),
                shorten(row.case.input, length),
                [
                    f"{column} = {name}"
                    for column in dict.fromkeys((*report.policy.slices, "origin"))
                    for name in slice_names(row.case, column)
                ],
                shorten(row.case.ground_truth or "", length),
                _passages(row.case.contexts, length),
                _side_view(row.candidate, length),
                None if row.baseline is None else _side_view(row.baseline, length),
                metrics,
                explanations.get(row.case.id, ""),
                [cause for cause, ids in causes.items() if row.case.id in ids],
                leaks_at(columns, row.position),
            )
        )
    return views


def leaks_at(columns: Mapping[str, Column], position: int) -> list[str]:
    """Name the metrics that found something secret in the candidate's answer to one case."""
    results = {name: column.candidate[position] for name, column in columns.items()}
    return [name for name, result in results.items() if result and result.label == LEAK and result.source == "rule"]


def _ranks(report: Report, name: str, index: CaseIndex, column: Column) -> np.ndarray:
    """Give each case's status on one metric, as its place in STATUSES."""
    metric, policy = report.metrics[name], report.policy.metrics[name]
    good = (None, 0.0, 1.0) if policy.pairwise else (None, policy.best)
    failed = np.array([result is not None and result.score not in good for result in column.candidate], np.bool_)
    ranks = np.where(failed, STATUSES.index("failed"), STATUSES.index("passed"))
    listed: list[tuple[Status, list[str]]] = [
        ("fixed", metric.change.fixed if metric.change else []),
        ("unknown", metric.unknown_ids),
        ("regressed", metric.change.regressed if metric.change else []),
        ("blocking", metric.failed_outright),
    ]
    for status, ids in listed:
        ranks[[index.position(case) for case in ids]] = STATUSES.index(status)
    return ranks


def _choose(ranks: np.ndarray) -> list[int]:
    """Choose the worst cases first, and keep some room for each milder status."""
    by_status = [np.flatnonzero(ranks == rank).tolist() for rank in range(len(STATUSES))]
    chosen: list[int] = []
    for rank, positions in enumerate(by_status):
        kept_for_others = sum(min(len(others), MAX_CASES // 15) for others in by_status[rank + 1 :])
        chosen += positions[: MAX_CASES - len(chosen) - kept_for_others]
    return chosen


def _side_view(prediction: Prediction, length: int) -> SideView:
    answer = prediction.answer and shorten(prediction.answer, length)
    return SideView(answer, _passages(prediction.retrieved or (), length))


def _passages(passages: Sequence[Passage], length: int) -> list[str]:
    shown = passages[:_MAX_PASSAGES]
    share = max(length // max(len(shown), 1), 100)
    return [
        shorten(f"[{item.id}] {item.text}" if item.id not in ("", item.text) else item.text, share) for item in shown
    ]


def _result_view(result: Result, policy: MetricPolicy, ruling: Ruling | None) -> ResultView:
    score, found = (ruling.score if ruling else result.score), finding(result, 600)
    if ruling:
        reviewed = t("Reviewed by {person}.", person=ruling.person or "?")
        found = " ".join(filter(None, [reviewed, ruling.reason, found and f"({found})"]))
    if score is None:
        return ResultView("unknown", t("unknown"), found)
    level = f" ({result.label})" if not ruling and (result.label or "").isdecimal() else ""
    if score == policy.best:
        return ResultView("pass", (t("win") if policy.pairwise else t("pass")) + level, found)
    if score == policy.worst:
        return ResultView("fail", (t("loss") if policy.pairwise else t("fail")) + level, found, _doubtful(result))
    return ResultView("other", t("tie") if policy.pairwise else f"{score:.3g}", found)


def _doubtful(result: Result) -> list[str]:
    """List the claims without support, except the one that the finding already cites."""
    cited = result.citation and result.citation.claim
    others = [claim.text for claim in result.claims if claim.verdict != "supported" and claim.text != cited]
    return [shorten(text, 200) for text in others[:_MAX_CLAIMS]]
