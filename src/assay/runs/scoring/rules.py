"""Where a rule runs: here, in threads if it waits, or on every core if it is the user's own and proves heavy."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextvars import copy_context
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any

import msgspec

from assay.checks.apply import guarded
from assay.checks.registry import SlowCheck
from assay.checks.rules.custom import run_loop
from assay.files.document import Document
from assay.files.user_code.reads import note_incomplete
from assay.records.errors import AssayError
from assay.records.messages import Language, language, t, using_language
from assay.records.results import Result
from assay.records.rows import Case, Prediction
from assay.runs.scoring.cluster import Cluster
from assay.runs.scoring.workers import run_async
from assay.suite.metrics import Metric, build_metric

_TRIAL_SECONDS = 0.2
_WORTH_SPREADING_SECONDS = 3.0
_WORTH_SENDING_SECONDS_PER_ROW = 200e-6
_CHUNKS_PER_CORE = 4


class RuleRunner:
    """Applies one metric's check, and times it to decide where it should run."""

    def __init__(self, metric: Metric, cluster: Cluster | None = None) -> None:
        assert metric.check
        self.metric, self._cluster, self._score = metric, cluster, guarded(metric.check)
        self._rows = 0
        self._seconds = 0.0

    def score(self, cases: Sequence[Case], predictions: Sequence[Prediction], rows_left: int) -> list[Result]:
        """Score one batch. `rows_left` counts it and the batches that follow."""
        check, results = self.metric.check, list[Result]()
        if isinstance(check, SlowCheck):
            return run_async(self._in_threads(cases, predictions, check.workers))
        if (self.metric.entry or {}).get("check") != "python":
            return list(map(self._score, cases, predictions))
        # Processor time counts, so that a check which only waits on a service is not multiplied unasked.
        now = time.thread_time()
        for row, (case, prediction) in enumerate(zip(cases, predictions, strict=True)):
            if self._cluster or self._is_heavy(rows_left - row):
                return results + self._spread(cases[row:], predictions[row:])
            results.append(self._score(case, prediction))
            started, now = now, time.thread_time()
            if row or self._rows:  # The very first call may load a model.
                self._seconds += now - started
            self._rows += 1
        return results

    async def _in_threads(self, cases: Sequence[Case], predictions: Sequence[Prediction], workers: int) -> list[Result]:
        """Score several rows at once. An async check is awaited on this loop, so it can share a target's client."""
        loop, threads = asyncio.get_running_loop(), ThreadPoolExecutor(workers)
        run_loop.set(loop)
        jobs = zip(cases, predictions, strict=True)
        try:
            return await asyncio.gather(
                *(loop.run_in_executor(threads, copy_context().run, self._score, *job) for job in jobs)
            )
        finally:
            # The checks that have started need the loop to finish.
            await asyncio.to_thread(threads.shutdown, cancel_futures=True)

    def _is_heavy(self, rows_left: int) -> bool:
        if self._seconds < _TRIAL_SECONDS:
            return False
        each = self._seconds / self._rows
        return each > _WORTH_SENDING_SECONDS_PER_ROW and each * rows_left > _WORTH_SPREADING_SECONDS

    def _spread(self, cases: Sequence[Case], predictions: Sequence[Prediction]) -> list[Result]:
        import loky

        note_incomplete()
        entry, suite = self.metric.entry, self.metric.suite_path
        assert suite
        pool = self._cluster or loky.get_reusable_executor()
        size = ceil(len(cases) / _CHUNKS_PER_CORE / (self._cluster.cores if self._cluster else loky.cpu_count()))
        recipe = (msgspec.json.encode(entry), Path(suite.name) if self._cluster else suite, self.metric.digest)
        chunks = [
            pool.submit(
                _score_elsewhere, recipe, language(), cases[start : start + size], predictions[start : start + size]
            )
            for start in range(0, len(cases), size)
        ]
        try:
            return [result for chunk in chunks for result in chunk.result()]
        except BrokenExecutor as error:
            raise AssayError(
                t("A process died while running the check of '{metric}'.", metric=self.metric.name)
            ) from error


@lru_cache(maxsize=32)
def _rebuilt(entry: bytes, suite: Path, digest: str) -> Callable[[Case, Prediction], Result]:
    """Build a check in a worker. `digest` is in the cache key, so that no worker runs code from before an edit."""
    check = build_metric("", msgspec.json.decode(entry), {}, Document({}, suite)).check
    assert check
    return guarded(check)


def _score_elsewhere(
    recipe: Any, spoken: Language, cases: Sequence[Case], predictions: Sequence[Prediction]
) -> list[Result]:
    with using_language(spoken):
        return list(map(_rebuilt(*recipe), cases, predictions))
