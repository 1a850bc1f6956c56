"""Each vendor's API as a judge and as a product: its replies, its errors, its cost, and a gateway's headers."""

import asyncio
import json
from pathlib import Path

import msgspec
import pytest
from support.model_server import Http, verdict
from support.vendors import ORDER, REFUND, THOUGHT, judged, judged_suite, outcomes, reply_to, responses, with_tool

from assay.providers import BUILT_IN, ModelSpec, Request, open_provider, provider_variables
from assay.providers.base import Price
from assay.records.errors import AssayError, InputError
from assay.records.rows import Message, Usage

MODELS = {
    "responses": ("openai", "gpt-6-sol", {"api": "responses"}),
    "openrouter": ("openrouter", "anthropic/claude-sonnet-5", {}),
    "anthropic": ("anthropic", "claude-sonnet-5", {}),
    "gemini": ("gemini", "gemini-3-flash", {}),
    "vertex": ("vertex", "gemini-3-flash", {"project": "shop"}),
    "vertex claude": ("vertex", "claude-sonnet-5", {"project": "shop"}),
    "bedrock": ("bedrock", "us.anthropic.claude-sonnet-5-v1:0", {"region": "us-east-1"}),
}
SOON = {"retry-after-ms": "1"}
JUDGING = Request("The rubric.", "The answer.", {"type": "object"})
WITH_TOOL = Request("", "Refund me.", tools=({"type": "function", "function": REFUND},))


def model(vendors, kind, **keys):
    provider, name, own = MODELS[kind]
    return vendors.settings(provider, name, api_key_env="MODEL_KEY", **own) | keys


def provider(settings):
    return open_provider(msgspec.convert(settings, ModelSpec), Path())


def ask(settings, request=JUDGING):
    async def once(opened):
        try:
            return await opened.complete(request)
        finally:
            await opened.close()

    return asyncio.run(once(provider(settings)))


def error(status, message, /, **fields):
    return Http(status, {"error": {"message": message, **fields}}, SOON)


def first(vendors, reply):
    vendors.respond = lambda call: reply if len(vendors.calls) == 1 else reply_to(call)


@pytest.mark.parametrize("kind", MODELS)
def test_a_verdict_is_read_apart_from_reasoning_and_billed_as_the_vendor_bills(vendors, kind):
    settings = model(vendors, kind, max_tokens=77)
    reply = ask(settings)
    assert (reply.text, reply.reasoning, reply.problem) == (verdict("pass"), THOUGHT, None)
    written = 0 if kind in ("gemini", "vertex") else 200
    assert Price(4, 20, 0.5).cost(reply.usage) * 1e6 == pytest.approx((400 - written) * 4 + written * 5 + 300 + 1000)
    assert provider(settings).most_usage(JUDGING).output_tokens == 77


def test_a_cache_write_may_have_a_price_of_its_own():
    usage = Usage(1000, 50, 600, None, 200)
    assert Price(4, 20, 0.5, cache_write=0).cost(usage) * 1e6 == pytest.approx(200 * 4 + 300 + 1000)
    assert msgspec.to_builtins(Price(4, 20)) == {"input": 4, "output": 20, "cached_input": None}


@pytest.mark.parametrize("kind", MODELS)
def test_a_tool_in_any_common_form_is_sent_alike(vendors, kind):
    anthropic = {"name": "refund", "description": REFUND["description"], "input_schema": REFUND["parameters"]}
    for tool in (WITH_TOOL.tools[0], {"type": "function", **REFUND}, anthropic):
        reply = ask(model(vendors, kind), Request("", "Refund me.", tools=(tool,)))
        assert (reply.problem, [call["name"] for call in reply.tool_calls]) == (None, ["refund"])
    sent = [call.body.get("tools") or call.body["toolConfig"]["tools"] for call in vendors.calls]
    assert sent[0] == sent[2] and sent[1] == (sent[0] if kind != "responses" else [{"type": "function", **REFUND}])


