"""A function's identity: its code and every value that it can reach, as digests that are the same in each process.

The walk follows closures, defaults, named globals, partials, bound methods and objects through the user's own code.
Installed code is known by its name. Keys are left out, and so is the path of the suite's folder.
"""

import dis
import enum
import functools
import hashlib
import inspect
import linecache
import os
import re
import secrets
import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from msgspec import Struct

from assay.files.user_code.reads import KEY_NAME, author_of, content_digest
from assay.records.masking import known_secrets

_MOST_VALUES = 200_000
_PLAIN = (type(None), bool, int, float, complex, bytes, bytearray, range, type(...))
_SHOWN_BY_REPR = {"datetime", "decimal", "fractions", "uuid", "zoneinfo", "typing", "operator"}
# A logger, a lock or a pool helps a function to run, and has no say in what it returns.
_PLUMBING = {"logging", "_thread", "threading", "asyncio", "concurrent", "contextvars", "_contextvars"}


class HeldValue(Struct, frozen=True):
    """One global, or the function itself. `holder` is the namespace or the object that it lives in."""

    holder: object
    digest: str


class Identity(Struct, frozen=True):
    parts: dict[str, HeldValue]
    whole: bool
    """False if the function holds something that cannot be looked into, so that no result of it may be reused."""


def identify(function: Callable[..., Any], folder: Path, from_file: bool = False) -> Identity:
    """Return what a function is at this moment.

    With `from_file`, Assay imported it, so a library's object in it, such as an API client, follows from that code.
    """
    walk = _Walk(str(folder.resolve()), from_file)
    walk.pending.append(("function", holder_of(function), function, ()))
    parts = {}
    while walk.pending:
        name, holder, value, names = walk.pending.popleft()
        while name in parts:
            name += "'"
        parts[name] = HeldValue(holder, walk.digest(value, names))
    return Identity(parts, walk.whole)


def holder_of(function: Callable[..., Any]) -> object:
    """Return the object that stays the same between uses. A bound method is made anew each time."""
    return function.__self__ if isinstance(function, MethodType) else function


