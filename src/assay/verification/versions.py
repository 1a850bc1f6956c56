"""What earlier versions worked out otherwise. Holding their runs to today's way would call honest reports false."""

import re

SCORING_LAST_CHANGED = {"refusal": "0.2.0", "grounded_numbers": "0.2.0", "score": "0.2.0"}
CORRECTION_LAST_CHANGED = "0.2.0"
"""Of the figures that allow for a judge's error."""


def is_before(version: str, other: str) -> bool:
    one, two = (list(map(int, re.findall(r"\d+", text)[:3])) for text in (version, other))
    return one < two
