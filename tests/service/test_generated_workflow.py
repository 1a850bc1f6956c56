"""What `assay init` writes for CI, run step by step in fresh clones of a new repository."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from string import Template

import pytest
from ruamel.yaml import YAML
from support.forge_server import TOKEN

import assay

pytestmark = pytest.mark.tier2


def git(folder, *words):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *map(str, words)]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout.strip()


def commit_answers(repository, wrong):
    rows = "".join(f"Plan {n}?,{n} euros,{'It depends' if n < wrong else f'{n} euros a year'},{n}\n" for n in range(60))
    (repository / "q.csv").write_text(f"Question,Old answer,New answer,must_contain\n{rows}")
    git(repository, "add", ".")
    git(repository, "commit", "--allow-empty", "-qm", "Change the answers")
    return git(repository, "rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path):
    git(tmp_path, "init", "-qb", "trunk", "origin")
    (tmp_path / "origin" / ".gitignore").write_text("*.whl\n")
    commit_answers(tmp_path / "origin", wrong=0)
    return tmp_path / "origin"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """An environment with pip and no Assay. Once Assay is installed, it borrows this one's other packages."""
    folder = tmp_path_factory.mktemp("python")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder


def shell(script, folder, python, variables):
    environment = {"PATH": f"{python / 'bin'}:{os.defpath}", "PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1"} | variables
    borrowed = Path(sysconfig.get_path("purelib", vars={"base": python}), "borrowed.pth")
    borrowed.write_text("" if script.startswith("pip ") else sysconfig.get_path("purelib"))
    return subprocess.run(["bash", "-eo", "pipefail", "-c", script], cwd=folder, env=environment).returncode


class GitHubRunner:
    """Runs a workflow's job as GitHub's docs describe it, with a folder for the cache."""

    def __init__(self, repository, python, forge, secrets):
        self.repository, self.python, self.forge, self.secrets = repository, python, forge, secrets
        self.workflow = YAML(typ="safe").load(repository / ".github/workflows/assay.yml")
        self.caches, self.runs = {}, 0

    def evaluate(self, expression):
        def python_for(token):
            if token[0].startswith("'") or token[0].endswith("("):
                return token[0]
            return {"&&": " and ", "||": " or ", "!": " not "}.get(token[0]) or repr(self.context.get(token[0], ""))

        code = re.sub(r"'[^']*'|&&|\|\||!(?!=)|[a-zA-Z][\w.-]*\(?", python_for, expression)
        functions = {
            "always": lambda: True,
            "cancelled": lambda: False,
            "hashFiles": lambda name: (self.clone / name).exists(),
        }
        return eval(code.strip(), functions)

    def fill(self, text):
        return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(self.evaluate(found[1])), str(text))

    def run(self, event, commit, **facts):
        """Return whether the job passed, or None if it was skipped."""
        self.runs += 1
        self.clone, job = self.repository.with_name(f"job-{self.runs}"), self.workflow["jobs"]["assay"]
        github = {"event_name": event, "sha": commit, "token": TOKEN, "repository": "acme/bot", "run_id": self.runs}
        github |= {"event.repository.default_branch": "trunk", "run_attempt": 1, **facts}
        self.context = {f"github.{key}": value for key, value in github.items()}
        self.context |= {f"secrets.{key}": value for key, value in self.secrets.items()}
        variables = {name: self.fill(value) for name, value in self.workflow["env"].items()}
        self.context |= {f"env.{name}": value for name, value in variables.items()}
        variables |= {"GITHUB_REPOSITORY": "acme/bot", "GITHUB_STEP_SUMMARY": f"{self.clone}.md"}
        variables |= {"GITHUB_API_URL": self.forge.url, "GITHUB_SERVER_URL": self.forge.url}
        if event not in self.workflow["on"] or not self.evaluate(job["if"][3:-2]):
            return None
        passed = True
        for step in job["steps"]:
            condition = step.get("if", "")
            runs_after_a_failure = "always()" in condition or "cancelled()" in condition
            if not (passed or runs_after_a_failure) or ("if" in step and not self.evaluate(condition.strip("${} "))):
                continue
            if "uses" in step:
                self.act(step["uses"].partition("@")[0], {key: self.fill(value) for key, value in step["with"].items()})
            else:
                own = {name: self.fill(value) for name, value in step.get("env", {}).items()}
                passed &= shell(step["run"], self.clone, self.python, variables | own) == 0
        return passed

    def act(self, action, given):
        if action == "actions/checkout":
            git(self.repository, "worktree", "add", "--detach", self.clone, given["ref"])
        elif action == "actions/cache/restore":
            self.context["steps.store.outputs.cache-primary-key"] = given["key"]
            for key in [key for key in self.caches if key.startswith(given["restore-keys"])][-1:]:
                shutil.copytree(self.caches[key], self.clone / given["path"])
        elif action == "actions/cache/save":
            self.caches.setdefault(given["key"], self.clone / given["path"])

    def pull_request(self, commit):
        self.forge.heads[7] = commit
        facts = {"": True, ".number": 7, ".head.sha": commit, ".head.repo.full_name": "acme/bot"}
        return self.run("pull_request", "f" * 40, **{f"event.pull_request{key}": fact for key, fact in facts.items()})


