"""`assay init`: a suite that runs at once, with thresholds that its data can support, and a CI workflow."""

import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from assay.cli.starter.first_suite import JUDGED, SheetColumns, inline, read_sheet, size_metrics, suite_text
from assay.files.document import Document
from assay.files.paths import relative
from assay.files.writing import write_bytes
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


Ci = Literal["github", "gitlab", "none"]

_WORKFLOWS = {"github": ".github/workflows/assay.yml", "gitlab": ".gitlab-ci.yml"}
_GITLAB_PART = ".gitlab/assay.yml"
_IGNORED = ".assay/\nassay-report/\nassay-monitor/\n"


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


def init(
    folder: PathLike = ".",
    *,
    data: PathLike | None = None,
    question: str | None = None,
    candidate: str | None = None,
    baseline: str | None = None,
    facts: str | None = None,
    sheet: str | None = None,
    model: str | None = None,
    ci: Ci = "github",
) -> Started:
    """Write a starter suite and a CI workflow. Where there is a suite already, only the workflow is added.

    `data` is a file of your own questions and answers, and `model` adds a judge, as `provider:name`.

    Example:
        assay.init("evals", data="answers.xlsx", question="Question", candidate="New answer")
    """
    home, found, thresholds = Path(folder), None, {}
    existing, texts = existing_suite(home), {home / ".gitignore": _IGNORED}
    with using_language(language_in(home)):
        if model and not all(model.partition(":")[::2]):
            raise InputError(t("Write the model as provider:name, such as deepseek:deepseek-flash."))
        if existing and (data or model):
            raise InputError(t("A suite is already here. Edit it, or name another folder."), existing)
        if not existing:
            source = Path(data) if data else Path(__file__).parent / "templates" / f"cases.{language()}.csv"
            found = read_sheet(source, question, candidate, baseline, facts, sheet)
            metrics = size_metrics(found)
            dataset = relative(source.resolve(), home.resolve()) if data else "cases.csv"
            texts[home / "assay.yaml"] = suite_text(dataset, found, metrics, model)
            thresholds = {name: one.meaning for name, one in metrics.items() if model or name != JUDGED}
            if not data:
                if (home / "cases.csv").exists():
                    raise InputError(t("This file is already here. To use it, add --data."), home / "cases.csv")
                texts[home / "cases.csv"] = source.read_text(encoding="utf-8")
        root = _repository(home.resolve())
        part = _GITLAB_PART if ci == "gitlab" and _has_own_pipeline(root) else None
        if ci != "none":
            workflow = Path(relative(root / (part or _WORKFLOWS[ci]), Path.cwd()))
            texts[workflow] = _ci_workflow(ci, relative(home.resolve(), root))
        kept = [path for path in texts if path.exists()]
        written = [path for path in texts if path not in kept]
        for path in written:
            write_bytes(path, texts[path].encode())
    return Started(existing or home / "assay.yaml", written, found, kept, part, thresholds)


def _repository(home: Path) -> Path:
    return next((parent for parent in (home, *home.parents) if (parent / ".git").exists()), home)


def _has_own_pipeline(root: Path) -> bool:
    pipeline = root / _WORKFLOWS["gitlab"]
    return pipeline.is_file() and b"ASSAY_SUITE" not in pipeline.read_bytes()


def _ci_workflow(ci: Ci, suite: str) -> str:
    templates = Path(__file__).parent / "ci"
    text = (templates / f"{ci}-files.yml").read_text(encoding="utf-8")
    if language() == "zh":
        chinese = tomllib.loads((templates / "comments.zh.toml").read_text(encoding="utf-8"))
        text = re.sub(r"(?m)^( *# )(.*)", lambda line: line[1] + chinese[line[2]], text)
    return text.replace('ASSAY_SUITE: "."', f"ASSAY_SUITE: {inline(suite)}")
