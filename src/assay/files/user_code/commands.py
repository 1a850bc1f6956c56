"""The user's own command, run without a shell. It never outlives its time limit or the run."""

import asyncio
import os
import re
import shlex
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from assay.files.spool import file_digest
from assay.files.user_code.functions import code_digest
from assay.files.user_code.reads import note_incomplete
from assay.records.errors import InputError
from assay.records.masking import mask
from assay.records.messages import t

MAX_OUTPUT_BYTES = 16 * 2**20
_SPECIAL_TO_CMD = re.compile(r'[&|<>^%!"\r\n]')


class Finished(Struct, frozen=True):
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def complaint(self) -> str:
        """Give the exit code and the last words, where a traceback has its cause. Keys are masked before the cut."""
        words = mask((self.stderr.strip() or self.stdout.strip())[-20_000:].decode(errors="replace"))[-300:]
        return t("exit code {code}: {output}", code=self.code, output=words)


class TooMuchOutputError(Exception):
    pass


def split_command(command: str | Sequence[str], folder: Path) -> list[str]:
    """Split a command into its arguments, and check that its program exists."""
    try:
        arguments = _words(command) if isinstance(command, str) else list(command)
    except ValueError as error:
        raise InputError(t("Cannot read the command: {cause}.", cause=error)) from None
    program = arguments[0] if arguments else ""
    if not _find_program(program, folder):
        raise InputError(t("There is no program '{name}', or it is not executable.", name=program))
    return arguments


def _words(command: str) -> list[str]:
    """Split a command as a POSIX shell does, except that on Windows a backslash is part of a path."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", "" if sys.platform == "win32" else "\\"
    return list(lexer)


def _find_program(name: str, folder: Path) -> str | None:
    """Find a program. Windows alone would not look in the command's folder or try an ending such as .cmd."""
    return shutil.which(str(folder.resolve() / name) if os.path.dirname(name) else name)


def command_digests(arguments: Sequence[str], folder: Path) -> list[str]:
    """Return a digest of each file that the arguments name, with the files near it that a Python script imports."""
    note_incomplete()
    files = [folder / argument for argument in arguments if os.path.isfile(folder / argument)]
    return [code_digest(path, folder) if path.suffix == ".py" else file_digest(path) for path in files]


async def run_command(
    arguments: Sequence[str], folder: Path, stdin: str, timeout: float, environment: Mapping[str, str] = os.environ
) -> Finished:
    """Run a command. Raises TimeoutError, TooMuchOutputError, or OSError or ValueError if it cannot start."""
    pipe = asyncio.subprocess.PIPE
    environment = {**environment, "PYTHONIOENCODING": "utf-8"}
    program, rest = _find_program(arguments[0], folder) or arguments[0], arguments[1:]
    # Windows hands a batch file's arguments to its shell, which would act on a case's text.
    if program.lower().endswith((".bat", ".cmd")) and any(map(_SPECIAL_TO_CMD.search, rest)):
        raise ValueError(t("a batch file cannot be given this text safely; name the program that it starts"))
    process = await asyncio.create_subprocess_exec(
        program, *rest, cwd=folder, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    assert process.stdin and process.stdout and process.stderr
    readers = [asyncio.ensure_future(_read(stream, process)) for stream in (process.stdout, process.stderr)]
    try:
        async with asyncio.timeout(timeout):
            process.stdin.write(stdin.encode())
            process.stdin.close()
            await asyncio.wait(readers)
            await process.wait()
    finally:
        _kill(process)
        await asyncio.wait(readers, timeout=5)
    stdout, stderr = (reader.result() for reader in readers)
    if max(len(stdout), len(stderr)) > MAX_OUTPUT_BYTES:
        raise TooMuchOutputError(t("the reply is over {size} MB", size=MAX_OUTPUT_BYTES // 2**20))
    return Finished(await process.wait(), stdout, stderr)


async def _read(stream: asyncio.StreamReader, process: asyncio.subprocess.Process) -> bytes:
    content = bytearray()
    while chunk := await stream.read(2**16):
        if len(content) > MAX_OUTPUT_BYTES:
            _kill(process)
        else:
            content += chunk
    return bytes(content)


def _kill(process: asyncio.subprocess.Process) -> None:
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
