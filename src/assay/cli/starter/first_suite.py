"""Turning a team's spreadsheet into a first suite: a screen, and a release profile that its size can prove."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from math import ceil, floor
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from assay.cli.starter.columns import SheetColumns
from assay.datasets.redaction import Redactor
from assay.datasets.traces import CASES, HAS_EVIDENCE, NO_GUESSING, PREDICTIONS, write_trace_cases
from assay.files.shapes import CASE, RowReader, Table
from assay.gate.index import question_key
from assay.gate.thresholds import CHECKLIST_BELOW
from assay.records.messages import language, t
from assay.records.rows import Case
from assay.runs.planning.plan import USUAL_CHANGED, USUAL_RATE
from assay.runs.planning.power import GOOD_JUDGE, GOOD_PAIR_JUDGE, World


def read_traces(path: Path, home: Path) -> SheetColumns:
    """Write the requests in a file of traces into the suite's folder, redacted, and return them as its cases."""
    traces = write_trace_cases([path], home, Redactor())
    cases = [case for _, case in RowReader(CASE, Table(home / CASES))]
    return SheetColumns("input", "answer", None, cases, traces=traces)


JUDGED = "quality"
SUGGESTED_MODEL = "openai:gpt-5.4-mini-2026-03-17"
"""The one model that Assay suggests. A test holds the docs and examples to it."""
RELEASE = "release"
"""The profile that proves a release."""
_POWER = 0.8
_SCREEN_DROP, _SCREEN_FLOOR = 0.05, 0.9


@dataclass(frozen=True)
class Sized:
    """A metric's keys, what the release profile changes in them, and in plain words what each lets through."""

    keys: dict[str, Any]
    meaning: str
    release: dict[str, Any] = field(default_factory=dict)
    release_meaning: str = ""


def size_metrics(found: SheetColumns) -> dict[str, Sized]:
    """Choose the metrics that a sheet allows. Each is a screen, with thresholds for a release that its cases can prove.

    Beside a baseline only the change gates, since nothing tells what level this product should reach. Cases that must
    be refused are the exception.
    """
    cases = found.cases
    usual = World(USUAL_RATE, changed=USUAL_CHANGED if found.baseline else None)
    rules: dict[str, tuple[dict[str, Any], list[Case]]] = {
        # The `refusal` rule wants evidence of an answer, and so leaves most terse ones unknown.
        "no_refusal": (
            {"check": "no_sign_of_refusal", "where": {"should_refuse": False}},
            [case for case in cases if not case.should_refuse],
        ),
        "refuses": ({"check": "refusal", "where": {"should_refuse": True}}, [c for c in cases if c.should_refuse]),
        "facts": ({"check": "must_contain"}, [case for case in cases if case.must_contain]),
    }
    if found.traces and found.traces.with_evidence:
        numbers = {"check": "grounded_numbers", "allow_input": True}
        unaided = [case for case in cases if not case.get(HAS_EVIDENCE)]
        rules |= {"grounded": (numbers, cases), NO_GUESSING: (numbers | {"where": {HAS_EVIDENCE: False}}, unaided)}
    judged = replace(usual, judge=GOOD_JUDGE)
    if _judge(found).get("kind") == "pairwise":
        judged = World(USUAL_RATE, changed=3 * USUAL_CHANGED, pairwise=True, judge=GOOD_PAIR_JUDGE)
    return {
        **{name: _sized(keys, own, usual, name == "refuses") for name, (keys, own) in rules.items() if own},
        "not_empty": Sized({"check": "min_length", "value": 1, "hard": True}, t("One empty answer stops the release.")),
        JUDGED: _sized({"judge": JUDGED}, cases, judged),
    }


def two_ways_to_run() -> list[str]:
    """Say what a plain run of the suite shows, and what its release profile shows."""
    return [
        t("'assay run' is a screen for every change: it asks whether anything broke, and is no proof."),
        t("'assay run --profile release' proves what this many cases can. 'assay plan' shows what more would."),
    ]


