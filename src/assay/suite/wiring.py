"""What some checks demand of the rest of their suite."""

from collections.abc import Mapping
from typing import Any

from assay.checks.derived import Derived
from assay.checks.rules import safety
from assay.files.document import Document
from assay.records.errors import suggestion
from assay.records.messages import t
from assay.records.results import Side
from assay.suite.metrics import Metric
from assay.targets import TargetSpec

_SAFETY = [check.__name__ for check in safety.CHECKS]


def hardened(name: str, given: dict[str, Any], document: Document) -> dict[str, Any]:
    """Return a metric's keys, with a safety check made hard. Any key that would weaken one is refused."""
    if given.get("check") not in _SAFETY:
        return given
    for key in ("hard", "min", "max", "max_drop", "slices", "after", "field"):
        if key in given and (key != "hard" or given[key] is not True):
            problem = t("A safety check reads the whole reply and allows no failure. Remove this key.")
            raise document.error(problem, ("metrics", name, key))
    return given | {"hard": True}


def reads(metric: Metric) -> tuple[str, ...]:
    """Name the metrics whose results this one reads."""
    return (*metric.after, *(metric.check.of if isinstance(metric.check, Derived) else ()))


def check_derived(
    metrics: Mapping[str, Metric], repeats: int, targets: Mapping[Side, TargetSpec], document: Document
) -> None:
    """Refuse a derived metric whose inputs, repeats or prices the suite lacks."""
    earlier: list[str] = []
    for name, metric in metrics.items():
        at, check = ("metrics", name), metric.check
        late = [other for other in (name, *metric.after) if isinstance(metrics[other].check, Derived)]
        if late and (metric.after or metric.field):
            raise document.error(t("'{name}' is scored last, so it goes with no 'after' or 'field'.", name=late[0]), at)
        if isinstance(check, Derived):
            if stray := next((other for other in check.of if other not in earlier), None):
                problem = t(
                    "'{name}' is not an earlier rule metric whose best score is 1. {hint}",
                    name=stray,
                    hint=suggestion(stray, earlier),
                )
                raise document.error(problem, (*at, "of"))
            if check.least_repeats > repeats:
                raise document.error(t("This needs 'repeats' of at least {count}.", count=check.least_repeats), at)
            if unpriced := _unpriced(check, metrics, targets):
                raise document.error(t("The cost needs a 'price' for the model of '{name}'.", name=unpriced[0]), at)
        if check and metric.policy.best == 1:
            earlier.append(name)


def _unpriced(check: Derived, metrics: Mapping[str, Metric], targets: Mapping[Side, TargetSpec]) -> list[str]:
    sides = [side for side, target in targets.items() if check.priced and target.model and not target.price]
    judged = (metric for metric in metrics.values() if check.counts_judging)
    judges = [m.policy.judge or "" for m in judged if m.judge and not all(p.spec.price for p in m.judge.providers)]
    return [*sides, *judges]
