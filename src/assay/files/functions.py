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


def load_function(reference: str, folder: Path) -> Function:
    location, _, name = reference.rpartition(":")
    if not location or not name:
        raise InputError(t("Write a function as 'file.py:name', not '{reference}'.", reference=reference))
    home = (folder / location).parent if location.endswith(".py") else folder
    if str(home.resolve()) not in sys.path:
        sys.path.append(str(home.resolve()))
    try:
        module = _run_file(folder / location) if location.endswith(".py") else importlib.import_module(location)
    except (Exception, SystemExit) as error:
        raise InputError(t("Cannot load '{reference}': {cause}", reference=reference, cause=describe(error))) from error
    function = getattr(module, name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(t("'{reference}' does not exist. {hint}", reference=reference, hint=suggestion(name, known)))
    digest = hashlib.sha256(name.encode())
    for path in _local_sources(Path(module.__file__ or ""), (home, folder)):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return Function(function, "sha256:" + digest.hexdigest())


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


def _run_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    name = "assay_user_" + hashlib.sha256(bytes(path.resolve()) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = ModuleType(name)
        module.__file__ = str(path)
        sys.modules[name] = module
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _local_sources(start: Path, roots: tuple[Path, ...]) -> list[Path]:
    import ast

    found = [start.resolve()] if start.suffix == ".py" else []
    for path in found:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                bases, modules = roots, [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                bases = (path.parents[node.level - 1],) if node.level else roots
                modules = [f"{node.module or ''}.{name}" for name in ("", *(alias.name for alias in node.names))]
            else:
                continue
            for stem in (base.joinpath(*module.split(".")).resolve() for base in bases for module in modules):
                files = (stem.with_suffix(".py"), stem / "__init__.py")
                found.extend(file for file in files if file.is_file() and file not in found)
    return found
