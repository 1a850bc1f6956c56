"""Settled labels as the gold file that `assay calibrate` reads, and the tags for where the judge disagreed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from assay.datasets.strata import pool
from assay.files.writing import write_rows
from assay.judges.certificates.files import judge_file
from assay.judges.context import tool_log
from assay.judges.rubric import Rubric
from assay.labels.records import Item, Label, Tag, Task
from assay.labels.tasks import Outcome, fill_from_book, list_tasks, recorded, task_outcomes
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.store import Store
from assay.store.labelling import tag_rows
from assay.suite import Suite

_OWN_COLUMNS = (
    *("label", "human_labels", "severe", "chosen", "disagreement_tag", "answer", "output", "retrieved"),
    *("earlier_turns", "earlier_turns_a", "earlier_turns_b", "human_reason"),
    *("tool_calls", "tool_calls_a", "tool_calls_b"),
)
_DERIVED_COLUMNS = {"sampling_probability", "chosen", "disagreement_tag"}


def read_tags(store: Store, task: Task) -> dict[int, Tag]:
    """Read each item's newest tag, by position."""
    return {row.position: row.tag for row in tag_rows(store, task.id)}


def gold_rows(store: Store, suite: Suite, judge: str) -> list[dict[str, Any]]:
    """Return every settled label given under the judge's present scale, and the failures confirmed in reviews.

    An answer that several tasks hold appears once, as drawn if any task drew it, with its label as the book has it.
    """
    rows: dict[str, dict[str, Any]] = {}
    samples: list[dict[str, float]] = []
    for task, outcomes in _tasks_for(store, suite, judge):
        if task.left_out:
            continue
        tags, drawn, sample = read_tags(store, task), task.kind == "calibration", {}
        if drawn and any(outcome.consensus.disputed for outcome in outcomes):
            problem = t(
                "Task {id} has disagreements to arbitrate first. Leaving them out would flatter the judge.", id=task.id
            )
            raise InputError(problem)
        for outcome in outcomes:
            if _belongs(task, outcome):
                row = gold_row(outcome, not drawn, tags.get(outcome.position))
                newest = rows.setdefault(row["id"], row)
                # A later task holds copies of corrected labels, and agreement is measured at first sight.
                newest["human_labels"] |= row["human_labels"]
                if drawn:
                    sample[row["id"]] = outcome.item.sampling_probability or 1.0
        samples += [sample] if sample else []
    for id_, probability in pool(samples).items() if len(samples) > 1 else ():
        rows[id_]["sampling_probability"] = probability
    return sorted(rows.values(), key=lambda row: row["id"])


def _tasks_for(store: Store, suite: Suite, judge: str) -> Iterator[tuple[Task, list[Outcome]]]:
    """Yield the tasks that fit a judge, calibrations first, with the corrections that were made in other tasks."""
    asked = suite.judge(judge)
    for task in sorted(list_tasks(store, suite.name), key=lambda task: task.kind != "calibration"):
        fits = {
            metric
            for metric, question in task.questions.items()
            if (question.judge, question.pairwise) == (judge, asked.pairwise)
            and _scale(question.rubric) == _scale(asked.rubric)
        }
        if fits:
            fill_from_book(store, task, suite.folder)
            yield task, [outcome for outcome in task_outcomes(store, task) if outcome.item.metric in fits]


def _scale(rubric: Rubric) -> tuple[str, tuple[str, ...]]:
    """Rules and examples may be sharpened without labelling again. Another criterion is another question."""
    return rubric.criterion, rubric.point_labels


def _belongs(task: Task, outcome: Outcome) -> bool:
    return outcome.consensus.label is not None if task.kind == "calibration" else outcome.failed


def _answer_columns(item: Item) -> dict[str, Any]:
    names = ("answer_a", "answer_b") if len(item.answers) == 2 else ("answer",)
    answers = {name: answer.answer for name, answer in zip(names, item.answers, strict=True)}
    return answers | {
        name.replace("answer", "earlier_turns"): msgspec.to_builtins(list(answer.earlier_turns))
        for name, answer in zip(names, item.answers, strict=True)
        if answer.earlier_turns
    }


def _tool_logs(item: Item, rubric: Rubric) -> list[str]:
    return [text for answer in item.answers if (text := tool_log(rubric, answer).text)]


