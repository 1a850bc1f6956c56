"""The promptfoo keys that Assay runs, and a walk over a config that gathers every problem into one message."""

import glob
import os.path
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property, reduce
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct, ValidationError, convert

from assay.files.document import Document, Key, Keys
from assay.providers.base import Amount, Price
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.phrases import Phrase, phrase
from assay.records.report import Notice
from assay.suite.importers.promptfoo.node_process import NodeProcess
from assay.suite.importers.promptfoo.stray_keys import is_meant_to_check


class CamelCase(Struct, frozen=True, omit_defaults=True, rename="camel"):
    pass


class Config(CamelCase, frozen=True):
    description: str | None = None
    prompts: Any = "{{prompt}}"
    providers: Any = None
    targets: Any = None
    tests: Any = None
    scenarios: Any = None
    default_test: Any = None
    command_line_options: Any = None
    env: Any = None
    redteam: Any = None
    extensions: Any = None
    assertion_templates: Any = None
    evaluate_options: Any = None
    output_path: Any = None
    sharing: Any = None
    tags: Any = None
    editor_schema: Any = msgspec.field(default=None, name="$schema")


class EvaluateOptions(CamelCase, frozen=True):
    max_concurrency: Annotated[int, Meta(ge=1, le=4096)] = 4
    repeat: Annotated[int, Meta(ge=1, le=100)] = 1
    cache: bool = True
    delay: Amount = 0.0
    """Milliseconds to wait after each call."""
    show_progress_bar: bool = True


class CommandLineOptions(EvaluateOptions, frozen=True):
    """promptfoo's flags, written in the config."""

    grader: str | None = None


class Scenario(CamelCase, frozen=True):
    """Tests that are run once for each entry of `config`."""

    description: str | None = None
    config: Any = None
    tests: Any = None


class PromptEntry(CamelCase, frozen=True):
    id: str | None = None
    raw: str | None = None
    label: str | None = None
    config: dict[str, Any] = {}


class ProviderEntry(CamelCase, frozen=True):
    id: str
    label: str | None = None
    config: dict[str, Any] = {}
    prompts: list[str] | None = None
    transform: str | None = None
    delay: Amount = 0.0
    env: Any = None


class HttpConfig(CamelCase, frozen=True):
    url: str | None = None
    method: str | None = None
    headers: dict[str, str] = {}
    query_params: dict[str, str] = {}
    body: Any = None
    transform_response: str | None = None
    response_parser: str | None = None
    transform_request: str | None = None
    validate_status: str | None = None
    max_retries: Annotated[int, Meta(ge=0, le=20)] = 4


class TestEntry(CamelCase, frozen=True):
    description: str | None = None
    vars: Any = None
    assertions: list[Any] = msgspec.field(default=[], name="assert")
    threshold: float | None = None
    metadata: dict[str, Any] = {}
    options: Any = None
    provider: Any = None
    provider_output: Any = None
    providers: list[str] | None = None
    prompts: list[str] | None = None


class TestOptions(CamelCase, frozen=True):
    provider: Any = None
    transform: str | None = None
    postprocess: str | None = None
    transform_vars: str | None = None
    prefix: str | None = None
    suffix: str | None = None
    disable_var_expansion: bool | None = None
    disable_default_asserts: bool | None = None
    run_serially: bool | None = None
    rubric_prompt: Any = None


class AssertionEntry(CamelCase, frozen=True):
    type: str
    value: Any = None
    threshold: float | None = None
    weight: Amount = 1.0
    metric: str | None = None
    provider: Any = None
    config: Any = None
    transform: str | None = None
    rubric_prompt: Any = None
    members: Any = msgspec.field(default=None, name="assert")