@pytest.mark.parametrize(
    ("kind", "finish", "problem"),
    [
        ("responses", "max_output_tokens", "truncated"),
        ("responses", "content_filter", "filtered"),
        ("responses", "steered", "unfinished"),
        ("gemini", "MAX_TOKENS", "truncated"),
        ("gemini", "SAFETY", "filtered"),
        ("gemini", "MALFORMED_FUNCTION_CALL", "unfinished"),
        ("gemini", None, "unfinished"),
        ("bedrock", "guardrail_intervened", "filtered"),
        ("bedrock", "model_context_window_exceeded", "truncated"),
        ("bedrock", "malformed_model_output", "unfinished"),
    ],
)
def test_a_reply_that_is_not_whole_is_no_verdict(vendors, kind, finish, problem):
    vendors.respond = lambda call: reply_to(call, finish=finish)
    assert ask(model(vendors, kind)).problem == problem


FLAGGED = error(403, "Moderation", code=403, metadata={"reasons": ["x"], "flagged_input": "my credit balance"})
REFUSAL = [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]


@pytest.mark.parametrize(
    ("kind", "reply", "problem", "calls"),
    [
        ("openrouter", FLAGGED, "filtered", 1),
        ("openrouter", Http(200, FLAGGED.body), "filtered", 1),
        ("openrouter", error(200, "Upstream failed", code=502), None, 2),
        ("openrouter", error(200, "Rate limited", code=429), None, 2),
        ("openrouter", Http(200, {"choices": [{"error": {"code": 502}, "finish_reason": "error"}]}, SOON), None, 2),
        (
            "responses",
            Http(200, responses("") | {"status": "failed", "error": {"code": "server_error"}}, SOON),
            None,
            2,
        ),
        ("responses", Http(200, responses(verdict("pass")) | {"error": {"code": "new"}}), "provider_error", 1),
        ("responses", Http(200, responses(verdict("pass")) | {"status": "in_progress"}), "unfinished", 1),
        ("responses", Http(200, responses("") | {"output": REFUSAL}), "refused", 1),
        ("gemini", Http(200, {"promptFeedback": {"blockReason": "OTHER"}}), "filtered", 1),
        ("gemini", Http(200, {}), "provider_error", 1),
        ("gemini", error(400, "The input token count (9) exceeds the maximum"), "input_too_long", 1),
        ("gemini", error(429, "You exceeded your current quota", status="RESOURCE_EXHAUSTED"), None, 2),
        ("bedrock", error(424, "The model failed"), None, 2),
        ("bedrock", error(400, "Input is too long for requested model."), "input_too_long", 1),
        ("bedrock", error(400, "This model doesn't support the outputConfig field."), None, 2),
    ],
)
def test_an_error_costs_at_most_its_own_case(vendors, kind, reply, problem, calls):
    first(vendors, reply)
    assert (ask(model(vendors, kind)).problem, len(vendors.calls)) == (problem, calls)


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("openrouter", error(403, "Key limit exceeded", code=403)),
        ("openrouter", error(200, "Insufficient credits", code=402)),
        ("gemini", error(400, "API key not valid.", details=[{"reason": "API_KEY_INVALID"}])),
        ("gemini", error(429, "Quota", details=[{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}])),
        ("bedrock", error(403, "You don't have access to the model")),
    ],
)
def test_an_error_that_every_call_would_meet_stops_the_run(vendors, kind, reply):
    first(vendors, reply)
    with pytest.raises(AssayError, match="stopped the run"):
        ask(model(vendors, kind))


def test_flagged_inputs_leave_the_rest_of_a_run_alone(tmp_path, vendors):
    vendors.respond = lambda call: FLAGGED if b"rude" in call.raw else reply_to(call)
    answers = ["rude 1", "rude 2", "rude 3", "rude 4", "fine"]
    assert outcomes(tmp_path, vendors.settings("openai", "meta/llama"), answers) == ["filtered"] * 4 + [1]


