"""promptfoo's model-graded assertions, each worded as a requirement for the one judge."""

from collections.abc import Mapping
from typing import Any

from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite.importers.promptfoo.templates import js_json

RUBRIC = "llm-rubric"
_CONSISTENT = (
    "The answer does not contradict the expert's answer on any fact. It may say less or more."
    "\nQuestion: {question}\nExpert's answer: {value}"
)
_MEETS = "{value}\nThe answer responds to this: {question}"
GRADED = {
    RUBRIC: "{value}",
    "factuality": _CONSISTENT,
    "model-graded-factuality": _CONSISTENT,
    "model-graded-closedqa": _MEETS,
    "g-eval": _MEETS,
    "answer-relevance": "The answer directly addresses this question: {question}",
    "context-faithfulness": "Every claim in the answer follows from this context:\n{context}",
}


def graded_requirement(kind: str, value: Any, variables: Mapping[str, Any]) -> Any:
    """Word an assertion for the judge. The question is the variable `query`, or else all the variables."""
    wording = GRADED[kind]
    if "{value}" in wording and value in (None, [], ""):
        raise InputError(t("This assertion needs a 'value'."))
    if "{context}" in wording and not variables.get("context"):
        raise InputError(t("This assertion needs a variable named 'context'."))
    if kind == RUBRIC:
        return value
    parts = {"value": value, "question": variables.get("query") or variables, "context": variables.get("context")}
    return wording.format_map({name: part if isinstance(part, str) else js_json(part) for name, part in parts.items()})
