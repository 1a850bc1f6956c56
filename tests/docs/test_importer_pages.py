"""The examples on the pages about other tools' files."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from support.files import ROOT, write_rows
from support.promptfoo import asserting, echo_or_judge, write_config

import assay
from assay.cli.starter.first_suite import SUGGESTED_MODEL


@pytest.fixture(autouse=True)
def shop(server, monkeypatch):
    """Leaves the card out of one answer in eight, and when told to be brief the days out of one in four."""

    def respond(call):
        if call.section("answer") is not None:
            return echo_or_judge(call)
        order = int(call.prompt.split()[-1])
        days = "" if "brief" in call.prompt and order % 4 == 1 else " in 3 days"
        return f"Order {order} is refunded{days}" + (" to your card." if order % 8 else ".")

    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.respond = respond


def fill_in(sheet):
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert all("Mentions the card" in row.values() for row in rows)
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"label": "pass" if "card" in row["answer"] else "fail"} for row in rows)


def test_coming_from_promptfoo(examples):
    page = examples("docs/how-to/promptfoo.md#turn-the-config-into-a-release-gate")
    assertions = [{"type": "contains", "value": "3 days"}, {"type": "llm-rubric", "value": "Mentions the card"}]
    config = write_config(
        Path(),
        [{"vars": {"order": order}} for order in range(120)],
        prompts=["Refund order {{order}}"],
        providers=["openai:chat:shop-1"],
        defaultTest={"assert": assertions},
    )
    examples("docs/how-to/promptfoo.md#").run()
    page.run()
    page.save()
    page.run()
    draw, export = page.lines()
    task = page.command(draw).out.split()[0]
    page.command(export.replace("TASK", task))
    fill_in(Path("labels.csv"))
    page.run({"TASK": task})
    config.write_text(config.read_text().replace("Refund order", "Be brief. Refund order"))
    page.run()
    report = json.loads(Path("assay-report/report.json").read_bytes())
    assert (report["judges"]["llm-rubric"]["standing"], report["uncertified"]) == ("qualified", False)
    assert len(report["metrics"]["rules"]["change"]["regressed"]) == 30


def test_a_suite_that_adds_to_a_config(examples, server):
    examples("docs/how-to/promptfoo.md#add-to-a-config").save("assay.yaml")
    # The server counts 100 tokens in and 10 out, which cost 0.000056 at the page's prices.
    tests = [
        asserting(f"Order {n}", {"type": "cost", "threshold": most}, ("llm-rubric", "Mentions the card"))
        for n, most in ((1, 0.00006), (2, 0.00005))
    ]
    write_config(Path(), tests, providers=[SUGGESTED_MODEL, "openai:nano"])
    write_rows(Path("baseline.jsonl"), [{"id": f"Order {n}", "answer": "By card.", "cost": 0} for n in (1, 2)])
    metrics = assay.run(".").report.metrics
    assert (metrics["rules"].basis, metrics["rules"].change.regressed) == ("interval", ["Order 2"])
    assert metrics["no_leak"].verdict == "PASS"
    assert {call.body["model"] for call in server.calls} == {SUGGESTED_MODEL.removeprefix("openai:")}


def test_importing_results(examples, server):
    shutil.copy(ROOT / "tests/importers/written/promptfoo/results.json", ".")
    imported, _ = examples("docs/how-to/data.md#import-another-tools-results").run()
    assert ("Cases from promptfoo: 7." in imported.out, server.calls) == (True, [])
