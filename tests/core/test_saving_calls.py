"""Early stopping, reuse, the economy mode, the cost cap and the plan."""

import json

import pytest
from scipy import stats
from support.files import results_of, write_suite
from support.model_server import Http, verdict, word_judge

import assay
from assay.runs.record import load_record

PRICE = {"input": 1000, "output": 0}


def suite(folder, server, answers, baseline=None, metric=None, cases=None, judge=None, **keys):
    metrics = {"m": {"judge": "j", **(metric or {"min": 0.7})}}
    return write_suite(folder, metrics, answers, baseline, cases, judges={"j": judge or server.judge()}, **keys)


@pytest.mark.parametrize(("answer", "verdict"), [("fine", "PASS"), ("bad", "BLOCK")])
def test_a_clear_result_stops_at_the_first_look_and_says_so(tmp_path, server, answer, verdict):
    run = assay.run(suite(tmp_path, server, [answer] * 500), allow_uncertified=True)
    metric = run.report.metrics["m"]
    assert (run.verdict, run.report.look, len(server.calls), metric.cases, metric.not_judged) == (
        verdict,
        1,
        50,
        50,
        450,
    )
    assert "stopped_early" in [notice.code for notice in run.report.notices]
    assert load_record(run.folder).report() == run.report


def test_an_early_look_uses_its_own_strict_level(tmp_path, server):
    # Fifty passes clear 0.9 at 2.5%, but not at the first look's 0.025%; a hundred clear it at the second's 0.081%.
    report = assay.run(suite(tmp_path, server, ["fine"] * 500, metric={"min": 0.9}), allow_uncertified=True).report
    assert (report.look, report.metrics["m"].low) == (2, pytest.approx(0.00081 ** (1 / 100)))


def test_no_candidate_can_reroll_the_shuffle(tmp_path, server):
    runs = [assay.run(suite(tmp_path / answer, server, [answer] * 500), allow_uncertified=True) for answer in "ab"]
    first, second = ([n for n, result in enumerate(results_of(run, "m")) if "score" in result] for run in runs)
    assert first == second != list(range(50))


def test_critical_cases_are_all_judged_but_do_not_join_the_sample(tmp_path, server):
    cases = [{"critical": n >= 480} for n in range(500)]
    report = assay.run(suite(tmp_path, server, ["fine"] * 499 + ["bad"], cases=cases), allow_uncertified=True).report
    assert (report.metrics["m"].failed_outright, report.metrics["m"].cases) == (["q0499"], 50)


@pytest.mark.parametrize(("metric", "flags"), [({"hard": True}, {}), ({"min": 0.7}, {"judge_all": True})])
def test_a_hard_metric_or_one_flag_judges_everything(tmp_path, server, metric, flags):
    folder = suite(tmp_path, server, ["fine"] * 500, metric=metric, cases=[{"input": "same"}] * 500)
    report = assay.run(folder, allow_uncertified=True, **flags).report
    assert (report.look, report.metrics["m"].cases, len(server.calls)) == (None, 500, 1)


def test_a_slice_with_its_own_threshold_is_judged_in_full(tmp_path, server):
    cases = [{"category": "other"}] * 594 + [{"category": "medical"}] * 6
    metric = {"min": 0.7, "slices": {"category": {"medical": {"min": 0.9}}}}
    report = assay.run(
        suite(tmp_path, server, ["fine"] * 594 + ["bad"] * 6, metric=metric, cases=cases), allow_uncertified=True
    ).report
    assert (report.verdict, report.look, report.metrics["m"].slices[0].cases) == ("BLOCK", 1, 6)


def test_the_baselines_judgments_serve_the_next_candidate(tmp_path, server):
    calls = [assay.run(suite(tmp_path, server, [answer] * 5, ["old"] * 5)).meta.calls for answer in ("one", "two")]
    assert [(each.made, each.cached) for each in calls] == [(10, 0), (5, 5)]
    assert len({json.dumps(call.body["messages"][0]) for call in server.calls}) == 1


