"""The one view of a case, which the report, the app and the terminal all show."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan
from typing import Any, Literal

from msgspec import Struct

from assay.checks.tool_calls import read_calls, split_outcome
from assay.checks.values import as_text, canonical
from assay.files.inputs import Row
from assay.gate.index import slice_names
from assay.records.conversations import SIMULATED, conversation_in
from assay.records.messages import t
from assay.records.policy import Cause, MetricPolicy
from assay.records.report import Report
from assay.records.results import LEAK, NOT_JUDGED, PASSED, Column, Result, Ruling, Side, Unknown
from assay.records.rows import Passage, Prediction
from assay.records.text import shorten
from assay.report.statuses import STATUSES, TROUBLE, Grades, ScoredRun, Status
from assay.report.view import case_title, finding, layer_names

State = Literal["pass", "fail", "unknown", "other"]

IN_FULL = 10**9
_SHORTEST_ITEM = 100
_UNTOLD_LABELS = (None, "pass", "fail", "abstain", "ms", "cost", LEAK)


class ResultView(Struct, frozen=True):
    """One metric's result for one side."""

    state: State
    mark: str
    finding: str = ""
    doubtful: list[str] = []
    """The claims without support, except the one that the finding cites."""
    overruled: str = ""
    """What the judge found, where a person has decided in its place."""


class MetricView(Struct, frozen=True):
    """One metric on one case."""

    name: str
    statuses: list[Status]
    """The worst comes first."""
    harm: float
    candidate: ResultView
    baseline: ResultView | None

    @property
    def summary(self) -> str:
        """Name the metric, with its graded scores and what it found."""
        sides = [side for side in (self.baseline, self.candidate) if side]
        graded = any(side.state == "other" for side in sides)
        head = f"{self.name} {' → '.join(side.mark for side in sides)}" if graded else self.name
        return head + (self.candidate.finding and f": {self.candidate.finding}")


class PassageView(Struct, frozen=True):
    """A passage, with where it comes from."""

    id: str
    text: str
    about: str
    """Its source, date and scope."""
    relevant: bool


class CallView(Struct, frozen=True):
    """A tool call, with what the tool returned."""

    call: str
    result: str = ""


class SideView(Struct, frozen=True):
    """What the candidate or the baseline did. A list is None where nothing was recorded."""

    answer: str | None
    error: str
    turns: list[tuple[str, str]]
    calls: list[CallView] | None
    retrieved: list[PassageView] | None
    extra: str
    """The prediction's other columns."""
    leaked: bool


class CaseView(Struct, frozen=True):
    """A case with both sides' answers and every metric's result."""

    id: str
    title: str
    status: Status
    """The worst status among its metrics."""
    input: str
    slices: list[str]
    expected: list[tuple[str, str]]
    """The reference answer, the required facts and the relevant passages, each with its name."""
    expected_calls: list[CallView] | None
    contexts: list[PassageView]
    candidate: SideView
    baseline: SideView | None
    metrics: list[MetricView]
    explanation: str
    causes: list[Cause]
    leaks: list[str]
    """The metrics that found something secret in the answer."""
    cut: bool
    """Some text was too long for a page."""

    @property
    def in_trouble(self) -> bool:
        """Whether it blocks, regressed, failed or is unknown."""
        return self.status in TROUBLE

    @property
    def layers(self) -> str:
        """Name the layers that its failures trace to."""
        return ", ".join(layer_names()[cause] for cause in self.causes)

    @property
    def summary(self) -> str:
        """Say which metrics gave the case its status, and what they found. Of a leak, only the kind is told."""
        worst = [metric for metric in self.metrics if metric.name in self.leaks]
        worst = worst or [metric for metric in self.metrics if self.status in metric.statuses]
        # A failed call gives every metric the same finding, which is told once.
        lost = {metric.candidate.finding: metric for metric in reversed(worst) if metric.candidate.state == "unknown"}
        told = (one for one in worst if one.candidate.state != "unknown" or lost[one.candidate.finding] is one)
        return " | ".join(map(self.safe_summary, told))

    def safe_summary(self, metric: MetricView) -> str:
        """Summarise one metric. A judge that read both answers could quote a secret from the baseline's."""
        return metric.name if self.baseline and self.baseline.leaked and not metric.baseline else metric.summary


