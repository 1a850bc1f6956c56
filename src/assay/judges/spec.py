"""A judge as a suite describes it."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, structs

from assay.judges.rubric import Rubric
from assay.messages import Language, t
from assay.providers import ModelSpec


class JudgeSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    kind: Literal["pointwise", "pairwise", "claims", "entailment"] = "pointwise"
    rubric: str | Rubric = ""
    model: ModelSpec
    panel: tuple[ModelSpec, ...] = ()
    """More models, which vote beside `model`."""
    strip_formatting: bool = False
    orders: Literal["both", "one"] = "both"
    """`one` shows each pair in a single order, chosen by the case id: half the calls, and no word on flips."""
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
