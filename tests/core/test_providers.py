"""What is sent to each model API, and what each kind of answer means."""

import email.utils
import itertools
import json
import socket
import time
from contextlib import ExitStack

import pytest
from support.files import results_of, write_suite
from support.model_server import Http, completion, verdict

import assay
from assay.providers.pacing import requested_wait

KEY = "sk-test-0123456789"
SOON = {"retry-after-ms": "1"}


def suite(folder, server, answers=("fine",), concurrency=4, **model):
    return write_suite(
        folder,
        {"m": {"judge": "j", "min": 0.5}},
        list(answers),
        judges={"j": server.judge(**model)},
        concurrency=concurrency,
    )


def outcome(folder, server, **model):
    [result] = results_of(assay.run(suite(folder, server, **model)), "m")
    return result.get("unknown", result.get("score"))


def in_turn(*replies):
    script = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda call: next(script)


def error(status, text, headers=SOON):
    return Http(status, {"error": {"message": text}}, headers)


def message(text, stop="end_turn"):
    blocks = [{"type": "thinking", "thinking": verdict("fail")}, {"type": "text", "text": text}]
    usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_input_tokens": 90}
    return Http(
        200, {"id": "m1", "model": "c-1", "content": blocks, "stop_reason": stop, "usage": usage}, {"request-id": "r1"}
    )


