"""Leaving out the cases for which a check returned NOT_APPLICABLE. Where that could earn a PASS, they stay unknown."""

from collections.abc import Iterable, Mapping

from assay.checks.registry import NOT_APPLICABLE
from assay.records.phrases import Phrase, phrase
from assay.records.policy import MetricPolicy
from assay.records.results import NOT_JUDGED, Column, Result, Unknown, other_than_passed


def is_inapplicable(result: Result | None) -> bool:
    """Tell whether a check returned NOT_APPLICABLE for this answer."""
    return result is not None and result.unknown is Unknown.NOT_APPLICABLE


def leave_out_inapplicable(columns: Iterable[Column]) -> None:
    """Remove the results of each case that applies on neither side. One side alone cannot leave a comparison."""
    for column in columns:
        for position in _inapplicable(column):
            _set(column, position, None)


def settle_inapplicable(
    columns: Mapping[str, Column],
    policies: Mapping[str, MetricPolicy],
    critical: Iterable[int],
    slices: Mapping[tuple[str, str], Iterable[int]],
) -> None:
    """Leave out inapplicable cases, unless a metric, a slice with thresholds or a critical case would go unchecked."""
    skipped = {name: found for name, column in columns.items() if (found := _inapplicable(column))}
    if not skipped:
        return

    def covers(name: str, position: int) -> bool:
        result = columns[name].candidate[position]
        # A rule that is still waiting is derived from other results, and may yet leave the case out.
        waiting_rule = result is NOT_JUDGED and not policies[name].judge
        return result is not None and not waiting_rule and position not in skipped.get(name, ())

    gating = [name for name in columns if policies[name].gates]
    unchecked = {position for position in critical if not any(covers(name, position) for name in gating)}
    for name, positions in skipped.items():
        kept: dict[int, Phrase] = dict.fromkeys(positions & unchecked, phrase("no metric covers this critical case"))
        own = (
            members for (column, value), members in slices.items() if policies[name].slices.get(column, {}).get(value)
        )
        for group in map(list, (range(len(columns[name].candidate)), *own)):
            if not any(covers(name, position) for position in group):
                kept |= dict.fromkeys(positions.intersection(group), phrase("the check applies to none of these cases"))
        for position in positions:
            _set(columns[name], position, NOT_APPLICABLE.because(kept[position]) if position in kept else None)


def _inapplicable(column: Column) -> set[int]:
    found = {at for at, result in other_than_passed(column.candidate) if is_inapplicable(result)}
    return {at for at in found if column.baseline is None or is_inapplicable(column.baseline[at])}


def _set(column: Column, position: int, result: Result | None) -> None:
    for side in filter(None, (column.candidate, column.baseline)):
        side[position] = result
