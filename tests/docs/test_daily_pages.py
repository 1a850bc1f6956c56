"""The examples on comparing variants, on pytest and on setting up CI."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from support.files import write_rows, write_suite

FACTS = {"facts": {"check": "contains", "value": "ok", "min": 1, "basis": "observed"}}


def test_comparing(examples, server, monkeypatch):
    page = examples("docs/how-to/daily-loop.md#comparing-prompts-and-models")
    server.respond = lambda call: "ok"
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    write_suite(Path(), FACTS, None, cases=[{}])
    suite = json.loads(Path("assay.yaml").read_text())
    Path("assay.yaml").write_text(json.dumps(suite | {"candidate": {"model": {"provider": "openai", "name": "old"}}}))
    for name in ("short", "long"):
        Path(f"{name}.txt").write_text(name + " {{input}}")
    for name in ("v1", "v2"):
        write_rows(Path(f"{name}.jsonl"), [{"id": "q0000", "answer": "ok"}])
    tests = [{"vars": {"q": "?"}, "assert": [{"type": "contains", "value": "ok"}]}]
    config = {"prompts": ["a {{q}}", "b {{q}}"], "providers": ["openai:one"], "tests": tests}
    Path("promptfooconfig.yaml").write_text(json.dumps(config))
    outcomes = page.run({"deepseek:": "openai:"})
    for outcome, count in zip(outcomes, (4, 2, 2), strict=True):
        assert f"Variants that pass: {count} of {count}." in outcome.out


def test_pytest(examples):
    page = examples("docs/how-to/python.md#pytest")
    write_suite(Path("evals/support"), FACTS, ["ok"])
    [command] = page.lines()
    page.save("pyproject.toml")
    Path("tests").mkdir()
    page.save("tests/test_bot.py")
    for words in (shlex.split(command), ["pytest"]):
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
        assert "PASS evals/support::assay" in done.stdout
        assert "2 passed" in done.stdout


def test_adding_ci_to_a_suite(examples):
    write_suite(Path(), FACTS, ["ok"])
    suite = Path("assay.yaml").read_bytes()
    examples("docs/how-to/ci.md#").run()
    assert "assay run" in Path(".github/workflows/assay.yml").read_text(encoding="utf-8")
    assert Path("assay.yaml").read_bytes() == suite