@pytest.mark.parametrize(
    ("provider", "variable", "cap", "mode"),
    [
        ("openai", "OPENAI_API_KEY", "max_completion_tokens", "json_schema"),
        ("deepseek", "DEEPSEEK_API_KEY", None, "json_object"),
        ("qwen", "DASHSCOPE_API_KEY", None, "json_object"),
        ("vllm", "VLLM_API_KEY", "max_tokens", "json_schema"),
        ("ollama", "OLLAMA_API_KEY", "max_tokens", "json_schema"),
        ("llamacpp", "LLAMA_API_KEY", "max_tokens", "json_schema"),
    ],
)
def test_each_profile_sends_what_its_server_takes(tmp_path, server, monkeypatch, provider, variable, cap, mode):
    monkeypatch.setenv(variable, KEY)
    assert outcome(tmp_path, server, provider=provider) == 1
    [call] = server.calls
    assert (call.path, call.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert call.body.keys() == {"model", "messages", "temperature", cap, "response_format"} - {None}
    assert (call.body["temperature"], call.body["response_format"]["type"]) == (0, mode)


@pytest.mark.parametrize(
    ("version", "path"),
    [
        (None, "/openai/v1/chat/completions"),
        ("2024-10-21", "/openai/deployments/judge-1/chat/completions?api-version=2024-10-21"),
    ],
)
def test_azure(tmp_path, server, monkeypatch, version, path):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    assert (
        outcome(tmp_path, server, provider="azure", base_url=server.url.removesuffix("/v1"), api_version=version) == 1
    )
    assert (server.calls[0].path, server.calls[0].headers["api-key"]) == (path, KEY)


@pytest.mark.parametrize(
    ("version", "header", "value"), [(None, "authorization", f"Bearer {KEY}"), ("2023-06-01", "x-api-key", KEY)]
)
def test_anthropic(tmp_path, server, monkeypatch, version, header, value):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    server.respond = in_turn(error(529, "overloaded"), message(verdict("pass")))
    [result] = results_of(assay.run(suite(tmp_path, server, provider="anthropic", api_version=version)), "m")
    call, [reply] = server.calls[-1], result["replies"]
    assert (call.path, call.headers[header], call.headers["anthropic-version"]) == (
        "/v1/messages",
        value,
        version or "2026-10-21",
    )
    assert call.body.keys() == {"model", "messages", "system", "max_tokens", "output_config"}
    assert (result["score"], reply["request_id"], reply["reasoning"]) == (1, "r1", verdict("fail"))
    assert reply["usage"] == {"input_tokens": 100, "output_tokens": 5, "cached_tokens": 90}


NO_VERDICT = [
    ("openai", completion(verdict("pass"), "length"), "truncated"),
    ("openai", completion(verdict("pass"), "content_filter"), "filtered"),
    ("openai", completion(None, refusal="I cannot."), "refused"),
    ("openai", completion(None, reasoning_content=verdict("pass")), "empty_reply"),
    ("openai", completion(verdict("pass"), "something_new"), "unfinished"),
    ("openai", Http(200, {"choices": [], "error": {"code": 400}}), "provider_error"),
    ("openai", Http(200, b"<html>a proxy's page</html>"), "provider_error"),
    ("openai", Http(400, {"error": {"code": "content_filter"}}), "filtered"),
    ("openai", error(429, "Request too large for gpt-4.1"), "input_too_long"),
    ("openai", Http(400, {"error": {"code": "cyber_policy"}}), "filtered"),
    ("openai", completion(""), "empty_reply"),
    ("qwen", Http(400, {"code": "DataInspectionFailed"}), "filtered"),
    ("vllm", completion(verdict("pass"), "repetition"), "unfinished"),
    ("anthropic", error(400, "Output blocked by content filtering policy"), "filtered"),
    ("llamacpp", Http(400, {"error": {"type": "exceed_context_size_error"}}), "input_too_long"),
    ("anthropic", message(verdict("pass"), "max_tokens"), "truncated"),
    ("anthropic", message(verdict("pass"), "model_context_window_exceeded"), "truncated"),
    ("anthropic", message(verdict("pass"), "refusal"), "refused"),
    ("anthropic", message(verdict("pass"), "schema_enforcement_failed"), "unreadable"),
    ("anthropic", message(verdict("pass"), "pause_turn"), "unfinished"),
]
PASSING_FAILURES = [
    *(("openai", error(status, "try again")) for status in (408, 409, 429, 500, 503)),
    ("openai", error(400, "odd", {**SOON, "x-should-retry": "true"})),
    ("openai", Http(200, {"choices": [], "error": {"code": 502}}, SOON)),
    ("qwen", error(429, "insufficient_quota")),
    ("deepseek", Http(200, completion("", "insufficient_system_resource").body, SOON)),
    ("deepseek", Http(200, completion(" \n").body, SOON)),
    ("deepseek", Http(200, b"\n\n\n", SOON)),
    ("deepseek", Http(200, b'\n\n{"error":{"message":"We were unable to start processing your request"}}', SOON)),
    ("vllm", Http(200, completion("{", "abort").body, SOON)),
]


def after_first_replies(folder, server, provider, firsts):
    """The outcome of one case for each reply. A case that is asked again passes."""
    scripts = [in_turn(first, verdict("pass")) for first in firsts]
    server.respond = lambda call: scripts[int(call.section("answer"))](call)
    run = assay.run(suite(folder, server, map(str, range(len(firsts))), provider=provider))
    return [result.get("unknown", result.get("score")) for result in results_of(run, "m")]


@pytest.mark.parametrize("provider", sorted({row[0] for row in NO_VERDICT}))
def test_an_answer_that_is_no_verdict_is_unknown_and_not_retried(tmp_path, server, provider):
    replies, causes = zip(*(row[1:] for row in NO_VERDICT if row[0] == provider), strict=True)
    assert (after_first_replies(tmp_path, server, provider, replies), len(server.calls)) == ([*causes], len(causes))


@pytest.mark.parametrize("provider", sorted({name for name, _ in PASSING_FAILURES}))
def test_a_passing_failure_is_retried(tmp_path, server, provider):
    failures = [failure for name, failure in PASSING_FAILURES if name == provider]
    assert after_first_replies(tmp_path, server, provider, failures) == [1] * len(failures)
    assert len(server.calls) == 2 * len(failures)


def test_retries_are_bounded_and_a_failed_call_is_made_again_next_time(tmp_path, server):
    server.respond = in_turn(*[error(500, "down")] * 3, verdict("pass"))
    assert (outcome(tmp_path, server, retries=2), len(server.calls)) == ("provider_error", 3)
    assert outcome(tmp_path, server, retries=2) == 1


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ({}, error(401, f"Incorrect API key: {KEY}")),
        ({}, error(404, "no such model")),
        ({}, error(429, "insufficient_quota")),
        ({}, error(429, "come back tomorrow", {"retry-after": "86400"})),
        ({}, Http(307, {}, {"Location": "/elsewhere"})),
        ({"retries": 0}, error(429, "slow down")),
        ({"provider": "deepseek"}, error(402, "Insufficient Balance")),
        ({}, Http(429, {"error": {"code": "organization_usage_limit_exceeded"}})),
        ({"provider": "deepseek"}, error(400, "The supported API model names are a, b, but you passed c.")),
        ({"provider": "qwen"}, Http(400, {"code": "Arrearage"})),
        ({"provider": "qwen"}, Http(429, {"error": {"code": "PostpaidBillOverdue"}})),
        ({"provider": "qwen"}, Http(429, {"error": {"code": "BudgetLimitExceeded"}})),
        ({"provider": "qwen"}, error(429, "insufficient_quota: Free allocated quota exceeded.")),
        ({"provider": "anthropic"}, error(429, "enforced_spend_limit_reached")),
    ],
)
def test_a_bad_key_or_spent_quota_stops_the_run_at_once(tmp_path, server, cli, monkeypatch, model, refusal):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.respond = in_turn(refusal)
    stopped = cli("run", suite(tmp_path, server, map(str, range(20)), concurrency=1, **model))
    assert (stopped.code, len(server.calls)) == (4, 1)
    assert KEY not in stopped.err
    assert "resumes" in stopped.err


