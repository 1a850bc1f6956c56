"""`assay run`: cases, predictions, results, verdict, report."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path

import msgspec

from assay.files.user_code.reads import recording
from assay.gate.verdict import Decision
from assay.records.messages import chosen_language, using_language
from assay.records.report import Manifest
from assay.report.documents import compile_documents
from assay.runs.binding import attempt_key, bind_reads, manifest_of
from assay.runs.book.keeping import consult_book
from assay.runs.folder import DEFAULT_OUT, Run, clear_folder, publish, workspace
from assay.runs.holdout import open_holdouts
from assay.runs.inputs.dataset import Dataset, load_dataset
from assay.runs.inputs.leaked_keys import spool_without_keys
from assay.runs.inputs.modes import check_mode_of_cases, check_mode_of_predictions
from assay.runs.inputs.predictions import gather_predictions
from assay.runs.inputs.resuming import Unfinished
from assay.runs.notices import family_notices, repeat_notices, retest_notices
from assay.runs.qualification import current_rounds, qualify
from assay.runs.record import RunRecord
from assay.runs.scoring.budget import Budget, paid_models
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.cluster import connect
from assay.runs.scoring.derived import apply_derived
from assay.runs.scoring.score import Scoring
from assay.runs.scoring.stopping import judge_until_settled, stops_early
from assay.runs.scoring.workers import Progress, meanwhile, no_progress, run_async
from assay.store import Store, open_store
from assay.store.runs import count_attempt, next_retest
from assay.suite import Suite
from assay.suite.sources import PathLike, suite_from


def run(
    suite: PathLike | Suite,
    *,
    out: PathLike | None = None,
    candidate: PathLike | None = None,
    baseline: PathLike | None = None,
    profile: str | None = None,
    allow_uncertified: bool = False,
    judge_all: bool = False,
    retest: bool | int = False,
    max_cost: float | None = None,
    ray: str | None = None,
    commit: str | None = None,
    build: str | None = None,
    store: PathLike | Store | None = None,
    progress: Progress = no_progress,
    amend: Callable[[RunRecord], None] | None = None,
) -> Run:
    """Run a suite and write its folder. Raises InputError for a mistake in it, and AssayError if a provider breaks."""
    loaded = suite_from(suite).with_profile(profile)
    loaded = loaded.with_predictions("candidate", _path(candidate)).with_predictions("baseline", _path(baseline))
    folder = _path(out) or loaded.folder / DEFAULT_OUT
    with using_language(chosen_language() or loaded.spec.language), ExitStack() as stack:
        reads = stack.enter_context(recording())
        clear_folder(folder, loaded.row_files)
        work = stack.enter_context(workspace(folder))
        opened = stack.enter_context(open_store(store, loaded.default_store))
        cluster = stack.enter_context(connect(ray, loaded))
        dataset = _check_before_spending(loaded, work)
        budget = None if max_cost is None else Budget(max_cost, paid_models(loaded))
        caller = Caller(opened, _retest_number(opened, retest), budget, cluster)
        caller.unfinished = stack.enter_context(Unfinished(opened, loaded, caller.retest, commit, build))

        notices = [*loaded.notices, *dataset.notices, *open_holdouts(loaded, dataset.table), *family_notices(loaded)]
        notices += repeat_notices(dataset.index)
        inputs = gather_predictions(loaded, dataset, work, caller, notices, progress)
        inputs.candidate = spool_without_keys(inputs.candidate)
        if inputs.baseline is not None:
            inputs.baseline = spool_without_keys(inputs.baseline)
        check_mode_of_predictions(loaded, inputs)
        notices += caller.unfinished.notices()

        scoring = Scoring(loaded.metrics, inputs, dataset.applies, progress)
        manifest = manifest_of(loaded, inputs, commit, build)
        change = attempt_key(loaded, manifest)
        record = _open_record(loaded, dataset, scoring, manifest)
        record.attempts = count_attempt(opened, change, caller.retest)
        record.notices = notices
        record.calls = caller.calls
        scoring.apply_rules(cluster)
        if loaded.used_judges:
            run_async(_judge(loaded, record, scoring, caller, judge_all, allow_uncertified))
        apply_derived(loaded, scoring)
        consult_book(record, opened)
        record.notices += retest_notices(caller.from_earlier_retests)

        bind_reads(record, loaded, reads, folder)
        if amend:
            amend(record)
        return publish(record, work, folder, opened, caller.retest, change)


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def _retest_number(store: Store, retest: bool | int) -> int | None:
    """The service numbers retests itself, so that one change's never reach another."""
    if isinstance(retest, bool):
        return next_retest(store) if retest else None
    return retest


def _check_before_spending(suite: Suite, work: Path) -> Dataset:
    """A bad case or a missing key stops the run before its first call."""
    dataset = load_dataset(suite, work)
    check_mode_of_cases(suite, dataset.cases)
    for judge in suite.used_judges.values():
        for provider in judge.providers:
            provider.prepare()
    return dataset


def _open_record(suite: Suite, dataset: Dataset, scoring: Scoring, manifest: Manifest) -> RunRecord:
    """Its columns are the scoring's own, and fill as that goes on."""
    typed = {name: metric.entry for name, metric in suite.metrics.items() if metric.entry}
    return RunRecord(
        suite.name,
        suite.policy,
        scoring.inputs,
        dataset.index,
        scoring.columns,
        manifest,
        suite=msgspec.to_builtins(msgspec.structs.replace(suite.spec, metrics=suite.spec.metrics | typed)),
        rubrics={name: msgspec.to_builtins(judge.rubric) for name, judge in suite.used_judges.items()},
        suite_file=suite.document.path,
    )


async def _judge(
    suite: Suite, record: RunRecord, scoring: Scoring, caller: Caller, judge_all: bool, allow_uncertified: bool
) -> None:
    meanwhile(partial(import_module, "scipy.special"), compile_documents, partial(import_module, "rich.table"))
    scoring.rounds = current_rounds(suite)

    def decide_at(look: int) -> Decision:
        record.look = look
        qualify(record, suite, allow_uncertified)
        consult_book(record, caller.store)
        return record.decide()

    try:
        if judge_all or not stops_early(suite, record.index):
            await scoring.judge(caller, suite.spec.concurrency)
        else:
            record.look = await judge_until_settled(
                scoring, caller, suite.spec.concurrency, record.policy, record.index, decide_at
            )
    finally:
        await scoring.close()
    qualify(record, suite, allow_uncertified)
