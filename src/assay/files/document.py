"""Reading YAML as typed values, with errors that name the line and the nearest known key."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import inspect as types
from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from assay.files.cells import MAX_NESTING
from assay.files.textfile import mend_text, read_text
from assay.records.errors import InputError, suggestion
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.phrases import Wording

T = TypeVar("T")
Key = str | int
Keys = tuple[Key, ...]

MAX_VALUES = 1_000_000
_type_info: Callable[[Any], types.Type] = cache(types.type_info)
# A web page or a Chinese keyboard leaves these, and on screen they pass for the plain ones.
_LOOKALIKE = lazy_pattern(r"[ -]*(?:[\xa0\u3000]|[\w.-]+:[\xa0\u3000]|[a-z_]+：)")
_FILE_NAME_WITH_A_NUL = lazy_pattern(r"\0[^\0]{0,255}\.\w+(?::\w+)?$")


class _JsonConstructor(SafeConstructor):
    """Makes only what JSON can hold: keys that are text, as typed, and whole characters."""

    def construct_scalar(self, node: ScalarNode) -> Any:
        text = super().construct_scalar(node)
        if _FILE_NAME_WITH_A_NUL.search(text):
            problem = t("in double quotes a backslash is an escape, so write this path with /")
            raise ConstructorError(problem=problem, problem_mark=node.start_mark)
        # JSON writers escape an emoji as two halves, which YAML leaves apart.
        return mend_text(text)

    def flatten_mapping(self, node: MappingNode) -> None:
        super().flatten_mapping(node)
        for key, _ in node.value:
            if not isinstance(key, ScalarNode):
                problem = t("text that starts with a bracket or a brace needs quotation marks")
                raise ConstructorError(problem=problem, problem_mark=key.start_mark)
            if key.tag == "tag:yaml.org,2002:bool":
                key.value = key.value.lower()
            key.tag = "tag:yaml.org,2002:str"


class Document:
    """Parsed YAML (or JSON) that remembers where each value stood. `text` is empty for data made in Python."""

    def __init__(self, data: Any, path: Path, text: str = "") -> None:
        self.data, self.path, self._text = data, path, text

    @classmethod
    def load(cls, path: Path) -> "Document":
        text, parser = read_text(path), YAML(typ="safe", pure=True)
        parser.Constructor = _JsonConstructor
        try:
            data = parser.load(text)
        except RecursionError:
            raise _too_large(path) from None
        except Exception as error:  # A tag such as !!bool on the wrong value raises whatever Python does.
            raise _not_yaml(error, text, path) from None
        _check_size(data, path)
        return cls(data, path, text)

    def error(self, problem: Wording, at: Sequence[Key] = ()) -> InputError:
        """Make an error about the value at these keys, with its file and line."""
        line, _ = self._find(at)
        if line and _LOOKALIKE.match(self._text.split("\n")[line - 1]):
            return _lookalike(self.path, line)
        return InputError(f"{'.'.join(map(str, at))}: {problem}" if at else problem, self.path, line)

    def check_keys(self, given: Iterable[Key], known: Collection[str], at: Keys) -> None:
        for key in given:
            if key not in known:
                raise self.error(t("Unknown key. {hint}", hint=suggestion(str(key), known)), (*at, key))

    def convert(self, value: Any, kind: type[T], at: Keys = ()) -> T:
        """Convert the value that stands at the keys `at` to `kind`, or raise InputError with its line."""
        try:
            return msgspec.convert(self._fit(value, _type_info(kind), at), kind, strict=False)
        except msgspec.ValidationError as error:
            problem, _, where = str(error).partition(" - at `$")
            steps = re.findall(r"\.(\w+)|\[(\d+)\]", where.partition("[...]")[0])
            raise self.error(_in_plain_words(problem), (*at, *(key or int(index) for key, index in steps))) from None

    def _fit(self, value: Any, kind: types.Type, at: Keys) -> Any:
        """Check keys and choices, and give text fields the spelling that was typed, so `007` stays `007`."""
        options = kind.types if isinstance(kind, types.UnionType) else (kind,)
        for option in options:
            if isinstance(option, types.StructType) and isinstance(value, dict):
                fields = {field.encode_name: field.type for field in option.fields}
                self.check_keys(value, fields, at)
                return {key: self._fit(item, fields[key], (*at, key)) for key, item in value.items()}
            if isinstance(option, types.DictType) and isinstance(value, dict):
                keys = [self._fit(_key_text(key), option.key_type, (*at, key)) for key in value]
                items = [self._fit(item, option.value_type, (*at, key)) for key, item in value.items()]
                return dict(zip(keys, items, strict=True))
            if isinstance(option, types.ListType | types.VarTupleType) and isinstance(value, list):
                return [self._fit(item, option.item_type, (*at, index)) for index, item in enumerate(value)]
            if isinstance(option, types.LiteralType) and isinstance(value, str) and value not in option.values:
                hint = suggestion(value, map(str, option.values))
                raise self.error(t("'{value}' is not a choice here. {hint}", value=value, hint=hint), at)
        if value is None and isinstance(kind, types.DictType | types.ListType | types.VarTupleType):
            # A key whose entries are all commented out.
            return {} if isinstance(kind, types.DictType) else []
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
        """Return the line nearest to a value, and its node if the document has it."""
        node, line = self._root if self._text else None, None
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


def _not_yaml(error: Exception, text: str, path: Path) -> InputError:
    mark = getattr(error, "problem_mark", None)
    line = mark and mark.line + 1
    # A line with a lookalike reads as text, so the parser only stumbles on the next.
    filled = [(number, content) for number, content in enumerate(text.split("\n")[: line or 0], 1) if content.strip()]
    for number, content in filled[-2:]:
        if _LOOKALIKE.match(content):
            return _lookalike(path, number)
    return InputError(t("Not valid YAML: {cause}.", cause=getattr(error, "problem", None) or error), path, line)


def _lookalike(path: Path, line: int) -> InputError:
    return InputError(t("This line has a no-break or full-width space or colon. Type a plain one."), path, line)


def _in_plain_words(problem: str) -> str:
    """Reword a message from msgspec, which is in English and names Python's types."""
    if found := re.fullmatch(r"Object missing required field `(.+)`", problem):
        return t("The key '{name}' is missing.", name=found[1])
    if found := re.fullmatch(r"Expected `(?:int|float)` ([<>]=? .+)", problem):
        return t("This must be a number {limit}.", limit=found[1])
    if not (found := re.fullmatch(r"Expected `(.+)`, got `.+`", problem)):
        return problem
    words = {
        "str": t("text"),
        "int": t("a whole number"),
        "float": t("a number"),
        "bool": t("true or false"),
        "array": t("a list"),
        "object": t("a mapping of keys to values"),
    }
    kinds = [words.get(kind, kind) for kind in found[1].removesuffix(" | null").split(" | ")]
    return t("This must be {kinds}.", kinds=t(", or ").join(kinds))


def _too_large(path: Path) -> InputError:
    return InputError(
        t("Over the limit of {values} values or {levels} levels.", values=MAX_VALUES, levels=MAX_NESTING), path
    )


def _check_size(data: Any, path: Path) -> None:
    """Refuse a document whose aliases expand to too many values, or to a cycle."""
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
