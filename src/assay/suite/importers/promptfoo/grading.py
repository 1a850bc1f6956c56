"""Scoring a test: its rules, its rubrics, and the weighted mean that a `threshold` asks for."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import structs

from assay.checks.apply import WRITTEN
from assay.checks.registry import unknown
from assay.files.user_code.functions import describe
from assay.gate.stats.bounds import ROUNDING
from assay.judges import Ask, Judge
from assay.records.messages import Language, t
from assay.records.phrases import Wording, joined, phrase
from assay.records.results import PASSED, Result, Side, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten
from assay.suite.importers.promptfoo.assertions import RUBRIC, Assertion
from assay.suite.importers.promptfoo.cases import Test
from assay.suite.importers.promptfoo.templates import js_json

CRITERION = {
    "en": "The answer meets the requirement that is given as the reference.",
    "zh": "回答满足 reference 中给出的要求。",
}
_ENOUGH_WEIGHT = {
    "en": "The weights in brackets add up to at least {needed:g}, counting only what is true of the answer:",
    "zh": "在下列各项中，回答满足的各项的权重（见方括号）之和不小于 {needed:g}：",
}


def requirement(assertion: Assertion) -> str:
    """Word a rubric for the judge. A negated one is asked as such, so that the judge's pass is the assertion's."""
    value = assertion.entry.value
    text = (value if isinstance(value, str) else js_json(value)).strip()
    return text if assertion.entry.type == RUBRIC else f"This must NOT be true of the answer: {text}"


def reference(test: Test, language: Language) -> str | None:
    """Word a test's rubrics for a person. Under a threshold, missing one rubric need not fail the test."""
    rubrics = [one for one in test.assertions if not one.rule]
    counted = [one for one in rubrics if one.entry.weight]
    if test.entry.threshold is None or len(set(map(requirement, counted))) < 2:
        return "\n".join(map(requirement, counted or rubrics)) or None
    needed = test.entry.threshold * sum(one.entry.weight for one in test.assertions)
    parts = (f"[{one.entry.weight:g}] {_in_words(one)}" for one in test.assertions)
    return "\n".join([_ENOUGH_WEIGHT[language].format(needed=needed), *parts])


def _in_words(assertion: Assertion) -> str:
    entry = assertion.entry
    if not assertion.rule:
        return requirement(assertion)
    return " ".join([entry.type, *(js_json(part) for part in (entry.value, entry.threshold) if part is not None)])


class Rules:
    """Runs each rule once for an answer, however many metrics show it."""

    def __init__(self, tests: Mapping[str, Test]) -> None:
        self.tests = tests
        self._known: dict[tuple[Any, ...], Result] = {}

    def result(self, name: str, position: int, prediction: Prediction) -> Result:
        extra, test = prediction.extra, self.tests[name]
        read = repr([extra.get("prompt"), extra.get("cost"), extra.get(WRITTEN), bool(prediction.tool_calls)])
        key = (name, position, prediction.answer, prediction.latency_ms, read)
        if key not in self._known:
            rule = test.assertions[position].rule
            assert rule
            try:
                self._known[key] = rule(prediction, test.context)
            except (Exception, SystemExit) as error:
                self._known[key] = unknown(Unknown.CHECK_ERROR, shorten(describe(error), 300))
        return self._known[key]

    def results(self, name: str, prediction: Prediction) -> dict[int, Result]:
        assertions = enumerate(self.tests[name].assertions)
        return {position: self.result(name, position, prediction) for position, one in assertions if one.rule}

    def whole(self, name: str, prediction: Prediction) -> Result:
        """Return the test's outcome by its rules alone."""
        test, results = self.tests[name], self.results(name, prediction)
        if test.entry.threshold is not None:
            return weighted(test, results)
        counted = [result for position, result in results.items() if test.assertions[position].entry.weight]
        if failures := _failures(counted):
            return Result(0.0).because(failures)
        return next((result for result in counted if result.unknown), PASSED)


def _failures(results: Iterable[Result]) -> Wording:
    return joined(result.why or "-" for result in results if result.score == 0)


def weighted(test: Test, results: Mapping[int, Result]) -> Result:
    """Score a test against its threshold. The result is unknown if unknown assertions could change it."""
    weights = [assertion.entry.weight for assertion in test.assertions]
    known = {position: result for position, result in results.items() if result.score is not None}
    earned = sum(weights[at] * ((one.score or 0) if one.raw is None else one.raw) for at, one in known.items())
    open_weight = sum(weight for position, weight in enumerate(weights) if position not in known)
    low, high = (part / (sum(weights) or 1) for part in (earned, earned + open_weight))
    threshold = (test.entry.threshold or 0) - ROUNDING
    if low >= threshold:
        return PASSED
    if high < threshold:
        why = phrase("score {score} is under {threshold}", score=f"{high:.2f}", threshold=f"{test.entry.threshold:g}")
        return Result(0.0).because(joined([why, _failures(known.values())]))
    return next((result for result in results.values() if result.unknown), unknown(Unknown.NOT_JUDGED))


class Grader(Judge):
    """One judge for every rubric: it is shown the answer and the case's requirement, and not the question."""

    def __init__(self, judge: Judge, requirement_of: Callable[[Case], str | None]) -> None:
        super().__init__(judge.spec, judge.rubric, judge.providers)
        self.judge, self._requirement_of = judge, requirement_of

    def identity(self) -> dict[str, Any]:
        return self.judge.identity()

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        return one.answer == other.answer

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        return await self.judge.score(Case(case.id, ground_truth=self._requirement_of(case)), prediction, side, ask)


class WeightedGrader(Grader):
    """A test with a `threshold` and a rubric. It shares its calls with the rubrics' own metrics."""

    def __init__(self, judge: Judge, rules: Rules) -> None:
        super().__init__(judge, lambda case: None)
        self._rules = rules

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        ours, theirs = (self._rules.results(case.extra["test"], prediction) for prediction in (one, other))
        return one.answer == other.answer and ours == theirs

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        test, results = self._rules.tests[case.extra["test"]], self._rules.results(case.extra["test"], prediction)
        if not (settled := weighted(test, results)).unknown:
            return settled
        for position, assertion in enumerate(test.assertions):
            if not assertion.rule:
                asked = Case(case.id, ground_truth=requirement(assertion))
                results[position] = await self.judge.score(asked, prediction, side, ask)
        return structs.replace(weighted(test, results), source="judge")


def requirement_in_gold(known: Sequence[str]) -> Callable[[Case], str | None]:
    """Return a function that finds a labelled row's rubric, which it must name if there are several."""
    only = known[0] if len(set(known)) == 1 else None
    return lambda case: str(case.extra.get("rubric") or only or case.ground_truth or "")
