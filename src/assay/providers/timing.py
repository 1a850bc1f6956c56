"""How long a call took, or that it took too long."""

import time

from assay.messages import t


def ms_since(started: float) -> float:
    return round((time.perf_counter() - started) * 1000, 1)


def no_reply_within(seconds: float) -> str:
    return t("no reply within {seconds} s", seconds=seconds)