class Choices(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """What is said outside the config: on the command line, or under `promptfoo` in a suite."""

    config: str = "promptfooconfig.yaml"
    grader: str | None = None
    filter_prompts: str | None = None
    filter_providers: str | None = None
    filter_pattern: str | None = None
    repeat: Annotated[int, Meta(ge=1, le=100)] | None = None
    expand_variables: bool = False
    """Fill in a variable that names another variable."""
    prices: dict[str, Price] = {}
    """By model name, for `cost` assertions."""


S = TypeVar("S", bound=Struct)

FILE = "file://"
DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")
_MOST_PROBLEMS = 200


@dataclass
class ConfigReading:
    """One pass over a config. Paths in it, and in the files that it names, are relative to `folder`."""

    folder: Path
    plan_only: bool = False
    """Whether to leave unloaded the code that only a run calls."""
    notices: dict[str, Notice] = field(default_factory=dict)
    scripts: dict[str, Any] = field(default_factory=dict)
    embedders: dict[str, Any] = field(default_factory=dict)
    env: set[str] = field(default_factory=set)
    """The variables that the config's own `env` sets while it is being read."""
    _problems: dict[str, None] = field(default_factory=dict)

    @cached_property
    def node_process(self) -> NodeProcess:
        """Return the one process for this config's JavaScript."""
        return NodeProcess(self.folder.resolve())

    @property
    def has_problems(self) -> bool:
        """Tell whether any problem has been noted so far."""
        return bool(self._problems)

    def refuse(self, error: InputError) -> None:
        """Note a problem, to be reported with all the others."""
        self._problems[str(error)] = None
        if len(self._problems) >= _MOST_PROBLEMS:
            self.finish()

    def notice(self, message: Phrase) -> None:
        self.notices[str(message)] = Notice.of("promptfoo", message)

    def finish(self) -> None:
        """Raise one error that lists every problem, if there were any."""
        if self._problems:
            heading = t("Nothing was run, because this config has parts that are wrong or unsupported:")
            way_out = t("For a feature that Assay lacks, run promptfoo with -o results.json, then: assay import FILE")
            raise RefusedConfigError("\n".join([heading, *(f"  {line}" for line in self._problems), way_out]))


class BrokenTestError(InputError):
    """One test cannot be filled in. As in promptfoo, that test has no result and the others still run."""


class RefusedConfigError(InputError):
    """The whole list, which is never itself one item of a list."""


@dataclass(frozen=True)
class Node:
    """A value and the place where it was written. A row of a table has a `line` of its own."""

    value: Any
    document: Document
    reading: ConfigReading
    at: Keys = ()
    line: int | None = None

    @property
    def folder(self) -> Path:
        """Return the folder of the file in which this value is written."""
        return self.document.path.parent

    def holding(self, value: Any) -> "Node":
        return Node(value, self.document, self.reading, self.at, self.line)

    def __getitem__(self, key: Key) -> "Node":
        value = self.value.get(key) if isinstance(self.value, dict) else self.value[key]
        return Node(value, self.document, self.reading, (*self.at, key), self.line)

    def items(self) -> list["Node"]:
        """Return a list's items. A single value stands for a list of one."""
        if isinstance(self.value, list):
            return [self[index] for index in range(len(self.value))]
        return [] if self.value is None else [self]

    def error(self, problem: str) -> InputError:
        return self._on_own_line(self.document.error(problem, self.at))

    def _on_own_line(self, error: InputError) -> InputError:
        return InputError(error.problem, error.path, self.line or error.line)

    @contextmanager
    def checking(self) -> Iterator[None]:
        """Note a problem in this part and go on to the next."""
        try:
            yield
        except RefusedConfigError:
            raise
        except InputError as error:
            self.reading.refuse(self.placed(error))

    def placed(self, error: InputError) -> InputError:
        """Return the error with its own file and line, or else with this value's."""
        return error if error.path else self.error(error.problem)

    def read(self, kind: type[S], refused: Collection[str]) -> S:
        """Read a mapping as `kind`. Other keys get a notice, unless they are `refused` or look like a check.

        `refused` must list every other key that has an effect here in promptfoo.
        """
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error(t("This must be a mapping of keys to values."))
        known, given = kind.__struct_encode_fields__, self.value or {}
        for key in given:
            if key in known or given[key] is None:
                continue
            if key in refused or is_meant_to_check(str(key), given, known):
                hint = suggestion(str(key), known)
                self.reading.refuse(self[key].error(t("This key is not supported. {hint}", hint=hint)))
            else:
                self.reading.notice(phrase("'{key}' has no effect on the results, as in promptfoo.", key=key))
        kept = {key: value for key, value in given.items() if key in known and value is not None}
        # The usual case, many times faster than the conversion that keeps spellings and finds lines.
        with suppress(ValidationError):
            return convert(kept, kind)
        try:
            return self.document.convert(kept, kind, self.at)
        except InputError as error:
            raise self._on_own_line(error) from None

    @property
    def is_file(self) -> bool:
        return isinstance(self.value, str) and self.value.startswith(FILE)

    def matches(self, folder: Path | None = None) -> list[Path]:
        """Return the files that this path or glob names."""
        pattern, folder = str(self.value).removeprefix(FILE), folder or self.reading.folder
        # A config that was written on Windows may be run anywhere.
        pattern = pattern.replace("\\", "/")
        names = (
            [pattern]
            if os.path.isfile(folder / pattern)
            else sorted(glob.glob(pattern, root_dir=folder, recursive=True))
        )
        return [folder / name for name in names if os.path.isfile(folder / name)]

    def paths(self) -> list[Path]:
        """Return the files that this path or glob names. Raise InputError if there are none."""
        if paths := self.matches():
            return paths
        raise self.error(t("No file matches '{pattern}'.", pattern=str(self.value).removeprefix(FILE)))

    def load(self, path: Path) -> "Node":
        if path.suffix.lower() not in DOCUMENT_SUFFIXES:
            raise self.unsupported_file(path)
        document = Document.load(path)
        return Node(document.data, document, self.reading)

    def unsupported_file(self, path: Path) -> InputError:
        return self.error(t("This kind of file is not supported here: {name}", name=path.name))

    def followed(self) -> "Node":
        """Return what a `$ref` points at, or this node if it is not one."""
        if not isinstance(self.value, dict) or "$ref" not in self.value:
            return self
        name, _, pointer = str(self.value["$ref"]).partition("#")
        root = self.load(self.reading.folder / name) if name else Node(self.document.data, self.document, self.reading)
        try:
            found = reduce(_step, filter(None, pointer.split("/")), root)
        except (LookupError, TypeError, ValueError):
            raise self.error(t("'{reference}' leads nowhere.", reference=self.value["$ref"])) from None
        beside = {key: value for key, value in self.value.items() if key != "$ref"}
        return self.holding(found.value | beside) if beside and isinstance(found.value, dict) else found

    def entries(self) -> Iterator["Node"]:
        """Yield a list's items, with each `$ref` and each YAML or JSON file replaced by what it holds."""
        for item in self.items():
            found = []
            with item.checking():
                if item.is_file and item.value.lower().endswith(DOCUMENT_SUFFIXES):
                    found = [entry.followed() for path in item.paths() for entry in item.load(path).items()]
                else:
                    found = item.followed().items() or [item]
            yield from found


def _step(node: Node, name: str) -> Node:
    if isinstance(node.value, dict) and name not in node.value:
        raise KeyError(name)
    return node[name if isinstance(node.value, dict) else int(name)]
