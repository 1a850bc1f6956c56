"""What the pipeline needs from any judge."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from assay.judges.rubric import Rubric
from assay.judges.spec import JudgeSpec
from assay.providers import Provider, Request
from assay.records.layers import Layer
from assay.records.results import Reply, Result, Side
from assay.records.rows import Case, Prediction

Ask = Callable[[Provider, Request], Awaitable[Reply]]
"""Makes one call, or finds it in the store. A judge never calls a provider itself."""


class Judge(ABC):
    """Pointwise scores are 1 (pass) or 0 (fail), so that a certificate's error rates apply; a finer figure goes in
    `Result.raw`. Pairwise scores are 1 (the candidate wins), 0 or -1.
    """

    calls_per_answer = 1
    """For each of `providers`."""
    gives_probability = False
    """Whether `Result.raw` is the judge's own probability that the answer passes."""

    def __init__(self, spec: JudgeSpec, rubric: Rubric, providers: Sequence[Provider]) -> None:
        self.spec, self.rubric, self.providers = spec, rubric, providers
        self.pairwise = spec.kind == "pairwise"
        self.aspect = None if self.pairwise else rubric.aspect
        self.layer: Layer = "generation" if rubric.aspect in ("cited", "supported") else "outcome"

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """Everything that could change a verdict, under names that a person can read in a list of changes."""

    @abstractmethod
    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        """Whether this judge would be shown the same thing for both."""

    @abstractmethod
    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result: ...

    async def compare(self, case: Case, candidate: Prediction, baseline: Prediction, ask: Ask) -> Result:
        raise NotImplementedError(f"{type(self).__name__} does not compare pairs")
