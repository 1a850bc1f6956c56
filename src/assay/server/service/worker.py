"""The service's background threads. Stopping them is the same as being killed: leases lapse, and work resumes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from assay.labels.review.queue import follow_corrections
from assay.records.errors import AssayError
from assay.server.service.announcing import announce
from assay.server.service.chores import Kind, Task, log, next_task
from assay.server.service.core import Service
from assay.server.service.evaluation import evaluate
from assay.server.service.jobs import adopt_reviews

_IDLE_SECONDS = 0.5
_WORK: dict[Kind, Callable[[Service, Task], None]] = {"evaluate": evaluate, "announce": announce}


def work_once(service: Service, kind: Kind) -> bool:
    """Do one task of this kind, if any is due."""
    if kind == "announce":
        follow_corrections(service.store)
        adopt_reviews(service.store)
    with next_task(service.store, kind, timedelta(seconds=service.limits.takeover_seconds)) as task:
        if task:
            _WORK[kind](service, task)
        return task is not None


@contextmanager
def working(service: Service) -> Iterator[None]:
    """Statuses have a thread of their own, so that a long evaluation never holds one up."""
    stopped = threading.Event()

    def loop(kind: Kind) -> None:
        while not stopped.is_set():
            try:
                if work_once(service, kind):
                    continue
            except Exception as error:
                log.warning("%s: %s", kind, error, exc_info=not isinstance(error, AssayError))
            stopped.wait(_IDLE_SECONDS)

    for kind in ("announce", *["evaluate"] * service.config.workers):
        threading.Thread(target=loop, args=(kind,), daemon=True, name=f"assay-{kind}").start()
    try:
        yield
    finally:
        stopped.set()
