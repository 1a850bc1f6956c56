"""What every live target takes and gives."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from assay.files.spool import file_digest
from assay.files.textfile import mend_text
from assay.providers.base import LONGEST_PROMPT, LONGEST_REPLY
from assay.providers.pacing import no_reply_within
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import Wording
from assay.records.rows import Case, Message, Prediction, Usage
from assay.records.text import shorten
from assay.targets.spec import TargetSpec
from assay.targets.templates import Passages

# Raise this when replies are read more strictly, since a stored prediction was read by the rules of its day.
_READING = 3


@dataclass(frozen=True)
class Turn:
    """One thing said to the target. A case outside any conversation is a turn with no history."""

    case: Case
    history: tuple[Message, ...] = ()
    session_id: str = ""

    def variables(self) -> dict[str, Any]:
        case = self.case
        fields = {name: value for name in case.__struct_fields__ if (value := getattr(case, name)) is not None}
        return {
            **fields.pop("extra"),
            **fields,
            "contexts": Passages(msgspec.to_builtins(case.contexts)),
            "history": list(msgspec.to_builtins(self.history)),
            "session_id": self.session_id,
            "repeat": case.repeat,
        }


class Target(ABC):
    reusable = False
    """Whether `identity()` and the request settle everything that could change a prediction."""
    uses: Collection[str] | None = None
    """The variables that reach the target; None if it is given the whole case."""

    def identity(self) -> Any:
        return None

    def depends_on(self) -> dict[str, str]:
        """Return the digest of each file, variable and value that predictions have rested on so far."""
        return {}

    def prepare(self) -> None:  # noqa: B027
        """Raise InputError if no call could work. It is called before any spending, and again before the first call."""

    @abstractmethod
    def request(self, turn: Turn) -> Any:
        """What `send` needs, in types that msgspec encodes. Raises InputError if the case cannot fill it."""

    @abstractmethod
    async def send(self, request: Any) -> Prediction:
        """A failure of this one call is a prediction with an `error`. The pipeline sets the id."""

    def most_usage(self, request: Any) -> Usage:
        """Return the most tokens that this request could be billed for."""
        return Usage(LONGEST_PROMPT, LONGEST_REPLY)

    def is_final(self, failed: Prediction) -> bool:
        """Whether this error is kept like an answer, because asking again would be a second roll of the dice."""
        return False

    async def close(self) -> None:  # noqa: B027
        """Release connections."""


class OpaqueTarget(Target):
    """A service, function or command can change in ways that cannot be seen from here: a prompt file, an index, a
    deployment. So a finished run's predictions are reused only if the suite says how to tell its versions apart.
    """

    def __init__(self, spec: TargetSpec, folder: Path) -> None:
        self.spec, self.folder = spec, folder
        self.reusable = bool(spec.version or spec.watch)

    def code(self) -> Any:
        """What can be seen of the target's code."""

    def identity(self) -> Any:
        spec = self.spec
        watched = {
            path.as_posix().removeprefix(self.folder.as_posix() + "/"): file_digest(path) for path in self._watched()
        }
        return [_READING, spec.python, spec.http, spec.response, spec.version, watched, self.code()]

    def _watched(self) -> Iterable[Path]:
        for pattern in self.spec.watch:
            start = Path(Path(pattern).anchor or self.folder)
            matches = start.glob(pattern.removeprefix(Path(pattern).anchor)) if Path(pattern).parts else [start]
            found = (path for match in matches for path in (match.rglob("*") if match.is_dir() else [match]))
            files = [path for path in found if path.is_file() and not {"__pycache__", ".assay"} & {*path.parts}]
            if not files:
                raise InputError(t("'{pattern}' under 'watch' matches no file.", pattern=pattern))
            yield from files


def failure(cause: Wording, raw: str | None = None) -> Prediction:
    """Return the prediction for a call that gave no answer."""
    return Prediction("", error=shorten(mend_text(str(cause)), 400), raw=raw or None)


def timed_out(seconds: float) -> Prediction:
    """Return the prediction for a call that took too long."""
    return failure(no_reply_within(seconds))
