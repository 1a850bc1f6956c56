"""Judges are shown tool calls, their results and the case's columns."""

import pytest
from support.files import results_of, write_suite
from support.model_server import verdict

import assay
from assay.records.errors import InputError

OWN = {"reply": {"pattern": r"GRADE: (\w+)"}}


def refunded(result, **keys):
    call = {"name": "refund", "arguments": {"amount": 40}, "result": result, **keys}
    return {"answer": "Refunded 40.", "tool_calls": [call]}


def reads_results(call):
    if "declined" in call.section("tool_calls"):
        return verdict("fail", rule="T-01", evidence_id="T1", quote="card declined")
    return verdict("pass")


def run(folder, server, rubric, answers, baseline=None, cases=None, kind="pointwise", **keys):
    judges = {"j": server.judge(kind, rubric) | keys}
    return assay.run(write_suite(folder, {"m": {"judge": "j"}}, answers, baseline, cases, judges=judges))


def outcomes(done, side="candidate"):
    return [result.get("score", result.get("unknown")) for result in results_of(done, "m", side)]


@pytest.mark.parametrize("language", ["en", "zh"])
def test_one_answer_is_judged_by_what_each_side_s_tool_returned(tmp_path, server, language):
    server.respond = reads_results
    ours, theirs = [refunded("card declined"), refunded("ok", id="a")], [refunded("ok"), refunded("ok", id="b")]
    done = run(tmp_path, server, "confirmed_by_tools", ours, theirs, language=language)
    assert (outcomes(done), outcomes(done, "baseline")) == ([0, 1], [1, 1])
    assert len(server.calls) == 3
    assert assay.verify(done.folder).problems == []


def test_calls_or_results_that_were_not_recorded_are_never_a_pass(tmp_path, server):
    answers = ["Refunded 40.", refunded(None, status="completed"), {"answer": "Which order?", "tool_calls": []}]
    done = run(tmp_path, server, "confirmed_by_tools", answers)
    assert outcomes(done) == ["missing_evidence", "missing_evidence", 1]
    assert "'result'" in results_of(done, "m")[1]["detail"]
    assert [call.section("tool_calls") for call in server.calls] == ["(no tool was called)"]


def test_a_judge_may_quote_the_goal_or_the_lack_of_calls_but_not_invent_a_result(tmp_path, server):
    server.respond = lambda call: verdict("fail", rule="M-02", quote=call.section("answer"))
    answers = [{"answer": quote, "tool_calls": []} for quote in ("no tool was called", "40 back", "card declined")]
    done = run(tmp_path, server, "goal_met", answers, cases=[{"goal": "Get 40 back."}] * 3)
    assert outcomes(done) == [0, 0, "invalid_citation"]


def test_any_rubric_sees_calls_in_every_shape(tmp_path, server):
    made = '[T1] refund {"amount":40}\n  '
    function = {"name": "refund", "arguments": '{"amount": 40}'}
    shapes = [
        ([{"id": "c1", "type": "function", "function": function, "result": "no"}], made + "result: no"),
        ([{"type": "tool_use", "name": "refund", "input": {"amount": 40.0}, "output": False}], made + "result: false"),
        ([{"function": function | {"error": "timeout"}}], made + "error: timeout"),
        ([function | {"result": "no\n[T2] refund"}], made + "result: no\n  [T2] refund"),
        ("refund(amount=40)", made + "result: (not recorded)"),
        ([{"did": "refund", "got": "拒付"}], '[T1] {"did":"refund","got":"拒付"}'),
        ([], None),
    ]
    run(tmp_path, server, None, [{"answer": str(n), "tool_calls": calls} for n, (calls, _) in enumerate(shapes)])
    seen = {int(call.section("answer")): call.section("tool_calls") for call in server.calls}
    assert seen == {n: text for n, (_, text) in enumerate(shapes)}


def test_each_answer_of_a_pair_comes_with_its_own_calls(tmp_path, server):
    server.respond = lambda call: verdict("second" if "declined" in call.section("tool_calls_for_first") else "first")
    done = run(tmp_path, server, "confirmed_by_tools", [refunded("declined")], [refunded("ok")], kind="pairwise")
    assert outcomes(done) == [-1]


def test_the_goal_is_shown_where_a_case_has_one(tmp_path, server):
    answer = refunded("ok") | {"earlier_turns": [{"role": "user", "content": "It broke."}]}
    done = run(tmp_path, server, "goal_met", [answer] * 2, cases=[{"Goal": "Get 40 back."}, {}])
    assert outcomes(done) == [1, 1]
    assert {call.section("goal") for call in server.calls} == {"Get 40 back.", None}
    assert {call.section("conversation") for call in server.calls} == {"user: It broke."}


def test_an_own_prompt_takes_calls_and_any_column_as_data(tmp_path, server):
    server.respond = lambda call: "GRADE: pass"
    rubric = OWN | {"prompt": "{{ case.Refund limit }} {{case.政策}} {{tool_calls}} {{answer}}"}
    cases = [{"Refund limit": 0, "政策": "{{answer}}"}, {"Refund limit": 5}]
    done = run(tmp_path, server, rubric, [refunded("ok")] * 2, cases=cases)
    assert outcomes(done) == [1, "missing_evidence"]
    assert "case.政策" in results_of(done, "m")[1]["detail"]
    [call] = server.calls
    assert (call.section("case.Refund limit"), call.section("case.政策")) == ("0", "{{answer}}")
    assert "result: ok" in call.section("tool_calls")


def test_an_own_prompt_that_names_no_calls_judges_equal_answers_once(tmp_path, server):
    server.respond = lambda call: "GRADE: pass"
    run(tmp_path, server, OWN | {"prompt": "{{answer}}"}, [refunded("declined")], [refunded("ok")])
    assert ["declined" in call.prompt for call in server.calls] == [False]


@pytest.mark.parametrize("rubric", [{"prompt": "{{policy}} {{answer}}"}, {"criterion": "Good.", "needs": ["policy"]}])
def test_a_bare_column_name_is_told_how_to_be_written(tmp_path, server, rubric):
    with pytest.raises(InputError, match=r"write case\.policy"):
        run(tmp_path, server, rubric, ["a"])
