"""Judges: a rubric, a model, and a strict reading of what it replies."""

from collections.abc import Callable
from pathlib import Path

from assay import providers
from assay.judges.base import Ask, Judge, JudgeSpec
from assay.judges.claims import ClaimsJudge
from assay.judges.combined import Panel, RefusalJudge
from assay.judges.entailment import EntailmentJudge, EntailmentModel
from assay.judges.rubric import Rubric
from assay.judges.single import SingleJudge
from assay.records.errors import InputError
from assay.records.messages import t

__all__ = ["Ask", "Judge", "JudgeSpec", "open_judge"]

OpenProvider = Callable[[providers.ModelSpec, Path], providers.Provider]


def open_judge(spec: JudgeSpec, rubric: Rubric, folder: Path, open_provider: OpenProvider | None = None) -> Judge:
    """Build the judge that a spec describes. `open_provider` replaces the models, for replaying stored replies."""
    opener = open_provider or (EntailmentModel if spec.kind == "entailment" else providers.open_provider)
    members = [_member(spec, rubric, opener(model, folder)) for model in (spec.model, *spec.panel)]
    judge = Panel(members) if spec.panel else members[0]
    return RefusalJudge(judge) if spec.rubric == "refusal" else judge


def _member(spec: JudgeSpec, rubric: Rubric, provider: providers.Provider) -> Judge:
    if spec.kind == "entailment":
        return EntailmentJudge(spec, rubric, [provider])
    if spec.kind != "claims":
        return SingleJudge(spec, rubric, provider)
    if rubric.prompt or rubric.reply or rubric.anchors or rubric.examples or provider.spec.recorded:
        raise InputError(t("A claims judge takes no prompt, reply pattern, anchors, examples or recorded replies."))
    if spec.strip_formatting:
        raise InputError(t("A claims judge checks bare claims, so 'strip_formatting' has nothing to remove."))
    return ClaimsJudge(spec, rubric, [provider])