class _Walk:
    def __init__(self, folder: str, from_file: bool) -> None:
        self._folder, self._from_file = folder.rstrip("/"), from_file
        self.pending: deque[tuple[str, object, Any, tuple[str, ...]]] = deque()
        self.whole = True
        self._queued: set[tuple[int, str]] = set()
        self._open: list[int] = []
        self._names: tuple[str, ...] = ()
        self._left = _MOST_VALUES

    def digest(self, value: Any, names: tuple[str, ...]) -> str:
        """Return a value's digest. Of a module, only the attributes in `names`, which the code uses, are followed."""
        self._names, self._open, self._left = names, [], _MOST_VALUES
        try:
            text = repr(self._describe(value))
        except Exception:
            # The value is too large or too deep, or the user's own object raised while it was looked at.
            # Only imported code can vouch for it then.
            self.whole, text = False, "unreadable" if self._from_file else secrets.token_hex(16)
        return "sha256:" + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()

    def _describe(self, value: Any) -> Any:
        self._left -= 1
        if self._left < 0:
            raise OverflowError
        if type(value) in _PLAIN:
            return repr(value)
        if type(value) is str or isinstance(value, PurePath):
            text = known_secrets().hide(str(value))
            return ["text", text.replace(self._folder, ".") if self._folder else text]
        if id(value) in self._open:
            return ["again", self._open.index(id(value))]
        self._open.append(id(value))
        try:
            return [type(value).__qualname__, self._contents(value), self._as_users_object(value)]
        finally:
            self._open.pop()

    def _contents(self, value: Any) -> Any:
        describe = self._describe
        if isinstance(value, dict | MappingProxyType):
            return [*self._fields(value), describe(getattr(value, "default_factory", None))]
        if isinstance(value, list | tuple | deque):
            return [describe(item) for item in list(value)]
        if isinstance(value, set | frozenset):
            return sorted(repr(describe(item)) for item in list(value))
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, MethodType):
            return describe((value.__func__, value.__self__))
        if isinstance(value, functools.partial | functools.partialmethod):
            return describe((value.func, value.args, value.keywords))
        if isinstance(value, property):
            return describe(value.fget)
        if isinstance(value, functools.cached_property):
            return describe(value.func)
        if isinstance(value, staticmethod | classmethod):
            return describe(value.__func__)
        if isinstance(value, ModuleType):
            if author_of(getattr(value, "__file__", None) or "<frozen >") == "user" or _is_users_namespace(value):
                self._queue(vars(value), self._names)
            return value.__name__
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, enum.Enum):
            return [value.name, describe(value.value)]
        if isinstance(value, re.Pattern):
            return [value.pattern, value.flags]
        if isinstance(value, (str, *_PLAIN)):
            return repr(value)
        if inspect.isbuiltin(value):
            return [value.__qualname__, describe(value.__self__)]
        return None if _is_users(type(value)) else self._library_object(value)

    def _fields(self, fields: Mapping[Any, Any]) -> list[Any]:
        return [
            (self._describe(name), self._describe(item))
            for name, item in list(fields.items())
            if not _is_key(name, item)
        ]

    def _function(self, function: FunctionType) -> Any:
        code, cells = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The variable has no value yet.
                cells[name] = cell.cell_contents
        if author_of(code.co_filename) != "user":
            # A library's decorator holds the user's function, and its own settings, in its closure.
            return [function.__module__, function.__qualname__, self._fields(cells)]
        self._names = tuple(dict.fromkeys(name for inner in _codes_in(code) for name in inner.co_names))
        self._queue(function.__globals__, _operands(code, "LOAD_GLOBAL", "LOAD_NAME"))
        imported = [*map(_imported_file, _operands(code, "IMPORT_NAME"))]
        defaults = self._describe((function.__defaults__, function.__kwdefaults__))
        return [_code_text(code), imported, self._fields(cells), defaults, self._fields(vars(function))]

    def _queue(self, namespace: dict[str, Any], names: Any) -> None:
        module = str(namespace.get("__name__"))
        if module.startswith("assay_user_"):
            module = Path(namespace["__file__"]).stem
        for name in names:
            if name not in namespace or name.startswith("__") or _is_key(name, namespace[name]):
                continue
            if isinstance(namespace[name], ModuleType) and id(namespace[name]) not in self._open:
                # Each function may use other attributes of the same module.
                self._describe(namespace[name])
            if (id(namespace), name) not in self._queued:
                self._queued.add((id(namespace), name))
                self.pending.append((f"{module}.{name}", namespace, namespace[name], self._names))

    def _class(self, kind: type) -> Any:
        if not _is_users(kind):
            return [kind.__module__.partition(".")[0], kind.__qualname__]
        # Python and libraries such as dataclasses add members whose names start with an underscore.
        members = {
            name: member
            for name, member in vars(kind).items()
            if not inspect.ismemberdescriptor(member)
            and (_is_users_method(member) or not name.startswith(("__", "_abc_", "model_", "_member", "_value2")))
        }
        return [kind.__qualname__, self._describe(kind.__bases__), self._fields(members)]

    def _as_users_object(self, value: Any) -> Any:
        if not _is_users(type(value)) or isinstance(value, enum.Enum | type):
            return None
        slots = (name for kind in type(value).__mro__ for name, one in vars(kind).items() if _is_slot(name, one))
        fields = getattr(value, "__dict__", {}) | {name: getattr(value, name, None) for name in slots}
        return [self._describe(type(value)), self._fields(fields)]

    def _library_object(self, value: Any) -> Any:
        package, fields = type(value).__module__.partition(".")[0], getattr(value, "__dict__", {})
        if package in _SHOWN_BY_REPR:
            return re.sub(r"assay_user_\w+| at 0x\w+", "", repr(value))
        if package in _PLUMBING or type(value) is object or value is os.environ:
            return None
        if package == "numpy" and hasattr(value, "tobytes") and value.dtype != object:
            return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
        if isinstance(value, SimpleNamespace) or package in ("argparse", "string"):
            return self._fields(fields)
        if package == "assay" and hasattr(value, "__struct_fields__"):
            return self._fields({name: getattr(value, name) for name in value.__struct_fields__})
        wrapped = self._describe(fields.get("__wrapped__"))
        if self._from_file:
            return wrapped
        self.whole = False
        settings = {name: one for name, one in fields.items() if name[0] != "_" and type(one) in (str, *_PLAIN)}
        return [wrapped, self._fields(settings)]


