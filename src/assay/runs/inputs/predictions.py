"""Gathering each side's predictions, saved or live, and holding them to the suite's mode."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import replace

from assay import store as queries
from assay.checks.rules import retrieval
from assay.files.inputs import Inputs
from assay.files.shapes import PREDICTION
from assay.files.spool import Spool
from assay.files.tables import column_key
from assay.providers.local import RecordedProvider
from assay.records.conversations import SIMULATED, broken_by_simulator, conversation_in
from assay.records.digests import digest
from assay.records.masking import known_secrets
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.records.results import Side
from assay.records.rows import Passage, Prediction
from assay.runs.inputs.dataset import Dataset
from assay.runs.inputs.generation import Generation, without_keys
from assay.runs.inputs.saved import saved_predictions
from assay.runs.inputs.simulation import Simulation
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store
from assay.suite import Suite
from assay.suite.loading import located
from assay.targets import TargetSpec, open_target


def gather_predictions(
    suite: Suite,
    dataset: Dataset,
    caller: Caller,
    notices: list[Notice],
    progress: Progress = no_progress,
) -> Inputs:
    """Read or ask for each side's predictions. Both sides are read or checked before either is asked anything."""
    _check_sides_differ(suite, dataset)
    with _prints_aside(suite):
        live = {side: live_generation(suite, side, dataset) for side, target in suite.targets.items() if target.live}
    spools = {side: saved_predictions(suite, side, dataset, notices) for side in suite.targets if side not in live}
    for side, generation in live.items():
        concurrency = suite.targets[side].concurrency or suite.spec.concurrency
        with _prints_aside(suite):
            spools[side] = generation.predictions(side, caller, concurrency, progress)
    _limit_recorded_replies(suite, dataset, spools, caller.store)
    spools = {side: _spool_without_keys(spool) for side, spool in spools.items()}
    inputs = Inputs(dataset.cases, spools["candidate"], spools.get("baseline"), dataset.evidence)
    notices += _simulation_notices(inputs.candidate)
    _check_mode_of_predictions(suite, inputs)
    if not dataset.partial:
        _check_passage_ids(suite, inputs)
    return inputs


def _check_sides_differ(suite: Suite, dataset: Dataset) -> None:
    """Refuse to compare a column of answers with itself, which could never show a regression."""
    tables = [suite.saved_table(target, dataset.table) for target in suite.targets.values() if not target.live]
    columns = [PREDICTION.by_field(table.columns).get("answer", "") for table in tables]
    places = {(one.path.resolve(), one.sheet, column_key(name)) for one, name in zip(tables, columns, strict=True)}
    if len(tables) == 2 and len(places) == 1 and all(columns):
        problem = t(
            "The candidate and the baseline are both the column '{name}' of {file}, so no change could show. "
            "Name the new answers' column under 'candidate', and the approved answers' under 'baseline'.",
            name=columns[0],
            file=tables[0].path.name,
        )
        raise suite.document.error(problem, ("candidate",))


def _simulation_notices(predictions: Spool[Prediction]) -> Iterator[Notice]:
    """Say that results are synthetic. The predictions are decoded only if they may hold a simulated conversation."""
    mark = f'"{SIMULATED}":{{'.encode()
    if any(mark in block for block in predictions.blocks()):
        spoilt = [broken_by_simulator(one) for one in predictions if conversation_in(one)]
        message = phrase(
            "SYNTHETIC: a simulated user played the customer, and real ones may fare otherwise. "
            "Conversations with the candidate: {count}. Unknown through the simulator's fault: {spoilt}.",
            count=len(spoilt),
            spoilt=sum(spoilt),
        )
        yield from [Notice.of("simulated_user", message)] if spoilt else ()


def _limit_recorded_replies(
    suite: Suite, dataset: Dataset, spools: dict[Side, Spool[Prediction]], store: Store
) -> None:
    """Limit recorded replies that do not quote their answer to the saved predictions that the suite names."""
    providers = [provider for judge in suite.used_judges.values() for provider in judge.providers]
    if by_id := [one for one in providers if isinstance(one, RecordedProvider) and one.joins_by_id]:
        others = {side: _not_the_suites_own(suite, side, dataset, spool) for side, spool in spools.items()}
        for provider in by_id:
            provider.other_answers = {
                side: ids | _changed_since_first_use(store, [provider.source(), side], spools[side], ids)
                for side, ids in others.items()
            }


