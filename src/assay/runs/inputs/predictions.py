"""Each side's predictions, joined to the cases by id."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from dataclasses import replace
from typing import Any

from msgspec import structs

from assay.files.inputs import Inputs
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.spool import Spool, Unsorted
from assay.files.tables import column_key
from assay.providers.local import RecordedProvider
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.records.results import Side
from assay.records.rows import Prediction
from assay.records.text import fold, shorten
from assay.records.text.figures import listing
from assay.runs.inputs.dataset import Dataset
from assay.runs.inputs.generation import Generation, input_digest
from assay.runs.inputs.leaked_keys import spool_without_keys
from assay.runs.inputs.repeats import numbered
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, no_progress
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
    with _prints_aside(suite):
        live = {side: live_generation(suite, side, dataset) for side, target in suite.targets.items() if target.live}
    spools = {side: saved_predictions(suite, side, dataset, notices) for side in suite.targets if side not in live}
    for side, generation in live.items():
        concurrency = suite.targets[side].concurrency or suite.spec.concurrency
        with _prints_aside(suite):
            spools[side] = generation.predictions(side, caller, concurrency, progress)
    _limit_recorded_replies(suite, dataset, spools)
    spools = {side: spool_without_keys(spool) for side, spool in spools.items()}
    return Inputs(dataset.cases, spools["candidate"], spools.get("baseline"), dataset.evidence)


def _limit_recorded_replies(suite: Suite, dataset: Dataset, spools: dict[Side, Spool[Prediction]]) -> None:
    """A recorded reply that does not quote its answer holds only for the saved predictions that the suite names."""
    providers = [provider for judge in suite.used_judges.values() for provider in judge.providers]
    if by_id := [one for one in providers if isinstance(one, RecordedProvider) and one.joins_by_id]:
        others = {side: _not_the_suites_own(suite, side, dataset, spool) for side, spool in spools.items()}
        for provider in by_id:
            provider.other_answers = others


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
    """What a target function prints must not end up in a report on standard output."""
    return redirect_stdout(sys.stderr) if any(target.python for target in suite.targets.values()) else nullcontext()


def live_generation(suite: Suite, side: Side, dataset: Dataset) -> Generation:
    """Open one side's live target, and check that every case can be sent to it."""
    with located(suite.document, (side,)):
        target = suite.live.get(side) or open_target(suite.targets[side], suite.folder)
        return Generation(
            target, dataset, suite.targets[side].price, needs_contexts=suite.spec.mode == "generator_only"
        )


def saved_predictions(
    suite: Suite, side: Side, dataset: Dataset, notices: list[Notice], *old: object
) -> Spool[Prediction]:
    """Read one side's saved predictions, in the order of the cases."""
    notices = [] if old else notices
    table, repeats = _table_of(suite, side, dataset.table), suite.spec.repeats
    questions: dict[str, set[str]] = {}

    def keeping_question(input: str = "", **fields: Any) -> Prediction:
        if input:
            questions.setdefault(fields["id"], set()).add(input)
        return Prediction(**fields)

    shares_rows = (table.path, table.sheet) == (dataset.table.path, dataset.table.sheet)
    reader = RowReader(
        PREDICTION if shares_rows else replace(PREDICTION, build=keeping_question, keeps_input=True), table
    )
    arrived = Unsorted(Prediction, numbered(reader, repeats) if repeats > 1 else reader, table.path)
    ids = list(dataset.index.ids)
    strays = sorted(arrived.arrival.keys() - set(ids))
    if strays and len(strays) == len(arrived.arrival):
        problem = t(
            "No id here is in the data set. This file has {theirs}; the data set has {ours}.",
            theirs=listing(strays, 3),
            ours=listing(ids, 3),
        )
        raise InputError(problem, table.path)
    if arrived.arrival:
        _check_answers(suite, reader)
    if strays and not suite.tier.where:
        message = phrase(
            "{file} has predictions for ids that are not in the data set: {ids}.",
            file=table.path.name,
            ids=listing(strays),
        )
        notices.append(Notice.of("unmatched_predictions", message))
    lends = repeats > 1 and not any(case.repeat_of and case.id in arrived.arrival for case in dataset.cases)
    if lends and side == "candidate":
        problem = t("The suite has {count} repeats, and this file has one answer for each id.", count=repeats)
        raise InputError(problem, table.path)
    _check_questions(questions, dataset, reader)
    saved = arrived.arrange(ids)
    if lends or "input_digest" in reader.fields_seen:
        return Spool.of(Prediction, _fit(saved, dataset, lends))
    return saved


def _table_of(suite: Suite, side: Side, cases: Table) -> Table:
    """In the data set's own file, the cases' columns and the other side's answers are no part of a prediction."""
    table = suite.saved_table(suite.targets[side], cases)
    if table.path != cases.path:
        return table
    answers = [column_key(target.column) for target in suite.targets.values() if target.column]
    ignored = frozenset({*CASE.column_keys(), *answers})
    return replace(table, ignored=ignored, holds_answers=cases.holds_answers)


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
    wraps = "prompt" in reader.columns_seen and not reader.columns_seen & {"input", "question", "问题"}
    for case in dataset.cases if questions else ():
        for named in questions.get(case.id, ()) if case.input else ():
            if named != case.input and not (
                fold(case.input) in fold(named) if wraps else fold(case.input) == fold(named)
            ):
                problem = t(
                    "'{id}' answers '{theirs}', but that case asks '{ours}'. "
                    "Correct the ids, or make the predictions again.",
                    id=case.id,
                    theirs=shorten(named),
                    ours=shorten(case.input),
                )
                line = next((line for line, row in reader if row.id == case.id), None)
                raise InputError(problem, reader.table.path, line)


def _fit(saved: Spool[Prediction], dataset: Dataset, lends: bool) -> Iterator[Prediction]:
    for case, prediction in zip(dataset.cases, saved, strict=True):
        if lends and case.repeat_of:
            prediction = structs.replace(
                saved[dataset.index.position(case.repeat_of)], id=case.id, copy_of=case.repeat_of
            )
        if prediction.input_digest not in (None, input_digest(case)):
            prediction = Prediction(case.id, error=t("the question has changed since this answer was saved"))
        yield prediction
