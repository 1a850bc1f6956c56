"""A config's tests, one for each combination of variables, with the defaults applied."""

import base64
import itertools
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import structs

from assay.files.document import Document
from assay.files.paths import relative
from assay.files.tables import column_key, read_rows
from assay.files.textfile import read_text, reading
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.suite.importers.promptfoo.assertions import Assertion, read_assertion
from assay.suite.importers.promptfoo.models import SAMPLING_KEYS
from assay.suite.importers.promptfoo.naming import case_ids
from assay.suite.importers.promptfoo.reading import LABELS, Node, S, Scenario, TestEntry, TestOptions
from assay.suite.importers.promptfoo.scripts import SCRIPT_FILE, Script, file_script, names_script, read_transform
from assay.suite.importers.promptfoo.sheets import SPECIAL_COLUMNS, row_as_test
from assay.suite.importers.promptfoo.templates import expanded, js_json, names_another

MAX_CASES = 100_000
_SHEETS = (".csv", ".tsv", ".xlsx", ".xls")
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_NOT_TEXT = (".pdf", ".mp3", ".mp4", ".wav")


@dataclass(frozen=True)
class Test:
    entry: TestEntry
    """With its variables as written: a file's name stands for its text."""
    options: TestOptions
    variables: dict[str, Any]
    assertions: list[Assertion]
    grader: Node | None
    default_grader: Node | None
    transform: Script | None
    node: Node

    @property
    def context(self) -> dict[str, Any]:
        """Return what promptfoo hands to the user's own code."""
        test = {"vars": self.variables, "description": self.entry.description, "metadata": self.entry.metadata}
        return {"vars": self.variables, "test": test}


@dataclass(frozen=True)
class _Written:
    entry: TestEntry
    options: TestOptions
    assertions: list[Node]
    node: Node


def model_settings(default: Node) -> dict[str, Any]:
    """Return the settings of a model, such as its temperature, that `defaultTest.options` gives."""
    tests = [node.value for node in default.entries() if isinstance(node.value, dict)]
    options = tests[-1].get("options") if tests else None
    return {key: options[key] for key in options if key in SAMPLING_KEYS} if isinstance(options, dict) else {}


def read_tests(root: Node, variables: Collection[str], expand_variables: bool) -> dict[str, Test]:
    """Return a config's tests by case id. The prompts' `variables` help to find a sheet's header."""
    tests, default = root["tests"], root["defaultTest"]
    shared = _Written(TestEntry(vars={}), TestOptions(), [], default)
    for node in default.entries():
        with node.checking():
            shared = _written(node, model_settings(default))
    written = [*_all_written(tests, variables)]
    for scenario in root["scenarios"].entries():
        with scenario.checking():
            scenario.read(Scenario)
            parts = [list(_all_written(scenario[key], variables)) for key in ("config", "tests")]
            if len(parts[0]) * len(parts[1]) > MAX_CASES:
                raise scenario.error(t("The tests expand to more than {count} cases.", count=MAX_CASES))
            written += itertools.starmap(_in_scenario, itertools.product(*parts)) if all(parts) else parts[0] + parts[1]
    if not (tests.items() or written):
        if tests.value is None and (shared.assertions or root["redteam"].value is None):
            written = [_Written(TestEntry(vars={}), TestOptions(), [], default)]
        else:
            root.reading.refuse(tests.error(t("There are no tests, so nothing would be checked.")))
    found: list[Test] = []
    for one in written:
        with one.node.checking():
            found += _combinations(one, shared, expand_variables, MAX_CASES - len(found))
    ids = case_ids([(test.entry.description, test.entry.vars) for test in found], shared.entry.vars)
    return dict(zip(ids, found, strict=True))


def _in_scenario(setting: _Written, test: _Written) -> _Written:
    entry = structs.replace(
        _over(setting.entry, test.entry),
        vars=setting.entry.vars | test.entry.vars,
        metadata=setting.entry.metadata | test.entry.metadata,
    )
    return _Written(entry, _over(setting.options, test.options), setting.assertions + test.assertions, test.node)


def _over(base: S, own: S) -> S:
    """Return `base` with each field that `own` sets."""
    return structs.replace(base, **{name: value for name, value in structs.asdict(own).items() if value is not None})


def _all_written(tests: Node, variables: Collection[str]) -> list[_Written]:
    found = []
    for item in tests.items():
        with item.checking():
            for node in _test_nodes(item, variables):
                with node.checking():
                    found.append(_written(node, {}))
    return found


def _test_nodes(item: Node, variables: Collection[str]) -> list[Node]:
    if isinstance(item.value, dict) and isinstance(item.value.get("path"), str):
        return _generated(item["path"], *([item.value["config"]] if "config" in item.value else []))
    if not isinstance(item.value, str):
        return [item.followed()]
    name, _, sheet = item.value.partition("#")
    if "://" in name and not item.is_file:
        raise item.error(t("Tests must be in the config or in a local file."))
    if SCRIPT_FILE.fullmatch(name):
        return _generated(item)
    return [node for path in item.holding(name).paths() for node in _file_nodes(item, path, sheet or None, variables)]


def _generated(item: Node, *config: Any) -> list[Node]:
    tests = file_script(item, "generate_tests").at_load(*config)
    if not isinstance(tests, list) or not tests:
        raise item.error(t("There are no tests in {name}.", name=item.value))
    return [item.holding(test) for test in tests]


