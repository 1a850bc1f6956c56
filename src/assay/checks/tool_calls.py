"""Tool calls, however an API or a person wrote them, and how they differ from the expected ones."""

import ast
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from assay.checks.values import as_text
from assay.files import cells
from assay.messages import t
from assay.text import fold, shorten

Arguments = Literal["exact", "subset", "ignore"]

_NAME_KEYS = ("name", "tool", "tool_name", "function")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "params", "tool_input")
_NAME = re.compile(r"[\w.:/-]+")
_NOTHING = ("none", "无", "-")


class Call(NamedTuple):
    name: str
    arguments: Any = None
    """None where none were written; an expected call then accepts any."""

    def __str__(self) -> str:
        return self.name if self.arguments is None else f"{self.name} {shorten(as_text(self.arguments), 120)}"

    def is_one_of(self, patterns: Collection[str]) -> bool:
        return any(fnmatchcase(fold(self.name), fold(pattern)) for pattern in patterns)

    def without(self, ignored: Collection[str]) -> "Call":
        if not isinstance(self.arguments, dict):
            return self
        return Call(self.name, {key: value for key, value in self.arguments.items() if key not in ignored})


def read_calls(value: Any) -> list[Call]:
    """Raises ValueError for a shape that it does not know, which must never pass for no call at all."""
    if isinstance(value, str):
        value = [] if fold(value) in _NOTHING else [value] if "(" in value else list(cells.names(value))
    return [_call(item) for item in (value if isinstance(value, list) else [value])]


def _call(item: Any) -> Call:
    if isinstance(item, str):
        return Call(item) if _NAME.fullmatch(item) else _written_call(item)
    if isinstance(item, dict):
        if isinstance(item.get("function"), dict):
            return _call(item["function"])
        if name := next((item[key] for key in _NAME_KEYS if isinstance(item.get(key), str)), None):
            return Call(name, next((cells.structured(item[key]) for key in _ARGUMENT_KEYS if key in item), None))
    raise _unreadable(item)


def _written_call(text: str) -> Call:
    """`refund(order="A7")`, as people type it in a spreadsheet."""
    try:
        call = ast.parse(text.strip(), mode="eval").body
        if isinstance(call, ast.Call) and not call.args and all(given.arg for given in call.keywords):
            arguments = {given.arg: ast.literal_eval(given.value) for given in call.keywords}
            return Call(ast.unparse(call.func), cells.plain(arguments))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise _unreadable(text)


def _unreadable(item: Any) -> ValueError:
    return ValueError(t("'{value}' is not a tool call with a name and arguments", value=shorten(as_text(item))))


def same(expected: Any, actual: Any, subset: bool = False) -> bool:
    """As JSON: 7 is 7.0, but neither "7" nor true. With `subset`, objects may have further keys."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        keys_fit = expected.keys() <= actual.keys() if subset else expected.keys() == actual.keys()
        return keys_fit and all(same(value, actual[key], subset) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(same(*pair, subset) for pair in zip(expected, actual, strict=True))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def difference(
    expected: Sequence[Call], actual: Sequence[Call], arguments: Arguments, ordered: bool, extra_calls: bool
) -> str | None:
    def fits(wanted: Call, made: Call) -> bool:
        free = arguments == "ignore" or wanted.arguments is None
        return wanted.name == made.name and (
            free or same(wanted.arguments, made.arguments or {}, arguments == "subset")
        )

    remaining = iter(actual)
    in_order = all(any(fits(wanted, made) for made in remaining) for wanted in expected)
    if in_order and (extra_calls or len(actual) == len(expected)):
        return None
    pairs = _pair_up([[fits(wanted, made) for made in actual] for wanted in expected])
    missing = [call for number, call in enumerate(expected) if number not in pairs]
    spare = [call for number, call in enumerate(actual) if number not in pairs.values()]
    if missing:
        if near := next((call for call in spare if call.name == missing[0].name), None):
            return t("wrong arguments: expected {expected}, got {actual}", expected=missing[0], actual=near)
        return t("never called: {call}", call=missing[0])
    if spare and not extra_calls:
        return t("unexpected call: {call}", call=spare[0])
    return t("wrong order: {names}", names=shorten(", ".join(call.name for call in actual), 200)) if ordered else None


def _pair_up(fits: list[list[bool]]) -> dict[int, int]:
    """As many pairs as there can be: taking the first fit could use up the only call that another one fits."""
    if not any(map(any, fits)):
        return {}
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(fits, maximize=True)
    return {row: column for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if fits[row][column]}
