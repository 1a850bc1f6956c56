"""Scoring: rules on every case, then judges on what the rules left open, then the checks that read their results."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from msgspec import structs

from assay.checks.apply import for_judge, unusable
from assay.checks.derived import Derived, Sheet
from assay.checks.inapplicable import is_inapplicable, leave_out_inapplicable, settle_inapplicable
from assay.checks.registry import unknown
from assay.files import cells
from assay.files.inputs import Inputs, Row
from assay.gate.stats.bounds import Mask
from assay.judges import Ask, Judge
from assay.providers.base import Price
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.results import NOT_JUDGED, Column, Result, Side, Unknown
from assay.records.rows import Case, Prediction
from assay.runs.inputs.dataset import Dataset, applicable, episodes, repeats_of
from assay.runs.qualification import current_rounds
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.cluster import Cluster
from assay.runs.scoring.rules import RuleRunner
from assay.runs.scoring.second_core import map_on_two_cores
from assay.runs.scoring.turns import score_by_turn
from assay.runs.scoring.workers import Chores, Progress, for_each, no_progress, run_async
from assay.suite import Metric, Suite

_IDENTICAL_PAIR = Result(0.0, source="identical")
_PARTS_WORTH_SHARING = 16


def score(
    suite: Suite,
    inputs: Inputs,
    caller: Caller | None = None,
    *,
    columns: dict[str, Column] | None = None,
    dataset: Dataset | None = None,
    looks: Iterable[Mask | None] = (None,),
    rounds: Mapping[str, int] | None = None,
    shown_to_judges: Inputs | None = None,
    cluster: Cluster | None = None,
    progress: Progress = no_progress,
    chores: Chores = (),
) -> dict[str, Column]:
    """Score the inputs on each of the suite's metrics, and return the results by metric.

    Args:
        caller: Makes the judges' calls. A suite of rules needs none.
        columns: Is filled as the work goes on. A metric that is already there keeps its results.
        dataset: The data set of these cases, whose critical cases and slices a check may not leave uncovered.
        looks: Each chooses the cases to judge next, or all of them with None.
        rounds: The round of each judge whose stored replies count, if not its current one.
        shown_to_judges: The same rows, redacted.
        chores: Are done while a second core starts on the rules, if one does.
    """
    columns = {} if columns is None else columns
    new = suite.metrics.keys() - columns.keys()
    applies = dataset.applies if dataset else applicable(suite.metrics, inputs.cases)
    scoring = _Scoring(suite.metrics, inputs, applies, columns, progress)
    scoring.apply_rules(cluster, chores)
    if dataset:
        policies = {name: metric.policy for name, metric in suite.metrics.items()}
        settle_inapplicable(columns, policies, np.flatnonzero(dataset.index.critical).tolist(), dataset.index.slices)
    else:
        leave_out_inapplicable(columns[name] for name in new)
    judges = {name: metric.judge for name, metric in suite.metrics.items() if metric.judge}
    if judges:
        assert caller
        rounds = current_rounds(suite) if rounds is None else rounds
        asks = {
            name: caller.asking_as([judge.identity(), rounds.get(suite.metrics[name].policy.judge or "", 0)])
            for name, judge in judges.items()
        }
        try:
            for chosen in looks:
                run_async(scoring.judge(shown_to_judges or inputs, asks, suite.spec.concurrency, chosen))
        finally:
            run_async(_close(judges.values()))
    _apply_derived(suite, inputs, columns)
    return columns


def prepare_judges(suite: Suite) -> None:
    """Find a missing key, package or file of any judge, before anything is paid for."""
    for judge in suite.used_judges.values():
        for provider in judge.providers:
            provider.prepare()


async def _close(judges: Iterable[Judge]) -> None:
    for judge in judges:
        for provider in judge.providers:
            await provider.close()


class _Scoring:
    def __init__(
        self,
        metrics: Mapping[str, Metric],
        inputs: Inputs,
        applies: Mapping[str, Mask],
        columns: dict[str, Column],
        progress: Progress,
    ) -> None:
        self.metrics, self.inputs, self.columns = metrics, inputs, columns
        self._applies, self._progress = applies, progress
        columns.update({name: self._blank(name, metric) for name, metric in metrics.items() if name not in columns})
        self._waiting = {name: applies[name].copy() for name, metric in metrics.items() if metric.judge}

    def _blank(self, name: str, metric: Metric) -> Column:
        blank = [NOT_JUDGED if applies else None for applies in self._applies[name].tolist()]
        return Column(blank, None if self.inputs.baseline is None or metric.policy.pairwise else blank.copy())

    def _results(self, name: str, side: Side) -> list[Result | None]:
        results: list[Result | None] = getattr(self.columns[name], side)
        return results

    def apply_rules(self, cluster: Cluster | None, chores: Chores) -> None:
        rules = [RuleRunner(metric, cluster) for metric in self.metrics.values() if metric.check]
        sides: list[Side] = ["candidate"] if self.inputs.baseline is None else ["candidate", "baseline"]
        work = [(runner, side) for runner in rules for side in sides]

        def results_of(span: range) -> list[list[Result | None]]:
            batch = self.inputs.batch(span)
            return [self._apply_rule(runner, side, span, batch.cases, getattr(batch, side)) for runner, side in work]

        spans = self.inputs.spans() if rules else []
        for span, lists in zip(spans, map_on_two_cores(results_of, lambda: spans, len(spans) > 1, chores), strict=True):
            for (runner, side), results in zip(work, lists, strict=True):
                self._results(runner.metric.name, side)[span.start : span.stop] = results
            self._progress(t("Checking"), span.stop, len(self.inputs))

    def _apply_rule(
        self, runner: RuleRunner, side: Side, span: range, cases: list[Case], predictions: list[Prediction]
    ) -> list[Result | None]:
        """Score one span. Its results are in their column at once, for the rules that come `after` this one."""
        metric = runner.metric
        results = self._results(metric.name, side)
        for position in span if metric.after else ():
            if results[position]:
                results[position] = self._settled_by_rules(metric, position, side) or NOT_JUDGED
        open_rows = [result is NOT_JUDGED for result in results[span.start : span.stop]]
        apply = partial(runner.score, rows_left=len(self.inputs) - span.start)
        if all(open_rows):
            results[span.start : span.stop] = score_by_turn(metric, apply, cases, predictions)
        else:
            cases, predictions = list(compress(cases, open_rows)), list(compress(predictions, open_rows))
            found = score_by_turn(metric, apply, cases, predictions)
            for position, result in zip(compress(span, open_rows), found, strict=True):
                results[position] = result
        return results[span.start : span.stop]

    def _settled_by_rules(self, metric: Metric, position: int, side: Side) -> Result | None:
        """Return the result of an answer that failed, or is unknown on, a metric that this one comes `after`."""
        open_question = None
        for name in metric.after:
            earlier = self._results(name, side)[position]
            if earlier and earlier.score == self.metrics[name].policy.worst:
                return Result(metric.policy.worst, source="after").because(phrase("failed {metric}", metric=name))
            if earlier and earlier.unknown and not is_inapplicable(earlier):
                open_question = Result(unknown=earlier.unknown, source="after").because(earlier.why)
        return open_question

    async def judge(self, inputs: Inputs, asks: Mapping[str, Ask], concurrency: int, chosen: Mask | None) -> None:
        """Judge what is still waiting. `chosen` holds back other cases from the metrics that may stop early."""
        due = {
            name: waiting & chosen
            if chosen is not None and self.metrics[name].policy.may_stop_early
            else waiting.copy()
            for name, waiting in self._waiting.items()
        }
        judges = {name: judge for name in due if (judge := self.metrics[name].judge)}
        positions = np.flatnonzero(np.logical_or.reduce(list(due.values()))).tolist()
        jobs = ((name, row) for row in inputs.rows(positions) for name in due if due[name][row.position])
        done, total, stage = 0, sum(int(mask.sum()) for mask in due.values()), t("Judging")

        async def job(item: tuple[str, Row]) -> None:
            nonlocal done
            name, row = item
            judge_row = self._judge_pair if judges[name].pairwise else self._judge_answers
            await judge_row(self.metrics[name], judges[name], row, asks[name])
            self._waiting[name][row.position] = False
            self._progress(stage, done := done + 1, total)

        await for_each(jobs, job, concurrency)

    def _for_judge(self, metric: Metric, position: int, side: Side, prediction: Prediction) -> Prediction | Result:
        """Return what the judge should see, or the result if no judge is needed."""
        if settled := unusable(prediction) or self._settled_by_rules(metric, position, side):
            return settled
        shown = for_judge(prediction, metric.field)
        if isinstance(shown, Result) and not shown.unknown:
            return structs.replace(shown, score=metric.policy.worst)
        return shown

    async def _judge_answers(self, metric: Metric, judge: Judge, row: Row, ask: Ask) -> None:
        ours = self._for_judge(metric, row.position, "candidate", row.candidate)
        result = ours if isinstance(ours, Result) else await judge.score(row.case, ours, "candidate", ask)
        self._results(metric.name, "candidate")[row.position] = result
        if row.baseline is None:
            return
        theirs = self._for_judge(metric, row.position, "baseline", row.baseline)
        if isinstance(theirs, Result):
            result = theirs
        elif isinstance(ours, Prediction) and judge.sees_same(row.case, ours, theirs):
            result = structs.replace(result, source="identical", replies=())
        else:
            result = await judge.score(row.case, theirs, "baseline", ask)
        self._results(metric.name, "baseline")[row.position] = result

    async def _judge_pair(self, metric: Metric, judge: Judge, row: Row, ask: Ask) -> None:
        assert row.baseline
        ours = self._for_judge(metric, row.position, "candidate", row.candidate)
        theirs = self._for_judge(metric, row.position, "baseline", row.baseline)
        if isinstance(ours, Prediction) and isinstance(theirs, Prediction):
            same = judge.sees_same(row.case, ours, theirs)
            result = _IDENTICAL_PAIR if same else await judge.compare(row.case, ours, theirs, ask)
        else:
            settled = [side for side in (ours, theirs) if isinstance(side, Result)]
            outcome = float(isinstance(theirs, Result) - isinstance(ours, Result))
            result = next(
                (side for side in settled if side.unknown), Result(outcome, source="after").because(settled[0].why)
            )
        self._results(metric.name, "candidate")[row.position] = result


def needs_every_judgment(suite: Suite) -> bool:
    """Tell whether a metric counts the cost of judging, in which a case that was not judged would look cheap."""
    return any(check.counts_judging for check in _derived(suite).values())


def _apply_derived(suite: Suite, inputs: Inputs, columns: Mapping[str, Column]) -> None:
    """Fill in the results of the checks that read other metrics' results, or several rows at once."""
    if not (checks := _derived(suite)):
        return
    layout = repeats_of(inputs.cases), episodes(inputs.cases, suite.table(suite.spec.dataset or "").path)
    for side in suite.targets:
        results = {name: found for name, column in columns.items() if (found := getattr(column, side))}
        cost = partial(_cost, suite, columns, side)
        sheet = Sheet(inputs.cases, getattr(inputs, side), inputs.evidence, results, *layout, cost, _spread)
        for name, check in checks.items():
            derived = dict(check.derive(sheet, [result is not None for result in results[name]]))
            results[name][:] = map(derived.get, range(len(inputs)))


def _spread(work: Callable[[Any], Any], parts: Sequence[Any]) -> Iterator[Any]:
    return map_on_two_cores(work, lambda: parts, len(parts) > _PARTS_WORTH_SHARING)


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
