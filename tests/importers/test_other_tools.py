import json
from pathlib import Path

import pytest
from support.files import ROOT
from support.model_server import completion

import assay

RAGAS = {
    "user_input": "How long do refunds take?",
    "response": "They take 7 days.",
    "retrieved_contexts": ["Refunds take 5 days."],
    "reference": "5 days",
}
CHAT = [{"role": "system", "content": "Answer in one word."}, {"role": "user", "content": "Capital of Peru?"}]
EXACT = {"right": {"check": "exact_match", "hard": True}}


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def save(name, value):
    text = "".join(json.dumps(row) + "\n" for row in value) if name.endswith("l") else json.dumps(value)
    Path(name).write_text(text, encoding="utf-8")
    return name


def imported(name, value):
    done = assay.import_results(save(name, value))
    files = (done.suite.with_name("cases.jsonl"), *done.predictions.values())
    return done, *([json.loads(line) for line in file.read_text("utf-8").splitlines()] for file in files)


def test_inspect_withdrawn_samples_cached_tokens_and_choices():
    log = json.loads((ROOT / "tests/importers/written/inspect/shop.json").read_text("utf-8"))
    sample = {"input": CHAT, "target": "B", "choices": ["Quito", "Lima"], "scores": {"choice": {"value": "C"}}}
    usage = {"input_tokens": 10, "output_tokens": 2, "input_tokens_cache_read": 900, "input_tokens_cache_write": 90}
    sample["output"] = {"completion": "ANSWER: B", "usage": usage}
    log["eval"]["dataset"]["sample_ids"] = [1, 2]
    log["samples"] = [sample | {"id": 1}, sample | {"id": 2, "invalidation": {"author": "a"}}]
    done, cases, answers = imported("log.json", log)
    assert (cases[0]["input"], cases[0]["history"]) == ("Capital of Peru?\n\nA) Quito\nB) Lima", CHAT[:1])
    assert answers[0]["usage"] == {
        "input_tokens": 1000,
        "output_tokens": 2,
        "cached_tokens": 900,
        "cache_write_tokens": 90,
    }
    assert (done.metrics["choice"].known, done.metrics["choice"].unknown) == (1, 1)
    assert assay.run(done.suite).verdict == "REVIEW"


@pytest.mark.parametrize("nested", [False, True])
def test_a_multi_turn_ragas_row_has_its_answer_and_calls(nested):
    calls = [{"name": "book", "args": {"at": 8}}]
    calling = {"content": {"text": "", "tool_calls": calls}} if nested else {"content": "", "tool_calls": calls}
    chat = [("human", "A table, please."), ("ai", "When?"), ("human", "At 8."), None, ("tool", "ok"), ("ai", "Booked.")]
    chat = [{"type": one[0], "content": one[1]} if one else {"type": "ai", **calling} for one in chat]
    row = {"user_input": [*chat, {"type": "human", "content": "Thanks"}], "reference_tool_calls": calls}
    _, [case], [answer] = imported("rows.jsonl", [row | {"tool_call_accuracy": 1.0}])
    assert (case["input"], case["expected_tool"], answer["answer"]) == ("At 8.", calls, "Booked.")
    assert answer["tool_calls"] == [{"name": "book", "arguments": {"at": 8}, "result": "ok"}]
    assert [turn["content"] for turn in answer["earlier_turns"]] == ["A table, please.", "When?"]


def test_a_deepeval_test_run_keeps_its_verdicts_and_an_error_is_unknown():
    def metrics(**relevancy):
        return [{"name": "Bias", "success": True, "score": 0.0}, {"name": "Answer Relevancy", **relevancy}]

    single = {"input": "Refund time?", "actualOutput": "A week.", "retrievalContext": ["Seven days"], "success": False}
    single["toolsCalled"] = [{"name": "find", "type": "FUNCTION", "inputParameters": {"q": 1}, "output": "x"}]
    turns = [{"role": "user", "content": "Hi", "order": 0}, {"role": "assistant", "content": "Hello", "order": 1}]
    run = {
        "testCases": [single | {"metricsData": metrics(success=False, score=0.9, threshold=0.95)}],
        "conversationalTestCases": [{"turns": turns, "metricsData": metrics(success=False, error="Timed out")}],
    }
    done, _, answers = imported("run.json", {"testRunData": run})
    assert (done.tool, [one["answer"] for one in answers]) == ("DeepEval", ["A week.", "Hello"])
    assert answers[0]["tool_calls"] == [{"name": "find", "arguments": {"q": 1}, "result": "x"}]
    columns = assay.run(done.suite, allow_uncertified=True).record.columns
    scores = {name: [result.score for result in column.candidate] for name, column in columns.items()}
    assert scores == {"Bias": [1, 1], "Answer Relevancy": [None, 0]}


