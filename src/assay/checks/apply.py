"""The one place where a check meets a prediction, and whatever it returns or raises becomes a result."""

from collections.abc import Callable
from dataclasses import replace
from typing import SupportsFloat

from msgspec import structs

from assay.checks.registry import Check, Score, out_of_range, unknown
from assay.checks.values import ABSENT, as_text, at_path, parse_json
from assay.files.functions import describe
from assay.messages import t
from assay.records.results import FAILED, PASSED, Result, Unknown
from assay.records.rows import Case, Prediction
from assay.text import shorten

_MISSING = unknown(Unknown.MISSING_PREDICTION)


def unusable(prediction: Prediction, needs_answer: bool = True) -> Result | None:
    """The result for a prediction that cannot be scored."""
    if prediction.error:
        return unknown(Unknown.TARGET_ERROR, shorten(prediction.error, 300))
    return _MISSING if prediction.answer is None and (needs_answer or prediction.missing) else None


def narrow(prediction: Prediction, field: str) -> Prediction | Result:
    """The prediction with one field of its JSON answer as the answer, or the failure to find it."""
    value = at_path(parse_json(prediction.answer or ""), field)
    if value is ABSENT or value is None:
        return Result(0.0, detail=t("the answer is not JSON with a field '{name}'", name=field), layer="generation")
    return structs.replace(prediction, answer=as_text(value))


def on_field(check: Check, field: str, worst: float) -> Check:
    def scorer(case: Case, prediction: Prediction) -> Score:
        narrowed = narrow(prediction, field)
        if isinstance(narrowed, Result):
            return structs.replace(narrowed, score=worst)
        return check.score(case, narrowed)

    return replace(check, score=scorer, needs_answer=True)


def guarded(check: Check) -> Callable[[Case, Prediction], Result]:
    scorer, needs_answer, (lowest, highest) = check.score, check.needs_answer, check.range
    unit = lowest <= 0 and highest >= 1

    def score(case: Case, prediction: Prediction) -> Result:
        if (prediction.answer is None or prediction.error) and (problem := unusable(prediction, needs_answer)):
            return problem
        try:
            value = scorer(case, prediction)
        except (Exception, SystemExit) as error:
            return unknown(Unknown.CHECK_ERROR, shorten(describe(error), 300))
        if value is True and unit:
            return PASSED
        if value is False and unit:
            return FAILED
        result = value if isinstance(value, Result) else Result(float(value) if _is_number(value) else None)
        if result.unknown or (result.score is not None and lowest <= result.score <= highest):
            return result
        return out_of_range(shorten(repr(value)), lowest, highest)

    return score


def _is_number(value: object) -> bool:
    return isinstance(value, SupportsFloat) and getattr(value, "ndim", 0) == 0