def gold_id(item: Item, rubric: Rubric) -> str:
    """Return the id of an item's gold row, which is the same in every task that holds the item."""
    # The id rests on the calls as they were shown, since a provider gives each call a new id of its own.
    return f"{item.case.id}:{digest([item.case.input, _answer_columns(item), *_tool_logs(item, rubric)])[-8:]}"


def _reason(label: Label) -> str:
    grounds = label.grounds
    claim = f"“{grounds.claim.text}”" if grounds.claim else ""
    return "; ".join(filter(None, (grounds.rule, claim, grounds.reason.strip())))


def gold_row(outcome: Outcome, chosen: bool, tag: Tag | None = None) -> dict[str, Any]:
    """Return an item and its label as a row of a gold file. A `chosen` row is one that no random draw took."""
    item, consensus = outcome.item, outcome.consensus
    case = msgspec.to_builtins(item.case)
    row = {key: value for key, value in case.pop("extra", {}).items() if key not in _OWN_COLUMNS} | case
    if _tool_logs(item, outcome.question.rubric):
        names = ("tool_calls_a", "tool_calls_b") if outcome.question.pairwise else ("tool_calls",)
        row |= {name: answer.tool_calls for name, answer in zip(names, item.answers, strict=True)}
    severities = {label.grounds.severity for label in consensus.deciding}
    reasons = sorted((label.grounds.severity == "severe", _reason(label)) for label in consensus.deciding)
    row |= _answer_columns(item) | {
        "id": gold_id(item, outcome.question.rubric),
        "group_id": item.case.group,
        "retrieved": msgspec.to_builtins(item.answers[0].retrieved),
        "label": consensus.label,
        "human_labels": dict(consensus.first_labels),
        "human_reason": (reasons and reasons[-1][1]) or None,
        "severe": (outcome.failed and "severe" in severities) or None,
        "generator_a" if outcome.question.pairwise else "generator": item.generator,
        "sampling_probability": None if chosen else item.sampling_probability,
        "chosen": chosen or None,
        "disagreement_tag": tag,
    }
    return {key: value for key, value in row.items() if value is not None}


def export_gold(store: Store, suite: Suite, judge: str, path: Path | None = None) -> tuple[Path, int]:
    """Write the gold file, by default `labels/<judge>.jsonl` beside the suite. Returns it and its number of rows."""
    if not (rows := gold_rows(store, suite, judge)):
        raise InputError(_why_none(store, suite, judge))
    path = path or suite.folder / "labels" / f"{judge_file(suite.folder, judge).stem}.jsonl"
    return path, write_rows(path, rows, can_remake=partial(_came_from, _rows_ever_written(store, suite, judge)))


def _rows_ever_written(store: Store, suite: Suite, judge: str) -> dict[str, list[dict[str, Any]]]:
    """Return each item as a gold row under every label that anyone has given it, by id."""
    found = defaultdict(list)
    for task, outcomes in _tasks_for(store, suite, judge):
        rows = {outcome.position: gold_row(outcome, False) for outcome in outcomes}
        for label in recorded(store, task).labels:
            if label.position in rows:
                said = {
                    "label": label.label,
                    "severe": label.grounds.severity == "severe",
                    "human_reason": _reason(label),
                }
                found[rows[label.position]["id"]].append(rows[label.position] | said)
    return found


def _came_from(written: Mapping[str, list[dict[str, Any]]], old: Mapping[str, Any]) -> bool:
    """A row that somebody added, relabelled or annotated by hand cannot be made again."""

    def same(name: str, row: Mapping[str, Any]) -> bool:
        if name == "severe":
            return bool(row[name]) or str(old[name]).lower() == "false"
        # A table holds lists and numbers as text, so only texts are compared.
        return name in row and (not isinstance(row[name], str) or row[name] == str(old[name]))

    rows = written.get(str(old.get("id")), ())
    return any(all(same(name, row) for name in old.keys() - _DERIVED_COLUMNS) for row in rows)


def _why_none(store: Store, suite: Suite, judge: str) -> str:
    scale = _scale(suite.judge(judge).rubric)
    for task in list_tasks(store, suite.name):
        if any(question.judge == judge and _scale(question.rubric) != scale for question in task.questions.values()):
            return t(
                "Task {id} was labelled under another criterion or other levels than '{judge}' has now. "
                "Draw a new task to certify it. A gold file written before the edit still shows its disagreements.",
                id=task.id,
                judge=judge,
            )
    return t("No label for the judge '{judge}' is settled yet.", judge=judge)
