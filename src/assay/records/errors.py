"""Errors that reach users as one clear message and an exit code."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from importlib import import_module
from os import PathLike
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from assay.records.masking import mask_named
from assay.records.messages import t

if TYPE_CHECKING:
    from assay.records.phrases import Wording

NO_FILE = "<evaluate>"
"""This stands for the name of the suite file, where a suite was given in Python."""

_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*", re.ASCII)
_ARGUMENTS = {
    **{f"--{name}": f"{name}=" for name in ("out", "suite", "store", "judge", "model", "proposer", "sheet")},
    **{f"--{name}": f"{name}=" for name in ("level", "data", "logs", "grader")},
    "--despite-verdict": "despite_verdict=True",
    "--accept-screen": "accept_screen=True",
    "--replace": "replace=True",
    "--random": "by_time=False",
    "--rater": "raters=",
    "--signer": "Demands(signers=)",
}


class AssayError(Exception):
    """Assay or a provider broke. Work that was paid for is in the store, so the same command resumes."""

    exit_code = 4

    def __str__(self) -> str:
        return mask_named(super().__str__())


class InputError(AssayError):
    """A file or an option is wrong. The message starts with the file and line where there is one."""

    exit_code = 2

    def __init__(self, problem: "Wording", path: str | PathLike[str] | None = None, line: int | None = None) -> None:
        self.problem, self.path, self.line = str(problem), path, line
        place = _place(str(path), line) if path is not None else ""
        super().__init__(f"{place}: {problem}" if place else problem)
        # A traceback shows notes and the command does not, so each reader is told what they can type.
        for flag in dict.fromkeys(_FLAG.findall(self.problem)) if "--" in self.problem else ():
            if flag in _ARGUMENTS:
                self.add_note(t("In Python, {flag} is {argument}.", flag=flag, argument=_ARGUMENTS[flag]))


def _place(path: str, line: int | None) -> str:
    """Name a file and its line. Rows in memory have a label such as `<cases>` for a path, and a call has no place."""
    if os.path.basename(path) == NO_FILE:
        return ""
    if path.startswith("<") and path.endswith(">"):
        return path[1:-1] if line is None else t("{name}, row {number}", name=path[1:-1], number=line)
    return path if line is None else f"{path}:{line}"


def resumable(problem: str) -> AssayError:
    """Return an error which also says that the same command resumes."""
    return AssayError(problem + "\n" + t("Replies so far are saved, and the same command resumes."))


def suggestion(typed: str, known: Iterable[str]) -> str:
    """Return a sentence that names the nearest known word, or all of them when none is near."""
    names = sorted(set(known))
    nearest = get_close_matches(typed.lower(), names, n=1)
    if nearest:
        return t("Did you mean '{name}'?", name=nearest[0])
    return t("Known: {names}.", names=", ".join(names) or "-")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an InputError that says how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        problem = t("This needs the '{extra}' extra. In Assay's folder, run: pip install '.[{extra}]'", extra=extra)
        raise InputError(problem) from error


@contextmanager
def without_sudden_exit() -> Iterator[None]:
    """Turn `os._exit` in a user's code into an ordinary error, where no parent process can watch the exit code."""
    real, own = os._exit, os.getpid()

    def refuse(status: int) -> NoReturn:
        if os.getpid() != own:
            real(status)
        raise RuntimeError(f"os._exit({status})")

    os._exit = refuse
    try:
        yield
    finally:
        os._exit = real
