"""Sharing a long job with a forked copy of this process, which takes every part that it reaches first.

The copy only saves time. Nothing waits for it, and whatever it does not deliver soon is done here.
"""

import gc
import mmap
import os
import pickle
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from itertools import islice
from typing import Any, Generic, NoReturn, TypeVar

from msgspec import structs

from assay.files.user_code.reads import unrecorded
from assay.records.context import holding
from assay.records.results import FAILED, NOT_JUDGED, PASSED, Result
from assay.runs.scoring.workers import Chores

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")

_MOST_PARTS = 2**20
_MOST_WAITING = 4
_CLAIMED = -1
_SECONDS_BETWEEN_LOOKS = 0.1
_allowed = ContextVar("second_core", default=False)


def allowing_second_core(allowed: bool = True) -> AbstractContextManager[None]:
    """Allow forking inside the block. It is for a process without the user's code, whose libraries may not bear it."""
    return holding(_allowed, allowed and sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1)


def map_on_two_cores(
    work: Callable[[Part], Outcome], parts: Callable[[], Iterable[Part]], worth_it: bool, chores: Chores = ()
) -> Iterator[Outcome]:
    """Yield each part's outcome in order, and raise the error that one core would have raised.

    Each process calls `parts` for itself, so that they share no open file, and only outcomes come back from the copy.
    If the copy starts, this process does the `chores` before it takes its share.
    """
    with ExitStack() as stack:
        try:
            copy = stack.enter_context(_Copy(work, parts)) if worth_it and _allowed.get() else None
        except OSError:
            copy = None
        if copy is None:
            yield from map(work, parts())
            return
        for chore in chores:
            chore()
        waiting: deque[tuple[int, Part, list[Outcome]]] = deque()

        def first_waiting() -> Outcome:
            number, part, done = waiting.popleft()
            return (done or copy.delivered(number) or [work(part)])[0]

        numbered = enumerate(parts())
        while True:
            try:
                if (step := next(numbered, None)) is None:
                    break
                waiting.append((*step, [work(step[1])] if copy.claim(step[0]) else []))
            except Exception:
                # An earlier part may hold an earlier error.
                while waiting:
                    yield first_waiting()
                raise
            while waiting and (waiting[0][2] or copy.has_delivered(waiting[0][0]) or len(waiting) > _MOST_WAITING):
                yield first_waiting()
        while waiting:
            yield first_waiting()


class _Copy(Generic[Part, Outcome]):
    """The other process, with what the two share: a file of outcomes, and where in it each part's outcome lies."""

    def __init__(self, work: Callable[[Part], Outcome], parts: Callable[[], Iterable[Part]]) -> None:
        self._starts, self._sizes = (memoryview(mmap.mmap(-1, 8 * _MOST_PARTS)).cast("q") for _ in range(2))
        with unrecorded(), warnings.catch_warnings():
            # Python warns that the copy could hang on another thread's lock, which here would only cost time.
            warnings.simplefilter("ignore", DeprecationWarning)
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._parent, self._process = os.getpid(), os.fork()
        if self._process == 0:
            self._work(work, parts)

    def __enter__(self) -> "_Copy[Part, Outcome]":
        return self

    def __exit__(self, *details: object) -> None:
        os.kill(self._process, signal.SIGKILL)
        # Freeing its memory takes a moment, for which nothing needs to wait.
        threading.Thread(target=os.waitpid, args=(self._process, 0), daemon=True).start()
        self._file.close()

    def claim(self, number: int) -> bool:
        """Take a part unless the other process has it. If both take it at once, it is merely done twice."""
        if number >= _MOST_PARTS:
            return True
        free = not self._sizes[number]
        if free:
            self._sizes[number] = _CLAIMED
        return free

    def has_delivered(self, number: int) -> bool:
        return self._sizes[number] > 0 and self._starts[number] > 0

    def delivered(self, number: int) -> list[Outcome]:
        """Return a list of the part's outcome, or an empty one if the copy has not delivered it."""
        if not self.has_delivered(number):
            return []
        return [pickle.loads(os.pread(self._file.fileno(), self._sizes[number], self._starts[number]))]

    def _work(self, work: Callable[[Part], Outcome], parts: Callable[[], Iterable[Part]]) -> NoReturn:
        try:
            # What the first process left behind is its own to clean up.
            gc.freeze()
            threading.Thread(target=self._end_with_parent, daemon=True).start()
            # No outcome starts at 0, which stands for one that is not there yet.
            start = self._file.seek(1)
            for number, part in enumerate(islice(parts(), _MOST_PARTS)):
                if self.claim(number):
                    _Pickler(self._file).dump(work(part))
                    self._file.flush()
                    self._starts[number], self._sizes[number] = start, self._file.tell() - start
                    start = self._file.tell()
        finally:
            os._exit(0)

    def _end_with_parent(self) -> NoReturn:
        """End the copy once the first process is gone. One that was killed could not do that itself."""
        while os.getppid() == self._parent:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        os._exit(0)


_SHARED = (PASSED, FAILED, NOT_JUDGED)


def _shared(number: int) -> Result:
    return _SHARED[number]


def _result(*fields: Any) -> Result:
    """Rebuild a result. Its source is interned, since only the very object of a default is left out of a file."""
    result = Result(*fields)
    return structs.replace(result, source=sys.intern(result.source))


class _Pickler(pickle.Pickler):
    """Keeps the identity of the shared results, by which the gate knows them."""

    def reducer_override(self, value: Any) -> Any:
        if type(value) is not Result:
            return NotImplemented
        shared = [number for number, one in enumerate(_SHARED) if one is value]
        return (_shared, tuple(shared)) if shared else (_result, structs.astuple(value))
