"""The expected values are those that each tool's own file holds; see written/README.md."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.files import read_rows, write_rows
from support.promptfoo import GRADER

import assay
from assay.suite.importers.importing import import_results

WRITTEN = Path(__file__).parent / "written"


def outcomes(run, metric):
    results = {row["id"]: row.get("candidate", {}).get(metric) for row in read_rows(run.folder / "results.jsonl")}
    return {name: result.get("unknown", result.get("score")) for name, result in results.items() if result}


def by_id(path):
    return {row["id"]: row for row in read_rows(path)}


@pytest.mark.parametrize("name", ["results.json", "results.jsonl"])
def test_promptfoo_results(tmp_path, name):
    done = import_results(WRITTEN / "promptfoo" / name, tmp_path)
    plain, brief = (assay.run(tmp_path, candidate=path, out=tmp_path / path.stem) for path in done.predictions.values())
    assert list(done.predictions) == ["plain", "brief"]
    assert outcomes(plain, "llm-rubric") == {
        "refund": 1,
        "退款多久到账": 1,
        "question.txt": 0,
        "garbled judge": "missing_reply",
        "outage": "target_error",
        "cut off": "target_error",
    }
    assert [outcomes(run, "contains-2") for run in (plain, brief)] == [{"refund": 1}, {"refund": 0}]
    assert outcomes(plain, "javascript") == {"refund": 1}
    assert (outcomes(plain, "contains-advisory"), outcomes(plain, "weighted")) == ({"weighted": 0}, {"weighted": 1})
    assert set(outcomes(plain, "icontains-advisory").values()) == {0}
    assert (plain.verdict, brief.verdict) == ("REVIEW", "BLOCK")
    refund = by_id(done.predictions["brief"])["refund"]
    assert (refund["answer"], refund["usage"]) == ("3 days.", {"input_tokens": 100, "output_tokens": 10})


def test_promptfoo_results_are_a_baseline_for_their_own_config(tmp_path, cli, openai):
    source = WRITTEN / "promptfoo"
    config = (source / "promptfooconfig.yaml").read_text(encoding="utf-8")
    (tmp_path / "promptfooconfig.yaml").write_text(config.replace("javascript", "not-contains"), encoding="utf-8")
    (tmp_path / "question.txt").write_bytes((source / "question.txt").read_bytes())
    old = import_results(source / "results.json", tmp_path / "old").predictions["plain"]
    cli("run", tmp_path, "--filter-prompts", "plain", "--grader", GRADER, "--baseline", old)
    assert by_id(tmp_path / "assay-report" / "predictions.jsonl").keys() == by_id(old).keys()
    rules = json.loads((tmp_path / "assay-report" / "report.json").read_bytes())["metrics"]["rules"]
    assert rules["change"]["regressed"] == ["refund"]


def test_a_recorded_pass_with_score_zero_is_unknown(tmp_path):
    row = next(row for row in read_rows(WRITTEN / "promptfoo" / "results.jsonl") if row["testIdx"] == 0)
    row["gradingResult"]["componentResults"][0]["score"] = 0
    done = import_results(write_rows(tmp_path / "results.jsonl", [row]), tmp_path / "out")
    assert outcomes(assay.run(done.suite), "llm-rubric") == {"refund": "contradictory"}


@pytest.mark.parametrize(("name", "epochs"), [("shop.json", [""]), ("shop.eval", ["", "#2"])])
def test_inspect_logs(tmp_path, name, epochs):
    run = assay.run(import_results(WRITTEN / "inspect" / name, tmp_path).suite)
    shared = {"refund": 1, "007": 1, "parcel": 0, "outage": "target_error", "cut": "target_error"}
    for metric, garbled in (("includes", 0), ("model_graded_qa", "missing_reply")):
        expected = shared | {"garbled": garbled}
        assert outcomes(run, metric) == {case + epoch: one for case, one in expected.items() for epoch in epochs}
    assert run.report.metrics["includes"].groups == 6
    assert list(run.report.judges) == ["model_graded_qa"]
    refund = by_id(tmp_path / "cases.jsonl")["refund"]
    assert (refund["ground_truth"], refund["category"]) == ("3 days", "billing")


def test_samples_that_an_inspect_run_never_reached_are_unknown(tmp_path):
    log = json.loads((WRITTEN / "inspect" / "shop.json").read_bytes())
    log["samples"] = [sample for sample in log["samples"] if sample["id"] == "refund"]
    (tmp_path / "log.json").write_text(json.dumps(log))
    run = assay.run(import_results(tmp_path / "log.json", tmp_path / "out").suite, allow_uncertified=True)
    assert (run.verdict, run.report.metrics["includes"].unknown) == ("REVIEW", 5)


@pytest.mark.parametrize("name", ["scores.csv", "scores.jsonl"])
def test_ragas_scores(tmp_path, name):
    run = assay.run(import_results(WRITTEN / "ragas" / name, tmp_path).suite)
    questions = ["How long does a refund take?", "退款多久到账", "Where is my parcel?", "Confuse the judge."]
    assert [outcomes(run, "exact_match")[one] for one in questions] == [1, 0, 0, 0]
    assert [outcomes(run, "time_limit")[one] for one in questions] == [1, 1, 0, "missing_reply"]
    assert list(run.report.judges) == ["time_limit"]
    predictions = by_id(run.folder / "predictions.jsonl")
    assert [[passage["text"] for passage in predictions[one]["retrieved"]] for one in questions] == [
        ["Refunds take 3 days.", "Cards"],
        ["退款 3 天到账。"],
        [],
        ['It\'s a "test".'],
    ]


def test_ragas_rows_without_scores_say_what_is_left_to_do(tmp_path, cli):
    outcome = cli("import", WRITTEN / "ragas" / "dataset.jsonl", "--out", tmp_path)
    assert (outcome.code, "Add metrics" in outcome.out) == (0, True)
    assert by_id(tmp_path / "cases.jsonl")["退款多久到账"]["ground_truth"] == "3 天"


def test_a_spoilt_or_empty_score_is_unknown_and_still_gates(tmp_path):
    scores = [1, 1, "#DIV/0!", 10**400]
    rows = [
        {"question": f"q{n}", "answer": "a", "exact_match": one, "faithfulness": None} for n, one in enumerate(scores)
    ]
    run = assay.run(import_results(write_rows(tmp_path / "rows.jsonl", rows), tmp_path / "out").suite)
    assert {name: (one.unknown, one.verdict) for name, one in run.report.metrics.items()} == {
        "exact_match": (2, "REVIEW"),
        "faithfulness": (4, "REVIEW"),
    }


def test_a_score_column_that_is_blank_throughout_is_all_unknown(tmp_path):
    (tmp_path / "rows.csv").write_text("user_input,response,reference,exact_match,faithfulness\na,x,,1,\nb,y,,1,\n")
    done = import_results(tmp_path / "rows.csv", tmp_path / "out")
    assert {name: one.unknown for name, one in done.metrics.items()} == {"exact_match": 0, "faithfulness": 2}


def test_chinese_names_are_imported_under_an_ascii_locale(tmp_path):
    (tmp_path / "评分.csv").write_text("user_input,response,忠实度\n问题,回答,0.9\n", encoding="utf-8")
    locale = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    subprocess.run(
        [sys.executable, "-m", "assay", "import", "评分.csv"], cwd=tmp_path, env=os.environ | locale, check=True
    )
    assert outcomes(assay.run(tmp_path / "imported"), "忠实度") == {"问题": 1}


def test_graded_scores_pass_at_a_stated_level(tmp_path, cli):
    rows = [
        {"question": "a", "answer": "x", "faithfulness": 0.8, "noise_sensitivity": 0.1, "stars": 5},
        {"question": "b", "answer": "y", "faithfulness": 0.5, "noise_sensitivity": 0.9, "stars": 2},
    ]
    file = write_rows(tmp_path / "rows.jsonl", rows)
    assert "--pass-at stars=SCORE" in cli("import", file, "--out", tmp_path / "plain").out
    assert list(assay.run(tmp_path / "plain").report.metrics) == ["faithfulness", "noise_sensitivity"]
    cli("import", file, "--out", tmp_path / "told", "--pass-at", "stars=4")
    run = assay.run(tmp_path / "told")
    assert [outcomes(run, name) for name in run.report.metrics] == [{"a": 1, "b": 0}] * 3


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("log.eval", "not an archive", "as Inspect writes it"),
        ("log.json", '{"version": 2, "eval": {"model": "m"}}', "no results"),
        ("out.json", '{"results": {"results": [{"testIdx": "x"}]}}', "as promptfoo writes it"),
        ("log.json", '{"version": 2, "eval": {"model": "m"}, "samples": true}', "no results"),
        ("out.json", '{"results": ', "out.json:1: Not valid JSON"),
        ("log.json", '{"version": 2, "eval": {"model": "\\ud83d"}}', "no results"),
        ("rows.csv", "question,answer\na,b\n,c\n", "rows.csv:3: This row has no 'user_input'"),
        ("rows.csv", "a,b\n1,2\n", "rows.csv:2: This is not from"),
    ],
)
def test_other_files_are_refused_and_nothing_is_written(tmp_path, cli, name, content, said):
    (tmp_path / name).write_text(content)
    outcome = cli("import", tmp_path / name, "--out", tmp_path / "out")
    assert (outcome.code, (tmp_path / "out").exists()) == (2, False)
    assert said in outcome.err


def test_an_import_overwrites_nothing(tmp_path, cli):
    (tmp_path / "assay.yaml").write_text("mine")
    assert cli("import", WRITTEN / "ragas" / "scores.csv", "--out", tmp_path).code == 2
    assert (tmp_path / "assay.yaml").read_text() == "mine"
