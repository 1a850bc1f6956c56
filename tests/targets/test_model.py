import itertools
import time

import pytest
from support.live import live_suite, predictions
from support.model_server import Http, completion

import assay


def test_the_prompt_is_filled_once_and_case_text_stays_text(tmp_path, server):
    server.respond = lambda call: call.prompt
    target = {"model": server.model(), "system": "You serve {{ shopName }}.", "prompt": {"file": "prompt.txt"}}
    cases = [{"input": "{{7*7}} <b>退款</b>", "Shop Name": "Acme", "contexts": ["p1"]}]
    files = {"prompt.txt": "{{contexts}}\nQ: {{input}}\n", "evidence.jsonl": '{"id": "p1", "text": "30 days"}'}
    [row] = predictions(live_suite(tmp_path, target, cases, files=files, evidence="evidence.jsonl"))
    assert row["answer"] == "[p1] 30 days\nQ: {{7*7}} <b>退款</b>"
    assert row["usage"] == {"input_tokens": 100, "output_tokens": 10}
    assert server.calls[0].body["messages"][0] == {"role": "system", "content": "You serve Acme."}
    assert "temperature" not in server.calls[0].body


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("{{input}} {{tone}}", "q0001"),
        ("{{input", "Not a valid template"),
        ("Hello", "Nothing of the case is sent"),
        ("{{input.__class__.__mro__}}", "unsafe"),
        ("{{input}} {{env.ASSAY_UNSET}}", "ASSAY_UNSET"),
    ],
)
def test_a_bad_baseline_prompt_is_found_before_the_candidate_is_called(tmp_path, server, cli, prompt, message):
    baseline = {"model": server.model(), "prompt": prompt}
    done = cli("run", live_suite(tmp_path, {"model": server.model()}, [{"tone": "warm"}, {}], baseline=baseline))
    assert (done.code, server.calls) == (2, [])
    assert message in done.err and "assay.yaml:" in done.err


def test_five_repeats_are_five_calls_in_one_group_and_a_rerun_makes_none(tmp_path, server):
    counter = itertools.count()
    server.respond = lambda call: f"reply {next(counter)}"
    folder = live_suite(tmp_path, {"model": server.model()}, repeats=5)
    first = predictions(folder)
    assert sorted(row["answer"] for row in first) == [f"reply {n}" for n in range(5)]
    metric = assay.run(folder).report.metrics["answered"]
    assert (metric.cases, metric.groups, len(server.calls)) == (5, 1, 5)
    assert predictions(folder) == first


def test_a_cached_prediction_keeps_its_first_latency(tmp_path, server):
    server.respond = lambda call: time.sleep(0.2) or "slow"
    folder = live_suite(tmp_path, {"model": server.model()})
    [first], [second] = predictions(folder), predictions(folder)
    assert len(server.calls) == 1
    assert second["latency_ms"] == first["latency_ms"] >= 200


def test_only_a_change_to_what_is_sent_asks_again(tmp_path, server):
    server.respond = lambda call: call.prompt
    for prompt, case, calls in [("A {{input}}", {}, 1), ("A {{input}}", {"note": "x"}, 1), ("B {{input}}", {}, 2)]:
        [row] = predictions(live_suite(tmp_path, {"model": server.model(), "prompt": prompt}, [case]))
        assert (row["answer"][0], len(server.calls)) == (prompt[0], calls)


def test_a_cut_off_reply_is_an_error_and_a_refusal_is_an_answer(tmp_path, server):
    replies = {"question 0": completion("half an ans", "length"), "question 1": completion(None, refusal="No.")}
    server.respond = lambda call: replies[call.prompt]
    folder = live_suite(tmp_path, {"model": server.model()}, [{}, {}])
    cut, refused = predictions(folder)
    assert "answer" not in cut and cut["raw"] == "half an ans" and "cut off" in cut["error"]
    assert refused["answer"] == "No."
    report = assay.run(folder).report
    assert (report.verdict, report.metrics["answered"].unknown_causes) == ("REVIEW", {"target_error": 1})
    assert len(server.calls) == 2


def test_a_failed_call_is_made_again_by_the_next_run(tmp_path, server):
    folder = live_suite(tmp_path, {"model": server.model(retries=0)})
    server.respond = lambda call: Http(500, {})
    assert "HTTP 500" in predictions(folder)[0]["error"]
    server.respond = lambda call: "fine"
    assert predictions(folder)[0]["answer"] == "fine"


_OPENAI_CALL = [{"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}]
_ANTHROPIC_CALL = [{"type": "tool_use", "id": "c", "name": "refund", "input": {"order": 7}}]


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("openai", completion(None, "tool_calls", tool_calls=_OPENAI_CALL)),
        ("anthropic", Http(200, {"content": _ANTHROPIC_CALL, "stop_reason": "tool_use"})),
    ],
)
def test_tool_calls_are_saved(tmp_path, server, provider, reply):
    server.respond = lambda call: reply
    [row] = predictions(live_suite(tmp_path, {"model": server.model(provider=provider), "tools": [{"name": "refund"}]}))
    assert row["tool_calls"] == [{"name": "refund", "arguments": {"order": 7}}] and "error" not in row
    assert server.calls[0].body["tools"] == [{"name": "refund"}]


def test_a_conversation_is_asked_in_turn_order_with_its_own_answers(tmp_path, server):
    server.respond = lambda call: call.prompt.upper()
    cases = [{"conversation_id": "c", "turn": turn, "input": text} for turn, text in [(10, "c"), (1, "a"), (2, "b")]]
    run = assay.run(live_suite(tmp_path, {"model": server.model(), "system": "s"}, cases))
    assert [said["content"] for said in server.calls[-1].body["messages"]] == ["s", "a", "A", "b", "B", "c"]
    assert run.report.metrics["answered"].groups == 1
