"""The examples on calibrating, comparing and pytest."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from sklearn.metrics import cohen_kappa_score
from support.files import write_rows, write_suite
from support.model_server import verdict

import assay

FACTS = {"facts": {"check": "contains", "value": "ok", "min": 1, "basis": "observed"}}


def test_calibration(examples, server):
    page = examples("docs/calibration.md")
    metrics, judges = {"m": {"judge": "j", "min": 0.8}}, {"j": server.judge()}
    write_suite(Path(), metrics, ["fine"], judges=judges)
    labels = ["pass", "fail"] * 20
    second = ["fail", *labels[1:]]
    rows = (
        f"q{n},c{n // 2},{'fine' if label == 'pass' else 'bad'},{label},{label},{second[n]}\n"
        for n, label in enumerate(labels)
    )
    Path("labels.csv").write_text("question,conversation,answer,label,first,second\n" + "".join(rows))
    page.run({"SUITE": ".", "NAME": "j"})
    assert Path("certificates/j.json").exists()

    names = {
        "ask": lambda prompt: verdict("fail" if "No idea" in prompt else "pass"),
        "labelled": [(f"q{n}", "Yes." if label == "pass" else "No idea.", label) for n, label in enumerate(labels)],
        "cases": [f"new question {n}" for n in range(100)],
        "my_bot": lambda question: "Yes.",
    }
    exec(page.text("python"), names)
    assert (names["found"].outcome, names["run"].verdict) == ("qualified", "PASS")

    write_suite(Path(), metrics, ["fine"], judges=judges, **page.yaml())
    stricter = assay.calibrate(".", "j", "labels.csv")
    assert stricter.outcome == "undecided"
    assert {"severe_miss", "false_block"} < {need.code for need in stricter.requirements}

    kappa = json.loads(page.run()[0].out)["kappa"]
    assert (round(kappa["value"], 9), kappa["groups"]) == (round(cohen_kappa_score(labels, second), 9), 20)


def test_comparing(examples, server, monkeypatch):
    page = examples("docs/comparing.md")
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
    page = examples("docs/pytest.md")
    write_suite(Path("evals/support"), FACTS, ["ok"])
    [command] = page.lines()
    page.save("pyproject.toml")
    Path("tests").mkdir()
    page.save("tests/test_bot.py")
    for words in (shlex.split(command), ["pytest"]):
        done = subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True)
        assert "PASS evals/support::assay" in done.stdout
        assert "2 passed" in done.stdout
