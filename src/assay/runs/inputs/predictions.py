"""Each side's predictions, joined to the cases by id."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from assay.checks.rules import retrieval
from assay.files import cells
from assay.files.column_names import BORROWED_NAMES
from assay.files.inputs import Inputs
from assay.files.shapes import PREDICTION, RowReader
from assay.files.spool import Spool, Unsorted
from assay.files.tables import column_key
from assay.providers.local import RecordedProvider
from assay.records.conversations import SIMULATED, broken_by_simulator, conversation_in
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.masking import known_secrets
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.records.results import Side
from assay.records.rows import Case, Passage, Prediction
from assay.records.text import fold, shorten
from assay.records.text.figures import listing
from assay.runs.inputs.dataset import Dataset, numbered
from assay.runs.inputs.generation import Generation, input_digest, opening_history, without_keys
from assay.runs.inputs.shared_rows import table_of
from assay.runs.inputs.simulation import Simulation
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
from assay.store import Store
from assay.store.calls import add_replies, find_replies
from assay.suite import Suite
from assay.suite.loading import located
from assay.targets import TargetSpec, open_target
from assay.targets.signals import held_to_signals
from assay.targets.simulated_user import brief_of

_USER_SPEAKS = lazy_pattern(r"^ *(?:user|human|question|q|用户|问题|问) *[:：]", re.I | re.M)
_MODEL_SPEAKS = lazy_pattern(r"^ *(?:assistant|ai|answer|a|助手|回答|答) *[:：]", re.I | re.M)


def gather_predictions(
    suite: Suite,
    dataset: Dataset,
    caller: Caller,
    notices: list[Notice],
    progress: Progress = no_progress,
) -> Inputs:
    """Read or ask for each side's predictions. Both sides are read or checked before either is asked anything."""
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
    first = find_replies(store, list(now), None)
    if new := [(key, answer) for key, (_, answer) in now.items() if key not in first]:
        add_replies(store, new, 0)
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


def saved_predictions(suite: Suite, side: Side, dataset: Dataset, notices: list[Notice]) -> Spool[Prediction]:
    """Return one side's saved predictions, in the order of the cases."""
    read = dataset.answers.get(side)
    if read and read.target == suite.targets[side]:
        read.reader.check_named_columns()
        _check_answers(suite, read.reader)
        return _fitted(read.predictions, read.reader, dataset)
    return _joined_by_id(suite, side, dataset, notices)


def _joined_by_id(suite: Suite, side: Side, dataset: Dataset, notices: list[Notice]) -> Spool[Prediction]:
    table, repeats = table_of(suite, side, dataset.table), suite.spec.repeats
    questions: dict[str, set[str]] = {}
    shares_rows = (table.path, table.sheet) == (dataset.table.path, dataset.table.sheet)
    elsewhere: tuple[str, ...] = (column_key(dataset.table.columns.get("input", "")), *BORROWED_NAMES["input"])
    if "input" in PREDICTION.by_field(table.columns):
        elsewhere = ()

    def build(input: str = "", **fields: Any) -> Prediction:
        prediction = Prediction(**fields)
        if prediction.extra and not (input or shares_rows):
            input = next((cells.text(prediction.extra[key]) for key in elsewhere if prediction.extra.get(key)), "")
        if input and not shares_rows:
            questions.setdefault(prediction.id, set()).add(input)
        return held_to_signals(prediction)

    reader = RowReader(replace(PREDICTION, build=build, keeps_input=True), table)
    arrived = Unsorted(Prediction, numbered(reader, repeats) if repeats > 1 else reader, table.path)
    ids = dataset.index.ids
    lends = repeats > 1 and not any(case.repeat_of and case.id in arrived for case in dataset.cases)
    saved, strays = arrived.arrange(ids)
    if strays and len(strays) == len(arrived) and not dataset.partial:
        problem = t(
            "No id here is in the data set. This file has {theirs}; the data set has {ours}.",
            theirs=listing(strays, 3),
            ours=listing(ids, 3),
        )
        raise InputError(problem, table.path)
    if arrived:
        _check_answers(suite, reader)
    if strays and not (suite.tier.where or dataset.partial):
        message = phrase(
            "{file} has predictions for ids that are not in the data set: {ids}.",
            file=table.path.name,
            ids=listing(strays),
        )
        notices.append(Notice.of("unmatched_predictions", message))
    if lends and side == "candidate":
        problem = t("The suite has {count} repeats, and this file has one answer for each id.", count=repeats)
        raise InputError(problem, table.path)
    _check_questions(questions, dataset, reader)
    return _fitted(saved, reader, dataset, lends)


