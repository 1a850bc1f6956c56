"""The text of a first suite: the metrics that a sheet allows, with thresholds that its size can support."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil, floor
from typing import Any

import msgspec
import numpy as np

from assay.messages import language, t
from assay.planning.power import GOOD_JUDGE, GOOD_PAIR_JUDGE, World
from assay.planning.workflow import USUAL_CHANGED, USUAL_RATE
from assay.records.rows import Case
from assay.starter.sheet import Sheet

_CHECKLIST_BELOW = 40
_POWER = 0.8


def suite_text(dataset: dict[str, Any], found: Sheet, model: str | None) -> str:
    lines = [
        f"language: {language()}",
        f"dataset: {inline(dataset)}",
        f"candidate: {inline({'column': found.candidate})}",
        *([f"baseline: {inline({'column': found.baseline})}"] if found.baseline else []),
        *(["slices: [category]"] if any(case.category for case in found.cases) else []),
        "",
        "# " + t("Thresholds are sized for this many cases. 'assay plan' shows what more cases would allow."),
        "metrics:",
        *(f"  {name}: {inline(metric)}" for name, metric in _rule_metrics(found)),
    ]
    provider, _, name = (model or "openai:gpt-4.1-mini").partition(":")
    judged = [
        f"  quality: {inline({'judge': 'quality'} | _judge_limits(found))}",
        "",
        "judges:",
        "  quality:",
        *(f"    {key}: {inline(value)}" for key, value in _judge(found).items()),
        f"    model: {inline({'provider': provider, 'name': name})}",
    ]
    if model:
        return "\n".join([*lines, *judged, ""])
    hint = t("Rules cannot tell whether an answer is right. To add a judge, remove the # from the lines below.")
    return "\n".join([*lines, f"  # {hint}", *(line and f"#{line}" for line in judged), ""])


def _rule_metrics(found: Sheet) -> Iterator[tuple[str, dict[str, Any]]]:
    cases, paired = found.cases, found.baseline is not None
    fair, unfair = [case for case in cases if not case.should_refuse], [case for case in cases if case.should_refuse]
    if fair:
        yield "answers", {"check": "refusal", "where": {"should_refuse": False}} | _limits(fair, paired)
    if unfair:
        yield "refuses", {"check": "refusal", "where": {"should_refuse": True}} | _limits(unfair, paired)
    if factual := [case for case in cases if case.must_contain]:
        yield "facts", {"check": "must_contain"} | _limits(factual, paired)
    yield "not_empty", {"check": "min_length", "value": 1, "hard": True}


def _judge(found: Sheet) -> dict[str, Any]:
    if all(case.ground_truth for case in found.cases):
        return {"rubric": "correctness"}
    if all(case.contexts for case in found.cases):
        return {"rubric": "groundedness"}
    criterion = t("The answer gives the user what they asked for, correctly and completely.")
    return {"kind": "pairwise" if found.baseline else "pointwise", "rubric": {"criterion": criterion}}


def _judge_limits(found: Sheet) -> dict[str, Any]:
    pairwise = _judge(found).get("kind") == "pairwise"
    return _limits(
        found.cases,
        found.baseline is not None,
        World(USUAL_RATE, pairwise=pairwise, judge=GOOD_PAIR_JUDGE if pairwise else GOOD_JUDGE),
    )


def _limits(cases: list[Case], paired: bool, world: World | None = None) -> dict[str, Any]:
    """Round thresholds that a good, unchanged candidate clears four times in five. Few cases are a checklist."""
    world, groups = world or World(USUAL_RATE), min(len({case.group for case in cases}), 2000)
    if groups < _CHECKLIST_BELOW:
        return ({"max_drop": 0.1} if world.pairwise else {"min": 0.9}) | {"basis": "observed"}

    def cleared(assumed: World) -> float:
        return float(np.quantile(assumed.lower_bounds(groups), 1 - _POWER))

    limits = {} if world.pairwise else {"min": floor(cleared(world) * 20) / 20}
    changed = 3 * USUAL_CHANGED if world.pairwise else USUAL_CHANGED
    return limits | ({"max_drop": ceil(-cleared(replace(world, changed=changed)) * 20) / 20} if paired else {})


def inline(value: Any) -> str:
    """As YAML on one line. Text is quoted as JSON, so no column name can break out of its place."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {inline(item)}" for key, item in value.items()) + "}"
    return msgspec.json.encode(value).decode()
