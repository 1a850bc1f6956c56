"""The shape of a certificate. It holds measurements rather than a grade, so any policy can be applied to it later."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from assay.gate.stats.agreement import Resampled
from assay.records.qualification import Histogram, JudgeError
from assay.records.report import Estimate

FORMAT_VERSION = 2
MOST_VALID_DAYS = 3650

Outcome = Literal["qualified", "refused", "undecided"]
EXIT_CODES: dict[Outcome, int] = {"qualified": 0, "refused": 1, "undecided": 3}
Share = Annotated[float, Meta(gt=0, lt=1)]


class Admission(Struct, frozen=True, omit_defaults=True):
    """What a suite asks of its judges."""

    preset: Literal["default", "strict"] = "default"
    max_severe_miss: Share | None = None
    max_false_block: Share | None = None
    max_workload: Share | None = None
    """The share of cases that the judge leaves to people."""
    valid_days: Annotated[int, Meta(ge=1, le=MOST_VALID_DAYS)] = 90


class Measures(Struct, frozen=True, omit_defaults=True):
    """`good` and `bad` are as in JudgeError; `severe` is the judge's pass rate on severe failures."""

    answered: Histogram = ()
    good: Histogram = ()
    bad: Histogram = ()
    severe: Histogram = ()
    as_judged: "Measures | None" = None
    """Where the figures above count errors that an edit of the rubric has since removed: the figures without them."""

    @property
    def error(self) -> JudgeError:
        counted = JudgeError(self.good, self.bad)
        return JudgeError(self.as_judged.good, self.as_judged.bad, counted) if self.as_judged else counted


class Effect(Estimate, frozen=True, kw_only=True):
    """What one experiment did to the judge's verdicts. Without a tolerance it is reported only."""

    name: str
    cases: int
    tolerance: float | None = None
    either_way: bool = True

    @property
    def outcome(self) -> Outcome | None:
        if self.tolerance is None:
            return None
        least = -self.tolerance if self.either_way else float("-inf")
        if self.low > self.tolerance or self.high < least:
            return "refused"
        return "qualified" if least <= self.low and self.high <= self.tolerance else "undecided"


class Version(Struct, frozen=True):
    """The model that the provider said had replied, and the parameters that it accepted."""

    model: str | None
    parameters: dict[str, Any]


class Suspension(Struct, frozen=True):
    slices: list[str]
    """Empty for all of them."""
    reason: str
    at: str


class Certificate(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    judge: str
    outcome: Outcome
    issued_at: str
    expires_at: str
    identity: dict[str, Any]
    versions: list[Version]
    round: int = 0
    """Rises when the judge is tested afresh, so that no reply stored before then is used again."""
    gold: str
    labels: int
    generators: list[str]
    measures: Measures
    slices: dict[str, Measures]
    """By "column=value"."""
    people: Resampled | None = None
    averages_orders: bool = False
    probes: list[Effect] = []
    suspensions: list[Suspension] = []
    depends_on: dict[str, str] | UnsetType = UNSET
    """A digest of each file and value that a Python judge used. The first format does not say."""
    checksum: str | UnsetType = UNSET
    """The digest of the other fields. A new field must be unset by default, or older checksums would not fit."""

    @property
    def pairwise(self) -> bool:
        return self.identity.get("kind") == "pairwise"