def test_github_screens_changes_and_proves_releases(repository, python, forge):
    assay.init(repository / "my evals", data=repository / "q.csv")
    runner, good = GitHubRunner(repository, python, forge, {}), commit_answers(repository, wrong=0)
    assert runner.run("push", good, ref_type="branch", ref_name="main") is None
    assert runner.run("merge_group", good, **{"event.merge_group.head_sha": good})
    assert forge.state(good, "assay/gate") == "success"
    assert runner.run("push", good, ref_type="branch", ref_name="trunk")
    assert forge.state(good, "assay-branch/gate/release") == "success"
    assert runner.pull_request(bad := commit_answers(repository, wrong=12)) is False
    assert forge.state(bad, "assay/gate") == "failure"
    installed = subprocess.run(
        [python / "bin/python", "-c", "import assay; print(assay.__file__)"], capture_output=True, env={}
    )
    assert installed.stdout.decode().startswith(str(python))


def test_github_gets_the_judges_key_and_asks_nothing_twice(repository, python, forge, server):
    assay.init(repository, data=repository / "q.csv", model="openai:any")
    secrets = {"OPENAI_API_KEY": "key-for-this-test", "OPENAI_BASE_URL": server.url}
    runner, commit = GitHubRunner(repository, python, forge, secrets), commit_answers(repository, wrong=0)
    for _ in range(2):
        # The judge has no certificate, so the verdict is REVIEW.
        assert runner.pull_request(commit) is False
        assert (forge.state(commit, "assay/gate"), len(server.calls)) == ("pending", 120)
    assay.accept_review(runner.clone / "assay-report", "Dana", "The judge is being certified.", suite=repository)
    assert runner.pull_request(accepted := commit_answers(repository, wrong=0))
    assert forge.state(accepted, "assay/gate") == "success"


def test_gitlab_screens_changes_and_proves_releases(repository, python):
    assay.init(repository / "evals", data=repository / "q.csv", ci="gitlab")
    job, commit = YAML(typ="safe").load(repository / ".gitlab-ci.yml")["assay"], commit_answers(repository, wrong=0)
    git(repository, "clone", "-q", ".", clone := repository.with_name("job"))
    variables = job["variables"] | {"CI_COMMIT_SHA": commit}
    assert shell("\n".join(job["before_script"]), clone, python, variables) == 0
    for change, code, profile in [
        ({"CI_MERGE_REQUEST_IID": "7"}, 0, None),
        ({}, 0, "release"),
        ({"ASSAY_RELEASE_PROFILE": ""}, 1, None),
    ]:
        assert shell("\n".join(job["script"]), clone, python, variables | change) == code
        assert assay.verify(clone / "assay-report").manifest.profile == profile
    assert (clone / Template(job["cache"]["paths"][0]).substitute(variables) / "store.db").is_file()
