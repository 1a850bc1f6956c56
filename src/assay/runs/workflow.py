"""`assay run`: cases, predictions, results, verdict, report."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec

from assay.files.inputs import Inputs
from assay.gate.verdict import Decision
from assay.manifest import current_commit, digest
from assay.messages import chosen_language, language, using_language
from assay.pipeline.budget import Budget, paid_models
from assay.pipeline.calls import Caller
from assay.pipeline.cluster import connect
from assay.pipeline.dataset import load_dataset
from assay.pipeline.derived import apply_derived, needs_every_judgment
from assay.pipeline.modes import check_mode_of_cases, check_mode_of_predictions
from assay.pipeline.predictions import gather_predictions
from assay.pipeline.scoring import Scoring
from assay.pipeline.stopping import judge_until_settled, stops_early
from assay.pipeline.workers import Progress, meanwhile, no_progress, run_async
from assay.records.report import Manifest
from assay.report.documents import compile_documents
from assay.runs.folder import DEFAULT_OUT, Run, clear_folder, publish, workspace
from assay.runs.holdout import open_holdouts
from assay.runs.notices import family_notices
from assay.runs.qualification import certificate_digests, current_round, judge_digest, qualify
from assay.runs.record import RunRecord
from assay.runs.sources import PathLike, suite_from
from assay.store import Store, open_store
from assay.store.runs import count_attempt, next_retest
from assay.suite import Suite
from assay.version import VERSION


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
    with using_language(chosen_language() or loaded.spec.language or language()):
        clear_folder(folder, loaded.row_files)
        with (
            workspace(folder) as work,
            open_store(store, loaded.default_store) as opened,
            connect(ray, loaded) as cluster,
        ):
            dataset = load_dataset(loaded, work)
            check_mode_of_cases(loaded, dataset.cases)
            for judge in loaded.used_judges.values():
                for provider in judge.providers:
                    provider.prepare()
            budget = None if max_cost is None else Budget(max_cost, paid_models(loaded))
            caller = Caller(opened, next_retest(opened) if retest is True else int(retest), budget, cluster)
            notices = list(loaded.notices)
            notices += open_holdouts(loaded, dataset.table)
            inputs = gather_predictions(loaded, dataset, work, caller, notices, progress)
            check_mode_of_predictions(loaded, inputs)
            notices += family_notices(loaded, {side: target.generator for side, target in loaded.targets.items()})
            scoring = Scoring(loaded.metrics, inputs, dataset.applies, progress)
            manifest = _manifest(loaded, inputs, commit or current_commit(loaded.folder, _gate_files(loaded)), build)
            attempt_key = _attempt_key(loaded, manifest)
            record = RunRecord(
                loaded.name,
                loaded.policy,
                inputs,
                dataset.index,
                scoring.columns,
                manifest,
                attempts=count_attempt(opened, attempt_key, caller.retest),
                notices=notices,
                suite=_as_run(loaded),
                rubrics={name: msgspec.to_builtins(judge.rubric) for name, judge in loaded.used_judges.items()},
                calls=caller.calls,
            )
            scoring.apply_rules(cluster)
            if loaded.used_judges:
                everything = judge_all or loaded.tier.judge_all or needs_every_judgment(loaded)
                run_async(_judge(loaded, record, scoring, caller, everything, allow_uncertified))
            apply_derived(loaded, scoring)
            if amend:
                amend(record)
            return publish(record, work, folder, opened, caller.retest, attempt_key)


async def _judge(
    suite: Suite, record: RunRecord, scoring: Scoring, caller: Caller, everything: bool, allow_uncertified: bool
) -> None:
    meanwhile(partial(import_module, "scipy.special"), compile_documents, partial(import_module, "rich.table"))
    scoring.rounds = {name: current_round(suite, name) for name in suite.used_judges}

    def decide_at(look: int) -> Decision:
        record.look = look
        qualify(record, suite, allow_uncertified)
        return record.decide()

    try:
        if everything or not stops_early(record.policy, record.index):
            await scoring.judge(caller, suite.spec.concurrency)
        else:
            record.look = await judge_until_settled(
                scoring, caller, suite.spec.concurrency, record.policy, record.index, decide_at
            )
    finally:
        await scoring.close()
    qualify(record, suite, allow_uncertified)


def _attempt_key(suite: Suite, manifest: Manifest) -> str:
    """A live target answers differently each time, so it is known by its description, or no rerun would count."""
    live = {side: digest(target) for side, target in suite.targets.items() if target.live}
    return digest(msgspec.structs.replace(manifest, **live))


def _as_run(suite: Suite) -> dict[str, Any]:
    typed = {name: metric.entry for name, metric in suite.metrics.items() if metric.entry}
    described: dict[str, Any] = msgspec.to_builtins(
        msgspec.structs.replace(suite.spec, metrics=suite.spec.metrics | typed)
    )
    return described


def _path(given: PathLike | None) -> Path | None:
    return None if given is None else Path(given)


def _gate_files(suite: Suite) -> list[Path]:
    return [path.resolve() for path in (suite.document.path, suite.folder / "certificates", *suite.case_files)]


def _manifest(suite: Suite, inputs: Inputs, commit: str | None, build: str | None) -> Manifest:
    judges = suite.used_judges
    return Manifest(
        assay_version=VERSION,
        commit=commit,
        build=build,
        profile=suite.profile,
        dataset=inputs.cases.digest,
        candidate=inputs.candidate.digest,
        baseline=None if inputs.baseline is None else inputs.baseline.digest,
        evidence=digest(inputs.evidence) if inputs.evidence else None,
        policy=digest(suite.policy),
        checks={name: metric.digest for name, metric in suite.metrics.items()},
        rubrics={name: digest(judge.rubric) for name, judge in judges.items()},
        judges={name: judge_digest(judge) for name, judge in judges.items()},
        certificates=certificate_digests(suite),
    )
