"""What a report says claims no more than its results show, and blames only what is at fault."""

import pytest
from support.sheets import fill, read_sheet
from support.web import judged_suite, numbered

import assay
from assay.labels.review.sheet_names import next_sheet, person_of
from assay.report.view import slice_lines

SCREEN = {"max_drop": 0.05, "basis": "screen"}
SAFE = {"check": "not_contains", "value": "CANARY"}


def pairs(folder, answers, baseline, **keys):
    return judged_suite(folder, answers, baseline, SCREEN, "pairwise", **keys)


def test_a_screen_names_the_metric_that_may_have_dropped_most(tmp_path):
    suite = pairs(tmp_path, numbered(bad=4, good=96), numbered(fine=100)) / "assay.yaml"
    rule = '"metrics": {"rule": {"check": "not_contains", "value": "x", "max_drop": 0.05, "basis": "screen"},'
    suite.write_text(suite.read_text().replace('"metrics": {', rule))
    report = assay.run(suite, allow_uncertified=True).report
    assert report.verdict == "PASS"
    assert report.metrics["good"].low < report.metrics["rule"].change.low < 0
    assert "good may have dropped by up to" in report.conclusion


def test_a_judge_that_gave_no_votes_is_not_blamed_on_the_candidate(tmp_path, cli):
    said = cli("run", pairs(tmp_path, [None, *numbered(odd=49)], numbered(fine=50)), "--allow-uncertified")
    summary = (tmp_path / "assay-report" / "summary.md").read_text()
    assert said.code == 3
    assert "cannot rule out even a large drop in good" in summary
    assert "50 of 50 cases have no result for good" in summary
    assert "Fix the candidate" not in summary


def test_unknowns_of_both_sides_are_counted_as_such():
    cases = [{"id": name, "input": name} for name in "abc"]
    answers = [{"id": name, "answer": "yes"} for name in "abc"]
    run = assay.evaluate(cases, answers[1:], {"safe": SAFE | {"hard": True}}, baseline=answers[:2])
    assert "the candidate and the baseline together: missing_prediction 2" in run.report.reasons[0].next_step


def test_a_slice_shows_which_figure_is_held_to_the_threshold():
    cases = [{"id": str(n), "input": f"q{n}", "category": "abc"[min(n // 10, 2)]} for n in range(100)]
    answers = [{"id": str(n), "answer": "CANARY" if n in (0, 1) else "yes"} for n in range(100)]
    metric = SAFE | {"min": 0.9, "slices": {"category": {"b": {"min": 0.8}}}}
    report = assay.evaluate(cases, answers, {"safe": metric}, slices=["category"]).report
    lines = {line.label: (line.value, line.threshold, line.verdict) for line in slice_lines(report, "safe")}
    assert lines["category = a"] == ("80.0%", "upper end ≥ 90.0%", "PASS")
    assert lines["category = b"] == ("100.0%", "≥ 80.0%", "PASS")


def test_a_new_baseline_invents_no_changes(tmp_path, cli):
    first, second = ["bad 0", "fine 1", "fine 2", "fine 3"], ["good 0", "bad 1", "good 2", "good 3"]
    cli("run", pairs(tmp_path, second, first), "--allow-uncertified")
    said = cli("run", pairs(tmp_path, [*second[:3], "bad 3"], second), "--allow-uncertified").out
    assert "worse or became unknown (1): q0003" in said
    assert "got better" not in said
    said = cli("run", pairs(tmp_path, [*second[:3], "bad 3"], numbered(harsh=4)), "--allow-uncertified").out
    assert "The baseline has changed" in said
    assert "Cases that got" not in said


def test_the_next_sheet_keeps_its_person(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(judged_suite(tmp_path, numbered(good=20)))
    cli("run")
    cli("review", "export", "assay-report", "sheet.csv")
    assert "under claim, the wrong words" in read_sheet(tmp_path / "sheet.csv")[0]["rubric"]
    filled = fill(tmp_path / "sheet.csv", "测试员甲", lambda answer: "pass" if answer == "good 1" else "")
    assert "测试员甲-next.xlsx" in cli("review", "import", "assay-report", filled).out
    cli("review", "export", "assay-report", "测试员甲-next.xlsx")
    filled = fill(tmp_path / "测试员甲-next.xlsx", "测试员甲-next")
    assert "under the name 测试员甲." in cli("review", "import", "assay-report", filled).out


def test_a_sheet_that_could_split_a_person_is_refused(tmp_path):
    assert person_of(tmp_path / next_sheet("QA/Li"), ["QA/Li"]) == "QA/Li"
    for name in ("next.xlsx", "Li-next (1).xlsx"):
        with pytest.raises(assay.InputError, match="another sheet from Li"):
            person_of(tmp_path / name, ["Li"])


def test_init_names_a_repeated_question(tmp_path, cli):
    (tmp_path / "a.csv").write_text("question,answer\nHow long?,A day\nWhere?,Here\nHow long?,Two days\n")
    said = cli("init", tmp_path / "evals", "--data", tmp_path / "a.csv", "--ci", "none").out
    assert "Asked more than once, with every row kept as a case: How long?\n" in said
    assert "no_refusal:" in said
