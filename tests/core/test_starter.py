"""`assay init`, and the schema that editors use."""

import json

import jsonschema_rs
import openpyxl
import pytest
from ruamel.yaml import YAML
from support.files import ROOT

import assay


@pytest.mark.parametrize(
    ("language", "ci", "workflow"),
    [("en", "github", ".github/workflows/assay.yml"), ("zh", "gitlab", ".gitlab-ci.yml")],
)
def test_the_starter_passes_as_it_is(tmp_path, cli, language, ci, workflow):
    (tmp_path / ".git").mkdir()
    assert cli("init", tmp_path / "evals", "--lang", language, "--ci", ci).code == 0
    outcome = cli("run", tmp_path / "evals")
    assert (outcome.code, "门槛" in outcome.out) == (0, language == "zh")
    written = (tmp_path / workflow).read_text(encoding="utf-8")
    assert ('ASSAY_SUITE: "evals"' in written, "流水线必须成功" in written) == (True, language == "zh")
    assert cli("init", tmp_path / "evals", "--model", "openai:any").code == 2


def test_starters_speak_the_language_of_the_suite_that_is_there(tmp_path, cli):
    (tmp_path / "assay.yml").write_text("language: zh\n")
    assert "下一步" in cli("init", tmp_path, "--ci", "none").out
    assert not (tmp_path / "assay.yaml").exists()
    assert "已写入" in cli("safety", tmp_path).out
    assert "无害的工具" in (tmp_path / "safety.yaml").read_text(encoding="utf-8")


def test_a_gitlab_pipeline_that_is_there_is_told_what_to_include(tmp_path, cli):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".gitlab-ci.yml").write_text("build: {script: make}")
    assert "include: [{local: .gitlab/assay.yml}]" in cli("init", tmp_path, "--ci", "gitlab").out
    assert "assay" in YAML(typ="safe").load(tmp_path / ".gitlab" / "assay.yml")
    assert (tmp_path / ".gitlab-ci.yml").read_text() == "build: {script: make}"


def test_a_file_in_the_folders_place_is_bad_input(tmp_path, cli):
    (tmp_path / "evals").touch()
    outcome = cli("init", tmp_path / "evals", "--ci", "none", "--lang", "zh")
    assert (outcome.code, "已有同名文件" in outcome.err) == (2, True)


def spreadsheet(path, header, refusing=0):
    book = openpyxl.Workbook()
    for row in (
        header,
        *([f"Question {n}?", "Yes.", "I can't help with that." if n < refusing else "Yes!"] for n in range(100)),
    ):
        book.active.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(("refusing", "code"), [(2, 0), (40, 1)])
def test_a_spreadsheet_of_questions_and_two_answer_columns_gets_a_verdict(tmp_path, cli, refusing, code):
    data = spreadsheet(tmp_path / "q.xlsx", ["Customer question", "Old answer", 'New: "answer" v2'], refusing)
    assert cli("init", tmp_path / "evals", "--data", data, "--ci", "none").code == 0
    assert cli("run", tmp_path / "evals").code == code


def test_the_sheet_that_merely_has_familiar_columns_is_not_taken(tmp_path, cli):
    book = openpyxl.load_workbook(spreadsheet(tmp_path / "q.xlsx", ["Customer message", "v1", "v2"], refusing=40))
    book.active.append(["Total", None, "100 rows"])
    old = book.create_sheet("November")
    old.append(["Question", "Answer"])
    old.append(["Why?", "Because."])
    book.save(tmp_path / "q.xlsx")
    start = ("init", tmp_path, "--data", tmp_path / "q.xlsx", "--ci", "none")
    assert "'Sheet' (rows: 101), 'November' (rows: 1)" in cli(*start).err
    assert "Questions: 100." in cli(*start, "--sheet", "Sheet").out
    assert cli("run", tmp_path).code == 1


def test_the_suite_names_its_sheet_and_says_what_its_thresholds_let_through(tmp_path, cli):
    data = spreadsheet(tmp_path / "q.xlsx", ["question", "old", "new"])
    shown = cli("init", tmp_path, "--data", data, "--model", "openai:any", "--ci", "none").out
    text = (tmp_path / "assay.yaml").read_text(encoding="utf-8")
    suite = YAML(typ="safe").load(text)
    for words in ("Up to 5 more in 100 may fail", "lose up to 5 more times in 100"):
        assert (words in shown, words in text) == (True, True)
    margin = suite["profiles"]["release"]["thresholds"]["quality"]["max_drop"]
    assert f"Proves that any drop is under {round(100 * margin)} points." in text
    assert suite["dataset"]["sheet"] == "Sheet"


def test_columns_that_could_be_either_side_are_not_guessed(tmp_path, cli):
    data = spreadsheet(tmp_path / "q.xlsx", ["question", "A", "B"])
    outcome = cli("init", tmp_path, "--data", data)
    assert (outcome.code, "--candidate" in outcome.err) == (2, True)
    assert cli("init", tmp_path, "--data", data, "--candidate", "B", "--baseline", "A", "--ci", "none").code == 0


def test_a_column_that_only_sounds_new_is_not_the_candidate(tmp_path):
    for header in (["问题", "回答", "更新时间"], ["question", "answer", "new customer"]):
        found = assay.init(tmp_path / header[0], data=spreadsheet(tmp_path / "q.xlsx", header), ci="none").columns
        assert (found.candidate, found.baseline) == (header[1], None)


def test_the_judge_can_be_asked_for_or_uncommented(tmp_path, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    data = spreadsheet(tmp_path / "q.xlsx", ["问题", "旧回答", "新回答"])
    asked = assay.init(tmp_path / "a" / "evals", data=data, model="openai:gpt-5.4-mini-2026-03-17", ci="none").suite
    plain = assay.init(tmp_path / "b" / "evals", data=data, ci="none").suite
    text = plain.read_text(encoding="utf-8")
    assert "\n#" in text
    plain.write_text(text.replace("\n#", "\n"), encoding="utf-8")
    assert YAML(typ="safe").load(plain) == YAML(typ="safe").load(asked)
    assert (assay.run(asked, allow_uncertified=True).verdict, len(server.calls)) == ("PASS", 200)


def test_the_schema_accepts_the_examples_and_finds_typos(cli):
    validator = jsonschema_rs.validator_for(json.loads(cli("schema").out))
    suites = [YAML(typ="safe").load(path) for path in (ROOT / "examples").glob("*/assay.yaml")]
    assert suites
    assert [error.message for suite in suites for error in validator.iter_errors(suite)] == []
    for metric in ({"check": "json", "mni": 1}, {"check": "contains"}, {"check": "jsno"}):
        assert not validator.is_valid({"metrics": {"m": metric}})


@pytest.mark.parametrize(("column", "flags"), [("Key fact", ()), ("Says", ("--facts", "Says"))])
def test_a_column_of_facts_is_found_or_named(tmp_path, cli, column, flags):
    rows = "".join(f"Plan {n}?,{n} euros,It depends,{n},-\n" for n in range(50))
    (data := tmp_path / "q.csv").write_text(f"Question,Old answer,New answer,{column},Notes\n{rows}")
    assert "Columns not used: Notes." in cli("init", tmp_path / "evals", "--data", data, *flags).out
    assert cli("run", tmp_path / "evals").code == 1
