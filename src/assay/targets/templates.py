"""Templates in a suite. A case's text fills them once, and is never read as a template itself."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import msgspec
from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from assay.files.tables import column_key
from assay.records.errors import InputError
from assay.records.messages import t
from assay.targets.base import Passages

Variables = Mapping[str, Any]

_ONE_EXPRESSION = re.compile(r"\s*\{\{((?:(?!\{\{|\}\}).)+)\}\}\s*", re.S)


class _FromEnvironment(str):
    """Set by whoever runs the suite, so it may be a whole address."""


def _plain(value: Any) -> Any:
    # str() raises for a name that is undefined.
    return msgspec.to_builtins(value, enc_hook=lambda item: str(item) if isinstance(item, str | Undefined) else [*item])


def _json(value: Any) -> str:
    return msgspec.json.encode(_plain(value)).decode()


def as_text(value: Any) -> str:
    """Write a value as text: passages one to a line, and anything else that is not text as JSON."""
    if isinstance(value, Passages):
        return "\n".join((f"[{item['id']}] " if "id" in item else "") + item.get("text", "") for item in value)
    return str(value) if isinstance(value, str | Undefined) else _json(value)


def _url_part(value: Any) -> str:
    return value if isinstance(value, _FromEnvironment) else quote(as_text(value), safe="")


def _environment(finalize: Callable[[Any], str]) -> ImmutableSandboxedEnvironment:
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, finalize=finalize)
    environment.filters |= {"dump": _json, "tojson": _json}
    return environment


_TEXT, _URL = _environment(as_text), _environment(_url_part)


class Template:
    """A sandboxed Jinja template. In a `url`, what a case supplies is percent-encoded."""

    def __init__(self, source: str, *, url: bool = False) -> None:
        environment = _URL if url else _TEXT
        try:
            tree = environment.parse(source)
            self._template = environment.from_string(source)
            self._keys = {name: column_key(name) for name in meta.find_undeclared_variables(tree) - {"env"}}
            alone = _ONE_EXPRESSION.fullmatch(source)
            self._expression = alone and environment.compile_expression(alone[1].strip("-"), undefined_to_none=False)
        except (TemplateSyntaxError, RecursionError) as error:
            raise InputError(t("Not a valid template: {cause}.", cause=error)) from None
        self.names = set(self._keys.values())
        self.environment = {
            found.attr: _variable(found.attr)
            for found in tree.find_all(nodes.Getattr)
            if isinstance(found.node, nodes.Name) and found.node.name == "env"
        }

    def text(self, variables: Variables) -> str:
        with _filling():
            return self._template.render(self._context(variables))

    def value(self, variables: Variables) -> Any:
        """Fill the template. One that is a single expression keeps its type, so that a list stays a list."""
        if not self._expression:
            return self.text(variables)
        with _filling():
            return _plain(self._expression(self._context(variables)))

    def _context(self, variables: Variables) -> dict[str, Any]:
        found = {name: variables[key] for name, key in self._keys.items() if key in variables}
        return found | {"env": self.environment}


class JsonTemplate:
    """A JSON value whose strings are templates. Filled text cannot change its structure."""

    def __init__(self, source: Any) -> None:
        self.templates: list[Template] = []
        self.value = self._compile(source)
        self.names = {name for template in self.templates for name in template.names}

    def _compile(self, source: Any) -> Callable[[Variables], Any]:
        if isinstance(source, dict):
            fields = {str(key): self._compile(item) for key, item in source.items()}
            return lambda variables: {key: fill(variables) for key, fill in fields.items()}
        if isinstance(source, list):
            items = [self._compile(item) for item in source]
            return lambda variables: [fill(variables) for fill in items]
        if isinstance(source, str):
            self.templates.append(template := Template(source))
            return template.value
        return lambda variables: source


def _variable(name: str) -> str:
    if not (value := os.environ.get(name, "").strip()):
        raise InputError(t("Set the environment variable {name}.", name=name))
    return _FromEnvironment(value)


@contextmanager
def _filling() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(t("The template cannot be filled: {cause}.", cause=error)) from None
