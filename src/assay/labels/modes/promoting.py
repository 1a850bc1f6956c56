"""Turns a mode into a metric of the suite, and its cases into regression cases."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from assay.datasets.adding import Added, add_cases
from assay.files.textfile import read_text
from assay.files.writing import replacing
from assay.labels.calibration.tuning.edits import apply_edits, set_values
from assay.labels.modes.explaining import RunModes, open_model
from assay.labels.modes.naming import NamedMode, write_modes
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text import fold
from assay.runs.modes.failures import FailedAnswer
from assay.suite import Suite, load_suite
from assay.suite.metrics import hardened
from assay.suite.sources import PathLike

_THRESHOLDS = ("min", "max", "max_drop", "hard", "slices", "basis")


@dataclass(frozen=True)
class Promoted:
    """What turning a mode into a metric wrote."""

    mode: str
    suite: Path
    metric: str | None
    """The metric's name. It is None for a mode of a safety check, which already blocks on every case."""
    existed: bool
    """Whether the suite had that metric already, in which case it was left as it is."""
    judge: str | None
    """The new judge, if the metric has one of its own."""
    regressions: Path
    added: list[str]
    retired: list[str]
    """The holdouts that the cases came from, which no longer hold anything out."""


def promote_mode(
    folder: PathLike,
    mode: str | int,
    *,
    judge: str | None = None,
    model: str | None = None,
    to: PathLike | None = None,
    suite: PathLike | None = None,
) -> Promoted:
    """Add a metric for a mode to the suite, and add the mode's cases to `to`, by default regressions.jsonl beside it.

        assay.promote_mode("assay-report", "Invents a deadline", judge="helpful")

    With `judge` or `model`, a new judge on that model looks for the mode in every answer. Without, the metric repeats
    the one that the mode's cases failed most, on those cases alone. It has no threshold, so it decides nothing yet.
    """
    run = RunModes(Path(folder), suite)
    loaded, named = run.suite(), run.keep(mode, run.listed())
    failures = [failure for failure, name in run.sorted_by_mode(run.candidate) if name == named.name]
    if not failures:
        raise InputError(t("No case of this run is in the mode '{name}'.", name=named.name))
    if judge or model:
        open_model(run, judge, model)
    path, name = loaded.document.path, "mode_" + "_".join(re.findall(r"[^\W_]+", fold(named.name)))[:60]
    target = Path(to) if to else loaded.folder / "regressions.jsonl"
    additions = _additions(loaded, name, named, failures, judge, model)
    # The edits are made on a copy, which replaces the suite only if it loads and the cases were added.
    with replacing(path.resolve()) as copy:
        copy.write_bytes(path.read_bytes())
        for key, entry in ({} if name in loaded.metrics else additions).items():
            present = loaded.document.data.get(key)
            edit = set_values(copy, (key,), {name: entry}) if present else set_values(copy, (), {key: {name: entry}})
            if edit is None or name in (present or ()):
                raise _cannot_edit(path)
            apply_edits([edit])
        load_suite(copy)
        done = list(_add_regressions(Path(folder), named.name, failures, target, path))
    write_modes(run.path, run.named)
    added, retired = [case for one in done for case in one.added], [each for one in done for each in one.retired]
    metric, existed = name if additions else None, name in loaded.metrics
    new_judge = name if "judges" in additions and not existed else None
    return Promoted(named.name, path, metric, existed, new_judge, target, added, retired)


def _add_regressions(
    folder: Path, mode: str, failures: Sequence[FailedAnswer], target: Path, suite: Path
) -> Iterator[Added]:
    """Add the cases with the answers that failed, except for the answers that leaked."""
    secret = {failure.case_id for failure in failures if failure.leaked}
    others = {failure.case_id for failure in failures} - secret
    for ids, fields in ((others, {"mode": mode}), (secret, {"mode": mode, "failed_answer": ""})):
        if ids:
            yield add_cases(target, source=folder, ids=sorted(ids), fields=fields, suite=suite)


def _cannot_edit(path: Path) -> InputError:
    return InputError(t("The metric cannot be added without changing other lines, so nothing was written."), path)


def _additions(
    suite: Suite, name: str, mode: NamedMode, failures: Sequence[FailedAnswer], judge: str | None, model: str | None
) -> dict[str, dict[str, Any]]:
    """Return the entries to add under `judges` and `metrics`, with settings copied as the user typed them."""
    typed = YAML(typ="safe", pure=True).load(read_text(suite.document.path))
    if "metrics" not in typed:
        raise _cannot_edit(suite.document.path)
    if judge or model:
        provider, _, model_name = (model or "").partition(":")
        settings = typed["judges"][judge]["model"] if judge else {"provider": provider, "name": model_name}
        fault = " ".join(mode.definitions) or mode.name
        criterion = t("The answer is free of this fault, and other faults do not count: {fault}", fault=fault)
        return {"judges": {"rubric": {"criterion": criterion}, "model": settings}, "metrics": {"judge": name}}
    counts = Counter(metric for failure in failures for metric in failure.findings)
    own = {rule.finding[1] for rule in mode.rules}
    metric = max(counts, key=lambda each: (counts[each], each in own))
    if metric not in typed["metrics"]:
        raise InputError(t("The suite no longer has the metric '{name}'. Run it again first.", name=metric))
    entry = {key: value for key, value in typed["metrics"][metric].items() if key not in _THRESHOLDS}
    if hardened(metric, entry, suite.document).get("hard"):
        return {}
    # Only a threshold can say that a lower score is better, and the new metric must have none.
    if suite.metrics[metric].policy.lower_is_better:
        raise InputError(t("'{name}' cannot be repeated without its 'max'. Add --judge or --model.", name=metric))
    ids = sorted({failure.case_id for failure in failures})
    return {"metrics": entry | {"where": entry.get("where", {}) | {"id": ids}}}
