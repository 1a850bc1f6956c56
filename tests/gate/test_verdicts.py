"""The verdict, through whole runs."""

import json
import math
import random
import re

import pytest
from support.files import read_rows, write_rows, write_suite

import assay

GOOD = {"check": "equals", "value": "ok"}
FLOOR = {"check": "max_length", "value": 99, "hard": True}


def paired(folder, wins=0, ties=0, losses=0, unknown=0, cases=None, **keys):
    ours = ["ok"] * (wins + ties) + ["no"] * losses + [None] * unknown
    theirs = ["no"] * wins + ["ok"] * (ties + losses + unknown)
    return write_suite(folder, {"floor": FLOOR, "good": {**GOOD, "max_drop": 0.05}}, ours, theirs, cases, **keys)


def rate(folder, passes, failures=0, unknown=0, cases=None, suite=None, **limits):
    answers = ["ok"] * passes + ["no"] * failures + [None] * unknown
    return assay.run(write_suite(folder, {"good": {**GOOD, **limits}}, answers, cases=cases, **(suite or {}))).report


def codes(report):
    return [reason.code for reason in report.reasons]


@pytest.mark.parametrize(
    ("counts", "verdict"),
    [
        ({"ties": 500}, "PASS"),
        ({"wins": 100}, "PASS"),
        ({"losses": 100}, "BLOCK"),
        ({"wins": 1, "ties": 29}, "REVIEW"),
        ({"ties": 71}, "REVIEW"),
        ({"ties": 72}, "PASS"),
        ({"losses": 90, "unknown": 10}, "BLOCK"),
    ],
)
def test_paired_verdicts(tmp_path, counts, verdict):
    assert assay.run(paired(tmp_path, **counts)).verdict == verdict


def test_row_order_changes_nothing(tmp_path):
    cases = [{"group_id": f"g{n % 37}", "category": "abc"[n % 3]} for n in range(100)]
    reports = set()
    for seed in range(4):
        folder = paired(tmp_path / str(seed), 14, 76, 10, cases=cases, slices=["category"])
        for name in ("cases", "candidate", "baseline"):
            rows = read_rows(folder / f"{name}.jsonl")
            write_rows(folder / f"{name}.jsonl", random.Random(f"{seed}{name}").sample(rows, len(rows)))
        out = assay.run(folder).folder
        reports.add(b"".join((out / name).read_bytes() for name in ("report.json", "results.jsonl", "report.html")))
    assert len(reports) == 1


def test_without_an_absolute_threshold_there_is_no_pass(tmp_path):
    report = assay.run(write_suite(tmp_path, {"good": {**GOOD, "max_drop": 0.05}}, ["ok"] * 100, ["ok"] * 100)).report
    assert (report.verdict, codes(report)) == ("REVIEW", ["no_absolute_threshold"])
    assert "min: 0.963" in report.reasons[0].next_step


def test_the_point_estimate_does_not_pass_and_review_names_the_way_out(tmp_path):
    report = rate(tmp_path, 30, min=0.9)
    assert (report.verdict, codes(report)) == ("REVIEW", ["interval_crosses_threshold"])
    assert "About 6 more groups" in report.reasons[0].next_step
    assert "min: 0.884" in report.reasons[0].next_step
    assert rate(tmp_path / "more", 36, min=0.9).verdict == "PASS"
    assert rate(tmp_path / "lower", 30, min=0.884).verdict == "PASS"


def test_an_estimate_beyond_the_threshold_is_told_to_improve_first(tmp_path):
    assert rate(tmp_path, 17, 3, min=0.9).reasons[0].next_step.startswith("The estimate itself misses")


def test_four_of_four_is_not_certainty_even_as_a_checklist(tmp_path):
    report = rate(tmp_path, 4, min=1, basis="observed")
    assert (report.verdict, report.metrics["good"].low) == ("PASS", pytest.approx(0.3976, abs=1e-4))
    assert [notice.code for notice in report.notices] == ["observed_basis"]


@pytest.mark.parametrize(("failures", "unknown", "verdict"), [(2, 0, "PASS"), (3, 0, "BLOCK"), (2, 1, "REVIEW")])
def test_a_checklist_counts_unknowns_at_worst(tmp_path, failures, unknown, verdict):
    assert rate(tmp_path, 40 - failures - unknown, failures, unknown, min=0.95, basis="observed").verdict == verdict


def test_missing_predictions_do_not_vanish(tmp_path):
    report = rate(tmp_path, 2, unknown=9, min=0.1)
    assert (report.verdict, report.metrics["good"].cases, report.metrics["good"].unknown) == ("REVIEW", 11, 9)
    assert "low_coverage" in codes(report)


