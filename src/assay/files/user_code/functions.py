"""The user's own Python: a callable, or one that is named as `file.py:function` or `package.module:function`."""

import hashlib
import importlib
import inspect
import os
import secrets
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from queue import SimpleQueue
from types import ModuleType
from typing import Any

from msgspec import Struct

from assay.files.user_code.identity import HeldValue, holder_of, identify
from assay.files.user_code.reads import Reads, author_of, name_from, note_file, note_reads, recording
from assay.records.errors import InputError, suggestion
from assay.records.masking import mask
from assay.records.messages import t

Reference = str | Callable[..., Any]
UNKNOWN_PART = "unknown"
"""Under this name, `Snapshot.depends_on` gives a value that never recurs if the function cannot be known whole."""
VALUE_PREFIX = "value "
IN_MEMORY = "<memory>"
"""This stands in place of the file's name for a function that was given as itself."""
_in_call = ContextVar("in_call", default=False)
_given: ContextVar[Mapping[str, Callable[..., Any]] | None] = ContextVar("given", default=None)


@dataclass(eq=False)
class _History:
    """What one file's code, or one callable, has read in this process. It may still hold any of that in memory."""

    sources: set[Path]
    holder: object = None
    """Holding the callable keeps its id from being given to another."""
    at_import: Reads = field(default_factory=Reads)
    as_judge: Reads = field(default_factory=Reads)
    otherwise: Reads = field(default_factory=Reads)

    @property
    def all_reads(self) -> tuple[Reads, ...]:
        return self.at_import, self.as_judge, self.otherwise


class Function(Struct, frozen=True):
    call: Callable[..., Any]
    digest: str
    """Covers the function's file, and each file beside or below the suite that this file imports, at any depth.

    For a callable that was given as itself, it covers the function's identity.
    """
    folder: Path
    history: _History

    def watching(self) -> AbstractContextManager[Reads]:
        """Record what calls inside the block read, so that the code is loaded afresh once any of that changes."""
        return recording(self.history.otherwise)

    def read_at_import(self) -> dict[str, str]:
        """Return a digest of each file and variable that importing the function read, besides its own code."""
        return _without_code(self.history.at_import, self)


class Snapshot:
    """A function as it stands before its calls, for deciding whether their results may be reused or trusted."""

    def __init__(self, function: Function) -> None:
        self.function = function
        identity = identify(function.call, function.folder, from_file=bool(function.history.sources))
        self._whole, self._once = identity.whole, secrets.token_hex(16)
        self.values = {name: found for name, part in identity.parts.items() if (found := _before_use(name, part))}
        self._own_calls = Reads()
        self._seen: tuple[object, dict[str, str]] = (None, {})

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Record what calls inside the block read."""
        with recording(self.function.history.as_judge), recording(self._own_calls):
            yield

    def own_outputs(self) -> list[str]:
        """Name the files that the function both reads and writes, such as its cache."""
        reads = self.function.history.as_judge
        return [name_from(path, self.function.folder) for path in reads.files if path in reads.written]

    def named_inputs(self) -> list[str]:
        """Name the files that these calls read and the code spells out. One with a computed name may be a case's."""
        code = b"".join(path.read_bytes() for path in self.function.history.sources if path.is_file())
        found = (path for path, stamp in self._own_calls.inputs().items() if stamp)
        return [name_from(path, self.function.folder) for path in found if os.fsencode(Path(path).name) in code]

    def depends_on(self) -> dict[str, str]:
        """Return a digest of each value that the function holds, and of each file and variable that it has read."""
        own = self.function.history
        # A module that two judges share may read a file for one of them and keep it for the other.
        recordings = [own.at_import, own.as_judge, *(other.as_judge for other in _sharing_code(own.sources))]
        extent = [(len(one.files), len(one.variables), len(one.written), one.incomplete) for one in recordings]
        if extent != self._seen[0]:
            reads = Reads()
            for one in recordings:
                reads.add(one)
            found = _without_code(reads, self.function)
            found |= {VALUE_PREFIX + name: value for name, value in self.values.items()}
            self._seen = (extent, found | ({} if self._whole and not reads.incomplete else {UNKNOWN_PART: self._once}))
        return self._seen[1]

    def finish(self) -> None:
        """Note what the calls themselves changed, such as a counter, so that it is not later taken for an edit."""
        function = self.function
        for name, part in identify(function.call, function.folder, bool(function.history.sources)).parts.items():
            if part.digest != self.values.get(name):
                _own_changes[id(part.holder), name] = (part, self.values.get(name))


