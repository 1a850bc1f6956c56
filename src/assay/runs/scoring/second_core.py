"""Giving part of a long job to a forked copy of this process, which works from the far end on another core.

The copy only saves time. Nothing waits for it, and whatever it has not delivered is done here.
"""

import mmap
import os
import pickle
import signal
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import IO, Any, NoReturn, TypeVar

from assay.files.user_code.reads import unrecorded
from assay.records.results import FAILED, NOT_JUDGED, PASSED, Result
from assay.runs.scoring.workers import Chores

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

_FEWEST_PARTS = 3
_TAKEN, _DELIVERED = 1, 2
_allowed = ContextVar("second_core", default=False)


@contextmanager
def allowing_second_core() -> Iterator[None]:
    """Allow forking inside the block. It is for a process that Assay owns, since a host's libraries may not bear it."""
    token = _allowed.set(sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1)
    try:
        yield
    finally:
        _allowed.reset(token)


def map_on_two_cores(
    work: Callable[[Part], Outcome], parts: Sequence[Part], chores: Chores
) -> Iterator[tuple[Part, Outcome]]:
    """Yield each part with its outcome, in no set order. `work` must have no effect but its outcome.

    If the copy starts, this process does the `chores` before it takes its share.
    """
    left = dict(enumerate(parts))
    if _allowed.get() and len(parts) >= _FEWEST_PARTS:
        with suppress(_NoCopyError), _copy_at_work(work, parts) as (states, outcomes):
            for chore in chores:
                chore()
            for number, part in enumerate(parts):
                if states[number] == _DELIVERED:
                    yield from ((left.pop(at), outcome) for at, outcome in outcomes() if at in left)
                    break
                states[number] = _TAKEN
                yield left.pop(number), work(part)
    for part in left.values():
        yield part, work(part)


class _NoCopyError(Exception):
    """The system has no room for another process or file."""


@contextmanager
def _copy_at_work(
    work: Callable[[Part], Outcome], parts: Sequence[Part]
) -> Iterator[tuple[mmap.mmap, Callable[[], Iterator[tuple[int, Outcome]]]]]:
    """Start the copy, and give each part's state and a function that stops the copy and reads what it delivered."""
    try:
        with unrecorded(), warnings.catch_warnings():
            # Python warns that the copy could hang on another thread's lock, which here would only cost time.
            warnings.simplefilter("ignore", DeprecationWarning)
            states, file = mmap.mmap(-1, len(parts)), tempfile.TemporaryFile()  # noqa: SIM115
            copy = os.fork()
    except OSError as error:
        raise _NoCopyError from error
    if copy == 0:
        _work_backwards(work, parts, states, file)

    def outcomes() -> Iterator[tuple[int, Outcome]]:
        os.kill(copy, signal.SIGKILL)
        # The last outcome may have been cut short.
        with mmap.mmap(file.fileno(), 0) as delivered, suppress(EOFError, pickle.UnpicklingError):
            while True:
                yield pickle.load(delivered)

    try:
        yield states, outcomes
    finally:
        os.kill(copy, signal.SIGKILL)
        os.waitpid(copy, 0)
        file.close()


def _work_backwards(work: Callable[[Part], Any], parts: Sequence[Part], states: mmap.mmap, file: IO[bytes]) -> NoReturn:
    try:
        for number in reversed(range(len(parts))):
            if states[number] == _TAKEN:
                break
            _Pickler(file).dump((number, work(parts[number])))
            file.flush()
            states[number] = _DELIVERED
    finally:
        os._exit(0)


_SHARED = (PASSED, FAILED, NOT_JUDGED)


def _shared(number: int) -> Result:
    return _SHARED[number]


class _Pickler(pickle.Pickler):
    """Keeps the identity of the shared results, by which the gate knows them."""

    def reducer_override(self, value: Any) -> Any:
        return next(((_shared, (at,)) for at, one in enumerate(_SHARED) if one is value), NotImplemented)
