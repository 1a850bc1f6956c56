"""The checks that run last, on each side's finished results."""

from functools import partial

from assay.checks.derived import Derived, Sheet
from assay.checks.registry import unknown
from assay.files import cells
from assay.providers.base import Price
from assay.records.messages import t
from assay.records.results import Result, Side, Unknown
from assay.records.rows import Prediction
from assay.runs.inputs.repeats import episodes, repeats_of
from assay.runs.scoring.score import Scoring
from assay.suite import Suite


def needs_every_judgment(suite: Suite) -> bool:
    """A case whose judging was skipped would look cheap."""
    return any(check.counts_judging for check in _derived(suite).values())


def apply_derived(suite: Suite, scoring: Scoring) -> None:
    if not (checks := _derived(suite)):
        return
    inputs = scoring.inputs
    layout = repeats_of(inputs.cases), episodes(inputs.cases, suite.table(suite.spec.dataset or "").path)
    for side in suite.targets:
        results = {name: found for name, column in scoring.columns.items() if (found := getattr(column, side))}
        cost = partial(_cost, suite, scoring, side)
        sheet = Sheet(inputs.cases, getattr(inputs, side), inputs.evidence, results, *layout, cost)
        for name, check in checks.items():
            derived = dict(check.derive(sheet, [result is not None for result in results[name]]))
            results[name][:] = map(derived.get, range(len(inputs)))


def _derived(suite: Suite) -> dict[str, Derived]:
    return {name: metric.check for name, metric in suite.metrics.items() if isinstance(metric.check, Derived)}


def _cost(
    suite: Suite, scoring: Scoring, side: Side, row: int, prediction: Prediction, judging: bool
) -> float | Result:
    """Stored calls count at full price: this is what a request costs, not what this run happened to spend."""
    total = _generation_cost(prediction, suite.targets[side].price)
    if total is None:
        return unknown(Unknown.MISSING_VALUE, t("the cost needs 'usage' and a 'price', or a recorded 'cost'"))
    for name, metric in suite.metrics.items() if judging else ():
        column = scoring.columns[name]
        result = (column.baseline if side == "baseline" and column.baseline else column.candidate)[row]
        if result and result.source == "identical":
            result = column.candidate[row]
        if metric.judge and result and result.unknown is Unknown.NOT_JUDGED:
            return result
        if metric.judge and result and result.replies:
            spent = _judging_cost(result, [provider.spec.price for provider in metric.judge.providers])
            if spent is None:
                return unknown(Unknown.MISSING_VALUE, t("the judge of '{metric}' reported no usage", metric=name))
            total += spent / 2 if metric.policy.pairwise else spent
    return total


def _generation_cost(prediction: Prediction, price: Price | None) -> float | None:
    if price:
        # Proxies that do not count tokens report zeros, and no real request is that small.
        usage = prediction.usage
        return price.cost(usage if usage and (usage.input_tokens or usage.output_tokens) else None)
    try:
        recorded = cells.number(prediction.extra.get("cost"))
    except ValueError:
        return None
    return None if recorded is None or recorded < 0 else recorded


def _judging_cost(result: Result, prices: list[Price | None]) -> float | None:
    """A panel's replies are in the order of its members, the same number for each."""
    if len(set(prices)) > 1 and len(result.replies) % len(prices):
        return None
    total = 0.0
    for number, reply in enumerate(result.replies):
        price = prices[number * len(prices) // len(result.replies)]
        if price is None or (spent := price.cost(reply.usage)) is None:
            return None
        total += spent
    return total
