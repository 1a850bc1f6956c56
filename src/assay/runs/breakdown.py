"""Where a run's failures come from, how well its answers are grounded, and what they took. None of it decides."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
from msgspec import Struct

from assay.files.inputs import Inputs, Row
from assay.gate.index import CaseIndex
from assay.gate.scores import Scores, SideScores, failing
from assay.gate.stats.bounds import ALPHA, ROUNDING, Floats, Grouping, Mask, padded_bounds
from assay.records.policy import Aspect, Cause, Layer, MetricPolicy, Policy
from assay.records.report import ClaimTotals, Failures, Grounding, Measure, Quantile, Tally, Unit
from assay.records.results import NOT_JUDGED, Column, Result, Side
from assay.records.rows import Case, Prediction


class Outcomes(Struct, frozen=True):
    """One metric's outcomes by case position. A score is NaN where it is unknown or was not attempted."""

    attempted: Mask
    candidate: Floats
    baseline: Floats
    failed: Mask
    failed_before: Mask
    regressed: Mask


def outcomes_of(scores: Scores, policy: MetricPolicy, size: int) -> Outcomes:
    """Work out which cases failed and regressed. A case also fails if it dropped by more than the metric may."""

    def by_position(side: SideScores | None) -> Floats:
        values = np.full(size, np.nan)
        if side is not None:
            values[scores.positions] = side.final
        return values

    attempted = np.zeros(size, np.bool_)
    attempted[scores.positions] = True
    ours, theirs = by_position(scores.candidate), by_position(scores.baseline)
    drop = -ours if policy.pairwise else ours - theirs if policy.lower_is_better else theirs - ours
    failed = failing(ours, policy) | (drop > policy.thresholds.get("max_drop", np.inf) + ROUNDING)
    return Outcomes(attempted, ours, theirs, failed, failing(theirs, policy), failed & (drop > 0))


def attribute(
    policy: Policy, inputs: Inputs, columns: Mapping[str, Column], outcomes: Mapping[str, Outcomes]
) -> dict[Cause, Failures]:
    """Sort failures by their cause. A failure is one metric on one case, so a case can have several causes."""
    failing = np.logical_or.reduce([found.failed for found in outcomes.values()])
    cases: dict[Cause, dict[str, bool]] = defaultdict(dict)
    counts: dict[Cause, Counter[str]] = defaultdict(Counter)
    for row in inputs.rows(np.flatnonzero(failing).tolist()):
        for name, found in outcomes.items():
            result = columns[name].candidate[row.position]
            # A failure inherited through `after` is already counted under the metric that caused it.
            if not found.failed[row.position] or result is None or result.source == "after":
                continue
            regressed = bool(found.regressed[row.position])
            cause = _Failure(row, regressed, policy, outcomes).cause(result.layer or policy.metrics[name].layer)
            cases[cause][row.case.id] = regressed or cases[cause].get(row.case.id, False)
            counts[cause][name] += 1
    return {
        cause: Failures(
            cases=list(cases[cause]),
            regressed=[case for case, regressed in cases[cause].items() if regressed],
            metrics={name: counts[cause][name] for name in outcomes if counts[cause][name]},
        )
        for cause in get_args(Cause)
        if cause in cases
    }


class _Failure(Struct, frozen=True):
    """One failure. If it is a regression, whatever the baseline also got wrong upstream cannot be its cause."""

    row: Row
    regressed: bool
    policy: Policy
    outcomes: Mapping[str, Outcomes]

    def cause(self, layer: Layer) -> Cause:
        if layer == "retrieval" or layer == "tools" or layer == "generation":
            return layer
        if retrieval := self._retrieval_at_fault():
            return "retrieval"
        if tools := self._metrics_at_fault("tools", "tool_calls"):
            return "tools"
        unsupported = any(
            found.failed[self.row.position]
            for name, found in self.outcomes.items()
            if self.policy.metrics[name].aspect == "supported"
        )
        return "generation" if unsupported or (retrieval is False and tools is False) else "undetermined"

    def _retrieval_at_fault(self) -> bool | None:
        if self.policy.mode == "generator_only":
            return False
        missed = _missed(self.row.case, self.row.candidate)
        if missed is None:
            return self._metrics_at_fault("retrieval", "retrieved")
        if self.regressed and self.row.baseline:
            missed -= _missed(self.row.case, self.row.baseline) or set()
        return bool(missed)

    def _metrics_at_fault(self, layer: Layer, field: str) -> bool | None:
        """Say whether a layer's metrics failed, or None if the layer did something that no metric has checked."""
        at, did = self.row.position, getattr(self.row.candidate, field)
        own = [
            found
            for name, found in self.outcomes.items()
            if self.policy.metrics[name].layer == layer and found.attempted[at]
        ]
        if any(found.failed[at] and not (self.regressed and found.failed_before[at]) for found in own):
            return True
        if self.regressed and did is not None and did == getattr(self.row.baseline, field, None):
            return False
        if own:
            return None if any(np.isnan(found.candidate[at]) for found in own) else False
        return False if did is None else None


