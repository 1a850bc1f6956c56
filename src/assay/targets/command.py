"""A command, run once for each case in the suite's folder."""

import re
import time
from pathlib import Path
from typing import Any

from msgspec import structs

from assay.files.user_code.commands import TooMuchOutputError, command_digests, run_command, split_command
from assay.files.user_code.functions import describe
from assay.providers.pacing import ms_since
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Prediction
from assay.targets.base import OpaqueTarget, Turn, failure, timed_out
from assay.targets.replies import ReplyReader
from assay.targets.spec import TargetSpec
from assay.targets.templates import JsonTemplate, Template, as_text

_SCRIPT_FOLLOWS = re.compile(r"-[a-z]{0,2}c|-e|--eval|/c|-command", re.I)
# These read all their arguments again as one command line, however each was quoted.
_CMD = re.compile(r"(?:.*[/\\])?cmd(?:\.exe)?|.*\.(?:bat|cmd)[. ]*", re.I)
_POWERSHELL = re.compile(r"(?:.*[/\\])?(?:powershell|pwsh)(?:\.exe)?", re.I)
_SPACED_NAME = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")


class CommandTarget(OpaqueTarget):
    def __init__(self, spec: TargetSpec, folder: Path) -> None:
        super().__init__(spec, folder)
        command = _SPACED_NAME.sub(r"{{\1}}", spec.command) if isinstance(spec.command, str) else spec.command
        self._words = split_command(command or (), folder)
        self._arguments = [Template(word) for word in self._words]
        for place, argument in enumerate(self._arguments):
            if argument.names and (flag := _runs_what_follows(self._words[:place])):
                raise InputError(t("After '{flag}', a case's text would run as code. Pass it on stdin.", flag=flag))
        self._stdin = JsonTemplate("{{input}}" if spec.stdin is None else spec.stdin)
        self._reader = ReplyReader(spec.response)
        in_arguments = {name for argument in self._arguments for name in argument.names}
        self.uses = self._stdin.names | in_arguments

    def code(self) -> Any:
        return command_digests(self._words, self.folder)

    def request(self, turn: Turn) -> tuple[list[str], str]:
        variables = turn.variables()
        return [argument.text(variables) for argument in self._arguments], as_text(self._stdin.value(variables))

    async def send(self, request: tuple[list[str], str]) -> Prediction:
        arguments, stdin = request
        started = time.perf_counter()
        try:
            finished = await run_command(arguments, self.folder, stdin, self.spec.timeout)
            latency_ms, text = ms_since(started), finished.stdout.decode("utf-8-sig")
        except TimeoutError:
            return timed_out(self.spec.timeout)
        except (OSError, ValueError, TooMuchOutputError) as error:
            return failure(describe(error))
        # A script that stops early or swallows its error exits with 0 and prints nothing, which is no answer.
        if finished.code or not text.strip():
            return failure(finished.complaint, text)
        prediction = self._reader.read_text(text.removesuffix("\n").removesuffix("\r"), expects_json=False)
        return structs.replace(prediction, latency_ms=latency_ms)


def _runs_what_follows(before: list[str]) -> str | None:
    """Return the program or flag that would run the next argument as code, or None."""
    if before and _SCRIPT_FOLLOWS.fullmatch(before[-1]):
        return before[-1]
    # PowerShell hands a script file its arguments as text.
    shells = (_CMD,) if "-file" in map(str.lower, before) else (_CMD, _POWERSHELL)
    return next((word for word in before for shell in shells if shell.fullmatch(word)), None)
