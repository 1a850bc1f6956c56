"""A comparison as rows of text, the same for the terminal and for Markdown."""

from collections.abc import Mapping

from assay.messages import t
from assay.records.report import Report
from assay.report.view import Line, metric_lines


def comparison_rows(reports: Mapping[str, Report]) -> list[list[str]]:
    """The verdicts, and then each metric with its paired change; a column for each variant."""
    lines = [{(line.metric, line.is_change): line for line in metric_lines(report)} for report in reports.values()]
    rows = [[t("Verdict"), *(report.verdict for report in reports.values())]]
    for name in next(iter(reports.values())).metrics:
        metrics = [report.metrics[name] for report in reports.values()]
        rows.append([name, *(_estimate(own[name, False]) for own in lines)])
        if any(metric.unknown for metric in metrics):
            rows.append([f"  {t('unknown')}", *(f"{metric.unknown}/{metric.cases}" for metric in metrics)])
        changes = [own.get((name, True)) for own in lines]
        if any(changes) and any(metric.verdict for metric in metrics):
            rows.append([f"  {t('change')}", *map(_estimate, changes)])
    return rows


def _estimate(line: Line | None) -> str:
    return f"{line.value} {line.interval}" if line else ""


def comparison_notes(reports: Mapping[str, Report], reference: str | None) -> list[str]:
    against = t("Changes are paired by case, against: {name}.", name=reference or t("the baseline"))
    choosing = t("Each interval stands alone. The best of several looks better than it is: confirm it on new cases.")
    stamp = [t("UNCERTIFIED")] if any(report.uncertified for report in reports.values()) else []
    return [*stamp, against, choosing]