def test_a_setting_that_is_always_rejected_stops_the_run(tmp_path, server, cli):
    server.respond = in_turn(error(400, "temperature must be less than 2"))
    stopped = cli("run", suite(tmp_path, server, map(str, range(20)), concurrency=1, temperature=3))
    assert (stopped.code, len(server.calls), "temperature must be" in stopped.err) == (4, 3, True)


def test_a_few_rejected_cases_never_stop_a_rerun(tmp_path, server):
    server.respond = lambda call: error(400, "odd input") if call.section("answer") == "odd" else verdict("pass")
    folder = suite(tmp_path, server, ["odd", "fine", "odd", "odd", "odd"], concurrency=1)
    assert [assay.run(folder).report.metrics["m"].unknown_causes for _ in range(2)] == [{"provider_error": 4}] * 2


def test_rejected_defaults_are_given_up_and_the_reply_says_so(tmp_path, server):
    def picky(call):
        for name in ("temperature", "max_completion_tokens"):
            if name in call.body:
                return error(400, f"Unsupported parameter: '{name}'")
        return error(400, "This response_format is unavailable") if "response_format" in call.body else verdict("pass")

    server.respond = picky
    results = results_of(assay.run(suite(tmp_path, server, map(str, range(12)))), "m")
    assert [result["replies"][0]["parameters"] for result in results] == [
        {"max_tokens": 4096, "output_mode": "text"}
    ] * 12


def test_deepseek_may_queue_and_think_at_length(tmp_path, server):
    def deepseek(call):
        if call.body.get("max_tokens", 65_536) < 9000:
            return completion("", "length", reasoning_content="Let me see")
        usage = {"prompt_tokens": 70, "completion_tokens": 9000, "prompt_tokens_details": {"cached_tokens": 64}}
        return Http(200, b"\n" * 5 + json.dumps(completion(verdict("pass")).body | {"usage": usage}).encode())

    server.respond = deepseek
    [result] = results_of(assay.run(suite(tmp_path, server, provider="deepseek")), "m")
    assert (result["score"], result["replies"][0]["usage"]["cached_tokens"]) == (1, 64)
    assert outcome(tmp_path, server, provider="deepseek", max_tokens=100) == "truncated"


@pytest.mark.parametrize(
    ("name", "cap"),
    [("qwen-plus", "max_tokens"), ("qwen3-max", "max_tokens"), ("qwen3.5-plus", "max_completion_tokens")],
)
def test_qwen_gets_the_limit_under_the_name_that_its_model_takes(tmp_path, server, name, cap):
    assert outcome(tmp_path, server, provider="qwen", name=name, max_tokens=500) == 1
    assert {key: value for key, value in server.calls[0].body.items() if "tokens" in key} == {cap: 500}


