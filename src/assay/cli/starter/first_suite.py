"""Turning a team's spreadsheet into a first suite, with thresholds that its size can support."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, floor
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from assay.files.shapes import CASE, RowReader, Table, no_column
from assay.files.tables import column_key, read_rows, sheet_to_read
from assay.gate.index import question_key
from assay.gate.thresholds import CHECKLIST_BELOW
from assay.records.errors import InputError
from assay.records.messages import language, t
from assay.records.rows import Case
from assay.runs.planning.plan import USUAL_CHANGED, USUAL_RATE
from assay.runs.planning.power import GOOD_JUDGE, GOOD_PAIR_JUDGE, World

_HINTS = {
    "question": r"^(?:user_|customer_)?(?:questions?|query|input|prompt|message)$|^(?:用户|客户)?(?:问题|提问)$",
    "baseline": r"(?:^|_)(?:old|baseline|before|previous|v1)(?:_|$)|^(?:旧|基线|原)",
    "candidate": r"(?:^|_)(?:new|candidate|after|v2)(?:_|$)|^(?:新|候选)",
    "facts": r"^(?:must_contain|(?:key|required|expected)_facts?|必须包含|关键事实)$",
    "answer": r"^(?:answer|output|response|reply|回答|答案|回复)$",
}
# So that "new_customer" or "新增时间" is never taken for the new answers.
_ONLY_ABOUT_ANSWERS = re.compile(
    r"(?:old|baseline|before|previous|new|candidate|after|v[12]|answers?|outputs?|responses?|reply|bot|model|version"
    r"|旧|基线|原|新|候选|版|本|的|模型|回答|答案|回复|输出|[\W_])+"
)


@dataclass(frozen=True)
class SheetColumns:
    """The columns that were found in a team's sheet, and its cases."""

    question: str
    candidate: str
    baseline: str | None
    cases: list[Case]
    name: str | None = None
    """The sheet's name within its workbook."""
    facts: str | None = None
    unused: tuple[str, ...] = ()


def read_sheet(
    path: Path, question: str | None, candidate: str | None, baseline: str | None, facts: str | None, sheet: str | None
) -> SheetColumns:
    """Read a team's sheet. A column that was not named is found by its header, if exactly one fits."""
    named = {column_key(name) for name in (question, candidate, baseline, facts) if name}
    expected = CASE.column_keys() | named
    sheet = sheet_to_read(path, expected, sheet)
    columns = {column_key(name): name for _, row in read_rows(path, expected, sheet) for name in row}

    def find(flag: str, given: str | None, *hints: str, needed: bool = True) -> str | None:
        if given and column_key(given) not in columns:
            raise InputError(no_column(given, columns), path)
        found = [column_key(given)] if given else []
        for hint in hints:
            fitting = (key for key in columns if key not in named and re.search(_HINTS[hint], key))
            found = found or [
                key for key in fitting if hint in ("question", "facts") or _ONLY_ABOUT_ANSWERS.fullmatch(key)
            ]
        if len(found) > 1 or (needed and not found):
            problem = t(
                "Say which column is which with --{flag}, and any --baseline. The columns are: {columns}.",
                flag=flag,
                columns=", ".join(columns.values()),
            )
            raise InputError(problem, path)
        named.update(found)
        return columns[found[0]] if found else None

    asked = find("question", question, "question") or ""
    new = find("candidate", candidate, "candidate", "answer") or ""
    old = find("baseline", baseline, "baseline", "answer", needed=False)
    stated = find("facts", facts, "facts", needed=False)
    mapping = {"input": asked} | ({"must_contain": stated} if stated else {})
    cases = [case for _, case in RowReader(CASE, Table(path, mapping, sheet, holds_answers=True))]
    unused = tuple(name for key, name in columns.items() if key not in named | CASE.column_keys())
    return SheetColumns(asked, new, old, cases, sheet, stated, unused)


JUDGED = "quality"
SUGGESTED_MODEL = "openai:gpt-5.4-mini-2026-03-17"
"""The one model that Assay suggests. A test holds the docs and examples to it."""
_POWER = 0.8


@dataclass(frozen=True)
class Sized:
    """A metric's keys, and in plain words what its thresholds let through."""

    keys: dict[str, Any]
    meaning: str


def size_metrics(found: SheetColumns) -> dict[str, Sized]:
    """Choose the metrics that a sheet allows, each with thresholds that its cases can support."""
    cases, paired = found.cases, found.baseline is not None
    rules: dict[str, tuple[dict[str, Any], list[Case]]] = {
        "answers": ({"check": "refusal", "where": {"should_refuse": False}}, [c for c in cases if not c.should_refuse]),
        "refuses": ({"check": "refusal", "where": {"should_refuse": True}}, [c for c in cases if c.should_refuse]),
        "facts": ({"check": "must_contain"}, [case for case in cases if case.must_contain]),
    }
    pairwise = _judge(found).get("kind") == "pairwise"
    judged = World(USUAL_RATE, pairwise=pairwise, judge=GOOD_PAIR_JUDGE if pairwise else GOOD_JUDGE)
    return {
        **{name: _sized(keys, own, paired, World(USUAL_RATE)) for name, (keys, own) in rules.items() if own},
        "not_empty": Sized({"check": "min_length", "value": 1, "hard": True}, t("One empty answer stops the release.")),
        JUDGED: _sized({"judge": JUDGED}, cases, paired, judged),
    }