def leaks_at(columns: Mapping[str, Column], position: int, side: Side = "candidate") -> list[str]:
    """Name the metrics that found something secret in one side's answer to one case."""
    results = {name: found[position] for name, column in columns.items() if (found := getattr(column, side))}
    return [name for name, result in results.items() if result and result.label == LEAK and result.source == "rule"]


def case_views(
    report: Report, run: ScoredRun, grades: Mapping[str, Grades], lengths: Mapping[int, int]
) -> Iterator[CaseView]:
    """Describe the case at each position in `lengths`, cutting each of its texts to the length given there."""
    rulings = {(ruling.id, ruling.metric, ruling.side): ruling for ruling in run.review.rulings}
    explanations = {explanation.id: explanation.text for explanation in run.review.explanations}
    causes = {cause: set(found.cases) for cause, found in report.attribution.items()}

    # Most results are a bare pass, whose view is the same on every case.
    plain_passes = {
        name: _result_view(PASSED, 1.0, report.policy.metrics[name], one.graded, None, _Cutter(IN_FULL))
        for name, one in grades.items()
    }

    def metric_view(name: str, row: Row, cutter: _Cutter) -> MetricView | None:
        def side_view(side: Side) -> ResultView | None:
            results = getattr(run.columns[name], side)
            if not results or results[row.position] is None:
                return None
            score, ruling = getattr(grades[name], side)[row.position], rulings.get((row.case.id, name, side))
            policy, graded = report.policy.metrics[name], grades[name].graded
            result = results[row.position]
            if ruling or result != PASSED or score != PASSED.score:
                return _result_view(result, float(score), policy, graded, ruling, cutter)
            return plain_passes[name]

        ours, harm = side_view("candidate"), round(float(grades[name].harm[row.position]), 4)
        if ours is None:
            return None
        return MetricView(name, grades[name].statuses(row.position), harm, ours, side_view("baseline"))

    for row in run.inputs.rows(list(lengths)):
        case, cutter = row.case, _Cutter(lengths[row.position])
        metrics = [view for name in report.metrics if (view := metric_view(name, row, cutter))]
        relevant = [name for name, grade in (case.relevant or {}).items() if grade > 0]
        expected = {
            t("Reference answer"): case.ground_truth,
            t("Required facts"): " · ".join(case.must_contain),
            t("Relevant passages"): " · ".join(relevant),
            t("Expected"): t("A refusal") if case.should_refuse else "",
        }
        leaks = leaks_at(run.columns, row.position)
        leaked_before = bool(leaks_at(run.columns, row.position, "baseline"))
        columns = dict.fromkeys((*report.policy.slices, "origin"))
        yield CaseView(
            case.id,
            shorten(case_title(case.id, case.input), 80),
            min((status for one in metrics for status in one.statuses), key=STATUSES.index, default="not_judged"),
            cutter.text(case.input),
            [f"{column} = {name}" for column in columns for name in slice_names(case, column)],
            [(name, cutter.text(text)) for name, text in expected.items() if text],
            _calls(case.expected_tool, cutter),
            _passages(case.contexts, relevant, cutter),
            _side_view(row.candidate, relevant, bool(leaks), cutter),
            None if row.baseline is None else _side_view(row.baseline, relevant, leaked_before, cutter),
            metrics,
            explanations.get(case.id, ""),
            [cause for cause, ids in causes.items() if case.id in ids],
            leaks,
            cutter.cut,
        )


