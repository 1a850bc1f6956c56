import json
import sys
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from scipy.stats import binom
from support.files import results_of, write_rows, write_suite
from support.model_server import Http, completion, verdict

import assay

RIGHT = {"right": {"check": "equals", "value": "1"}}
USED = {"answer": "a", "usage": {"input_tokens": 1000, "output_tokens": 100, "cached_tokens": 400}}
PRICED = {"predictions": "candidate.jsonl", "price": {"input": 2, "output": 10, "cached_input": 0.5}}


def run_repeats(folder, metrics, tries, **keys):
    """`tries` holds each case's answers; None is an error."""
    write_suite(folder, metrics, ["-"] * len(tries), repeats=len(tries[0]), **keys)
    rows = [
        {"id": f"q{number:04}", **({"error": "down"} if answer is None else {"answer": answer})}
        for number, answers in enumerate(tries)
        for answer in answers
    ]
    write_rows(folder / "candidate.jsonl", rows)
    return assay.run(folder)


def scores(run, metric, side="candidate"):
    return [result.get("score") for result in results_of(run, metric, side) if result]


@pytest.mark.parametrize("k", [1, 2, 5])
def test_the_estimates_are_the_mean_over_every_choice_of_k_tries(tmp_path, k):
    tries = ["1" * passed + "0" * (5 - passed) for passed in range(6)]
    metrics = {name: {"check": name, "of": "right", "k": k} for name in ("pass_at_k", "pass_all_k")}
    run = run_repeats(tmp_path, RIGHT | metrics, tries)
    for name, passes in (("pass_at_k", lambda chosen: "1" in chosen), ("pass_all_k", lambda chosen: "0" not in chosen)):
        assert scores(run, name) == pytest.approx([fmean(map(passes, combinations(case, k))) for case in tries])
        assert (run.report.metrics[name].cases, run.report.metrics[name].groups) == (6, 6)


def test_an_unknown_try_counts_only_where_it_could_matter_and_a_lent_answer_is_no_try(tmp_path):
    metrics = RIGHT | {"any": {"check": "pass_at_k", "of": "right", "k": 2}}
    run = run_repeats(tmp_path, metrics, [["1", None], ["0", None]], baseline=["1", "1"])
    assert scores(run, "any") == [1, None]
    assert (scores(run, "right", "baseline"), scores(run, "any", "baseline")) == ([1] * 4, [None] * 2)


def test_choosing_a_case_by_id_keeps_its_repeats(tmp_path):
    metrics = {
        "right": RIGHT["right"] | {"where": {"id": "q0001"}},
        "any": {"check": "pass_at_k", "of": "right", "k": 2},
    }
    assert scores(run_repeats(tmp_path, metrics, ["00", "01"]), "any") == [1]


def test_diversity(tmp_path):
    tries = [["A b c", "a b, c."], ["a b c", "a b d"], ["可以退货", "不能换款"], ["yes", "no"], ["a", None]]
    tries += [["a b", " "], ["<think>x y</think>a b", "<think>z w</think>a b"]]
    run = run_repeats(tmp_path, {"varied": {"check": "diversity"}}, tries)
    assert scores(run, "varied") == [0, pytest.approx(2 / 3), 1, 1, None, None, 0]


def test_the_users_command_runs_the_tests_and_sees_no_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "k")
    (tmp_path / "tests.py").write_text(
        "import json, os, sys\nassert 'SHOP_API_KEY' not in os.environ\n"
        "exec(open(sys.argv[1]).read() + json.load(open(sys.argv[2]))['test'])"
    )
    tests = {"check": "command", "run": [sys.executable, "-S", "tests.py", "{answer}", "{case}"], "code_block": True}
    metrics = {"tests": tests | {"workers": 2}, "any": {"check": "pass_at_k", "of": "tests", "k": 1}}
    tries = [["Here:\n```python\ndouble = lambda x: 2 * x\n```", "double = lambda x: x\n"]]
    run = run_repeats(tmp_path, metrics, tries, cases=[{"test": "assert double(2) == 4"}])
    assert (scores(run, "tests"), scores(run, "any")) == ([1, 0], [0.5])
    assert "AssertionError" in results_of(run, "tests")[1]["detail"]


@pytest.mark.parametrize(
    ("options", "score"),
    [
        ({"run": "sleep 30", "timeout": 0.05}, None),
        ({"run": "sleep 30", "timeout": 0.05, "timeout_fails": True}, 0),
        ({"run": "sh -c no-such-runner"}, None),
    ],
)
def test_a_runner_that_gives_no_verdict(tmp_path, options, score):
    assert scores(assay.run(write_suite(tmp_path, {"m": {"check": "command", **options}}, ["a"])), "m") == [score]


def test_latency_quantiles_have_the_exact_order_statistic_interval(tmp_path):
    metrics = {"fast": {"check": "latency", "at_most_ms": 197, "min": 0.95}}
    answers = [{"answer": "a", "latency_ms": ms} for ms in range(1, 201)]
    report = assay.run(write_suite(tmp_path, metrics, answers)).report
    [measure] = report.measures
    for share, found in ((0.5, measure.p50), (0.95, measure.p95)):
        assert found.value == np.quantile(range(1, 201), share, method="inverted_cdf")
        assert (found.low, found.high) == (binom.ppf(0.025, 200, share), binom.ppf(0.975, 200, share) + 1)
    assert (measure.p95.high, report.verdict) == (197, "PASS")


def test_calls_that_never_answered_leave_p95_without_an_upper_bound(tmp_path):
    answers = [{"answer": "a", "latency_ms": 5}] * 190 + [{"error": "timeout"}] * 8 + ["a"] * 2
    report = assay.run(write_suite(tmp_path, {"m": {"check": "latency", "at_most_ms": 9, "min": 0.95}}, answers)).report
    [measure] = report.measures
    assert (measure.unknown, measure.p50.high, measure.p95.high, report.verdict) == (10, 5, None, "REVIEW")


def test_cost_includes_judging_even_from_the_store_and_missing_usage_is_not_free(tmp_path, server):
    silent = Http(200, completion(verdict("pass")).body | {"usage": None})
    server.respond = lambda call: silent if call.section("answer") == "b" else verdict("pass")
    metrics = {
        "cost": {"check": "cost", "at_most": 0.0025},
        "alone": {"check": "cost", "at_most": 0.0025, "judging": False},
        "good": {"judge": "j"},
    }
    answers, judges = [USED, "a", USED | {"answer": "b"}], {"j": server.judge(price={"input": 1, "output": 5})}
    folder = write_suite(tmp_path, metrics, answers, judges=judges)
    suite = folder / "assay.yaml"
    suite.write_text(json.dumps(json.loads(suite.read_text()) | {"candidate": PRICED}))
    generating, judging = (600 * 2 + 400 * 0.5 + 100 * 10) / 1e6, (100 * 1 + 10 * 5) / 1e6
    for _ in range(2):
        run = assay.run(folder)
        assert results_of(run, "cost")[0]["raw"] == pytest.approx(generating + judging)
        assert (scores(run, "cost"), scores(run, "alone")) == ([0, None, None], [1, None, 1])


def test_a_judge_without_a_price_is_named_before_any_call(tmp_path, server, cli):
    metrics = {"cost": {"check": "cost", "at_most": 1}, "good": {"judge": "j"}}
    done = cli("run", write_suite(tmp_path, metrics, [USED], judges={"j": server.judge()}))
    assert (done.code, server.calls) == (2, []) and "'price' for the model of 'j'" in done.err
