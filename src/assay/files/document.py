"""YAML documents to typed values, with errors that name the line and the nearest known key."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as types
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from assay.errors import InputError, suggestion
from assay.files.textfile import read_text
from assay.messages import t

T = TypeVar("T")
Key = str | int
Keys = tuple[Key, ...]

MAX_VALUES = 1_000_000
MAX_NESTING = 100


class Document:
    """Parsed YAML (or JSON) that remembers where each value stood. `text` is empty for data made in Python."""

    def __init__(self, data: Any, path: Path, text: str = "") -> None:
        self.data, self.path, self._text = data, path, text

    @classmethod
    def load(cls, path: Path) -> "Document":
        text = read_text(path)
        try:
            data = YAML(typ="safe", pure=True).load(text)
        except (YAMLError, ValueError, TypeError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or error
            raise InputError(t("Not valid YAML: {cause}.", cause=cause), path, mark and mark.line + 1) from None
        except RecursionError:
            raise _too_large(path) from None
        _check_size(data, path)
        return cls(data, path, text)

    def error(self, problem: str, at: Sequence[Key] = ()) -> InputError:
        line, _ = self._find(at)
        return InputError(f"{'.'.join(map(str, at))}: {problem}" if at else problem, self.path, line)

    def convert(self, value: Any, kind: type[T], at: Keys = ()) -> T:
        """The value found at `at`, as `kind`."""
        try:
            return msgspec.convert(self._fit(value, types.type_info(kind), at), kind, strict=False)
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `$")
            steps = re.findall(r"\.(\w+)|\[(\d+)\]", where.partition("[...]")[0])
            raise self.error(problem, (*at, *(key or int(index) for key, index in steps))) from None

    def _fit(self, value: Any, kind: types.Type, at: Keys) -> Any:
        """Check keys and choices, and give text fields the spelling that was typed, so `007` stays `007`."""
        options = kind.types if isinstance(kind, types.UnionType) else (kind,)
        for option in options:
            if isinstance(option, types.StructType) and isinstance(value, dict):
                fields = {field.encode_name: field.type for field in option.fields}
                for key in value:
                    if key not in fields:
                        raise self.error(t("Unknown key. {hint}", hint=suggestion(str(key), fields)), (*at, key))
                return {key: self._fit(item, fields[key], (*at, key)) for key, item in value.items()}
            if isinstance(option, types.DictType) and isinstance(value, dict):
                return {
                    self._fit(_key_text(key), option.key_type, (*at, key)): self._fit(
                        item, option.value_type, (*at, key)
                    )
                    for key, item in value.items()
                }
            if isinstance(option, types.ListType | types.VarTupleType) and isinstance(value, list):
                return [self._fit(item, option.item_type, (*at, index)) for index, item in enumerate(value)]
            if isinstance(option, types.LiteralType) and isinstance(value, str) and value not in option.values:
                hint = suggestion(value, map(str, option.values))
                raise self.error(t("'{value}' is not a choice here. {hint}", value=value, hint=hint), at)
        if value is None or isinstance(value, dict | list):
            return value
        accepted = {type(option) for option in options}
        as_it_is = {types.BoolType} if isinstance(value, bool) else {types.IntType, types.FloatType}
        if types.StrType in accepted and not accepted & as_it_is:
            node = None if isinstance(value, str) else self._find(at)[1]
            return node.value if isinstance(node, ScalarNode) else str(value)
        if accepted & {types.ListType, types.VarTupleType} and types.StrType not in accepted:
            return self._fit([value], kind, at)
        return value

    @cached_property
    def _root(self) -> Node | None:
        root: Node | None = YAML(typ="safe", pure=True).compose(self._text)
        return root

    def _find(self, at: Sequence[Key]) -> tuple[int | None, Node | None]:
        """The line nearest to a value, and its node if it is there."""
        node, line = self._root, None
        for key in at:
            if isinstance(node, MappingNode):
                name, node = next(((k, v) for k, v in node.value if k.value == _key_text(key)), (None, None))
                line = line if name is None else name.start_mark.line + 1
            elif isinstance(node, SequenceNode) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
                line = node.start_mark.line + 1
        return line, node


def _key_text(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _too_large(path: Path) -> InputError:
    return InputError(
        t("Over the limit of {values} values or {levels} levels.", values=MAX_VALUES, levels=MAX_NESTING), path
    )


def _check_size(data: Any, path: Path) -> None:
    """Aliases let a few lines stand for billions of values, or for a cycle."""
    level, seen = [data], 0
    for _ in range(MAX_NESTING):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        seen += sum(map(len, containers))
        if not containers:
            return
        if seen > MAX_VALUES:
            break
        level = [child for container in containers for child in container]
    raise _too_large(path)
