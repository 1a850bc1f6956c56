"""Reading a side's saved predictions, and joining them to the cases."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec import structs

from assay.files import cells
from assay.files.column_names import BORROWED_NAMES
from assay.files.shapes import PREDICTION, RowReader
from assay.files.spool import Spool, Unsorted, chunks
from assay.files.tables import column_key
from assay.records.conversations import conversation_in
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.report import Notice
from assay.records.results import Side
from assay.records.rows import Case, Prediction
from assay.records.text import fold, shorten
from assay.records.text.figures import listing
from assay.runs.inputs.dataset import Dataset, numbered, pointing_to_import
from assay.runs.inputs.generation import input_digest, opening_history
from assay.runs.inputs.shared_rows import blank_answers, table_of
from assay.suite import Suite
from assay.targets.signals import held_to_signals
from assay.targets.simulated_user import brief_of

_USER_SPEAKS = lazy_pattern(r"^ *(?:user|human|question|q|用户|问题|问) *[:：]", re.I | re.M)
_MODEL_SPEAKS = lazy_pattern(r"^ *(?:assistant|ai|answer|a|助手|回答|答) *[:：]", re.I | re.M)


def saved_predictions(suite: Suite, side: Side, dataset: Dataset, notices: list[Notice]) -> Spool[Prediction]:
    """Return one side's saved predictions, in the order of the cases."""
    read = dataset.answers.get(side)
    if read and read.target == suite.targets[side]:
        read.reader.check_named_columns()
        notices += _check_answers(suite, side, read.reader, read.blank, dataset)
        return _fitted(read.predictions, read.reader, dataset)
    return _joined_by_id(suite, side, dataset, notices)


def _joined_by_id(suite: Suite, side: Side, dataset: Dataset, notices: list[Notice]) -> Spool[Prediction]:
    table, repeats = table_of(suite, side, dataset.table), suite.spec.repeats
    questions: dict[str, set[str]] = {}
    blank: list[tuple[int, str]] = []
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
        return held_to_signals(prediction) if prediction.extra else prediction

    def noting_blanks() -> Iterator[tuple[int, Prediction]]:
        for chunk in chunks(numbered(reader, repeats) if repeats > 1 else reader):
            blank.extend(blank_answers(chunk))
            yield from chunk

    reader = RowReader(replace(PREDICTION, build=build, keeps_input=True), table)
    with pointing_to_import(table):
        arrived = Unsorted(Prediction, noting_blanks(), table.path)
    ids = dataset.index.ids
    lends = repeats > 1 and not any(case.repeat_of and case.id in arrived for case in dataset.cases)
    saved, strays = arrived.arrange(ids)
    if strays and len(strays) == len(arrived) and not dataset.partial:
        problem = t(
            "No id here is in the data set. This file has {theirs}; the data set has {ours}.",
            theirs=listing(strays, 3),
            ours=listing(ids, 3),
        )
        with pointing_to_import(table):
            raise InputError(problem, table.path)
    if arrived:
        notices += _check_answers(suite, side, reader, blank, dataset)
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


def _check_answers(
    suite: Suite, side: Side, reader: RowReader[Prediction], blank: list[tuple[int, str]], dataset: Dataset
) -> Iterator[Notice]:
    """Refuse a file with no answers, and name the rows that have none, if any metric reads the answer."""
    if not any(metric.check is None or metric.check.needs_answer for metric in suite.metrics.values()):
        return
    if not reader.fields_seen & {"answer", "error"}:
        problem = t(
            "No row has an 'answer'. The columns are: {columns}. Name the right one under 'columns'.",
            columns=", ".join(sorted(reader.columns_seen)),
        )
        with pointing_to_import(reader.table):
            raise InputError(problem, reader.table.path)
    ids = set(dataset.index.ids if blank else ())
    if lines := [str(line) for line, case in blank if case in ids]:
        where = {"file": reader.table.path.name, "rows": listing(lines)}
        if side == "candidate":
            message = phrase(
                "The candidate's answer is blank, or an error such as #N/A, in {file}, row {rows}.", **where
            )
        else:
            message = phrase(
                "The baseline's answer is blank, or an error such as #N/A, in {file}, row {rows}.", **where
            )
        yield Notice.of("blank_answers", message)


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