def test_one_order_halves_the_calls_and_shows_each_side_first(tmp_path, server):
    judge = server.judge("pairwise") | {"orders": "one"}
    run = assay.run(suite(tmp_path, server, ["fine"] * 40, ["bad"] * 40, {"max_drop": 0.1}, judge=judge))
    assert (run.report.metrics["m"].value, len(server.calls)) == (1, 40)
    assert 10 < sum(call.section("first") == "fine" for call in server.calls) < 30


def test_being_throttled_loses_no_case(tmp_path, server):
    server.respond = lambda call: (
        Http(429, {}, {"retry-after-ms": "5"}) if len(server.calls) % 3 == 0 else verdict("pass")
    )
    metric = assay.run(suite(tmp_path, server, ["fine"] * 40, judge=server.judge(retries=1))).report.metrics["m"]
    assert (metric.unknown, metric.value) == (0, 1)


def test_a_cost_cap_stops_with_no_verdict_and_resumes(tmp_path, server, cli):
    folder = suite(tmp_path, server, ["fine"] * 50, judge=server.judge(price={"input": 0, "output": 10_000}))
    stopped = cli("run", folder, "--allow-uncertified", "--max-cost", 3)
    assert (stopped.code, len(server.calls), (folder / "assay-report" / "report.json").exists()) == (4, 30, False)
    assert (cli("run", folder, "--allow-uncertified", "--max-cost", 3).code, len(server.calls)) == (0, 50)


def test_a_cheap_candidate_does_not_let_a_dear_judge_past_the_cap(tmp_path, server, cli):
    folder = suite(tmp_path, server, ["fine"] * 40, judge=server.judge(price={"input": 2500, "output": 0}))
    spec = json.loads((folder / "assay.yaml").read_text())
    spec["candidate"] = {
        "model": server.model(name="bot", price={"input": 1, "output": 0}),
        "prompt": "x" * 4000 + "{{input}}",
    }
    (folder / "assay.yaml").write_text(json.dumps(spec))
    assert assay.plan(folder).spending[0].input_tokens == pytest.approx(40 * 1000, rel=0.1)
    server.respond = lambda call: verdict("pass")
    assert cli("run", folder, "--max-cost", 2).code == 4
    assert 0 < sum(call.body["model"] == "judge-1" for call in server.calls) * 0.25 <= 2


def test_a_cost_cap_needs_prices_and_missing_usage_is_not_free(tmp_path, server, cli):
    assert cli("run", suite(tmp_path, server, ["fine"] * 50), "--max-cost", 3).code == 2
    server.respond = lambda call: Http(
        200, {"choices": [{"message": {"content": word_judge(call)}, "finish_reason": "stop"}]}
    )
    assert (
        cli("run", suite(tmp_path, server, ["fine"] * 50, judge=server.judge(price=PRICE)), "--max-cost", 3).code == 4
    )


def test_the_plan_counts_exactly_the_calls_that_the_run_then_makes(tmp_path, server):
    metrics = {"format": {"check": "not_contains", "value": "broken"}, "m": {"judge": "j", "after": ["format"]}}
    folder = write_suite(
        tmp_path, metrics, ["a", "b", "broken", None], ["a", "c", "d", "e"], judges={"j": server.judge(price=PRICE)}
    )
    [before] = assay.plan(folder).spending
    assert server.calls == []
    assert (before.calls, before.cost) == (assay.run(folder).meta.calls.made, pytest.approx(before.input_tokens / 1000))
    after = assay.plan(folder)
    assert (after.spending[0].calls, after.stored_replies) == (0, before.calls)


def test_the_plans_power_matches_the_exact_binomial(tmp_path, cli):
    def exact_power(groups):
        enough = next(k for k in range(1, groups + 1) if stats.beta.ppf(0.025, k, groups - k + 1) >= 0.9)
        return stats.binom.sf(enough - 1, groups, 0.97)

    folder = write_suite(tmp_path, {"m": {"check": "json", "min": 0.9}}, ["x"] * 60)
    [sizing] = assay.plan(folder, expect={"m": 0.97}).sizings
    assert sizing.power == pytest.approx(exact_power(60), abs=0.07)
    assert exact_power(sizing.groups_needed) == pytest.approx(0.8, abs=0.08)
    assert f"add {sizing.groups_needed - 60} groups" in cli("plan", folder, "--expect", "m=0.97").out