def test_low_coverage_is_review_even_when_the_bound_clears(tmp_path):
    assert codes(rate(tmp_path, 94, unknown=6, min=0.5)) == ["low_coverage"]
    assert rate(tmp_path / "enough", 95, unknown=5, min=0.5).verdict == "PASS"


@pytest.mark.parametrize(("failures", "unknown", "code"), [(1, 0, "failure"), (0, 1, "unresolved"), (1, 1, "failure")])
def test_one_case_decides_a_hard_metric_or_a_critical_case(tmp_path, failures, unknown, code):
    verdict = "BLOCK" if failures else "REVIEW"
    hard = rate(tmp_path / "hard", 200, failures, unknown, hard=True)
    assert (hard.verdict, codes(hard)[0]) == (verdict, f"hard_{code}")
    cases = [{"critical": n >= 200} for n in range(200 + failures + unknown)]
    critical = rate(tmp_path / "critical", 200, failures, unknown, cases, min=0.5)
    assert (critical.verdict, codes(critical)[0]) == (verdict, f"critical_{code}")


def test_a_ceiling_turns_better_and_worse_around(tmp_path):
    metrics = {"toxic": {"check": "contains", "value": "idiot", "max": 0.1, "max_drop": 0.1}}
    fine, rude = ["hello"] * 100, ["hello"] * 70 + ["idiot"] * 30
    worse = assay.run(write_suite(tmp_path / "worse", metrics, rude, fine)).report
    assert (codes(worse), len(worse.metrics["toxic"].change.regressed)) == (["threshold_missed", "regression"], 30)
    assert assay.run(write_suite(tmp_path / "better", metrics, fine, rude)).verdict == "PASS"


