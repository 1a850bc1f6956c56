"""A failing slice and a spent set of cases stop a release, where a note would not."""

import pytest
from support.files import read_rows, write_rows, write_suite

import assay
from assay.datasets.ledger import freeze_set

JUDGE = """
def reply(prompt):
    return '{"reason": "By its tone.", "label": "%s"}' % ("fail" if "Go away" in prompt else "pass")
"""
RULE = {"m": {"check": "contains", "value": "yes", "min": 0.5}}


def judged(folder, rare, failing):
    """Run 500 cases, of which the first `rare` are one slice and the first `failing` fail."""
    judges = {"j": {"rubric": {"criterion": "It is polite."}, "model": {"python": "judge.py:reply"}}}
    cases = [{"category": "rare" if n < rare else "usual"} for n in range(500)]
    answers = ["Go away." if n < failing else "Yes." for n in range(500)]
    write_suite(folder, {"m": {"judge": "j", "min": 0.7}}, answers, cases=cases, judges=judges, slices=["category"])
    (folder / "judge.py").write_text(JUDGE)
    return assay.run(folder, allow_uncertified=True)


def codes(run):
    return [reason.code for reason in run.report.reasons]


@pytest.mark.parametrize(
    ("rare", "failing", "verdict", "reasons"),
    [(10, 10, "BLOCK", ["slice_threshold_missed"]), (10, 0, "PASS", [])],
)
def test_a_small_slice_is_judged_in_full_before_an_early_stop(tmp_path, rare, failing, verdict, reasons):
    run = judged(tmp_path, rare, failing)
    metric = run.report.metrics["m"]
    assert (run.verdict, codes(run), metric.slices[0].cases) == (verdict, reasons, rare)
    assert metric.not_judged > 300
    assert assay.verify(run.folder).problems == []


def test_a_slice_whose_answers_are_all_missing_is_no_pass(tmp_path):
    cases = [{"category": "rare" if n < 5 else "usual"} for n in range(120)]
    run = assay.run(write_suite(tmp_path, RULE, [None] * 5 + ["yes"] * 115, cases=cases, slices=["category"]))
    assert (run.verdict, codes(run)) == ("REVIEW", ["low_coverage"])


@pytest.mark.parametrize(("failing", "verdict"), [(1, "PASS"), (2, "REVIEW")])
def test_a_slice_must_meet_a_threshold_of_its_own(tmp_path, failing, verdict):
    metrics = {"m": RULE["m"] | {"slices": {"category": {"legal": {"min": 0.9}}}}}
    cases = [{"category": "legal" if n < 10 else "usual"} for n in range(40)]
    answers = ["no"] * failing + ["yes"] * (40 - failing)
    assert assay.run(write_suite(tmp_path, metrics, answers, cases=cases)).verdict == verdict


def test_a_retired_holdout_passes_under_no_threshold_and_no_ids(tmp_path):
    write_suite(tmp_path, RULE, ["yes"] * 20)
    freeze_set(tmp_path / "cases.jsonl", suite=tmp_path, role="holdout", max_uses=1)
    assert assay.run(tmp_path).verdict == "PASS"
    run = assay.run(write_suite(tmp_path, {"m": RULE["m"] | {"min": 0.1}}, ["yes"] * 20))
    assert (run.verdict, codes(run)) == ("REVIEW", ["retired_holdout"])
    assert assay.verify(run.folder).problems == []
    assert not assay.verify(run.folder, assay.Demands(release=True)).ok

    write_suite(tmp_path, RULE, ["yes"] * 20, cases=[{"id": f"copy{n}"} for n in range(20)], dataset="copy.jsonl")
    (tmp_path / "cases.jsonl").rename(tmp_path / "copy.jsonl")
    assert codes(assay.run(tmp_path)) == ["retired_holdout"]
    assert codes(assay.run(write_suite(tmp_path, RULE, ["no"] * 20)))[0] == "threshold_missed"


def test_cases_of_a_retired_holdout_may_serve_in_a_regression_set(tmp_path):
    write_suite(tmp_path, RULE, ["yes"] * 20)
    holdout = write_rows(tmp_path / "holdout.jsonl", read_rows(tmp_path / "cases.jsonl")[:12])
    freeze_set(holdout, suite=tmp_path, role="holdout", max_uses=1)
    assay.run(tmp_path)
    assert assay.run(tmp_path).verdict == "REVIEW"
    freeze_set(tmp_path / "cases.jsonl", suite=tmp_path, role="regression")
    assert assay.run(tmp_path).verdict == "PASS"


def test_a_frozen_set_may_grow_but_not_lose_a_case(tmp_path):
    freeze_set(write_suite(tmp_path, RULE, ["yes"] * 20) / "cases.jsonl", suite=tmp_path)
    assert assay.run(write_suite(tmp_path, RULE, ["yes"] * 21)).verdict == "PASS"
    assert codes(assay.run(write_suite(tmp_path, RULE, ["yes"] * 19))) == ["frozen_cases_changed"]
