"""Scores that come from the user: a recorded column, a Python function or a command."""

import asyncio
import inspect
import os
import re
import tempfile
import threading
from collections.abc import Awaitable
from contextvars import ContextVar
from functools import cache
from math import inf
from pathlib import Path
from typing import Annotated, cast

import msgspec
from msgspec import Meta

from assay.checks.apply import check_error
from assay.checks.registry import NOT_APPLICABLE, Check, Returned, SlowCheck, failed, no_value, out_of_range, unknown
from assay.files import cells
from assay.files.tables import column_key
from assay.files.user_code.commands import command_digests, run_command, split_command
from assay.files.user_code.functions import call_with_timeout, load_function
from assay.records.digests import digest
from assay.records.lazy_patterns import lazy_pattern
from assay.records.phrases import phrase
from assay.records.results import Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten

_starting = threading.Lock()


def score(*, column: str, range: tuple[float, float] | None = None, pass_at: float | None = None) -> Check:
    """The number in the prediction's `column`, within `range` (0 to 1). With `pass_at`, whether it reaches that."""
    key = column_key(column)
    # A mark such as 0.5 is a share, and a 3 out of 10 must not clear it.
    scale = range or ((0.0, 1.0) if pass_at is None or 0 < pass_at < 1 else (-inf, inf))

    def scorer(case: Case, prediction: Prediction) -> Returned:
        cell = getattr(prediction, key) if key in prediction.__struct_fields__ else prediction.extra.get(key)
        if cell is not None and (verdict := cells.pass_or_fail(cells.comparable(cell))):
            return scale[verdict == "pass"] if pass_at is None else verdict == "pass"
        try:
            value = None if cell is None else cells.number(cell)
        except ValueError:
            return unknown(Unknown.INVALID_SCORE, phrase("'{value}' is not a number", value=shorten(str(cell))))
        if value is None:
            return no_value(column)
        if not scale[0] <= value <= scale[1]:
            return out_of_range(value, *scale)
        return value if pass_at is None else value >= pass_at

    return Check(scorer, needs_answer=False, range=scale if pass_at is None else (0.0, 1.0))


class _Unanswered(Prediction, frozen=True, dict=True, gc=True):
    """Notes whether its missing answer is read, since a function may need only the passages or the tool calls."""

    def __getattribute__(self, name: str) -> object:
        if name == "answer":
            vars(self)["answer_was_read"] = True
        return object.__getattribute__(self, name)


def python(
    *,
    function: str,
    range: tuple[float, float] = (0.0, 1.0),
    workers: Annotated[int, Meta(ge=1, le=256)] = 16,
    timeout: Annotated[float, Meta(gt=0)] = 120.0,
    folder: Path,
) -> Check:
    """Your `function(case, prediction)`, named as `file.py:name`, returns a bool or a number within `range`.

    It may also return a `Score` or `NOT_APPLICABLE`. If it is async, `workers` calls run at once, each for at most
    `timeout` seconds. It is given the visible answer, and `prediction.extra["answer_as_written"]` has any hidden part.
    If it reads an answer that is missing, the result is unknown, whatever it returns.
    """
    loaded = load_function(function, folder)

    def scorer(case: Case, prediction: Prediction) -> Returned:
        if prediction.answer is not None:
            return call(case, prediction)
        watched = _Unanswered(**msgspec.structs.asdict(prediction))
        found = call(case, watched)
        return unknown(Unknown.MISSING_PREDICTION) if vars(watched) and found is not NOT_APPLICABLE else found

    def call(case: Case, prediction: Prediction) -> Returned:
        try:
            with loaded.watching():
                found = loaded.call(case, prediction)
                return _wait_for(found, timeout) if hasattr(found, "__await__") else cast(Returned, found)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return check_error(error)

    read = loaded.read_at_import()
    version = digest([loaded.digest, read]) if read else loaded.digest
    if any(map(inspect.iscoroutinefunction, (loaded.call, type(loaded.call).__call__))):
        return SlowCheck(scorer, needs_answer=False, range=range, digest=version, workers=workers)
    return Check(scorer, needs_answer=False, range=range, digest=version)


