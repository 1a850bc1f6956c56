"""Which tests each prompt is filled in for, and which provider answers them."""

from collections.abc import Callable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.text.patterns import UserPattern
from assay.suite.importers.promptfoo.cases import Test
from assay.suite.importers.promptfoo.models import provider_entry
from assay.suite.importers.promptfoo.naming import variant_labels
from assay.suite.importers.promptfoo.providers import ConfiguredProvider, PromptedTarget, read_provider
from assay.suite.importers.promptfoo.reading import (
    BrokenTestError,
    Choices,
    ConfigReading,
    EvaluateOptions,
    Node,
    ProviderEntry,
)
from assay.suite.importers.promptfoo.templates import Prompt, allowing_undefined, js_json
from assay.targets import TargetSpec

T = TypeVar("T")
_Texts = dict[str, tuple[str, list[str]] | InputError]
_MOST_PROBLEMS_SHOWN = 5


def filtered(items: list[T], pattern: str | None, names: Callable[[T], list[str]]) -> list[T]:
    """Keep the items of which a name matches the pattern. Raise InputError if that leaves none."""
    try:
        kept = items if not pattern else [item for item in items if any(map(UserPattern(pattern).search, names(item)))]
    except ValueError as error:
        raise InputError(str(error)) from None
    if items and not kept:
        hint = suggestion(pattern or "", {names(item)[0] for item in items[:20]})
        raise InputError(t("Nothing matches the filter '{pattern}'. {hint}", pattern=pattern, hint=hint))
    return kept


def paired_targets(
    root: Node, prompts: list[Prompt], tests: Mapping[str, Test], choices: Choices, options: EvaluateOptions
) -> dict[str, tuple[TargetSpec, PromptedTarget]]:
    """Return a target for each prompt on each provider, by label."""
    reading, listed = root.reading, _listed(root, choices)
    priced = any(assertion.kind == "cost" for test in tests.values() for assertion in test.assertions)
    asked, pairs = _assigned(listed, prompts, tests), []
    outcomes: list[str | InputError] = []
    for prompt, node, texts in asked:
        with node.checking():
            provider, changed = _providers(node, prompt, {name: tests[name] for name in texts}, choices)
            if priced and provider.spec.model and not provider.spec.price:
                said = phrase(
                    "'cost' will be unknown for {model}. Set inputCost and outputCost, per token, in its config.",
                    model=provider.label,
                )
                reading.notice(said)
            sent = {name: _sendable(text, tests[name], provider) for name, text in texts.items()}
            outcomes += sent.values()
            target = PromptedTarget(provider, changed, sent, tests, options, priced=priced, plan_only=reading.plan_only)
            pairs.append((prompt, provider, target))
    if not asked:
        # The providers' problems belong in the same list as those that left no test.
        for _, node in listed:
            with node.checking():
                read_provider(node, choices.prices, {})
    report_unsent(reading, outcomes)
    # A test that nothing answers would be left out in silence, unless a filter or another problem explains it.
    if not reading.has_problems and not (pairs and (choices.filter_providers or choices.filter_prompts)):
        answered = {name for _, _, texts in asked for name in texts}
        for test in (test for name, test in tests.items() if name not in answered):
            reading.refuse(test.node.error(t("This test's 'providers' and 'prompts' leave nothing to run it.")))
    labels = variant_labels([(prompt.label, provider.label) for prompt, provider, _ in pairs])
    return {
        label: (structs.replace(provider.spec, version=digest([prompt.template, provider.label])), target)
        for label, (prompt, provider, target) in zip(labels, pairs, strict=True)
    }


def _listed(root: Node, choices: Choices) -> list[tuple[ProviderEntry, Node]]:
    listed = root["targets" if root["providers"].value is None else "providers"]
    if not listed.items() or (root["providers"].value and root["targets"].value):
        root.reading.refuse(root.error(t("A config needs either 'providers' or 'targets'.")))
    entries = []
    for node in listed.entries():
        with node.checking():
            entries.append((provider_entry(node)[0], node))
    return filtered(entries, choices.filter_providers, lambda item: [item[0].label or item[0].id, item[0].id])


def _assigned(
    listed: list[tuple[ProviderEntry, Node]], prompts: list[Prompt], tests: Mapping[str, Test]
) -> list[tuple[Prompt, Node, _Texts]]:
    """Give each prompt and provider its tests. A test's own provider answers in place of each listed one."""
    used = " ".join(prompt.template for prompt in prompts)
    filled = [_filled(prompt, tests, used) for prompt in prompts]
    asked: dict[tuple[int, str | int], tuple[Prompt, Node, _Texts]] = {}
    for number, (entry, node) in enumerate(listed):
        taken = [at for at, prompt in enumerate(prompts) if _is_for(prompt, entry.prompts)]
        if prompts and not taken:
            node.reading.refuse(node.error(t("None of this provider's 'prompts' is a prompt's label.")))
        for at in taken:
            for name in (name for name in filled[at] if _may_answer(entry, tests[name])):
                own = tests[name].written.provider
                key = (at, js_json([own.value, entry.transform]) if own else number)
                if key not in asked:
                    asked[key] = prompts[at], _in_place_of(own, entry) if own else node, {}
                asked[key][2][name] = filled[at][name]
        if tests and all(test.written.provider for test in tests.values()):
            _refuse_unasked(entry, node, [provider for _, provider, _ in asked.values()])
    return list(asked.values())