def _missed(case: Case, prediction: Prediction) -> set[str] | None:
    """Find the passages of the case's highest grade that were not retrieved, or None if that cannot be told."""
    grades = case.relevant or {}
    top = max(grades.values(), default=0)
    if top <= 0 or prediction.retrieved is None:
        return None
    seen = {passage.id or passage.text for passage in prediction.retrieved}
    missed = {name for name, grade in grades.items() if grade == top} - seen
    return None if missed and not all(passage.id for passage in prediction.retrieved) else missed


def grounding(policy: Policy, index: CaseIndex, outcomes: Mapping[str, Outcomes], paired: bool) -> Grounding | None:
    """Tally the answers that are cited, supported and correct. Each must pass all of that column's metrics."""
    names: dict[Aspect, list[str]] = {
        aspect: [name for name in outcomes if policy.metrics[name].aspect == aspect] for aspect in get_args(Aspect)
    }
    if not (names["cited"] or names["supported"]):
        return None

    def column(aspect: Aspect, side: Side) -> tuple[Mask, Mask, Mask]:
        failed, unknown, attempted = np.zeros((3, len(index.ids)), np.bool_)
        for found in (outcomes[name] for name in names[aspect]):
            failed |= found.failed if side == "candidate" else found.failed_before
            unknown |= found.attempted & np.isnan(getattr(found, side))
            attempted |= found.attempted
        return attempted & ~failed & ~unknown, failed, unknown & ~failed

    def tallies(side: Side) -> dict[Aspect, Tally]:
        return {aspect: Tally(*(int(mask.sum()) for mask in column(aspect, side))) for aspect in names if names[aspect]}

    faithful_but_wrong = column("supported", "candidate")[0] & column("correct", "candidate")[1]
    return Grounding(
        metrics=names,
        candidate=tallies("candidate"),
        baseline=tallies("baseline") if paired else None,
        supported_but_wrong=index.ids_at(np.flatnonzero(faithful_but_wrong)),
    )


def claim_totals(column: Column, index: CaseIndex) -> dict[Side, ClaimTotals]:
    """Total each side's claims. There are none unless the metric's judge splits answers into claims."""
    sides: dict[Side, Sequence[Result | None]] = {"candidate": column.candidate, "baseline": column.baseline or ()}
    return {side: totals for side, results in sides.items() if (totals := _totals(results, index))}


def _totals(results: Sequence[Result | None], index: CaseIndex) -> ClaimTotals | None:
    claims = [(at, claim.verdict) for at, result in enumerate(results) if result for claim in result.claims]
    if not claims:
        return None
    positions, verdicts = map(np.array, zip(*claims, strict=True))
    supported, unknown = verdicts == "supported", verdicts == "unknown"
    groups = Grouping(index.groups[positions], np.ones(len(claims)))
    known = len(claims) - int(unknown.sum())
    return ClaimTotals(
        value=int(supported.sum()) / known if known else None,
        low=padded_bounds(groups.means(supported * 1.0), groups.weights).low(),
        high=padded_bounds(groups.means((supported | unknown) * 1.0), groups.weights).high(),
        claims=len(claims),
        supported=int(supported.sum()),
        contradicted=int((verdicts == "contradicted").sum()),
        unknown=int(unknown.sum()),
        answers_without_claims=sum(not result.claims for result in results if result and result is not NOT_JUDGED),
    )


def measures(policy: Policy, index: CaseIndex, columns: Mapping[str, Column]) -> list[Measure]:
    """Summarise the latency and cost of each side."""
    found = []
    for name in (name for name, metric in policy.metrics.items() if metric.layer == "service" and not metric.judge):
        for side in get_args(Side):
            if measure := _measure(name, side, getattr(columns[name], side) or (), policy, index):
                found.append(measure)
    return found


def _measure(
    name: str, side: Side, results: Sequence[Result | None], policy: Policy, index: CaseIndex
) -> Measure | None:
    labels = {result.label for result in results if result and result.raw is not None}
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
