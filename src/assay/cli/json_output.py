"""`--json`: whatever a command does, and however it ends, standard output holds one JSON value."""

import io
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TextIO, cast

from assay.records.errors import AssayError, InputError


@dataclass
class _Outcome:
    result: Any = None
    advice: list[str] = field(default_factory=list)
    error: dict[str, Any] | None = None


class _Copying:
    def __init__(self, stream: TextIO) -> None:
        self._stream, self.copy = stream, io.StringIO()

    def write(self, text: str) -> int:
        self.copy.write(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


_outcome: ContextVar[_Outcome | None] = ContextVar("outcome", default=None)


def print_json(value: object, advice: Sequence[str] = ()) -> None:
    """Give a command's result as JSON. The first command that `advice` suggests becomes its `next`."""
    import msgspec

    result = msgspec.to_builtins(value, enc_hook=str)
    if outcome := _outcome.get():
        outcome.result, outcome.advice = result, [*advice]
    else:
        _write(result)


def note_error(message: str, error: BaseException | None) -> None:
    """Keep the error that ends a command, if it answers in JSON."""
    if outcome := _outcome.get():
        place = {"file": error.path and str(error.path), "line": error.line} if isinstance(error, InputError) else {}
        outcome.error = {"message": message, "file": None, "line": None} | place


@contextmanager
def answering_in_json(command: str) -> Iterator[None]:
    """Print one JSON value when the block ends. What a command says in words goes under `output`."""
    outcome, out, err, code = _Outcome(), io.StringIO(), _Copying(sys.stderr), AssayError.exit_code
    token = _outcome.set(outcome)
    try:
        # A server runs until it is stopped, so what it says cannot wait for the end.
        with redirect_stdout(sys.stderr if command == "serve" else out), redirect_stderr(cast(TextIO, err)):
            yield
        code = 0
    except SystemExit as ended:
        code = int(ended.code or 0)
        raise
    finally:
        _outcome.reset(token)
        _write(_value(outcome, out.getvalue(), err.copy.getvalue(), code, command))


def _value(outcome: _Outcome, out: str, err: str, code: int, command: str) -> Any:
    from assay.report.places import suggested_command

    if outcome.error or (outcome.result is None and code in (2, 4, 130)):
        # The command-line library prints its own errors, and puts the cause on the last line.
        cause = "".join(err.strip().splitlines()[-1:])
        error = outcome.error or {"message": cause, "file": None, "line": None}
        help_command = " ".join(["assay", *command.split(), "--help"])
        return {"error": error, "exit_code": code, "next": suggested_command(error["message"]) or help_command}
    following = suggested_command("\n".join([*outcome.advice, out, err]))
    if outcome.result is None:
        return {"output": out.splitlines(), "exit_code": code, "next": following}
    sys.stderr.write(out)
    is_record = isinstance(outcome.result, dict) and "$schema" not in outcome.result
    return outcome.result | {"exit_code": code, "next": following} if is_record else outcome.result


def _write(value: Any) -> None:
    import msgspec

    from assay.records.masking import masked

    sys.stdout.flush()
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(masked(value))) + b"\n")
    sys.stdout.flush()