def test_a_qwen_model_that_thinks_only_in_a_stream_is_asked_not_to_think(tmp_path, server):
    refusal = error(400, "parameter.enable_thinking must be set to false for non-streaming calls")
    server.respond = lambda call: refusal if call.body.get("enable_thinking", True) else verdict("pass")
    [result] = results_of(assay.run(suite(tmp_path, server, provider="qwen")), "m")
    assert result["replies"][0]["parameters"] == {
        "temperature": 0,
        "output_mode": "json_object",
        "enable_thinking": False,
    }
    assert outcome(tmp_path, server, provider="qwen", parameters={"enable_thinking": True}) == "provider_error"


def test_a_small_vllm_context_is_used_to_its_end(tmp_path, server):
    def vllm(call):
        sent, asked = len(call.prompt), call.body.get("max_tokens", 0)
        if sent + asked <= 4096:
            return verdict("pass")
        return error(400, f"This model's maximum context length is 4096. However, you requested {asked} output tokens")

    server.respond = vllm
    results = results_of(assay.run(suite(tmp_path, server, ["short", "long" * 2000], provider="vllm")), "m")
    assert [result.get("unknown", result.get("score")) for result in results] == [1, "input_too_long"]


def test_anthropics_effort_does_not_displace_the_schema(tmp_path, server):
    server.respond = in_turn(message(verdict("pass")))
    assert outcome(tmp_path, server, provider="anthropic", parameters={"output_config": {"effort": "low"}}) == 1
    sent = server.calls[0].body["output_config"]
    assert (sent["effort"], sent["format"]["type"]) == ("low", "json_schema")


def test_an_address_that_drops_connections_stops_the_run(tmp_path, server, cli, monkeypatch):
    monkeypatch.setattr("assay.providers.transport.CONNECT_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, ExitStack() as waiting:
        for _ in range(3):
            client = waiting.enter_context(socket.socket())
            client.setblocking(False)
            client.connect_ex(full.getsockname())
        url = f"http://127.0.0.1:{full.getsockname()[1]}"
        stopped = cli("run", suite(tmp_path, server, base_url=url, retries=0, timeout=5))
    assert (stopped.code, "no connection within" in stopped.err) == (4, True)


def test_a_reply_that_never_comes_is_a_timeout(tmp_path, server):
    server.respond = lambda call: time.sleep(1) or verdict("pass")
    assert outcome(tmp_path, server, timeout=0.1, retries=0) == "timeout"


def test_no_server_is_exit_4_and_a_missing_key_is_exit_2(tmp_path, server, cli):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        assert (
            cli("run", suite(tmp_path, server, base_url=f"http://127.0.0.1:{ours.getsockname()[1]}", retries=0)).code
            == 4
        )
    missing = cli("run", suite(tmp_path, server, api_key_env="JUDGE_API_KEY"))
    assert (missing.code, "JUDGE_API_KEY" in missing.err, server.calls) == (2, True, [])


def test_the_proxy_in_the_environment_is_used(tmp_path, server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    assert outcome(tmp_path, server) == 1
    assert server.calls[0].path == f"{server.url}/chat/completions"


def test_ollama_is_not_sent_what_it_would_silently_cut(tmp_path, server):
    assert outcome(tmp_path, server, answers=["长" * 4000], provider="ollama") == "input_too_long"
    assert outcome(tmp_path, server, answers=["长" * 4000], provider="ollama", max_input_tokens=30_000) == 1


def test_wait_headers():
    assert requested_wait({"retry-after-ms": "250", "retry-after": "9"}) == 0.25
    assert requested_wait({"retry-after": "1.5"}) == 1.5
    assert 500 < requested_wait({"retry-after": email.utils.formatdate(time.time() + 600)}) <= 600
    assert requested_wait({"retry-after": "Fri, 31 Dec 9999 23:59:59 -0000"}) > 1e9
    for nonsense in ("-1", "nan", "inf", "soon", "", email.utils.formatdate(0)):
        assert requested_wait({"retry-after": nonsense}) is None