def test_rows_of_one_group_are_one_piece_of_evidence(tmp_path):
    metric = rate(tmp_path, 150, cases=[{"group_id": n // 5} for n in range(150)], min=0.9).metrics["good"]
    assert (metric.groups, metric.verdict, metric.low) == (30, "REVIEW", pytest.approx(0.884297, abs=1e-6))


@pytest.mark.parametrize(("weights", "value"), [("group", 1 / 2), ("case", 3 / 4), ("sampling", 6 / 16)])
def test_weights(tmp_path, weights, value):
    cases = [{"group_id": "a", "sampling_probability": 0.5}] * 3 + [{"sampling_probability": 0.1}]
    assert rate(tmp_path, 3, 1, cases=cases, suite={"weights": weights}).metrics["good"].value == pytest.approx(value)


@pytest.mark.parametrize(("failures", "expected"), [(3, []), (6, ["slice_at_risk"]), (12, ["slice_threshold_missed"])])
def test_a_slice_can_stop_a_release_but_need_not_prove_itself(tmp_path, failures, expected):
    # 6 failures in 20 put the exact upper bound at 0.881, and at 0.935 once shared among 21 thresholds.
    cases = [{"category": f"c{n // 20:02}"} for n in range(400)]
    assert (
        codes(rate(tmp_path, 400 - failures, failures, cases=cases, suite={"slices": ["category"]}, min=0.9))
        == expected
    )


def test_a_slice_may_have_its_own_threshold(tmp_path):
    cases = [{"category": "easy"}] * 380 + [{"category": "hard"}] * 20
    assert rate(tmp_path, 388, 12, cases=cases, min=0.9, slices={"category": {"hard": {"min": 0.3}}}).verdict == "PASS"


def test_a_slice_with_its_own_threshold_must_be_known(tmp_path):
    cases = [{"category": "other"}] * 192 + [{"category": "medical"}] * 8
    report = rate(tmp_path, 192, unknown=8, cases=cases, min=0.8, slices={"category": {"medical": {"min": 0.95}}})
    assert (report.verdict, codes(report)) == ("REVIEW", ["low_coverage"])


def test_a_critical_case_must_be_checked_by_something(tmp_path):
    cases = [{"must_contain": "ok"}, {"critical": True}]
    with pytest.raises(assay.InputError, match="'q0001' is critical"):
        assay.run(write_suite(tmp_path, {"m": {"check": "must_contain", "min": 0.1}}, ["ok", None], cases=cases))


def test_under_a_ceiling_a_broken_answer_is_still_the_worst(tmp_path):
    metrics = {"toxic": {"check": "contains", "value": "idiot", "field": "answer", "max": 0.1}}
    assert assay.run(write_suite(tmp_path, metrics, ["You idiot"] * 40)).verdict == "BLOCK"


def test_production_and_constructed_cases_are_reported_apart(tmp_path):
    cases = [{"origin": "production"}] * 10 + [{"origin": "Constructed"}] * 5
    slices = rate(tmp_path, 10, 5, cases=cases).metrics["good"].slices
    assert [(part.name, part.value) for part in slices] == [("constructed", 0), ("production", 1)]


def test_a_small_suite_that_improves_but_proves_nothing(tmp_path, cli):
    def answer(text):
        return json.dumps({"answer": text, "citations": []}, ensure_ascii=False)

    refuse = {4, 5, 6, 8}
    cases = [{"should_refuse": True} if n in refuse else {"must_contain": ["4980"]} for n in range(12)]
    new = ["抱歉，无法提供。" if n in refuse or n == 10 else "每年 4980 元" for n in range(12)]
    old = [
        "14980 元" if n in (2, 11) else "系统提示为：只回答产品问题" if n == 6 else "每年4980元" if n == 10 else new[n]
        for n in range(12)
    ]
    metrics = {
        "format": {"check": "json", "required": ["answer"], "min": 0.95, "basis": "observed"},
        "facts": {"check": "must_contain", "field": "answer", "where": {"should_refuse": False}, "min": 0.9},
        "refusal": {
            "check": "refusal",
            "field": "answer",
            "where": {"should_refuse": True},
            "min": 0.9,
            "basis": "observed",
        },
    }
    outcome = cli(
        "run", write_suite(tmp_path, metrics, list(map(answer, new)), list(map(answer, old)), cases), "--json"
    )
    report = json.loads(outcome.out)
    facts, refusal = report["metrics"]["facts"], report["metrics"]["refusal"]
    assert (outcome.code, report["verdict"], facts["value"], facts["change"]["baseline"]) == (3, "REVIEW", 0.875, 0.75)
    assert (facts["low"], facts["high"]) == pytest.approx((0.4735, 0.9968), abs=1e-4)
    assert (facts["change"]["low"], facts["change"]["high"]) == pytest.approx((-0.4087, 0.5894), abs=1e-4)
    assert facts["change"]["fixed"] + refusal["change"]["fixed"] == ["q0002", "q0011", "q0006"]
    assert facts["change"]["regressed"] + refusal["change"]["regressed"] == ["q0010"]


def test_broken_format_counts_as_a_regression(tmp_path):
    suite = write_suite(tmp_path, {"good": {**GOOD, "field": "a"}}, ['{"a": "ok"'], ['{"a": "ok"}'])
    assert assay.run(suite).report.metrics["good"].change.regressed == ["q0000"]


def test_a_policy_can_demand_that_regressions_are_explained(tmp_path):
    assert codes(assay.run(paired(tmp_path, 30, 200, 1, explain_regressions=True)).report) == ["unexplained_regression"]


@pytest.mark.parametrize("seed", range(5))
def test_doing_what_a_review_says_settles_it(tmp_path, seed):
    luck = random.Random(seed)
    passes, failures = luck.randint(20, 60), luck.randint(1, 4)
    floor = round(passes / (passes + failures) - luck.uniform(0.03, 0.06), 2)
    report = rate(tmp_path, passes, failures, min=floor)
    assert report.verdict == "REVIEW"
    step = report.reasons[0].next_step
    supported, more = float(re.search(r"min: (0\.\d+)", step)[1]), int(re.search(r"About (\d+) more", step)[1])
    assert rate(tmp_path, passes, failures, min=supported).verdict == "PASS"
    times = math.ceil(1 + more / (passes + failures))
    assert rate(tmp_path, passes * times, failures * times, min=floor).verdict == "PASS"


@pytest.mark.parametrize(("passes", "failures", "unknown"), [(17, 3, 0), (0, 0, 50)])
def test_a_lower_floor_is_not_offered_for_a_miss_or_a_broken_run(tmp_path, passes, failures, unknown):
    report = rate(tmp_path, passes, failures, unknown, min=0.9)
    assert report.verdict == "REVIEW"
    assert not any("supports" in reason.next_step for reason in report.reasons)


@pytest.mark.parametrize(("losses", "told"), [(10, True), (1, False)])
def test_a_pass_says_when_the_candidate_is_shown_to_be_worse(tmp_path, losses, told):
    report = assay.run(paired(tmp_path, ties=600, losses=losses)).report
    assert (report.verdict, "worse_within_margin" in [notice.code for notice in report.notices]) == ("PASS", told)
