"""Scores that come from the user: a recorded column, or a Python function."""

from math import inf
from pathlib import Path

from assay.checks.registry import Check, Score, no_value, out_of_range, unknown
from assay.files import cells
from assay.files.tables import column_key
from assay.files.user_code.functions import describe, load_function
from assay.records.digests import digest
from assay.records.results import Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten


def score(*, column: str, range: tuple[float, float] | None = None, pass_at: float | None = None) -> Check:
    """The number in the prediction's `column`, within `range` (0 to 1). With `pass_at`, whether it reaches that."""
    key = column_key(column)
    # A mark such as 0.5 is a share, and a 3 out of 10 must not clear it.
    scale = range or ((0.0, 1.0) if pass_at is None or 0 < pass_at < 1 else (-inf, inf))

    def scorer(case: Case, prediction: Prediction) -> Score:
        cell = getattr(prediction, key) if key in prediction.__struct_fields__ else prediction.extra.get(key)
        if cell is not None and (verdict := cells.pass_or_fail(cells.comparable(cell))):
            return scale[verdict == "pass"] if pass_at is None else verdict == "pass"
        try:
            value = None if cell is None else cells.number(cell)
        except ValueError as error:
            return unknown(Unknown.INVALID_SCORE, str(error))
        if value is None:
            return no_value(column)
        if not scale[0] <= value <= scale[1]:
            return out_of_range(value, *scale)
        return value if pass_at is None else value >= pass_at

    return Check(scorer, needs_answer=False, range=scale if pass_at is None else (0.0, 1.0))


def python(*, function: str, range: tuple[float, float] = (0.0, 1.0), folder: Path) -> Check:
    """Your `function(case, prediction)`, named as `file.py:name`, returns a bool or a number within `range`.

    It is given the visible answer. Where something was hidden, `prediction.extra["answer_as_written"]` has it all.
    """
    loaded = load_function(function, folder)

    def scorer(case: Case, prediction: Prediction) -> Score:
        try:
            with loaded.watching():
                found: Score = loaded.call(case, prediction)
        except (Exception, KeyboardInterrupt):
            raise
        except BaseException as error:
            return unknown(Unknown.CHECK_ERROR, shorten(describe(error), 300))
        return found

    read = loaded.read_at_import()
    return Check(
        scorer, needs_answer=False, range=range, digest=digest([loaded.digest, read]) if read else loaded.digest
    )


CHECKS = (score, python)
