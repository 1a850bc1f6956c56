"""`assay init`: a suite that runs at once, with thresholds that its data can support, and a CI workflow."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.resources import files
from math import ceil, floor
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from assay.errors import InputError
from assay.messages import language, t
from assay.planning.power import GOOD_JUDGE, GOOD_PAIR_JUDGE, World
from assay.planning.workflow import USUAL_CHANGED, USUAL_RATE
from assay.records.rows import Case
from assay.runs.sources import PathLike
from assay.starter.sheet import Sheet, read_sheet

Ci = Literal["github", "gitlab", "none"]

_WORKFLOWS = {"github": ".github/workflows/assay.yml", "gitlab": ".gitlab-ci.yml"}
_CHECKLIST_BELOW = 40
_POWER = 0.8


@dataclass(frozen=True)
class Started:
    suite: Path
    written: list[Path]
    columns: Sheet | None
    kept: list[Path]
    """Files that were already there, and were left alone."""


def init(
    folder: PathLike = ".",
    *,
    data: PathLike | None = None,
    question: str | None = None,
    candidate: str | None = None,
    baseline: str | None = None,
    sheet: str | None = None,
    model: str | None = None,
    ci: Ci = "github",
) -> Started:
    """With `data`, the suite is for that file of questions and answers. `model` is a judge, as `provider:name`.

    Where there is a suite already, only the CI workflow is added.
    """
    home, found = Path(folder), None
    texts = {home / ".gitignore": ".assay/\nassay-report/\nassay-monitor/\n"}
    if model and not all(model.partition(":")[::2]):
        raise InputError(t("Write the model as provider:name, such as deepseek:deepseek-chat."))
    if not (home / "assay.yaml").exists():
        source = Path(data) if data else Path(__file__).parent / "templates" / f"cases.{language()}.csv"
        found = read_sheet(source, question, candidate, baseline, sheet)
        dataset = {"path": _relative(source, home) if data else "cases.csv", "columns": {"input": found.question}}
        texts[home / "assay.yaml"] = _suite_text(dataset | ({"sheet": sheet} if sheet else {}), found, model)
        if not data:
            if (home / "cases.csv").exists():
                raise InputError(t("This file is already here. To use it, add --data."), home / "cases.csv")
            texts[home / "cases.csv"] = source.read_text(encoding="utf-8")
    elif data or model:
        raise InputError(t("A suite is already here."), home / "assay.yaml")
    if ci != "none":
        root = next(
            (parent for parent in (home.resolve(), *home.resolve().parents) if (parent / ".git").exists()),
            home.resolve(),
        )
        template = (files("assay") / f"service/ci/{ci}-files.yml").read_text(encoding="utf-8")
        texts[Path(os.path.relpath(root / _WORKFLOWS[ci]))] = template.replace(
            'ASSAY_SUITE: "."', f"ASSAY_SUITE: {_inline(_relative(home, root))}"
        )
    kept = [path for path in texts if path.exists()]
    for path, text in texts.items():
        if path not in kept:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    return Started(home / "assay.yaml", [path for path in texts if path not in kept], found, kept)


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()


def _inline(value: Any) -> str:
    """As YAML on one line. Text is quoted as JSON, so no column name can break out of its place."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_inline(item)}" for key, item in value.items()) + "}"
    return msgspec.json.encode(value).decode()


def _suite_text(dataset: dict[str, Any], found: Sheet, model: str | None) -> str:
    lines = [
        f"language: {language()}",
        f"dataset: {_inline(dataset)}",
        f"candidate: {_inline({'column': found.candidate})}",
        *([f"baseline: {_inline({'column': found.baseline})}"] if found.baseline else []),
        *(["slices: [category]"] if any(case.category for case in found.cases) else []),
        "",
        "# " + t("Thresholds are sized for this many cases. 'assay plan' shows what more cases would allow."),
        "metrics:",
        *(f"  {name}: {_inline(metric)}" for name, metric in _rule_metrics(found)),
    ]
    provider, _, name = (model or "openai:gpt-4.1-mini").partition(":")
    judged = [
        f"  quality: {_inline({'judge': 'quality'} | _judge_limits(found))}",
        "",
        "judges:",
        "  quality:",
        *(f"    {key}: {_inline(value)}" for key, value in _judge(found).items()),
        f"    model: {_inline({'provider': provider, 'name': name})}",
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
