"""A promptfoo config as suites: one for each prompt on each provider."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay.files.document import Document
from assay.files.writing import write_rows
from assay.providers import ModelSpec
from assay.records.digests import digest
from assay.records.errors import suggestion
from assay.records.messages import Language, t
from assay.records.phrases import phrase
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
from assay.suite.importers.promptfoo.naming import grouped_cases
from assay.suite.importers.promptfoo.pairing import filtered, paired_targets, report_unsent
from assay.suite.importers.promptfoo.providers import PromptedTarget
from assay.suite.importers.promptfoo.reading import (
    Choices,
    CommandLineOptions,
    Config,
    ConfigReading,
    EvaluateOptions,
    Node,
)
from assay.suite.importers.promptfoo.templates import (
    read_prompts,
    with_environment,
)
from assay.suite.importers.recorded import case_row, with_metadata
from assay.targets import TargetSpec

_LACKING_FLAGS = (
    "assertions", "envPath", "extension", "filterErrorsOnly", "filterFailing", "filterFailingOnly", "filterFirstN",
    "filterMetadata", "filterPattern", "filterPrompts", "filterProviders", "filterRange", "filterSample",
    "filterTargets", "generateSuggestions", "modelOutputs", "promptPrefix", "promptSuffix", "prompts", "providers",
    "tests", "var", "vars",
)  # fmt:skip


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
        prompts = filtered(prompts, choices.filter_prompts, lambda prompt: [prompt.label])
        tests = read_tests(root, variables, choices.expand_variables)
        tests = dict(filtered([*tests.items()], choices.filter_pattern, lambda item: [item[1].entry.description or ""]))
        grader = choices.grader or options.grader
        models, judges = choose_graders(tests, root, grader, _mapping(document, own, "judges"))
        slots = lay_out(tests, judges)
        if "candidate" in own:
            targets = {}
            report_unsent(reading, [test.problem for test in tests.values()])
        else:
            targets = paired_targets(root, prompts, tests, choices, options)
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


def _mapping(document: Document, own: Mapping[str, Any], key: str) -> dict[str, dict[str, Any]]:
    return document.convert(own.get(key) or {}, dict[str, dict[str, Any]], (key,))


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
