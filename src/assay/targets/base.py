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
from assay.records.errors import InputError
from assay.records.masking import mask
from assay.records.messages import t
from assay.records.phrases import Phrase, Wording, edited, phrase
from assay.records.rows import Case, Message, Prediction, Usage
from assay.records.text import shorten
from assay.targets.spec import TargetSpec

# Raise this when replies are read more strictly, since a stored prediction was read by the rules of its day.
_READING = 3


class Passages(list[dict[str, str]]):
    """Objects in a JSON body, and one `[id] text` line each in a prompt."""


@dataclass(frozen=True)
class Turn:
    """One thing said to the target. A case outside any conversation is a turn with no history."""

    case: Case
    history: tuple[Message, ...] = ()
    session_id: str = ""

    def variables(self) -> dict[str, Any]:
        """Return the values that templates and functions may use."""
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
    """The product under test, which turns a case into a prediction."""

    reusable = False
    """Whether `identity()` and the request settle everything that could change a prediction."""
    uses: Collection[str] | None = None
    """The variables that reach the target; None if it is given the whole case."""

    def identity(self) -> Any:
        """Return what settles a prediction, apart from its request."""
        return None

    def depends_on(self) -> dict[str, str]:
        """Return the digest of each file, variable and value that predictions have rested on so far."""
        return {}

    def prepare(self) -> None:  # noqa: B027
        """Raise InputError if no call could work. It is called before any spending, and again before the first call."""

    @abstractmethod
    def request(self, turn: Turn) -> Any:
        """Build what `send` needs, in types that msgspec encodes. Raise InputError if the case cannot fill it."""

    @abstractmethod
    async def send(self, request: Any) -> Prediction:
        """Make one call. If it fails, return a prediction with an `error`. The caller sets the id."""

    def most_usage(self, request: Any) -> Usage:
        """Return the most tokens that this request could be billed for."""
        return Usage(LONGEST_PROMPT, LONGEST_REPLY)

    def is_final(self, failed: Prediction) -> bool:
        """Tell whether this error is kept like an answer, because asking again would give the model a second chance."""
        return False

    async def close(self) -> None:  # noqa: B027
        """Release connections."""


class OpaqueTarget(Target):
    """A service, function or command, which can change unseen through a prompt file, an index or a deployment.

    A finished run's predictions are therefore reused only if the suite says how to tell its versions apart.
    """

    def __init__(self, spec: TargetSpec, folder: Path) -> None:
        self.spec, self.folder = spec, folder
        self.reusable = bool(spec.version or spec.watch)

    def code(self) -> Any:
        """Return a digest of as much of the target's code as can be seen."""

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
    safe = edited(cause, lambda text: shorten(mask(mend_text(text)), 300))
    error = shorten(mend_text(str(cause)), 400)
    return Prediction("", error=error, raw=raw or None, error_phrase=safe if isinstance(safe, Phrase) else None)


def timed_out(seconds: float) -> Prediction:
    """Return the prediction for a call that took too long."""
    return failure(phrase("no reply within {seconds} s", seconds=seconds))
