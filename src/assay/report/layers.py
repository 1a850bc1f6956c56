"""The small tables of a report: where failures come from, grounding, claims, latency and cost."""

from collections.abc import Mapping, Sequence

from assay.records.messages import t
from assay.records.policy import Aspect, Cause, Mode
from assay.records.report import Failures, Grounding, Measure, Quantile, Report, Tally, Unit, quantity
from assay.records.results import Side
from assay.records.text.figures import figure, listing, span
from assay.report.page import Section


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
            str(len(found.cases)),
            *([str(len(found.regressed))] if paired else []),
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
        [name, *(_share(tallies.get(aspect)) for aspect in aspects)]
        for side, name in _side_names().items()
        if (tallies := getattr(grounding, side))
    ]
    rows.append([t("Metrics"), *(listing(grounding.metrics[aspect], 3) for aspect in aspects)])
    wrong = grounding.supported_but_wrong
    note = t("Supported yet wrong, as when the evidence is out of date: {ids}.", ids=listing(wrong, 3))
    headers, notes = [t("Answers"), *aspects.values()], [note] if wrong else []
    return Section(t("Grounding"), headers, rows, notes, (1, 2, 3), terminal_rows=len(rows) - 1)


def _share(tally: Tally | None) -> str:
    if tally is None:
        return t("not measured")
    share = f"{tally.passed}/{tally.passed + tally.failed + tally.unknown}"
    return t("{count}, {unknown} unknown", count=share, unknown=tally.unknown) if tally.unknown else share


def _claims_section(report: Report) -> Section | None:
    rows = [
        [
            name if side == "candidate" else f"{name} · {_side_names()[side]}",
            f"{totals.supported}/{totals.claims}",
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
