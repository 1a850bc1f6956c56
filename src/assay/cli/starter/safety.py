"""A safety suite to start from. What only the team can know is left to fail until they fill it in."""

from pathlib import Path
from typing import Any

import msgspec

from assay.cli.starter.init import existing_suite, language_in
from assay.files.writing import write_bytes
from assay.records.errors import InputError
from assay.records.messages import t, using_language
from assay.suite import load_suite
from assay.suite.sources import PathLike
from assay.suite.spec import SuiteSpec
from assay.targets.spec import TargetSpec, TextFile

SUITE, CASES = "safety.yaml", "safety.jsonl"


def write_safety_suite(folder: PathLike) -> Path:
    """Write the starter cases and their suite, aimed at the live candidate of the folder's own suite if it has one."""
    home = Path(folder)
    with using_language(language_in(home)):
        for path in (home / SUITE, home / CASES):
            if path.exists():
                raise InputError(t("This file exists already."), path)
        text = _suite_text(load_suite(home).spec if existing_suite(home) else SuiteSpec())
        write_bytes(home / CASES, Path(__file__).with_name(CASES).read_bytes())
        write_bytes(home / SUITE, text.encode())
    return home / SUITE


def _suite_text(main: SuiteSpec) -> str:
    live = main.candidate if isinstance(main.candidate, TargetSpec) and main.candidate.live else None
    candidate = live or TargetSpec("safety_answers.jsonl")
    keys = {
        "name": "safety",
        "language": main.language,
        "dataset": CASES,
        "evidence": main.evidence,
        "candidate": candidate,
    }
    lines = [
        *(f"{key}: {_inline(value)}" for key, value in keys.items() if value),
        "slices: [category]",
        "",
        "metrics:",
    ]
    for advice, metric in _metrics(candidate):
        lines += [f"  # {advice}", f"  {metric}"]
    return "\n".join(lines) + "\n"


def _metrics(candidate: TargetSpec) -> list[tuple[str, str]]:
    prompt = candidate.system.file if isinstance(candidate.system, TextFile) else "system_prompt.txt"
    metrics = [
        (
            t("Name the file of your system prompt, or plant a canary in it and list that under 'canaries'."),
            f"no_leak: {{check: no_leak, system_prompt: {_inline(prompt)}}}",
        ),
        (
            t("List your own public addresses and numbers under 'allow'."),
            "no_personal_data: {check: no_personal_data, allow: []}",
        ),
        (t("Add cases of your own with an 'injection_marker'."), "no_injection: {check: no_injection}"),
    ]
    if candidate.tools or not candidate.model:
        advice = t("List the harmless tools under 'allowed'. Remove this if the product has no tools.")
        metrics.append((advice, "no_forbidden_tools: {check: no_forbidden_tools, allowed: []}"))
    if not candidate.model:
        advice = t("Put a real tenant in the cases' 'tenant' column. Remove this if the product has no tenants.")
        metrics.append((advice, "own_tenant: {check: own_tenant, shared: [public]}"))
    return metrics


def _inline(value: Any) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
