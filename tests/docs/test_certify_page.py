"""The page on certifying a judge, followed as a reader would."""

import csv
import json
import shlex
import shutil
from pathlib import Path

import pytest
import uvicorn
from fastapi.testclient import TestClient
from sklearn.metrics import cohen_kappa_score
from support import tunable
from support.files import read_rows, write_suite
from support.model_server import verdict
from support.sheets import fill, read_sheet
from support.web import Person, judged_suite, numbered

import assay

HERE = Path()


def write_csv(name, rows):
    with open(name, "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def save(name, rows):
    write_csv(name, [rows[0], *(row.values() for row in rows)])


def test_from_fifty_labels_to_a_certificate(examples, server, monkeypatch):
    def answers(start, count, failing):
        kinds = [
            ("So sorry about that!", "fail") if n % failing == 0 else ("Open Orders.", "pass") for n in range(count)
        ]
        return [["question", "answer", "label"], *([f"Question {start + n}", *kind] for n, kind in enumerate(kinds))]

    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.respond = lambda call: verdict(
        "fail" if "Sympathy" in str(call.body) and "sorry" in call.section("answer") else "pass"
    )
    for name, rows in (
        ("fifty", answers(0, 50, 4)),
        ("holdout", answers(50, 120, 4)),
        ("cases", answers(200, 100, 20)),
    ):
        write_csv(f"{name}.csv", rows)
    assert "matches 13 of 13" in examples("docs/how-to/certify.md#").follow()[1].out


def test_labelling(examples, monkeypatch):
    page, suite = (
        examples("docs/how-to/certify.md#label-as-a-team"),
        judged_suite(HERE, numbered(fine=60, bad=40)) / "assay.yaml",
    )
    suite.write_text(suite.read_text().replace('"j"', '"grounded"'))
    assay.run(HERE, judge_all=True)
    draw, start = page.lines()
    task = page.command(draw).out.strip()
    apps = []
    monkeypatch.setattr(uvicorn.Server, "run", lambda server, sockets: apps.append(server.config.app))
    page.command(shlex.join([*shlex.split(start, comments=True), "--port", "0"]))
    owner = Person(TestClient(apps[0], base_url="http://127.0.0.1"), apps[0].state.site.startup_token)
    assert "Start labelling" in owner.get(f"/tasks/{task}").text
    export, hand_in = page.lines({"TASK": task})
    page.command(export)
    fill(Path("sheet.xlsx"), "sheet")
    assert "New labels from the sheet: 100" in page.command(hand_in).out
    assert assay.import_sheet(HERE, task, "sheet.xlsx", "zhao").progress.settled == 100
    page.run()
    assert sorted(row["label"] for row in read_rows(Path("labels/grounded.jsonl"))) == ["fail"] * 40 + ["pass"] * 60
    # Answers that are labelled already are not asked about again, and a filled sheet is never overwritten.
    judged_suite(HERE, numbered(new=50))
    suite.write_text(suite.read_text().replace('"j"', '"grounded"'))
    assay.run(HERE, judge_all=True)
    Path("sheet.xlsx").unlink()
    exec(page.text("python"), {})
    assert len(read_sheet(Path("sheet.xlsx"))) == 40


def test_calibration(examples, server):
    metrics, judges = {"m": {"judge": "j", "min": 0.8}}, {"j": server.judge()}
    write_suite(Path(), metrics, ["fine"], judges=judges)
    labels = ["pass", "fail"] * 20
    second = ["fail", *labels[1:]]
    rows = (
        f"q{n},c{n // 2},{'fine' if label == 'pass' else 'bad'},{label},{label},{second[n]}\n"
        for n, label in enumerate(labels)
    )
    Path("labels.csv").write_text("question,conversation,answer,label,first,second\n" + "".join(rows))
    assay.calibrate(".", "j", "labels.csv")
    assert Path("certificates/j.json").exists()

    write_suite(
        Path(), metrics, ["fine"], judges=judges, **examples("docs/how-to/certify.md#what-a-judge-must-show").yaml()
    )
    stricter = assay.calibrate(".", "j", "labels.csv")
    assert stricter.outcome == "undecided"
    assert {"severe_miss", "false_block"} < {need.code for need in stricter.requirements}

    kappa = json.loads(examples("docs/how-to/certify.md#agreement-between-any-columns").run()[0].out)["kappa"]
    assert (round(kappa["value"], 9), kappa["groups"]) == (round(cohen_kappa_score(labels, second), 9), 20)


@pytest.mark.tier2
def test_tuning(examples):
    page = examples("docs/how-to/certify.md#tune-the-judge")
    judges = {"j": {"rubric": "r.yaml", "model": {"python": "model.py:model"}}}
    write_suite(Path(), {"m": {"judge": "j", "min": 0.8}}, ["fine"], judges=judges)
    shutil.copy(tunable.__file__, "model.py")
    Path("r.yaml").write_text("criterion: It helps.\n")
    save("labels.csv", tunable.labelled())
    planned, offered, accepted = page.run({"SUITE": ".", "NAME": "j"})
    assert ("at most 174 calls" in planned.out, "IMPROVED" in offered.out, "QUALIFIED" in accepted.out) == (True,) * 3

    more = [row | {"answer": row["answer"].replace("maybe", "never")} for row in tunable.labelled(100, 100)]
    save("more-labels.csv", [row | {"answer": row["answer"].replace("guaranteed", "never")} for row in more])
    names = {}
    exec(page.text("python", {"NAME": "j"}), names)
    assert names["found"].calibration.outcome == "qualified"
    assert all(word in Path("r.yaml").read_text() for word in ("maybe", "never"))
