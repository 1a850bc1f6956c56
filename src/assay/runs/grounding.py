"""Cited, supported and correct as three columns, and faithfulness counted over claims."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from assay.gate.index import CaseIndex
from assay.records.layers import Aspect
from assay.records.policy import Policy
from assay.records.report import ClaimTotals, Grounding, Tally
from assay.records.results import NOT_JUDGED, Column, Result, Side
from assay.runs.outcomes import Outcomes
from assay.stats.bounds import Grouping, Mask, padded_bounds


def grounding(policy: Policy, index: CaseIndex, outcomes: Mapping[str, Outcomes], paired: bool) -> Grounding | None:
    """A case passes a column if it passes each of the column's metrics that applies to it."""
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
    """Empty unless the metric's judge splits answers into claims."""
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
