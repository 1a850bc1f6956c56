"""What earlier versions worked out otherwise. Holding their runs to today's way would call honest reports false."""

import re
from contextlib import AbstractContextManager

from assay.records.text.visible import reading_as_written

_CHANGED_IN_0_3 = (
    *("equals", "contains", "not_contains", "regex", "must_contain", "min_length", "one_of", "number"),
    *("exact_match", "token_f1", "rouge", "bleu", "citations", "grounded_numbers"),
    *("no_leak", "no_personal_data", "own_tenant", "no_injection", "no_forbidden_tools"),
    *("refusal", "tool_calls", "side_effects", "idempotent", "final_state", "task_success"),
    *("diversity", "command", "cost", "score", "json_schema"),
)
SCORING_LAST_CHANGED = dict.fromkeys(_CHANGED_IN_0_3, "0.3.0")
READING_LAST_CHANGED = "0.3.0"
"""Before this version, every check and judge read an answer's reasoning and hidden text too."""
CORRECTION_LAST_CHANGED = "0.2.0"
"""Of the figures that allow for a judge's error."""


def is_before(version: str, other: str) -> bool:
    """Return whether one version is earlier than another. A pre-release counts as its release."""
    one, two = (list(map(int, re.findall(r"\d+", text)[:3])) for text in (version, other))
    return one < two


def reading_of(version: str) -> AbstractContextManager[None]:
    """Return a context in which checks and judges read answers as that version did."""
    return reading_as_written(is_before(version, READING_LAST_CHANGED))
