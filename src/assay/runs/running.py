"""A run's stages: check the cases, gather the predictions, score them, consult the labels, and publish the folder."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from assay import store as queries
from assay.files.checkout import current_commit
from assay.files.user_code.reads import recording
from assay.records.errors import InputError
from assay.records.messages import chosen_language, t, using_language
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.records.results import Side
from assay.report.documents import compile_documents
from assay.runs.acceptances import heed_acceptances
from assay.runs.binding import attempt_key, bind_reads, manifest_of
from assay.runs.book.keeping import book_for, share_labels
from assay.runs.book.rulings import apply_book
from assay.runs.folder import DEFAULT_OUT, clear_folder, conclude_run, publish, workspace
from assay.runs.holdout import open_holdouts
from assay.runs.inputs.dataset import Dataset, load_dataset
from assay.runs.inputs.predictions import gather_predictions
from assay.runs.inputs.resuming import Unfinished
from assay.runs.notices import family_notices, repeat_notices, retest_notices, unchecked_notices
from assay.runs.partial import Selection, failed_last_time, partial_folder, select
from assay.runs.previous import PARTIAL
from assay.runs.qualification import qualify
from assay.runs.record import RunRecord
from assay.runs.run import Run
from assay.runs.scoring.budget import Budget, paid_models
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.cluster import Cluster, connect
from assay.runs.scoring.score import prepare_judges, score
from assay.runs.scoring.second_core import allowing_second_core
from assay.runs.scoring.stopping import looks_until_settled, stops_early
from assay.runs.scoring.workers import Chores, Progress, meanwhile, no_progress
from assay.store import Store, open_store
from assay.suite import Suite
from assay.suite.sources import PathLike, suite_from, with_function

_NEEDED_LATER = ("assay.store.runs", "scipy.special", "assay.runs.modes.table", "assay.report.terminal")
_LOADING_AHEAD: Chores = [*(partial(import_module, name) for name in _NEEDED_LATER), compile_documents]


def run(
    suite: PathLike | Suite,
    *,
    out: PathLike | None = None,
    candidate: PathLike | Callable[..., Any] | None = None,
    baseline: PathLike | Callable[..., Any] | None = None,
    profile: str | None = None,
    allow_uncertified: bool = False,
    judge_all: bool = False,
    retest: bool | int = False,
    max_cost: float | None = None,
    ray: str | None = None,
    commit: str | None = None,
    build: str | None = None,
    store: PathLike | Store | None = None,
    limit: int | None = None,
    only: Sequence[str] = (),
    where: Mapping[str, Any] | None = None,
    failed: bool = False,
    spend_holdout: bool = True,
    progress: Progress = no_progress,
    amend: Callable[[RunRecord], None] | None = None,
) -> Run:
    """Run a suite and write its folder. Raises InputError for a mistake in it, and AssayError if a provider breaks.

    `candidate` and `baseline` replace the suite's own, each with a file, a run's folder or a function.
    `limit`, `only`, `where` and `failed` choose some of the cases. Such a run is at best REVIEW.

    Example:
        run = assay.run("assay.yaml", out="report")
        print(run.verdict, run.report.conclusion)
    """
    loaded = suite_from(suite).with_profile(profile)
    loaded = _with_side(_with_side(loaded, "candidate", candidate), "baseline", baseline)
    folder = _path(out) or loaded.folder / DEFAULT_OUT
    selection = Selection(limit, only, where or {}, failed)
    with using_language(chosen_language() or loaded.spec.language), ExitStack() as stack:
        failing = failed_last_time(folder) if failed else None
        if selection:
            folder = partial_folder(folder) if out else folder / PARTIAL
        if not loaded.only_computes:
            stack.enter_context(allowing_second_core(False))
        reads = stack.enter_context(recording())
        clear_folder(folder, loaded.row_files)
        work = stack.enter_context(workspace(folder))
        opened = stack.enter_context(open_store(store, loaded.default_store, lazy=True))
        opened.create()
        cluster = stack.enter_context(connect(ray, loaded))
        dataset = _check_before_spending(loaded)
        if selection:
            loaded, dataset = select(loaded, dataset, selection, failing)
            # The store keeps no partial run, so it cannot show that an earlier retest finished.
            retest = queries.calls.last_retest(opened) + 1 if retest is True else retest
        caller = _open_caller(loaded, opened, retest, max_cost, cluster)
        commit = commit or current_commit(loaded.folder)
        caller.unfinished = stack.enter_context(Unfinished(opened, loaded, caller.retest, commit, build))

        record = _gather(loaded, dataset, caller, progress, commit, build, spend_holdout and not selection)
        change = attempt_key(loaded, record.manifest)
        with _counted(loaded, record, caller, change) as chores:
            _score(loaded, dataset, record, caller, judge_all, allow_uncertified, progress, cluster, chores)

        share_labels(record, opened)
        heed_acceptances(record, opened)
        bind_reads(record, loaded, reads, folder)
        if amend:
            amend(record)
        return publish(record, work, folder, opened, caller.retest, change)


def run_in_memory(
    suite: Suite,
    *,
    allow_uncertified: bool = False,
    judge_all: bool = False,
    retest: bool | int = False,
    max_cost: float | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
) -> Run:
    """Run a suite without writing a folder. The store is created only to keep a reply that can be used again."""
    with (
        using_language(chosen_language() or suite.spec.language),
        open_store(store, suite.default_store, lazy=True) as opened,
    ):
        dataset = _check_before_spending(suite)
        # The store has no run to show that an earlier retest finished, so each one takes a new number.
        caller = _open_caller(
            suite, opened, queries.calls.last_retest(opened) + 1 if retest is True else retest, max_cost
        )
        record = _gather(suite, dataset, caller, progress)
        _score(suite, dataset, record, caller, judge_all, allow_uncertified, progress)
        return conclude_run(record)


def _with_side(suite: Suite, side: Side, given: PathLike | Callable[..., Any] | None) -> Suite:
    return with_function(suite, side, given) if callable(given) else suite.with_predictions(side, _path(given))


def _path(given: PathLike | None) -> Path | None:
    if not isinstance(given, str | os.PathLike | None):
        problem = t(
            "assay.run takes paths, not {kind}, though a candidate or a baseline may be a function. "
            "Give rows to assay.evaluate.",
            kind=type(given).__name__,
        )
        raise InputError(problem)
    return None if given is None else Path(given)


def _check_before_spending(suite: Suite) -> Dataset:
    """Read the cases. A bad case or a missing key stops the run before its first call."""
    dataset = load_dataset(suite, _LOADING_AHEAD)
    prepare_judges(suite)
    return dataset


def _open_caller(
    suite: Suite, store: Store, retest: bool | int, max_cost: float | None, cluster: Cluster | None = None
) -> Caller:
    budget = None if max_cost is None else Budget(max_cost, paid_models(suite))
    # The service numbers retests itself, so that the retests of one change never reach another.
    number = queries.runs.next_retest(store) if retest is True else None if retest is False else retest
    return Caller(store, number, budget, cluster)


def _gather(
    suite: Suite,
    dataset: Dataset,
    caller: Caller,
    progress: Progress,
    commit: str | None = None,
    build: str | None = None,
    spend_holdout: bool = True,
) -> RunRecord:
    """Read or ask for the predictions, and return the run's record, which has no results yet."""
    notices = [
        *suite.notices,
        *dataset.notices,
        *open_holdouts(suite, dataset.table, caller.store, spend_holdout),
        *family_notices(suite),
    ]
    notices += [*repeat_notices(dataset.index), *unchecked_notices(suite, dataset.applies)]
    inputs = gather_predictions(suite, dataset, caller, notices, progress)
    notices += caller.unfinished.notices() if caller.unfinished else ()
    typed = {name: metric.entry for name, metric in suite.metrics.items() if metric.entry}
    return RunRecord(
        suite.name,
        suite.policy,
        inputs,
        dataset.index,
        {},
        manifest_of(suite, inputs, commit, build),
        notices=notices,
        suite=msgspec.to_builtins(msgspec.structs.replace(suite.spec, metrics=suite.spec.metrics | typed)),
        rubrics={name: msgspec.to_builtins(judge.rubric) for name, judge in suite.used_judges.items()},
        calls=caller.calls,
        suite_file=suite.document.path,
    )


