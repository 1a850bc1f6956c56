"""A report's figures as text, the same for every way of showing them."""

from dataclasses import dataclass

from assay.files.shapes import id_from_input
from assay.gate.causes import CAUSE_NAMES
from assay.records.messages import t
from assay.records.phrases import Wording, edited, joined, phrase
from assay.records.policy import MetricPolicy
from assay.records.report import Estimate, MetricReport, Report, SliceReport, ThresholdResult, Verdict
from assay.records.results import Result
from assay.records.text import shorten
from assay.records.text.figures import figure, span


@dataclass(frozen=True)
class Plot:
    """Positions along an axis, in percent of its length."""

    low: float
    high: float
    value: float | None
    limits: list[float]
    start: str
    end: str


@dataclass(frozen=True)
class Line:
    """One estimate against its thresholds."""

    metric: str
    label: str
    is_change: bool
    verdict: Verdict | None
    value: str
    interval: str
    threshold: str
    cases: str
    plot: Plot


def metric_lines(report: Report) -> list[Line]:
    """Describe each metric, and its change from the baseline, as a line of a table."""
    return [
        line
        for name, metric in report.metrics.items()
        for line in _lines(name, name, metric, report.policy.metrics[name])
    ]


def line_groups(report: Report) -> dict[str, list[Line]]:
    """Group the lines by heading. Hard metrics stand apart, since no other score can make up for them."""
    groups: dict[str, list[Line]] = {t("Metric"): [], t("Hard gate"): []}
    for line in metric_lines(report):
        groups[t("Hard gate") if report.policy.metrics[line.metric].hard else t("Metric")].append(line)
    return {heading: lines for heading, lines in groups.items() if lines}


def slice_lines(report: Report, name: str) -> list[Line]:
    """Describe each slice of a metric as a line, the worst verdicts first."""
    policy = report.policy.metrics[name]
    parts = sorted(report.metrics[name].slices, key=lambda part: ("BLOCK", "REVIEW", "PASS", None).index(part.verdict))
    return [line for part in parts for line in _lines(name, f"{part.column} = {part.name}", part, policy)]


def _lines(name: str, label: str, part: MetricReport | SliceReport, policy: MetricPolicy) -> list[Line]:
    paired = part.change is not None and not policy.pairwise
    drops = [result for result in part.thresholds if result.kind == "max_drop" and paired]
    levels = [result for result in part.thresholds if result not in drops]
    cases = t("{count}, {unknown} unknown", count=part.cases, unknown=part.unknown) if part.unknown else str(part.cases)
    hard = policy.hard and isinstance(part, MetricReport)
    limits = ", ".join([*([t("hard")] if hard else []), *(_limit(result, policy) for result in levels)])
    lines = [_line(name, label, False, part.verdict, part, levels, limits, cases, policy)]
    if part.change and paired:
        limits, verdict = next(((_limit(result, policy), result.verdict) for result in drops), ("", None))
        lines.append(_line(name, t("change"), True, verdict, part.change, drops, limits, "", policy))
    return lines


def _limit(result: ThresholdResult, policy: MetricPolicy) -> str:
    upper = result.kind == "max" or (result.kind == "max_drop" and policy.lower_is_better)
    text = f"{'≤' if upper else '≥'} {figure(_position(result, policy), policy.range, result.kind == 'max_drop')}"
    return t("{limit} observed", limit=text) if policy.basis == "observed" else text


def _position(result: ThresholdResult, policy: MetricPolicy) -> float:
    return -result.threshold if result.kind == "max_drop" and not policy.lower_is_better else result.threshold


def _line(
    name: str, label: str, is_change: bool, verdict: Verdict | None, estimate: Estimate,
    thresholds: list[ThresholdResult], limits: str, cases: str, policy: MetricPolicy,
) -> Line:  # fmt: skip
    signed, scale = is_change or policy.pairwise, policy.range
    marks = [_position(result, policy) for result in thresholds]
    width = scale[1] - scale[0]
    if signed:
        reach = max(abs(point) for point in (estimate.low, estimate.high, *marks))
        end = next((width * share for share in (0.1, 0.25, 0.5) if reach <= width * share), width)
        start = -end
    else:
        lowest = min([estimate.low, *marks])
        end = scale[1]
        start = next((end - width * share for share in (0.25, 0.5) if lowest >= end - width * share), scale[0])

    def place(point: float) -> float:
        return round(100 * min(max((point - start) / (end - start), 0), 1), 2)

    value = None if estimate.value is None else place(estimate.value)
    ends = (figure(point, scale, signed) for point in (start, end))
    plot = Plot(place(estimate.low), place(estimate.high), value, [place(mark) for mark in marks], *ends)
    interval = span(estimate.low, estimate.high, scale, signed)
    return Line(name, label, is_change, verdict, figure(estimate.value, scale, signed), interval, limits, cases, plot)


def case_title(id: str, question: str) -> str:
    """Title a case by its id, or by its question if the id was only made from that."""
    return question if question and id == id_from_input(question) else id


def finding(result: Result, length: int = 300) -> str:
    """Say what a rule or judge found, in the current language."""
    return str(finding_phrase(result, length))


def finding_phrase(result: Result, length: int = 300) -> Wording:
    """Keep what was found as a phrase: the cause of an unknown, the rule, claim and evidence, and the reason."""
    parts: list[Wording] = [CAUSE_NAMES.get(result.unknown, result.unknown) if result.unknown else ""]
    if cited := result.citation:
        quote = cited.quote and f"“{shorten(cited.quote, length)}”"
        parts += [
            cited.rule and phrase("rule {rule}", rule=cited.rule),
            cited.claim and phrase("claim “{claim}”", claim=shorten(cited.claim, length)),
            cited.evidence_id and joined([phrase("evidence {id}", id=cited.evidence_id), quote], " "),
        ]
    why = edited(result.why, lambda text: shorten(text, length))
    # A phrase of very many parts can only be cut as text.
    return joined([*parts, why if len(str(why)) <= 2 * length else shorten(str(why), length)])
