"""The lines of the book of labels. A line is never changed or removed, and the order of lines means nothing."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from assay.records.rows import Record

Severity = Literal["", "minor", "major", "severe"]
Time = Annotated[datetime, Meta(tz=True)]


class Entry(Record, frozen=True, tag_field="kind", tag="label", forbid_unknown_fields=True):
    """What one person said about one answer, or about one pair."""

    key: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}-[0-9a-f]{16}-[0-9a-f]{32}$")]
    """The digests of the criterion, of the question, and of the answer with its evidence."""
    label: Annotated[str, Meta(pattern=r"^(pass|fail|A|B|tie|insufficient_evidence|\d{1,9})$")]
    person: str
    at: Time
    arbitrates: bool = False
    needs: Literal[1, 2] = 1
    """How many people must agree before the label counts."""
    pass_at: int | None = None
    """The lowest passing level at the time, which gives `pass` and `fail` their meaning under a rubric with levels."""
    severity: Severity = ""
    reason: str = ""
    case: str = ""
    """Where the answer was first met. This is for a reader, and plays no part in matching."""
    category: str = ""
    """The named category that the person chose. `label` then says whether it passes."""


class Draw(Record, frozen=True, tag_field="kind", tag="draw", forbid_unknown_fields=True):
    """The answers that a random audit drew, each as its case, its side and its chance of being drawn."""

    key: Annotated[str, Meta(pattern=r"^[0-9a-f]{16}-[0-9a-f]{32}$")]
    """The digests of the criterion, and of the run's inputs with the judge's verdicts."""
    at: Time
    answers: tuple[tuple[str, Literal["candidate", "baseline"], Annotated[float, Meta(gt=0, le=1)]], ...]


Line = Entry | Draw


class Acceptance(Record, frozen=True, forbid_unknown_fields=True):
    """A named person's decision to release some predictions although their verdict is REVIEW."""

    suite: str
    person: Annotated[str, Meta(pattern=r"\S")]
    why: Annotated[str, Meta(pattern=r"\S")]
    reasons: tuple[str, ...]
    """The reasons against a PASS that the person saw, named as a waiver names them."""
    at: Time
    expires_at: Time
    bound_to: str
    """The digest of the cases, both sides' predictions, the evidence, the policy, the checks and the judges."""


def criterion_of(line: Line) -> str:
    """Return the digest of the criterion that a line is about."""
    return line.key.partition("-")[0]
