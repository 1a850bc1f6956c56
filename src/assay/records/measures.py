"""Latency and cost as quantities, shown beside the share of cases under a ceiling."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct

from assay.records.results import Side

Unit = Literal["ms", "cost"]
"""A result with one of these as its label holds the quantity in `raw`."""


class Quantile(Struct, frozen=True):
    """`value` is over known cases. A bound is None where the cases cannot set one."""

    value: float | None
    low: float | None
    high: float | None


class Measure(Struct, frozen=True):
    metric: str
    side: Side
    unit: Unit
    known: int
    unknown: int
    mean: float | None
    p50: Quantile
    p95: Quantile


def quantity(value: float | None, unit: Unit) -> str:
    if value is None:
        return "?"
    if unit == "ms":
        return f"{value:,.0f} ms" if value >= 10 else f"{value:.1f} ms"
    return f"{Decimal(f'{value:.4g}'):f}"
