import os
import shutil
import signal
from dataclasses import dataclass

import pytest
from hypothesis import settings
from support.examples import Examples
from support.model_server import ModelServer

from assay.cli import main
from assay.records.messages import using_language

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# A background job inherits an ignored Ctrl-C, and would pass that on to the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    """No test sees the machine's keys, language, store or CI."""
    for name in list(os.environ):
        if name.startswith(
            ("ASSAY_", "GITHUB_", "CI_", "OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_")
        ) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    # The cloud libraries would otherwise read the user's own files, and ask an instance metadata service.
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "GOOGLE_APPLICATION_CREDENTIALS"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "EnvironmentCredential")
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the `assay` command in this process."""

    def call(*arguments):
        capsys.readouterr()
        with using_language(None), pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stopped.value.code or 0, *capsys.readouterr())
        assert "Traceback" not in outcome.err, outcome.err
        return outcome

    return call


@pytest.fixture
def examples(cli, monkeypatch, tmp_path):
    """Open a page of the docs in an empty working folder. The test must use every example on it."""
    monkeypatch.chdir(tmp_path)
    opened = []

    def open_page(page):
        opened.append(Examples(page, cli, monkeypatch))
        return opened[-1]

    yield open_page
    assert {page.page: page.left for page in opened if page.left} == {}


@pytest.fixture
def server():
    with ModelServer() as started:
        yield started
        started.shutdown()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
