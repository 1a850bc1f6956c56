"""Only a whole reply is an answer, whichever kind of target gave it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.live import live_suite, predictions
from support.model_server import Http, completion

from assay.providers.replies import held_to_finish
from assay.records.results import Reply, Unknown
from assay.targets.replies import ReplyReader
from assay.targets.streams import has_ended, read_stream

PAGE = "<!DOCTYPE html>\n<html><body>Sign in within 30 days</body></html>"
A = "30 days"


def openai(finish, **choice):
    return {"choices": [{"message": {"content": A}, "finish_reason": finish, **choice}]}


def gemini(finish):
    return {"candidates": [{"content": {"parts": [{"text": A}]}, "finishReason": finish}]}


def bedrock(finish):
    return {"output": {"message": {"content": [{"text": A}]}}, "stopReason": finish}


def responses(status):
    return {"object": "response", "status": status, "error": None, "output": [{"content": [{"text": A}]}]}


OPENAI, GEMINI = "choices.0.message.content", "candidates.0.content.parts.0.text"
BEDROCK, RESPONSES = "output.message.content.0.text", "output[-1].content[0].text"
WHOLE = [
    *((OPENAI, openai(finish)) for finish in ("stop", "eos", "eos_token", "tool_calls")),
    (OPENAI, openai("stop", stop_reason=128009)),
    (GEMINI, gemini("STOP")),
    (BEDROCK, bedrock("end_turn")),
    (RESPONSES, responses("completed")),
    ("content", {"content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": A}]}),
    ("data.text", {"code": 0, "success": True, "error": "", "data": {"text": A}}),
    (None, {"answer": A, "status": "escalated", "data": {"status": "cancelled"}}),
    (None, {"answer": A, "tool_calls": [{"name": "f", "error": "no such order"}], "state": {"status": "failed"}}),
]
BROKEN = [
    *((OPENAI, openai(finish)) for finish in ("length", "something_new", None)),
    (OPENAI, openai("stop", error={"code": 502})),
    *((GEMINI, gemini(finish)) for finish in ("MAX_TOKENS", "SAFETY", "RECITATION", "OTHER")),
    *((BEDROCK, bedrock(finish)) for finish in ("max_tokens", "guardrail_intervened")),
    *((RESPONSES, responses(status)) for status in ("incomplete", "failed", "in_progress", "new")),
    ("content", {"content": A, "response_metadata": {"finish_reason": "length"}}),
    ("reply.llm.text", {"reply": {"llm": {"text": A, "finishReason": "content-filter"}}}),
    ("data.text", {"code": 500, "data": {"text": A}}),
    ("data.text", {"errors": [{"message": "timeout"}], "data": {"text": A}}),
    *((None, {"answer": A, **said}) for said in ({"success": False}, {"status": "error"}, {"errorMessage": "down"})),
    (None, {"answer": A, "truncated": True}),
]


@pytest.mark.parametrize(("path", "reply", "whole"), [(*row, row in WHOLE) for row in WHOLE + BROKEN])
def test_only_a_known_good_end_is_whole(path, reply, whole):
    found = ReplyReader({"answer": path} if path else {}).read_text(json.dumps(reply), expects_json=True)
    assert (found.answer, bool(found.error)) == ((A, False) if whole else (None, True))


def test_a_status_that_the_suite_maps_is_data():
    found = ReplyReader({"answer": "text", "order": "status"}).read({"text": A, "status": "cancelled"}, "")
    assert (found.answer, found.extra) == (A, {"order": "cancelled"})


@pytest.mark.parametrize("kind", ["http", "python", "command"])
def test_every_kind_of_target_follows_the_rule(tmp_path, server, kind):
    server.respond = lambda call: Http(200, call.body["input"].encode())
    targets = {"http": server.url, "python": "app.py:echo", "command": "cat"}
    replies = [A, '{"status": "failed"}', PAGE, '{"error": {"message": "down"}}', json.dumps(gemini("SAFETY"))]
    cases, files = [{"input": reply} for reply in replies], {"app.py": "def echo(text): return text"}
    rows = predictions(live_suite(tmp_path, {kind: targets[kind]}, cases, files=files))
    assert [row.get("answer") for row in rows] == [*replies[:2], None, None, None]


def test_a_content_type_or_status_that_promises_no_answer(tmp_path, server):
    replies = [
        (200, "text/html; charset=utf-8", A, A),
        (200, "application/json", '{"answer": "ok \\ud83d"}', "ok \ufffd"),
        (200, "text/plain", 'data: {"answer": "a"}\n\ndata: [DONE]\n\n', "a"),
        (200, "text/html", "Please <a href=/login>sign in</a>", None),
        (200, "application/xml", "<Error>AccessDenied</Error>", None),
        (200, "application/octet-stream", A, None),
        (200, "text/event-stream", PAGE, None),
        (200, "text/plain", "", None),
        (202, "text/plain", "Accepted", None),
    ]
    sent = [Http(status, body.encode(), {"Content-Type": kind}) for status, kind, body, _ in replies]
    server.respond = lambda call: sent[int(call.body["input"])]
    rows = predictions(live_suite(tmp_path, {"http": server.url}, [{"input": str(n)} for n in range(len(sent))]))
    assert [row.get("answer") for row in rows] == [row[-1] for row in replies]


def test_a_models_reply_follows_the_rule(tmp_path, server):
    blocks = [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": A}]
    replies = [completion(A, "eos"), completion(blocks), completion("ok \ud83d"), Http(200, openai("stop", error="x"))]
    server.respond = lambda call: replies[int(call.prompt)]
    rows = predictions(live_suite(tmp_path, {"model": server.model()}, [{"input": str(n)} for n in range(4)]))
    assert [row.get("answer") for row in rows] == [A, A, "ok \ufffd", None]
    assert rows[1]["extra"]["reasoning"] == "hm"


def test_a_provider_that_forgets_the_problem_is_held_to_its_finish():
    replies = [Reply(A, finish="MAX_TOKENS"), Reply(A, error="down"), Reply(A, Unknown.UNFINISHED, finish="eos")]
    assert [held_to_finish(reply).problem for reply in replies] == ["truncated", "provider_error", None]


def test_a_function_that_stands_for_a_model_is_asked_again_once_its_prompt_is_edited(tmp_path):
    app = "from pathlib import Path\ndef ask(text): return next(Path(__file__).parent.glob('p*.txt')).read_text()"
    for prompt in ("old", "old", "new"):
        folder = live_suite(tmp_path, {"model": {"python": "app.py:ask"}}, files={"app.py": app, "p.txt": prompt})
        assert predictions(folder)[0]["answer"] == prompt


def events(*values):
    return "".join(f"data: {value if isinstance(value, str) else json.dumps(value)}\n\n" for value in values).encode()


def streamed(body, last="[DONE]", **paths):
    return read_stream(body, [(len(body), 1.0)], ReplyReader(paths), last)


TEXT = {"delta": A}


@pytest.mark.parametrize(
    ("values", "last", "answer"),
    [
        ([TEXT, {"event": "message_end"}], "message_end", A),
        ([TEXT, {"type": "response.completed", "response": responses("completed")}], "[DONE]", A),
        ([{"type": "reasoning-delta", "delta": "hm"}, TEXT, "[DONE]"], "[DONE]", A),
        ([{"type": "tool-output-error", "toolCallId": "c", "errorText": "no order"}, TEXT, "[DONE]"], "[DONE]", A),
        ([{"delta": "ok \ud83d"}, {"delta": "\ude00 \ud83d"}, "[DONE]"], "[DONE]", "ok 😀 \ufffd"),
        ([{"delta": "30"}, {"delta": "30 d"}, TEXT, "[DONE]"], "[DONE]", A),
        ([{"delta": "30"}, {"delta": " days"}, TEXT, "[DONE]"], "[DONE]", A),
        ([{"delta": "1"}, {"delta": "10"}, "[DONE]"], "[DONE]", "110"),
        ([TEXT, {"type": "error", "errorText": "model timed out"}, "[DONE]"], "[DONE]", None),
        ([TEXT, {"event": "error", "message": "down"}], "close", None),
        ([TEXT, {"type": "RUN_ERROR"}, "[DONE]"], "[DONE]", None),
        ([TEXT, {"modelStreamErrorException": {"message": "x"}}], "close", None),
        ([TEXT, {"error": "down"}, {"error": ""}, "[DONE]"], "[DONE]", None),
        ([TEXT, "[ERROR] down", "[DONE]"], "[DONE]", None),
        ([TEXT, {"type": "response.incomplete", "response": responses("incomplete")}], "close", None),
        ([TEXT, {"messageStop": {"stopReason": "max_tokens"}}], "close", None),
        ([TEXT, {"finish_reason": "length"}, {"finish_reason": "stop"}], "[DONE]", None),
        ([TEXT, {"finish_reason": "stop"}, {"delta": " unless"}], "[DONE]", None),
        ([TEXT, {"finishReason": "tool-calls"}], "[DONE]", None),
        ([TEXT, {"event": "message_end", "finish_reason": "length"}], "message_end", None),
    ],
)
def test_a_stream_is_whole_or_an_error(values, last, answer):
    found = streamed(events(*values), last, answer="delta")
    assert (found.answer, bool(found.error)) == (answer, answer is None)


def test_no_beginning_of_a_stream_is_an_answer():
    body = events({"answer": "退款"}, {"answer": " [DONE] 30"}, "[DONE]").rstrip()
    for size in range(len(body) + 1):
        ended = has_ended(bytearray(body[:size]), 1, ReplyReader({}), "[DONE]")
        assert ended == (streamed(body[:size]).error is None) == (size == len(body))


@pytest.mark.parametrize(
    "body", [b"data: 30 days unl", b'{\n  "error": "down"\n}\n', b'{"answer": "30 days"}\nInternal Server Error\n']
)
def test_a_stream_that_hangs_up_is_no_answer_if_it_is_visibly_broken(body):
    assert streamed(body, "close").error


@given(st.lists(st.dictionaries(st.text(max_size=3), st.text(max_size=5)), min_size=1, max_size=3), st.data())
def test_tool_calls_are_joined_however_they_are_cut_and_interleaved(arguments, data):
    calls = [
        {"id": f"c{n}", "function": {"name": "f", "arguments": json.dumps(one)}} for n, one in enumerate(arguments)
    ]
    opening, rest = [], []
    for index, call in enumerate(calls):
        text = call["function"]["arguments"]
        cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=3)))
        opening.append({"index": index, "id": call["id"], "function": {"name": "f", "arguments": ""}})
        for turn, (start, end) in enumerate(pairwise([0, *cuts, len(text)])):
            rest.append((turn, index, {"index": index, "id": None, "function": {"arguments": text[start:end]}}))
    fragments = opening + [fragment for *_, fragment in sorted(rest)]
    assert streamed(events(*({"tool_calls": [one]} for one in fragments), "[DONE]")).tool_calls == calls


@pytest.mark.parametrize("place", [{}, {"index": 0}])
def test_whole_tool_calls_stay_apart(place):
    calls = [{"name": "f", "arguments": '{"a": 1}'}, {"name": "f", "arguments": '{"a": 2}'}, {"name": "g"}]
    assert streamed(events(*({"tool_calls": [call | place]} for call in calls), "[DONE]")).tool_calls == calls


@pytest.mark.parametrize(
    ("ending", "last"),
    [(b"data: [DONE]\n\n", "[DONE]"), (b"event: end\n\n", "end"), (events({"type": "end"}), "end")],
)
def test_a_stream_that_is_left_open_after_its_end(tmp_path, ending, last):
    finished = threading.Event()

    class LeftOpen(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + events({"answer": A}) + ending)
            finished.wait(20)

    with ThreadingHTTPServer(("127.0.0.1", 0), LeftOpen) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/?q={{{{input}}}}"
        http = {"url": url, "method": "GET", "stream": True, "stream_end": last, "retries": 0}
        [row] = predictions(live_suite(tmp_path, {"http": http, "timeout": 10}))
        finished.set()
    assert row.get("answer") == A


KEYS = st.from_regex("answer|type|text|error|finish|status|data|tool_calls|index|function|name", fullmatch=True)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "stop", "error", "text", "\ud83d"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)


@given(st.lists(JSON_VALUES, min_size=1, max_size=3))
def test_any_json_gives_an_answer_or_an_error(values):
    whole = ReplyReader({}).read_text(json.dumps(values[0]), expects_json=True)
    for found in (whole, streamed(events(*map(json.dumps, values), "[DONE]"))):
        assert msgspec.json.encode(found) and bool(found.error) == (found.answer is None and not found.tool_calls)
