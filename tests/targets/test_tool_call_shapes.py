"""Tool calls as APIs and people write them, and what else could reach a pass in the task checks."""

import json
import random
import sys

import pytest
from support.files import results_of, write_suite

import assay
from assay.checks.tool_calls import Call, read_calls


def shapes(order):
    arguments, text = {"order": order}, f'{{"order": "{order}"}}'
    return [
        {"id": "c1", "type": "function", "index": 0, "function": {"name": "refund", "arguments": text}},
        {"type": "function_call", "call_id": "c1", "name": "refund", "arguments": text, "status": "completed"},
        {"type": "tool_use", "id": "t1", "name": "refund", "input": arguments},
        {"functionCall": {"name": "refund", "args": arguments}, "thoughtSignature": "x"},
        {"function_call": {"name": "refund", "args": arguments, "id": None}, "text": None},
        {"toolUse": {"toolUseId": "t1", "name": "refund", "input": arguments}},
        {"name": "refund", "args": arguments, "id": "c1", "type": "tool_call"},
        {"tool": "refund", "tool_input": arguments, "log": "Refunding."},
        {"name": "refund", "input_parameters": arguments, "description": "Pays back.", "output": "ok"},
        {"name": "refund", "inputParameters": arguments},
        {"name": "refund", "kwargs": arguments},
        {"type": "tool-call", "toolCallId": "c1", "toolName": "refund", "input": arguments},
        f'refund(order="{order}")',
    ]


def outcomes(folder, metric, answers, cases=None, **keys):
    run = assay.run(write_suite(folder, {"m": metric}, answers, cases=cases, **keys))
    return [result and result.get("unknown", result.get("score")) for result in results_of(run, "m")]


@pytest.mark.parametrize(("order", "score"), [("A7", 1), ("Z9", 0)])
def test_every_shape_is_compared_with_every_other_by_its_arguments(tmp_path, order, score):
    pairs = [(wanted, made) for wanted in shapes("A7") for made in shapes(order)]
    answers, cases = [{"tool_calls": [made]} for _, made in pairs], [{"expected_tool": [one]} for one, _ in pairs]
    assert outcomes(tmp_path, {"check": "tool_calls"}, answers, cases) == [score] * len(pairs)


UNREAD = [
    {"name": "refund", "with": {"order": "A7"}},
    {"name": "refund", "order": "A7"},
    {"function": {"name": "refund"}, "argumnets": {"order": "A7"}},
    {"name": "refund", "args": {}, "kwargs": {"order": "A7"}},
    {"name": "refund", "tool": "look_up"},
    {"name": "refund(order='A7')"},
    {"name": "refund", "type": "tool_result"},
    {"name": "refund", "status": "incomplete"},
    "refund(order='A7', order='Z9')",
    "refund('A7')",
    "n/a",
]


def test_a_prediction_that_is_not_fully_read_is_unknown(tmp_path):
    answers, cases = [{"tool_calls": [call]} for call in UNREAD], [{"expected_tool": "refund"}] * len(UNREAD)
    assert set(outcomes(tmp_path, {"check": "tool_calls"}, answers, cases)) == {"check_error"}


@pytest.mark.parametrize("metric", [{"check": "tool_calls"}, {"check": "side_effects", "tools": ["refund"]}])
def test_an_expectation_that_is_not_fully_read_stops_the_run(tmp_path, cli, metric):
    suite = write_suite(tmp_path, {"m": metric}, [{"tool_calls": ["refund"]}], cases=[{"expected_tool": UNREAD[:1]}])
    done = cli("run", suite)
    assert done.code == 2 and "q0000" in done.err and "'with'" in done.err


@pytest.mark.parametrize("separator", [" | ", ", ", "; ", "\n"])
def test_several_typed_calls_with_json_words(separator):
    calls = read_calls(separator.join(["look_up", "notify(urgent=true, cc=[null], text='a | true')"]))
    assert calls == [Call("look_up"), Call("notify", {"urgent": True, "cc": [None], "text": "a | true"})]


def test_any_text_is_read_or_refused():
    rng, read = random.Random(1), 0
    pieces = ["f", "(", ")", "f(a=1)", "=", ",", "|", "[", "]", "{", "}", "'", "**", "true", "\n", "\0", ".", "退"]
    for _ in range(3000):
        try:
            calls = read_calls("".join(rng.choices(pieces, k=rng.randint(1, 6))))
        except ValueError:
            continue
        read += 1
        assert all(call.name and "(" not in call.name for call in calls)
    assert read > 100


def test_an_empty_object_in_a_state_expects_an_empty_one(tmp_path):
    answers = [{"answer": "ok", "state": {"cart": cart}} for cart in ({}, {"pen": 1}, {})]
    cases = [{"expected_state": state} for state in ({"cart": {}}, {"cart": {}}, {})]
    assert outcomes(tmp_path, {"check": "final_state"}, answers, cases) == [1, 0, 0]


def test_a_shadow_state_is_compared_by_its_attributes_and_not_its_printed_form(tmp_path):
    source = (
        "class Shop:\n def __init__(self, case, calls): self.paid = len(calls)\n def __str__(self): return 'shop'\n"
    )
    (tmp_path / "shadow.py").write_text(source + "def run(case, calls): return Shop(case, calls)\n")
    assert outcomes(tmp_path, {"check": "idempotent", "shadow": "shadow.py:run"}, [{"tool_calls": ["pay"]}]) == [0]


def test_a_task_with_a_broken_turn_is_unknown_even_where_no_metric_applies(tmp_path):
    cases = [{"conversation_id": "c", "turn": 1, "must_contain": "ok"}, {"conversation_id": "c", "turn": 2}]
    metrics = {"facts": {"check": "must_contain"}, "m": {"check": "task_success", "of": "facts"}}
    run = assay.run(write_suite(tmp_path, metrics, ["ok", {"error": "down"}], cases=cases))
    assert results_of(run, "m")[1]["unknown"] == "target_error"


def test_a_runner_is_not_passed_by_giving_it_nothing(tmp_path):
    metric = {"check": "command", "run": [sys.executable, "{answer}"], "code_block": True}
    answers = ["x = 1", {"code": "raise SystemExit(1)"}, "```python\n```"]
    assert outcomes(tmp_path, metric, answers) == [1, "missing_prediction", 0]


def test_a_request_that_counted_no_tokens_is_not_free(tmp_path):
    answers = [{"answer": "ok", "usage": {"input_tokens": count, "output_tokens": count}} for count in (5, 0)]
    folder = write_suite(tmp_path, {"m": {"check": "cost", "at_most": 1}}, answers)
    suite = json.loads((folder / "assay.yaml").read_text())
    suite["candidate"]["price"] = {"input": 1, "output": 1}
    (folder / "assay.yaml").write_text(json.dumps(suite))
    assert [result.get("score") for result in results_of(assay.run(folder), "m")] == [1, None]
