"""Following a page of the docs as a reader would."""

import re
import shlex
from pathlib import Path

from support.files import ROOT

EXIT_CODES = {"": 0, "PASS": 0, "QUALIFIED": 0, "BLOCK": 1, "REFUSED": 1, "REVIEW": 3, "UNDECIDED": 3}


def follow(page, cli):
    """In the working folder, save each block that starts with a file's name, and run each command."""
    outcomes = []
    for kind, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.S):
        if kind != "sh" and (name := re.match(r"# (\S+)\n", block)):
            Path(name[1]).write_text(block, encoding="utf-8")
        for command, _, expected in (
            line.partition("  # ") for line in block.splitlines() if kind == "sh" and line.startswith("assay ")
        ):
            outcomes.append(cli(*shlex.split(command)[1:]))
            assert outcomes[-1].code == EXIT_CODES[expected.strip()], command + outcomes[-1].out + outcomes[-1].err
    return outcomes
