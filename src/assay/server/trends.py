"""A metric's figures over a suite's runs, with the places where its cases, measurement or thresholds changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import NamedTuple

from assay.records.messages import t
from assay.records.policy import MetricPolicy
from assay.records.report import Report, Verdict
from assay.records.text.figures import figure, span
from assay.server.summaries import instrument


class PastRun(NamedTuple):
    """A run's current report, and the time at which the candidate was tested."""

    id: str
    at: str
    report: Report


@dataclass(frozen=True)
class Point:
    """One run on a chart. Places are in percent of the chart's width, and of its height from the top."""

    run: PastRun
    x: float
    value: float | None
    low: float
    high: float
    limits: list[float]
    """The thresholds that this run was held to."""
    verdict: Verdict | None
    text: str
    previous: str | None
    changes: list[str]
    """What changed since the previous run, in words."""
    comparable: bool
    """Its figure means what the previous run's meant, so a line may join them."""


@dataclass(frozen=True)
class Trend:
    """One metric's chart, whose axis runs from `bottom` to `top`."""

    metric: str
    points: list[Point]
    top: str
    bottom: str


def trends(history: Sequence[PastRun]) -> list[Trend]:
    """Chart each metric of these runs, which come oldest first."""
    names = dict.fromkeys(name for run in reversed(history) for name in run.report.metrics)
    return [_trend(name, [run for run in history if name in run.report.metrics]) for name in names]


def _limits(policy: MetricPolicy) -> list[float]:
    """An allowed drop is a level on the chart only for a pairwise metric, whose figure is a change."""
    return [
        -value if kind == "max_drop" else value
        for kind, value in policy.thresholds.items()
        if kind != "max_drop" or policy.pairwise
    ]


def _breaks(name: str, old: Report, new: Report) -> Iterator[str]:
    """Yield each reason why a metric's figures in two runs cannot be compared."""
    before, after = old.metrics[name].cases, new.metrics[name].cases
    if before != after:
        yield t("The cases changed, from {before} to {after}.", before=before, after=after)
    elif old.manifest.dataset != new.manifest.dataset:
        yield t("The suite's cases changed.")
    if instrument(old, name) != instrument(new, name):
        yield t("The judge, rubric or check changed.")
    if old.policy.weights != new.policy.weights:
        yield t("The cases are weighted differently.")
    if new.policy.metrics[name].pairwise and old.manifest.baseline != new.manifest.baseline:
        yield t("Changes are measured from another baseline.")


def _moved_thresholds(old: MetricPolicy, new: MetricPolicy) -> Iterator[str]:
    names = {"min": t("The floor"), "max": t("The ceiling"), "max_drop": t("The allowed drop")}
    for kind in old.thresholds | new.thresholds:
        if old.thresholds.get(kind) != new.thresholds.get(kind):
            before, after = (
                figure(each.thresholds[kind], each.range) if kind in each.thresholds else t("not set")
                for each in (old, new)
            )
            yield t("{threshold} changed from {before} to {after}.", threshold=names[kind], before=before, after=after)
    if (old.hard, old.slices, old.basis) != (new.hard, new.slices, new.basis):
        yield t("The rule that decides this metric changed.")


def _trend(name: str, history: Sequence[PastRun]) -> Trend:
    policies = [run.report.policy.metrics[name] for run in history]
    metrics, last = [run.report.metrics[name] for run in history], policies[-1]
    ends = [end for policy in policies for end in _limits(policy)]
    ends += [end for metric in metrics for end in (metric.low, metric.high)]
    step = (last.range[1] - last.range[0]) / 20
    top = ceil(round(max(ends) / step, 6)) * step
    bottom = min(floor(round(min(ends) / step, 6)) * step, top - step)

    def height(value: float) -> float:
        return round(95 - 85 * (value - bottom) / (top - bottom), 2)

    points = []
    for at, (run, metric, policy) in enumerate(zip(history, metrics, policies, strict=True)):
        breaks = list(_breaks(name, history[at - 1].report, run.report)) if at else []
        moved = list(_moved_thresholds(policies[at - 1], policy)) if at else []
        # An estimate is over the known results alone, so it can rise when answers turn into errors.
        value, notes = metric.value, []
        if metric.unknown and metric.coverage < run.report.policy.min_coverage:
            counts = {"count": metric.unknown, "total": metric.cases}
            value, notes = None, [t("{count} of {total} results are unknown, so no estimate is drawn.", **counts)]
        scale = (policy.range, policy.pairwise)
        point = Point(
            run=run,
            x=round(100 * (at + 0.5) / len(history), 2),
            value=None if value is None else height(value),
            low=height(metric.low),
            high=height(metric.high),
            limits=[height(limit) for limit in _limits(policy)],
            verdict=metric.verdict,
            text=f"{figure(value, *scale)} {span(metric.low, metric.high, *scale)}",
            previous=history[at - 1].id if at else None,
            changes=breaks + moved + notes,
            comparable=bool(at) and not breaks,
        )
        points.append(point)
    return Trend(name, points, *(figure(end, last.range, last.pairwise) for end in (top, bottom)))
