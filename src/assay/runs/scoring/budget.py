"""A cap on what one run may spend. Reaching it stops the run with no verdict, and with every reply saved.

Calls run side by side only while the cap would cover the most that all of them could cost. Otherwise they go one at a
time, so only a single call can cross the cap, and none is in flight when the run stops.
"""

import asyncio
from collections import Counter
from collections.abc import Mapping

from assay.providers import Provider, Request
from assay.providers.base import Price
from assay.records.errors import InputError, resumable
from assay.records.messages import t
from assay.records.rows import Usage
from assay.records.text import estimate_tokens
from assay.suite import Suite

_ROUNDING = 1e-12
# A server may ignore the limit that it is sent, so a model earns each further place in flight with this many replies.
_REPLIES_PER_PLACE = 4


def paid_models(suite: Suite) -> dict[str, Price | None]:
    """Return the price of each judge's model, simulated user and target that is known to cost money."""
    judges = {
        f"{name} ({provider.spec.name})": provider.spec.price
        for name, judge in suite.used_judges.items()
        for provider in judge.providers
        if provider.spec.provider
    }
    if suite.user and suite.user.spec.model.provider:
        judges["simulated_user"] = suite.user.spec.model.price
    paid = {side: target for side, target in suite.targets.items() if target.model or "cost" in target.response}
    return judges | {side: target.price for side, target in paid.items()}


class Budget:
    """Tracks what a run has spent, and what its calls in flight could still spend."""

    def __init__(self, cap: float, prices: Mapping[str, Price | None]) -> None:
        if unpriced := [name for name, price in prices.items() if price is None]:
            raise InputError(t("A cost cap needs a 'price' for: {names}.", names=", ".join(unpriced)))
        self.cap, self.spent, self._reserved = cap, 0.0, 0.0
        self._dearest: dict[Provider, float] = {}
        self._replies, self._in_flight = Counter[Provider](), Counter[Provider]()
        self._released = asyncio.Event()
        self.stopped: InputError | None = None

    def tab(self, provider: Provider, request: Request) -> "Tab | None":
        """Open the account of one request, or return None if it is free."""
        price = provider.spec.price
        return Tab(self, provider, request, price) if price and (price.input or price.output) else None

    async def reserve(self, provider: Provider, least: float, most: float) -> float:
        """Wait until a call may start, and return the amount set aside. Raise AssayError if it never may."""
        while True:
            if self.stopped:
                raise self.stopped
            likely = max(self._dearest.get(provider, 0.0), least)
            amount, left = max(likely, most), self.cap - self.spent
            if not self._in_flight.total():
                if likely <= left + _ROUNDING and left > _ROUNDING:
                    break
                cap, spent = f"{self.cap:g}", f"{self.spent:.4g}"
                raise resumable(t("The cost cap of {cap} is reached, with {spent} spent.", cap=cap, spent=spent))
            has_place = self._in_flight[provider] <= self._replies[provider] // _REPLIES_PER_PLACE
            if has_place and self._reserved + amount <= left + _ROUNDING:
                break
            if self._released.is_set():
                self._released = asyncio.Event()
            await self._released.wait()
        self._reserved += amount
        self._in_flight[provider] += 1
        return amount

    def release(self, provider: Provider, amount: float) -> None:
        """Give back what was set aside for a call that has ended."""
        self._reserved -= amount
        self._in_flight[provider] -= 1
        self._released.set()

    def charge(self, provider: Provider, cost: float) -> None:
        """Record what one reply cost."""
        self.spent += cost
        self._dearest[provider] = max(self._dearest.get(provider, 0.0), cost)
        self._replies[provider] += 1


class Tab:
    """The spending of one request, which takes several calls if it is retried or is a conversation."""

    def __init__(self, budget: Budget, provider: Provider, request: Request, price: Price) -> None:
        self._budget, self._provider, self._price = budget, provider, price
        self._prompt_tokens = provider.prompt_tokens(request)
        self._most = price.cost(provider.most_usage(request)) or 0.0
        self._reserved: float | None = None

    async def reserve(self) -> None:
        """Wait until the next call may start."""
        self.release()
        least = self._price.cost(Usage(self._prompt_tokens, 0)) or 0.0
        self._reserved = await self._budget.reserve(self._provider, least, self._most)

    def charge(self, usage: Usage | None, text: str = "", *, retrying: bool = False) -> None:
        """Charge a reply by its usage, or else by its length. A retry may cost the full amount again."""
        cost = self._price.cost(usage)
        if cost is None and usage is not None:
            problem = t(
                "A reply's 'usage' does not give its input and output tokens, so the cost cap cannot hold. "
                "Map them under 'response', as in {example}.",
                example='usage: "{input_tokens: usage.sent, output_tokens: usage.written}"',
            )
            self._budget.stopped = InputError(problem)
            raise self._budget.stopped
        if cost is None:
            cost = self._price.cost(Usage(self._prompt_tokens, estimate_tokens(text))) or 0.0
        self._budget.charge(self._provider, cost)
        if not retrying:
            self._most -= cost

    def release(self) -> None:
        """Give back what is still set aside."""
        if self._reserved is not None:
            self._budget.release(self._provider, self._reserved)
            self._reserved = None