run_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("run_loop", default=None)
"""The event loop of the run, on which its targets and judges are awaited too."""


def _wait_for(work: Awaitable[Returned], timeout: float) -> Returned:
    """Await a check on the one loop that all checks share, since a client that they keep is bound to its first loop."""

    async def started() -> Returned:
        try:
            return await work
        except (Exception, KeyboardInterrupt) as error:
            return check_error(error)

    with _starting:
        loop = run_loop.get() or _shared_loop(os.getpid())
    try:
        found: Returned = asyncio.run_coroutine_threadsafe(call_with_timeout(started, timeout=timeout), loop).result()
    except TimeoutError:
        return unknown(Unknown.CHECK_ERROR, phrase("no reply within {seconds} s", seconds=timeout))
    return found


@cache
def _shared_loop(process: int) -> asyncio.AbstractEventLoop:
    """Start a loop in a thread of its own, so that it also works in a notebook. A forked process needs another."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="assay-checks", daemon=True).start()
    return loop


_CODE_BLOCK = lazy_pattern(r"^```[^\n`]*\n(.*?)^```", re.S | re.M)
_PLACEHOLDER = lazy_pattern(r"\{(answer|case|prediction)\}")
_COULD_NOT_START = (126, 127)
_HARMLESS = {"PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "TEMP", "TMP", "SYSTEMROOT", "PYTHONPATH", "VIRTUAL_ENV"}


def command(
    *,
    run: str | tuple[str, ...],
    suffix: Annotated[str, Meta(pattern=r"^[\w.]{0,20}$")] = ".txt",
    code_block: bool = False,
    timeout: Annotated[float, Meta(gt=0)] = 60.0,
    timeout_fails: bool = False,
    env: tuple[str, ...] = (),
    workers: Annotated[int, Meta(ge=1, le=256)] = 1,
    needs_answer: bool = True,
    folder: Path,
) -> Check:
    """Your command exits with 0. It gets the answer on stdin, and `{answer}`, `{case}` and `{prediction}` as files.

    It may run what a model wrote, so it sees none of your environment's keys, unless `env` names them.
    A missing answer is unknown. For a command that reads only the rest of the prediction, set `needs_answer: false`.
    """
    words = split_command(run, folder)

    def scorer(case: Case, prediction: Prediction) -> Returned:
        answer = prediction.answer or ""
        if code_block and (block := _CODE_BLOCK.search(answer)):
            answer = block[1]
        if not (reads_prediction or answer.strip()):
            return failed(phrase("the answer is empty"))
        environment = {name: value for name, value in os.environ.items() if name in _HARMLESS or name in env}
        with tempfile.TemporaryDirectory(prefix="assay-") as scratch:
            files = {"answer": Path(scratch, "answer" + suffix)}
            files["answer"].write_bytes(answer.encode())
            for name, record in (("case", case), ("prediction", prediction)):
                fields = msgspec.to_builtins(record)
                files[name] = Path(scratch, f"{name}.json")
                files[name].write_bytes(msgspec.json.encode(fields.pop("extra", {}) | fields))
            arguments = [_PLACEHOLDER.sub(lambda found: str(files[found[1]]), word) for word in words]
            try:
                finished = asyncio.run(run_command(arguments, folder, answer, timeout, environment))
            except TimeoutError:
                late = phrase("no reply within {seconds} s", seconds=timeout)
                return failed(late) if timeout_fails else unknown(Unknown.CHECK_ERROR, late)
        complaint = finished.complaint.replace(scratch + os.sep, "")
        if finished.code in _COULD_NOT_START:
            return unknown(Unknown.CHECK_ERROR, complaint)
        return finished.code == 0 or failed(complaint)

    # A runner that is given no code often exits with 0, so only one that reads the prediction gets an empty answer.
    reads_prediction = any("{prediction}" in word for word in words)
    return SlowCheck(scorer, needs_answer=needs_answer, digest=digest(command_digests(words, folder)), workers=workers)


CHECKS = (score, python, command)