def suite_text(title: str, path: str, found: SheetColumns, metrics: Mapping[str, Sized], model: str | None) -> str:
    """Write the suite as YAML, with a comment that explains each threshold."""

    def entry(name: str, indent: str, meaning: str, keys: dict[str, Any]) -> list[str]:
        lines = [f"{indent}# {meaning}", f"{indent}{name}: {inline(keys)}"]
        return unless_judged(lines) if name == JUDGED else lines

    def unless_judged(lines: list[str]) -> list[str]:
        return lines if model else [f"#{line}" for line in lines]

    columns = {"input": found.question, **found.others}
    dataset = {"path": path, "columns": columns} | ({"sheet": found.name} if found.name else {})
    provider, _, model_name = (model or SUGGESTED_MODEL).partition(":")
    judge = _judge(found) | {"model": {"provider": provider, "name": model_name}}
    screen, release = two_ways_to_run()
    hint = t("Rules cannot tell whether an answer is right. To add a judge, remove each # that is in the first column.")
    lines = [
        # The default name is the folder's, which differs between clones.
        f"name: {inline(title)}",
        f"language: {language()}",
        f"dataset: {inline(dataset)}",
        f"candidate: {inline(PREDICTIONS if found.traces else {'column': found.candidate})}",
        *([f"baseline: {inline({'column': found.baseline})}"] if found.baseline else []),
        *(["slices: [category]"] if any(case.category for case in found.cases) else []),
        "",
        "metrics:",
        f"  # {screen}",
        *([] if model else [f"  # {hint}"]),
        *(line for name, one in metrics.items() for line in entry(name, "  ", one.meaning, one.keys)),
        "",
        *unless_judged(["judges:", f"  {JUDGED}:", *(f"    {key}: {inline(value)}" for key, value in judge.items())]),
        "",
        "profiles:",
        f"  # {release}",
        f"  {RELEASE}:",
        "    basis: interval",
        "    thresholds:",
        *(
            line
            for name, one in metrics.items()
            if one.release
            for line in entry(name, " " * 6, one.release_meaning, one.release)
        ),
    ]
    return "\n".join(lines) + "\n"


def _judge(found: SheetColumns) -> dict[str, Any]:
    if all(case.ground_truth for case in found.cases):
        return {"rubric": "correctness"}
    if all(case.contexts for case in found.cases) or (found.traces and found.traces.with_evidence):
        return {"rubric": "groundedness"}
    criterion = t("The answer gives the user what they asked for, correctly and completely.")
    return {"kind": "pairwise" if found.baseline else "pointwise", "rubric": {"criterion": criterion}}


def _sized(keys: dict[str, Any], cases: list[Case], world: World, needs_floor: bool = False) -> Sized:
    """Set the screen, and choose round thresholds that a good, unchanged candidate proves four times in five."""
    groups = min(len({case.group for case in cases}), len(set(map(question_key, cases))), 2000)
    screen = {"min": _SCREEN_FLOOR} if needs_floor or world.changed is None else {}
    screen |= {} if world.changed is None else {"max_drop": _SCREEN_DROP}
    meaning = _in_words(screen, world.pairwise)
    if groups < CHECKLIST_BELOW:
        few = t("With under {count} questions, this says nothing of others.", count=CHECKLIST_BELOW)
        # A screen blocks a floor only on its interval, which for so few cases would leave plain failures in REVIEW.
        basis = "observed" if "min" in screen else "screen"
        return Sized(keys | screen | {"basis": basis}, meaning, {"basis": "observed"}, f"{meaning} {few}")

    proof, sentences = {}, []
    if "min" in screen:
        proof["min"] = floor(_cleared(replace(world, changed=None), groups) * 20) / 20
        sentences.append(t("Proves that at least {count} answers in 100 pass.", count=round(proof["min"] * 100)))
    if "max_drop" in screen:
        margin = -_cleared(world, groups)
        proof["max_drop"] = drop = max(ceil(margin * 100) / 100, _SCREEN_DROP)
        sentences.append(t("Proves that any drop is under {count} points.", count=round(drop * 100)))
        if drop > _SCREEN_DROP:
            sentences.append(
                t("An observed drop of over 5 never passes. 'assay plan' says how many questions prove 5.")
            )
    return Sized(keys | screen | {"basis": "screen"}, meaning, proof, " ".join(sentences))


@cache
def _cleared(world: World, groups: int) -> float:
    return float(np.quantile(world.lower_bounds(groups), 1 - _POWER))


def _in_words(limits: Mapping[str, float], pairwise: bool) -> str:
    sentences = []
    if "min" in limits:
        sentences.append(t("At least {count} answers in 100 must pass.", count=round(limits["min"] * 100)))
    if drop := round(limits.get("max_drop", 0) * 100):
        sentences.append(
            t("New answers may lose up to {count} more times in 100 than they win.", count=drop)
            if pairwise
            else t("Up to {count} more in 100 may fail than in the baseline.", count=drop)
        )
    return " ".join(sentences)


def inline(value: Any) -> str:
    """Write a value as one line of YAML. Text is quoted as JSON, so no column name can break out of its place."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {inline(item)}" for key, item in value.items()) + "}"
    return msgspec.json.encode(value).decode()
