"""`assay init`: a suite that runs at once, with thresholds that its data can support, and a CI workflow."""

import os
import re
import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Literal

from assay.errors import InputError
from assay.messages import language, t, using_language
from assay.runs.sources import PathLike
from assay.starter.first_suite import inline, suite_text
from assay.starter.folder import existing_suite, language_in, write_text
from assay.starter.sheet import Sheet, read_sheet

Ci = Literal["github", "gitlab", "none"]

_WORKFLOWS = {"github": ".github/workflows/assay.yml", "gitlab": ".gitlab-ci.yml"}
_IGNORED = ".assay/\nassay-report/\nassay-monitor/\n"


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
    existing, texts = existing_suite(home), {home / ".gitignore": _IGNORED}
    with using_language(language_in(home)):
        if model and not all(model.partition(":")[::2]):
            raise InputError(t("Write the model as provider:name, such as deepseek:deepseek-flash."))
        if existing and (data or model):
            raise InputError(t("A suite is already here. Edit it, or name another folder."), existing)
        if not existing:
            source = Path(data) if data else Path(__file__).parent / "templates" / f"cases.{language()}.csv"
            found = read_sheet(source, question, candidate, baseline, sheet)
            dataset = {"path": _relative(source, home) if data else "cases.csv", "columns": {"input": found.question}}
            texts[home / "assay.yaml"] = suite_text(dataset | ({"sheet": sheet} if sheet else {}), found, model)
            if not data:
                if (home / "cases.csv").exists():
                    raise InputError(t("This file is already here. To use it, add --data."), home / "cases.csv")
                texts[home / "cases.csv"] = source.read_text(encoding="utf-8")
        if ci != "none":
            texts |= _ci_workflow(ci, home.resolve())
        kept = [path for path in texts if path.exists()]
        written = [path for path in texts if path not in kept]
        for path in written:
            write_text(path, texts[path])
    return Started(existing or home / "assay.yaml", written, found, kept)


def _ci_workflow(ci: Ci, home: Path) -> dict[Path, str]:
    root = next((parent for parent in (home, *home.parents) if (parent / ".git").exists()), home)
    templates = files("assay") / "service" / "ci"
    text = (templates / f"{ci}-files.yml").read_text(encoding="utf-8")
    if language() == "zh":
        chinese = tomllib.loads((templates / "comments.zh.toml").read_text(encoding="utf-8"))
        text = re.sub(r"(?m)^( *# )(.*)", lambda line: line[1] + chinese[line[2]], text)
    text = text.replace('ASSAY_SUITE: "."', f"ASSAY_SUITE: {inline(_relative(home, root))}")
    return {Path(os.path.relpath(root / _WORKFLOWS[ci])): text}


def _relative(path: Path, start: Path) -> str:
    return Path(os.path.relpath(path.resolve(), start.resolve())).as_posix()
