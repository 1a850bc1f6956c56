"""Where a candidate's or a baseline's predictions come from."""

from pathlib import Path
from typing import TYPE_CHECKING

from assay.targets.spec import TargetSpec

if TYPE_CHECKING:
    from assay.targets.base import Target

__all__ = ["TargetSpec", "open_target"]


def open_target(spec: TargetSpec, folder: Path) -> "Target":
    """Build the live target that a suite names: a model, an HTTP endpoint, a function or a command."""
    if spec.model is not None:
        from assay.targets.model import ModelTarget

        return ModelTarget(spec, folder)
    if spec.http is not None:
        from assay.targets.http import HttpTarget

        return HttpTarget(spec, folder)
    if spec.python is not None:
        from assay.targets.function import FunctionTarget

        return FunctionTarget(spec, folder)
    from assay.targets.command import CommandTarget

    return CommandTarget(spec, folder)
