"""Time around a call: how long it took, how long to wait, and finding a provider's rate limit from its 429s."""

import asyncio
import math
import random
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from assay.records.messages import t

_FIRST_RATE = 64.0
_SLOWEST_RATE = 0.5
_FASTEST_RATE = 20_000.0
_SLOW_DOWN = 0.97
_GROWTH_PER_SECOND = 0.1


class Pacer:
    """Finds a provider's rate limit from its 429s.

    Calls pass freely until the first 429. Then each 429 slows the pace and each success raises it, so that it settles
    just above the limit.
    """

    def __init__(self) -> None:
        self._rate: float | None = None
        self._queue = asyncio.Lock()
        self._next_turn = 0.0
        self._paced_since = self._last_refusal = 0.0
        self.last_success = time.monotonic()

    async def turn(self) -> float:
        """Wait for a turn, and return when it came."""
        if self._rate is not None:
            async with self._queue:
                await asyncio.sleep(self._next_turn - time.monotonic())
                # Sleeps overshoot, so a little lost time may be made up.
                self._next_turn = max(self._next_turn, time.monotonic() - 0.02) + 1 / self._rate
        return time.monotonic()

    def refused(self, sent_at: float) -> None:
        """Slow down after a 429, unless the call was sent before pacing began."""
        self._last_refusal = time.monotonic()
        if self._rate is None:
            self._rate, self._paced_since = _FIRST_RATE, self._last_refusal
        elif sent_at >= self._paced_since:
            self._rate = max(self._rate * _SLOW_DOWN, _SLOWEST_RATE)

    def succeeded(self) -> None:
        """Speed up a little after a call that went through."""
        self.last_success = time.monotonic()
        if self._rate is not None:
            calm = min(self.last_success - self._last_refusal, 5.0)
            self._rate = min(self._rate * math.exp(_GROWTH_PER_SECOND * (1 + calm**2) / self._rate), _FASTEST_RATE)


def requested_wait(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks us to wait, reading its headers as the official SDKs do."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
        return seconds if math.isfinite(seconds) and seconds > 0 else None
    try:
        date = parsedate_to_datetime(headers.get("retry-after", ""))
    except (ValueError, OverflowError):
        return None
    seconds = (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return seconds if seconds > 0 else None


def back_off(failures: int) -> float:
    """Return the seconds to wait after this many failures, which double up to 8, with jitter."""
    return min(0.5 * 2.0 ** min(failures - 1, 4), 8.0) * random.uniform(0.75, 1.0)


def ms_since(started: float) -> float:
    """Return the milliseconds since a reading of `time.perf_counter`."""
    return round((time.perf_counter() - started) * 1000, 1)


def no_reply_within(seconds: float) -> str:
    """Say that a call timed out."""
    return t("no reply within {seconds} s", seconds=seconds)
