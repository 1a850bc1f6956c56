"""Checks on how steady, quick and cheap a product is. A check across repeats scores each case on its first."""

from collections.abc import Callable, Iterator, Sequence
from itertools import combinations, pairwise
from math import comb
from statistics import fmean
from typing import Annotated

from msgspec import Meta

from assay.checks.apply import as_shown, unusable
from assay.checks.derived import Derive, Derived, Sheet
from assay.checks.registry import Check, Returned, no_value, unknown
from assay.records.phrases import phrase
from assay.records.report import Unit, quantity
from assay.records.results import Result, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text.words import words

Tries = Annotated[int, Meta(ge=1)]


def pass_at_k(*, of: str, k: Tries) -> Check:
    """The chance that at least one of `k` tries passes the metric `of`, estimated without bias from all repeats."""
    # This is the estimator of Chen et al. (2021), "Evaluating Large Language Models Trained on Code".
    return _chance(of, k, lambda tries, passed: 1 - comb(tries - passed, k) / comb(tries, k))


def pass_all_k(*, of: str, k: Tries) -> Check:
    """pass^k: the chance that all of `k` tries pass the metric `of`, estimated without bias from all repeats."""
    # This is the estimator of Yao et al. (2024), "τ-bench".
    return _chance(of, k, lambda tries, passed: comb(passed, k) / comb(tries, k))


def diversity() -> Check:
    """The mean Jaccard distance between the word pairs of two repeats: 0 if all are alike, 1 if none overlap."""

    def score(sheet: Sheet, rows: Sequence[int], predictions: list[Prediction]) -> Result:
        if problem := next(filter(None, map(unusable, predictions)), None):
            return problem
        tokens = [words(as_shown(prediction).answer or "") for prediction in predictions]
        if not all(tokens):
            return unknown(Unknown.EMPTY_REPLY, phrase("the answer is empty"))
        pairs = [{*pairwise(some)} or {("", "".join(some))} for some in tokens]
        return Result(fmean(1 - len(one & other) / len(one | other) for one, other in combinations(pairs, 2)))

    return Derived(derive=_across_repeats(score), least_repeats=2, layer="generation")


def _chance(of: str, k: int, estimate: Callable[[int, int], float]) -> Check:
    def score(sheet: Sheet, rows: Sequence[int], predictions: list[Prediction]) -> Result | None:
        if len(results := [result for row in rows if (result := sheet.results[of][row])]) < k:
            return None
        tries, passed = len(results), sum(result.score == 1 for result in results)
        open_tries = [result for result in results if result.unknown]
        if estimate(tries, passed) != estimate(tries, passed + len(open_tries)):
            return open_tries[0]
        return Result(estimate(tries, passed)).because(
            phrase("{passed} of {count} tries passed", passed=passed, count=tries)
        )

    return Derived(derive=_across_repeats(score), of=(of,), least_repeats=k)


def _across_repeats(score: Callable[[Sheet, Sequence[int], list[Prediction]], Result | None]) -> Derive:
    def derive(sheet: Sheet, applies: Sequence[bool]) -> Iterator[tuple[int, Result]]:
        lent = unknown(Unknown.MISSING_PREDICTION, phrase("there is one saved answer, and no repeats"))
        for rows in (rows for rows in sheet.repeats if applies[rows[0]]):
            predictions = sheet.predictions.take((row, row + 1) for row in rows)
            if result := score(sheet, rows, predictions):
                yield rows[0], lent if any(prediction.copy_of for prediction in predictions) else result

    return derive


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


CHECKS = (pass_at_k, pass_all_k, diversity, latency, cost)
