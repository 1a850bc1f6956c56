"""A config's tests, one for each combination of variables, with the defaults applied."""

import base64
import itertools
import math
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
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
from assay.records.text import shorten
from assay.suite.importers.promptfoo.assertions import Assertion, read_assertion, unpacked
from assay.suite.importers.promptfoo.models import LACKING, SAMPLING_KEYS
from assay.suite.importers.promptfoo.naming import case_ids
from assay.suite.importers.promptfoo.reading import BrokenTestError, Node, S, Scenario, TestEntry, TestOptions
from assay.suite.importers.promptfoo.scripts import SCRIPT_FILE, Script, file_script, names_script, read_transform
from assay.suite.importers.promptfoo.sheets import SPECIAL_COLUMNS, row_as_test
from assay.suite.importers.promptfoo.stray_keys import assertions_in
from assay.suite.importers.promptfoo.templates import expanded, js_json, names_another

MAX_CASES = 100_000
_SHEETS = (".csv", ".tsv", ".xlsx", ".xls")
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
_NOT_TEXT = (".pdf", ".mp3", ".mp4", ".wav")
_SETTINGS = {*SAMPLING_KEYS, "tools", "passthrough"}
_REFUSED_OPTIONS = {"storeOutputAs", "repeat", "factuality"}.union(
    *map(LACKING.__getitem__, ("azure", "anthropic", "google"))
)
_EXPECTATION = re.compile(r"expect|check|criteri|rubric|valid|should|must", re.I)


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
    written: "_Written"
    """With the defaults applied."""
    problem: InputError | None = None
    """Why it cannot be sent. Such a test has no assertions."""

    @property
    def node(self) -> Node:
        """Return the place where the test is written."""
        return self.written.node

    @property
    def settings(self) -> dict[str, Any]:
        """Return the settings of a model, such as its temperature, that the test's `options` give."""
        return {key: value for key, value in self.written.other_options.items() if key in _SETTINGS}

    @property
    def lacks_its_checks(self) -> bool:
        """Tell whether the test has no assertion though it was meant to check something, so that it cannot pass."""
        return not self.assertions and bool(self.problem or any(map(_EXPECTATION.search, self.written.other_keys)))

    @property
    def context(self) -> dict[str, Any]:
        """Return what promptfoo hands to the user's own code, which may read keys that promptfoo does not."""
        test = {"vars": self.variables, "description": self.entry.description, "metadata": self.entry.metadata}
        options = {"options": self.written.other_options} if self.written.other_options else {}
        return {"vars": self.variables, "test": self.written.other_keys | options | test}


@dataclass(frozen=True)
class _Written:
    entry: TestEntry
    options: TestOptions
    assertions: list[Node]
    node: Node
    provider: Node | None
    other_keys: dict[str, Any]
    other_options: dict[str, Any]

    def over(self, base: "_Written") -> "_Written":
        """Return this test with the variables, metadata, options and provider of `base` that it does not set."""
        entry = structs.replace(
            _over(base.entry, self.entry),
            vars=base.entry.vars | self.entry.vars,
            metadata=base.entry.metadata | self.entry.metadata,
        )
        options, provider = _over(base.options, self.options), self.provider or base.provider
        other_options = base.other_options | self.other_options
        return _Written(entry, options, self.assertions, self.node, provider, self.other_keys, other_options)


def read_tests(root: Node, variables: Collection[str], expand_variables: bool) -> dict[str, Test]:
    """Return a config's tests by case id. The prompts' `variables` help to find a sheet's header."""
    tests, default = root["tests"], root["defaultTest"]
    shared = empty = _written(default.holding({}))
    for node in default.entries():
        with node.checking():
            shared = _written(node)
    written = [*_all_written(tests, variables)]
    for scenario in root["scenarios"].entries():
        with scenario.checking():
            scenario.read(Scenario, refused=())
            parts = [list(_all_written(scenario[key], variables)) for key in ("config", "tests")]
            if len(parts[0]) * len(parts[1]) > MAX_CASES:
                raise scenario.error(t("The tests expand to more than {count} cases.", count=MAX_CASES))
            written += itertools.starmap(_in_scenario, itertools.product(*parts)) if all(parts) else parts[0] + parts[1]
    if not (tests.items() or written):
        if tests.value is None and (shared.assertions or root["redteam"].value is None):
            written = [empty]
        else:
            root.reading.refuse(tests.error(t("There are no tests, so nothing would be checked.")))
    found: list[Test] = []
    for one in written:
        with one.node.checking():
            found += _combinations(one, shared, expand_variables, MAX_CASES - len(found))
    ids = case_ids([(test.entry.description, test.entry.vars) for test in found], shared.entry.vars)
    return dict(zip(ids, found, strict=True))


def _in_scenario(setting: _Written, test: _Written) -> _Written:
    return replace(test.over(setting), assertions=setting.assertions + test.assertions)


def _over(base: S, own: S) -> S:
    """Return `base` with each field that `own` sets."""
    return structs.replace(base, **{name: value for name, value in structs.asdict(own).items() if value is not None})


def _all_written(tests: Node, variables: Collection[str]) -> list[_Written]:
    found = []
    for item in tests.items():
        with item.checking():
            for node in _test_nodes(item, variables):
                with node.checking():
                    found.append(_written(node))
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


