"""A metric over a suite's runs, as positions on a chart."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from math import ceil, floor

from assay.records.report import Report, Verdict
from assay.records.text.figures import figure, span


@dataclass(frozen=True)
class Point:
    """One run on a chart, in percent of its width and of its height from the top."""

    run_id: str
    x: float
    value: float | None
    low: float
    high: float
    verdict: Verdict | None
    text: str


@dataclass(frozen=True)
class Trend:
    metric: str
    stretches: list[list[Point]]
    """Runs that were measured in the same way. No line joins one stretch to the next."""
    limits: list[float]
    top: str
    bottom: str

    @property
    def breaks(self) -> list[float]:
        return [(before[-1].x + after[0].x) / 2 for before, after in pairwise(self.stretches)]


def instrument(report: Report, metric: str) -> tuple[str | None, ...]:
    """Return the digests of what a metric was measured with."""
    manifest, judge = report.manifest, report.policy.metrics[metric].judge or ""
    return manifest.checks.get(metric), manifest.judges.get(judge), manifest.rubrics.get(judge)


def trends(history: Sequence[tuple[str, Report]]) -> list[Trend]:
    """Chart each metric of these (run id, report) pairs, which come oldest first."""
    names = dict.fromkeys(name for _, report in reversed(history) for name in report.metrics)
    return [_trend(name, [(run, report) for run, report in history if name in report.metrics]) for name in names]


def _trend(name: str, history: Sequence[tuple[str, Report]]) -> Trend:
    policy = history[-1][1].policy.metrics[name]
    limits = [
        -value if kind == "max_drop" else value
        for kind, value in policy.thresholds.items()
        if kind != "max_drop" or policy.pairwise
    ]
    ends = [*limits, *(end for _, report in history for end in (report.metrics[name].low, report.metrics[name].high))]
    step = (policy.range[1] - policy.range[0]) / 20
    top = ceil(max(ends) / step) * step
    bottom = min(floor(min(ends) / step) * step, top - step)

    def height(value: float) -> float:
        return round(95 - 90 * (value - bottom) / (top - bottom), 2)

    def point(at: int) -> Point:
        run_id, metric = history[at][0], history[at][1].metrics[name]
        shown = (policy.range, policy.pairwise)
        text = f"{figure(metric.value, *shown)} {span(metric.low, metric.high, *shown)}"
        x, value = round(100 * (at + 0.5) / len(history), 2), None if metric.value is None else height(metric.value)
        return Point(run_id, x, value, height(metric.low), height(metric.high), metric.verdict, text)

    stretches = groupby(range(len(history)), key=lambda at: instrument(history[at][1], name))
    return Trend(
        name,
        [[point(at) for at in stretch] for _, stretch in stretches],
        [height(limit) for limit in limits],
        *(figure(end, policy.range, policy.pairwise) for end in (top, bottom)),
    )
