"""A judge as a suite describes it, and what scoring needs from any judge."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, structs

from assay.judges.rubric import Rubric
from assay.providers import ModelSpec, Provider, Request
from assay.records.messages import Language, t
from assay.records.policy import Layer
from assay.records.results import Reply, Result, Side
from assay.records.rows import Case, Prediction


class JudgeSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """A judge's settings, as a suite gives them."""

    kind: Literal["pointwise", "pairwise", "claims", "entailment"] = "pointwise"
    rubric: str | Rubric = ""
    model: ModelSpec
    panel: tuple[ModelSpec, ...] = ()
    """More models, which vote beside `model`."""
    strip_formatting: bool = False
    orders: Literal["both", "one"] = "both"
    """`one` shows each pair in a single order, chosen by case id. It halves the calls, but cannot show flips."""
    language: Language | None = None
    on_disagreement: Literal["certificate", "unknown"] = "certificate"
    pass_at: Annotated[float, Meta(gt=0, le=1)] | None = None
    """The share of claims that must be supported, or the probability of entailment that each sentence must reach."""

    def __post_init__(self) -> None:
        if self.kind in ("pointwise", "pairwise"):
            if not self.rubric or self.pass_at:
                raise ValueError(t("This kind of judge needs a 'rubric', and 'pass_at' belongs inside it"))
        elif not self.rubric:
            structs.force_setattr(self, "rubric", "faithfulness")
        elif self.kind == "entailment" and self.rubric != "faithfulness":
            raise ValueError(t("An entailment model reads no rubric"))


Ask = Callable[[Provider, Request], Awaitable[Reply]]
"""Makes one call, or finds it in the store. A judge never calls a provider itself."""


class Judge(ABC):
    """Scores an answer 1 (pass) or 0 (fail), or a pair 1 (the candidate wins), 0 or -1.

    A certificate's error rates apply only to such scores, so any finer figure goes in `Result.raw`.
    """

    calls_per_answer = 1
    """How many calls each of the providers gets for one answer."""
    gives_probability = False
    """Whether `Result.raw` is the judge's own probability that the answer passes."""

    def __init__(self, spec: JudgeSpec, rubric: Rubric, providers: Sequence[Provider]) -> None:
        self.spec, self.rubric, self.providers = spec, rubric, providers
        self.pairwise = spec.kind == "pairwise"
        self.aspect = None if self.pairwise else rubric.aspect
        self.layer: Layer = "generation" if rubric.aspect in ("cited", "supported") else "outcome"

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Return everything that could change a verdict, under names that a person can read in a list of changes."""

    @abstractmethod
    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        """Tell whether this judge would be shown the same thing for both predictions."""

    @abstractmethod
    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        """Judge one answer."""

    async def compare(self, case: Case, candidate: Prediction, baseline: Prediction, ask: Ask) -> Result:
        """Judge which of two answers is better. Only a pairwise judge can."""
        raise NotImplementedError(f"{type(self).__name__} does not compare pairs")
