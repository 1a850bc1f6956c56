"""Lengths of time as people type them."""

import re
from datetime import timedelta

from assay.errors import InputError
from assay.messages import t

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def parse_duration(text: str) -> timedelta:
    if not (found := re.fullmatch(r"(\d{1,5}(?:\.\d+)?) ?([smhdw])", text.strip().lower())):
        raise InputError(t("Write a length of time as 90s, 30m, 36h, 7d or 2w, not '{text}'.", text=text))
    return timedelta(seconds=float(found[1]) * _SECONDS[found[2]])
