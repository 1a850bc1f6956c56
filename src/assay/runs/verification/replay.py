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

from assay.checks.derived import Derived
from assay.checks.registry import built_in_checks
from assay.files.document import Document
from assay.gate.stats.looks import LOOKS
from assay.judges import Ask, Judge, open_judge
from assay.judges.rubric import Rubric
from assay.providers import Provider, Request
from assay.records.errors import AssayError, InputError
from assay.records.masking import MASK
from assay.records.messages import t
from assay.records.results import Column, Reply, Result, Side, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text.figures import listing
from assay.runs.record import META, RunRecord
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.score import score
from assay.runs.scoring.stopping import judged_in_run
from assay.runs.verification.derivation import SCORING_LAST_CHANGED, Problem, first_difference, is_before, reading_of
from assay.suite import Suite
from assay.suite.metrics import Metric, build_metric, hardened, in_profile
from assay.suite.spec import SuiteSpec
from assay.targets import TargetSpec
from assay.version import VERSION

_OPTION_THAT_NAMES_A_FILE = {
    "json_schema": "schema",
    "no_leak": "system_prompt",
    "final_state": "shadow",
    "idempotent": "shadow",
}


@dataclass(frozen=True)
class Replay:
    problems: list[Problem]
    as_recorded: list[str]
    """Metrics that need code, a file or a price from outside the folder, or an earlier version's scoring."""


def replay(record: RunRecord) -> Replay:
    """Score the run's answers again, reading them as its own version did."""
    with reading_of(record.manifest.assay_version):
        return _replay(record)


def _replay(record: RunRecord) -> Replay:
    document, spec = Document(record.suite, Path(META)), msgspec.convert(record.suite, SuiteSpec)
    rebuilt = {name: metric for name in record.policy.metrics if (metric := _rebuild(name, spec, document, record))}
    as_recorded = [name for name in record.policy.metrics if name not in rebuilt]
    metrics = {name: rebuilt.get(name) or Metric(name, policy) for name, policy in record.policy.metrics.items()}
    chosen = None
    if record.look is not None:
        chosen = judged_in_run(LOOKS[record.look - 1], record.policy, record.index, record.columns)
    sides: list[Side] = ["candidate"] if record.inputs.baseline is None else ["candidate", "baseline"]
    suite = Suite(document, structs.replace(spec, concurrency=1), {}, metrics, dict.fromkeys(sides, TargetSpec()))
    columns = {name: record.columns[name] for name in as_recorded}
    score(suite, record.inputs, _NoCalls(), columns=columns, looks=[chosen], rounds={})
    problems = [problem for name in rebuilt for problem in _compare(name, columns[name], record)]
    return Replay(problems, as_recorded)


def _rebuild(name: str, spec: SuiteSpec, document: Document, record: RunRecord) -> Metric | None:
    given, judges = spec.metrics[name], {}
    if given.get("check") is None:
        judge = given["judge"]
        real = open_judge(spec.judges[judge], msgspec.convert(record.rubrics[judge], Rubric), Path(), _Inert)
        same_prompts = record.manifest.assay_version == VERSION
        judges[judge] = _Replaying(real, record.columns[name], record.index.position, same_prompts)
    elif not _self_contained(given) or MASK in str(given):
        return None
    metric = build_metric(name, hardened(name, given, document), judges, document)
    if (profile := record.manifest.profile) is not None:
        metric = in_profile(metric, profile, spec.profiles[profile], document)
    if metric.policy != record.policy.metrics[name]:
        raise InputError(t("The policy of {metric} is not the suite's.", metric=name))
    # The folder does not hold the price of a target that was swapped in at run time.
    priced = isinstance(metric.check, Derived) and metric.check.priced
    changed_in = SCORING_LAST_CHANGED.get(given.get("check", ""), "0")
    return None if priced or is_before(record.manifest.assay_version, changed_in) else metric


def _self_contained(given: dict[str, Any]) -> bool:
    """Tell whether a check is known to read and run nothing in the suite's folder."""
    factory = next((factory for factory in built_in_checks() if factory.__name__ == given.get("check")), None)
    if factory is None or "folder" not in inspect.signature(factory).parameters:
        return factory is not None
    option = _OPTION_THAT_NAMES_A_FILE.get(factory.__name__)
    return option is not None and isinstance(given.get(option), dict | None)


def _compare(name: str, again: Column, record: RunRecord) -> Iterator[Problem]:
    stored = record.columns[name]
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
            metric=name,
            cases=cases,
        )
        yield Problem("result_does_not_follow", message)


def _agree(one: Result | None, other: Result | None) -> bool:
    """Compare two results. Details are left out, since they are in the language of the first run."""
    if one is None or other is None:
        return False
    return first_difference(*(msgspec.to_builtins(side.because("")) for side in (one, other))) is None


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
        return self._as_then(await self._judge.score(case, prediction, side, self._answers(case, side)), case, side)

    async def compare(self, case: Case, candidate: Prediction, baseline: Prediction, ask: Ask) -> Result:
        result = await self._judge.compare(case, candidate, baseline, self._answers(case, "candidate"))
        return self._as_then(result, case, "candidate")

    def _as_then(self, result: Result, case: Case, side: Side) -> Result:
        """Keep an earlier version's result where it and this version differ on whether the reply can be read."""
        stored: Result | None = getattr(self._stored, side)[self._position(case.id)]
        if self._same_prompts or stored is None:
            return result
        unread = stored.unknown in (Unknown.CONTRADICTORY, Unknown.UNREADABLE)
        stricter_now = result.unknown is Unknown.CONTRADICTORY and stored.replies == result.replies
        return stored if unread or stricter_now else result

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
