"""Finding checks by name.

A check is a function whose keyword arguments are its options in a suite. It returns a scorer,
`(case, prediction) -> bool | float | Score`, or a `Check` when it has more to say. It raises ValueError for bad
options, and an argument named `folder` receives the suite's folder.
"""

import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any, get_type_hints

import msgspec

from assay.checks import rules
from assay.records.phrases import Wording, phrase
from assay.records.policy import Aspect, Layer
from assay.records.results import FAILED, Result, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text.visible import is_blank, visible_text


@dataclass(frozen=True, slots=True)
class Score:
    """A check's value, with a reason and a label that are kept as they are given. A value of None is unknown.

    Example: `return Score(False, reason="The answer cites nothing.", label="uncited")`
    """

    value: bool | float | None
    reason: str | None = None
    label: str | None = None


NOT_APPLICABLE = Result(unknown=Unknown.NOT_APPLICABLE)
"""A check returns this for a case that it has nothing to say about. The case is left out of the metric and counted."""

Returned = bool | float | Score | Result | None
Scorer = Callable[[Case, Prediction], Returned]

ENTRY_POINTS = "assay.checks"


@dataclass(frozen=True)
class Check:
    """A scorer, with what a run needs to know about it, such as its range and the cases that it applies to."""

    score: Scorer
    applies: Callable[[Case], bool] | None = None
    """Cases with nothing to check are left out and counted, rather than passed."""
    needs_answer: bool = True
    range: tuple[float, float] = (0.0, 1.0)
    digest: str | None = None
    """The digest of any code or file that the options refer to."""
    layer: Layer = "outcome"
    aspect: Aspect | None = None
    reads_everything: bool = False
    """Whether the scorer gets the answer as it was written. Otherwise it gets what a customer would read."""


Factory = Callable[..., Check | Scorer]


def failed(why: Wording) -> Result:
    """Return a failure with its reason."""
    return FAILED.because(why)


def unknown(cause: Unknown, detail: Wording = "") -> Result:
    """Return a result that has no score, with its cause."""
    return Result(unknown=cause).because(detail)


def nothing_found(prediction: Prediction) -> Returned:
    """Return the pass of a check that looks for faults. An empty answer has none to find, so it is unknown."""
    if is_blank(visible_text(prediction.answer or "")) and not prediction.tool_calls:
        return unknown(Unknown.EMPTY_REPLY, phrase("the answer is empty"))
    return True


def no_value(column: str) -> Result:
    """Return the unknown result of a row that leaves a needed column empty."""
    return unknown(Unknown.MISSING_VALUE, phrase("no value in the column '{name}'", name=column))


def out_of_range(value: object, low: float, high: float) -> Result:
    """Return the unknown result of a value that is not a number within the check's range."""
    detail = phrase("{value} is not a score from {low} to {high}", value=value, low=low, high=high)
    return unknown(Unknown.INVALID_SCORE, detail)


def find_check(name: str) -> Factory | None:
    """Return the built-in or installed check of this name, or None."""
    factory: Factory | None = next((factory for factory in built_in_checks() if factory.__name__ == name), None)
    return factory or next((point.load() for point in _plugins() if point.name == name), None)


def is_pure(entry: Mapping[str, Any]) -> bool:
    """Tell whether a metric's entry names a built-in check that runs none of the user's code."""
    name = entry.get("check")
    if name in ("python", "command") or entry.get("shadow"):
        return False
    return any(factory.__name__ == name for factory in built_in_checks())


def built_in_checks() -> Iterator[Factory]:
    """Yield every check that comes with Assay."""
    for module in pkgutil.iter_modules(rules.__path__):
        yield from import_module(f"{rules.__name__}.{module.name}").CHECKS


def check_names() -> list[str]:
    """List the names of all built-in and installed checks."""
    return [*(factory.__name__ for factory in built_in_checks()), *(point.name for point in _plugins())]


def _plugins() -> Any:
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


@cache
def options_type(factory: Factory) -> type[msgspec.Struct]:
    """Turn a check's signature into a struct, which validates and describes its options."""
    hints = get_type_hints(factory, include_extras=True)
    fields = [
        (name, hints.get(name, Any), msgspec.NODEFAULT if given.default is given.empty else given.default)
        for name, given in inspect.signature(factory).parameters.items()
        if name != "folder"
    ]
    return msgspec.defstruct(factory.__name__, fields, kw_only=True)


@dataclass(frozen=True)
class SlowCheck(Check):
    """A check that mostly waits, so that `workers` rows are scored at once."""

    workers: int = 1
