"""A promptfoo config as suites: one for each prompt on each provider."""

from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import structs

from assay.files.document import Document
from assay.files.writing import write_rows
from assay.providers import ModelSpec
from assay.records.digests import digest
from assay.records.errors import InputError, suggestion
from assay.records.messages import Language, t
from assay.records.phrases import phrase
from assay.records.text.patterns import UserPattern
from assay.suite import Suite, load_suite
from assay.suite.importers.promptfoo.cases import Test, read_tests
from assay.suite.importers.promptfoo.metrics import (
    CRITERION,
    Grader,
    Rules,
    Slot,
    bind,
    choose_graders,
    lay_out,
    reference,
    requirement,
    requirement_in_gold,
)
from assay.suite.importers.promptfoo.models import provider_entry
from assay.suite.importers.promptfoo.naming import grouped_cases, variant_labels
from assay.suite.importers.promptfoo.providers import ConfiguredProvider, PromptedTarget, read_provider
from assay.suite.importers.promptfoo.reading import (
    BrokenTestError,
    Choices,
    CommandLineOptions,
    Config,
    ConfigReading,
    EvaluateOptions,
    Node,
    ProviderEntry,
)
from assay.suite.importers.promptfoo.templates import (
    Prompt,
    allowing_undefined,
    js_json,
    read_prompts,
    with_environment,
)
from assay.suite.importers.recorded import case_row, with_metadata
from assay.targets import TargetSpec

T = TypeVar("T")
_Texts = dict[str, tuple[str, list[str]] | InputError]
_LACKING_FLAGS = (
    "assertions", "envPath", "extension", "filterErrorsOnly", "filterFailing", "filterFailingOnly", "filterFirstN",
    "filterMetadata", "filterPattern", "filterPrompts", "filterProviders", "filterRange", "filterSample",
    "filterTargets", "generateSuggestions", "modelOutputs", "promptPrefix", "promptSuffix", "prompts", "providers",
    "tests", "var", "vars",
)  # fmt:skip
_MOST_PROBLEMS_SHOWN = 5


def load_variants(document: Document, overrides: Mapping[str, Any], plan_only: bool) -> dict[str, Suite]:
    """Build a suite for each prompt on each provider, from a config or from a suite that names one."""
    config, choices, own = _config_and_additions(document)
    choices = structs.replace(choices, **overrides)
    reading = ConfigReading(config.path.parent, plan_only)
    root = Node({} if config.data is None else config.data, config, reading)
    about, options = root.read(Config, refused=("nunjucksFilters", "basePath")), _options(root)
    with with_environment(root["env"]):
        prompts = read_prompts(root["prompts"].holding(about.prompts))
        variables = [name for prompt in prompts for name in prompt.variables]
        prompts = _kept(prompts, choices.filter_prompts, lambda prompt: [prompt.label])
        tests = read_tests(root, variables, choices.expand_variables)
        tests = dict(_kept([*tests.items()], choices.filter_pattern, lambda item: [item[1].entry.description or ""]))
        grader = choices.grader or options.grader
        models, judges = choose_graders(tests, root, grader, _mapping(document, own, "judges"))
        slots = lay_out(tests, judges)
        if "candidate" in own:
            targets = {}
            _report_unsent(reading, [test.problem for test in tests.values()])
        else:
            targets = _targets(root, prompts, tests, choices, options)
    _check_hooks_and_traces(root, tests)
    reading.finish()
    _add_notices(reading, about, tests)
    is_serial = any(test.options.run_serially for test in tests.values())
    defaults = {
        "name": about.description,
        "concurrency": 1 if options.delay or is_serial else options.max_concurrency,
        "slices": ["category"] if any(test.entry.metadata.get("category") for test in tests.values()) else [],
    }
    fixed = {"repeats": choices.repeat or own.get("repeats", options.repeat)}
    rubrics = [requirement(one) for test in tests.values() for one in test.assertions if not one.rule]

    @cache
    def suite_of(names: tuple[str, ...]) -> Suite:
        chosen = {name: tests[name] for name in names}
        own_slots = slots if len(chosen) == len(tests) else lay_out(chosen, judges)
        keys = defaults | own | fixed
        if elsewhere := slots.keys() - own_slots.keys():
            keys["metrics"] = {
                name: one for name, one in _mapping(document, own, "metrics").items() if name not in elsewhere
            }
        suite = _suite(document, keys, chosen, own_slots, models, rubrics)
        return replace(suite, notices=tuple(reading.notices.values()))

    if not targets:
        suite = suite_of(tuple(tests))
        return {suite.name: suite}
    return {
        label: _with_candidate(suite_of(target.test_names), spec, target) for label, (spec, target) in targets.items()
    }


def _with_candidate(suite: Suite, spec: TargetSpec, target: PromptedTarget) -> Suite:
    return replace(
        suite,
        spec=structs.replace(suite.spec, candidate=spec),
        targets={"candidate": spec, **suite.targets},
        live={"candidate": target},
    )


