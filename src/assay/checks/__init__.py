"""Rule checks. A check is a function from its options to a scorer; see `assay.checks.registry`."""

from assay.checks.registry import NOT_APPLICABLE, Check, Score, Scorer, unknown

__all__ = ["NOT_APPLICABLE", "Check", "Score", "Scorer", "unknown"]
