"""Whose labels a sheet holds, and what a team is told on its way from a first REVIEW to a release."""

import subprocess

import pytest
from support.files import write_rows, write_suite
from support.sheets import fill
from support.web import careful, judged_suite, numbered

import assay
from assay.records.people import local_person
from assay.report.view import metric_lines
from assay.runs.verification.release import Demands

CHECKLIST = {"min": 0.5, "basis": "observed"}


def exported(run):
    assay.export_review(run.folder, sheet := run.folder.parent / "sheet.csv")
    return sheet


def test_a_general_file_name_invents_nobody(tmp_path, cli):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3), metric=CHECKLIST))
    said = cli("review", "import", run.folder, fill(exported(run), "sheet")).out
    assert f"The labels in sheet.csv were recorded under the name {local_person()}." in said


def test_a_second_sheet_does_not_make_a_second_person(tmp_path, cli):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3), metric=CHECKLIST))
    sheet = exported(run)
    assert assay.import_review(run.folder, [fill(sheet, "测试员甲")]).people == ["测试员甲"]
    for name in ("测试员甲-2", "测试员甲（1）", "测试员甲 - 副本"):
        with pytest.raises(assay.InputError, match="another sheet from 测试员甲"):
            assay.import_review(run.folder, [fill(sheet, name)])
    corrected = fill(sheet, "测试员甲-2", lambda answer: "fail")
    assert cli("review", "import", run.folder, corrected, "--person", "测试员甲").code == 1
    assert assay.import_review(run.folder, [fill(sheet, "t1"), fill(sheet, "t2")]).people == ["t1", "t2"]


def test_an_unknown_on_the_baselines_side_shows_beside_the_change(tmp_path):
    run = assay.run(judged_suite(tmp_path, numbered(fine=25), numbered(old=25), CHECKLIST | {"max_drop": 0.1}))
    filled = fill(exported(run), "li", lambda answer: "insufficient_evidence" if answer == "old 0" else careful(answer))
    lines = metric_lines(assay.import_review(run.folder, [filled]).run.report)
    assert [line.cases for line in lines if line.metric == "good"] == ["25", "25, 1 unknown"]


def test_the_way_to_a_certificate_names_the_gold_file_and_its_bar_names_the_missing_failures(tmp_path, cli):
    run = assay.run(judged_suite(tmp_path, numbered(fine=3)))
    assert "'assay label gold SUITE'" in run.report.reasons[0].next_step
    assert "assay label gold" in cli("calibrate", tmp_path, "--judge", "j", "--gold", tmp_path / "gold.jsonl").err
    assert [cli("label", word, "--suite", tmp_path).code for word in ("draw", "list")] == [0, 0]
    assert "--suite" not in cli("label", "gold", "--suite", tmp_path).err
    rows = [{"input": f"About {text}?", "answer": text, "label": careful(text)} for text in numbered(fine=30, bad=8)]
    kappa = assay.calibrate(tmp_path, "j", write_rows(tmp_path / "gold.jsonl", rows)).requirements[0]
    assert (kappa.outcome, kappa.needed) == ("undecided", "≥ 0.6, lower bound ≥ 0.4, on 10 failing answers (has 8)")


def test_a_checklists_range_says_what_it_is(tmp_path):
    rule = {"check": "contains", "value": "yes", "min": 0.9, "basis": "observed"}
    reason = assay.run(write_suite(tmp_path, {"m": rule}, ["yes", "no", "no", None])).report.reasons[0]
    assert reason.message.startswith("m is [25.0%, 50.0%] on these very cases (unknown results at worst and at best)")


def test_a_run_of_uncommitted_files_is_not_released(tmp_path):
    write_suite(tmp_path, {"m": {"check": "contains", "value": "yes", **CHECKLIST}}, ["yes"])
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in ("init", "add .", "commit -m first"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    with (tmp_path / "assay.yaml").open("a") as suite:
        suite.write("\n")
    found = assay.verify(assay.run(tmp_path).folder, Demands(release=True))
    assert [problem.code for problem in found.problems] == ["edited_files"]
