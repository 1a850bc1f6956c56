"""A config's prompts and other Nunjucks templates, filled in by Jinja with values printed as JavaScript does.

Two differences are deliberate: an undefined variable is an error outside what is sent to a provider, and a variable's
own text is never a template.
"""

import json
import os
import os.path
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from assay.checks.values import parse_json
from assay.files.textfile import read_text
from assay.files.user_code.functions import describe
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.text import shorten
from assay.suite.importers.promptfoo.reading import BrokenTestError, ConfigReading, Node, PromptEntry
from assay.suite.importers.promptfoo.scripts import SCRIPT_FILE, Script, file_script

_NAMED_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_MARKUP = re.compile(r"\{[{%#]")
_TAG = re.compile(r"\{%[^{}]*%\}|\{\{[^{}]*\}\}")
_NUNJUCKS_WORD = re.compile(r"""("[^"]*"|'[^']*')|(?<=[=!]=)=|(?<=\bel)se(?=if\b)""")
_UNCLOSED = re.compile(r"\{%[^%\n]*$|\{\{[^{}\n]*$|\{#[^#\n]*$", re.M)
# The vendors' own libraries read these during the run, when a config's `env` no longer applies.
_CLOUD_VARIABLE = re.compile(r"AWS_|VERTEX_|GOOGLE_(?:APPLICATION|CLOUD|PROJECT|LOCATION)|AZURE_(?:CLIENT|TENANT)")
_MOST_EXPANSIONS = 5
_MAX_EXPANDED_CHARACTERS = 2**24
_left_empty: ContextVar[list[str] | None] = ContextVar("left_empty", default=None)


def js_text(value: Any) -> str:
    """Write a value as JavaScript's `String` does, but with null as nothing."""
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value).lower()
    if isinstance(value, list | tuple):
        return ",".join(map(js_text, value))
    if isinstance(value, str | int | float | jinja2.Undefined):
        return str(_whole(value))
    return "[object Object]"


def js_json(value: Any, indent: int | None = None) -> str:
    """Write a value as JavaScript's `JSON.stringify` does."""
    separators = (",", ": " if indent else ":")
    return json.dumps(_whole(value), ensure_ascii=False, indent=indent, separators=separators, default=str)