@pytest.mark.parametrize(
    ("kind", "name", "mark", "refusal"),
    [
        ("responses", "gpt-6-sol", b"prompt_cache_breakpoint", error(400, "Unknown parameter: prompt_cache_options")),
        ("openrouter", "anthropic/claude-sonnet-5", b"cache_control", error(400, "content must be a string")),
        ("bedrock", "arn:aws:bedrock:us-east-1:1:p/x", b"cachePoint", error(403, "did not allow prompt caching")),
    ],
)
def test_a_refused_cache_mark_is_given_up_without_changing_the_judge(vendors, kind, name, mark, refusal):
    marked = ask(model(vendors, kind, name=name))
    vendors.respond = lambda call: refusal if mark in call.raw else reply_to(call)
    plain = ask(model(vendors, kind, name=name))
    assert [mark in call.raw for call in vendors.calls] == [True, True, False]
    assert (plain.problem, plain.parameters) == (None, marked.parameters)


@pytest.mark.parametrize("kind", ["responses", "anthropic", "vertex claude", "bedrock"])
def test_a_temperature_that_the_model_refuses_is_left_out(vendors, kind):
    refusal = error(400, "Unsupported parameter: 'temperature' is not supported with this model.")
    assert ask(model(vendors, kind, temperature=0.3)).parameters["temperature"] == 0.3
    vendors.respond = lambda call: refusal if b"temperature" in call.raw else reply_to(call)
    reply = ask(model(vendors, kind, temperature=0.3))
    assert (reply.problem, "temperature" in reply.parameters) == (None, False)


def test_a_run_says_that_a_judges_temperature_was_refused(tmp_path, vendors, cli):
    refusal = error(400, "`temperature` is deprecated for this model.")
    vendors.respond = lambda call: refusal if b"temperature" in call.raw else reply_to(call)
    assert "takes no temperature" in cli("run", judged_suite(tmp_path, model(vendors, "anthropic", temperature=0))).out


def test_a_temperature_goes_to_the_version_of_anthropics_api_that_takes_it(vendors):
    ask(model(vendors, "anthropic", temperature=0))
    [call] = vendors.calls
    assert (call.headers["anthropic-version"], call.body["temperature"]) == ("2023-06-01", 0)


def test_a_product_with_tools_and_a_temperature_runs_on_a_current_model(tmp_path, vendors):
    def openai(call):
        if b"temperature" in call.raw:
            return error(400, "Unsupported value: 'temperature' does not support 0.7 with this model.")
        if "messages" in call.body:
            return error(400, "Function tools with reasoning_effort are not supported. Please use /v1/responses.")
        return reply_to(call, "Done.")

    vendors.respond = openai
    parameters = {"reasoning_effort": "low", "tool_choice": {"type": "function", "function": {"name": "refund"}}}
    settings = vendors.settings("azure", "shop-bot", api_key_env="MODEL_KEY", temperature=0.7, parameters=parameters)
    row = with_tool(tmp_path, settings)
    assert (row["answer"], row["tool_calls"]) == ("Done.", [{"name": "refund", "arguments": ORDER}])
    assert "refused_temperature" in json.dumps(row)
    sent = vendors.calls[-1]
    assert (sent.path, sent.body["store"], sent.body["reasoning"]) == ("/openai/v1/responses", False, {"effort": "low"})
    assert sent.body["tool_choice"] == {"type": "function", "name": "refund"}
    assert (with_tool(tmp_path, settings), len(vendors.calls)) == (row, 3)


@pytest.mark.parametrize(
    ("name", "keys", "request_", "api"),
    [
        ("gpt-6-sol", {}, WITH_TOOL, "responses"),
        ("gpt-6-sol", {}, JUDGING, None),
        ("gpt-6-sol", {"api": "chat"}, WITH_TOOL, None),
        ("gpt-6-sol", {"parameters": {"reasoning_effort": "none"}}, WITH_TOOL, None),
        ("gpt-5.4-mini", {}, WITH_TOOL, None),
        ("gpt-5.4-mini", {"parameters": {"reasoning_effort": "low"}}, WITH_TOOL, "responses"),
        ("gpt-35-turbo", {}, WITH_TOOL, None),
    ],
)
def test_the_vendor_is_called_through_responses_only_where_chat_would_refuse(vendors, name, keys, request_, api):
    reply = ask(vendors.settings("azure", name, api_key_env="MODEL_KEY", **keys), request_)
    assert (reply.problem, reply.parameters.get("api"), len(vendors.calls)) == (None, api, 1)


