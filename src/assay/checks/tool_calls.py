"""Tool calls, however an API or a person wrote them, and how they differ from the expected ones."""

import ast
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from assay.checks.values import as_text
from assay.files import cells
from assay.records.lazy_patterns import lazy_pattern
from assay.records.phrases import Wording, phrase
from assay.records.text import fold, shorten

Arguments = Literal["exact", "subset", "ignore"]

# Keys and types are spelled here as `_spelling` leaves them, so that `toolName` and `tool_name` are one key.
_NAME_KEYS = {"name", "tool", "toolname", "function", "functionname"}
_ARGUMENT_KEYS = {"arguments", "args", "kwargs", "input", "inputparameters", "parameters", "params", "toolinput"}
_WRAPPER_KEYS = {"function", "functioncall", "tooluse", "toolcall", "custom"}
# These identify or explain a call, or hold what the tool returned. None says what was called, or with what.
_BOOKKEEPING_KEYS = {
    *("id", "callid", "toolcallid", "tooluseid", "index", "caller", "serverlabel", "servername", "timestamp"),
    *("description", "reasoning", "log", "thoughtsignature", "extracontent", "providermetadata", "cachecontrol"),
    *("result", "output", "traceid", "spanid", "parentid", "parentspanid", "requestid", "runid", "messageid"),
}
# These measure a call. In an expected call that has no arguments, one could be an argument in the wrong place.
_MEASURE = lazy_pattern(
    r"(?:latency|duration|elapsed|took|(?:start|end|finish|complete|create|call|execution|response)(?:e?d)?(?:at|time)"
    r"|time|ts)(?:time)?(?:[mnu]?s|secs?|seconds|millis|milliseconds)?"
    r"|cost(?:usd)?|usage|(?:input|output|total)?tokens|attempts?|retries|retrycount|cached|step|turn|metadata"
)
_SUCCEEDED = {
    "completed",
    "complete",
    "success",
    "successful",
    "succeeded",
    "ok",
    "done",
    "finished",
    "executed",
    "200",
}
# Any other type or status marks something else, such as a tool's result or a call that was cut short.
_WHOLE_CALL = {
    "type": {*_WRAPPER_KEYS, "customtoolcall", "servertooluse", "mcptooluse", "mcpcall", "agentaction"},
    "partkind": {"toolcall"},
    "status": _SUCCEEDED,
    "statuscode": _SUCCEEDED,
    "success": {"true"},
    "iserror": {"false"},
    "error": {"", "false"},
}
_RESULT_KEY = lazy_pattern(r"(?:tool)?(?:result|output|response|observation)")
_STATUS_KEYS = {"status", "statuscode", "success", "iserror", "error"}
_NAME = lazy_pattern(r"[\w.:/-]+")
# DeepEval's tool names may hold spaces. A bracket would mean that the arguments were written into the name.
_RECORDED_NAME = lazy_pattern(r"\s*\w[^(){}]*")
_NOTHING = ("none", "无", "-")
_JSON_WORDS = {"true": True, "false": False, "null": None}


class Call(NamedTuple):
    """One call to a tool, by its name and arguments."""

    name: str
    arguments: Any = None
    """None where none were written; an expected call then accepts any."""

    def __str__(self) -> str:
        return self.name if self.arguments is None else f"{self.name} {shorten(as_text(self.arguments), 120)}"

    def is_one_of(self, patterns: Collection[str]) -> bool:
        """Tell whether the tool's name fits any of the patterns, in which `*` is a wildcard."""
        return any(fnmatchcase(fold(self.name), fold(pattern)) for pattern in patterns)

    def without(self, ignored: Collection[str]) -> "Call":
        """Return the call without the named arguments."""
        if not isinstance(self.arguments, dict):
            return self
        return Call(self.name, {key: value for key, value in self.arguments.items() if key not in ignored})


def read_calls(value: Any, expected: bool = False) -> list[Call]:
    """Read a call or a list of calls, in the shape of any common API or as a person types them.

    Raises ValueError for a shape or a key that it does not know, since that must not pass for no call or any arguments.
    """
    if isinstance(value, str):
        if fold(value) in _NOTHING:
            return []
        if "(" in value:
            return _typed_calls(value)
        value = list(cells.names(value))
    return [_call(item, expected) for item in (value if isinstance(value, list) else [value])]


def split_outcome(item: Any) -> tuple[Any, dict[str, Any]]:
    """Separate a recorded call from its outcome, which is what the tool returned and any sign that it failed.

    A status that reports no fault is dropped, because providers say `completed` of any call that was fully written.
    """
    if not isinstance(item, dict):
        return item, {}
    call, outcome = {}, dict[str, Any]()
    for key, value in item.items():
        kind = _spelling(key)
        if kind in _WRAPPER_KEYS and isinstance(value, dict):
            call[key], inner = split_outcome(value)
            outcome |= inner
        elif value is None:
            continue
        elif _RESULT_KEY.fullmatch(kind):
            outcome["result"] = [outcome["result"], value] if "result" in outcome else value
        elif kind not in _STATUS_KEYS:
            call[key] = value
        elif _spelling(str(value)) not in _WHOLE_CALL[kind]:
            outcome[key] = value
    return call, outcome


