"""Scoring a finished run again from its folder alone: built-in rules are applied and raw replies are read again.

A folder is untrusted, so nothing that it names is opened, imported or called.
"""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay.checks.registry import built_in_checks
from assay.errors import AssayError, InputError
from assay.files.document import Document
from assay.judges import Ask, Judge, open_judge
from assay.judges.rubric import Rubric
from assay.messages import t
from assay.pipeline.calls import Caller
from assay.pipeline.dataset import applicable
from assay.pipeline.scoring import Scoring
from assay.pipeline.workers import run_async
from assay.providers import Provider, Request
from assay.records.results import Column, Reply, Result, Side, Unknown
from assay.records.rows import Case, Prediction
from assay.runs.record import META, RunRecord
from assay.stats.looks import LOOKS
from assay.suite.metrics import Metric, build_metric
from assay.suite.spec import SuiteSpec
from assay.text.figures import listing
from assay.verification.derivation import first_difference
from assay.verification.integrity import Problem
from assay.version import VERSION


@dataclass(frozen=True)
class Replay:
    problems: list[Problem]
    as_recorded: list[str]
    """Metrics that need code or a file from outside the folder."""


def replay(record: RunRecord) -> Replay:
    metrics = {name: metric for name in record.policy.metrics if (metric := _rebuild(name, record))}
    as_recorded = [name for name in record.policy.metrics if name not in metrics]
    everything = {name: metrics.get(name) or Metric(name, policy) for name, policy in record.policy.metrics.items()}
    scoring = Scoring(everything, record.inputs, applicable(everything, record.inputs.cases))
    scoring.columns.update({name: record.columns[name] for name in as_recorded})
    scoring.apply_rules()
    if any(metric.judge for metric in metrics.values()):
        index = record.index
        chosen = None if record.look is None else index.within(LOOKS[record.look - 1]) | index.critical
        run_async(scoring.judge(_NoCalls(), 1, chosen))
    problems = [
        problem for name, metric in metrics.items() for problem in _compare(metric, scoring.columns[name], record)
    ]
    return Replay(problems, as_recorded)


def _rebuild(name: str, record: RunRecord) -> Metric | None:
    spec = msgspec.convert(record.suite, SuiteSpec)
    given = spec.metrics[name]
    if "judge" not in given and not _self_contained(given):
        return None
    judges: dict[str, Judge] = {}
    if judge := given.get("judge"):
        real = open_judge(spec.judges[judge], msgspec.convert(record.rubrics[judge], Rubric), Path(), _Inert)
        same_prompts = record.manifest.assay_version == VERSION
        judges[judge] = _Replaying(real, record.columns[name], record.index.position, same_prompts)
    metric = build_metric(name, given, judges, Document(record.suite, Path(META)))
    if metric.policy != record.policy.metrics[name]:
        raise InputError(t("The policy of {metric} is not the suite's.", metric=name))
    return metric


def _self_contained(given: dict[str, Any]) -> bool:
    """A check that takes the suite's folder finds a file or a function there by a text option."""
    factory = next((factory for factory in built_in_checks() if factory.__name__ == given.get("check")), None)
    if factory is None:
        return False
    options = inspect.signature(factory).parameters
    return "folder" not in options or not any(isinstance(given.get(option), str) for option in options)


def _compare(metric: Metric, again: Column, record: RunRecord) -> Iterator[Problem]:
    stored = record.columns[metric.name]
    differing = {
        position
        for ours, theirs in ((again.candidate, stored.candidate), (again.baseline or [], stored.baseline or []))
        for position, (one, other) in enumerate(zip(ours, theirs, strict=True))
        if one != other and not _agree(one, other)
    }
    if differing:
        cases = listing([record.index.ids[position] for position in sorted(differing)])
        message = t(
            "The results of {metric} do not follow from the answers and raw replies: {cases}.",
            metric=metric.name,
            cases=cases,
        )
        yield Problem("result_does_not_follow", message)


def _agree(one: Result | None, other: Result | None) -> bool:
    """Details are left out, since they are in the language of the first run."""
    if one is None or other is None:
        return False
    return first_difference(*(msgspec.to_builtins(structs.replace(side, detail="")) for side in (one, other))) is None


class _Inert(Provider):
    """Stands where a model, a function or a file of replies stood."""

    async def complete(self, request: Request) -> Reply:
        raise AssayError(t("Verification calls no model."))


class _NoCalls(Caller):
    def __init__(self) -> None:
        pass

    def asking_as(self, identity: object, repeat: int = 0) -> Ask:
        return lambda provider, request: provider.complete(request)


class _Replaying(Judge):
    """The real judge, answered with the replies that the run stored for each case."""

    def __init__(self, judge: Judge, stored: Column, position: Callable[[str], int], same_prompts: bool) -> None:
        super().__init__(judge.spec, judge.rubric, judge.providers)
        self._judge, self._stored, self._position, self._same_prompts = judge, stored, position, same_prompts

    def identity(self) -> dict[str, Any]:
        return {}

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        return self._judge.sees_same(case, one, other)

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        return await self._judge.score(case, prediction, side, self._answers(case, side))

    async def compare(self, case: Case, candidate: Prediction, baseline: Prediction, ask: Ask) -> Result:
        return await self._judge.compare(case, candidate, baseline, self._answers(case, "candidate"))

    def _answers(self, case: Case, side: Side) -> Ask:
        result = getattr(self._stored, side)[self._position(case.id)]
        unused: list[Reply] = list(result.replies) if result else []

        async def ask(provider: Provider, request: Request) -> Reply:
            asked = hashlib.sha256(request.prompt.encode()).hexdigest()
            for number, reply in enumerate(unused):
                if reply.prompt_hash in (asked, None) or not self._same_prompts:
                    return unused.pop(number)
            return Reply(problem=Unknown.MISSING_REPLY)

        return ask
