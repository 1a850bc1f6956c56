"""How a config's assertions become metrics, and which model judges each rubric.

`rules` gates every rule of a test at once, and each rule is also reported under its own name. A rubric's metric holds
one vote a case, so that a certificate's error rates apply to it.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from assay.checks.registry import Check
from assay.files.tables import column_key
from assay.providers import ModelSpec
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Prediction
from assay.suite import Metric
from assay.suite.importers.names import numbered
from assay.suite.importers.promptfoo.assertions import RUBRIC
from assay.suite.importers.promptfoo.cases import Test
from assay.suite.importers.promptfoo.grading import Grader, Rules, WeightedGrader, requirement
from assay.suite.importers.promptfoo.providers import chat_model, provider_entry
from assay.suite.importers.promptfoo.reading import DOCUMENT_SUFFIXES, Node
from assay.suite.importers.promptfoo.templates import js_json

RULES, WEIGHTED = "rules", "weighted"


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
                judge = asked.pop()
                add(WEIGHTED + judge.removeprefix(RUBRIC), Slot(judge, gates=True), name, None)
            elif any(one.rule and one.entry.weight for one in test.assertions):
                add(RULES, Slot(None, gates=True), name, None)
            own = [(judges.get((name, position)), one) for position, one in enumerate(test.assertions)]
            gating = [bool(judge and one.entry.weight and test.entry.threshold is None) for judge, one in own]
            names = [
                _name(one.name, one.entry.metric, judge, gates) for (judge, one), gates in zip(own, gating, strict=True)
            ]
            for position, metric in enumerate(numbered(names)):
                add(metric, Slot(own[position][0], gating[position]), name, position)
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

    def requirement_of(case: Case) -> str:
        name = case.extra["test"]
        return requirement(rules.tests[name].assertions[positions[name] or 0])

    code = {one.code_digest for name in positions for one in rules.tests[name].assertions if one.code_digest}
    metric = replace(
        metric,
        filters=(*metric.filters, lambda case: case.extra.get("test") in positions),
        digest=digest([metric.digest, positions, sorted(code)]),
    )
    if metric.judge is None:
        return replace(metric, check=Check(check))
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
                others[written] = _model(node)
    if not needed:
        usual = next(iter(others.values()), None)
    apart = {written: model for written, model in others.items() if model != usual}
    unique = numbered(f"{RUBRIC}-{column_key(model.name or '')}" for model in apart.values())
    names = dict(zip(apart, unique, strict=True))
    judges = {place: names.get(js_json(node.value), RUBRIC) if node else RUBRIC for place, node in providers.items()}
    return {RUBRIC: usual} | {names[written]: model for written, model in apart.items()}, judges


def _usual_model(root: Node, named: str | None, default: Node | None, required: bool) -> ModelSpec | None:
    if named := named or (None if default else os.getenv("ASSAY_GRADER")):
        return _model(root.holding(named))
    if default:
        with default.checking():
            return _model(default)
    elif required:
        problem = t("llm-rubric needs a judge, and the config names none. Add: --grader openai:MODEL")
        root.reading.refuse(root.error(problem))
    return None


def _model(node: Node) -> ModelSpec:
    if node.is_file and node.value.lower().endswith(DOCUMENT_SUFFIXES):
        node = node.load(node.paths()[0])
    if isinstance(node.value, dict) and "text" in node.value and "id" not in node.value:
        node = node["text"]
    entry, config = provider_entry(node)
    if model := chat_model(entry, config, {}, judge=True):
        return model
    problem = t("'{name}' cannot judge. Name an openai, anthropic, ollama or deepseek chat model.", name=entry.id)
    raise node.error(problem) if node.at else InputError(problem)