def _is_key(name: Any, value: Any) -> bool:
    return isinstance(name, str) and (value is None or isinstance(value, str)) and bool(KEY_NAME.search(name))


def _is_slot(name: str, member: Any) -> bool:
    return inspect.ismemberdescriptor(member) and not name.startswith("__")


def _is_users_method(member: Any) -> bool:
    """Say whether the user wrote a method. Those that dataclasses write differ between Python versions."""
    file = member.__code__.co_filename if isinstance(member, FunctionType) else "<string>"
    return file != "<string>" and author_of(file) == "user"


def _is_users(kind: type) -> bool:
    if kind.__module__ == "__main__" or kind.__module__.startswith("assay_user_"):
        return True
    if kind.__module__ not in sys.modules:
        # The class was written in Python, in code that was run without being imported.
        return "__dict__" in vars(kind) or "__slots__" in vars(kind)
    return author_of(getattr(sys.modules[kind.__module__], "__file__", None) or "<frozen >") == "user"


def _is_users_namespace(module: ModuleType) -> bool:
    """Say whether a module without a file is the user's, as a notebook or a folder without `__init__.py` is."""
    return module.__name__ == "__main__" or any(
        author_of(f"{path}/") == "user" for path in vars(module).get("__path__", ())
    )


def _imported_file(name: str) -> str | None:
    """Return the digest of a user's module that a function imports in its body, without importing it."""
    top, *rest = name.split(".")
    with suppress(ImportError, ValueError):
        spec = find_spec(top) if top else None
        for place in (spec.submodule_search_locations or ()) if spec and rest else ():
            if author_of(f"{place}/") == "user":
                return content_digest(f"{Path(place).joinpath(*rest)}.py")
        if spec and spec.has_location and spec.origin and author_of(spec.origin) == "user":
            return content_digest(spec.origin)
    return None


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


@functools.lru_cache(maxsize=1024)
def _operands(code: CodeType, *operations: str) -> list[str]:
    steps = (step for inner in _codes_in(code) for step in dis.get_instructions(inner))
    return [step.argval for step in steps if step.opname in operations]


def _code_text(code: CodeType) -> Any:
    """Return the source if it is what the code was compiled from, since bytecode differs between Python versions."""
    linecache.checkcache(code.co_filename)
    return _text_within(code, tuple(linecache.getlines(code.co_filename)))


@functools.lru_cache(maxsize=256)
def _text_within(code: CodeType, lines: tuple[str, ...]) -> Any:
    on_its_line = [one for one in _compiled("".join(lines)) if one.co_firstlineno == code.co_firstlineno]
    if code in on_its_line and code.co_name != "<lambda>":
        return [inspect.getblock([*lines[code.co_firstlineno - 1 :]]), on_its_line.index(code)]
    return [
        [one.co_code, one.co_names, one.co_varnames, one.co_freevars, one.co_exceptiontable, one.co_argcount]
        + [_constant(item) for item in one.co_consts]
        for one in _codes_in(code)
    ]


def _constant(value: Any) -> Any:
    if isinstance(value, frozenset):
        return sorted(map(repr, value))
    return "code" if isinstance(value, CodeType) else repr(value)


@functools.lru_cache(maxsize=64)
def _compiled(source: str) -> list[CodeType]:
    try:
        return list(_codes_in(compile(source, "", "exec", dont_inherit=True)))
    except (SyntaxError, ValueError):
        return []
