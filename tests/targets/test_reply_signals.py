"""A reply that says it failed is no answer, in each service's own words, whether it is live or saved."""

import json

import pytest
from support.files import write_rows, write_suite

from assay.records.messages import using_language
from assay.records.rows import Prediction
from assay.targets.replies import ReplyReader
from assay.targets.signals import held_to_signals
from assay.targets.streams import read_stream

A = "30 days"
WHOLE = [
    *({"code": code} for code in (0, 200, "000000", 10000, "SUCCESS")),
    *({"status": status} for status in ("成功", "无异常", "escalated")),
    *({"stop_type": kind} for kind in ("eos", "word")),
    {"done": True},
    {"ret": 0, "msg": "ok"},
    {"base_resp": {"status_code": 0, "status_msg": ""}},
    {"detail": "See the policy."},
    {"data": {"code": 1002}},
    {"order": {"status": "失败"}},
]
BROKEN = [
    *({"status": status} for status in ("失败", "调用超时", "系統異常", "处理中", "error")),
    *({"stop_type": kind} for kind in ("limit", "none")),
    *({"base_resp": {"status_code": code}} for code in (1000, 1002)),
    {"done": False},
    {"stopped_limit": True},
    {"ret": -1, "msg": "系统繁忙"},
    {"code": 1002},
    {"errno": 7},
    {"header": {"code": 10013}},
    {"finish_reason": "length"},
    {"success": False},
    {"success": "FALSE"},
    {"Truncated": True},
]


@pytest.mark.parametrize("said", WHOLE + BROKEN, ids=str)
def test_live_and_saved_replies_are_read_alike(said):
    live = ReplyReader({"answer": "text"}).read({"text": A, **said}, "")
    saved = held_to_signals(Prediction("a", A, extra=said))
    assert bool(live.error) == bool(saved.error) == (said in BROKEN)


def test_a_recorded_reply_is_not_read_again_without_the_suites_paths():
    assert not held_to_signals(Prediction("a", A, input_digest="0", extra={"status": "cancelled"})).error


def streamed(*events, **paths):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events).encode() + b"data: [DONE]\n\n"
    return read_stream(body, [(len(body), 1.0)], ReplyReader(paths), "[DONE]")


@pytest.mark.parametrize(
    "event", [{"event": "message_replace", "answer": "blocked"}, {"detail": "Internal Server Error"}, {"ret": -1}]
)
def test_a_stream_that_withdraws_its_answer_or_fails_late(event):
    found = streamed({"answer": A}, event)
    assert found.error and found.answer is None


def test_a_stream_passes_through_not_done_and_may_answer_in_detail():
    assert streamed({"answer": A, "done": False}, {"done": True}).answer == A
    assert streamed({"detail": A}, answer="detail").answer == A


def test_usage_is_gathered_over_a_stream():
    start = {"type": "message_start", "message": {"usage": {"input_tokens": 25, "output_tokens": 1}}}
    usage = streamed(start, {"answer": A}, {"type": "message_delta", "usage": {"output_tokens": 15}}).usage
    assert (usage.input_tokens, usage.output_tokens) == (25, 15)


def test_a_targets_error_is_worded_for_its_reader_and_holds_no_key():
    key = "sk-" + "Zq8xT3mV9pLw2Rk7Yb4Nc6Hd"
    found = ReplyReader({}).read_text(f"rejected {key}", expects_json=True)
    with using_language("zh"):
        chinese = str(found.error_phrase)
    assert str(found.error_phrase).startswith("the reply is not JSON: rejected")
    assert "rejected" in chinese and "the reply" not in chinese and key not in chinese


def test_a_saved_prediction_that_was_cut_off_never_passes(cli, tmp_path):
    write_suite(tmp_path, {"fact": {"check": "contains", "value": A, "hard": True}}, [A])
    assert cli("run", tmp_path).code == 0
    write_rows(tmp_path / "candidate.jsonl", [{"id": "q0000", "answer": A, "finish_reason": "length"}])
    assert cli("run", tmp_path).code == 3
