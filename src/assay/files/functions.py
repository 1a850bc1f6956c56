"""The user's own Python, named as `file.py:function` or `package.module:function`."""

import hashlib
import importlib
import inspect
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from assay.errors import InputError, suggestion
from assay.messages import t


@dataclass(frozen=True)
class Function:
    call: Callable[..., Any]
    digest: str
    """Covers the function's file, and each file beside or below the suite that this file imports, at any depth."""


_homes: list[str] = []
"""The folders that were put on the import path."""
_versions: dict[Path, bytes] = {}
"""The digest of each user file when it was last seen."""


_loading = threading.RLock()


def load_function(reference: str, folder: Path) -> Function:
    """One at a time: the service loads suites in several threads, and none may see a half-run module."""
    with _loading:
        return _load(reference, folder)


def _load(reference: str, folder: Path) -> Function:
    """The code that runs is the code that is digested, even in a process that loaded another version before."""
    location, _, name = reference.rpartition(":")
    if not location or not name:
        raise InputError(t("Write a function as 'file.py:name', not '{reference}'.", reference=reference))
    is_file = location.endswith(".py")
    home = ((folder / location).parent if is_file else folder).resolve()
    # Cached bytecode is trusted by its source's size and second of change, which a quick edit leaves as they were.
    writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        _put_first(home)
        path = folder / location if is_file else _module_file(location, home)
        sources = _local_sources(path, (home, folder))
        _forget_outdated(sources, home)
        module = _run_file(path, _digest(sources)) if is_file else importlib.import_module(location)
    except (Exception, SystemExit) as error:
        raise InputError(t("Cannot load '{reference}': {cause}", reference=reference, cause=describe(error))) from error
    finally:
        sys.dont_write_bytecode = writes_bytecode
    function = getattr(module, name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(t("'{reference}' does not exist. {hint}", reference=reference, hint=suggestion(name, known)))
    return Function(function, _digest(sources, name))


def code_digest(path: Path, folder: Path) -> str:
    """Of a script and the files near it that it imports."""
    try:
        return _digest(_local_sources(path, (path.parent, folder)))
    except (SyntaxError, ValueError) as error:
        raise InputError(t("Cannot load '{reference}': {cause}", reference=path, cause=describe(error))) from error


def _digest(sources: dict[Path, bytes], name: str = "") -> str:
    return "sha256:" + hashlib.sha256(name.encode() + b"".join(sources.values())).hexdigest()


def _put_first(home: Path) -> None:
    """Ahead of other users' folders, and behind what is installed."""
    if str(home) not in (*sys.path, *_homes):
        _homes.append(str(home))
    others = [entry for entry in sys.path if entry in _homes and entry != str(home)]
    installed = [entry for entry in sys.path if entry not in _homes]
    sys.path[:] = [*installed, *([str(home)] if str(home) in _homes else []), *others]
    importlib.invalidate_caches()


def _module_file(name: str, home: Path) -> Path:
    stem = home.joinpath(*name.split("."))
    local = next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()), None)
    return local or Path(importlib.import_module(name).__file__ or "")


def _forget_outdated(sources: dict[Path, bytes], home: Path) -> None:
    """Unload what was edited, and another folder's modules of the same names: `v1/rules.py` is not `v2/rules.py`."""
    edited = any(_versions.get(path, version) != version for path, version in sources.items())
    names = {path.relative_to(home).parts[0].removesuffix(".py") for path in sources if path.is_relative_to(home)}
    outdated = set()
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if (edited or top in names) and top != "assay" and (file := getattr(module, "__dict__", {}).get("__file__")):
            path = Path(file).resolve()
            if (edited and path in sources) or (top in names and path in _versions and not path.is_relative_to(home)):
                outdated.add(top)
    for name in [name for name in list(sys.modules) if name.partition(".")[0] in outdated]:
        del sys.modules[name]
    _versions.update(sources)


async def call_with_timeout(function: Callable[..., Any], *arguments: Any, timeout: float) -> Any:
    """Call a plain or async function. A plain one gets a daemon thread, so that a hang cannot hold up the exit."""
    import asyncio
    from concurrent.futures import Future

    outcome: Future[Any] = Future()

    def work() -> None:
        if outcome.set_running_or_notify_cancel():
            try:
                outcome.set_result(function(*arguments))
            except BaseException as error:
                outcome.set_exception(error if isinstance(error, Exception) else RuntimeError(describe(error)))

    async with asyncio.timeout(timeout):
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        threading.Thread(target=work, daemon=True).start()
        value = await asyncio.wrap_future(outcome)
        return await value if inspect.isawaitable(value) else value


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _run_file(path: Path, version: str) -> ModuleType:
    name = "assay_user_" + hashlib.sha256(bytes(path.resolve()) + version.encode()).hexdigest()[:16]
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        sys.modules[name] = module
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _local_sources(start: Path, roots: tuple[Path, ...]) -> dict[Path, bytes]:
    import ast

    found = [start.resolve()] if start.suffix == ".py" else []
    sources = {}
    for path in found:
        source = path.read_bytes().replace(b"\r\n", b"\n")
        sources[path] = hashlib.sha256(source).digest()
        for node in ast.walk(ast.parse(source, path.name)):
            if isinstance(node, ast.Import):
                bases, modules = roots, [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                bases = (path.parents[node.level - 1],) if node.level else roots
                modules = [f"{node.module or ''}.{name}" for name in ("", *(alias.name for alias in node.names))]
            else:
                continue
            # Importing a.b.c also runs a and a.b.
            steps = [module.split(".")[: depth + 1] for module in modules for depth in range(module.count(".") + 1)]
            for stem in (base.joinpath(*step).resolve() for base in bases for step in steps):
                files = (stem.with_suffix(".py"), stem / "__init__.py")
                found.extend(file for file in files if file.is_file() and file not in found)
    return sources
