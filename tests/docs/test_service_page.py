"""The service page's examples of the web app. Those that need a running service are in tests/service."""

import json
import shlex
from pathlib import Path

import pytest
import uvicorn
from fastapi.testclient import TestClient
from support.web import Person, judged_suite

import assay

HERE = Path()


@pytest.fixture
def serve(monkeypatch):
    """Run an `assay serve` line on a free port, and have `visit` use its app in place of waiting for Ctrl+C."""

    def run(page, line, visit):
        visited = []
        monkeypatch.setattr(uvicorn.Server, "run", lambda server, sockets: visited.append(visit(server.config.app)))
        outcome = page.command(shlex.join([*shlex.split(line, comments=True), "--port", "0"]))
        return outcome.out, *visited

    return run


def as_owner(app):
    return Person(TestClient(app, base_url="http://127.0.0.1"), app.state.site.startup_token)


def test_web_app(examples, serve):
    page = examples("docs/how-to/service.md#")
    assay.run(judged_suite(HERE, ["fine"]))
    _install, start = page.lines()
    printed, runs = serve(page, start, lambda app: as_owner(app).get("/runs").text)
    assert ("/login?token=" in printed, "REVIEW" in runs) == (True, True)
    page = examples("docs/how-to/service.md#add-people")
    _, _, listed, revoked, logged = page.run()
    assert ("viewer" in listed.out, revoked.out) == (True, "Tokens revoked: 2\n")
    assert json.loads(logged.out)[0]["action"] == "token.revoke"
    add, share = page.lines()
    token = page.command(add).out.strip()

    def visit(app):
        return Person(TestClient(app, base_url="https://assay.example.com"), token).get("/users").status_code

    printed, status = serve(page, share, visit)
    assert ("token" in printed, status) == (False, 200)
