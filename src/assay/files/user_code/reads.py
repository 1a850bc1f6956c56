"""Watching which files, folders and environment variables a piece of work reads.

Python reports each file that it opens to an audit hook. What another process opens is out of sight, so starting one
marks the recording as incomplete.
"""

import dis
import hashlib
import os
import re
import sys
import sysconfig
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from assay.files.paths import relative
from assay.records.masking import known_secrets

KEY_NAME = re.compile(r"api_?key|secret|passw|credential|(?:access|auth|api|session)_?(?:token|key)", re.I)
"""Keys are replaced and differ between machines without changing any result, so nothing is bound to them."""
_MACHINE_VARIABLE = re.compile(r"HOME|PATH|PWD|USER|TMPDIR|TE?MP|\w+_PROXY", re.I)
_KEY_FILE = re.compile(r"\.env(?:\..*)?|.*\.(?:env|pem|key)|\.netrc")
_DEVICES = ("/proc/", "/sys/", "/dev/")
_MACHINE_SETTINGS = ("/etc/", "/usr/share/", "/usr/lib/", os.path.join(os.path.expanduser("~"), "."))
_GO_BETWEEN = re.compile(r"(?:os|_?collections[._]abc|posixpath|ntpath|pathlib|codecs|configparser|string|importlib)\b")
_ASSAY = str(Path(__file__).parents[2]) + os.sep
# Python 3.11 points at the instruction's cache while an inlined subscript runs.
_SUBSCRIPT = ("BINARY_", "CACHE")
_LARGEST_TEXT = 16 * 2**20
_ABSENT = "absent"

Stamp = tuple[int, int, int] | None
"""A file's size and times, or None if there is no such file."""


@dataclass(eq=False)
class Reads:
    """What was read, and how it stood when it was first read. Paths are absolute."""

    files: dict[str, Stamp] = field(default_factory=dict)
    folders: dict[str, frozenset[str]] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    written: set[str] = field(default_factory=set)
    incomplete: bool = False
    """Something out of sight, such as a subprocess, may have read more."""
    started: float = field(default_factory=time.time)

    def add(self, other: "Reads") -> None:
        """Take in everything that another recording saw."""
        self.files = other.files | self.files
        self.folders = other.folders | self.folders
        self.variables = other.variables | self.variables
        self.written |= other.written
        self.incomplete |= other.incomplete

    def renewed(self) -> "Reads":
        """Return the same inputs as they stand now, marked as incomplete."""
        return Reads(
            {path: stamp_of(path) for path in self.files},
            {path: _names_in(path) for path in self.folders},
            {name: _variable_digest(name) for name in self.variables},
            self.written,
            incomplete=True,
        )

    def inputs(self) -> dict[str, Stamp]:
        """Return the files that were read and not written, which leaves out the work's own logs and caches."""
        return {path: stamp for path, stamp in self.files.copy().items() if path not in self.written}

    def outdated(self) -> bool:
        """Tell whether anything has changed since it was read."""
        return (
            any(stamp_of(path) != stamp for path, stamp in self.inputs().items())
            or any(_names_in(path) != names for path, names in self.folders.copy().items())
            or any(_variable_digest(name) != found for name, found in self.variables.copy().items())
        )

    def digests(self, folder: Path) -> dict[str, str]:
        """Return a digest of each input, under a name such as `prompt.txt`, `prompts/*.txt` or `$MODEL`."""
        found = {f"${name}": value for name, value in self.variables.copy().items()}
        for path, stamp in self.inputs().items():
            name = name_from(path, folder)
            found[name] = content_digest(path) if stamp_of(path) == stamp else "changed while in use"
            if os.path.dirname(path) in self.folders:
                pattern = (Path(name).parent / f"*{Path(name).suffix}").as_posix()
                found[pattern] = current_digest(pattern, folder)
        return found


def name_from(path: str, folder: Path) -> str:
    """Return a file's path from the folder, or in full if the two have nothing in common and cannot move together."""
    related = Path(path).parts[:2] == folder.absolute().parts[:2]
    return relative(Path(path), folder) if related else Path(path).as_posix()


def current_digest(name: str, folder: Path) -> str:
    """Return the digest that one of the names from `Reads.digests` has now."""
    if name.startswith("$"):
        return _variable_digest(name[1:])
    path = Path(os.path.abspath(folder / name))
    if path.name.startswith("*"):
        return _digest("/".join(sorted(one for one in _names_in(str(path.parent)) if one.endswith(path.name[1:]))))
    return content_digest(str(path))


