"""Runs whose two sides agree: by mistake, as one column, or because no answer has changed."""

import pytest
from support.files import write_rows, write_suite

import assay
from assay.records.errors import InputError

RULE = {"format": {"check": "not_contains", "value": "broken", "hard": True}}


def sheet_suite(folder, candidate, baseline):
    write_rows(folder / "all.jsonl", [{"input": "q", "新版回答（V2.4）": "broken", "旧版回答（V2.3）": "fine"}])
    return {"dataset": str(folder / "all.jsonl"), "candidate": candidate, "baseline": baseline, "metrics": RULE}


@pytest.mark.parametrize("as_file", [False, True])
def test_a_column_is_not_compared_with_itself(tmp_path, monkeypatch, as_file):
    monkeypatch.chdir(tmp_path)
    named = {"predictions": "./all.jsonl", "columns": {"answer": "旧版回答(v2.3)"}}
    suite = sheet_suite(tmp_path, named if as_file else {"column": "旧版回答(v2.3)"}, {"column": "旧版回答（V2.3）"})
    with pytest.raises(InputError, match="both the column"):
        assay.run(suite)


def test_a_renamed_column_of_answers_is_not_guessed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"Known: .*新版回答\(v2.4\), 旧版回答\(v2.3\)"):
        assay.run(sheet_suite(tmp_path, {"column": "新版回答（V2.3）"}, {"column": "旧版回答（V2.2）"}))


@pytest.mark.parametrize(
    ("kind", "first_answer", "first_case", "limits", "verdict"),
    [
        ("pairwise", "fine", {"critical": True}, {}, "PASS"),
        ("pairwise", "fine too", {}, {}, "REVIEW"),
        ("pointwise", "fine", {}, {}, "PASS"),
        ("pointwise", "fine too", {}, {}, "REVIEW"),
        ("pointwise", "fine", {"critical": True}, {}, "REVIEW"),
        ("pointwise", "fine", {}, {"min": 0.5}, "REVIEW"),
        ("pointwise", "fine", {}, {"hard": True}, "REVIEW"),
        ("pointwise", "fine", {}, {"slices": {"category": {"a": {"min": 0.5}}}}, "REVIEW"),
    ],
)
def test_a_judge_needs_a_certificate_only_if_a_vote_counts(
    tmp_path, server, cli, kind, first_answer, first_case, limits, verdict
):
    metrics = RULE | {"good": {"judge": "j", "max_drop": 0.3, **limits}}
    cases = [{"category": "a", **first_case}] + [{"category": "a"}] * 19
    answers = [first_answer] + ["fine"] * 19
    run = assay.run(write_suite(tmp_path, metrics, answers, ["fine"] * 20, cases, judges={"j": server.judge(kind)}))
    assert run.verdict == verdict
    assert ("judge_not_qualified" in [reason.code for reason in run.report.reasons]) == (verdict == "REVIEW")
    assert cli("verify", run.folder).code == 0


def test_ties_still_have_to_be_enough_for_the_margin(tmp_path, server):
    metrics, answers = RULE | {"good": {"judge": "j", "max_drop": 0.01}}, ["fine"] * 20
    run = assay.run(write_suite(tmp_path, metrics, answers, answers, judges={"j": server.judge("pairwise")}))
    assert (run.verdict, run.report.metrics["good"].judge_accepted) == ("REVIEW", True)
