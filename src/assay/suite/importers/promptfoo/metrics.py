"""How a config's assertions become metrics, and how each is scored: by rules, by a judge, or by a weighted mean.

`rules` gates every rule of a test at once, and each rule is also reported under its own name. A rubric's metric holds
one vote a case, so that a certificate's error rates apply to it.
"""

import asyncio
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from msgspec import structs

from assay.checks.apply import WRITTEN, as_shown
from assay.checks.registry import Check, SlowCheck, unknown
from assay.files.tables import column_key
from assay.files.textfile import mend_text
from assay.gate.stats.bounds import ROUNDING
from assay.judges import Ask, Judge
from assay.providers import ModelSpec
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.masking import mask
from assay.records.messages import Language, t
from assay.records.phrases import Wording, joined, phrase
from assay.records.results import PASSED, Result, Side, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten
from assay.suite import Metric
from assay.suite.importers.names import numbered
from assay.suite.importers.promptfoo.assertions import Assertion, earned
from assay.suite.importers.promptfoo.cases import Test
from assay.suite.importers.promptfoo.graded import RUBRIC
from assay.suite.importers.promptfoo.models import chat_model, provider_entry
from assay.suite.importers.promptfoo.outputs import CALLS, STRUCTURED
from assay.suite.importers.promptfoo.reading import DOCUMENT_SUFFIXES, Node
from assay.suite.importers.promptfoo.scripts import cause_of
from assay.suite.importers.promptfoo.templates import js_json, with_environment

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
    return text if assertion.entry.type == assertion.kind else f"This must NOT be true of the answer: {text}"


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
        parts = map(extra.get, ("prompt", "cost", "metadata", WRITTEN, STRUCTURED, CALLS))
        read = repr([*parts, prediction.usage, bool(prediction.tool_calls)])
        key = (name, position, prediction.answer, prediction.latency_ms, read)
        if key not in self._known:
            rule = test.assertions[position].rule
            assert rule
            try:
                self._known[key] = rule(prediction, test.context)
            except (Exception, SystemExit) as error:
                self._known[key] = _raised(error)
        return self._known[key]

    def results(self, name: str, prediction: Prediction) -> dict[int, Result]:
        assertions = enumerate(self.tests[name].assertions)
        return {position: self.result(name, position, prediction) for position, one in assertions if one.rule}

    def whole(self, name: str, prediction: Prediction) -> Result:
        """Return the test's outcome by its rules alone."""
        test, results = self.tests[name], self.results(name, prediction)
        if not test.assertions:
            return unknown(Unknown.NOT_JUDGED, phrase("the test has no assertion"))
        if test.entry.threshold is not None:
            return weighted(test, results)
        counted = [result for position, result in results.items() if test.assertions[position].entry.weight]
        if failures := _failures(counted):
            return Result(0.0).because(failures)
        return next((result for result in counted if result.unknown), PASSED)


def _raised(error: BaseException) -> Result:
    return unknown(Unknown.CHECK_ERROR, shorten(mask(mend_text(cause_of(error))), 300))


def _failures(results: Iterable[Result]) -> Wording:
    return joined(result.why or "-" for result in results if result.score == 0)


def weighted(test: Test, results: Mapping[int, Result]) -> Result:
    """Score a test against its threshold. The result is unknown if unknown assertions could change it."""
    weights = [assertion.entry.weight for assertion in test.assertions]
    known = {position: result for position, result in results.items() if result.score is not None}
    total = sum(weights[at] * earned(one) for at, one in known.items())
    open_weight = sum(weight for position, weight in enumerate(weights) if position not in known)
    low, high = (part / (sum(weights) or 1) for part in (total, total + open_weight))
    threshold = (test.entry.threshold or 0) - ROUNDING
    if low >= threshold:
        return PASSED
    if high < threshold:
        why = phrase("score {score} is under {threshold}", score=f"{high:.2f}", threshold=f"{test.entry.threshold:g}")
        return Result(0.0).because(joined([why, _failures(known.values())]))
    return next((result for result in results.values() if result.unknown), unknown(Unknown.NOT_JUDGED))