def _file_nodes(item: Node, path: Path, sheet: str | None, variables: Collection[str]) -> list[Node]:
    suffix = path.suffix.lower()
    if suffix not in (".jsonl", *_SHEETS):
        nodes = [node.followed() for node in item.load(path).items()]
    else:
        rows = list(read_rows(path, {*map(column_key, (*variables, *SPECIAL_COLUMNS))}, sheet, blanks=True))
        nodes = [Node(row, Document(None, path), item.reading, (), line) for line, row in rows]
    if not nodes:
        raise item.error(t("There are no tests in {name}.", name=path.name))
    if suffix not in _SHEETS:
        return nodes
    tests = []
    for node in nodes:
        with node.checking():
            tests.append(node.holding(row_as_test(node.value, variables)))
    return tests


def _written(node: Node, settings: Mapping[str, Any]) -> _Written:
    entry = node.read(TestEntry, ignored=LABELS)
    node = node.holding(node.value or {})
    variables: dict[str, Any] = {}
    for source in node["vars"].items():
        for part in map(source.load, _beside(source)) if isinstance(source.value, str) else [source]:
            if not isinstance(part.value, dict):
                raise part.error(t("This must be a mapping of keys to values."))
            variables |= {str(name): value for name, value in part.value.items()}
    given = node["options"]
    if settings:
        given = given.holding({key: value for key, value in given.value.items() if key not in settings})
    options = given.read(TestOptions, ignored=("timeout", "timeoutMs"))
    return _Written(structs.replace(entry, vars=variables), options, list(node["assert"].entries()), node)


def _beside(source: Node) -> list[Path]:
    """Find a file of variables beside the file that names it, or else beside the config."""
    try:
        return source.paths(source.folder)
    except InputError:
        return source.paths()


def _combinations(own: _Written, shared: _Written, expand_variables: bool, room: int) -> Iterator[Test]:
    options = _over(shared.options, own.options)
    entry = structs.replace(
        own.entry,
        threshold=shared.entry.threshold if own.entry.threshold is None else own.entry.threshold,
        metadata=shared.entry.metadata | own.entry.metadata,
        providers=shared.entry.providers if own.entry.providers is None else own.entry.providers,
        prompts=shared.entry.prompts if own.entry.prompts is None else own.entry.prompts,
    )
    if shared.entry.provider_output is not None:
        raise shared.node["providerOutput"].error(t("This key is not supported. {hint}", hint=""))
    graders = [
        part.node["options"].holding({"provider": part.options.provider})["provider"] if part.options.provider else None
        for part in (own, shared)
    ]
    nodes = [*([] if own.options.disable_default_asserts else shared.assertions), *own.assertions]
    written = shared.entry.vars | entry.vars
    if options.transform_vars:
        changed = _script(own, shared, options.transform_vars, "vars").at_load(written, {"prompt": {}})
        if not isinstance(changed, dict):
            raise own.node.error(t("'transformVars' must return an object."))
        written |= changed
    code = options.transform or options.postprocess
    transform = _script(own, shared, code, "output") if code else None
    choices = [
        [value] if options.disable_var_expansion else _choices(own.node.holding(value)) for value in written.values()
    ]
    if math.prod(map(len, choices)) > room:
        raise own.node.error(t("The tests expand to more than {count} cases.", count=MAX_CASES))
    for values in itertools.product(*choices):
        chosen = dict(zip(written, values, strict=True))
        variables = {name: _loaded(own.node.holding(value), name, chosen) for name, value in chosen.items()}
        if expand_variables:
            variables = expanded(variables)
        elif names_another(variables):
            own.node.reading.notice(
                phrase("A variable names another, and was left as written. To fill it in, add --expand-variables.")
            )
        assertions = []
        for node in nodes:
            with node.checking():
                assertions.append(read_assertion(node, variables, graders[0] or graders[1]))
        own_entry = structs.replace(entry, vars=chosen)
        yield Test(own_entry, options, variables, assertions, graders[0], graders[1], transform, own.node)


def _script(own: _Written, shared: _Written, code: str, subject: str) -> Script:
    """Read a transform, at the place where it was written."""
    writer = own if code in structs.astuple(own.options) else shared
    return read_transform(writer.node["options"].holding(code), subject)


def _choices(variable: Node) -> list[Any]:
    """A list of texts, or a glob, makes one case of each."""
    if variable.is_file and not names_script(variable.value) and len(paths := variable.paths()) > 1:
        return [f"file://{relative(path, variable.reading.folder)}" for path in paths]
    value = variable.value
    return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]


def _loaded(variable: Node, name: str, others: Mapping[str, Any]) -> Any:
    if names_script(variable.value):
        returned = file_script(variable, "get_var").at_load(name, "", others)
        if not isinstance(returned, dict) or returned.get("error") or not isinstance(returned.get("output"), str):
            raise variable.error(t("The script for the variable '{name}' must return text as 'output'.", name=name))
        return returned["output"].strip()
    if not variable.is_file:
        return variable.value.removesuffix("\n") if isinstance(variable.value, str) else variable.value
    path = variable.paths()[0]
    if kind := _IMAGES.get(path.suffix.lower()):
        with reading(path):
            return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
    if path.suffix.lower() in _NOT_TEXT:
        raise variable.unsupported_file(path)
    return js_json(variable.load(path).value) if path.suffix.lower() in (".yaml", ".yml") else read_text(path).strip()
