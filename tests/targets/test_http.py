import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.live import live_suite, predictions
from support.model_server import Http

from assay.targets.replies import ReplyReader
from assay.targets.streams import read_stream

JSON = {"Content-Type": "application/json"}
AWKWARD = '"}, "admin": true, "x": "{{7*7}} &a=1 退款\n'


class _Streaming(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200)
        self.end_headers()
        for piece in self.server.pieces:
            time.sleep(piece) if isinstance(piece, float) else self.wfile.write(piece)

    def log_message(self, *details):
        pass


@pytest.fixture
def stream():
    """Sends its `pieces`, where a number is a pause, and then hangs up."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Streaming) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def streamed(tmp_path, stream, pieces, response=None, **http):
    stream.pieces = pieces
    http = {"url": stream.url + "/?q={{input}}", "method": "GET", "stream": True, **http}
    [row] = predictions(live_suite(tmp_path, {"http": http, "response": response or {}}, [{"input": AWKWARD}]))
    return row


def test_paths_pick_the_fields_and_the_raw_reply_is_kept(tmp_path, server):
    body = {"data": [{"文本": "三十天"}], "hits": [{"doc": "p1", "body": "30 days"}], "usage": {"prompt_tokens": 3}}
    server.respond = lambda call: Http(200, body, JSON)
    target = {
        "http": {"url": server.url, "body": {"q": "Q: {{input}}", "tags": "{{slice}}", "k": 5}},
        "response": {"answer": "data.0.文本", "retrieved": "hits[].{id: doc, text: body}"},
    }
    [row] = predictions(live_suite(tmp_path, target, [{"input": AWKWARD, "slice": ["a", "b"]}]))
    assert server.calls[0].body == {"q": "Q: " + AWKWARD, "tags": ["a", "b"], "k": 5}
    assert (row["answer"], row["retrieved"]) == ("三十天", [{"id": "p1", "text": "30 days"}])
    assert (json.loads(row["raw"]), row["usage"]) == (body, {"input_tokens": 3})


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        (Http(200, {"text": "hi"}, JSON), "no answer"),
        (Http(200, {"answer": "half", "finish_reason": "length"}, JSON), "cut off"),
        (Http(200, b'{"answer": "ha', JSON), "not JSON"),
        (Http(200, b"[" * 100_000, JSON), "not JSON"),
        (Http(200, {"answer": "x", "usage": 3}, JSON), "usage"),
        (Http(200, {"error": "index is down"}, JSON), "index is down"),
        (Http(403, {"answer": "forbidden"}, JSON), "HTTP 403"),
    ],
)
def test_an_unusable_reply_is_an_error(tmp_path, server, reply, error):
    server.respond = lambda call: reply
    [row] = predictions(live_suite(tmp_path, {"http": server.url}))
    assert error in row["error"] and "answer" not in row


def test_a_reply_is_read_in_the_charset_that_it_names(tmp_path, server):
    server.respond = lambda call: Http(200, "可以退货".encode("gbk"), {"Content-Type": "text/plain; charset=GBK"})
    assert predictions(live_suite(tmp_path, {"http": server.url}))[0]["answer"] == "可以退货"


def test_a_throttled_call_is_retried(tmp_path, server):
    replies = [Http(200, b"fine"), Http(429, {}, {"Retry-After": "0.01"})]
    server.respond = lambda call: replies.pop()
    assert predictions(live_suite(tmp_path, {"http": server.url}))[0]["answer"] == "fine"


def test_an_endpoint_is_asked_again_unless_its_version_is_named_and_unchanged(tmp_path, server):
    server.respond = lambda call: Http(200, f"deploy {len(server.calls)}".encode())
    versions = [None, None, "v1", "v1", "v2"]
    answers = [predictions(live_suite(tmp_path, {"http": server.url, "version": v}))[0]["answer"] for v in versions]
    assert answers == ["deploy 1", "deploy 2", "deploy 3", "deploy 3", "deploy 4"]


def test_an_error_that_a_service_reports_is_not_reused(tmp_path, server):
    replies = [Http(200, b"fine"), Http(200, {"error": "index is down"}, JSON)]
    server.respond = lambda call: replies.pop()
    folder = live_suite(tmp_path, {"http": server.url, "version": "1"})
    assert [predictions(folder)[0].get("answer") for _ in range(2)] == [None, "fine"]


def test_a_key_is_sent_and_never_saved(tmp_path, server, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "k-31337-abc")
    server.respond = lambda call: Http(200, {"answer": "ok", "debug": call.headers["authorization"]}, JSON)
    http = {"url": server.url, "headers": {"Authorization": "Bearer {{env.SHOP_KEY}}"}}
    [row] = predictions(live_suite(tmp_path, {"http": http, "version": "1"}))
    assert server.calls[0].headers["authorization"] == "Bearer k-31337-abc"
    assert row["extra"] == {"debug": "Bearer ***"}
    assert not any(b"k-31337-abc" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("http", "message"),
    [
        ({"headers": {"X-Api-Key": "abc"}}, "from the environment"),
        ({"query": "?q={{input}}&api_key=abc"}, "from the environment"),
        ({"body": {"q": "{{input}}", "login": {"accessToken": "abc"}}}, "from the environment"),
        ({"headers": {"X-Question": "{{input}}"}}, "line break"),
        ({"url": "http://127.0.0.1{{input}}"}, "fixed host"),
        ({"body": '{"q": {{input}}}'}, "as a mapping"),
    ],
)
def test_a_request_that_case_text_or_a_key_would_spoil_is_refused(tmp_path, server, cli, http, message):
    http = {"url": server.url + http.get("query", "")} | {key: http[key] for key in http.keys() - {"query"}}
    done = cli("run", live_suite(tmp_path, {"http": http}, [{"input": AWKWARD}]))
    assert (done.code, server.calls) == (2, []) and message in done.err


def test_each_conversation_and_repeat_has_its_own_session_and_a_failed_turn_ends_it(tmp_path, server):
    server.respond = lambda call: Http(400 if call.body["q"] == "question 1" else 200, b"ok")
    target = {"http": {"url": server.url, "body": {"q": "{{input}}", "session": "{{session_id}}"}}}
    cases = [{"conversation_id": "c", "turn": turn} for turn in range(3)]
    rows = predictions(live_suite(tmp_path, target, cases, repeats=2))
    sessions = [call.body["session"] for call in server.calls]
    assert (len(sessions), len(set(sessions))) == (4, 2)
    assert rows[-1]["error"] == "the earlier turn 'q0001#2' failed"


def test_a_conversation_needs_a_target_that_is_told_about_it(tmp_path, server, cli):
    cases = [{"conversation_id": "c", "turn": turn} for turn in range(2)]
    done = cli("run", live_suite(tmp_path, {"http": server.url}, cases))
    assert done.code == 2 and "'history' or 'session_id'" in done.err


def test_the_first_token_is_the_first_text_and_not_the_first_byte(tmp_path, stream):
    text = 'data: {"choices": [{"delta": {"content": "退"}}]}\r\n\r\n'.encode()
    split = text.index("退".encode()) + 1
    opening = b': ping\n\ndata: {"choices": [{"delta": {"content": ""}}], "retrieved": ["p1"]}\n\n'
    pieces = [opening, 0.1, text[:split], 0.01, text[split:], 0.3, text, b"data: [DONE]\n\n"]
    row = streamed(tmp_path, stream, pieces, {"answer": "choices.0.delta.content"})
    assert (row["answer"], row["retrieved"]) == ("退退", [{"id": "p1"}])
    assert 100 <= row["first_token_ms"] < row["latency_ms"]
    assert parse_qs(urlsplit(stream.paths[0]).query) == {"q": [AWKWARD]}


STREAMS = [
    (b"data: 30\n\ndata:  days\ndata: left\n\ndata: [DONE]", "[DONE]", "30 days\nleft"),
    (b'data: {"answer": "a"}\n\nevent: end\ndata: {}\n\n', "end", "a"),
    (b'{"answer": "a"}\n{"answer": "b", "done_reason": "stop"}\n', "[DONE]", "ab"),
    (b'{"answer": "a"}\n', "close", "a"),
    (b"two\n\nlines", "close", "two\n\nlines"),
    (b"text[DONE]\n", "[DONE]", "text"),
    (b"data: stay \n\ndata: close\n\n", "close", "stay close"),
    (b"text", "[DONE]", None),
    (b'data: {"answer": "a"}\n\n', "[DONE]", None),
    (b'data: {"answer": "a"}\n\ndata: {"ans', "close", None),
    (b'{"answer": "a"}\n{"ans', "close", None),
    (b'data: {"answer": "a", "choices": [{"finish_reason": "length"}]}\n\ndata: [DONE]\n\n', "[DONE]", None),
    (b"data: a\n\nevent: error\ndata: overloaded\n\ndata: [DONE]\n\n", "[DONE]", None),
    (b'{"answer": "in "}\n{"answer": 30}\n', "close", "in 30"),
]


def read_each(folder, server, bodies, response=None, **http):
    server.respond = lambda call: Http(200, bodies[int(call.body["input"])])
    target = {"http": {"url": server.url, "stream": True, **http}, "response": response or {}}
    return predictions(live_suite(folder, target, [{"input": str(number)} for number in range(len(bodies))]))


@pytest.mark.parametrize("end", ["[DONE]", "end", "close"])
def test_only_a_stream_that_ends_well_is_an_answer(tmp_path, server, end):
    expected = {body: answer for body, mark, answer in STREAMS if mark == end}
    rows = dict(zip(expected, read_each(tmp_path, server, [*expected], stream_end=end), strict=True))
    assert {body: None if "error" in row else row["answer"] for body, row in rows.items()} == expected


def event(**fields):
    return b"data: " + json.dumps(fields).encode() + b"\n\n"


def deepseek_stream(finish):
    deltas = [({"reasoning_content": "hm", "content": None}, None), ({"content": "30"}, None), ({}, finish)]
    events = b"".join(event(choices=[{"delta": delta, "finish_reason": reason}]) for delta, reason in deltas)
    return b"\n: keep-alive\n\n" + events + event(choices=[], usage={}) + b"data: [DONE]\n\n"


def anthropic_stream(finish):
    deltas = {"content_block_delta": {"text": "30"}, "ping": {}, "message_delta": {"stop_reason": finish}}
    return b"".join(f"event: {name}\n".encode() + event(delta=delta) for name, delta in deltas.items())


def dashscope_stream(finish):
    outputs = [{"text": "30", "finish_reason": "null"}, {"text": "", "finish_reason": finish}]
    return b"".join(b"id:1\nevent:result\n:HTTP_STATUS/200\n" + event(output=output) for output in outputs)


@pytest.mark.parametrize(
    ("events", "path", "whole", "broken"),
    [
        (deepseek_stream, "choices.0.delta.content", "stop", "insufficient_system_resource"),
        (anthropic_stream, "delta.text", "end_turn", "max_tokens"),
        (dashscope_stream, "output.text", "stop", "length"),
        (dashscope_stream, "output.text", "stop", "null"),
    ],
)
def test_a_vendors_stream_that_a_service_relays(tmp_path, server, events, path, whole, broken):
    answered, failed = read_each(tmp_path, server, [events(whole), events(broken)], {"answer": path})
    assert (answered["answer"], "cut off" in failed["error"]) == ("30", True)


def test_tokens_of_a_json_answer_can_be_taken_as_text(tmp_path, stream):
    body = b'data: {"a":\n\ndata: {}\n\ndata: }\n\ndata: [DONE]\n\n'
    assert streamed(tmp_path, stream, [body], {"answer": "@"})["answer"] == '{"a":{}}'


@given(
    st.lists(
        st.sampled_from([b"data:", b"event:", b"\n", b"\r", b"[DONE]", b"error", b'{"answer":', b'"a"', b"}", b"[]"])
        | st.binary(max_size=3)
    ).map(b"".join)
)
def test_any_stream_gives_an_answer_or_an_error(body):
    prediction = read_stream(body, [(len(body), 1.0)], ReplyReader({}), "[DONE]")
    assert prediction.error or prediction.answer is not None


@pytest.mark.parametrize(("status", "padding"), [(401, 0), (403, 0), (500, 0), (200, 0), (200, 385)])
def test_no_value_from_the_environment_reaches_an_error(tmp_path, server, monkeypatch, cli, status, padding):
    values = {"A": "hush-first-111", "B": "hush-second-222", "C": "hush-third-333", "D": 'hush-"fourth"'}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    server.respond = lambda call: Http(status, {"error": "." * padding + " ".join(values.values())}, JSON)
    headers = {"Authorization": "Bearer {{env.A}}", "X-Pass": "{{env.B}}"}
    http = {"url": server.url + "?k={{env.C}}", "headers": headers, "body": {"p": "{{env.D}} {{input}}"}, "retries": 0}
    done = cli("run", live_suite(tmp_path, {"http": http, "version": "1"}))
    written = b"".join([(done.out + done.err).encode(), *(p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())])
    assert (b"***" in written, b"hush" in written) == (True, False), done


def test_a_setting_from_the_environment_stays_in_the_answer(tmp_path, server, monkeypatch):
    monkeypatch.setenv("SHOP", "Northwind")
    server.respond = lambda call: Http(200, {"answer": "Welcome to Northwind."}, JSON)
    [row] = predictions(live_suite(tmp_path, {"http": {"url": server.url + "?shop={{env.SHOP}}&sort_key=date"}}))
    assert row["answer"] == "Welcome to Northwind."
