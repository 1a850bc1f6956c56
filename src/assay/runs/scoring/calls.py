"""Model calls through the store: looked up first, made once, and saved before anyone acts on them."""

import asyncio
import hashlib
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Generic, TypeVar

import msgspec
from msgspec import structs

from assay import store as queries
from assay.judges import Ask
from assay.providers import Provider, Request
from assay.providers.base import meter
from assay.providers.replies import held_to_finish
from assay.records.digests import digest
from assay.records.masking import mask, masked
from assay.records.report import Calls
from assay.records.results import CALL_FAILED, Reply, Unknown
from assay.records.rows import Usage
from assay.records.text import estimate_tokens
from assay.runs.inputs.resuming import Unfinished
from assay.runs.scoring.budget import Budget
from assay.runs.scoring.cluster import Cluster
from assay.store import Store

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


def _find_replies(store: Store, retest: int | None, keys: Sequence[str]) -> "dict[str, queries.calls.Stored]":
    """A new store is not asked, so that the first calls go out while its library is still to be loaded."""
    return queries.calls.find_replies(store, keys, retest) if store.exists else {}


class Caller:
    """Makes a run's model calls, and counts them.

    A `retest` above 0 asks again, and keeps the new replies apart. With None, the latest retest's replies count.
    """

    def __init__(
        self, store: Store, retest: int | None = 0, budget: Budget | None = None, cluster: Cluster | None = None
    ) -> None:
        self._budget, self._cluster = budget, cluster
        self.store, self.retest, self.calls = store, retest or 0, Calls()
        self.from_earlier_retests = 0
        self.unfinished: Unfinished | None = None
        self.before_saving: Callable[[], None] = lambda: None
        self._find = _Batcher(partial(_find_replies, store, retest))
        self._save = _Batcher(self._add_replies)
        self._in_flight: dict[str, asyncio.Event] = {}

    def _add_replies(self, replies: Sequence[tuple[str, str]]) -> None:
        self.before_saving()
        queries.calls.add_replies(self.store, replies, self.retest)

    def asking_as(self, identity: object, repeat: int = 0) -> Ask:
        """Return a function whose calls are cached under this identity. Each `repeat` is a fresh call."""
        return self.asking_within("", identity, repeat)

    def asking_within(self, scope: str, identity: object, repeat: int = 0, counted: bool = True) -> Ask:
        """Like `asking_as`. With a `scope` from `Unfinished`, every reply is kept until that scope is dropped.

        A provider that makes its own calls through this caller is not `counted`, or it would wait on itself at the cap.
        """
        run: Callable[..., Awaitable[Reply]] = self._metered if counted else lambda provider, request, call: call()
        prefixes: dict[Provider, tuple[str, dict[str, str]]] = {}

        async def ask(provider: Provider, request: Request) -> Reply:
            prompt = request.prompt
            if estimate_tokens(prompt) > (provider.spec.max_input_tokens or provider.default_input_tokens):
                return Reply(problem=Unknown.INPUT_TOO_LONG)
            if repeat:
                request = structs.replace(request, repeat=request.repeat + repeat)
            if provider.spec.recorded:
                return _without_keys(await provider.complete(request))
            if not (provider.cacheable or scope):
                return await run(provider, request, partial(self._call, provider, request))
            if provider not in prefixes:
                known = provider.depends_on()
                parts = [identity, provider.identity(), provider.source(), *([known] if known else [])]
                prefixes[provider] = digest(parts), known
            prefix, known = prefixes[provider]
            prompt_hash = hashlib.sha256(prompt.encode()).hexdigest()
            key = scope + hashlib.sha256(f"{prefix} {prompt_hash} {request.repeat}".encode()).hexdigest()
            call = partial(self._call_and_save, key, provider, request, prompt_hash, known)
            return await self._once(key, provider, partial(run, provider, request, call))

        return ask

    async def _once(self, key: str, provider: Provider, call: Callable[[], Awaitable[Reply]]) -> Reply:
        while twin := self._in_flight.get(key):
            await twin.wait()
        self._in_flight[key] = asyncio.Event()
        try:
            if stored := (await self._find.submit(key)).get(key):
                self.calls.cached += 1
                self.from_earlier_retests += stored.retest != self.retest
                provider.has_replied = True
                return structs.replace(held_to_finish(_decode(stored.reply)), cached=True)
            return await call()
        finally:
            self._in_flight.pop(key).set()

    async def _metered(self, provider: Provider, request: Request, call: Callable[[], Awaitable[Reply]]) -> Reply:
        """Make a call within the budget, and count each reply that the provider pays for on the way."""
        tab = self._budget.tab(provider, request) if self._budget else None

        async def before_next_call(usage: Usage | None, retrying: bool) -> None:
            self._count(usage)
            if tab:
                tab.charge(usage, retrying=retrying)
                await tab.reserve()

        outer = meter.set(before_next_call)
        try:
            if tab:
                await tab.reserve()
            reply = await call()
            self._count(reply.usage)
            if tab:
                tab.charge(reply.usage, reply.text)
            return reply
        finally:
            meter.reset(outer)
            if tab:
                tab.release()

    async def _call(self, provider: Provider, request: Request) -> Reply:
        elsewhere = self._cluster and self._cluster.complete(provider, request)
        return _without_keys(held_to_finish(await (elsewhere or provider.complete(request))))

    async def _call_and_save(
        self, key: str, provider: Provider, request: Request, prompt_hash: str, known: dict[str, str]
    ) -> Reply:
        reply = structs.replace(await self._call(provider, request), prompt_hash=prompt_hash)
        # A provider that depends on more than was known has read something that the key does not hold.
        if reply.problem not in _WORTH_REPEATING and provider.depends_on() == known:
            await self._save.submit((key, msgspec.json.encode(reply).decode()))
        return reply

    def _count(self, usage: Usage | None) -> None:
        calls = self.calls
        calls.made += 1
        calls.retested += bool(self.retest)
        if usage and usage.input_tokens is not None and usage.output_tokens is not None:
            calls.input_tokens += usage.input_tokens
            calls.output_tokens += usage.output_tokens
        else:
            calls.without_usage += 1


def _without_keys(reply: Reply) -> Reply:
    reply = masked(reply)
    return structs.replace(reply, error=mask(reply.error)) if reply.error else reply
