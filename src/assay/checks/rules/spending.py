"""Time and money. Each is gated as the share of cases within a ceiling, so `min: 0.95` makes that a ceiling on P95."""

from collections.abc import Iterator, Sequence
from typing import Annotated

from msgspec import Meta

from assay.checks.apply import unusable
from assay.checks.derived import Derived, Sheet
from assay.checks.registry import Check, Returned, no_value
from assay.records.report import Unit, quantity
from assay.records.results import Result
from assay.records.rows import Case, Prediction

Ceiling = Annotated[float, Meta(ge=0, le=1e15)]


def latency(*, at_most_ms: Ceiling, first_token: bool = False) -> Check:
    """The whole reply, or with `first_token` its first text, came within `at_most_ms`."""
    field = "first_token_ms" if first_token else "latency_ms"

    def scorer(case: Case, prediction: Prediction) -> Returned:
        taken = getattr(prediction, field)
        if taken is None or taken < 0:
            return no_value(field)
        return _within(taken, at_most_ms, "ms")

    return Check(scorer, needs_answer=False, layer="service")


def cost(*, at_most: Ceiling, judging: bool = True) -> Check:
    """The request, and by default the judging of its answer, cost `at_most` at the suite's prices."""

    def derive(sheet: Sheet, applies: Sequence[bool]) -> Iterator[tuple[int, Result]]:
        for row, prediction in enumerate(sheet.predictions):
            if applies[row]:
                spent = unusable(prediction, needs_answer=False) or sheet.cost(row, prediction, judging)
                yield row, spent if isinstance(spent, Result) else _within(round(spent, 12), at_most, "cost")

    return Derived(derive=derive, priced=True, counts_judging=judging, layer="service")


def _within(value: float, ceiling: float, unit: Unit) -> Result:
    return Result(
        float(value <= ceiling), detail=quantity(value, unit) if value > ceiling else "", label=unit, raw=value
    )


CHECKS = (latency, cost)