def _written(node: Node) -> _Written:
    assertions: list[Node] = []
    for key in ("assert", "asserts", "assertions") if isinstance(node.value, dict) else ():
        assertions += node[key].entries()
        if key != "assert" and key in node.value:
            node.reading.notice(phrase("'{key}' is read as 'assert'. promptfoo never ran these checks.", key=key))
            node = node.holding({name: value for name, value in node.value.items() if name != key})
    entry = node.read(TestEntry, refused=("assertScoringFunction",))
    node = node.holding(node.value or {})
    variables: dict[str, Any] = {}
    for source in node["vars"].items():
        for part in map(source.load, _beside(source)) if isinstance(source.value, str) else [source]:
            if not isinstance(part.value, dict):
                raise part.error(t("This must be a mapping of keys to values."))
            variables |= {str(name): value for name, value in part.value.items()}
    if any(assertions_in(variables.get("assert"))):
        raise node["vars"].error(t("'assert' is among the variables, where it checks nothing. Indent it less."))
    given = node["options"]
    others = _other_keys(given.value, TestOptions) if isinstance(given.value, dict) else {}
    if others:
        given = given.holding({key: value for key, value in given.value.items() if key not in _SETTINGS})
    return _Written(
        structs.replace(entry, vars=variables, provider=None),
        given.read(TestOptions, _REFUSED_OPTIONS),
        assertions,
        node,
        node["provider"] if entry.provider else None,
        _other_keys(node.value, TestEntry),
        others,
    )


def _other_keys(given: Mapping[str, Any], kind: type[S]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if key not in kind.__struct_encode_fields__}


def _beside(source: Node) -> list[Path]:
    """Find a file of variables beside the file that names it, or else beside the config."""
    return source.matches(source.folder) or source.paths()


def _combinations(own: _Written, shared: _Written, expand_variables: bool, room: int) -> Iterator[Test]:
    whole = own.over(shared)
    entry, options = structs.replace(whole.entry, description=own.entry.description), whole.options
    if shared.entry.provider_output is not None:
        raise shared.node["providerOutput"].error(t("This key is not supported. {hint}", hint=""))
    graders = [
        part.node["options"].holding({"provider": part.options.provider})["provider"] if part.options.provider else None
        for part in (own, shared)
    ]
    default_grader = graders[1] or shared.provider
    judging = own.node["options"].holding({"provider": options.provider, "rubricPrompt": options.rubric_prompt})
    nodes = [*([] if own.options.disable_default_asserts else shared.assertions), *own.assertions]
    if entry.threshold is None:
        nodes = [member for node in nodes for member in unpacked(node)]
    written = dict(entry.vars)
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
        variables, problem = chosen, None
        try:
            variables = _variables(own.node, chosen, expand_variables)
            assertions = _assertions(nodes, variables, judging)
        except BrokenTestError as error:
            assertions, problem = [], own.node.placed(error)
        if "threshold" in whole.other_options and any(one.has_score for one in assertions):
            raise own.node.error(t("A 'threshold' under 'options' checks nothing. Move it beside 'assert'."))
        own_entry = structs.replace(entry, vars=chosen)
        yield Test(own_entry, options, variables, assertions, graders[0], default_grader, transform, whole, problem)


def _variables(test: Node, chosen: Mapping[str, Any], expand_variables: bool) -> dict[str, Any]:
    variables = {name: _loaded(test.holding(value), name, chosen) for name, value in chosen.items()}
    if expand_variables:
        return expanded(variables)
    if names_another(variables):
        test.reading.notice(
            phrase("A variable names another, and was left as written. To fill it in, add --expand-variables.")
        )
    return variables


def _assertions(nodes: list[Node], variables: Mapping[str, Any], options: Node) -> list[Assertion]:
    """Read a test's assertions. Raise BrokenTestError if one cannot be filled in, once the others have been read."""
    assertions, broken = [], None
    for node in nodes:
        with node.checking():
            try:
                assertions.append(read_assertion(node, variables, options))
            except BrokenTestError as error:
                broken = broken or node.placed(error)
    if broken:
        raise BrokenTestError(broken.problem, broken.path, broken.line)
    return assertions


def _script(own: _Written, shared: _Written, code: str, subject: str) -> Script:
    """Read a transform, at the place where it was written."""
    writer = own if code in structs.astuple(own.options) else shared
    return read_transform(writer.node["options"].holding(code), subject)


def _choices(variable: Node) -> list[Any]:
    """A list of texts, or a glob, makes one case of each."""
    paths = variable.matches() if variable.is_file and not names_script(variable.value) else []
    if len(paths) > 1:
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
    if not variable.matches():
        raise BrokenTestError(t("No file matches '{pattern}'.", pattern=shorten(" ".join(variable.value[7:].split()))))
    path = variable.matches()[0]
    if kind := _IMAGES.get(path.suffix.lower()):
        with reading(path):
            return f"data:image/{kind};base64,{base64.b64encode(path.read_bytes()).decode()}"
    if path.suffix.lower() in _NOT_TEXT:
        raise variable.unsupported_file(path)
    return js_json(variable.load(path).value) if path.suffix.lower() in (".yaml", ".yml") else read_text(path).strip()