def _fitted(
    saved: Spool[Prediction], reader: RowReader[Prediction], dataset: Dataset, lends: bool = False
) -> Spool[Prediction]:
    if lends or dataset.has_chats or "input_digest" in reader.fields_seen:
        return Spool.of(Prediction, _fit(saved, dataset, lends))
    return saved


def _check_answers(suite: Suite, reader: RowReader[Prediction]) -> None:
    needed = any(metric.check is None or metric.check.needs_answer for metric in suite.metrics.values())
    if needed and not reader.fields_seen & {"answer", "error"}:
        problem = t(
            "No row has an 'answer'. The columns are: {columns}. Name the right one under 'columns'.",
            columns=", ".join(sorted(reader.columns_seen)),
        )
        raise InputError(problem, reader.table.path)


def _check_questions(questions: dict[str, set[str]], dataset: Dataset, reader: RowReader[Prediction]) -> None:
    """Refuse a row that names another question than its case has, as after the cases were renumbered."""
    # A column named `prompt` often holds the whole prompt, with the question inside it.
    wraps = "prompt" in reader.columns_seen and reader.columns_seen & {*PREDICTION.spellings("input")} == {"prompt"}
    for case in dataset.cases if questions else ():
        for named in questions.get(case.id, ()) if case.input else ():
            if named != case.input and not _asks(named, case.input, wraps):
                problem = t(
                    "'{id}' answers '{theirs}', but that case asks '{ours}'. "
                    "Correct the ids, or make the predictions again.",
                    id=case.id,
                    theirs=shorten(named),
                    ours=shorten(case.input),
                )
                if "input" not in reader.fields_seen:
                    problem += " " + t("If that column is not the question, write input: \"\" under 'columns'.")
                line = next((line for line, row in reader if row.id == case.id), None)
                raise InputError(problem, reader.table.path, line)


def _asks(named: str, question: str, wraps: bool) -> bool:
    """Tell whether a row's question is the case's: as written, or as the last user turn of a chat or a prompt."""
    if wraps and fold(question) in fold(named):
        return True
    forms = [named]
    with suppress(ValueError):
        forms += [turn.content for turn in cells.messages(named) if turn.role == "user"][-1:]
    *before, last_turn = _USER_SPEAKS.split(forms[-1])
    forms += [_MODEL_SPEAKS.split(last_turn)[0]] if before else []
    return fold(question).rstrip(" ?.!。") in {fold(form).rstrip(" ?.!。") for form in forms}


def _fit(saved: Spool[Prediction], dataset: Dataset, lends: bool) -> Iterator[Prediction]:
    """Copy a baseline's one answer to each repeat if it `lends`, and void answers to questions that have changed."""
    for case, prediction in zip(dataset.cases, saved, strict=True):
        if lends and case.repeat_of:
            prediction = structs.replace(
                saved[dataset.index.position(case.repeat_of)], id=case.id, copy_of=case.repeat_of
            )
        if dataset.has_chats and not prediction.earlier_turns:
            prediction = structs.replace(prediction, earlier_turns=opening_history(case))
        played = conversation_in(prediction)
        other_brief = played and played.brief != digest(brief_of(case))
        if other_brief or not _answers(prediction, case):
            prediction = Prediction(case.id, error=t("the question has changed since this answer was saved"))
        yield prediction


def _answers(prediction: Prediction, case: Case) -> bool:
    """Tell whether a saved answer is to this question. In 0.2.0, a question under a borrowed name was not recorded."""
    if prediction.input_digest in (None, input_digest(case)):
        return True
    borrowed = any(case.extra.get(key) == case.input for key in BORROWED_NAMES["input"])
    return borrowed and prediction.input_digest == input_digest(Case(case.id))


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
