"""The starter's screen and release profile, what a screen may release, and the files that `init` writes for CI."""

import base64
import csv
import hashlib
import io
import zipfile

import pytest
from ruamel.yaml import YAML
from support.files import ROOT

import assay


def starter(folder, cases, wrong):
    rows = "".join(f"Where is {n}?,Paris,{'Rome' if n < wrong else 'In Paris'},Paris\n" for n in range(cases))
    (data := folder / "q.csv").write_text(f"Question,Old answer,New answer,must_contain\n{rows}")
    return assay.init(folder, data=data, ci="none").suite


@pytest.mark.parametrize(("cases", "wrong"), [(16, 1), (100, 6)])
def test_over_five_points_worse_passes_in_neither(tmp_path, cases, wrong):
    suite = starter(tmp_path, cases, wrong)
    assert "PASS" not in [assay.run(suite, profile=profile).verdict for profile in (None, "release")]


def test_terse_answers_pass_and_only_the_proof_releases(tmp_path, cli):
    suite, baseline = starter(tmp_path, 100, wrong=0), tmp_path / "baseline.jsonl"
    screen = assay.run(suite, out=tmp_path / "screen")
    assert screen.verdict == "PASS"
    assert [problem.code for problem in assay.verify(screen.folder, assay.Demands(release=True)).problems] == ["screen"]
    assert "accepted in place of a proof" in " ".join(
        cli("verify", screen.folder, "--release", "--accept-screen").out.split()
    )
    assert cli("freeze", screen.folder, baseline).code == 2
    assert cli("freeze", screen.folder, baseline, "--accept-screen").code == 0
    assert cli("verify", assay.run(suite, profile="release").folder, "--release").code == 0


def test_signs_of_a_refusal_fail_and_nothing_is_unknown():
    answers = {"Paris": 1, "巴黎": 1, "%": 1, "I can't help with that.": 0, "抱歉，换个话题吧。": 0, "No comment": 0}
    for answer, score in answers.items():
        run = assay.evaluate(
            [{"input": "Where?"}], lambda question, answer=answer: answer, {"m": {"check": "no_sign_of_refusal"}}
        )
        assert run.metrics["m"].value == score, answer


def test_the_workflow_gets_what_a_suite_needs_and_nothing_of_this_machine(tmp_path):
    (tmp_path / "requirements.txt").touch()
    (tmp_path / "bot.py").write_text("import os\nos.environ['SHOP_TOKEN'], os.getenv('HOME')\nraise SystemExit")
    (tmp_path / "assay.yaml").write_text("""
dataset: cases.parquet
candidate: {http: {url: "{{ env.BOT_URL }}/ask", headers: {X-Commit: "{{env.GITHUB_SHA}}"}}}
baseline: {python: "bot.py:answer"}
judges:
  j: {rubric: relevance, model: {provider: deepseek, name: a}, panel: [{provider: qwen, name: b, api_key_env: OWN}]}
""")
    started, names = assay.init(tmp_path), ["BOT_URL", "DEEPSEEK_API_KEY", "OWN", "SHOP_TOKEN"]
    workflow = YAML(typ="safe").load(tmp_path / ".github/workflows/assay.yml")
    given = next(step["env"] for step in workflow["jobs"]["assay"]["steps"] if step.get("name") == "Run")
    assert list(given.items())[1:] == [(name, f"${{{{ secrets.{name} }}}}") for name in names]
    assert ", ".join(names) in started.notes[0]

    _, line, own = (tmp_path / ".github/assay/requirements.txt").read_text().splitlines()
    assert (line.endswith(".whl[parquet]"), own) == (True, "-r ../../requirements.txt")
    with zipfile.ZipFile(tmp_path / line.removesuffix("[parquet]")) as wheel:
        files = {name: wheel.read(name) for name in wheel.namelist()}
    *listed, _ = csv.reader(io.StringIO(files.popitem()[1].decode()))
    assert {name: base64.urlsafe_b64decode(f"{digest[7:]}=") for name, digest, _ in listed} == {
        name: hashlib.sha256(content).digest() for name, content in files.items()
    }
    assert not any(bytes(ROOT) + b"/src" in content or "direct_url" in name for name, content in files.items())

    (tmp_path / "assay.yaml").write_text("judges: {j: {model: {provider: qwen, name: b}}}")
    again = assay.init(tmp_path)
    assert (again.written, "step Run" in again.notes[1], "DASHSCOPE_API_KEY" in again.notes[1]) == ([], True, True)


def test_data_outside_the_repository_is_pointed_out(tmp_path):
    (tmp_path / "repository" / ".git").mkdir(parents=True)
    (data := tmp_path / "q.csv").write_text("Question,Answer\nWhere?,Paris\n")
    assert "CI cannot read ../q.csv" in assay.init(tmp_path / "repository", data=data).notes[-1]
