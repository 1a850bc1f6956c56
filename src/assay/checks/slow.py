"""Checks that wait on something outside this process."""

import contextvars
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from assay.checks.registry import Check

T = TypeVar("T")


@dataclass(frozen=True)
class SlowCheck(Check):
    workers: int = 1

    def each(self, job: Callable[[T], None], items: Iterable[T]) -> None:
        context, threads = contextvars.copy_context(), ThreadPoolExecutor(self.workers)
        try:
            list(threads.map(lambda item: context.copy().run(job, item), items))
        finally:
            threads.shutdown(cancel_futures=True)
