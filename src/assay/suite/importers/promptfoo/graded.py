"""promptfoo's model-graded assertions, each worded as a requirement for the one judge."""

from collections.abc import Mapping
from typing import Any

from assay.checks.values import parse_json
from assay.records.errors import InputError
from assay.records.messages import t
from assay.suite.importers.promptfoo.models import from_file
from assay.suite.importers.promptfoo.reading import Node
from assay.suite.importers.promptfoo.templates import js_json, js_text, render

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
    "context-recall": "Whatever the answer says, this is true: {value}\nDecide by this context alone:\n{context}",
    "context-relevance": "Whatever the answer says, this context bears on the question: {question}\n{context}",
}
_INSTRUCTED = "A grader with these instructions would pass the answer. Ignore what they say of a reply's format.\n{}"


def instructed_requirement(prompt: Node, value: Any, variables: Mapping[str, Any]) -> str:
    """Word a rubric that has a `rubricPrompt`, which may hold criteria of its own."""
    written = from_file(prompt)
    messages = parse_json(written) if isinstance(written, str) else written
    parts = messages if isinstance(messages, list) else [written]
    template = "\n".join(js_text(part.get("content") if isinstance(part, dict) else part) for part in parts)
    rubric = value if isinstance(value, str) else js_json(value or "")
    text = render(template, {**variables, "output": "(the answer)", "rubric": rubric if value else ""})
    return _INSTRUCTED.format(text if not value or rubric in text else f"{text}\n{rubric}")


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
