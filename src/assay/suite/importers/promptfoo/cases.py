"""A config's tests, one for each combination of variables, with the defaults applied."""

import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import structs

from assay.files.document import Document
from assay.files.paths import relative
from assay.files.tables import column_key, read_rows
from assay.files.textfile import read_text
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.suite.importers.promptfoo.assertions import Assertion, read_assertion
from assay.suite.importers.promptfoo.naming import case_ids
from assay.suite.importers.promptfoo.reading import Node, TestEntry, TestOptions
from assay.suite.importers.promptfoo.sheets import SPECIAL_COLUMNS, row_as_test
from assay.suite.importers.promptfoo.templates import expanded, js_json, names_another

MAX_CASES = 100_000
_SHEETS = (".csv", ".tsv", ".xlsx", ".xls")
_NOT_TEXT = (
    ".py", ".js", ".cjs", ".mjs", ".ts", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".mp3", ".mp4", ".wav",
)  # fmt:skip


@dataclass(frozen=True)
class Test:
    entry: TestEntry
    """With its variables as written: a file's name stands for its text."""
    options: TestOptions
    variables: dict[str, Any]
    assertions: list[Assertion]
    grader: Node | None
    default_grader: Node | None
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


def read_tests(tests: Node, default: Node, variables: Collection[str], expand_variables: bool) -> dict[str, Test]:
    """Return the tests by case id. The prompts' `variables` help to find a sheet's header."""
    shared = _Written(TestEntry(vars={}), TestOptions(), [], default)
    for node in default.entries():
        with node.checking():
            shared = _written(node)
    if not tests.items():
        tests.reading.refuse(tests.error(t("There are no tests, so nothing would be checked.")))
    found: list[Test] = []
    for node in _test_nodes(tests, variables):
        with node.checking():
            found += _combinations(_written(node), shared, expand_variables, MAX_CASES - len(found))
    ids = case_ids([(test.entry.description, test.entry.vars) for test in found], shared.entry.vars)
    return dict(zip(ids, found, strict=True))


def _test_nodes(tests: Node, variables: Collection[str]) -> Iterator[Node]:
    for item in tests.items():
        nodes = []
        with item.checking():
            if isinstance(item.value, str):
                name, _, sheet = item.value.partition("#")
                if "://" in name and not item.is_file:
                    raise item.error(t("Tests must be in the config or in a local file."))
                paths = item.holding(name.partition(".py:")[0] + ".py" if ".py:" in name else name).paths()
                nodes = [node for path in paths for node in _file_nodes(item, path, sheet or None, variables)]
            else:
                nodes = [item.followed()]
        yield from nodes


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
    entry = node.read(TestEntry)
    node = node.holding(node.value or {})
    variables: dict[str, Any] = {}
    for source in node["vars"].items():
        for part in [source.load(path) for path in source.paths()] if isinstance(source.value, str) else [source]:
            if not isinstance(part.value, dict):
                raise part.error(t("This must be a mapping of keys to values."))
            variables |= {str(name): value for name, value in part.value.items()}
    options = node["options"].read(TestOptions)
    return _Written(structs.replace(entry, vars=variables), options, list(node["assert"].entries()), node)


def _combinations(own: _Written, shared: _Written, expand_variables: bool, room: int) -> Iterator[Test]:
    given = {name: value for name, value in structs.asdict(own.options).items() if value is not None}
    options = structs.replace(shared.options, **given)
    entry = structs.replace(
        own.entry,
        threshold=shared.entry.threshold if own.entry.threshold is None else own.entry.threshold,
        metadata=shared.entry.metadata | own.entry.metadata,
    )
    if shared.entry.provider_output is not None:
        raise shared.node["providerOutput"].error(t("This key is not supported. {hint}", hint=""))
    graders = [part.node["options"]["provider"] if part.options.provider else None for part in (own, shared)]
    nodes = [*([] if own.options.disable_default_asserts else shared.assertions), *own.assertions]
    written = shared.entry.vars | entry.vars
    choices = [
        [value] if options.disable_var_expansion else _choices(own.node.holding(value)) for value in written.values()
    ]
    if math.prod(map(len, choices)) > room:
        raise own.node.error(t("The tests expand to more than {count} cases.", count=MAX_CASES))
    for values in itertools.product(*choices):
        chosen = dict(zip(written, values, strict=True))
        variables = {name: _loaded(own.node.holding(value)) for name, value in chosen.items()}
        if expand_variables:
            variables = expanded(variables)
        elif names_another(variables):
            own.node.reading.notice(
                phrase("A variable names another, and was left as written. To fill it in, add --expand-variables.")
            )
        assertions = []
        for node in nodes:
            with node.checking():
                assertions.append(read_assertion(node, variables))
        yield Test(
            structs.replace(entry, vars=chosen), options, variables, assertions, graders[0], graders[1], own.node
        )


def _choices(variable: Node) -> list[Any]:
    """A list of texts, or a glob, makes one case of each."""
    if variable.is_file and len(paths := variable.paths()) > 1:
        return [f"file://{relative(path, variable.reading.folder)}" for path in paths]
    value = variable.value
    return value if isinstance(value, list) and value and isinstance(value[0], str) else [value]


def _loaded(variable: Node) -> Any:
    if not variable.is_file:
        return variable.value.removesuffix("\n") if isinstance(variable.value, str) else variable.value
    path = variable.paths()[0]
    if path.suffix.lower() in _NOT_TEXT:
        raise variable.unsupported_file(path)
    return js_json(variable.load(path).value) if path.suffix.lower() in (".yaml", ".yml") else read_text(path).strip()
