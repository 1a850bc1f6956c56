import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from support.files import read_rows, write_rows
from support.forge_server import TOKEN, GitHubServer, GitLabServer
from support.model_server import verdict, word_judge
from support.postgres import location, postgres, postgres_server
from support.team import add_people, eventually, kill, serving, settle, sha, write_answers, write_service

from assay.files.seal import KEY_VARIABLE, new_secret
from assay.labels.review.queue import decide_again, open_queue
from assay.labels.sheets import export_sheet, hand_in_sheet
from assay.server.client import ServiceClient
from assay.store import Store

__all__ = ["location", "postgres", "postgres_server"]


@pytest.fixture
def forge(request, monkeypatch):
    kind = getattr(request, "param", "github")
    monkeypatch.setenv(f"{kind.upper()}_TOKEN", TOKEN)
    with {"github": GitHubServer, "gitlab": GitLabServer}[kind]() as started:
        yield started
        started.shutdown()


@pytest.fixture
def judge(server, monkeypatch):
    """Abstains on the answer 'odd'. The service's signing key is set too."""
    monkeypatch.setenv(KEY_VARIABLE, new_secret())
    monkeypatch.setenv("JUDGE_KEY", "judge-secret-2fd4e1c67a2d")
    server.respond = lambda call: verdict("abstain") if call.section("answer") == "odd" else word_judge(call)
    return server.judge(api_key_env="JUDGE_KEY", retries=0)


class Team:
    def __init__(self, home, service, url, forge, monkeypatch):
        self.home, self.service, self.url, self.forge, self._patch = home, service, url, forge, monkeypatch
        self.store, self.tokens = service.store, add_people(service.store)
        monkeypatch.setenv("ASSAY_URL", url)
        self.client("robot")

    def client(self, person):
        """From here on, commands run as this person too."""
        self._patch.setenv("ASSAY_TOKEN", self.tokens[person])
        return ServiceClient()

    def push(self, commit, answers, pull_request=7, person="robot", **options):
        """A commit and its CI job's submission, before the service has done anything."""
        self.forge.heads[pull_request] = sha(commit)
        file = answers and write_answers(self.home / "answers.jsonl", answers)
        return self.client(person).submit("bot", file, commit=sha(commit), pull_request=pull_request, **options)

    def submit(self, *arguments, **options):
        return self.now(self.push(*arguments, **options))

    def now(self, found):
        settle(self.service)
        return self.client("robot").job(found.job)

    def download(self, found):
        return self.client("robot").download(found, self.home / f"job-{found.job}", [self.service.key.signer])

    def review(self, found, label):
        task, sheet = open_queue(self.store, found.run), self.home / "sheet.jsonl"
        export_sheet(self.store, task, sheet)
        write_rows(sheet, [row | {"label": label, "reason": "Read it."} for row in read_rows(sheet)])
        hand_in_sheet(self.store, task, sheet, "lee")
        decide_again(self.store, found.run, self.home / "reviewed", self.service.suite("bot"))


@pytest.fixture
def start(tmp_path, location, judge, forge, monkeypatch):
    """Start the service, with changes to its file or its suite. Its work is done when a test settles it."""
    with ExitStack() as stack:

        def started(**options):
            config = write_service(tmp_path, judge, forge, **options)
            service, url = stack.enter_context(serving(config, stack.enter_context(Store(location))))
            return Team(tmp_path, service, url, forge, monkeypatch)

        yield started


@pytest.fixture
def team(start):
    return start()


@pytest.fixture
def spawn(tmp_path, monkeypatch):
    """Start a process, with its output added to output.log. Each one is gone when the test ends."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    with ExitStack() as stack:
        log = stack.enter_context((tmp_path / "output.log").open("ab"))

        def started(*command):
            words = [str(word) for word in command]
            process = subprocess.Popen(words, cwd=tmp_path, stdout=log, stderr=log, start_new_session=True)
            stack.callback(kill, process)
            return process

        yield started


@pytest.fixture
def serve(spawn, tmp_path):
    """Start `assay serve`, and wait until it listens."""

    def started(*options):
        log = tmp_path / "output.log"
        before = log.read_text().count("Assay is at")
        process = spawn("assay", "serve", *options)
        eventually(lambda: log.read_text().count("Assay is at") > before or process.poll() is not None)
        assert process.returncode is None, log.read_text()
        return process

    return started
