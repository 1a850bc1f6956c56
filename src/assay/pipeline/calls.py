"""Model calls through the store: looked up first, made once, and saved before anyone acts on them."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

import msgspec
from msgspec import structs

from assay.judges import Ask
from assay.manifest import digest
from assay.pipeline.budget import Budget
from assay.pipeline.cluster import Cluster
from assay.providers import Provider, Request
from assay.records.report import Calls
from assay.records.results import CALL_FAILED, Reply, Unknown
from assay.store import Store
from assay.store.calls import Stored, add_replies, find_replies
from assay.text import estimate_tokens

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# No model answered these, so asking again is no second roll of the dice.
_WORTH_REPEATING = (*CALL_FAILED, Unknown.INPUT_TOO_LONG)
_decode = msgspec.json.Decoder(Reply).decode


class _Batcher(Generic[Item, Outcome]):
    """Gathers what one turn of the event loop asks for into one database round trip."""

    def __init__(self, handle: Callable[[Sequence[Item]], Outcome]) -> None:
        self._handle = handle
        self._waiting: list[tuple[Item, asyncio.Future[Outcome]]] = []

    def submit(self, item: Item) -> asyncio.Future[Outcome]:
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._flush)
        self._waiting.append((item, future := loop.create_future()))
        return future

    def _flush(self) -> None:
        waiting, self._waiting = self._waiting, []
        live = [future for _, future in waiting if not future.cancelled()]
        try:
            outcome = self._handle([item for item, _ in waiting])
        except Exception as error:
            for future in live:
                future.set_exception(error)
        else:
            for future in live:
                future.set_result(outcome)


class Caller:
    """A `retest` above 0 asks again, and keeps the new replies apart. With None, the latest retest's replies count."""

    def __init__(
        self, store: Store, retest: int | None = 0, budget: Budget | None = None, cluster: Cluster | None = None
    ) -> None:
        self._budget, self._cluster = budget, cluster
        self.store, self.retest, self.calls = store, retest or 0, Calls()
        self.from_earlier_retests = 0
        self._find = _Batcher[str, dict[str, Stored]](lambda keys: find_replies(store, keys, retest))
        self._save = _Batcher[tuple[str, str], None](lambda replies: add_replies(store, replies, self.retest))
        self._in_flight: dict[str, asyncio.Event] = {}

    def asking_as(self, identity: object, repeat: int = 0) -> Ask:
        """Calls that are cached under this identity. Each `repeat` is a fresh call."""
        prefixes: dict[Provider, str] = {}

        async def ask(provider: Provider, request: Request) -> Reply:
            prompt = request.prompt
            if estimate_tokens(prompt) > (provider.spec.max_input_tokens or provider.default_input_tokens):
                return Reply(problem=Unknown.INPUT_TOO_LONG)
            if repeat:
                request = structs.replace(request, repeat=request.repeat + repeat)
            if not provider.cacheable:
                reply = await self._within_budget(provider, request, partial(provider.complete, request))
                if not provider.spec.recorded:
                    self._count(reply)
                return reply
            if provider not in prefixes:
                prefixes[provider] = digest([identity, provider.identity(), provider.source()])
            prompt_hash = hashlib.sha256(prompt.encode()).hexdigest()
            key = hashlib.sha256(f"{prefixes[provider]} {prompt_hash} {request.repeat}".encode()).hexdigest()
            return await self._once(key, provider, request, prompt_hash)

        return ask

    async def _once(self, key: str, provider: Provider, request: Request, prompt_hash: str) -> Reply:
        while twin := self._in_flight.get(key):
            await twin.wait()
        self._in_flight[key] = asyncio.Event()
        try:
            if stored := (await self._find.submit(key)).get(key):
                self.calls.cached += 1
                self.from_earlier_retests += stored.retest != self.retest
                provider.has_replied = True
                return structs.replace(_decode(stored.reply), cached=True)
            call = partial(self._call_and_save, key, provider, request, prompt_hash)
            return await self._within_budget(provider, request, call)
        finally:
            self._in_flight.pop(key).set()

    def _within_budget(
        self, provider: Provider, request: Request, call: Callable[[], Awaitable[Reply]]
    ) -> Awaitable[Reply]:
        return self._budget.spend(provider, request, call) if self._budget else call()

    async def _call_and_save(self, key: str, provider: Provider, request: Request, prompt_hash: str) -> Reply:
        elsewhere = self._cluster and self._cluster.complete(provider, request)
        reply = structs.replace(await (elsewhere or provider.complete(request)), prompt_hash=prompt_hash)
        self._count(reply)
        if reply.problem not in _WORTH_REPEATING:
            await self._save.submit((key, msgspec.json.encode(reply).decode()))
        return reply

    def _count(self, reply: Reply) -> None:
        calls = self.calls
        calls.made += 1
        calls.retested += bool(self.retest)
        if reply.usage and reply.usage.input_tokens is not None and reply.usage.output_tokens is not None:
            calls.input_tokens += reply.usage.input_tokens
            calls.output_tokens += reply.usage.output_tokens
        else:
            calls.without_usage += 1
