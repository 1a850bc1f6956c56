"""What a labelling task is made of."""

from collections.abc import Mapping
from typing import Literal

from assay.records.book import Severity as Severity
from assay.records.phrases import Phrase, Wording
from assay.records.results import Side
from assay.records.rows import Case, Prediction, Record
from assay.runs.book.questions import INSUFFICIENT as INSUFFICIENT
from assay.runs.book.questions import Question as Question
from assay.runs.book.questions import Subject
from assay.store.labelling import Purpose as Purpose

Kind = Literal["calibration", "review", "monitor"]
Tag = Literal["vague_rubric", "wrong_label", "subjective", "judge_error"]
Need = Literal["critical", "unknown", "disputed", "unqualified", "audit", "confirm", "decoy"]


class Item(Record, frozen=True):
    """One thing to label, with all that is known about it. Only `blind.show` decides what a labeller sees."""

    metric: str
    """The key of its question in the task."""
    case: Case
    answers: tuple[Prediction, ...]
    """One answer, or A and B. In a run, A is the candidate."""
    side: Side = "candidate"
    sampling_probability: float | None = None
    """Set only if a random draw took it."""
    need: Need | None = None
    """Why a review queue holds it."""
    generator: str | None = None
    judge_score: float | None = None
    judge_finding: Wording = ""

    @property
    def key(self) -> tuple[str, str, Side]:
        return self.metric, self.case.id, self.side

    def subject(self, questions: Mapping[str, Question]) -> Subject:
        """Return the place where the book of labels keeps what people say about this item."""
        return questions[self.metric].subject(self.case, self.answers)


class Task(Record, frozen=True):
    id: str
    name: str
    suite: str
    kind: Kind
    questions: dict[str, Question]
    labellers: int
    size: int
    salt: str
    """Codes and sides on a sheet follow from it. It is shown to nobody."""
    run_id: str | None = None
    created_by: str = ""
    created_at: str = ""
    phrase: Phrase | None = None
    """The name, if Assay chose it, for showing in the reader's language."""
    closed: bool = False
    """A closed task offers no more items. Its disagreements can still be arbitrated."""
    left_out: bool = False
    """Its labels are kept out of the judge's gold file."""
    skipped: frozenset[int] = frozenset()
    """The positions in a review queue that can no longer change the verdict. Nobody is asked about them."""


class Span(Record, frozen=True):
    """Words in an answer (`source` is `answer`, `A` or `B`) or a passage (its id). Only a quotation has offsets."""

    text: str
    source: str = ""
    start: int | None = None
    """Offsets count code points."""
    end: int | None = None


class Grounds(Record, frozen=True):
    rule: str = ""
    claim: Span | None = None
    evidence: Span | None = None
    severity: Severity = ""
    reason: str = ""


class Label(Record, frozen=True):
    position: int
    person: str
    purpose: Purpose
    label: str
    grounds: Grounds = Grounds()
    created_at: str = ""
