"""Case ids that are the same whether a test comes from a config or from promptfoo's results."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from assay.files.shapes import id_from_input
from assay.records.rows import Case
from assay.suite.importers.names import numbered
from assay.suite.importers.promptfoo.templates import js_json


def _as_input(variables: Mapping[str, Any]) -> str:
    texts = {name: value if isinstance(value, str) else js_json(value) for name, value in sorted(variables.items())}
    return "".join(texts.values()) if len(texts) == 1 else "\n".join(f"{name}: {text}" for name, text in texts.items())


def case_ids(tests: Sequence[tuple[str | None, Mapping[str, Any]]], defaults: Mapping[str, Any]) -> list[str]:
    """Name each test by its description if that is unique, or else by its variables, but never by its place."""
    descriptions = Counter(description for description, _ in tests)

    def own(variables: Mapping[str, Any]) -> str:
        return _as_input({name: _portable(value) for name, value in variables.items() if defaults.get(name) != value})

    return numbered(
        id_from_input((description if descriptions[description] == 1 else None) or own(variables)) or "test"
        for description, variables in tests
    )


def grouped_cases(variables: Mapping[str, Mapping[str, Any]]) -> dict[str, Case]:
    """Make a case from each test's variables. Tests with the same variables form one group."""
    groups: dict[str, str] = {}
    texts = {name: _as_input(own) for name, own in variables.items()}
    return {name: Case(name, text, groups.setdefault(text or name, name)) for name, text in texts.items()}


def _portable(value: Any) -> Any:
    """Results spell a file's path in full, and a config does not."""
    return PureWindowsPath(value[7:]).name if isinstance(value, str) and value.startswith("file://") else value


def variant_labels(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Label each pair of prompt and provider with only what tells it from the others."""
    prompts, providers = ({pair[side] for pair in pairs} for side in (0, 1))
    return numbered(
        provider if len(prompts) == 1 else prompt if len(providers) == 1 else f"{prompt} / {provider}"
        for prompt, provider in pairs
    )
