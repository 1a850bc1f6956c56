"""Calls, tokens and money, counted by a dry run of the real pipeline."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct, structs

from assay.files.inputs import Inputs
from assay.providers import Provider, Request
from assay.providers.base import Price
from assay.records.results import Reply, Unknown
from assay.records.rows import Usage
from assay.records.text import estimate_tokens
from assay.runs.inputs.dataset import Dataset
from assay.runs.inputs.predictions import live_generation
from assay.runs.inputs.simulation import MESSAGE_TOKENS, Simulation
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.score import score
from assay.store import Store
from assay.suite import Suite

ANSWER_TOKENS = 200
VERDICT_TOKENS = 80


class Spending(Struct, frozen=True):
    """What a target or judge would spend on every case. Output tokens are assumed; a reasoning model uses more."""

    name: str
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None


class _DryCaller(Caller):
    def __init__(self, store: Store) -> None:
        super().__init__(store, retest=None)
        self.prompts: dict[Provider, dict[str, int]] = defaultdict(dict)

    async def _call_and_save(self, key: str, provider: Provider, request: Request, *details: object) -> Reply:
        self.prompts[provider][key] = estimate_tokens(request.prompt)
        return Reply(problem=Unknown.NOT_JUDGED)


def _spending(name: str, calls: int, input_tokens: int, output_tokens: int, price: Price | None) -> Spending:
    return Spending(
        name, calls, input_tokens, output_tokens, price.cost(Usage(input_tokens, output_tokens)) if price else None
    )


def generation(suite: Suite, dataset: Dataset) -> Iterator[Spending]:
    """Estimate what each live target, and the simulated user that talks to it, would spend."""
    for side, target in suite.targets.items():
        if target.live:
            asked = live_generation(suite, side, dataset)
            calls, tokens = asked.estimate_use()
            yield _spending(side, calls, tokens, calls * ANSWER_TOKENS, target.price)
            if suite.user and isinstance(asked, Simulation):
                calls, tokens = asked.estimate_user()
                price = suite.user.spec.model.price
                yield _spending(f"simulated_user ({side})", calls, tokens, calls * MESSAGE_TOKENS, price)


def judging(suite: Suite, dataset: Dataset, inputs: Inputs, store: Store) -> tuple[list[Spending], int]:
    """Estimate what each judge would spend, and count the replies that the store already holds."""
    live = any(target.live for target in suite.targets.values())
    needed = {name for metric in suite.metrics.values() for name in metric.after}
    metrics = {
        name: replace(metric, field=None, after=()) if live else metric
        for name, metric in suite.metrics.items()
        if metric.judge or (name in needed and not live)
    }
    caller, spec = _DryCaller(store), structs.replace(suite.spec, concurrency=256)
    score(replace(suite, spec=spec, metrics=metrics), inputs, caller, dataset=dataset)
    found = []
    for name, judge in suite.used_judges.items():
        for provider in judge.providers:
            prompts, times = caller.prompts[provider], judge.calls_per_answer
            calls = len(prompts) * times
            label = f"{name} ({provider.spec.name})" if provider.spec.name else name
            found.append(
                _spending(label, calls, sum(prompts.values()) * times, calls * VERDICT_TOKENS, provider.spec.price)
            )
    return found, caller.calls.cached