def _options(root: Node) -> CommandLineOptions:
    """Return `evaluateOptions`, with what `commandLineOptions` changes."""
    flags = root["commandLineOptions"].read(CommandLineOptions, _LACKING_FLAGS)
    options = root["evaluateOptions"].read(EvaluateOptions, _LACKING_FLAGS)
    return msgspec.convert(msgspec.to_builtins(options) | msgspec.to_builtins(flags), CommandLineOptions)


def _config_and_additions(document: Document) -> tuple[Document, Choices, dict[str, Any]]:
    """Return the config, with the choices and other keys of any suite that names it."""
    if "promptfoo" not in (document.data or {}):
        return document, Choices(), {}
    own = dict(document.data)
    given = own.pop("promptfoo")
    choices = document.convert({"config": given} if isinstance(given, str) else given, Choices, ("promptfoo",))
    return Document.load(document.path.parent / choices.config), choices, own


def _kept(items: list[T], pattern: str | None, names: Callable[[T], list[str]]) -> list[T]:
    try:
        kept = items if not pattern else [item for item in items if any(map(UserPattern(pattern).search, names(item)))]
    except ValueError as error:
        raise InputError(str(error)) from None
    if items and not kept:
        hint = suggestion(pattern or "", {names(item)[0] for item in items[:20]})
        raise InputError(t("Nothing matches the filter '{pattern}'. {hint}", pattern=pattern, hint=hint))
    return kept


def _mapping(document: Document, own: Mapping[str, Any], key: str) -> dict[str, dict[str, Any]]:
    return document.convert(own.get(key) or {}, dict[str, dict[str, Any]], (key,))


def _targets(
    root: Node, prompts: list[Prompt], tests: Mapping[str, Test], choices: Choices, options: EvaluateOptions
) -> dict[str, tuple[TargetSpec, PromptedTarget]]:
    listed = root["targets" if root["providers"].value is None else "providers"]
    if not listed.items() or (root["providers"].value and root["targets"].value):
        root.reading.refuse(root.error(t("A config needs either 'providers' or 'targets'.")))
    priced = any(assertion.kind == "cost" for test in tests.values() for assertion in test.assertions)
    entries = []
    for node in listed.entries():
        with node.checking():
            entries.append((provider_entry(node)[0], node))
    entries = _kept(entries, choices.filter_providers, lambda item: [item[0].label or item[0].id, item[0].id])
    filled = [_filled(prompt, tests) for prompt in prompts]
    asked: dict[tuple[int, str | int], tuple[Node, _Texts]] = {}
    for entry, node in entries:
        own = [at for at, prompt in enumerate(prompts) if _is_for(prompt, entry.prompts)]
        if prompts and not own:
            root.reading.refuse(node.error(t("None of this provider's 'prompts' is a prompt's label.")))
        for at in own:
            for name in (name for name in filled[at] if _may_answer(entry, tests[name])):
                # A test's own provider answers in place of each listed one, and gets a run of its own.
                instead = tests[name].written.provider
                key = (at, js_json([instead.value, entry.transform]) if instead else id(node))
                answering = _in_place_of(instead, entry) if instead and key not in asked else node
                asked.setdefault(key, (answering, {}))[1][name] = filled[at][name]
    pairs = []
    outcomes: list[str | InputError] = []
    for (at, _), (node, texts) in asked.items():
        with node.checking():
            provider, changed = _providers(node, prompts[at], {name: tests[name] for name in texts}, choices)
            if priced and provider.spec.model and not provider.spec.price:
                root.reading.notice(
                    phrase(
                        "'cost' will be unknown for {model}. Set inputCost and outputCost, per token, in its config.",
                        model=provider.label,
                    )
                )
            sent = {name: _sendable(text, tests[name], provider) for name, text in texts.items()}
            outcomes += sent.values()
            plan_only = root.reading.plan_only
            target = PromptedTarget(provider, changed, sent, tests, options, priced=priced, plan_only=plan_only)
            pairs.append((prompts[at], provider, target))
    if not asked:
        for _, node in entries:
            with node.checking():
                read_provider(node, choices.prices, {})
    _report_unsent(root.reading, outcomes)
    # A test that nothing answers would be left out in silence, unless a filter or another problem explains it.
    if not root.reading.has_problems and not (pairs and (choices.filter_providers or choices.filter_prompts)):
        answered = {name for _, texts in asked.values() for name in texts}
        for test in (test for name, test in tests.items() if name not in answered):
            root.reading.refuse(test.node.error(t("This test's 'providers' and 'prompts' leave nothing to run it.")))
    labels = variant_labels([(prompt.label, provider.label) for prompt, provider, _ in pairs])
    return {
        label: (structs.replace(provider.spec, version=digest([prompt.template, provider.label])), target)
        for label, (prompt, provider, target) in zip(labels, pairs, strict=True)
    }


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


def _report_unsent(reading: ConfigReading, outcomes: list[Any]) -> None:
    """Name the tests that cannot be sent. They are problems of the config if no other test can."""
    problems = {str(one): one for one in outcomes if isinstance(one, InputError)}
    if all(isinstance(one, InputError) for one in outcomes):
        for problem in problems.values():
            reading.refuse(problem)
    for problem in list(problems.values())[:_MOST_PROBLEMS_SHOWN]:
        said = InputError(problem.problem, problem.path and Path(problem.path).name, problem.line)
        reading.notice(phrase("A test cannot be sent, so its result will be unknown. {problem}", problem=said))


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


