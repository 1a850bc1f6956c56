"""Evaluating cases, functions and rows that are in memory."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypedDict, Unpack

from assay.records.errors import InputError, suggestion
from assay.records.messages import Language, t, using_language
from assay.records.policy import Mode, Weights
from assay.runs import running
from assay.runs.partial import Selection
from assay.runs.run import Run
from assay.runs.scoring.workers import Progress, on_this_loop
from assay.suite import load_suite
from assay.suite.sources import PathLike
from assay.suite.spec import SuiteSpec

Cases = PathLike | Iterable[Any]
Answers = Callable[..., Any] | PathLike | Iterable[Any] | Run
Metrics = Mapping[str, Any] | Sequence[Callable[..., Any] | str] | Callable[..., Any] | str

_OPTION_TYPES: dict[str, Any] = {
    **dict.fromkeys(("allow_uncertified", "judge_all", "retest", "failed"), bool),
    **dict.fromkeys(("out", "store"), str | os.PathLike | None),
    "columns": Mapping,
    "limit": int | None,
    "only": Iterable,
    "where": Mapping | None,
    "max_cost": int | float | None,
    "profile": str | None,
    "progress": Callable,
}


class Options(TypedDict, total=False):
    """The other keys of a suite, and the options of `assay.run`. `columns` maps the cases' fields to their columns."""

    baseline: Answers | None
    judges: Mapping[str, Mapping[str, Any]] | None
    simulated_user: Callable[[str], Any] | Mapping[str, Any] | None
    columns: Mapping[str, str]
    evidence: Cases
    name: str
    language: Language
    concurrency: int
    repeats: int
    mode: Mode
    slices: Sequence[str]
    weights: Weights
    variables: Sequence[str]
    explain_regressions: bool
    admission: Mapping[str, Any]
    profiles: Mapping[str, Mapping[str, Any]]
    out: PathLike | None
    profile: str | None
    allow_uncertified: bool
    judge_all: bool
    retest: bool
    max_cost: float | None
    store: PathLike | None
    limit: int | None
    only: Sequence[str]
    where: Mapping[str, Any] | None
    failed: bool
    progress: Progress


def evaluate(cases: Cases, candidate: Answers, metrics: Metrics, **options: Unpack[Options]) -> Run:
    """Score a candidate on cases, and return the verdict with every result.

    The `candidate` and the `baseline` are each a function or saved answers. The `metrics` and the `judges` take a
    suite's keys, with functions in place of `file.py:name`. A folder is written only if `out` names one.

        run = assay.evaluate(cases, my_bot, {"cites": {"check": cites, "min": 0.9}}, baseline=old_answers)
        run.verdict, run.metrics["cites"].value, run.to_pandas()
    """
    given: dict[str, Any] = {**options, "candidate": candidate, "metrics": metrics}
    _check_options(options)
    for side in ("candidate", "baseline"):
        if isinstance(given.get(side), Run):
            given[side] = given[side].record.inputs.candidate
    keys = {name: given.pop(name) for name in SuiteSpec.__struct_fields__ if name in given}
    dataset = {"path": cases, "columns": given.pop("columns")} if "columns" in given else cases
    suite = load_suite({**keys, "dataset": dataset}).with_profile(given.pop("profile", None))
    out = given.pop("out", None)
    run = running.run_in_memory(suite, **given) if out is None else running.run(suite, out=out, **given)
    with using_language(run.meta.language):
        return run.for_python()


def _check_options(options: Mapping[str, Any]) -> None:
    """Refuse an unknown option, or a run's option of the wrong type. The suite checks its own keys."""
    for name, value in options.items():
        if name not in Options.__annotations__:
            raise InputError(f"{name}: " + t("Unknown key. {hint}", hint=suggestion(name, Options.__annotations__)))
        if not isinstance(value, _OPTION_TYPES.get(name, object)):
            raise InputError(t("'{name}' cannot be {kind}.", name=name, kind=type(value).__name__))
        if name in Selection.__annotations__ and options.get("out") is None:
            raise InputError(t("'{name}' needs a folder for the report. Name one with 'out'.", name=name))


async def evaluate_async(cases: Cases, candidate: Answers, metrics: Metrics, **options: Unpack[Options]) -> Run:
    """Do what `evaluate` does, with async candidates and judges on the caller's event loop, which keeps running.

    run = await assay.evaluate_async(cases, my_bot, {"cites": cites})
    """
    return await on_this_loop(lambda: evaluate(cases, candidate, metrics, **options))
