"""Running many slow jobs at once, from ordinary code."""

import asyncio
import contextvars
import os
import threading
import time
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

T = TypeVar("T")
_PAUSE_SECONDS = 0.01

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how much is done, and how much there is."""
Chores = Iterable[Callable[[], object]]
"""Work that will be needed later, and may be done in any spare moment."""


def no_progress(stage: str, done: int, total: int) -> None:
    """Ignore progress."""


def _cancel_tasks(loop: asyncio.AbstractEventLoop) -> None:
    for task in asyncio.all_tasks(loop):
        task.cancel()


def _end_tasks(loop: asyncio.AbstractEventLoop) -> None:
    _cancel_tasks(loop)
    if asyncio._get_running_loop() is None and (left := asyncio.all_tasks(loop)):
        loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))


def _close(loop: asyncio.AbstractEventLoop, process: int) -> None:
    # A forked child shares the loop's descriptors with its parent, and a daemon thread may still be running it.
    if process == os.getpid() and not loop.is_running():
        _end_tasks(loop)
        loop.close()


class _OwnLoop:
    """A thread's event loop. It outlives each piece of work, since a user's async client keeps connections on it."""

    def __init__(self) -> None:
        self.process, self._runner = os.getpid(), asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self.loop = self._runner.get_loop()
        weakref.finalize(self, _close, self.loop, self.process)

    def run(self, work: Coroutine[Any, Any, T], context: contextvars.Context) -> T:
        try:
            return self._runner.run(work, context=context)
        except BaseException:
            _end_tasks(self.loop)
            raise

    def run_beside_running_loop(self, work: Coroutine[Any, Any, T], context: contextvars.Context) -> T:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(self.run, work, context).result()
            except KeyboardInterrupt:
                self.loop.call_soon_threadsafe(_cancel_tasks, self.loop)
                raise


class _LentLoop:
    """The event loop of a caller who awaits a run."""

    def __init__(self) -> None:
        self._loop, self._cancelled = asyncio.get_running_loop(), False
        self._running: set[Future[Any]] = set()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        if self._cancelled:
            work.close()
            raise CancelledError
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        self._running.add(future)
        future.add_done_callback(self._running.discard)
        return future.result()

    def cancel(self) -> None:
        self._cancelled = True
        for future in list(self._running):
            future.cancel()


_this_thread = threading.local()
_lent_loop: contextvars.ContextVar[_LentLoop | None] = contextvars.ContextVar("lent_loop", default=None)


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from ordinary code, even where an event loop is already running, as in a notebook."""
    in_a_loop, lent = asyncio._get_running_loop() is not None, _lent_loop.get()
    if lent and not in_a_loop:
        return lent.run(work)
    own: _OwnLoop | None = getattr(_this_thread, "loop", None)
    if own is None or own.process != os.getpid():
        own = _this_thread.loop = _OwnLoop()
    elif own.loop.is_running():
        own = _OwnLoop()
    return (own.run_beside_running_loop if in_a_loop else own.run)(work, contextvars.copy_context())


async def on_this_loop(work: Callable[[], T]) -> T:
    """Do blocking work in a thread, and run its coroutines on this event loop, where the caller's clients are."""
    lent = _LentLoop()
    token = _lent_loop.set(lent)
    try:
        return await asyncio.to_thread(work)
    finally:
        _lent_loop.reset(token)
        lent.cancel()


@contextmanager
def meanwhile(*chores: Callable[[], object]) -> Iterator[None]:
    """Inside the block, do a chore whenever the event loop only waits for replies.

    A thread would fight the loop for the interpreter. A chore may be left undone or fail, so none may be relied on.
    """
    left = list(chores)

    def look(worked_before: float, pause_used: bool) -> None:
        idle = time.thread_time() - worked_before < _PAUSE_SECONDS / 10
        if left and idle and not pause_used:
            with suppress(Exception):
                left.pop(0)()
            # After a long chore the next replies are near, so the rest waits for the pause that follows them.
            pause_used = time.thread_time() - worked_before > 4 * _PAUSE_SECONDS
        look_later(pause_used and idle)

    def look_later(pause_used: bool) -> None:
        if left:
            asyncio.get_running_loop().call_later(_PAUSE_SECONDS, look, time.thread_time(), pause_used)

    async def start() -> None:
        look_later(False)

    run_async(start())
    try:
        yield
    finally:
        left.clear()


async def for_each(items: Iterable[T], job: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """Do a job for each item, several at once. The first error cancels the rest, and is raised as it is."""
    pending = iter(items)

    async def worker() -> None:
        for item in pending:
            await job(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(concurrency):
                group.create_task(worker())
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
