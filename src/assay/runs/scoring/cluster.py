"""A Ray cluster for the user's own checks and judges. Ray schedules the work, and repeats what a dead worker lost.

The store and all calls to model APIs stay on the machine that started the run: one cache, one rate limit.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from assay.files.user_code.functions import describe
from assay.files.user_code.reads import note_incomplete
from assay.providers import ModelSpec, Provider, Request
from assay.providers.local import FunctionProvider
from assay.records.errors import AssayError, import_extra
from assay.records.messages import t
from assay.records.results import Reply
from assay.suite import Suite

T = TypeVar("T")

_RETRIES = 5
_providers: dict[bytes, Provider] = {}


class Cluster:
    """Runs functions on Ray's workers, which start in a copy of the suite's folder."""

    def __init__(self, ray: Any) -> None:
        self._call = ray.remote(max_retries=_RETRIES)(_call)
        self.cores = int(ray.cluster_resources().get("CPU", 1))

    def submit(self, function: Callable[..., T], *arguments: Any) -> Future[T]:
        """Start a call on a worker."""
        future: Future[T] = self._call.remote(function, *arguments).future()
        return future

    def complete(self, provider: Provider, request: Request) -> Awaitable[Reply] | None:
        """Send a call to a worker. Return None for a provider that must be called from here."""
        if not provider.computes:
            return None
        if isinstance(provider, FunctionProvider):
            # What a worker reads is not seen from here, so the reply cannot be reused.
            with provider.snapshot.watching():
                note_incomplete()
        return asyncio.wrap_future(self.submit(_complete, type(provider), provider.spec, request))


def _call(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


def _complete(kind: type[Provider], spec: ModelSpec, request: Request) -> Reply:
    key = msgspec.json.encode([kind.__name__, spec])
    if key not in _providers:
        _providers[key] = kind(spec, Path.cwd())
    return asyncio.run(_providers[key].complete(request))


@contextmanager
def connect(address: str | None, suite: Suite) -> Iterator[Cluster | None]:
    """Connect to the Ray cluster at this address, if one is given."""
    if address is None:
        yield None
        return
    ray = import_extra("ray", "ray")
    note_incomplete()
    # Rows travel with each task, and the store and any keys do not travel at all.
    files = {
        "working_dir": str(suite.folder.resolve()),
        "excludes": [".?*", "assay-report", *(path.name for path in suite.row_files)],
    }
    try:
        ray.init(address, runtime_env=files, logging_level=logging.ERROR, log_to_driver=False)
        yield Cluster(ray)
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise AssayError(t("The Ray cluster failed: {cause}", cause=describe(error))) from error
    finally:
        ray.shutdown()
