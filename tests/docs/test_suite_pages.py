"""The examples in the reference for suites and files."""

import json
from pathlib import Path

import openpyxl
from support.files import read_rows, write_rows, write_suite
from support.model_server import verdict

import assay


def test_the_suites_page(examples, server):
    page = examples("docs/reference/suites.md#")
    local = f"provider: openai, base_url: '{server.url}'"
    page.save("assay.yaml", {"provider: openai": local, "provider: deepseek": local})
    server.respond = lambda call: verdict("tie" if call.section("first") else "3")
    answers = {"good": '{"answer": "In 3 days."}', "prose": "In 3 days.", "leak": '{"answer": "CANARY-7f3a"}'}
    case = {"input": "When?", "category": "legal", "must_contain": ["3 days"], "contexts": ["It takes 3 days."]}
    write_rows(Path("cases.jsonl"), [{"id": name, **case} for name in answers])
    write_rows(Path("new.jsonl"), [{"id": name, "answer": answer} for name, answer in answers.items()])
    write_rows(Path("approved.jsonl"), [{"id": name, "answer": answers["good"]} for name in answers])
    run = assay.run(".", judge_all=True)
    metrics = run.report.metrics
    assert (run.verdict, metrics["no_leak"].failed_outright) == ("BLOCK", ["leak"])
    assert (metrics["format"].value, metrics["facts"].change.regressed) == (2 / 3, ["leak", "prose"])
    assert (metrics["grounded"].value, metrics["preferred"].value) == (2 / 3, 0)
    assert not [call for call in server.calls if call.section("answer") == answers["prose"]]


def test_a_profile_proves_a_wider_margin_and_keeps_the_screens_limit(examples):
    keys = examples("docs/reference/suites.md#profiles").yaml()
    cases = [{"must_contain": ["ok"]}] * 600

    def verdicts(lost):
        answers = ["no"] * lost + ["ok"] * (600 - lost)
        suite = write_suite(
            Path(f"lost-{lost}"), keys["metrics"], answers, ["ok"] * 600, cases, profiles=keys["profiles"]
        )
        return [assay.run(suite, profile=profile).verdict for profile in ("commit", "release")]

    assert verdicts(2) == ["PASS", "PASS"]
    # Six points are provably under 11, but they are over the screen's 5.
    assert verdicts(36) == ["PASS", "BLOCK"]


def test_your_own_check(examples):
    page = examples("docs/reference/suites.md#your-own-check")
    own = write_suite(Path("own"), page.yaml()["metrics"], ["See policy 4.", "No idea.", ""])
    (own / "checks.py").write_text("def cites_policy(case, prediction):\n    return prediction.answer[0] == 'S'\n")
    cites = assay.run(own).report.metrics["cites"]
    assert (cites.value, cites.unknown_causes) == (0.5, {"check_error": 1})


def test_the_files_page(examples):
    suite = examples("docs/reference/suites.md#files-of-rows").yaml() | {
        "metrics": {"answered": {"check": "min_length", "value": 1}}
    }
    Path("assay.yaml").write_text(json.dumps(suite))
    book = openpyxl.Workbook()
    for month, ticket in (("February", "006"), ("March", "007")):
        sheet = book.create_sheet(month)
        sheet.append(["Ticket", "Customer message"])
        sheet.append([ticket, f"Asked in {month}"])
    book.save("tickets.xlsx")
    Path("run.csv").write_text("Ticket,Bot reply\n007,Hello\n")
    folder = assay.run(".").folder
    assert read_rows(folder / "cases.jsonl") == [{"id": "007", "input": "Asked in March"}]
    assert read_rows(folder / "predictions.jsonl") == [{"id": "007", "answer": "Hello"}]