def _whole(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _whole(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_whole(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e21 else value


class _Undefined(jinja2.StrictUndefined):
    """`{% if name %}` may still ask whether a variable was given."""

    def __bool__(self) -> bool:  # type: ignore[override]
        return False

    def __str__(self) -> str:  # type: ignore[override]
        names = _left_empty.get()
        if names is None or self._undefined_obj is os.environ:
            self._fail_with_undefined_error()
        names.append(str(self._undefined_name))
        return ""

    def __iter__(self) -> Iterator[Any]:  # type: ignore[override]
        return iter(str(self))


@contextmanager
def allowing_undefined(reading: ConfigReading, variables: Mapping[str, Any], used: str) -> Iterator[list[str]]:
    """Print undefined variables as empty text inside the block, with a notice, and yield the list of their names.

    Raise BrokenTestError if one looks like a misspelling of a variable that the template `used` does not mention.
    """
    names: list[str] = []
    token = _left_empty.set(names)
    try:
        yield names
    finally:
        _left_empty.reset(token)
    for name in names:
        unused = {other.lower(): other for other in variables.keys() - set(re.findall(r"\w+", used))}
        if close := get_close_matches(name.lower(), unused, cutoff=0.75):
            problem = t("'{name}' is undefined. Did you mean '{other}'?", name=name, other=unused[close[0]])
            raise BrokenTestError(problem)
        reading.notice(phrase("Where a test has no variable '{name}', it is left empty, as in promptfoo.", name=name))


def _dump(value: Any, indent: int | None = None) -> str:
    return str(value) if isinstance(value, jinja2.Undefined) else js_json(value, indent)


class _Nunjucks(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """`order.items` is the key, never Python's method."""
        if isinstance(obj, jinja2.Undefined):
            return obj
        if isinstance(obj, Mapping):
            return obj[attribute] if attribute in obj else self.undefined(obj=obj, name=attribute)
        if attribute == "length" and isinstance(obj, str | list):
            return len(obj)
        return super().getattr(obj, attribute)


def _pairs(value: Any) -> Any:
    return value.items() if isinstance(value, Mapping) else value


@cache
def _environment() -> _Nunjucks:
    made = _Nunjucks(undefined=_Undefined, finalize=js_text, keep_trailing_newline=True)
    made.filters.update(dump=_dump, load=json.loads, string=js_text, pairs=_pairs)
    made.globals.update(env=os.environ, null=None)
    return made


@lru_cache(maxsize=1024)
def _compiled(template: str) -> jinja2.Template:
    # Nunjucks also knows `===`, `!==` and `elseif`.
    if "endraw" not in template:
        template = _TAG.sub(lambda tag: _NUNJUCKS_WORD.sub(lambda word: word[1] or "", tag[0]), template)
    tree = _environment().parse(template)
    # In Nunjucks, a loop with two names goes over an object's keys and values.
    for loop in tree.find_all(nodes.For):
        if isinstance(loop.target, nodes.Tuple):
            loop.iter = nodes.Filter(loop.iter, "pairs", [], [], None, None, lineno=loop.lineno)
    return _environment().from_string(tree.set_environment(_environment()))  # type: ignore[arg-type]


def render(template: Any, variables: Mapping[str, Any]) -> Any:
    """Fill in a text, or each text within a list or an object."""
    if isinstance(template, dict):
        return {key: render(item, variables) for key, item in template.items()}
    if isinstance(template, list):
        return [render(item, variables) for item in template]
    if not isinstance(template, str) or not _MARKUP.search(template):
        return template
    try:
        return _compiled(template).render(variables)
    except Exception as error:
        cause = error.message if isinstance(error, jinja2.TemplateError) else describe(error)
        shown = shorten(" ".join(template.split()), 40)
        raise BrokenTestError(t("Cannot fill in '{template}': {cause}.", template=shown, cause=cause)) from None


@contextmanager
def with_environment(env: Node) -> Iterator[None]:
    """Set the variables of a config's or a provider's `env` inside the block, and no longer."""
    if env.value is not None and not isinstance(env.value, dict):
        raise env.error(t("This must be a mapping of keys to values."))
    given, outer = {}, env.reading.env
    for name, value in (env.value or {}).items():
        # `KEY: "{{env.KEY}}"` only hands on a variable, which a plan does not need.
        if value is not None and "".join(str(value).split()) != "{{env." + name + "}}":
            with env[name].checking():
                text = js_text(render(value, {}))
                if not name or "=" in name or "\0" in name + text:
                    raise InputError(t("This cannot be set in the environment."))
                if _CLOUD_VARIABLE.match(name):
                    raise InputError(t("Set these variables in the environment, or in a file for --env-file."))
                given[name] = text
    before = {name: os.environ.get(name) for name in given}
    os.environ.update(given)
    env.reading.env = outer | given.keys()
    try:
        yield
    finally:
        env.reading.env = outer
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value


def names_another(variables: Mapping[str, Any]) -> bool:
    """Tell whether any variable's text refers to another variable."""
    texts = (value for value in variables.values() if isinstance(value, str))
    return any(name in variables for text in texts for name in _NAMED_VARIABLE.findall(text))


def expanded(variables: dict[str, Any]) -> dict[str, Any]:
    """Replace each `{{name}}` of another variable with its value. Nothing else is evaluated."""

    def fill(text: str, known: Mapping[str, Any]) -> str:
        names = [name for name in _NAMED_VARIABLE.findall(text) if name in known]
        if sum(len(js_text(known[name])) for name in names) > _MAX_EXPANDED_CHARACTERS:
            raise InputError(t("These variables name each other in a circle, or expand too far."))
        return _NAMED_VARIABLE.sub(lambda found: js_text(known.get(found[1], found[0])), text)

    for _ in range(_MOST_EXPANSIONS):
        variables = {name: fill(item, variables) if isinstance(item, str) else item for name, item in variables.items()}
        if not names_another(variables):
            return variables
    raise InputError(t("These variables name each other in a circle, or expand too far."))


_SEPARATOR = re.compile(r"^[ \t]*---[ \t]*$", re.M)
_BARE_PATH = re.compile(r"[^\s{]+\.(?:txt|md|j2|json|jsonl|ya?ml|csv|py|[cm]?[jt]s|sh)(?::\w+)?")
# promptfoo ignores these, and would send the prompt's id in place of its text.
_MEANT_AS_TEXT = ("content", "text", "prompt", "file", "path", "messages", "system", "user")
_ELSEWHERE = ("exec:", "portkey://", "langfuse://", "helicone://")


@dataclass(frozen=True)
class Prompt:
    label: str
    template: str
    node: Node
    entry: PromptEntry
    function: Script | None = None
    """What writes the template for each test, in which case `template` is its digest."""

    @property
    def variables(self) -> list[str]:
        return re.findall(r"\{\{-?\s*(\w+)", self.template)

    def fill(self, variables: Mapping[str, Any], prefix: str = "", suffix: str = "") -> str:
        """Return the prompt for one test."""
        if self.function:
            return prefix + _written_by(self.function, variables) + suffix
        return _filled(prefix + self.template + suffix, variables)


def _written_by(function: Script, variables: Mapping[str, Any]) -> str:
    """Call a prompt function. Its text is a template only if it names one of the variables."""
    written = function.at_load({"vars": variables, "provider": {}})
    if isinstance(written, dict) and "prompt" in written:
        if written.get("config"):
            raise InputError(t("This key is not supported. {hint}", hint="config"))
        written = written["prompt"]
    if not isinstance(written, str | list | dict):
        raise InputError(t("A prompt must be text, or a text, JSON or YAML file."))
    text = written if isinstance(written, str) else js_json(written, 2)
    if not set(_NAMED_VARIABLE.findall(text)) & variables.keys():
        return text
    if any(_MARKUP.search(js_json(value)) for value in variables.values()):
        raise InputError(t("A prompt function's template cannot be told from a variable that holds {mark}.", mark="{{"))
    return _filled(text, variables)


def _filled(template: str, variables: Mapping[str, Any]) -> str:
    """A JSON prompt is filled in value by value, so that a quotation mark in a variable cannot break it."""
    structure = parse_json(template)
    if isinstance(structure, list | dict):
        return js_json(render(structure, variables), 2)
    try:
        return str(render(template, variables))
    except BrokenTestError:
        # promptfoo sends a prompt with an unclosed tag as it is, which is right only if it names no variable.
        if _UNCLOSED.search(template) and not variables.keys() & set(re.findall(r"\{[{%][-\s]*(\w+)", template)):
            return template
        raise


def read_prompts(node: Node) -> list[Prompt]:
    """Read a config's prompts, whether they are written there or in files."""
    if isinstance(node.value, dict):
        entries = [node[key].holding({"id": key, "label": label}) for key, label in node.value.items()]
    else:
        entries = node.items()
    if not entries:
        node.reading.refuse(node.error(t("There are no prompts.")))
    prompts: list[Prompt] = []
    for entry in entries:
        with entry.checking():
            prompts += _from_entry(entry)
    return prompts


def _from_entry(node: Node) -> Iterator[Prompt]:
    entry = PromptEntry(raw=node.value) if isinstance(node.value, str) else node.read(PromptEntry, _MEANT_AS_TEXT)
    source = node.holding(text := entry.raw or entry.id or "")
    if not text or text.startswith(_ELSEWHERE):
        raise node.error(t("A prompt must be text, or a text, JSON or YAML file."))
    if not (source.is_file or _BARE_PATH.fullmatch(text) or os.path.isfile(node.reading.folder / text)):
        yield Prompt(entry.label or (entry.raw and entry.id) or shorten(" ".join(text.split()), 40), text, node, entry)
        return
    if SCRIPT_FILE.fullmatch(text):
        function = file_script(source, "")
        yield Prompt(entry.label or Path(text).name, function.digest, node, entry, function)
        return
    for path in source.paths():
        templates = [template for template in _templates_in(path, source) if template]
        if not templates:
            raise node.error(t("There are no prompts."))
        for number, template in enumerate(templates, 1):
            label = entry.label or path.name
            yield Prompt(label if len(templates) == 1 else f"{label} #{number}", template, node, entry)


def _templates_in(path: Path, node: Node) -> list[str]:
    match path.suffix.lower():
        case ".txt":
            return [part.strip() for part in _SEPARATOR.split(read_text(path))]
        case ".md" | ".j2" | ".json":
            return [read_text(path)]
        case ".jsonl":
            return read_text(path).split("\n")
        case _:
            return [js_json(node.load(path).value)]