def test_a_model_served_only_by_responses_stays_on_chat_behind_a_gateway_that_allows_it(vendors):
    assert provider({"provider": "openai", "name": "gpt-5.5-pro"}).url() == "https://api.openai.com/v1/responses"
    settings = vendors.settings("openai", "gpt-5.5-pro")
    assert "api" not in ask(settings).parameters
    vendors.respond = lambda call: error(404, "This is not a chat model") if "messages" in call.body else reply_to(call)
    assert ask(settings).parameters["api"] == "responses"


def test_a_turn_that_only_called_a_tool_is_not_sent_as_empty_text(vendors):
    turns = (Message("user", "a"), Message("assistant", ""), Message("user", "b"))
    ask(model(vendors, "bedrock"), Request("", "", messages=turns))
    assert vendors.calls[0].body["messages"] == [{"role": "user", "content": [{"text": "a"}, {"text": "b"}]}]


def test_parameters_join_the_fields_that_assay_sets(vendors):
    ask(model(vendors, "gemini", parameters={"generationConfig": {"topP": 0.5}}))
    assert vendors.calls[0].body["generationConfig"].keys() >= {"topP", "temperature", "responseJsonSchema"}


def test_a_secret_header_is_sent_but_never_saved_and_may_be_rotated(tmp_path, vendors, monkeypatch):
    headers = {"authorization": "Basic {{env.GATE}}", "X-Route": "{{ env.ROUTE }}", "X-Team": "shop"}
    settings = vendors.settings("openai", "m", headers=headers)
    vendors.respond = lambda call: reply_to(call, verdict("pass", reason=call.headers["authorization"]))
    identities = []
    for secret, route, calls in [("open-sesame-1", "a", 1), ("open-sesame-2", "a", 1), ("open-sesame-2", "b", 2)]:
        monkeypatch.setenv("GATE", secret)
        monkeypatch.setenv("ROUTE", route)
        assert (judged(tmp_path, settings)[0]["score"], len(vendors.calls)) == (1, calls)
        identities.append(provider(settings).identity())
    assert identities == [{"provider": "openai", "name": "m", "headers": {"X-Team": "shop"}}] * 3
    sent = vendors.calls[-1].headers
    assert (sent["authorization"], sent["x-route"], sent["x-team"]) == ("Basic open-sesame-2", "b", "shop")
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"open-sesame" in path.read_bytes()]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"headers": {"X-Api-Key": "written-out"}}, "from the environment"),
        ({"headers": {"X-Team": "a\nb: c"}}, "one line"),
        ({"headers": {"X-Team": "{{input}}"}}, "no variable but"),
        ({"headers": {"X-Team": "{{env.ASSAY_UNSET}}"}}, "ASSAY_UNSET"),
        ({"region": "us-east-1"}, "'region' does not go with 'openai'"),
        ({"provider": "gemini", "api": "responses"}, "'api' does not go with 'gemini'"),
        ({"provider": "bedrock"}, "AWS_REGION"),
        ({"provider": "vertex", "api_key_env": "MODEL_KEY"}, "GOOGLE_CLOUD_PROJECT"),
    ],
)
def test_bad_settings_are_named_before_any_call(vendors, keys, message):
    with pytest.raises(InputError, match=message):
        provider(vendors.settings("openai", "m") | keys).prepare()


def test_a_region_cannot_change_the_host(tmp_path, cli):
    done = cli("run", judged_suite(tmp_path, {"provider": "bedrock", "name": "m", "region": "US East/1"}))
    assert done.code == 2 and "a region's code" in done.err and "assay.yaml:" in done.err


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() - {"vertex"}))
def test_the_variable_listed_for_a_key_is_the_one_that_is_sent(vendors, monkeypatch, name):
    monkeypatch.setenv(provider_variables(name)[0], "listed-key")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    ask(vendors.settings(name, "m"))
    assert "listed-key" in str(vendors.calls[0].headers)
