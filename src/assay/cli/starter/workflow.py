"""The files that let GitHub or GitLab run a suite: the workflow, and the Assay that it installs."""

import re
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from assay.cli.starter.first_suite import inline
from assay.cli.starter.needs import Needs
from assay.cli.starter.wheel import own_wheel
from assay.records.messages import language, t

Ci = Literal["github", "gitlab", "none"]

_TEMPLATES = Path(__file__).parent / "ci"
_GITLAB_PIPELINE = ".gitlab-ci.yml"
GITLAB_PART = ".gitlab/assay.yml"
# The runner sets these itself, and a secret of the same name would blank them.
_SET_BY_RUNNER = re.compile(r"PATH|HOME|CI|COMMIT|RUNNER_\w+|GITHUB_(?!TOKEN$)\w+")


def workflow_path(ci: Ci, root: Path) -> str:
    """Return where the workflow goes in a repository. An existing GitLab pipeline gets a part to include."""
    if ci == "github":
        return ".github/workflows/assay.yml"
    pipeline = root / _GITLAB_PIPELINE
    return GITLAB_PART if pipeline.is_file() and b"ASSAY_SUITE" not in pipeline.read_bytes() else _GITLAB_PIPELINE


def secret_names(needs: Needs) -> list[str]:
    """List the variables that the team has to give to CI."""
    return sorted(name for name in needs.variables if not _SET_BY_RUNNER.fullmatch(name))


def workflow_text(ci: Ci, suite: str, release_profile: str, secrets: Iterable[str]) -> str:
    """Fill in the workflow for the suite at this path from the repository's root."""
    text = (_TEMPLATES / f"{ci}-files.yml").read_text(encoding="utf-8")
    if language() == "zh":
        chinese = tomllib.loads((_TEMPLATES / "comments.zh.toml").read_text(encoding="utf-8"))
        text = re.sub(r"(?m)^( *# )(.*)", lambda line: line[1] + chinese[line[2]], text)
    wired = "".join(f"\n          {name}: ${{{{ secrets.{name} }}}}" for name in secrets)
    return (
        text.replace("3.12", f"{sys.version_info.major}.{sys.version_info.minor}")
        .replace("\n          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}", wired)
        .replace('ASSAY_RELEASE_PROFILE: ""', f"ASSAY_RELEASE_PROFILE: {inline(release_profile)}")
        .replace('ASSAY_SUITE: "."', f"ASSAY_SUITE: {inline(suite)}")
    )


def installation_files(ci: Ci, root: Path, needs: Needs) -> dict[str, bytes]:
    """Return the files that the workflow installs Assay from, by their paths. One that is there already is kept."""
    folder = f".{ci}/assay"
    if (root / folder / "requirements.txt").exists():
        return {}
    name, wheel = own_wheel()
    extras = f"[{','.join(sorted(needs.extras))}]" if needs.extras else ""
    lines = [
        "# "
        + t("CI installs the Assay that wrote this file. To upgrade, delete this folder and run assay init again."),
        f"./{folder}/{name}{extras}",
    ]
    if needs.runs_own_code and (root / "requirements.txt").is_file():
        lines.append("-r ../../requirements.txt")
    return {
        f"{folder}/requirements.txt": "\n".join([*lines, ""]).encode(),
        f"{folder}/{name}": wheel,
        # Many repositories ignore wheels.
        f"{folder}/.gitignore": b"!*\n",
    }
