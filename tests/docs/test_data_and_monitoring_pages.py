"""The pages on test data and monitoring, followed as a reader would."""

import json
import re
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

from support.files import read_rows, write_rows, write_suite
from support.model_server import Http
from support.sheets import fill, save_sheet
from support.traffic import write_day

import assay

HERE = Path()


def test_datasets(examples, server):
    page, start = examples("docs/how-to/data.md#build-a-set-from-logs"), datetime(2026, 3, 1, tzinfo=UTC)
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
    _, from_review, _, changes = examples("docs/how-to/data.md#turn-a-failure-into-a-case").run()
    assert "Already there: q0000" in from_review.out
    assert "4 added, 0 removed, 0 changed, 1 unchanged" in changes.out


def test_holdouts(examples):
    page = examples("docs/how-to/data.md#protect-a-holdout")
    Path("sets").mkdir()
    for role in ("development", "holdout"):
        write_rows(Path(f"sets/{role}.jsonl"), [{"id": role, "input": f"A {role} question"}])
    _, shown, retired = page.run(skip=["git add"])
    assert re.search(r"holdout\s+1\s+1\s+0/10", shown.out)
    assert re.search(r"audit\s+1\s+1\s+0/10", retired.out)
    assert Path("ledger/events.jsonl").exists()


def test_monitoring(examples, server, monkeypatch):
    page = examples("docs/how-to/monitoring.md")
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