_homes: list[str] = []
"""The folders that were put on the import path."""
_versions: dict[Path, bytes] = {}
"""The digest of each user file when it was last seen."""
_histories: dict[Path | int, _History] = {}
_own_changes: dict[tuple[int, str], tuple[HeldValue, str | None]] = {}
"""Each value as a function's calls left it, and its digest before them."""

_loading = threading.RLock()


def _before_use(name: str, part: HeldValue) -> str | None:
    left, before = _own_changes.get((id(part.holder), name), (part, part.digest))
    return before if left.digest == part.digest else part.digest


def _without_code(reads: Reads, function: Function) -> dict[str, str]:
    found = reads.digests(function.folder)
    return {name: found[name] for name in found if (function.folder / name).resolve() not in function.history.sources}


def _sharing_code(sources: set[Path]) -> Iterator[_History]:
    return (history for history in list(_histories.values()) if history.sources & sources)


@contextmanager
def giving(functions: Mapping[str, Callable[..., Any]]) -> Iterator[None]:
    """Let each label stand for its function inside the block."""
    token = _given.set(functions)
    try:
        yield
    finally:
        _given.reset(token)


def resolve(reference: Reference) -> Reference:
    """Return the function that a label stands for, or any other reference as it is."""
    return (_given.get() or {}).get(reference, reference) if isinstance(reference, str) else reference


def load_function(reference: Reference, folder: Path) -> Function:
    """Return the function that `reference` is or names. Raises InputError if it cannot be loaded."""
    reference = resolve(reference)
    # The service loads suites in several threads, and none may see a half-run module.
    with _loading:
        function = _load(reference, folder) if isinstance(reference, str) else _adopt(reference, folder)
        for history in (function.history, *_sharing_code(function.history.sources)):
            for reads in history.all_reads:
                note_reads(reads)
        return function


def any_loaded() -> bool:
    """Tell whether this process has loaded any of the user's functions."""
    return bool(_histories)


def name_of(reference: Reference) -> str:
    """Return what a message calls the function."""
    return reference if isinstance(reference, str) else getattr(reference, "__name__", type(reference).__name__)


def _adopt(call: Callable[..., Any], folder: Path) -> Function:
    """Describe a function that is already in memory."""
    holder = holder_of(call)
    history = _histories.setdefault(id(holder), _History(set(), holder))
    if any(reads.outdated() for reads in history.all_reads):
        # It cannot be loaded afresh, so nothing tells whether it holds the old content or the new.
        history = _histories[id(holder)] = _History(set(), holder, as_judge=history.as_judge.renewed())
    values = Snapshot(Function(call, "", folder, history)).values
    return Function(
        call, "sha256:" + hashlib.sha256(repr(sorted(values.items())).encode()).hexdigest(), folder, history
    )


def _load(reference: str, folder: Path) -> Function:
    """Import a named function, so that the code that runs is the code in the digest even after an edit."""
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
        history = _histories.setdefault(path.resolve(), _History(set(sources))) if sources else _History(set())
        with recording(history.at_import):
            for source in sources:
                note_file(source)
            module = _run_file(path, _digest(sources)) if is_file else importlib.import_module(location)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        raise InputError(t("Cannot load '{reference}': {cause}", reference=reference, cause=describe(error))) from error
    finally:
        sys.dont_write_bytecode = writes_bytecode
    function = getattr(module, name, None)
    if not callable(function):
        known = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise InputError(t("'{reference}' does not exist. {hint}", reference=reference, hint=suggestion(name, known)))
    return Function(function, _digest(sources, name), folder, history if sources else _adopt(function, folder).history)


def code_digest(path: Path, folder: Path) -> str:
    """Return the digest of a script and of the files near it that it imports."""
    try:
        return _digest(_local_sources(path, (path.parent, folder)))
    except (SyntaxError, ValueError) as error:
        raise InputError(t("Cannot load '{reference}': {cause}", reference=path, cause=describe(error))) from error


def _digest(sources: dict[Path, bytes], name: str = "") -> str:
    return "sha256:" + hashlib.sha256(name.encode() + b"".join(sources.values())).hexdigest()


def _put_first(home: Path) -> None:
    """Put a folder on the import path, ahead of other suites' folders and behind what is installed."""
    if str(home) not in (*sys.path, *_homes):
        _homes.append(str(home))
    others = [entry for entry in sys.path if entry in _homes and entry != str(home)]
    installed = [entry for entry in sys.path if entry not in _homes]
    sys.path[:] = [*installed, *([str(home)] if str(home) in _homes else []), *others]
    importlib.invalidate_caches()


def _module_file(name: str, home: Path) -> Path:
    stem = home.joinpath(*name.split("."))
    local = next((file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()), None)
    return local or Path(getattr(importlib.import_module(name), "__file__", None) or "")