def _filled(prompt: Prompt, tests: Mapping[str, Test]) -> _Texts:
    """Return the prompt for each test that takes it, with the variables that the test lacks, or else its problem."""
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
                with allowing_undefined(test.node.reading, meant, prompt.template) as lacks:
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


def _check_hooks_and_traces(root: Node, tests: Mapping[str, Test]) -> None:
    """Refuse hooks and tracing wherever they could change a result."""
    for hook in root["extensions"].items():
        if str(hook.value).endswith(":afterAll"):
            root.reading.notice(phrase("An 'afterAll' hook is not called. It changes no result."))
        else:
            root.reading.refuse(hook.error(t("Hooks are not supported. Do their work before and after the run.")))
    tracing = root["tracing"].value
    has_code = any(one.has_score for test in tests.values() for one in test.assertions)
    if has_code and isinstance(tracing, dict) and tracing.get("enabled"):
        root.reading.refuse(root["tracing"].error(t("Assay gives an assertion's code no trace to check.")))


def _add_notices(reading: ConfigReading, about: Config, tests: Mapping[str, Test]) -> None:
    if about.output_path:
        reading.notice(phrase("'outputPath' is left alone. The results are in the run's folder."))
    if about.redteam is not None:
        reading.notice(
            phrase("'redteam' is left alone, as by promptfoo eval. Only the tests that are written are run.")
        )
    if about.sharing:
        reading.notice(phrase("'sharing' has no effect: Assay uploads nothing."))
    if bare := sum(not (test.assertions or test.lacks_its_checks) for test in tests.values()):
        reading.notice(phrase("Tests without an assertion, which count for nothing: {count}.", count=bare))
    if unchecked := sum(test.lacks_its_checks and not test.problem for test in tests.values()):
        reading.notice(
            phrase("Tests that expect something but have no assertion are unknown: {count}.", count=unchecked)
        )
    if any(not one.rule and one.entry.threshold is not None for test in tests.values() for one in test.assertions):
        reading.notice(phrase("The judge says pass or fail, so a rubric's 'threshold' is met by a pass alone."))


def _suite(
    document: Document,
    keys: Mapping[str, Any],
    tests: Mapping[str, Test],
    slots: Mapping[str, Slot],
    models: Mapping[str, ModelSpec | None],
    rubrics: list[str],
) -> Suite:
    if "dataset" in keys:
        raise document.error(t("The cases are the config's tests."), ("dataset",))
    own_metrics, own_judges = _mapping(document, keys, "metrics"), _mapping(document, keys, "judges")
    for name, own in own_metrics.items():
        if name not in slots and not own.keys() & {"check", "judge"}:
            problem = t("Unknown metric '{name}'. {hint}", name=name, hint=suggestion(name, slots))
            raise document.error(problem, ("metrics", name))
    language: Language = "zh" if keys.get("language") == "zh" else "en"
    rubric = {"criterion": CRITERION[language], "needs": ["reference"]}
    judges = {
        name: {"rubric": rubric, "model": msgspec.to_builtins(model)} | own_judges.get(name, {})
        for name, model in models.items()
    }
    declared = {name: slot.declaration(own_metrics.get(name, {})) for name, slot in slots.items()}
    whole = copy(document)
    whole.data = dict(keys) | {
        "dataset": _save_cases(document.path.parent, tests, language),
        "judges": own_judges | judges,
        "metrics": declared | {name: own for name, own in own_metrics.items() if name not in slots},
    }
    suite, rules = load_suite(whole), Rules(tests)
    # The run's folder must not claim that a built-in check or a plain judge gave these results.
    shown = {name: own | {"check": "promptfoo"} for name, own in declared.items()}
    bound = {name: replace(bind(suite.metrics[name], slot, rules), entry=shown[name]) for name, slot in slots.items()}
    return replace(
        suite,
        spec=structs.replace(suite.spec, metrics=suite.spec.metrics | shown),
        metrics=suite.metrics | bound,
        judges=suite.judges | {name: Grader(suite.judges[name], requirement_in_gold(rubrics)) for name in models},
    )


def _save_cases(folder: Path, tests: Mapping[str, Test], language: Language) -> str:
    """Save the cases beside the store, in a file named by their digest."""
    cases, rows = grouped_cases({name: test.variables for name, test in tests.items()}), []
    for name, test in tests.items():
        case = with_metadata(structs.replace(cases[name], ground_truth=reference(test, language)), test.entry.metadata)
        assertions = [structs.replace(one.entry, provider=None) for one in test.assertions]
        rows.append(case_row(case) | {"test": name, "assertions": assertions, "threshold": test.entry.threshold})
    path = Path(".assay", "promptfoo", f"{digest(rows)[-16:]}.jsonl")
    if not (folder / path).exists():
        write_rows(folder / path, rows)
    return path.as_posix()
