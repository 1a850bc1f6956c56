"""`assay --help` lists every command once, under a heading, and loads nothing heavy."""

import re
import subprocess
import sys

import pytest
import typer

from assay.cli import build_app


@pytest.mark.parametrize(
    ("language", "headings"),
    [("en", "Start Judges Review Release Data Admin"), ("zh", "入门 裁判 复核 发布 数据 管理")],
)
def test_every_command_stands_under_one_heading(cli, language, headings):
    listed = cli("--lang", language, "--help").out.partition("--help")[2]
    assert re.findall(r"^(\w+):$", listed, re.M) == headings.split()
    assert sorted(re.findall(r"^  (\w+)", listed, re.M)) == sorted(typer.main.get_command(build_app()).commands)


def test_defining_the_commands_loads_nothing_heavy():
    code = "import sys; from assay.cli import build_app; build_app(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "rich", "jinja2", "aiohttp", "sqlalchemy", "assay.suite"} & {*loaded}


def test_the_language_may_follow_a_command_within_a_group(cli, tmp_path):
    assert cli("data", "lint", tmp_path / "absent.jsonl", "--lang", "zh").err.startswith("错误")
