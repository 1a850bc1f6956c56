"""What a request may cost, and how a provider reports the calls that it makes before its last one."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from assay.records.rows import Usage

LONGEST_PROMPT = 1_000_000
LONGEST_REPLY = 131_072
"""Where nothing limits a call, it is taken to use at most this many tokens."""

Meter = Callable[[Usage | None, bool], Awaitable[None]]
meter: ContextVar[Meter | None] = ContextVar("meter", default=None)


async def before_next_call(usage: Usage | None, *, retrying: bool) -> None:
    """Report a paid reply that another call will follow: a retry, or a conversation's next turn.

    This waits while the cost cap has no room for that call, and raises AssayError once the cap is reached.
    """
    report = meter.get()
    if report:
        await report(usage, retrying)