class Grader(Judge):
    """One judge for every rubric: it is shown the answer and the case's requirement, and not the question."""

    def __init__(self, judge: Judge, requirement_of: Callable[[Case], Assertion | str | None]) -> None:
        super().__init__(judge.spec, judge.rubric, judge.providers)
        self.judge, self._requirement_of = judge, requirement_of

    def identity(self) -> dict[str, Any]:
        return self.judge.identity()

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        return one.answer == other.answer

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        return await self._ask(self._requirement_of(case), case, prediction, side, ask)

    async def _ask(
        self, rubric: Assertion | str | None, case: Case, prediction: Prediction, side: Side, ask: Ask
    ) -> Result:
        if isinstance(rubric, Assertion) and rubric.transform:
            # The answer as it was written may hold what was redacted for the judge.
            visible = structs.replace(prediction, extra={STRUCTURED: prediction.extra.get(STRUCTURED)})
            try:
                prediction = as_shown(await asyncio.to_thread(rubric.transform, visible))
            except (Exception, SystemExit) as error:
                return _raised(error)
        text = requirement(rubric) if isinstance(rubric, Assertion) else rubric
        return await self.judge.score(Case(case.id, ground_truth=text), prediction, side, ask)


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
                results[position] = await self._ask(assertion, case, prediction, side, ask)
        return structs.replace(weighted(test, results), source="judge")


def requirement_in_gold(known: Sequence[str]) -> Callable[[Case], str | None]:
    """Return a function that finds a labelled row's rubric, which it must name if there are several."""
    only = known[0] if len(set(known)) == 1 else None
    return lambda case: str(case.extra.get("rubric") or only or case.ground_truth or "")


RULES, WEIGHTED = "rules", "weighted"
_EMBEDDING_CALLS = 4


@dataclass
class Slot:
    """One metric. `positions` gives, by test, which assertion it is; None stands for the test as a whole."""

    judge: str | None
    gates: bool
    positions: dict[str, int | None] = field(default_factory=dict)

    def declaration(self, own: Mapping[str, Any]) -> dict[str, Any]:
        """Write the metric as a suite would. A rule is declared as a 0-or-1 check, and `bind` gives it its scorer."""
        scorer = {"judge": self.judge} if self.judge else {"check": "json"}
        checklist = self.gates and not own.keys() & {"min", "max", "hard"}
        declared = ({"min": 1, "basis": "observed"} if checklist else {}) | dict(own) | scorer
        # A certificate's error rates are those of one vote, and a weighted test may rest on several.
        return declared | {"basis": "observed"} if self.judge and None in self.positions.values() else declared


def lay_out(tests: Mapping[str, Test], judges: Mapping[tuple[str, int], str]) -> dict[str, Slot]:
    """Assign every assertion to a metric. `judges` names each rubric's judge, by test and position."""
    slots: dict[str, Slot] = {}

    def add(name: str, slot: Slot, test: str, position: int | None) -> None:
        if (held := slots.setdefault(name, slot)).judge != slot.judge or held.gates != slot.gates:
            raise InputError(t("'{name}' names assertions of different kinds. Give each its own 'metric'.", name=name))
        held.positions[test] = position

    for name, test in tests.items():
        with test.node.checking():
            asked = {judges[name, at] for at, one in enumerate(test.assertions) if not one.rule and one.entry.weight}
            if test.entry.threshold is not None and asked:
                if len(asked) > 1:
                    raise InputError(t("In a test with a 'threshold', all rubrics must have the same judge."))
                if any(one.embedder for one in test.assertions):
                    # A plan scores such a test's rules to count the judge's calls, and must not pay for embeddings.
                    raise InputError(t("A test with a 'threshold' cannot have both 'similar' and a rubric."))
                judge = asked.pop()
                add(WEIGHTED + judge.removeprefix(RUBRIC), Slot(judge, gates=True), name, None)
            elif test.lacks_its_checks or any(one.rule and one.entry.weight for one in test.assertions):
                add(RULES, Slot(None, gates=True), name, None)
            own = [(judges.get((name, position)), one) for position, one in enumerate(test.assertions)]
            gating = [bool(judge and one.entry.weight and test.entry.threshold is None) for judge, one in own]
            names = [
                _name(one.name, one.entry.metric, judge, gates) for (judge, one), gates in zip(own, gating, strict=True)
            ]
            for position, metric in enumerate(numbered(names)):
                add(metric, Slot(own[position][0], gating[position]), name, position)
    if not any(test.assertions for test in tests.values()):
        slots[RULES] = Slot(None, gates=True, positions=dict.fromkeys(tests))
    return dict(sorted(slots.items(), key=lambda item: (not item[1].gates, bool(item[1].judge), item[0])))


