"""Running many slow jobs at once, from ordinary code."""

import asyncio
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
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


def import_meanwhile(*modules: str) -> None:
    """Load what the report will need while the process would only be waiting for replies."""
    threading.Thread(target=lambda: [import_module(module) for module in modules]).start()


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
