"""The text of a first suite: the metrics that a sheet allows, with thresholds that its size can support."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from math import ceil, floor
from typing import Any

import msgspec
import numpy as np

from assay.cli.starter.sheet import Sheet
from assay.gate.questions import question_key
from assay.gate.thresholds import CHECKLIST_BELOW
from assay.records.messages import language, t
from assay.records.rows import Case
from assay.runs.planning.plan import USUAL_CHANGED, USUAL_RATE
from assay.runs.planning.power import GOOD_JUDGE, GOOD_PAIR_JUDGE, World

JUDGED = "quality"
SUGGESTED_MODEL = "openai:gpt-5.4-mini-2026-03-17"
"""The one model that Assay suggests. A test holds the docs and examples to it."""
_POWER = 0.8


@dataclass(frozen=True)
class Sized:
    """A metric's keys, and in plain words what its thresholds let through."""

    keys: dict[str, Any]
    meaning: str


def size_metrics(found: Sheet) -> dict[str, Sized]:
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


def suite_text(path: str, found: Sheet, metrics: Mapping[str, Sized], model: str | None) -> str:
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


def _judge(found: Sheet) -> dict[str, Any]:
    if all(case.ground_truth for case in found.cases):
        return {"rubric": "correctness"}
    if all(case.contexts for case in found.cases):
        return {"rubric": "groundedness"}
    criterion = t("The answer gives the user what they asked for, correctly and completely.")
    return {"kind": "pairwise" if found.baseline else "pointwise", "rubric": {"criterion": criterion}}


def _sized(keys: dict[str, Any], cases: list[Case], paired: bool, world: World) -> Sized:
    """Round thresholds that a good, unchanged candidate clears four times in five. Few cases are a checklist."""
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
    """As YAML on one line. Text is quoted as JSON, so no column name can break out of its place."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {inline(item)}" for key, item in value.items()) + "}"
    return msgspec.json.encode(value).decode()
