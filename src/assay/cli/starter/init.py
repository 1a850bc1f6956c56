"""`assay init`: a suite that runs at once, with thresholds that its data can support, and what CI needs to run it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from assay.cli.starter.columns import SheetColumns, read_sheet
from assay.cli.starter.first_suite import (
    JUDGED,
    RELEASE,
    SUGGESTED_MODEL,
    read_traces,
    size_metrics,
    suite_text,
    two_ways_to_run,
)
from assay.cli.starter.needs import needs_of
from assay.cli.starter.workflow import GITLAB_PART, Ci, installation_files, secret_names, workflow_path, workflow_text
from assay.datasets.traces import CASES, PREDICTIONS
from assay.files.document import Document
from assay.files.paths import relative
from assay.files.shapes import CASE
from assay.files.traces.reading import holds_traces
from assay.files.writing import replacing, write_bytes
from assay.records.errors import InputError
from assay.records.messages import Language, language, t, using_language
from assay.suite.loading import language_for, suite_file
from assay.suite.sources import PathLike


def existing_suite(home: Path) -> Path | None:
    """Return the suite file that a folder already holds, or None."""
    return path if home.is_dir() and (path := suite_file(home)).exists() else None


def language_in(home: Path) -> Language:
    """Return the language of the folder's suite, or the current one if it has no suite."""
    return language_for(Document.load(path)) if (path := existing_suite(home)) else language()


# A reviewed run, and the failures written beside it, are named after the run's folder and hold answers too.
_IGNORED = (".assay/", "assay-report/", "assay-report-*", "assay-monitor/")


@dataclass(frozen=True)
class Started:
    """What `init` wrote and found."""

    suite: Path
    written: list[Path]
    columns: SheetColumns | None
    kept: list[Path]
    """Files that were already there, and were left alone."""
    to_include: str | None = None
    """What a GitLab pipeline that was already there must include."""
    thresholds: dict[str, str] = field(default_factory=dict)
    """In plain words, what each metric of a new suite lets through."""
    notes: list[str] = field(default_factory=list)
    """How to run a new suite, and what the team must still do before CI can."""


def init(
    folder: PathLike = ".",
    *,
    data: PathLike | None = None,
    question: str | None = None,
    candidate: str | None = None,
    baseline: str | None = None,
    facts: str | None = None,
    columns: Mapping[str, str] | None = None,
    sheet: str | None = None,
    model: str | None = None,
    ci: Ci = "github",
) -> Started:
    """Write a starter suite and a CI workflow. Where there is a suite already, only what CI lacks is added.

    `data` is a file of your own questions and answers, and `model` adds a judge, as `provider:name`.
    `columns` names the column of any other field, such as `{"ground_truth": "Policy"}`.

    Example:
        assay.init("evals", data="answers.xlsx", question="Question", candidate="New answer")
    """
    home, found, thresholds = Path(folder), None, {}
    existing, texts = existing_suite(home), dict[Path, str]()
    named = {"input": question, "baseline": baseline, "candidate": candidate, "must_contain": facts}
    given = CASE.by_field(columns or {}) | {role: name for role, name in named.items() if name is not None}
    with using_language(language_in(home)):
        if model and not all(model.partition(":")[::2]):
            raise InputError(t("Write the model as provider:name, such as deepseek:deepseek-flash."))
        if existing and (data or model):
            raise InputError(t("A suite is already here. Edit it, or name another folder."), existing)
        if not existing:
            source = Path(data) if data else Path(__file__).parent / "templates" / f"cases.{language()}.csv"
            if not (given or sheet) and holds_traces(source):
                found, source = read_traces(source, home), home / CASES
            else:
                command = ["assay", "init", home, "--data", source]
                command += ["--model", model] * bool(model) + ["--ci", ci] * (ci != "github")
                found = read_sheet(source, given, sheet, command)
            metrics = size_metrics(found)
            dataset = relative(source.resolve(), home.resolve()) if data else "cases.csv"
            texts[home / "assay.yaml"] = suite_text(home.resolve().name, dataset, found, metrics, model)
            thresholds = {name: one.meaning for name, one in metrics.items() if model or name != JUDGED}
            if not data:
                if (home / "cases.csv").exists():
                    raise InputError(t("This file is already here. To use it, add --data."), home / "cases.csv")
                texts[home / "cases.csv"] = source.read_text(encoding="utf-8")
        suite = existing or home / "assay.yaml"
        kept = [path for path in texts if path.exists()]
        written = [path for path in texts if path not in kept]
        for path in written:
            write_bytes(path, texts[path].encode())
        (written if _ignore_outputs(home / ".gitignore") else kept).insert(0, home / ".gitignore")
        notes = [*found.remarks, *two_ways_to_run()] if found else []
        started = Started(suite, written, found, kept, thresholds=thresholds, notes=notes)
        if found and found.traces:
            written += [home / CASES, home / PREDICTIONS]
            started.notes.extend(found.traces.notes())
        return started if ci == "none" else _with_ci(started, ci)


def _ignore_outputs(path: Path) -> bool:
    """Add the lines that a .gitignore lacks to keep runs out of the repository, and say whether there were any."""
    present = path.read_bytes() if path.is_file() else b""
    lines = {line.strip().removeprefix(b"!") for line in present.splitlines()}
    missing = "".join(f"{line}\n" for line in _IGNORED if line.encode() not in lines)
    if missing:
        with replacing(path) as scratch:
            scratch.write_bytes(present + b"\n" * (present[-1:] not in (b"", b"\n")) + missing.encode())
    return bool(missing)


def _with_ci(started: Started, ci: Ci) -> Started:
    """Write the workflow and what it installs, and return `started` with those files and what is left to do."""
    home, settings = started.suite.parent.resolve(), Document.load(started.suite).data
    repository = next((parent for parent in (home, *home.parents) if (parent / ".git").exists()), None)
    root, needs = repository or home, needs_of(settings, home)
    workflow, secrets = workflow_path(ci, root), secret_names(needs)
    # A new suite without a judge has one in its comments, which should work in CI once it is turned on.
    suggested = needs_of({"provider": SUGGESTED_MODEL.partition(":")[0]}, home)
    wired = secret_names(suggested) if started.columns and not secrets else secrets
    profile = RELEASE if RELEASE in (_setting(settings, "profiles") or ()) else ""
    text = workflow_text(ci, relative(home, root), profile, wired)

    notes, written, kept = list(started.notes), list(started.written), list(started.kept)
    if secrets:
        notes.append(t("Give CI those of these that you set here, as secrets: {names}.", names=", ".join(secrets)))
    if ci == "github" and (root / workflow).is_file():
        present = (root / workflow).read_bytes()
        if missing := [name for name in secrets if name.encode() not in present]:
            notes.append(t("Add these to the step Run of {file}: {names}.", file=workflow, names=", ".join(missing)))
    dataset = _setting(settings, "dataset")
    data = _setting(dataset, "path") or dataset
    if repository and isinstance(data, str) and not (home / data).resolve().is_relative_to(repository):
        notes.append(t("CI cannot read {file}. Move it into the repository, and correct 'dataset'.", file=data))

    for name, content in {workflow: text.encode(), **installation_files(ci, root, needs)}.items():
        path = Path(relative(root / name, Path.cwd()))
        if path.exists():
            kept.append(path)
        else:
            write_bytes(path, content)
            written.append(path)
    part = workflow if workflow == GITLAB_PART else None
    return replace(started, written=written, kept=kept, to_include=part, notes=notes)


def _setting(settings: Any, key: str) -> Any:
    return settings.get(key) if isinstance(settings, dict) else None
