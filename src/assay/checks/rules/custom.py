"""Scores that come from the user: a recorded column, or a Python function."""

from pathlib import Path

from assay.checks.registry import Check, Score, unknown
from assay.files import cells
from assay.files.functions import load_function
from assay.files.tables import column_key
from assay.messages import t
from assay.records.results import Unknown
from assay.records.rows import Case, Prediction

_WORDS = {
    "pass": True,
    "fail": False,
    "通过": True,
    "不通过": False,
    "true": True,
    "false": False,
    "yes": True,
    "no": False,
}


def score(*, column: str, range: tuple[float, float] | None = None, pass_at: float | None = None) -> Check:
    """The number in the prediction's `column`, within `range` (0 to 1). With `pass_at`, whether it reaches that."""
    key = column_key(column)

    def scorer(case: Case, prediction: Prediction) -> Score:
        cell = getattr(prediction, key) if key in prediction.__struct_fields__ else prediction.extra.get(key)
        try:
            value = (
                None
                if cell is None
                else _WORDS[word]
                if (word := cells.comparable(cell)) in _WORDS
                else cells.number(cell)
            )
        except ValueError as error:
            return unknown(Unknown.INVALID_SCORE, str(error))
        if value is None:
            return unknown(Unknown.MISSING_VALUE, t("no value in the column '{name}'", name=column))
        if range and not range[0] <= value <= range[1]:
            return unknown(
                Unknown.INVALID_SCORE,
                t("{value} is not a score from {low} to {high}", value=value, low=range[0], high=range[1]),
            )
        return value if pass_at is None else value >= pass_at

    return Check(scorer, needs_answer=False, range=range if range and pass_at is None else (0.0, 1.0))


def python(*, function: str, range: tuple[float, float] = (0.0, 1.0), folder: Path) -> Check:
    """Your `function(case, prediction)`, named as `file.py:name`, returns a bool or a number within `range`."""
    loaded = load_function(function, folder)
    return Check(loaded.call, needs_answer=False, range=range, digest=loaded.digest)


CHECKS = (score, python)