def stamp_of(path: str) -> Stamp:
    """Return what tells cheaply whether a file has changed."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns


def content_digest(path: str) -> str:
    """Return a file's digest. Line endings do not count, because git changes them on Windows."""
    stamp = stamp_of(path)
    return _content_digest(path, stamp) if stamp else _ABSENT


@lru_cache(maxsize=4096)
def _content_digest(path: str, stamp: tuple[int, int, int]) -> str:
    try:
        with unrecorded(), open(path, "rb") as file:
            if stamp[0] > _LARGEST_TEXT:
                return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
            return "sha256:" + hashlib.sha256(file.read().replace(b"\r\n", b"\n")).hexdigest()
    except OSError:
        return _ABSENT


def _digest(text: str) -> str:
    return "sha256:" + hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _variable_digest(name: str) -> str:
    with unrecorded():
        value = os.environ.get(name)
        return _ABSENT if value is None else _digest(known_secrets().hide(value))


def _names_in(folder: str) -> frozenset[str]:
    with unrecorded(), suppress(OSError):
        return frozenset(entry.name for entry in os.scandir(folder) if entry.is_file() and entry.name[0] != ".")
    return frozenset()


_recordings: ContextVar[tuple[Reads, ...] | None] = ContextVar("recordings", default=None)
_in_any_thread: list[Reads] = []


@contextmanager
def recording(reads: Reads | None = None) -> Iterator[Reads]:
    """Record what is read inside the block, into `reads` if given. The recordings around it see the same."""
    _start_watching()
    reads = reads or Reads()
    token = _recordings.set((*(_recordings.get() or ()), reads))
    _in_any_thread.append(reads)
    try:
        yield reads
    finally:
        _in_any_thread.remove(reads)
        _recordings.reset(token)


@contextmanager
def unrecorded() -> Iterator[None]:
    """Keep what is read inside the block out of the recordings around it."""
    token = _recordings.set(())
    try:
        yield
    finally:
        _recordings.reset(token)


def note_reads(earlier: Reads) -> None:
    """Count earlier reads as made now, as for a module that is already imported."""
    for reads in _listeners():
        reads.add(earlier)


def note_file(path: str | Path) -> None:
    """Count a file as read, though it may not be opened from Python."""
    name = os.path.abspath(path)
    for reads in _listeners():
        if name not in reads.files and not _is_own_output(name, reads) and not os.path.isdir(name):
            reads.files[name] = stamp_of(name)


def note_incomplete() -> None:
    """Say that work is done out of sight, so that any file may have been read."""
    for reads in _listeners():
        reads.incomplete = True


def _is_own_output(path: str, reads: Reads) -> bool:
    return path in reads.written or any(str(parent) in reads.written for parent in Path(path).parents)


@lru_cache(maxsize=8192)
def author_of(file: str) -> Literal["user", "assay", "library", "python"]:
    """Tell whose code or data a file is. A notebook's cell is the user's."""
    if file.startswith(_ASSAY):
        return "assay"
    if re.search(r"[/\\](?:site|dist)-packages[/\\]|\.(?:dist|egg)-info[/\\]", file):
        return "library"
    standard = (sysconfig.get_path("stdlib") + os.sep, sysconfig.get_path("scripts") + os.sep, "<frozen ")
    return "python" if file.startswith(standard) or re.search(r"python\d+\.zip$", file) else "user"


def _authors(frame: FrameType | None) -> Iterator[str]:
    """Yield whose code each caller is, the nearest first, leaving out Python's own and this module's."""
    while frame:
        if (file := frame.f_code.co_filename) != __file__ and author_of(file) != "python":
            yield author_of(file)
        frame = frame.f_back


def _direct_author(frame: FrameType | None) -> str | None:
    """Tell whose code asks, looking only through the standard modules that pass a request on."""
    while frame and (frame.f_code.co_filename == __file__ or _GO_BETWEEN.match(str(frame.f_globals.get("__name__")))):
        frame = frame.f_back
    return author_of(frame.f_code.co_filename) if frame else None


def _asked_by_user() -> bool:
    return next((author for author in _authors(sys._getframe()) if author != "library"), None) == "user"