def _refuse_unasked(entry: ProviderEntry, node: Node, answering: list[Node]) -> None:
    """Refuse a listed provider that others replace in every test, since a PASS would say nothing about it."""
    names = [one.value.get("id") for one in answering if isinstance(one.value, dict)]
    if entry.id not in ("echo", *names):
        problem = t("Every test has its own 'provider', so this one is never asked. A judge belongs under 'options'.")
        node.reading.refuse(node.error(problem))


def _in_place_of(own: Node, listed: ProviderEntry) -> Node:
    """Return a test's own provider with the listed provider's transform, which is the one that promptfoo applies."""
    own = next(own.entries(), own)
    given = {"id": own.value} if isinstance(own.value, str) else own.value
    return own.holding(given | {"transform": listed.transform}) if isinstance(given, dict) and "id" in given else own


def _providers(
    node: Node, prompt: Prompt, tests: Mapping[str, Test], choices: Choices
) -> tuple[ConfiguredProvider, dict[str, ConfiguredProvider]]:
    """Open a provider with the first test's settings, and a model again for each test whose settings differ."""
    first, *_ = (test.settings for test in tests.values())
    usual = read_provider(node, choices.prices, prompt.entry.config | first)
    opened, changed = {}, {}
    for name, test in tests.items():
        if usual.spec.model and test.settings != first:
            written = js_json(test.settings)
            if written not in opened:
                opened[written] = read_provider(node, choices.prices, prompt.entry.config | test.settings)
            changed[name] = opened[written]
    return usual, changed


def report_unsent(reading: ConfigReading, outcomes: Sequence[str | InputError | None]) -> None:
    """Name the tests that cannot be sent. They are problems of the config if no other test can."""
    problems = {str(one): one for one in outcomes if isinstance(one, InputError)}
    if all(isinstance(one, InputError) for one in outcomes):
        for problem in problems.values():
            reading.refuse(problem)
    for problem in list(problems.values())[:_MOST_PROBLEMS_SHOWN]:
        said = InputError(problem.problem, problem.path and Path(problem.path).name, problem.line)
        reading.notice(phrase("A test cannot be sent, so its result will be unknown. {problem}", problem=said))
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        reading.notice(phrase("More tests that cannot be sent: {count}.", count=len(problems) - _MOST_PROBLEMS_SHOWN))


def _is_for(prompt: Prompt, wanted: list[str] | None) -> bool:
    """Tell whether a list of `prompts` takes this one, by its label, its id or its label's group."""
    names = [name for name in (prompt.label, prompt.entry.id) if name]
    return wanted is None or any(
        fnmatchcase(name, pattern) or name == pattern or name.startswith(f"{pattern}:")
        for name in names
        for pattern in wanted
    )


def _may_answer(provider: ProviderEntry, test: Test) -> bool:
    """Tell whether a test's list of `providers` takes this one, by its label, its id or the start of either."""
    names = [name for name in (provider.label, provider.id) if name]
    return test.entry.providers is None or any(
        name.replace("://./", "://") == wanted.replace("://./", "://")
        or name.startswith(wanted[:-1] if wanted.endswith("*") else f"{wanted}:")
        for name in names
        for wanted in test.entry.providers
    )


def _filled(prompt: Prompt, tests: Mapping[str, Test], used: str) -> _Texts:
    """Return the prompt for each test that takes it, with the variables that the test lacks, or else its problem.

    A variable that the text `used` mentions is not taken for a misspelling of another.
    """
    texts: _Texts = {}
    for name, test in tests.items():
        if not _is_for(prompt, test.entry.prompts):
            continue
        if test.problem:
            texts[name] = test.problem
            continue
        # The prompt of a config that has none cannot be misspelled.
        meant = test.variables if "prompts" in (prompt.node.document.data or {}) else {}
        with test.node.checking():
            try:
                with allowing_undefined(test.node.reading, meant, used) as lacks:
                    text = prompt.fill(test.variables, test.options.prefix or "", test.options.suffix or "")
                texts[name] = text, lacks
            except BrokenTestError as error:
                texts[name] = test.node.placed(error)
    return texts


def _sendable(filled: tuple[str, list[str]] | InputError, test: Test, provider: ConfiguredProvider) -> str | InputError:
    """Return a test's prompt or its problem. One of which nothing would be sent could pass its checks all the same."""
    if isinstance(filled, InputError):
        return filled
    text, lacks = filled
    if lacks and not (text.strip() or test.entry.provider_output is not None or provider.is_sent_variables(test)):
        return test.node.error(t("'{name}' is undefined, so nothing of this test would be sent.", name=lacks[0]))
    return text
