"""Judges: a rubric, a model, and a strict reading of what it replies."""

from pathlib import Path

from assay.judges.base import Ask, Judge
from assay.judges.panel import Panel
from assay.judges.rubric import Rubric
from assay.judges.single import SingleJudge
from assay.judges.spec import JudgeSpec
from assay.providers import open_provider

__all__ = ["Ask", "Judge", "JudgeSpec", "open_judge"]


def open_judge(spec: JudgeSpec, rubric: Rubric, folder: Path) -> Judge:
    members = [SingleJudge(spec, rubric, open_provider(model, folder)) for model in (spec.model, *spec.panel)]
    return Panel(members) if spec.panel else members[0]
