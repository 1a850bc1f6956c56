"""What another tool's run comes down to: cases, answers, and the marks that it gave them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from assay.files import cells
from assay.files.json_rows import MAX_JSON_ARRAY_BYTES
from assay.files.shapes import CASE, FOREIGN
from assay.files.tables import column_key
from assay.files.textfile import mend_json, read_text
from assay.providers.replies import is_cut_short
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case, Message, Prediction

_WORDS = dict.fromkeys(("c", "pass", "true", "yes"), 1.0) | dict.fromkeys(("i", "n", "fail", "false", "no"), 0.0)
_WORDS["p"] = 0.5


@dataclass(frozen=True)
class Grade:
    """One metric's result for an answer. `passed` is None where the tool gave only a score."""

    score: float | None = None
    passed: bool | None = None
    reason: str = ""


@dataclass(frozen=True)
class Marker:
    """How a metric was graded. One that may be a model is `judged`, and so has to qualify."""

    judged: bool
    gates: bool = True
    lower_is_better: bool = False


@dataclass(frozen=True)
class GradedAnswer:
    prediction: Prediction
    marks: dict[str, Grade]


@dataclass
class Recording:
    """Another tool's run: its cases, each variant's graded answers, and its metrics."""

    tool: str
    cases: dict[str, Case] = field(default_factory=dict)
    variants: dict[str, list[GradedAnswer]] = field(default_factory=dict)
    markers: dict[str, Marker] = field(default_factory=dict)

    @property
    def answers(self) -> list[GradedAnswer]:
        return [answer for own in self.variants.values() for answer in own]

    def marks(self, metric: str) -> list[Grade]:
        """Return every grade of one metric."""
        return [answer.marks[metric] for answer in self.answers if metric in answer.marks]


def as_score(value: Any) -> float | None:
    """Read a grade as a number. Return None for NaN and for anything that is not a grade."""
    if not isinstance(value, str | int | float):
        return None
    try:
        return _WORDS[word] if (word := cells.comparable(value)) in _WORDS else cells.number(value)
    except ValueError:
        return None


def with_metadata(case: Case, metadata: Mapping[str, Any] | None) -> Case:
    """Add another tool's metadata to a case, as its category and extra columns."""
    extra = {column_key(key): item for key, item in (metadata or {}).items()}
    category = extra.pop("category", None)
    return msgspec.structs.replace(
        case, category=None if category is None else cells.name(category) or None, extra=extra | case.extra
    )


def with_history(case: Case, earlier: Sequence[Message]) -> Case:
    """Keep the messages before a case's input, so that a live target can be sent them."""
    history = {"history": msgspec.to_builtins(list(earlier))} if earlier else {}
    return msgspec.structs.replace(case, extra=case.extra | history)


def case_row(case: Case) -> dict[str, Any]:
    """Flatten a case into one row. An extra column that would be read as a field gets a prefix."""
    fields: dict[str, Any] = msgspec.to_builtins(msgspec.structs.replace(case, extra={}))
    return fields | {_column_for(key): value for key, value in case.extra.items()}


@lru_cache(4096)
def _column_for(key: str) -> str:
    is_taken = key in {*CASE.column_keys(), *CASE.borrowed_keys(), "extra"} or CASE.near_miss(key) in CASE.fields
    return FOREIGN + key if is_taken else key


def cut_off(finish: str | None) -> str | None:
    """Return the error for a reply that stopped early, or None if it is whole."""
    if is_cut_short(finish):
        return t("the reply did not finish: {reason}", reason=finish)
    return None


def parse_json(text: str | bytes) -> Any:
    """Parse JSON with Python's own reader, because Inspect writes NaN."""
    return json.loads(mend_json(text if isinstance(text, str) else text.decode()))


def read_json(path: Path) -> Any:
    """Return the file's one JSON value, or None if it holds something else."""
    try:
        return parse_json(read_text(path, MAX_JSON_ARRAY_BYTES))
    except (ValueError, RecursionError):
        return None


def not_written_by(tool: str, path: Path, cause: object) -> InputError:
    """Return the error for a file that does not have the tool's format."""
    return InputError(t("This is not a file as {tool} writes it: {cause}", tool=tool, cause=cause), path)
