"""A report's figures and findings as text and small tables, the same for every way of showing them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct

from assay.files.shapes import id_from_input
from assay.gate.reasons import CAUSE_NAMES
from assay.records.messages import t
from assay.records.phrases import Wording, edited, joined, phrase
from assay.records.policy import Aspect, Cause, MetricPolicy, Mode
from assay.records.report import (
    Estimate,
    Failures,
    Grounding,
    Measure,
    MetricReport,
    Quantile,
    Report,
    SliceReport,
    Tally,
    ThresholdResult,
    Unit,
    Verdict,
    quantity,
)
from assay.records.results import Result, Side
from assay.records.text import shorten
from assay.records.text.figures import figure, listing, span
from assay.report.page import Link, Section, address


class Plot(Struct, frozen=True):
    """Positions along an axis, in percent of its length."""

    low: float
    high: float
    value: float | None
    limits: list[float]
    start: str
    end: str


class Line(Struct, frozen=True):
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
    address: str
    """Where the case view shows the cases behind it."""


def metric_lines(report: Report) -> list[Line]:
    """Describe each metric, and its change from the baseline, as a line of a table."""
    return [
        line
        for name, metric in report.metrics.items()
        for line in _lines(name, name, metric, report.policy.metrics[name], _limit)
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
    return [
        line
        for part in parts
        for line in _lines(
            name, f"{part.column} = {part.name}", part, policy, partial(_slice_limit, report, name, part)
        )
    ]


def _slice_limit(report: Report, name: str, part: SliceReport, result: ThresholdResult, policy: MetricPolicy) -> str:
    """Say which figure of a slice is held to the threshold. Only with a threshold of its own is that its value."""
    limit = _limit(result, policy)
    if policy.basis == "observed" or (report.policy.edition >= 2 and policy.slices.get(part.column, {}).get(part.name)):
        return limit
    floor = result.threshold if result.kind == "min" else -result.threshold
    reaches = result.low <= result.threshold if result.kind == "max" else result.high >= floor
    if report.metrics[name].not_judged and result.verdict == "REVIEW" and reaches:
        return t("whole interval {limit}", limit=limit)
    return t("upper end {limit}", limit=limit) if limit.startswith("≥") else t("lower end {limit}", limit=limit)


def _lines(
    name: str, label: str, part: MetricReport | SliceReport, policy: MetricPolicy,
    limit: Callable[[ThresholdResult, MetricPolicy], str],
) -> list[Line]:  # fmt: skip
    paired = part.change is not None and not policy.pairwise
    drops = [result for result in part.thresholds if result.kind == "max_drop" and paired]
    levels = [result for result in part.thresholds if result not in drops]
    cases = t("{count}, {unknown} unknown", count=part.cases, unknown=part.unknown) if part.unknown else str(part.cases)
    hard = policy.hard and isinstance(part, MetricReport)
    limits = ", ".join([*([t("hard")] if hard else []), *(limit(result, policy) for result in levels)])
    where = label if isinstance(part, SliceReport) else ""
    lines = [_line(name, label, False, part.verdict, part, levels, limits, cases, policy, where)]
    if part.change and paired:
        limits, verdict = next(((limit(result, policy), result.verdict) for result in drops), ("", None))
        unknown = part.change.unknown if isinstance(part, MetricReport) else 0
        pairs = t("{count}, {unknown} unknown", count=part.cases, unknown=unknown) if unknown > part.unknown else ""
        lines.append(_line(name, t("change"), True, verdict, part.change, drops, limits, pairs, policy, where))
    return lines


def _limit(result: ThresholdResult, policy: MetricPolicy) -> str:
    upper = result.kind == "max" or (result.kind == "max_drop" and policy.lower_is_better)
    text = f"{'≤' if upper else '≥'} {figure(_position(result, policy), policy.range, result.kind == 'max_drop')}"
    return t("{limit} observed", limit=text) if policy.basis == "observed" else text


def _position(result: ThresholdResult, policy: MetricPolicy) -> float:
    return -result.threshold if result.kind == "max_drop" and not policy.lower_is_better else result.threshold


def _line(
    name: str, label: str, is_change: bool, verdict: Verdict | None, estimate: Estimate,
    thresholds: list[ThresholdResult], limits: str, cases: str, policy: MetricPolicy, where: str,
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
    link = address(metric=name, slice=where, status="regressed" if is_change else "")
    shown = figure(estimate.value, scale, signed)
    return Line(name, label, is_change, verdict, shown, interval, limits, cases, plot, link)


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


def layer_names() -> dict[Cause, str]:
    """Name each cause of failure in the current language."""
    return {
        "retrieval": t("retrieval"),
        "tools": t("tools"),
        "generation": t("generation"),
        "undetermined": t("undetermined"),
    }


def mode_name(mode: Mode | None) -> str:
    """Name a run's mode in the current language."""
    return {None: "", "end_to_end": t("end to end"), "generator_only": t("generator only")}[mode]


def _side_names() -> dict[Side, str]:
    return {"candidate": t("Candidate"), "baseline": t("Baseline")}