def _name(name: str, given: str | None, judge: str | None, gates: bool) -> str:
    """Rules and rubrics may share a `metric` in promptfoo, and here they never share a figure."""
    if judge is None:
        return f"{name}-rule" if name in (RULES, WEIGHTED) else name
    return (f"{given}:{judge}" if given else judge) + ("" if gates else "-advisory")


def bind(metric: Metric, slot: Slot, rules: Rules) -> Metric:
    """Give a declared metric the config's assertions as its scorer."""
    positions = slot.positions

    def check(case: Case, prediction: Prediction) -> Any:
        name = case.extra["test"]
        position = positions[name]
        return rules.whole(name, prediction) if position is None else rules.result(name, position, prediction)

    def requirement_of(case: Case) -> Assertion:
        name = case.extra["test"]
        return rules.tests[name].assertions[positions[name] or 0]

    code = {one.code_digest for name in positions for one in rules.tests[name].assertions if one.code_digest}
    metric = replace(
        metric,
        filters=(*metric.filters, lambda case: case.extra.get("test") in positions),
        digest=digest([metric.digest, positions, sorted(code)]),
    )
    if metric.judge is None:
        waits = any(one.embedder for name in positions for one in rules.tests[name].assertions)
        return replace(metric, check=SlowCheck(check, workers=_EMBEDDING_CALLS) if waits else Check(check))
    whole = None in positions.values()
    return replace(metric, judge=WeightedGrader(metric.judge, rules) if whole else Grader(metric.judge, requirement_of))


def choose_graders(
    tests: Mapping[str, Test], root: Node, named: str | None, own_judges: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, ModelSpec | None], dict[tuple[str, int], str]]:
    """Return each judge's model by name, and each rubric's judge by test and position."""
    providers = {
        (name, position): assertion.node["provider"] if assertion.entry.provider else test.grader
        for name, test in tests.items()
        for position, assertion in enumerate(test.assertions)
        if not assertion.rule
    }
    if not providers:
        return {}, {}
    default = next(iter(tests.values())).default_grader
    needed = None in providers.values()
    usual = _usual_model(root, named, default, required=needed and "model" not in own_judges.get(RUBRIC, {}))
    others: dict[str, ModelSpec] = {}
    for node in filter(None, providers.values()):
        with node.checking():
            if (written := js_json(node.value)) not in others:
                others[written] = _model(node, root)
    if not needed:
        usual = next(iter(others.values()), None)
    apart = {written: model for written, model in others.items() if model != usual}
    unique = numbered(f"{RUBRIC}-{column_key(model.name or '')}" for model in apart.values())
    names = dict(zip(apart, unique, strict=True))
    judges = {place: names.get(js_json(node.value), RUBRIC) if node else RUBRIC for place, node in providers.items()}
    return {RUBRIC: usual} | {names[written]: model for written, model in apart.items()}, judges


def _usual_model(root: Node, named: str | None, default: Node | None, required: bool) -> ModelSpec | None:
    if named := named or (None if default else os.getenv("ASSAY_GRADER")):
        return _model(root.holding(named), root)
    if default:
        with default.checking():
            return _model(default, root)
    elif required:
        problem = t("llm-rubric needs a judge, and the config names none. Add: --grader openai:MODEL")
        root.reading.refuse(root.error(problem))
    return None


def _model(node: Node, root: Node) -> ModelSpec:
    """Read a judge. A bare name means the config's provider of that id or label, with its address and key."""
    if node.is_file and node.value.lower().endswith(DOCUMENT_SUFFIXES):
        node = node.load(node.paths()[0])
    if isinstance(node.value, list) and len(node.value) == 1:
        node = node[0]
    if isinstance(node.value, dict) and "text" in node.value and "id" not in node.value:
        node = node["text"]
    if isinstance(node.value, str):
        listed = [one for key in ("providers", "targets") for one in root[key].entries() if isinstance(one.value, dict)]
        node = next((one for key in ("id", "label") for one in listed if one.value.get(key) == node.value), node)
    entry, config = provider_entry(node)
    with with_environment(node.holding(entry.env)):
        if model := chat_model(entry, config, {}, judge=True):
            return model
    problem = t("'{name}' cannot judge. Name a chat model, such as openai:MODEL.", name=entry.id)
    raise node.error(problem) if node.at else InputError(problem)
