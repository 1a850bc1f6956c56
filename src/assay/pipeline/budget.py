"""A cap on what one run may spend. Reaching it stops the run with no verdict, and with every reply saved."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from assay.errors import InputError, resumable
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
        self._dearest: dict[Provider, float] = {}
        self._reserved: list[float] = []
        self._settled = asyncio.Event()

    async def spend(self, provider: Provider, request: Request, call: Callable[[], Awaitable[Reply]]) -> Reply:
        """A call in flight is reckoned at its model's dearest so far, or at its prompt if that is more."""
        if (price := provider.spec.price) is None:
            return await call()
        sent = estimate_tokens(request.prompt)
        while True:
            reserve = max(self._dearest.get(provider, 0.0), price.cost(Usage(sent, 0)) or 0.0)
            # A model's first call goes alone, since nothing is known yet of its replies.
            may_join = provider in self._dearest or not self._reserved
            if may_join and self.spent + sum(self._reserved) + reserve <= self.cap + 1e-12:
                break
            if not self._reserved:
                cap, spent = f"{self.cap:g}", f"{self.spent:.4g}"
                problem = t("The cost cap of {cap} is reached, with {spent} spent.", cap=cap, spent=spent)
                raise resumable(problem)
            self._settled = asyncio.Event() if self._settled.is_set() else self._settled
            await self._settled.wait()
        self._reserved.append(reserve)
        try:
            reply = await call()
            cost = price.cost(reply.usage)
            if cost is None:
                cost = price.cost(Usage(sent, estimate_tokens(reply.text))) or 0.0
            self.spent, self._dearest[provider] = self.spent + cost, max(self._dearest.get(provider, 0.0), cost)
            return reply
        finally:
            self._reserved.remove(reserve)
            self._settled.set()
