"""P50 and P95 of latency and cost, with intervals from the same bound that gates them."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from assay.gate.index import CaseIndex
from assay.records.measures import Measure, Quantile, Unit
from assay.records.policy import Policy
from assay.records.results import Column, Result, Side
from assay.stats.bounds import ALPHA, ROUNDING, Floats, Grouping


def measures(policy: Policy, index: CaseIndex, columns: Mapping[str, Column]) -> list[Measure]:
    found = []
    for name in (name for name, metric in policy.metrics.items() if metric.layer == "service" and not metric.judge):
        for side in get_args(Side):
            if measure := _measure(name, side, getattr(columns[name], side) or (), policy, index):
                found.append(measure)
    return found


def _measure(
    name: str, side: Side, results: Sequence[Result | None], policy: Policy, index: CaseIndex
) -> Measure | None:
    labels = {result.label for result in results if result}
    unit = next((unit for unit in get_args(Unit) if unit in labels), None)
    if unit is None:
        return None
    positions = np.flatnonzero([result is not None for result in results])
    values = np.array([result.raw for result in results if result], np.float64)
    known = ~np.isnan(values)
    everyone, the_known = index.grouping(positions, policy.weights), index.grouping(positions[known], policy.weights)
    p50, p95 = (_quantile(share, values, everyone, the_known) for share in (0.5, 0.95))
    return Measure(name, side, unit, int(known.sum()), int((~known).sum()), the_known.mean(values[known]), p50, p95)


def _quantile(share: float, values: Floats, everyone: Grouping, the_known: Grouping) -> Quantile:
    """The upper bound is the lowest ceiling that the gate would pass, and the lower the lowest that it could not
    refute. An unknown value counts as endless for the one and as nothing for the other.
    """
    known = values[~np.isnan(values)]
    ceilings = np.unique(known).tolist()

    def estimated(ceiling: float) -> bool:
        return the_known.mean((known <= ceiling).astype(np.float64)) >= share - ROUNDING

    def possible(ceiling: float) -> bool:
        return 1 - everyone.lower((values > ceiling).astype(np.float64), 0)(ALPHA, 1) >= share

    def proven(ceiling: float) -> bool:
        return everyone.lower((values <= ceiling).astype(np.float64), 0)(ALPHA, 1) >= share

    value, low, high = (
        [*ceilings, None][bisect_left(ceilings, True, key=test)] for test in (estimated, possible, proven)
    )
    return Quantile(value, None if possible(-1) else low, high)
