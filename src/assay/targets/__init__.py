"""Where a candidate's or a baseline's predictions come from."""

from assay.targets.spec import TargetSpec

__all__ = ["TargetSpec"]
