"""Running many slow jobs at once, from ordinary code."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Called with a stage's name, how much is done, and how much there is."""


def no_progress(stage: str, done: int, total: int) -> None:
    pass


def run_async(work: Coroutine[Any, Any, T]) -> T:
    """Also works inside a notebook, whose own event loop is already running."""
    if asyncio._get_running_loop() is None:
        return asyncio.run(work)
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(contextvars.copy_context().run, asyncio.run, work).result()


def meanwhile(*chores: Callable[[], object]) -> None:
    """Do chores one at a time while the event loop waits for replies. A thread would fight it for the interpreter."""
    for number, chore in enumerate(chores):
        asyncio.get_running_loop().call_later(0.15 + 0.25 * number, chore)


async def for_each(items: Iterable[T], job: Callable[[T], Awaitable[None]], concurrency: int) -> None:
    """The first error cancels the rest, and is raised as it is."""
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
