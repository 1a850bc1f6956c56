"""Everything that decides a verdict and is fixed before any result is seen, with the judges' qualifications."""

from typing import Any, Literal

from msgspec import structs

from assay.records.phrases import Wording
from assay.records.rows import Record

Standing = Literal["unverified", "assumed", "qualified"]

Histogram = tuple[tuple[float, float, int], ...]
"""Gold groups as (mean score, sampling weight, number of such groups)."""


class JudgeError(Record, frozen=True):
    """What the judge said where people knew the truth.

    Pointwise: its pass rate on `good` and on `bad` answers. Pairwise: `good` is its vote for the better answer,
    from -1 to 1, and there is no `bad`, because it sees both orders and so cannot favour a side.
    """

    good: Histogram
    bad: Histogram = ()
    before_tuning: "JudgeError | None" = None
    """The same, with the errors put back that the rubric was edited to remove. The truth lies between the two."""

    def extremes(self) -> list["JudgeError"]:
        """List each mix of the errors before and after tuning, since false alarms and misses pull opposite ways."""
        both = [self, self.before_tuning or self]
        return list(dict.fromkeys(JudgeError(one.good, other.bad) for one in both for other in both))


class Qualification(Record, frozen=True):
    standing: Standing = "unverified"
    problems: tuple[str, ...] = ()
    next_step: str = ""
    certificate: str | None = None
    error: JudgeError | None = None
    averages_orders: bool = False
    needs_audit: bool = False
    """The certificate fits but for the generator, so a random audit of this run can stand in for it."""
    phrases: tuple[tuple[Wording, Wording], ...] = ()
    """Each problem and its remedy as codes with values. `problems` and `next_step` are in the run's language."""
    basis: dict[str, Any] | None = None
    """The certificate that the run relies on, so that verification can derive the standing again."""
    flags_only: bool = False
    """The judge raises too many false alarms to gate alone, so its flags count only as people confirm them."""

    def reworded(self) -> "Qualification":
        """Return this with its problems and next step in the current language."""
        if not self.phrases:
            return self
        problems, steps = (tuple(map(str, column)) for column in zip(*self.phrases, strict=True))
        return structs.replace(self, problems=problems, next_step=" ".join(dict.fromkeys(steps)))


Layer = Literal["retrieval", "tools", "generation", "outcome", "service"]
"""`generation` is what the generator alone decides, such as format or faithfulness. `outcome` is the end result, which
a fault in any layer can spoil. `service` (latency, cost) is never attributed.
"""

Cause = Literal["retrieval", "tools", "generation", "undetermined"]

Aspect = Literal["cited", "supported", "correct"]
"""Three questions that are never merged: an answer can cite, and faithfully repeat, a document that is out of date."""

Mode = Literal["end_to_end", "generator_only"]


Weights = Literal["group", "case", "sampling"]
Basis = Literal["interval", "screen", "observed"]
ThresholdKind = Literal["min", "max", "max_drop"]
Thresholds = dict[ThresholdKind, float]

MIN_COVERAGE = 0.95
EDITION = 3
"""The edition of the gate's rules that a new run is decided by."""


class MetricPolicy(Record, frozen=True):
    thresholds: Thresholds = {}
    slices: dict[str, dict[str, Thresholds]] = {}
    hard: bool = False
    basis: Basis = "interval"
    range: tuple[float, float] = (0.0, 1.0)
    judge: str | None = None
    pairwise: bool = False
    keep_disagreements: bool = False
    """Orders that disagree stay unknown even where the certificate would allow their mean."""
    layer: Layer = "outcome"
    aspect: Aspect | None = None
    max_observed_drop: float | None = None
    """A screen's own `max_drop`, which still limits the estimate where a profile proves a wider one."""

    @property
    def gates(self) -> bool:
        return self.hard or bool(self.thresholds or self.slices)

    @property
    def absolute(self) -> bool:
        return self.hard or "min" in self.thresholds or "max" in self.thresholds

    @property
    def lower_is_better(self) -> bool:
        return "max" in self.thresholds and "min" not in self.thresholds

    @property
    def worst(self) -> float:
        return self.range[self.lower_is_better]

    @property
    def best(self) -> float:
        return self.range[not self.lower_is_better]

    @property
    def compares(self) -> bool:
        """Whether it cannot do without a baseline."""
        own = (limits for column in self.slices.values() for limits in column.values())
        return self.pairwise or any("max_drop" in limits for limits in (self.thresholds, *own))

    @property
    def may_stop_early(self) -> bool:
        return self.judge is not None and not self.hard and self.basis != "observed"


class Policy(Record, frozen=True):
    metrics: dict[str, MetricPolicy]
    weights: Weights = "group"
    slices: tuple[str, ...] = ()
    min_coverage: float = MIN_COVERAGE
    explain_regressions: bool = False
    """No PASS until a person has explained each regressed case."""
    mode: Mode | None = None
    variables: tuple[str, ...] = ()
    """The columns that make cases with the same input different questions."""
    edition: int = 1
    """A stored run keeps the rules that decided it, so that it still verifies.

    Since edition 2, equal questions are one group, slices are held to more, and a spent set cannot pass. A
    candidate that is shown worse is blocked, and a judged metric has one second chance, which shares its error.
    Since edition 3, people who take a judge's place read the baseline's answers only if the verdict needs them.
    A few errors of the baseline do not count against coverage, and people who rule on
    `grounded_numbers` read what the tools returned. A judge needs no certificate where no vote of its counts.
    """