@contextmanager
def _counted(suite: Suite, record: RunRecord, caller: Caller, change: str) -> Iterator[Chores]:
    """Count the scoring in the block as an attempt, even if it fails, and give the chores that a spare moment can do.

    The count comes first, so that a killed run cannot hide. It may wait for checks that always give the same results,
    and in a new store until the first reply has come.
    """

    @cache
    def count() -> None:
        record.attempts = queries.runs.count_attempt(caller.store, change, caller.retest)

    caller.before_saving = count
    if not (suite.only_computes or (suite.used_judges and not caller.store.exists)):
        count()
    chores: Chores = [count, *_LOADING_AHEAD, partial(book_for, record, caller.store)]
    try:
        with meanwhile(*chores) if suite.used_judges else nullcontext():
            yield chores
    finally:
        count()


def _score(
    suite: Suite,
    dataset: Dataset,
    record: RunRecord,
    caller: Caller,
    judge_all: bool,
    allow_uncertified: bool,
    progress: Progress,
    cluster: Cluster | None = None,
    chores: Chores = (),
) -> None:
    """Fill in the record's results, its judges' qualifications, and what people have ruled on these answers."""

    def weigh_results() -> None:
        qualify(record, suite, allow_uncertified)
        apply_book(record, book_for(record, caller.store if caller.store.exists else None))

    early = not judge_all and stops_early(suite, record.index)
    looks = looks_until_settled(record, weigh_results) if early else [None]
    score(
        suite,
        record.inputs,
        caller,
        columns=record.columns,
        dataset=dataset,
        looks=looks,
        cluster=cluster,
        progress=progress,
        chores=chores,
    )
    weigh_results()
    record.notices += retest_notices(caller.from_earlier_retests)
    for name, judge in suite.used_judges.items():
        if any(provider.refused_temperature for provider in judge.providers):
            message = phrase("The model of the judge '{judge}' takes no temperature, so none was sent.", judge=name)
            record.notices.append(Notice.of("refused_temperature", message))
