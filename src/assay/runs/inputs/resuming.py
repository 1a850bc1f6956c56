"""Keeping a live target's answers until their run ends, so that a capped, interrupted or killed run can go on.

A service, function or command can change unseen. So its answers serve only the same run again: the same commit, build,
target and requests, within a day, with no file of the project edited in between.
"""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Self

import msgspec

from assay import store as queries
from assay.files.checkout import current_commit
from assay.files.spool import file_digest
from assay.files.user_code.reads import note_incomplete, unrecorded
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.store import Store
from assay.suite import Suite

_MAX_AGE_SECONDS = 24 * 3600
_MAX_FILES = 5000
_MAX_HASHED_BYTES = 2**18
# A folder that holds one of these is a virtual environment or a run's output.
_NOT_SOURCE = {"pyvenv.cfg", "run_meta.json"}


class _Start(msgspec.Struct):
    time: float
    retest: int
    files: dict[str, str]


class Unfinished:
    """A context around one run. Its answers are dropped when it ends in a verdict or in a mistake to be fixed."""

    def __init__(self, store: Store, suite: Suite, retest: int, commit: str | None, build: str | None) -> None:
        self._store, self._suite, self._retest, self._commit, self._build = store, suite, retest, commit, build
        self._folder = suite.folder.resolve()
        self._scopes: list[str] = []
        self._before: dict[str, dict[Path, str]] = {}
        self._resumed = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None or issubclass(kind, InputError):
            for scope in self._scopes:
                queries.calls.drop_replies(self._store, scope)

    def open(self, asked: object) -> str:
        """Return the prefix of the keys for one side's answers, and drop those that can no longer be trusted."""
        commit = self._commit or current_commit(self._folder)
        scope = "u" + digest([self._suite.name, commit, self._build, asked])[-15:]
        self._scopes.append(scope)
        stored = queries.calls.find_replies(self._store, [scope], None).get(scope)
        if not (stored and self._still_holds(msgspec.json.decode(stored.reply, type=_Start))):
            queries.calls.drop_replies(self._store, scope)
            self._before[scope] = {path: _stamp(path) for path in self._project_files()}
        return scope

    def answered(self, scope: str) -> None:
        """At the first answer, record the project's files. Those that the target writes itself have changed by then."""
        before = self._before.pop(scope, None)
        if before is not None:
            steady = (path for path, stamp in before.items() if stamp and stamp == _stamp(path))
            files = {os.path.relpath(path, self._folder): _content(path) for path in steady}
            start = msgspec.json.encode(_Start(time.time(), self._retest, files)).decode()
            queries.calls.add_replies(self._store, [(scope, start)], self._retest)

    def reused(self, count: int) -> None:
        """Count answers that the stopped run gave. What the target read for them was not seen in this run."""
        self._resumed += count
        note_incomplete()

    def notices(self) -> Iterator[Notice]:
        """Say how many of this run's answers were given before it."""
        if self._resumed:
            message = phrase(
                "Answers kept from a run that was stopped: {count}. If the target has changed since, run again.",
                count=self._resumed,
            )
            yield Notice.of("resumed_answers", message)

    def _still_holds(self, start: _Start) -> bool:
        if start.retest != self._retest or time.time() - start.time > _MAX_AGE_SECONDS:
            return False
        return all(_content(self._folder / name) == known for name, known in start.files.items())

    def _project_files(self) -> Iterator[Path]:
        """Yield the files in the suite's folder, then in its repository, except those that the keys already cover."""
        repository = [parent for parent in self._folder.parents if (parent / ".git").exists()][:1]
        covered = {path.resolve() for path in (self._suite.document.path, *self._suite.row_files)}
        store = str(Path(self._store.location).resolve())
        for path in islice(chain.from_iterable(map(_source_files, [self._folder, *repository])), _MAX_FILES):
            if path not in covered and not str(path).startswith(store):
                yield path


def _source_files(root: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(root):
        if folder != str(root) and _NOT_SOURCE.intersection(names):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__pycache__", "node_modules")))
        yield from (Path(folder, name) for name in names if name.isprintable() and not name.endswith(".log"))


def _stamp(path: Path) -> str:
    """Return a file's size and time, or nothing for one that is missing or empty, as redirected output is at first."""
    with suppress(OSError):
        status = path.stat()
        if status.st_size:
            return f"{status.st_size} {status.st_mtime_ns}"
    return ""


def _content(path: Path) -> str:
    with suppress(OSError), unrecorded():
        if 0 < path.stat().st_size <= _MAX_HASHED_BYTES:
            return file_digest(path)
    return _stamp(path)
