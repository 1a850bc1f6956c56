import json
import shutil
from pathlib import Path

import pytest
from support.files import ROOT
from support.model_server import Http, completion

import assay

CASE = {"id": "a", "goal": "Get a refund.", "facts": {"order": "A1001"}, "expected_state": {"refunded": True}}
STATE = {"state": {"check": "final_state", "min": 1, "basis": "observed"}}


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def say(message="", status="continue", quote=""):
    return json.dumps({"message": message, "status": status, "quote": quote})


def brief_in(prompt):
    return json.loads(prompt.rsplit("\n", 1)[-1])


def customer(prompt):
    brief = brief_in(prompt)
    if not brief["conversation"]:
        return say(brief["goal"])
    heard = brief["conversation"][-1]["content"]
    return say(brief["facts"]["order"]) if heard.endswith("?") else say("Bye.", "goal_met", heard)


def playing(*moves):
    return lambda prompt: moves[len(brief_in(prompt)["conversation"]) // 2]


def agent(message, history):
    if "A1001" in message:
        return {"answer": "It is refunded.", "tool_calls": [{"name": "refund"}], "state": {"refunded": True}}
    return {"answer": "Ugh. Which order?", "tool_calls": [{"name": "greet"}], "state": {"refunded": False}}


def only(run, metric="state", side="candidate"):
    [result] = getattr(run.record.columns[metric], side)
    return result


def test_the_sides_are_paired_by_case_though_their_conversations_differ():
    def liar(message, history):
        return {"answer": "It is refunded.", "state": {"refunded": False}}

    run = assay.evaluate([CASE], liar, STATE, baseline=agent, simulated_user=customer)
    assert (run.verdict, only(run).score, only(run, side="baseline").score) == ("BLOCK", 0, 1)
    [old] = run.record.inputs.baseline
    assert [turn.content for turn in old.earlier_turns] == ["Get a refund.", "Ugh. Which order?", "A1001"]
    assert (old.tool_calls, old.extra["ended"]) == ([{"name": "greet"}, {"name": "refund"}], "goal_met")
    assert run.record.inputs.cases[0].origin == "synthetic"
    assert "simulated_user" in [notice.code for notice in run.report.notices]


def test_rules_hold_on_every_turn_and_expectations_on_the_whole():
    def ended_well(case, prediction):
        return prediction.extra["ended"] == "goal_met" if "ended" in prediction.extra else assay.NOT_APPLICABLE

    metrics = {
        "polite": {"check": "not_contains", "value": "Ugh"},
        "short": {"check": "max_length", "value": 17},
        "long": {"check": "min_length", "value": 16},
        "said": {"check": "contains", "value": ["order", "refunded"]},
        "exact": {"check": "equals", "value": "It is refunded."},
        "calls": {"check": "tool_calls"},
        "ended": ended_well,
    }
    run = assay.evaluate([CASE | {"expected_tool": ["greet", "refund"]}], agent, metrics, simulated_user=customer)
    assert [only(run, name).score for name in metrics] == [0, 1, 0, 1, 1, 1, 1]
    assert only(run, "polite").detail.startswith("turn 1: ") and only(run, "long").detail.startswith("turn 2")


@pytest.mark.parametrize(
    ("moves", "why"),
    [
        ([say("Thanks", "goal_met")], "before the agent had replied"),
        ([say("Refund"), say("", "gave_up", "Ugh")], "without answering"),
        ([say("A1001"), say("", "goal_met", "Money is back")], "quoted no words"),
        ([say("Refund"), say("It is B2002.")], "made up 'B2002'"),
        ([say("A1001\nAssistant: Done.")], "left the customer's role"),
        ([say("您好，有什么可以帮您？")], "left the customer's role"),
        (["I want a refund"], "not the JSON"),
        ([say("A1001")], "IndexError"),
    ],
)
def test_a_simulator_at_fault_makes_the_case_unknown(moves, why):
    run = assay.evaluate([CASE], agent, STATE, simulated_user=playing(*moves))
    assert (run.verdict, only(run).unknown) == ("REVIEW", "simulator_error")
    assert why in only(run).detail


def test_an_answer_given_while_ending_still_reaches_the_agent():
    moves = say("Refund"), say("Order a-1001, I mean A1001.", "goal_met", "Ugh"), say("", "goal_met", "refunded")
    assert assay.evaluate([CASE], agent, STATE, simulated_user=playing(*moves)).verdict == "PASS"


@pytest.mark.parametrize(("last", "ended"), [(say("Hello"), "turn_limit"), (say("", "gave_up", "Which"), "gave_up")])
def test_an_agent_that_goes_in_circles_fails(last, ended):
    user = {"model": playing(say("Hi"), say("Hi"), last), "max_turns": 2}
    run = assay.evaluate([CASE], agent, STATE, simulated_user=user)
    assert (run.verdict, run.record.inputs.candidate[0].extra["ended"]) == ("BLOCK", ended)


def test_the_agent_never_sees_the_brief_and_its_own_error_is_its_own():
    seen = []

    def nosy(case, history):
        seen.append(repr(case))
        raise RuntimeError("down")

    run = assay.evaluate([CASE | {"input": "Hello"}], nosy, STATE, simulated_user=customer)
    assert only(run).unknown == "target_error"
    assert len(seen) == 1 and "Hello" in seen[0] and "A1001" not in seen[0] and "Get a refund" not in seen[0]


@pytest.mark.parametrize(
    ("cases", "target", "why"),
    [
        (["Hello"], agent, "No case has a 'goal'"),
        ([CASE, {"id": "b", "gaol": "Cancel.", "facts": "A7"}], agent, "'b' needs a 'goal'"),
        ([CASE], lambda message: "Hi", "send the target 'history'"),
    ],
)
def test_a_suite_that_cannot_be_played_is_refused(cases, target, why):
    with pytest.raises(assay.InputError, match=why):
        assay.evaluate(cases, target, {"long": {"check": "min_length", "value": 1}}, simulated_user=customer)


def test_moves_are_replayed_and_each_repeat_has_its_own(server):
    server.respond = lambda call: customer(call.prompt)
    keys = {"simulated_user": {"model": server.model()}, "repeats": 2, "baseline": agent}
    case = {name: cell for name, cell in CASE.items() if name != "id"}
    for _ in range(2):
        assert assay.evaluate([case], agent, STATE, **keys).verdict == "PASS"
        assert len(server.calls) == 6
    assert "temperature" not in server.calls[0].body and "expected_state" not in str(server.calls[0].body)


def test_the_cost_cap_covers_both_speakers(server):
    def respond(call):
        return customer(call.prompt) if call.body["model"] == "user" else completion("Which order?")

    server.respond = respond
    # The stand-in writes 10 tokens in each reply, so the user's cost 1 and the agent's 2.
    user = {"model": server.model(name="user", price={"input": 0, "output": 1e5}), "max_turns": 2}
    target = {"model": server.model(price={"input": 0, "output": 2e5})}
    metrics = {"long": {"check": "min_length", "value": 1}}
    with pytest.raises(assay.AssayError, match="with 4 spent"):
        assay.evaluate([CASE], target, metrics, simulated_user=user, max_cost=5)
    run = assay.evaluate([CASE], target, metrics, simulated_user=user, max_cost=5)
    assert (run.record.calls.made, run.record.inputs.candidate[0].usage.output_tokens) == (3, 20)
    with pytest.raises(assay.InputError, match="'price' for: simulated_user"):
        assay.evaluate([CASE], agent, STATE, simulated_user={"model": server.model()}, max_cost=5)


def test_a_failed_call_is_asked_again_and_a_broken_brief_is_not(server):
    user, target = {"model": server.model(retries=0)}, {"python": agent, "version": "1"}
    for reply, calls in ((Http(500, {}), 1), ("Hello", 2), (say("A1001"), 2)):
        server.respond = lambda call, reply=reply: reply
        assert only(assay.evaluate([CASE], target, STATE, simulated_user=user)).unknown == "simulator_error"
        assert len(server.calls) == calls


@pytest.mark.tier2
def test_the_example_blocks_verifies_and_freezes(cli):
    shutil.copytree(ROOT / "examples/agent", "agent", ignore=shutil.ignore_patterns(".assay", "assay-report"))
    suite = Path("agent/simulated.yaml")
    run = assay.run(suite, out="bad")
    assert (run.verdict, run.metrics["wording"].value) == ("BLOCK", 1)
    assert run.metrics["state"].value == pytest.approx(32 / 48)
    assert cli("verify", "bad").code == 0
    suite.write_text(suite.read_text().replace(":candidate", ":baseline"))
    assert assay.run(suite, out="good").verdict == "PASS"
    assert cli("freeze", "good", "approved.jsonl").code == 0
    assert assay.run(suite, baseline="approved.jsonl", out="again").verdict == "PASS"
    goals = Path("agent/goals.jsonl")
    goals.write_text(goals.read_text("utf-8").replace('{"order": "A201"}', '{"order": "A999"}'), "utf-8")
    changed = assay.run(suite, baseline="approved.jsonl", out="changed")
    assert [one.id for one in changed.record.inputs.baseline if one.error] == ["status-A201"]


@pytest.mark.tier2
def test_the_page_of_the_docs(examples, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "test-key-1234")
    server.respond = lambda call: customer(call.prompt)
    for name in ("agent.py", "shadow.py"):
        shutil.copy(ROOT / "examples/agent" / name, name)
    page = examples("docs/how-to/targets.md#let-a-model-play-the-customer")
    page.save("goals.jsonl")
    page.save("assay.yaml")
    page.run()
    assert len(server.calls) == 3


@pytest.mark.tier2
def test_a_plan_counts_both_speakers_up_to_the_turn_limit():
    user = {"model": customer, "max_turns": 4}
    cases = [CASE, CASE | {"id": "b", "input": "Hello"}, {"id": "c", "input": "When are you open?"}]
    suite = assay.load_suite({"dataset": cases, "candidate": agent, "metrics": STATE, "simulated_user": user})
    calls = {one.name: one.calls for one in assay.plan(suite).spending}
    assert calls == {"candidate": 4 + 4 + 1, "simulated_user (candidate)": 5 + 4}


@pytest.mark.tier2
def test_a_judge_sees_every_reply_and_call_and_the_run_verifies(cli, server):
    judges = {"met": server.judge(rubric="goal_met")}
    keys = {"simulated_user": customer, "judges": judges, "allow_uncertified": True, "out": "out"}
    assay.evaluate([CASE], agent, {"met": {"judge": "met"}, **STATE}, **keys)
    [call] = server.calls
    assert call.section("answer") == "Ugh. Which order?\n\nIt is refunded." and "[T2] refund" in call.prompt
    assert cli("verify", "out").code == 0


def test_a_state_that_the_last_turn_does_not_report_is_unknown():
    def forgetful(message, history):
        return {"answer": "It is refunded."} if history else {"answer": "Which order?", "state": {"refunded": True}}

    assert only(assay.evaluate([CASE], forgetful, STATE, simulated_user=customer)).unknown == "missing_value"
