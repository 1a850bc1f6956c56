"""Opening a suite from any source: Assay's own file, a promptfoo config, or a dict."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, TypedDict, Unpack

from assay.files.document import Document
from assay.files.user_code.reads import recording
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import Side
from assay.suite import Suite, load_suite
from assay.suite.loading import SUITE_FILES, suite_file
from assay.targets.base import Target

PathLike = str | os.PathLike[str]
SuiteSource = PathLike | Suite | Mapping[str, Any]
"""A suite, its file or folder, or a dict of its keys."""

CONFIG_FILES = ("promptfooconfig.yaml", "promptfooconfig.yml", "promptfooconfig.json")


class PromptfooChoices(TypedDict, total=False):
    """promptfoo's flags of the same names, and whether a variable may name another."""

    grader: str | None
    filter_prompts: str | None
    filter_providers: str | None
    filter_pattern: str | None
    repeat: int | None
    expand_variables: bool


def load_variants(
    given: SuiteSource, *, plan_only: bool = False, **choices: Unpack[PromptfooChoices]
) -> dict[str, Suite]:
    """Load the suites in a source, by label. A promptfoo config has one for each prompt on each provider.

    With `plan_only`, a config needs none of the programs, packages and keys that a run calls, and cannot be run.

    for label, suite in assay.load_variants("promptfooconfig.yaml").items():
        print(label, assay.run(suite).verdict)
    """
    if not isinstance(given, str | os.PathLike):
        suite = given if isinstance(given, Suite) else load_suite(given)
        return {suite.name: suite}
    with recording() as reads:
        variants = _read_variants(suite_file(Path(given), (*SUITE_FILES, *CONFIG_FILES)), choices, plan_only)
    return {label: replace(suite, reads=reads) for label, suite in variants.items()}


def _read_variants(path: Path, choices: PromptfooChoices, plan_only: bool) -> dict[str, Suite]:
    chosen = {name: value for name, value in choices.items() if value}
    if path.suffix in (".js", ".cjs", ".mjs", ".ts"):
        raise InputError(t("A config in JavaScript is not supported. Write it as YAML or JSON."), path)
    document = Document.load(path)
    if _is_promptfoo(document):
        from assay.suite.importers.promptfoo import loading

        return loading.load_variants(document, chosen, plan_only)
    if chosen:
        raise InputError(t("--{flag} is only for promptfoo configs.", flag=next(iter(chosen)).replace("_", "-")), path)
    suite = load_suite(document)
    return {suite.name: suite}


def suite_from(given: SuiteSource, grader: str | None = None, *, plan_only: bool = False) -> Suite:
    """Load one suite. A config with several variants gives their shared cases and judges, and refuses to be run."""
    variants = load_variants(given, grader=grader, plan_only=plan_only)
    first, *others = variants.values()
    return replace(first, live={"candidate": _Undecided(list(variants))}) if others else first


def with_function(suite: Suite, side: Side, function: Callable[..., Any]) -> Suite:
    """Return the suite with one side's answers coming from a function."""
    made = load_suite({side: function})
    return replace(suite, targets=suite.targets | made.targets, live=suite.live | made.live)


def _is_promptfoo(document: Document) -> bool:
    keys = set(document.data) if isinstance(document.data, dict) else set()
    if document.path.name in CONFIG_FILES and (keys or document.data is None) and "dataset" not in keys:
        return True
    theirs = keys & {"prompts", "providers", "targets", "tests", "redteam"}
    return "promptfoo" in keys or bool(theirs and not keys & {"dataset", "metrics"})


class _Undecided(Target):
    def __init__(self, labels: list[str]) -> None:
        self._labels = labels

    def prepare(self) -> NoReturn:
        raise InputError(
            t(
                "The config has several prompts or providers: {labels}. "
                "Compare them, or choose one with filter_prompts and filter_providers.",
                labels=", ".join(self._labels),
            )
        )

    def request(self, turn: Any) -> NoReturn:
        self.prepare()

    async def send(self, request: Any) -> NoReturn:
        self.prepare()