class _Cutter:
    """Cuts one case's texts and lists to fit a page, and remembers whether anything was lost."""

    def __init__(self, length: int) -> None:
        self.length, self.cut = length, False

    def text(self, text: str, shared_by: int = 1) -> str:
        length = max(self.length // shared_by, _SHORTEST_ITEM)
        self.cut |= len(text) > length
        return shorten(text, length)

    def most(self, count: int) -> int:
        most = min(count, self.length // _SHORTEST_ITEM)
        self.cut |= most < count
        return most


def _side_view(prediction: Prediction, relevant: Sequence[str], leaked: bool, cutter: _Cutter) -> SideView:
    turns = prediction.earlier_turns[-cutter.most(len(prediction.earlier_turns)) :]
    speakers = {"system": t("System"), "user": t("User"), "assistant": t("Assistant")} if turns else {}
    # A simulated conversation's turns are already shown as a conversation.
    hidden = SIMULATED if conversation_in(prediction) else None
    columns = {name: cell for name, cell in prediction.extra.items() if name != hidden}
    return SideView(
        prediction.answer and cutter.text(prediction.answer),
        cutter.text(str(prediction.error_phrase or prediction.error or "")),
        [(speakers[turn.role], cutter.text(turn.content, len(turns))) for turn in turns],
        _calls(prediction.tool_calls, cutter),
        None if prediction.retrieved is None else _passages(prediction.retrieved, relevant, cutter),
        cutter.text(canonical(columns)) if columns else "",
        leaked,
    )


def _passages(passages: Sequence[Passage], relevant: Sequence[str], cutter: _Cutter) -> list[PassageView]:
    shown = passages[: cutter.most(len(passages))]
    return [
        PassageView(
            cutter.text(item.id, len(shown)),
            "" if item.text == item.id else cutter.text(item.text, len(shown)),
            cutter.text(" · ".join(filter(None, (item.source, item.effective_from, item.scope))), len(shown)),
            (item.id or item.text) in relevant,
        )
        for item in shown
    ]


def _calls(given: Any, cutter: _Cutter) -> list[CallView] | None:
    if given is None:
        return None
    items, found = given if isinstance(given, list) else [given], []
    for item in items[: cutter.most(len(items))]:
        bare, outcome = split_outcome(item)
        try:
            calls = [
                call.name if call.arguments is None else f"{call.name} {canonical(call.arguments)}"
                for call in read_calls(bare)
            ]
        except ValueError:
            # A shape that Assay cannot read is shown as it came.
            calls = [as_text(bare)]
        result = as_text(outcome["result"] if outcome.keys() == {"result"} else outcome or "")
        found += [(call, result) for call in calls]
    return [CallView(*(cutter.text(text, len(found)) for text in texts)) for texts in found]


def _result_view(
    result: Result, score: float, policy: MetricPolicy, graded: bool, ruling: Ruling | None, cutter: _Cutter
) -> ResultView:
    if result is NOT_JUDGED:
        return ResultView("other", t("not judged"))
    said = result.why or result.unknown or result.citation
    found, overruled, label = finding(result, cutter.length // 3) if said else "", "", result.label
    cutter.cut |= len(result.detail) > cutter.length // 3
    if found and policy.pairwise:
        found = f"{found} {_order_note(result)}".rstrip()
    # A ruling that the gate set aside, such as one on a hard rule, is not shown as the result.
    decided = ruling is not None and (ruling.score == score or (ruling.score is None and isnan(score)))
    if ruling and decided:
        reviewed = t("Reviewed by {person}.", person=ruling.person or "?")
        found, overruled, label = f"{reviewed} {ruling.reason}".rstrip(), found, None
    if isnan(score):
        return ResultView("unknown", t("unknown"), found, [], overruled)
    state: State = "pass" if score == policy.best else "fail" if score == policy.worst else "other"
    if policy.pairwise:
        mark = {1.0: t("win"), 0.0: t("tie"), -1.0: t("loss")}.get(score, f"{score:+.2g}")
    else:
        mark = f"{score:.4g}" if graded else t("pass") if state == "pass" else t("fail")
        mark += "" if label in _UNTOLD_LABELS else f" ({shorten(label or '', 40)})"
    cited = result.citation and result.citation.claim
    claims = [one.text for one in result.claims if one.verdict != "supported" and one.text != cited and not decided]
    doubtful = [cutter.text(claim, len(claims)) for claim in claims[: cutter.most(len(claims))]]
    return ResultView(state, mark, found, doubtful, overruled)


def _order_note(result: Result) -> str:
    """Say which answer a pairwise judge's reason calls the first, where the result tells."""
    if result.unknown is Unknown.ORDER_DISAGREEMENT:
        return t("(The judge saw the candidate first, and then the baseline first.)")
    if result.score is None or result.label in (None, "tie"):
        return ""
    if "/" in (result.label or "") or (result.label == "first") == (result.score > 0):
        return t("(“First” is the candidate, and “second” is the baseline.)")
    return t("(“First” is the baseline, and “second” is the candidate.)")
