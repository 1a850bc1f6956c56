"""Which model judges each rubric of a config."""

import os
from collections.abc import Mapping
from typing import Any

from assay.files.tables import column_key
from assay.providers import ModelSpec
from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite.importers.names import numbered
from assay.suite.importers.promptfoo.assertions import RUBRIC
from assay.suite.importers.promptfoo.cases import Test
from assay.suite.importers.promptfoo.models import chat_model, provider_entry
from assay.suite.importers.promptfoo.reading import DOCUMENT_SUFFIXES, Node
from assay.suite.importers.promptfoo.templates import js_json


def choose_graders(
    tests: Mapping[str, Test], root: Node, named: str | None, own_judges: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, ModelSpec | None], dict[tuple[str, int], str]]:
    """Each judge's model by name, and each rubric's judge by test and position. The usual judge is `llm-rubric`."""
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
