"""What users bring: cases, predictions and evidence."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from assay.records.phrases import Phrase

Origin = Literal["production", "constructed", "synthetic"]


class Record(Struct, frozen=True, omit_defaults=True, gc=False):
    """Records never point back at their holders, so the cycle collector can skip millions of them."""


class Passage(Record, frozen=True):
    """A piece of evidence. A retrieved id without text is still a passage."""

    id: str = ""
    text: str = ""
    source: str | None = None
    scope: str | None = None
    effective_from: str | None = None


class Case(Record, frozen=True):
    """One question to put to the system, with what is known about its right answer."""

    id: str
    input: str = ""
    group_id: str | None = None
    category: str | None = None
    slice: tuple[str, ...] = ()
    ground_truth: str | None = None
    must_contain: tuple[str, ...] = ()
    should_refuse: bool = False
    contexts: tuple[Passage, ...] = ()
    relevant: dict[str, float] | None = None
    expected_tool: Any = None
    critical: bool = False
    sampling_probability: float | None = None
    origin: Origin | None = None
    created_at: str | None = None
    conversation_id: str | None = None
    repeat_of: str | None = None
    """The id of the case that this row repeats. The first repeat is the case itself."""
    extra: dict[str, Any] = {}

    @property
    def group(self) -> str:
        return self.group_id or self.id

    @property
    def repeat(self) -> int:
        return int(self.id.rpartition("#")[2]) if self.repeat_of else 1

    def get(self, column: str) -> Any:
        """Return a field or an extra column, or None if the case has neither."""
        return getattr(self, column) if column in self.__struct_fields__ else self.extra.get(column)


def repeat_id(case_id: str, repeat: int) -> str:
    """Return the id of a case's repeat. The first repeat has the case's own id."""
    return case_id if repeat == 1 else f"{case_id}#{repeat}"


class Message(Record, frozen=True):
    """One turn of a conversation."""

    role: Literal["system", "user", "assistant"]
    content: str


class Usage(Record, frozen=True):
    """Token counts. A missing count is unknown, not zero."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None
    cache_write_tokens: int | None = None
    """Input tokens that were written to the provider's cache. They are counted within `input_tokens`."""


class Prediction(Record, frozen=True):
    """What the system under test did for one case. With only an id, it stands for a missing prediction."""

    id: str
    answer: str | None = None
    retrieved: tuple[Passage, ...] | None = None
    tool_calls: Any = None
    latency_ms: float | None = None
    usage: Usage | None = None
    error: str | None = None
    first_token_ms: float | None = None
    raw: str | None = None
    """The reply as it came, where that is more than the answer."""
    earlier_turns: tuple[Message, ...] = ()
    input_digest: str | None = None
    """The digest of the question that was asked, so that a frozen answer is never scored against another."""
    copy_of: str | None = None
    """Set where a baseline's single answer is copied to each repeat. A copy does not count as another sample."""
    extra: dict[str, Any] = {}
    error_phrase: Phrase | None = None
    """The error as a code with values, where Assay worded it."""

    @property
    def missing(self) -> bool:
        return self.answer is None and self.retrieved is None and self.tool_calls is None and not self.extra


def seen_evidence(case: Case, prediction: Prediction) -> Sequence[Passage]:
    """Return what the system really saw: its own retrieval if it reports one, and otherwise the case's contexts."""
    return case.contexts if prediction.retrieved is None else prediction.retrieved


def citable_names(passages: Sequence[Passage]) -> set[str]:
    """Return each passage's id and source, and its rank from 1 unless the ids are themselves numbers."""
    names = {name for passage in passages for name in (passage.id, passage.source) if name}
    numbered = any(passage.id.isdecimal() for passage in passages)
    return names if numbered else names | {str(rank) for rank in range(1, len(passages) + 1)}