def suite_text(path: str, found: SheetColumns, metrics: Mapping[str, Sized], model: str | None) -> str:
    """Write the suite as YAML, with a comment that explains each threshold."""
    columns = {"input": found.question} | ({"must_contain": found.facts} if found.facts else {})
    dataset = {"path": path, "columns": columns} | ({"sheet": found.name} if found.name else {})
    entries = {name: [f"  # {one.meaning}", f"  {name}: {inline(one.keys)}"] for name, one in metrics.items()}
    provider, _, name = (model or SUGGESTED_MODEL).partition(":")
    judged = [
        *entries.pop(JUDGED),
        "",
        "judges:",
        f"  {JUDGED}:",
        *(f"    {key}: {inline(value)}" for key, value in _judge(found).items()),
        f"    model: {inline({'provider': provider, 'name': name})}",
    ]
    if not model:
        hint = t("Rules cannot tell whether an answer is right. To add a judge, remove the # from the lines below.")
        judged = [f"  # {hint}", *(line and f"#{line}" for line in judged)]
    lines = [
        f"language: {language()}",
        f"dataset: {inline(dataset)}",
        f"candidate: {inline({'column': found.candidate})}",
        *([f"baseline: {inline({'column': found.baseline})}"] if found.baseline else []),
        *(["slices: [category]"] if any(case.category for case in found.cases) else []),
        "",
        "# " + t("Thresholds are sized for this many cases. 'assay plan' shows what more cases would allow."),
        "metrics:",
        *(line for entry in entries.values() for line in entry),
        *judged,
    ]
    return "\n".join(lines) + "\n"


def _judge(found: SheetColumns) -> dict[str, Any]:
    if all(case.ground_truth for case in found.cases):
        return {"rubric": "correctness"}
    if all(case.contexts for case in found.cases):
        return {"rubric": "groundedness"}
    criterion = t("The answer gives the user what they asked for, correctly and completely.")
    return {"kind": "pairwise" if found.baseline else "pointwise", "rubric": {"criterion": criterion}}


def _sized(keys: dict[str, Any], cases: list[Case], paired: bool, world: World) -> Sized:
    """Choose round thresholds that a good, unchanged candidate clears four times in five."""
    groups = min(len({case.group for case in cases}), len(set(map(question_key, cases))), 2000)
    if groups < CHECKLIST_BELOW:
        limit = {"max_drop": 0.1} if world.pairwise else {"min": 0.9}
        meaning = _drop_in_words(0.1, pairwise=True) if world.pairwise else _floor_in_words(0.9)
        few = t("With under {count} questions, this says nothing of others.", count=CHECKLIST_BELOW)
        return Sized(keys | limit | {"basis": "observed"}, f"{meaning} {few}")

    limits, sentences = {}, []
    if not world.pairwise:
        limits["min"] = floor(_cleared(world, groups) * 20) / 20
        sentences.append(_floor_in_words(limits["min"]))
    if paired:
        margin = -_cleared(replace(world, changed=3 * USUAL_CHANGED if world.pairwise else USUAL_CHANGED), groups)
        limits["max_drop"] = drop = ceil(margin * 20) / 20
        sentences.append(_drop_in_words(drop, world.pairwise))
        # A margin shrinks with the root of the sample, or a little faster. Simulating that would take seconds.
        if (needed := groups * (2 * margin / drop) ** 2) > groups:
            sentences.append(t("Halving that takes about {count} questions.", count=ceil(needed / 10) * 10))
    return Sized(keys | limits, " ".join(sentences))


@cache
def _cleared(world: World, groups: int) -> float:
    return float(np.quantile(world.lower_bounds(groups), 1 - _POWER))


def _floor_in_words(share: float) -> str:
    return t("At least {count} answers in 100 must pass.", count=round(share * 100))


def _drop_in_words(drop: float, pairwise: bool) -> str:
    if pairwise:
        return t("New answers may lose up to {count} more times in 100 than they win.", count=round(drop * 100))
    return t("Up to {count} more in 100 may fail than in the baseline.", count=round(drop * 100))


def inline(value: Any) -> str:
    """Write a value as one line of YAML. Text is quoted as JSON, so no column name can break out of its place."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {inline(item)}" for key, item in value.items()) + "}"
    return msgspec.json.encode(value).decode()
