"""The pages on labelling, review, the web app, data sets and monitoring, followed as a reader would."""

import json
import re
import shlex
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import uvicorn
from fastapi.testclient import TestClient
from support.files import read_rows, write_rows, write_suite
from support.model_server import Http
from support.sheets import fill, save_sheet
from support.traffic import write_day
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
    page = examples("docs/web-app.md")
    assay.run(judged_suite(HERE, ["fine"]))
    _install, start = page.lines()
    printed, runs = serve(page, start, lambda app: as_owner(app).get("/runs").text)
    assert ("/login?token=" in printed, "REVIEW" in runs) == (True, True)
    _, _, listed, revoked, logged = page.run()
    assert ("viewer" in listed.out, revoked.out) == (True, "Tokens revoked: 2\n")
    assert json.loads(logged.out)[0]["action"] == "token.revoke"
    add, share = page.lines()
    token = page.command(add).out.strip()

    def visit(app):
        return Person(TestClient(app, base_url="https://assay.example.com"), token).get("/users").status_code

    printed, status = serve(page, share, visit)
    assert ("token" in printed, status) == (False, 200)


def test_datasets(examples, server):
    page, start = examples("docs/datasets.md"), datetime(2026, 3, 1, tzinfo=UTC)
    log = [
        {"request_id": f"r{n}", "time": (start + timedelta(hours=n)).isoformat(), "category": "ab"[n % 2]}
        | {"question": chr(0x4E00 + 2 * n) + chr(0x4E01 + 2 * n), "response": "bad"}
        for n in range(600)
    ]
    Path("logs").mkdir()
    write_rows(Path("logs/03-15.jsonl"), log)
    page.run()
    sizes = {path.stem: len(read_rows(path)) for path in Path("sets").iterdir()}
    assert sizes == {"development": 175, "calibration": 75, "regression": 125, "sentinel": 25, "holdout": 100}

    server.respond = lambda call: json.dumps({"paraphrases": ["one", "two", "three"]})
    shutil.rmtree("ledger")
    metrics = {"ok": {"check": "min_length", "value": 5, "min": 0.9}}
    write_suite(HERE, metrics, ["no"], cases=[{"critical": True}], judges={"grounded": server.judge()})
    save_sheet(Path("old.csv"), read_rows(Path("cases.jsonl")))
    assay.export_review(assay.run(HERE).folder, "sheet.csv")
    assay.import_review("assay-report", [fill(Path("sheet.csv"), "li", lambda answer: "fail")])
    _, from_review, _, changes = page.run()
    assert "Already there: q0000" in from_review.out
    assert "4 added, 0 removed, 0 changed, 1 unchanged" in changes.out


def test_holdouts(examples):
    page = examples("docs/holdouts.md")
    Path("sets").mkdir()
    for role in ("development", "holdout"):
        write_rows(Path(f"sets/{role}.jsonl"), [{"id": role, "input": f"A {role} question"}])
    _, shown, retired = page.run(skip=["git add"])
    assert re.search(r"holdout\s+1\s+1\s+0/10", shown.out)
    assert re.search(r"audit\s+1\s+1\s+0/10", retired.out)
    assert Path("ledger/events.jsonl").exists()


def test_monitoring(examples, server, monkeypatch):
    page = examples("docs/monitoring.md")
    write_suite(HERE, {"good": {"check": "not_contains", "value": "bad", "min": 0.8}}, ["fine"])
    write_day(HERE, 0, count=50, bad=0.9, variant="v1", retry=False).rename("logs/v1.jsonl")
    write_day(HERE, 0, count=50, bad=0.9, variant="v2", retry=True)
    monkeypatch.setenv("ASSAY_WEBHOOK_URL", server.url)
    server.respond = lambda call: Http(200, {})
    page.save()
    assert "ALARM" in page.command(*page.lines({"SUITE": "."}), code=3).out
    assert [(call.body["state"], call.body["subject"]) for call in server.calls] == [("raised", "good")]
    [compared] = page.run({"SUITE": "."})
    assert re.search(r"Requests retried.*\+100\.0%", compared.out)
