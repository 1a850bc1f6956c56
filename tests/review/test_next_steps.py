"""What a command or a REVIEW says to do next works when it is done."""

import csv
import shlex
from pathlib import Path

import pytest
from support.files import write_rows, write_suite

import assay


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fill(sheet, label):
    with open(sheet, encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with open(sheet, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("code", "label"), *((row["code"], label(row)) for row in rows)])
    return len(rows)


def judged_suite(server, answers, floor=0.75, **judge):
    return write_suite(
        Path("my evals"), {"m": {"judge": "j", "min": floor}}, answers, judges={"j": server.judge(**judge)}
    )


def test_each_printed_command_leads_to_the_next(cli, server):
    suite = judged_suite(server, [f"{'fine' if n % 2 else 'bad'} {n}" for n in range(60)])
    assay.run(suite)
    said = cli("label", "draw", suite, "--labellers", 1).err.replace("sheet.xlsx", "sheet.csv")
    for verb in ("export", "import", "gold", "calibrate"):
        words = shlex.split(said.splitlines()[-1])[1:]
        assert verb in words[:2]
        outcome = cli(*words)
        assert outcome.code == 0, outcome.err
        if verb == "export":
            fill("sheet.csv", lambda row: "pass" if "fine" in row["answer"] else "fail")
        said = outcome.out
    assert "QUALIFIED" in said
    (suite / "assay.yaml").write_text((suite / "assay.yaml").read_text().replace("is good", "is great"))
    assert "under another criterion" in cli("label", "gold", suite).err


@pytest.mark.parametrize(("failures", "floor", "offered"), [(19, 0.87, 19 + 2), (0, 0.99, 0)])
def test_a_small_run_that_the_judges_error_keeps_open_offers_its_flags_and_two_decoys(
    cli, server, failures, floor, offered
):
    suite = judged_suite(server, ["fine"] * (120 - failures) + ["bad"] * failures, floor)
    kinds = [("fine", "pass")] * 43 + [("bad", "pass")] * 7 + [("bad", "fail")] * 45 + [("fine", "fail")] * 5
    gold = [{"id": f"g{n}", "input": f"{n}?", "answer": text, "label": label} for n, (text, label) in enumerate(kinds)]
    assert assay.calibrate(suite, "j", write_rows(Path("gold.jsonl"), gold)).outcome == "qualified"
    run = assay.run(suite)
    assert (run.verdict, assay.export_review(run.folder, "li.csv")) == ("REVIEW", offered)
    if offered:
        assert "assay review export" in run.report.reasons[0].next_step
        fill("li.csv", lambda row: "pass")
        assert assay.import_review(run.folder, ["li.csv"]).run.verdict == "PASS"


def test_pass_or_fail_settles_a_review_but_calibration_asks_for_levels(cli, server):
    rubric = {"criterion": "The answer is good.", "anchors": {"0": "Bad.", "1": "Fair.", "2": "Good."}, "pass_at": 1}
    server.respond = lambda call: '{"label": "2"}'
    run = assay.run(judged_suite(server, ["fine"], 0.01, rubric=rubric))
    assay.export_review(run.folder, "li.csv")
    fill("li.csv", lambda row: "不通过")
    assert assay.import_review(run.folder, ["li.csv"]).run.report.metrics["m"].value == 0
    task = assay.draw_task("my evals", "j")
    assay.export_sheet("my evals", task.id, "t.csv")
    fill("t.csv", lambda row: "pass")
    assert "where 1 and above pass" in cli("label", "import", task.id, "t.csv", "--person=li", "--suite=my evals").err
