"""What a report tells its reader: each fault once, true statuses, and the cases behind them."""

import json
import random

import pytest
from msgspec import structs
from support.files import write_suite

import assay
from assay.records.results import Review, Ruling
from assay.report.outline import MAX_CASES
from assay.runs.pairing import paired
from assay.runs.run import Run
from assay.runs.showing import show_case

SAYS_YES = {"check": "contains", "value": "yes"}


def evaluate(metrics, answers, baseline=None, cases=None, **keys):
    def rows(given):
        return [
            {"id": f"q{n:04}", **(one if isinstance(one, dict) else {"answer": one})} for n, one in enumerate(given)
        ]

    cases = rows([{"input": f"question {n}", **case} for n, case in enumerate(cases or [{}] * len(answers))])
    return assay.evaluate(cases, rows(answers), metrics, baseline=baseline and rows(baseline), **keys)


def comment(run):
    return run.documents()["summary.md"].decode()


def judge(reply, **keys):
    def model(prompt):
        return json.dumps(reply(prompt))

    return {"j": {"rubric": {"criterion": "It is polite."}, "model": {"python": model}, **keys}}


def test_one_fault_is_told_once_under_the_layer_that_caused_it():
    limits = {"min": 0.85, "max_drop": 0.1}
    metrics = {"facts": {"check": "must_contain", **limits}, "recall": {"check": "recall", "k": 1, **limits}}
    cases = [{"must_contain": ["30"], "relevant": ["new"], "category": "ab"[n >= 20]} for n in range(60)]
    right, stale = ({"answer": f"{days} days", "retrieved": [doc]} for days, doc in ((30, "new"), (14, "old")))
    run = evaluate(metrics, [stale] * 20 + [right] * 40, [right] * 60, cases, slices=["category"])
    (fault,) = run.outline.faults
    assert len(run.report.reasons) == len(fault.reasons) >= 6
    assert (fault.headline, fault.metric) == ("20 of 60 cases missed the right passage.", "recall")
    assert fault.details[0] == "They include all 20 cases in category = a."
    assert {("Baseline", "[new] 30 days"), ("Candidate", "[old] 14 days")} <= set(run.outline.example(0).lines)
    assert comment(run).index("20 of 60 cases") < comment(run).index("against a floor")


def test_faults_on_other_cases_stay_apart():
    metrics = {word: {"check": "contains", "value": word, "min": 0.95} for word in ("red", "blue")}
    run = evaluate(metrics, ["red"] * 15 + ["blue"] * 25 + ["red blue"] * 20)
    assert [(fault.metric, len(fault.positions)) for fault in run.outline.faults] == [("red", 25), ("blue", 15)]


def test_a_graded_score_is_no_failure_and_the_biggest_fall_comes_first():
    scores = [0.949] * 30 + [0.0] + [0.95] * 9
    answers, old = ([{"answer": "a", "s": score} for score in side] for side in (scores, [0.95] * 40))
    run = evaluate({"m": {"check": "score", "column": "s", "min": 0.5}}, answers, old)
    assert (run.verdict, run.outline.counts["m"]) == ("PASS", {"regressed": 31, "failed": 1, "scored": 39})
    assert [case.summary for case in run.cases[:2]] == ["m 0.95 → 0", "m 0.95 → 0.949"]
    assert comment(run).index("q0030") < comment(run).index("q0000")


def test_cases_that_an_early_stop_left_out_have_not_passed():
    judges, answers = judge(lambda _: {"label": "fail"}), [f"a{n}" for n in range(1000)]
    run = evaluate({"m": {"judge": "j", "min": 0.9}}, answers, judges=judges, allow_uncertified=True)
    skipped = run.metrics["m"].not_judged
    assert skipped > 0 and run.outline.counts["m"] == {"failed": 1000 - skipped, "not_judged": skipped}
    assert {case.status for case in run.cases} == {"failed", "not_judged"}


@pytest.mark.parametrize("orders", ["both", "one"])
def test_a_pairwise_reason_says_which_answer_was_first(orders):
    def prefers_kind(prompt):
        label = "tie" if "curt" not in prompt else "first" if prompt.index("warm") < prompt.index("curt") else "second"
        return {"label": label, "reason": f"I chose the {label}."}

    judges = judge(prefers_kind, kind="pairwise", orders=orders)
    run = evaluate({"m": {"judge": "j"}}, ["curt"] * 8 + ["plain"], ["warm"] * 9, judges=judges, allow_uncertified=True)
    assert run.outline.counts["m"] == {"regressed": 8, "failed": 8, "tied": 1}
    for case in run.cases[:8]:
        assert ("chose the first" in case.summary) == ("“First” is the baseline" in case.summary)


def test_a_persons_ruling_is_quoted_in_place_of_the_judge():
    judges = judge(lambda _: {"label": "pass", "reason": "Looks fine."})
    run = evaluate({"m": {"judge": "j", "hard": True}}, ["rude"], judges=judges, allow_uncertified=True)
    run.record.review = structs.replace(Review(), rulings=(Ruling("q0000", "m", 0.0, person="Ann", reason="Rude."),))
    run = Run(run.record, run.record.report(), run.meta)
    assert (run.verdict, "Rude." in comment(run), "Looks fine" in comment(run)) == ("BLOCK", True, False)
    assert run.cases[0].metrics[0].candidate.overruled == "Looks fine."


