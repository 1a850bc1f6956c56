"""The user's own command as a test runner."""

import asyncio
import os
import re
import tempfile
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from assay.checks.registry import Check, Returned, SlowCheck, failed, unknown
from assay.files.user_code.commands import command_digests, run_command, split_command
from assay.records.digests import digest
from assay.records.phrases import phrase
from assay.records.results import Unknown
from assay.records.rows import Case, Prediction

_CODE_BLOCK = re.compile(r"^```[^\n`]*\n(.*?)^```", re.S | re.M)
_PLACEHOLDER = re.compile(r"\{(answer|case|prediction)\}")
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
    folder: Path,
) -> Check:
    """Your command exits with 0. It gets the answer on stdin, and `{answer}`, `{case}` and `{prediction}` as files.

    It may run what a model wrote, so it sees none of your environment's keys, unless `env` names them.
    """
    words = split_command(run, folder)

    def scorer(case: Case, prediction: Prediction) -> Returned:
        answer = prediction.answer or ""
        if code_block and (block := _CODE_BLOCK.search(answer)):
            answer = block[1]
        if needs_answer and not answer.strip():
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

    # A runner that is given no code often exits with 0, so only one that reads the prediction can do without an answer.
    needs_answer = not any("{prediction}" in word for word in words)
    return SlowCheck(scorer, needs_answer=needs_answer, digest=digest(command_digests(words, folder)), workers=workers)


CHECKS = (command,)