def test_a_list_of_deepeval_results_runs_and_a_broken_one_is_named():
    row = {"input": "Cost?", "actual_output": "Free.", "expected_output": "Nothing.", "success": True}
    done, [case], _ = imported("results.json", [row])
    assert (case["ground_truth"], assay.run(done.suite, allow_uncertified=True).verdict) == ("Nothing.", "PASS")
    with pytest.raises(assay.InputError, match="DeepEval writes it: #2"):
        assay.import_results(save("broken.json", [row, row | {"metrics_data": 3}]), "other")


def test_tau_bench_trials_are_grouped_and_a_crash_is_unknown():
    call = {"id": "c", "type": "function", "function": {"name": "cancel", "arguments": '{"id": "Z9"}'}}
    chat = [*CHAT, {"role": "assistant", "content": None, "tool_calls": [call]}]
    chat += [{"role": "tool", "tool_call_id": "c", "content": "ok"}, {"role": "assistant", "content": "Done."}]
    task = {"instruction": "Cancel A7.", "actions": [{"name": "cancel", "kwargs": {"id": "A7"}}]}
    crash = {"task_id": 0, "trial": 1, "reward": 0.0, "info": {"error": "down"}, "traj": []}
    done, cases, answers = imported(
        "t.json", [{"task_id": 0, "reward": 0.0, "info": {"task": task}, "traj": chat}, crash]
    )
    assert (done.metrics["reward"].known, {case["group_id"] for case in cases}) == (1, {"0"})
    run = assay.evaluate(cases[:1], answers[:1], {"calls": {"check": "tool_calls", "hard": True}})
    assert "wrong arguments" in run.record.columns["calls"].candidate[0].detail


def test_a_list_of_messages_is_sent_as_messages(server):
    server.respond = lambda call: completion("Lima")
    case = {"id": "a", "input": CHAT, "ground_truth": "Lima"}
    assert assay.evaluate([case], {"model": server.model()}, EXACT).verdict == "PASS"
    assert server.calls[0].body["messages"] == CHAT
    saved = assay.evaluate([case], [{"id": "a", "input": CHAT, "answer": "Lima"}], EXACT)
    assert saved.record.inputs.candidate[0].earlier_turns[0].content == "Answer in one word."
    with pytest.raises(assay.InputError, match="send the target 'history'"):
        assay.evaluate([case], lambda question: "Lima", EXACT)
    picture = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a.png"}}]}
    for last in (picture, {"role": "assistant", "content": "Lima"}):
        with pytest.raises(assay.InputError, match="must hold only text"):
            assay.evaluate([case | {"input": [*CHAT, last]}], {"model": server.model()}, EXACT)


def test_a_list_that_is_no_chat_stays_the_question():
    question = '[{"type": "shoe", "text": "red"}]'
    assert assay.evaluate([{"input": question, "ground_truth": question}], lambda text: text, EXACT).verdict == "PASS"


@pytest.mark.tier2
def test_every_command_knows_the_columns_of_ragas(cli):
    save("rows.jsonl", [RAGAS, RAGAS | {"user_input": "And returns?"}])
    assert cli("init", "--data", "rows.jsonl").code == 0
    assert cli("run").code == 0
    assert cli("data", "lint", "rows.jsonl").code != 2
    run = assay.evaluate("rows.jsonl", "rows.jsonl", {"numbers": "grounded_numbers", **EXACT})
    assert run.record.inputs.cases[0].ground_truth == "5 days"
    assert run.record.columns["numbers"].candidate[0].detail == "not in the evidence: 7"


def test_a_borrowed_name_is_read_only_where_the_file_has_no_own_name():
    cases = [{"id": name, "query": f"Is it {name}?", "reference": "T-17"} for name in "ab"]
    metrics = {"polite": {"check": "not_contains", "value": "Ugh", "hard": True}}
    run = assay.evaluate(cases, [{"id": "a", "response": "502 Bad Gateway"}, {"id": "b", "answer": "Yes"}], metrics)
    case = run.record.inputs.cases[0]
    assert (case.input, case.extra["query"], case.ground_truth) == ("Is it a?", "Is it a?", None)
    assert [one.answer for one in run.record.inputs.candidate] == [None, "Yes"]
    run = assay.evaluate(cases, [{"id": "a", "response": {"error": "Down"}}, {"id": "b", "response": "Yes"}], metrics)
    assert [one.answer for one in run.record.inputs.candidate] == [None, "Yes"]


def test_an_answer_frozen_before_its_question_column_was_read_still_counts():
    cases, metrics = [{"id": "a", "query": "Open?"}], {"long": {"check": "min_length", "value": 1, "hard": True}}
    before = assay.evaluate(cases, lambda case: "Yes", metrics, columns={"input": ""})
    assert before.record.inputs.cases[0].input == ""
    assert assay.evaluate(cases, before, metrics).verdict == "PASS"