def _call(item: Any, expected: bool) -> Call:
    if isinstance(item, dict):
        return _recorded_call(item, expected)
    if isinstance(item, str) and not cells.blank(item):
        calls = [Call(item)] if _NAME.fullmatch(item) else _typed_calls(item)
        if len(calls) == 1:
            return calls[0]
    raise _unreadable(item)


def _recorded_call(item: dict[str, Any], expected: bool) -> Call:
    names, arguments, unread = [], [], []
    pending = list(item.items())
    while pending:
        key, value = pending.pop()
        kind = _spelling(key)
        # SDKs and Parquet files write null for every key that a call does not use.
        if value is None or kind in _BOOKKEEPING_KEYS:
            continue
        if kind in _WRAPPER_KEYS and isinstance(value, dict):
            pending += value.items()
        elif kind in _NAME_KEYS:
            names.append(value)
        elif kind in _ARGUMENT_KEYS:
            arguments.append({} if value == "" else cells.structured(value))
        elif kind not in _WHOLE_CALL:
            unread.append(key)
        elif _spelling(str(value)) not in _WHOLE_CALL[kind]:
            raise _unreadable(item)
    for key in unread:
        if not _MEASURE.fullmatch(_spelling(key)) or (expected and not arguments):
            problem = phrase("a tool call has the key '{key}', which is not read; use 'name' and 'arguments'", key=key)
            raise ValueError(problem)
    if len(names) != 1 or len(arguments) > 1 or not isinstance(names[0], str) or not _RECORDED_NAME.fullmatch(names[0]):
        raise _unreadable(item)
    return Call(names[0].strip(), *arguments)


@lru_cache(maxsize=256)
def _spelling(key: str) -> str:
    return re.sub(r"[-_ ]", "", str(key).lower())


def _typed_calls(text: str) -> list[Call]:
    """Read `look_up | refund(order="A7", urgent=true)`. Commas, semicolons and line breaks also separate calls."""
    try:
        return [call for statement in ast.parse(text.strip()).body for call in _calls_in(statement)]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise _unreadable(text) from None


def _calls_in(node: ast.AST) -> list[Call]:
    match node:
        case ast.Expr(value):
            return _calls_in(value)
        case ast.BinOp(left, ast.BitOr(), right):
            return _calls_in(left) + _calls_in(right)
        case ast.List(items) | ast.Tuple(items) if items:
            return [call for item in items for call in _calls_in(item)]
        case ast.Name() | ast.Attribute():
            return [Call(ast.unparse(node))]
        case ast.Call(function, [], keywords) if _NAME.fullmatch(name := ast.unparse(function)):
            arguments = {given.arg: ast.literal_eval(_JsonWords().visit(given.value)) for given in keywords}
            if None not in arguments and len(arguments) == len(keywords):
                return [Call(name, cells.plain(arguments))]
    raise ValueError


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        word = node.id.lower()
        return ast.Constant(_JSON_WORDS[word]) if word in _JSON_WORDS else node


def _unreadable(item: Any) -> ValueError:
    return ValueError(phrase("'{value}' is not a tool call with a name and arguments", value=shorten(as_text(item))))


def same(expected: Any, actual: Any, subset: bool = False) -> bool:
    """Compare two values as JSON: 7 is 7.0, but neither "7" nor true.

    With `subset`, objects may have further keys. An empty object still expects an empty one, as in `{"cart": {}}`.
    """
    if isinstance(expected, dict) and isinstance(actual, dict):
        keys_fit = expected.keys() <= actual.keys() if subset and expected else expected.keys() == actual.keys()
        return keys_fit and all(same(value, actual[key], subset) for key, value in expected.items())
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(same(*pair, subset) for pair in zip(expected, actual, strict=True))
    return bool(expected == actual) and isinstance(expected, bool) == isinstance(actual, bool)


def difference(
    expected: Sequence[Call], actual: Sequence[Call], arguments: Arguments, ordered: bool, extra_calls: bool
) -> Wording | None:
    """Say how the actual calls differ from the expected ones, or return None if they do not."""
    subset = arguments == "subset"

    def fits(wanted: Call, made: Call) -> bool:
        free = arguments == "ignore" or wanted.arguments is None or (subset and wanted.arguments == {})
        given = {} if made.arguments is None else made.arguments
        return wanted.name == made.name and (free or same(wanted.arguments, given, subset))

    remaining = iter(actual)
    in_order = all(any(fits(wanted, made) for made in remaining) for wanted in expected)
    if in_order and (extra_calls or len(actual) == len(expected)):
        return None
    pairs = _pair_up([[fits(wanted, made) for made in actual] for wanted in expected])
    missing = [call for number, call in enumerate(expected) if number not in pairs]
    spare = [call for number, call in enumerate(actual) if number not in pairs.values()]
    if missing:
        if near := next((call for call in spare if call.name == missing[0].name), None):
            return phrase("wrong arguments: expected {expected}, got {actual}", expected=missing[0], actual=near)
        return phrase("never called: {call}", call=missing[0])
    if spare and not extra_calls:
        return phrase("unexpected call: {call}", call=spare[0])
    return (
        phrase("wrong order: {names}", names=shorten(", ".join(call.name for call in actual), 200)) if ordered else None
    )


def _pair_up(fits: list[list[bool]]) -> dict[int, int]:
    """Pair as many calls as possible. Taking the first fit could use up the only call that another one fits."""
    if not any(map(any, fits)):
        return {}
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(fits, maximize=True)
    return {row: column for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if fits[row][column]}
