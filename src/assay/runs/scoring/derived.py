"""The checks that run last, on each side's finished results."""

from collections.abc import Mapping
from functools import partial

from assay.checks.derived import Derived, Sheet
from assay.checks.registry import unknown
from assay.files import cells
from assay.files.inputs import Inputs
from assay.providers.base import Price
from assay.records.messages import t
from assay.records.results import Column, Result, Side, Unknown
from assay.records.rows import Prediction
from assay.runs.inputs.repeats import episodes, repeats_of
from assay.suite import Suite


def needs_every_judgment(suite: Suite) -> bool:
    """Tell whether a metric counts the cost of judging, in which a case that was not judged would look cheap."""
    return any(check.counts_judging for check in _derived(suite).values())


def apply_derived(suite: Suite, inputs: Inputs, columns: Mapping[str, Column]) -> None:
    """Fill in the results of the checks that read other metrics' results, or several rows at once."""
    if not (checks := _derived(suite)):
        return
    layout = repeats_of(inputs.cases), episodes(inputs.cases, suite.table(suite.spec.dataset or "").path)
    for side in suite.targets:
        results = {name: found for name, column in columns.items() if (found := getattr(column, side))}
        cost = partial(_cost, suite, columns, side)
        sheet = Sheet(inputs.cases, getattr(inputs, side), inputs.evidence, results, *layout, cost)
        for name, check in checks.items():
            derived = dict(check.derive(sheet, [result is not None for result in results[name]]))
            results[name][:] = map(derived.get, range(len(inputs)))


def _derived(suite: Suite) -> dict[str, Derived]:
    return {name: metric.check for name, metric in suite.metrics.items() if isinstance(metric.check, Derived)}


def _cost(
    suite: Suite, columns: Mapping[str, Column], side: Side, row: int, prediction: Prediction, judging: bool
) -> float | Result:
    """Work out what a request costs. Stored calls count at full price, though this run did not pay for them."""
    total = _generation_cost(prediction, suite.targets[side].price)
    if total is None:
        return unknown(Unknown.MISSING_VALUE, t("the cost needs 'usage' and a 'price', or a recorded 'cost'"))
    for name, metric in suite.metrics.items() if judging else ():
        column = columns[name]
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
    """Add up the cost of a result's replies. A panel's are in the order of its members, the same number for each."""
    if len(set(prices)) > 1 and len(result.replies) % len(prices):
        return None
    total = 0.0
    for number, reply in enumerate(result.replies):
        price = prices[number * len(prices) // len(result.replies)]
        if price is None or (spent := price.cost(reply.usage)) is None:
            return None
        total += spent
    return total
