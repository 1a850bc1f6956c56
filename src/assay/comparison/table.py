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
        rows.append(
            [name, *(_level(own[name, False], reports[label]) for label, own in zip(reports, lines, strict=True))]
        )
        changes = [own.get((name, True)) for own in lines]
        if any(changes) and any(report.metrics[name].verdict for report in reports.values()):
            rows.append([f"  {t('change')}", *(f"{line.value} {line.interval}" if line else "" for line in changes)])
    return rows


def _level(line: Line, report: Report) -> str:
    unknown = report.metrics[line.metric].unknown
    return f"{line.value} {line.interval}" + (" " + t("({count} unknown)", count=unknown) if unknown else "")


def comparison_notes(reports: Mapping[str, Report], reference: str | None) -> list[str]:
    against = t("Changes are paired by case, against: {name}.", name=reference or t("the baseline"))
    choosing = t("Each interval stands alone. The best of several looks better than it is: confirm it on new cases.")
    stamp = [t("UNCERTIFIED")] if any(report.uncertified for report in reports.values()) else []
    return [*stamp, against, choosing]