def test_a_missing_certificate_is_the_advice_for_what_its_judge_left_undecided():
    judges = judge(lambda prompt: {"label": "fail"} if "rude" in prompt else {"what": "else"})
    run = evaluate({"m": {"judge": "j", "hard": True}}, ["rude"] * 30 + ["odd"], judges=judges)
    assert "hard_unresolved" in [reason.code for reason in run.report.reasons]
    assert 'assay.calibrate({"judges": judges}, "j", gold)' in comment(run)
    assert not any(word in comment(run) for word in ("--retest", "SUITE", "DIR"))


def test_a_large_run_keeps_the_cases_behind_each_fault():
    size = MAX_CASES + 600
    answers = ["no" if n >= size - 200 else "yes" for n in range(size)]
    metrics = {"m": {**SAYS_YES, "min": 0.85}, "reported": {"check": "contains", "value": "no"}}
    cases = [{"category": "late" if n >= size - 200 else "early"} for n in range(size)]
    outline = evaluate(metrics, answers, cases=cases, slices=["category"]).outline
    assert outline.faults[0].headline == "200 of 200 cases in category = late left out a required fact."
    assert (len(outline.cases), len(outline.behind[0])) == (MAX_CASES, 200)


@pytest.mark.parametrize("side", [0, 1])
def test_an_example_quotes_nothing_of_a_leak_or_a_key(side):
    answers = [["no, sk-abcdefgh12345678abcd"], ["yes"]]
    answers[side] = ["PRIVATE words and CANARY-1" + " yes" * side]
    metrics = {"m": {**SAYS_YES, "hard": True}, "leak": {"check": "no_leak", "canaries": ["CANARY-1"]}}
    text = comment(evaluate(metrics, *answers))
    assert "not quoted here" in text and not any(word in text for word in ("PRIVATE", "CANARY", "sk-abc"))


@pytest.mark.parametrize("seed", range(12))
def test_the_counts_agree_with_the_gate_on_any_suite(seed):
    draw, size = random.Random(seed), 40
    limits = [{"min": 0.8}, {"max": 0.3}, {"max_drop": 0.05}, {"hard": True}, {"min": 0.5, "max_drop": 0.1}]
    metrics = {
        "rule": {**SAYS_YES, **draw.choice(limits), **draw.choice([{}, {"where": {"category": "a"}}])},
        "graded": {"check": "score", "column": "s", **draw.choice(limits)},
    }
    sides = [
        [
            {"answer": "yes" if draw.random() < share else "no", "s": draw.choice([0, 0.4, 1, 1])}
            if draw.random() < 0.93
            else {"error": "timeout"}
            for _ in range(size)
        ]
        for share in (draw.random(), 0.9)
    ]
    cases = [{"category": draw.choice("ab"), "critical": draw.random() < 0.02} for _ in range(size)]
    run = evaluate(metrics, *sides, cases, slices=["category"])
    for name, metric in run.metrics.items():
        listed = (metric.failed_outright, metric.change.regressed, metric.change.fixed, metric.unknown_ids)
        counts = run.outline.counts[name]
        assert [counts.get(status, 0) for status in ("blocking", "regressed", "fixed", "unknown")] == [
            *map(len, listed)
        ]
    told = [reason for fault in run.outline.faults for reason in fault.reasons]
    assert sorted(map(repr, told)) == sorted(map(repr, run.report.reasons))
    assert comment(run).startswith(f"## {run.verdict}")


def test_two_runs_pair_up_with_lost_answers_counted():
    metrics = {"m": {**SAYS_YES, "min": 0.5}}
    old = evaluate(metrics, ["yes", "yes", "no", "yes"])
    answers = ["no", {"error": "timeout"}, "yes", "no", "no"]
    new = evaluate(metrics, answers, cases=[{}, {}, {}, {"input": "another question"}, {}])
    pair = paired(old.record, new.record)
    cases = Run(pair, pair.report(), new.meta).cases
    assert [case.status for case in cases] == ["regressed", "lost", "fixed", "not_judged", "not_judged"]
    assert [case.baseline.answer for case in cases] == ["yes", "yes", "no", None, None]
    assert paired(old.record, evaluate({"other": SAYS_YES}, ["yes"]).record) is None


def test_show_prints_one_case_in_full(tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    calls = [{"name": "refund", "arguments": {"amount": 40}, "result": "declined"}]
    answer, case = "word " * 6000 + "THE END", {"expected_tool": [{"name": "refund", "arguments": {"amount": 30}}]}
    metrics = {"m": {"check": "tool_calls", "hard": True}}
    assay.run(write_suite(tmp_path, metrics, [{"answer": answer, "tool_calls": calls}], cases=[case]))
    shown = " ".join(cli("show", "q0000").out.split())
    assert all(text in shown for text in ("THE END", 'refund {"amount":40} → declined', 'refund {"amount":30}'))
    assert json.loads(cli("show", "assay-report", "q0000", "--json").out)["candidate"]["answer"] == answer
    assert show_case("assay-report", "q0000").status == "blocking"
    missing = cli("show", "q000")
    assert (missing.code, "Did you mean 'q0000'?" in missing.err) == (2, True)
