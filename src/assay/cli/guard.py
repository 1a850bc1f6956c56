"""What stands between a user's code and the outside: the exit code, and the terminal.

Checks, targets and judges run inside Assay's process, where `os._exit(0)` would look like a PASS to CI.
"""

import atexit
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, NoReturn, TextIO, cast

from assay.records.errors import AssayError
from assay.records.masking import known_secrets
from assay.records.messages import t

_SECONDS_FOR_OWN_INTERRUPT = 0.5


class _MaskedStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        with self._outliving_reader():
            self._stream.write(known_secrets().hide(text) if isinstance(text, str) else text)
        return len(text)

    def flush(self) -> None:
        with self._outliving_reader():
            self._stream.flush()

    @contextmanager
    def _outliving_reader(self) -> Iterator[None]:
        """A reader such as `head` may leave early, which must not change the exit code."""
        try:
            yield
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def masking_terminal() -> Iterator[None]:
    """Mask known keys in all that is printed, by Assay or by a user's code."""
    out, err = (cast(TextIO, _MaskedStream(stream)) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        yield


def supervise(work: Callable[[], object]) -> NoReturn:
    """Do `work`, which ends in SystemExit, in a child process, and exit only with a code that `work` itself chose."""
    (verdict_in, verdict_out), (lifeline_in, lifeline_out) = os.pipe(), os.pipe()
    child = os.fork()
    if child == 0:
        os.close(lifeline_out)
        _make_room_for_connections(lifeline_in)
        threading.Thread(target=_die_with_parent, args=[lifeline_in], daemon=True).start()
        _work_and_report(work, verdict_out)
    _forward_signals(child)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.set_blocking(verdict_in, False)
    with suppress(BlockingIOError):
        os._exit(os.read(verdict_in, 1)[0])
    if -status in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        os._exit(128 - status)
    problem = t("The process ended before its work was done (status {status}), so there is no verdict.", status=status)
    print(t("Error: {problem}", problem=problem), file=sys.stderr, flush=True)
    os._exit(AssayError.exit_code)


def _work_and_report(work: Callable[[], object], verdict_out: int) -> NoReturn:
    own, chosen = os.getpid(), list[int]()
    # Registered first, this runs after every other handler.
    atexit.register(_skip_teardown, chosen)
    try:
        work()
    except SystemExit as ended:
        # A process that the user's code forked does not speak for the run.
        if os.getpid() == own:
            chosen.append(int(ended.code or 0))
            os.write(verdict_out, bytes(chosen))
        raise
    sys.exit(AssayError.exit_code)


def _skip_teardown(chosen: list[int]) -> None:
    """End without freeing a thousand modules one by one. A user's code may count on that to close its files."""
    functions = sys.modules.get("assay.files.user_code.functions")
    if chosen and functions and not functions.any_loaded():
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(chosen[0])


def _make_room_for_connections(file: int) -> None:
    """Grow the table of open files now. Once there are threads, Linux pauses for about 15 ms at each doubling."""
    import fcntl

    with suppress(OSError):
        os.close(fcntl.fcntl(file, fcntl.F_DUPFD, 1000))


def _die_with_parent(lifeline: int) -> None:
    """The read returns when the parent is gone, so a command that was killed stops spending at once."""
    os.read(lifeline, 1)
    os.kill(os.getpid(), signal.SIGKILL)


def _forward_signals(child: int) -> None:
    def forward(number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    # Ctrl-C reaches both processes, and a second interrupt at once would break into the child's cleaning up.
    signal.signal(signal.SIGINT, lambda *_: signal.setitimer(signal.ITIMER_REAL, _SECONDS_FOR_OWN_INTERRUPT))
    signal.signal(signal.SIGALRM, lambda *_: forward(signal.SIGINT))
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: forward(received))
