"""Help and completion."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest


def test_help_starts_with_what_a_new_user_needs(cli):
    listed = cli("--help").out.partition("Start:")[2]
    assert re.findall(r"^  (\w+)", listed, re.M)[:2] == ["init", "run"]
    assert "..." not in listed


def test_bash_completes_an_option():
    script = """
        eval "$(assay --show-completion)"
        COMP_WORDS=(assay run --allow) COMP_CWORD=2
        _assay_completion assay
        echo "${COMPREPLY[@]}"
    """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.stdout.split() == ["--allow-uncertified"], done.stderr


@pytest.mark.parametrize("words", [("run", "--help", "--lang", "zh"), ("--lang=zh", "run", "-h")])
def test_help_in_chinese(cli, words):
    assert "同时进行的调用数" in cli(*words).out
