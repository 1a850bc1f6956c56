"""What a suite needs from a CI job: environment variables, Assay's extras, and the project's own packages.

The suite is read as plain data. Loading it would run the user's code, and fail on a variable that only CI has.
"""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from assay.providers import provider_variables

_IN_TEMPLATE = re.compile(r"\{\{[^{}]*?\benv\.(\w+)", re.A)
# Only keys are taken from code. An unset secret arrives as empty text, which would replace a setting's default.
_KEY_IN_CODE = re.compile(r"""(?:environ(?:\.get\(|\[)|getenv\()\s*["'](\w*(?:KEY|TOKEN|SECRET|PASSWORD))["']""", re.A)
_FUNCTION = re.compile(r"([^\n]{1,200}\.py):[\w.]+")


@dataclass
class Needs:
    """What CI must provide before a suite can run."""

    variables: set[str] = field(default_factory=set)
    extras: set[str] = field(default_factory=set)
    runs_own_code: bool = False


def needs_of(settings: Any, folder: Path) -> Needs:
    """Find what a suite's settings need."""
    needs = Needs()
    _collect(settings, folder, needs)
    needs.variables = {name for name in needs.variables if re.fullmatch(r"[A-Za-z_]\w*", name, re.A)}
    return needs


def _collect(value: Any, folder: Path, needs: Needs) -> None:
    if isinstance(value, dict):
        _collect_from_keys(value, needs)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            _collect(item, folder, needs)
    elif isinstance(value, str):
        needs.variables.update(_IN_TEMPLATE.findall(value))
        if value.lower().endswith(".parquet"):
            needs.extras.add("parquet")
        function = _FUNCTION.fullmatch(value)
        if function and (folder / function[1]).is_file():
            needs.runs_own_code = True
            needs.variables.update(_KEY_IN_CODE.findall((folder / function[1]).read_text("utf-8", "replace")))


def _collect_from_keys(keys: dict[str, Any], needs: Needs) -> None:
    usual = list(provider_variables(str(keys.get("provider"))))
    if keys.get("api_key_env"):
        usual[:1] = [str(keys["api_key_env"])]
    needs.variables.update(usual)
    if "check" in keys and isinstance(keys.get("env"), list):
        needs.variables.update(map(str, keys["env"]))
    if keys.get("provider") == "vertex":
        needs.extras.add("vertex")
    if keys.get("kind") == "entailment":
        needs.extras.add("local")
    needs.runs_own_code |= "python" in keys or "command" in keys
