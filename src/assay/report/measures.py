"""The table of latency and cost."""

from collections.abc import Sequence

from assay.records.messages import t
from assay.records.report import Measure, Quantile, Unit, quantity


def measure_table(measures: Sequence[Measure]) -> tuple[list[str], list[list[str]]]:
    headers = [t("Metric"), t("Side"), t("Mean"), "P50", "P95", t("Unknown")]
    rows = [
        [
            one.metric,
            t("candidate") if one.side == "candidate" else t("baseline"),
            quantity(one.mean, one.unit),
            _with_interval(one.p50, one.unit),
            _with_interval(one.p95, one.unit),
            f"{one.unknown}/{one.known + one.unknown}",
        ]
        for one in measures
    ]
    return headers, rows


def _with_interval(quantile: Quantile, unit: Unit) -> str:
    low, high = (quantity(bound, unit).removesuffix(" ms") for bound in (quantile.low, quantile.high))
    return f"{quantity(quantile.value, unit)} [{low}, {high}]"
