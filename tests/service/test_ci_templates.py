"""The shipped CI files: linted, and their shell steps run for real against the service and the stand-in."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from support.files import ROOT, write_suite
from support.forge_server import PROJECT
from support.team import BAD, GOOD, ODD, eventually, sha, write_answers

from assay.server.service.worker import working

pytestmark = [pytest.mark.tier2, pytest.mark.parametrize("location", ["sqlite"], indirect=True)]

CI = ROOT / "src" / "assay" / "cli" / "starter" / "ci"
CLEAN = {"no_leak": {"check": "not_contains", "value": "bad", "hard": True}}


def load(path):
    return YAML(typ="safe").load(path)


def github_scripts(steps):
    assert (steps[-1]["if"], steps[-1]["uses"].partition("@")[0]) == ("always()", "actions/upload-artifact")
    return {step["name"]: step["run"] for step in steps if "run" in step}


def shell(script, folder, **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-eo", "pipefail", "-c", "\n".join(script) if isinstance(script, list) else script]
    return subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path} | variables).returncode


def test_linters_accept_them(tmp_path, location, examples):
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    (tmp_path / ".git").mkdir()
    shutil.copy(ROOT / "action.yml", tmp_path)
    for path in CI.glob("github-*.yml"):
        shutil.copy(path, workflows)
    steps = examples("docs/how-to/ci.md#the-github-action").yaml({"YOUR-ORG/assay@COMMIT": "./"})
    job = {"runs-on": "ubuntu-latest", "steps": steps}
    (workflows / "action.yml").write_text(json.dumps({"on": "pull_request", "jobs": {"gate": job}}))
    assert shell("actionlint", tmp_path) == 0
    assert shell("check-jsonschema --builtin-schema vendor.github-actions action.yml", ROOT) == 0
    assert shell("check-jsonschema --builtin-schema vendor.gitlab-ci gitlab-*.yml", CI) == 0
    for path in CI.glob("gitlab-*.yml"):
        jobs = load(path)
        # With workflow rules, a job that has none of its own joins the merge request's pipeline.
        assert jobs.pop("workflow")["rules"][-1] == {"when": "always"}
        kept = [jobs.get(job.get("extends"), job)["artifacts"] for job in jobs.values()]
        assert {(artifacts["when"], artifacts["access"]) for artifacts in kept} == {("always", "developer")}
        assert not any("allow_failure" in job for job in jobs.values())


def test_every_action_is_pinned_by_hash(location):
    text = "".join(path.read_text(encoding="utf-8") for path in [ROOT / "action.yml", *CI.glob("github-*.yml")])
    used = re.findall(r" uses: (.*)", text)
    assert used
    assert [one for one in used if not re.fullmatch(r"[\w/-]+@[0-9a-f]{40} # v[\d.]+", one)] == []


def test_no_bare_name_reaches_pip(tmp_path, location):
    scripts = [
        github_scripts(load(ROOT / "action.yml")["runs"]["steps"])["Install"],
        *(github_scripts(job["steps"])["Install"] for job in load(CI / "github-service.yml")["jobs"].values()),
        *load(CI / "gitlab-service.yml")[".assay"]["before_script"],
    ]
    for script in scripts:
        for source, code in [("assay", 2), ("", 2), ("./assay", 9)]:
            assert shell(f"pip() {{ exit 9; }}\n{script}", tmp_path, SOURCE=source, ASSAY_SOURCE=source) == code


def test_each_comment_that_init_writes_has_its_chinese(location):
    text = "".join(path.read_text(encoding="utf-8") for path in CI.glob("*-files.yml"))
    chinese = tomllib.loads((CI / "comments.zh.toml").read_text(encoding="utf-8"))
    assert set(re.findall(r"(?m)^ *# (.*)", text)) == set(chinese)


@pytest.mark.parametrize("file", ["action", "workflow"])
def test_github_with_files_only(tmp_path, forge, file, location):
    steps = load(ROOT / "action.yml")["runs"] if file == "action" else load(CI / "github-files.yml")["jobs"]["assay"]
    scripts, forge.heads[7] = github_scripts(steps["steps"]), sha(1)
    variables = {"ASSAY_SUITE": "my evals", "SUITE": "my evals", "NAME": "gate", "COMMIT": sha(1), "PULL_REQUEST": "7"}
    variables |= {"STORE": str(tmp_path / "store.db")}
    variables |= {"GITHUB_REPOSITORY": "acme/bot", "GITHUB_API_URL": forge.url, "GITHUB_SERVER_URL": forge.url}
    for metrics, code, state in [(CLEAN, 0, "success"), ({"typo": {"check": "jsno"}}, 2, "error")]:
        write_suite(tmp_path / "my evals", metrics, ["fine"])
        assert [shell(scripts[name], tmp_path, **variables) for name in ("Run", "Publish")] == [code, 0]
        assert forge.state(sha(1), "assay/gate") == state
        if code == 0:
            assert shell(scripts["Summary"], tmp_path, GITHUB_STEP_SUMMARY="step.md") == 0
    assert (tmp_path / "step.md").read_text(encoding="utf-8").startswith("## PASS")


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_gitlab_with_files_only(tmp_path, forge, location):
    job, forge.heads[7] = load(CI / "gitlab-files.yml")["assay"], sha(1)
    write_suite(tmp_path, CLEAN, ["bad"])
    variables = job["variables"] | {"CI_COMMIT_SHA": sha(1), "CI_MERGE_REQUEST_IID": "7", "CI_PROJECT_ID": "77"}
    variables |= {"CI_MERGE_REQUEST_PROJECT_ID": str(PROJECT), "CI_API_V4_URL": forge.url, "CI_JOB_URL": forge.url}
    assert shell(job["script"], tmp_path, **variables) == 1
    assert (forge.state(sha(1), "assay/gate"), len(forge.comments)) == ("failed", 1)

    write_suite(tmp_path, CLEAN, [{"error": "down"}])
    for nothing_holds_it in ({"GITLAB_TOKEN": ""}, {"GITLAB_TOKEN": "revoked"}, {"CI_MERGE_REQUEST_IID": ""}):
        assert shell(job["script"], tmp_path, **variables | nothing_holds_it) == 3
    assert (shell(job["script"], tmp_path, **variables), forge.state(sha(1), "assay/gate")) == (0, "pending")


def test_github_with_the_service(start, forge):
    team = start(metrics=CLEAN)
    jobs, forge.heads[7], signer = load(CI / "github-service.yml")["jobs"], sha(1), team.service.key.signer
    variables = {"ASSAY_SUITE": "bot", "SUITE": "bot", "ASSAY_SIGNER": signer, "SIGNER": signer, "COMMIT": sha(1)}
    variables["PREDICTIONS"] = write_answers(team.home / "predictions.jsonl", GOOD).name
    release = github_scripts(jobs["release-check"]["steps"])["Verify"]
    with working(team.service):
        assert shell(release, team.home, **variables) == 2
        action = github_scripts(load(ROOT / "action.yml")["runs"]["steps"])["Submit"]
        assert shell(action, team.home, PULL_REQUEST="7", **variables) == 0
        assert eventually(lambda: forge.state(sha(1)) == "success")
        assert shell(github_scripts(jobs["submit"]["steps"])["Submit"], team.home, **variables) == 0
        assert shell(release, team.home, **variables) == 0


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_gitlab_with_the_service(start, forge):
    team = start(metrics=CLEAN)
    jobs, forge.heads[7] = load(CI / "gitlab-service.yml"), sha(1)
    variables = {"ASSAY_SUITE": "bot", "ASSAY_SIGNER": team.service.key.signer, "CI_MERGE_REQUEST_IID": "7"}
    with working(team.service):
        for job, commit, answers, code in [
            ("assay", 1, [*ODD[:3], {"error": "down"}], 0),
            ("assay-release-check", 2, BAD, 1),
            ("assay-release-check", 3, GOOD, 0),
            ("assay-release-check", 3, BAD, 4),
        ]:
            write_answers(team.home / "predictions.jsonl", answers)
            assert shell(jobs[job]["script"], team.home, CI_COMMIT_SHA=sha(commit), **variables) == code
    assert forge.state(sha(1)) == "pending"
