"""The user's own Node, as one process that runs all of a config's JavaScript."""

import itertools
import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from assay.files.user_code.reads import Reads, note_reads, recording
from assay.records.errors import InputError
from assay.records.messages import t

_Waiting = dict[int, Future[dict[str, Any]]]
_Jobs = SimpleQueue[bytes | None]


class ThrownError(Exception):
    """The user's JavaScript threw an error."""


class NodeProcess:
    """Starts Node on first use, and again if it has ended. Any thread may call it, and calls overlap."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.reads = folder, Reads()
        self._lock, self._numbers = threading.Lock(), itertools.count()
        self._process: subprocess.Popen[bytes] | None = None
        self._waiting: _Waiting = {}
        self._jobs: _Jobs = SimpleQueue()

    def call(self, source: str, given: Sequence[Any] | None, timeout: float) -> Any:
        """Call the function that `source` describes, or only load it if nothing is `given`."""
        done: Future[dict[str, Any]] = Future()
        with self._lock:
            process, number = self._running(), next(self._numbers)
            self._waiting[number] = done
            job = json.dumps({"id": number, "source": source, "given": given}, default=str)
            self._jobs.put(job.encode() + b"\n")
        try:
            reply = done.result(timeout)
        except TimeoutError:
            # A function that never returns may be blocking the whole process.
            process.kill()
            process.wait()
            raise TimeoutError(t("no reply within {seconds} s", seconds=timeout)) from None
        self._note_files(reply)
        if "error" in reply:
            raise ThrownError(reply["error"])
        return reply.get("value")

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process and self._process.poll() is None:
            return self._process
        program = shutil.which("node")
        if not program:
            problem = t(
                "This config has JavaScript, which needs Node 18 or later. Install it, with 'node' on the PATH."
            )
            raise InputError(problem)
        mark, self._waiting, self._jobs = secrets.token_hex(8), {}, SimpleQueue()
        command = [program, str(Path(__file__).with_name("host.cjs")), mark]
        self._process = subprocess.Popen(command, cwd=self.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        listening = (self._process, mark.encode(), self._waiting, self._jobs)
        threading.Thread(target=_listen, args=listening, daemon=True).start()
        threading.Thread(target=_feed, args=(self._process, self._jobs), daemon=True).start()
        weakref.finalize(self, self._process.kill)
        return self._process

    def _note_files(self, reply: dict[str, Any]) -> None:
        """Report what Node opened as Python would, so that the same rules decide what the run is bound to."""
        if reply["read"] or reply["written"]:
            with recording(self.reads):
                for kind, flags in (("written", os.O_WRONLY), ("read", os.O_RDONLY)):
                    for path in reply[kind]:
                        sys.audit("open", path, None, flags)
        # Node loads a module once, though several runs may use it.
        note_reads(self.reads)


def _feed(process: subprocess.Popen[bytes], jobs: _Jobs) -> None:
    """Write from a thread of its own, so that a caller's time limit holds even when Node has stopped reading."""
    assert process.stdin
    with suppress(OSError), process.stdin:
        for job in iter(jobs.get, None):
            process.stdin.write(job)
            process.stdin.flush()


def _listen(process: subprocess.Popen[bytes], mark: bytes, waiting: _Waiting, jobs: _Jobs) -> None:
    assert process.stdout
    with process.stdout:
        for line in process.stdout:
            if line.startswith(mark):
                reply = json.loads(line[len(mark) :].decode(errors="replace"))
                waiting.pop(reply["id"]).set_result(reply)
    jobs.put(None)
    code = process.wait()
    for done in list(waiting.values()):
        done.set_exception(OSError(t("Node ended with code {code} before it answered", code=code)))