def main_cause(attribution: Mapping[Cause, Failures]) -> str:
    """Say which layer is behind most of the regressed cases, or of the failed ones if none regressed, if one is."""
    regressed = any(found.regressed for found in attribution.values())
    cases = {cause: found.regressed if regressed else found.cases for cause, found in attribution.items()}
    total, cause = len(set().union(*cases.values())), max(cases, key=lambda cause: len(cases[cause]), default=None)
    if cause is None or cause == "undetermined" or 2 * len(cases[cause]) <= total:
        return ""
    layer, count = layer_names()[cause], len(cases[cause])
    if regressed:
        return t("{count} of {total} regressed cases trace to {layer}.", count=count, total=total, layer=layer)
    return t("{count} of {total} failed cases trace to {layer}.", count=count, total=total, layer=layer)


def _attribution_section(report: Report) -> Section | None:
    """The cause of the most regressions comes first."""
    if not report.attribution:
        return None
    causes = sorted(report.attribution.items(), key=lambda item: (-len(item[1].regressed), -len(item[1].cases)))
    paired = report.manifest.baseline is not None
    rows = [
        [
            layer_names()[cause],
            Link(str(len(found.cases)), address(cause=cause)),
            *([Link(str(len(found.regressed)), address(cause=cause, status="regressed"))] if paired else []),
            listing([f"{name} {count}" for name, count in found.metrics.items()]),
        ]
        for cause, found in causes
    ]
    note = t("To tell which layer failed, give cases their 'relevant' passages or their 'expected_tool'.")
    headers = [t("Layer"), t("Failed"), *([t("Regressed")] if paired else []), t("Metrics")]
    notes = [note] if "undetermined" in report.attribution else []
    return Section(t("Failures by layer"), headers, rows, notes, (1, 2) if paired else (1,))


def _grounding_section(grounding: Grounding | None) -> Section | None:
    if grounding is None:
        return None
    aspects: dict[Aspect, str] = {
        "cited": t("Cited"),
        "supported": t("Supported by what was retrieved"),
        "correct": t("Agrees with the reference"),
    }
    rows = [
        [name, *(_share(tallies.get(aspect), grounding.metrics[aspect]) for aspect in aspects)]
        for side, name in _side_names().items()
        if (tallies := getattr(grounding, side))
    ]
    rows.append([t("Metrics"), *(listing(grounding.metrics[aspect], 3) for aspect in aspects)])
    wrong = grounding.supported_but_wrong
    note = t("Supported yet wrong, as when the evidence is out of date: {ids}.", ids=listing(wrong, 3))
    headers, notes = [t("Answers"), *aspects.values()], [Link(note, address(case=wrong[:100]))] if wrong else []
    return Section(t("Grounding"), headers, rows, notes, (1, 2, 3), terminal_rows=len(rows) - 1)


def _share(tally: Tally | None, metrics: Sequence[str]) -> str:
    if tally is None:
        return t("not measured")
    share = f"{tally.passed}/{tally.passed + tally.failed + tally.unknown}"
    share = t("{count}, {unknown} unknown", count=share, unknown=tally.unknown) if tally.unknown else share
    return Link(share, address(metric=metrics[0])) if len(metrics) == 1 else share


def _claims_section(report: Report) -> Section | None:
    rows = [
        [
            name if side == "candidate" else f"{name} · {_side_names()[side]}",
            Link(f"{totals.supported}/{totals.claims}", address(metric=name)),
            figure(totals.value),
            span(totals.low, totals.high),
            *map(str, (totals.contradicted, totals.unknown, totals.answers_without_claims)),
        ]
        for name, sides in report.claims.items()
        for side, totals in sides.items()
    ]
    headers = [t("Metric"), t("Supported claims"), t("Value"), t("Interval"), t("Contradicted"), t("Unknown")]
    headers.append(t("Answers not split"))
    return Section(t("Claims"), headers, rows, numbers=(1, 2, 4, 5, 6), terminal_rows=0) if rows else None


def claims_in_brief(report: Report) -> list[str]:
    """Say in a sentence for each metric how many of the candidate's claims are supported."""
    return [
        t(
            "{metric}: {supported} of {count} claims supported.",
            metric=name,
            supported=totals.supported,
            count=totals.claims,
        )
        for name, sides in report.claims.items()
        if (totals := sides.get("candidate"))
    ]


def layer_sections(report: Report) -> list[Section]:
    """Build the tables that apply to a report, the most telling first."""
    spent = _measures_section(report.measures)
    found = (_attribution_section(report), _grounding_section(report.grounding), _claims_section(report), spent)
    return [section for section in found if section and section.rows]


def _measures_section(measures: Sequence[Measure]) -> Section:
    rows = [
        [
            one.metric,
            t("candidate") if one.side == "candidate" else t("baseline"),
            quantity(one.mean, one.unit),
            *(_with_interval(quantile, one.unit) for quantile in (one.p50, one.p95)),
            f"{one.unknown}/{one.known + one.unknown}",
        ]
        for one in measures
    ]
    headers = [t("Metric"), t("Side"), t("Mean"), "P50", "P95", t("Unknown")]
    return Section(t("Latency and cost"), headers, rows, numbers=(2, 3, 4, 5))


def _with_interval(quantile: Quantile, unit: Unit) -> str:
    low, high = (quantity(bound, unit).removesuffix(" ms") for bound in (quantile.low, quantile.high))
    return f"{quantity(quantile.value, unit)} [{low}, {high}]"