def _changed_since_first_use(store: Store, replies: list[str], used: Spool[Prediction], others: set[str]) -> set[str]:
    """Return the ids whose answer is not the one that these recorded replies first met. The store remembers those."""
    answered = (one for one in used if one.answer is not None and one.id not in others)
    now = {digest([replies, one.id]): (one.id, f'{{"text":"{digest(one.answer)}"}}') for one in answered}
    first = queries.calls.find_replies(store, list(now), None)
    if new := [(key, answer) for key, (_, answer) in now.items() if key not in first]:
        queries.calls.add_replies(store, new, 0)
    return {case for key, (case, answer) in now.items() if key in first and first[key].reply != answer}


def _not_the_suites_own(suite: Suite, side: Side, dataset: Dataset, used: Spool[Prediction]) -> set[str]:
    """Return the ids whose answer is not the one in the file that the suite names for this side."""
    given = suite.spec.candidate if side == "candidate" else suite.spec.baseline
    own = TargetSpec(given) if isinstance(given, str) else given
    file = own.predictions if own and own.predictions not in suite.held else None
    if own is None or own.live or (file and not (suite.folder / file).exists()):
        return set(dataset.index.ids)
    if own == suite.targets[side]:
        return set()
    named = saved_predictions(replace(suite, targets=suite.targets | {side: own}), side, dataset, [])
    return {one.id for one, other in zip(used, named, strict=True) if one.answer != other.answer}


def _prints_aside(suite: Suite) -> AbstractContextManager[object]:
    """Keep what a target function prints out of a report on standard output."""
    return redirect_stdout(sys.stderr) if any(target.python for target in suite.targets.values()) else nullcontext()


def live_generation(suite: Suite, side: Side, dataset: Dataset) -> Generation:
    """Open one side's live target, and check that every case can be sent to it."""
    with located(suite.document, (side,)):
        target = suite.live.get(side) or open_target(suite.targets[side], suite.folder)
        given = (target, dataset, suite.targets[side].price, suite.spec.mode == "generator_only")
        return Simulation(suite.user, *given) if suite.user else Generation(*given)


def _check_passage_ids(suite: Suite, inputs: Inputs) -> None:
    """Refuse a ranking metric whose retrieved ids never meet a relevant one, since they name different things."""
    for name, metric in suite.metrics.items():
        entry = metric.entry or {}
        if entry.get("check") in [check.__name__ for check in retrieval.CHECKS]:
            sides = [inputs.candidate, *([inputs.baseline] if inputs.baseline else [])]
            if problem := retrieval.ids_never_meet(inputs.cases, sides, inputs.evidence, entry.get("by", "id")):
                raise suite.document.error(problem, ("metrics", name))


def _check_mode_of_predictions(suite: Suite, inputs: Inputs) -> None:
    mode = suite.spec.mode
    for batch in inputs.batches() if mode else ():
        for side, predictions in (("candidate", batch.candidate), ("baseline", batch.baseline or ())):
            for case, prediction in zip(batch.cases, predictions, strict=False):
                seen = prediction.retrieved
                if prediction.error or prediction.missing:
                    continue
                if mode == "end_to_end" and seen is None:
                    problem = t(
                        "In end_to_end mode each prediction needs 'retrieved', and '{id}' has none. "
                        "Give an empty list where nothing was retrieved.",
                        id=case.id,
                    )
                    raise suite.document.error(problem, (side,))
                if mode == "generator_only" and seen is not None and not _same(seen, case.contexts):
                    problem = t(
                        "In generator_only mode both sides see the case's 'contexts', but '{id}' saw other passages. "
                        "Fix its context, or use end_to_end.",
                        id=case.id,
                    )
                    raise suite.document.error(problem, (side,))


def _same(seen: Sequence[Passage], fixed: Sequence[Passage]) -> bool:
    """Compare passages in order, by text where both have one and otherwise by id."""
    return len(seen) == len(fixed) and all(
        one.text.split() == other.text.split() if one.text and other.text else one.id == other.id
        for one, other in zip(seen, fixed, strict=True)
    )


def _spool_without_keys(predictions: Spool[Prediction]) -> Spool[Prediction]:
    """Mask the keys in saved predictions. They are decoded only if they may hold one."""
    secrets = known_secrets()
    if any(b',"error":' in block or secrets.occur_in(block) for block in predictions.blocks()):
        return Spool.of(Prediction, map(without_keys, predictions))
    return predictions
