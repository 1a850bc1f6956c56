"""A cap on what one run may spend. Reaching it stops the run with no verdict, and with every reply saved."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from assay.errors import AssayError, InputError
from assay.messages import t
from assay.providers import Provider, Request
from assay.providers.base import Price
from assay.records.results import Reply
from assay.records.rows import Usage
from assay.suite import Suite
from assay.text import estimate_tokens


def paid_models(suite: Suite) -> dict[str, Price | None]:
    """The price of each judge's model and each target that is called through a provider's API."""
    judges = {
        f"{name} ({provider.spec.name})": provider.spec.price
        for name, judge in suite.used_judges.items()
        for provider in judge.providers
        if provider.spec.provider
    }
    return judges | {side: target.price for side, target in suite.targets.items() if target.model}


class Budget:
    def __init__(self, cap: float, prices: Mapping[str, Price | None]) -> None:
        if unpriced := [name for name, price in prices.items() if price is None]:
            raise InputError(t("A cost cap needs a 'price' for: {names}.", names=", ".join(unpriced)))
        self.cap, self.spent = cap, 0.0
        self._dearest: float | None = None
        self._in_flight = 0
        self._settled = asyncio.Event()

    async def spend(self, provider: Provider, request: Request, call: Callable[[], Awaitable[Reply]]) -> Reply:
        """Each call in flight is assumed to cost as much as the dearest so far; until one is known, one goes alone."""
        if (price := provider.spec.price) is None:
            return await call()
        while not self._has_room():
            if not self._in_flight:
                problem = t(
                    "The cost cap of {cap} is reached, with {spent} spent.",
                    cap=f"{self.cap:g}",
                    spent=f"{self.spent:.4g}",
                )
                raise AssayError(problem + "\n" + t("Replies so far are saved, and the same command resumes."))
            self._settled = self._settled if not self._settled.is_set() else asyncio.Event()
            await self._settled.wait()
        self._in_flight += 1
        try:
            reply = await call()
            cost = price.cost(reply.usage)
            if cost is None:
                cost = price.cost(Usage(estimate_tokens(request.prompt), estimate_tokens(reply.text))) or 0.0
            self.spent, self._dearest = self.spent + cost, max(self._dearest or 0.0, cost)
            return reply
        finally:
            self._in_flight -= 1
            self._settled.set()

    def _has_room(self) -> bool:
        if self._dearest is None:
            return not self._in_flight and self.cap > 0
        return self.spent + (self._in_flight + 1) * self._dearest <= self.cap + 1e-12
