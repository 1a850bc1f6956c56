"""A judge as a suite describes it."""

from typing import Literal

from msgspec import Struct

from assay.judges.rubric import Rubric
from assay.messages import Language
from assay.providers import ModelSpec


class JudgeSpec(Struct, frozen=True, omit_defaults=True, kw_only=True):
    kind: Literal["pointwise", "pairwise"] = "pointwise"
    rubric: str | Rubric
    model: ModelSpec
    panel: tuple[ModelSpec, ...] = ()
    """More models, which vote beside `model`."""
    strip_formatting: bool = False
    orders: Literal["both", "one"] = "both"
    """`one` shows each pair in a single order, chosen by the case id: half the calls, and no word on flips."""
    language: Language | None = None
    on_disagreement: Literal["certificate", "unknown"] = "certificate"
