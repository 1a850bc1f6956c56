"""What scoring produces. A result is a score or a named unknown, never both."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import compress, count, repeat
from operator import is_not
from typing import Any, Literal

from msgspec import Struct, structs

from assay.records.book import Acceptance, Line
from assay.records.phrases import Phrase, Wording
from assay.records.policy import Layer
from assay.records.rows import Record, Usage

Side = Literal["candidate", "baseline"]
Source = Literal["rule", "judge", "after", "identical"]


class Unknown(StrEnum):
    """Why a result has no score."""

    MISSING_PREDICTION = "missing_prediction"
    TARGET_ERROR = "target_error"
    SIMULATOR_ERROR = "simulator_error"
    MISSING_EVIDENCE = "missing_evidence"
    MISSING_VALUE = "missing_value"
    INVALID_SCORE = "invalid_score"
    CHECK_ERROR = "check_error"
    INPUT_TOO_LONG = "input_too_long"
    TIMEOUT = "timeout"
    PROVIDER_ERROR = "provider_error"
    MISSING_REPLY = "missing_reply"
    TRUNCATED = "truncated"
    FILTERED = "filtered"
    REFUSED = "refused"
    UNFINISHED = "unfinished"
    EMPTY_REPLY = "empty_reply"
    UNREADABLE = "unreadable"
    CONTRADICTORY = "contradictory"
    INVALID_CITATION = "invalid_citation"
    NO_CLAIMS = "no_claims"
    ABSTAINED = "abstained"
    ORDER_DISAGREEMENT = "order_disagreement"
    PANEL_SPLIT = "panel_split"
    NOT_JUDGED = "not_judged"
    PEOPLE_UNDECIDED = "people_undecided"
    NOT_APPLICABLE = "not_applicable"


CALL_FAILED = (Unknown.TIMEOUT, Unknown.PROVIDER_ERROR)
"""No model answered, so these say nothing about a judge."""


class Reply(Record, frozen=True):
    """One model call, as it came. `problem` is set when the text must not be read as a verdict."""

    text: str = ""
    problem: Unknown | None = None
    error: str | None = None
    finish: str | None = None
    reasoning: str | None = None
    model: str | None = None
    parameters: dict[str, Any] = {}
    prompt_hash: str | None = None
    request_id: str | None = None
    fingerprint: str | None = None
    usage: Usage | None = None
    latency_ms: float | None = None
    cached: bool = False


class Citation(Record, frozen=True):
    """Which rule a claim broke, and on what evidence."""

    rule: str = ""
    claim: str = ""
    evidence_id: str = ""
    quote: str = ""


class Claim(Record, frozen=True):
    """One statement of an answer, and what the evidence says to it."""

    text: str
    verdict: Literal["supported", "unsupported", "contradicted", "unknown"]
    evidence_id: str = ""
    quote: str = ""
    probability: float | None = None


class Result(Record, frozen=True):
    """One metric on one answer, or on one pair.

    `raw` is the number behind the score: an ordinal level, a probability, or the mean of two orders that disagree.
    """

    score: float | None = None
    unknown: Unknown | None = None
    source: Source = "rule"
    detail: str = ""
    label: str | None = None
    raw: float | None = None
    citation: Citation | None = None
    replies: tuple[Reply, ...] = ()
    votes: tuple[float | None, ...] = ()
    """Each member's score, where the judge is a panel."""
    claims: tuple[Claim, ...] = ()
    layer: Layer | None = None
    """Where this failure belongs, if not in its metric's layer."""
    phrase: Phrase | None = None
    """The detail as a code with values, where Assay worded it. `detail` is in the language of the run."""

    @property
    def why(self) -> Wording:
        """The detail, to pass on as it is or to show with `str()` in the reader's language."""
        return self.phrase or self.detail

    def because(self, why: Wording) -> "Result":
        """Return this result with another detail."""
        return structs.replace(self, detail=str(why), phrase=None if isinstance(why, str) else why)


LEAK = "leak"
"""The label of a result whose answer holds something secret. Summaries quote nothing of such an answer."""

PASSED = Result(1.0)
FAILED = Result(0.0)
NOT_JUDGED = Result(unknown=Unknown.NOT_JUDGED)


def other_than_passed(results: Sequence[Result | None]) -> Iterator[tuple[int, Result]]:
    """Yield the results that are more than a bare pass, with their positions. A large run has few of them."""
    positions = compress(count(), map(is_not, results, repeat(PASSED)))
    return ((position, result) for position in positions if (result := results[position]))


class Column(Struct):
    """One metric's results by case position; None where it does not apply. Pairwise metrics have no baseline list."""

    candidate: list[Result | None]
    baseline: list[Result | None] | None = None


class CaseResults(Record, frozen=True):
    """One line of results.jsonl."""

    id: str
    candidate: dict[str, Result] = {}
    baseline: dict[str, Result] = {}


class Ruling(Record, frozen=True):
    """A person's final score for one answer, or for one pair (side "candidate"; 1 win, 0 tie, -1 loss).

    `sampling_probability` is set only when a random audit drew the case, never when someone chose it.
    `score` is None while people disagree, which makes the result unknown.
    """

    id: str
    metric: str
    score: float | None
    side: Side = "candidate"
    sampling_probability: float | None = None
    person: str = ""
    reason: str = ""


class Explanation(Record, frozen=True):
    """Why a regressed case is acceptable."""

    id: str
    text: str
    person: str = ""


class Review(Record, frozen=True):
    """What people added to a run: review.json."""

    rulings: tuple[Ruling, ...] = ()
    explanations: tuple[Explanation, ...] = ()
    labels: tuple[Line, ...] = ()
    """The lines of the book of labels from which the rulings follow."""
    acceptances: tuple[Acceptance, ...] = ()
    """What lets this REVIEW be released. It plays no part in the verdict."""