def _forget_outdated(sources: dict[Path, bytes], home: Path) -> None:
    """Unload modules that were edited or read an edited file, and modules of the same name from another folder."""
    edited = (
        set(sources) if any(_versions.get(path, version) != version for path, version in sources.items()) else set()
    )
    for key, history in list(_histories.items()):
        if history.sources & sources.keys() and any(reads.outdated() for reads in history.all_reads):
            imported = (Path(file).resolve() for reads in history.all_reads for file in reads.files)
            edited |= {*sources, *history.sources, *imported}
            del _histories[key]
    names = {path.relative_to(home).parts[0].removesuffix(".py") for path in sources if path.is_relative_to(home)}
    outdated = set()
    for name, module in list(sys.modules.items()):
        top = name.partition(".")[0]
        if (
            (edited or top in names)
            and top not in ("assay", "__main__")
            and (file := getattr(module, "__dict__", {}).get("__file__"))
        ):
            path = Path(file).resolve()
            if path in edited or (top in names and path in _versions and not path.is_relative_to(home)):
                outdated.add(top)
    for name in [name for name in list(sys.modules) if name.partition(".")[0] in outdated]:
        del sys.modules[name]
    _versions.update(sources)


async def call_with_timeout(function: Callable[..., Any], *arguments: Any, timeout: float) -> Any:
    """Call a plain or async function. Whatever it raises, `sys.exit` included, comes out as an ordinary exception.

    A plain one gets a daemon thread, so that a hang cannot hold up the exit.
    """
    import asyncio

    if (loop := asyncio.get_running_loop()).get_task_factory() is None:
        loop.set_task_factory(_guarded_task)
    token = _in_call.set(True)
    try:
        async with asyncio.timeout(timeout):
            if inspect.iscoroutinefunction(function):
                return await _without_exit(function(*arguments))
            value = await _threads(os.getpid()).call(partial(function, *arguments), loop.create_future())
            return await _without_exit(value) if inspect.isawaitable(value) else value
    finally:
        _in_call.reset(token)


class _Threads:
    """Daemon threads that are used again. The standard pool would wait for a hung call when the program ends."""

    def __init__(self) -> None:
        self._idle: list[SimpleQueue[Any]] = []
        self._lock = threading.Lock()

    def call(self, function: Callable[[], Any], outcome: Any) -> Any:
        """Start a call, and return the asyncio future `outcome`, which gets its result."""
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), daemon=True).start()
        inbox.put((partial(copy_context().run, function), outcome))
        return outcome

    def _serve(self, inbox: "SimpleQueue[Any]") -> None:
        while True:
            self._answer(inbox, *inbox.get())

    def _answer(self, inbox: "SimpleQueue[Any]", function: Callable[[], Any], outcome: Any) -> None:
        try:
            settle = partial(outcome.set_result, None if outcome.cancelled() else function())
        except BaseException as error:
            # A future cannot hold StopIteration, and would wait for ever.
            ordinary = isinstance(error, Exception) and not isinstance(error, StopIteration)
            settle = partial(outcome.set_exception, error if ordinary else RuntimeError(describe(error)))
        self._idle.append(inbox)
        # After a timeout, the future is cancelled and its loop may be closed.
        with suppress(RuntimeError):
            outcome.get_loop().call_soon_threadsafe(lambda: outcome.done() or settle())


@cache
def _threads(process: int) -> _Threads:
    """Return this process's threads, since a forked one has none of its parent's."""
    return _Threads()


async def _without_exit(work: Any, in_own_task: bool = False) -> Any:
    """Await the user's work. Only Ctrl-C, and a cancellation that was asked for, pass through as they are."""
    import asyncio

    try:
        return await work
    except (Exception, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and (in_own_task or (task and task.cancelling())):
            raise
        raise RuntimeError(describe(error)) from error


def _guarded_task(loop: Any, work: Any, **options: Any) -> Any:
    """Guard each task that the user's function starts, since SystemExit in a task would end the whole loop."""
    import asyncio

    # The loop may be the caller's own, whose other tasks are left alone.
    if not (_in_call.get() and inspect.iscoroutine(work)) or author_of(work.cr_code.co_filename) == "assay":
        return asyncio.Task(work, loop=loop, **options)
    task = asyncio.Task(_without_exit(work, in_own_task=True), loop=loop, **options)
    # A task that is cancelled before it starts would leave the work unawaited.
    task.add_done_callback(lambda _: work.close())
    return task


def describe(error: BaseException) -> str:
    """Return an exception as one line for a message, with any key masked."""
    return mask(f"{type(error).__name__}: {error}")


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