def _listeners() -> tuple[Reads, ...]:
    if (own := _recordings.get()) is not None:
        return own
    # A thread that the user's code started has no context, so every recording must hear of it.
    in_thread = _in_any_thread and threading.current_thread() is not threading.main_thread()
    return tuple(set(_in_any_thread)) if in_thread and "assay" not in _authors(sys._getframe()) else ()


def _opened(path: Any, mode: Any, flags: int) -> None:
    if isinstance(path, int):
        return
    name = os.path.abspath(os.fsdecode(path))
    if os.path.basename(os.path.dirname(name)) == "__pycache__":
        if flags & (os.O_WRONLY | os.O_RDWR):
            return
        name = source_from_cache(name)
    base = os.path.basename(name)
    if author_of(name) != "user" or name.startswith(_DEVICES) or _KEY_FILE.fullmatch(base):
        return
    # Libraries read the machine's settings and their own caches, which are no part of the user's project.
    of_machine = name.startswith(_MACHINE_SETTINGS) and not name.startswith(os.getcwd() + os.sep)
    if of_machine and _direct_author(sys._getframe()) not in ("user", "assay"):
        return
    if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        note_file(name)
    if flags & (os.O_WRONLY | os.O_RDWR):
        _wrote(name)


def _wrote(path: Any, *rest: Any) -> None:
    for reads in _listeners():
        reads.written.add(os.path.abspath(os.fsdecode(path)))


def _listed(path: Any) -> None:
    importing = sys._getframe(2).f_code.co_filename.startswith("<frozen importlib")
    if not (isinstance(path, int) or importing) and _asked_by_user():
        name = os.path.abspath(os.fsdecode(path or "."))
        for reads in _listeners():
            if name not in reads.folders and author_of(name + os.sep) == "user" and not _is_own_output(name, reads):
                reads.folders[name] = _names_in(name)


def _started(program: Any, arguments: Any = (), folder: Any = None, *rest: Any) -> None:
    if _asked_by_user():
        note_incomplete()
        words = [*arguments] if isinstance(arguments, list | tuple) else []
        for word in (part for whole in (program, *words) for part in os.fsdecode(whole or "")[:1000].split()):
            path = os.path.join(folder or "", word)
            if os.path.isfile(path) and not os.path.abspath(path).startswith(("/bin/", "/usr/bin/")):
                _opened(path, "r", os.O_RDONLY)


_HANDLERS: dict[str, Any] = {
    "open": _opened,
    "os.listdir": _listed,
    "os.scandir": _listed,
    "os.rename": lambda source, destination, *rest: _wrote(destination),
    "tempfile.mkdtemp": _wrote,
    "subprocess.Popen": _started,
    "os.system": _started,
    "os.fork": lambda: _started(None),
    "sqlite3.connect": lambda database: _started(None),
}


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _HANDLERS and _in_any_thread and _listeners():
        # An exception here would abort the call that is being reported, which has its own way to refuse bad input.
        with suppress(OSError, TypeError, ValueError):
            _HANDLERS[event](*arguments)


class _WatchedEnvironment(os._Environ):  # type: ignore[type-arg]
    """Reading a variable raises no audit event, so `os.environ` is given this class."""

    def __getitem__(self, name: str) -> Any:
        looked_up = _in_any_thread and _user_looks_up(sys._getframe(1))
        if looked_up and not (KEY_NAME.search(name) or _MACHINE_VARIABLE.fullmatch(name)):
            for reads in _listeners():
                reads.variables.setdefault(name, _variable_digest(name))
        return super().__getitem__(name)


def _user_looks_up(frame: FrameType) -> bool:
    """Tell whether the user's code asks for one variable. A copy of the whole environment does not count."""
    code = frame.f_code
    if author_of(code.co_filename) == "python":
        by_name = code.co_name in ("get", "__contains__", "expandvars", "convert")
        return by_name and _recordings.get() != () and _direct_author(frame) == "user"
    return author_of(code.co_filename) == "user" and dis.opname[code.co_code[frame.f_lasti]].startswith(_SUBSCRIPT)


@cache
def _start_watching() -> None:
    sysconfig.get_paths()
    sys.addaudithook(_hear)
    if type(os.environ) is os._Environ:
        os.environ.__class__ = _WatchedEnvironment
