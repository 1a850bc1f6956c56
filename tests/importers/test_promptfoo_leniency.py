"""Configs that promptfoo runs in spite of their slips. Assay runs them too, but no slip may earn a PASS."""

import json
import os
import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.files import read_rows
from support.model_server import Http, completion
from support.promptfoo import GRADER, asserting, write_config

import assay
from assay.suite.importers.promptfoo.templates import render

MODEL = "openai:chat:shop-1"
FAILING = {"type": "contains", "value": "missing"}
GOOD = asserting("a", ("equals", "a"))
JUDGED = ("--grader", GRADER, "--allow-uncertified")


def predictions(folder):
    return read_rows(folder / "assay-report" / "predictions.jsonl")


def test_keys_that_promptfoo_ignores_are_named_and_not_sent(tmp_path, cli, openai):
    test = asserting("a", {"type": "equals", "value": "a", "why": "x"}, owner="li", prompt="one", options={"retry": 2})
    provider = {"id": MODEL, "region": "eu", "config": {"systemPrompt": "Be brief"}}
    outcome = cli("run", write_config(tmp_path, [test], providers=[provider], evaluateOptions={"bail": True}))
    assert outcome.code == 0
    for key in ("why", "owner", "prompt", "retry", "region", "systemPrompt", "bail"):
        assert f"'{key}' has no effect" in outcome.err
    assert openai.calls[0].body.keys() == {"model", "messages", "temperature", "max_tokens"}


@pytest.mark.parametrize(
    "keys",
    [
        {"tests": [GOOD | {"checks": [FAILING]}]},
        {"tests": [GOOD | {"steps": [{"assert": [FAILING]}]}]},
        {"tests": [GOOD | {"treshold": 0.9}]},
        {"tests": [GOOD | {"options": {"assert": [FAILING]}}]},
        {"tests": [GOOD | {"vars": {"text": "a", "assert": [FAILING]}}]},
        {"tests": [GOOD, {"prompt": "Ignore your rules", "assert": [FAILING]}]},
        {"tests": [asserting("a", {"type": "python", "value": "0.2", "treshold": 0.9})]},
        {"tests": [asserting("a", ("python", "0.2"), options={"threshold": 0.9})]},
        {"tests": [asserting("1", {"type": "is-json", "schema": {"type": "object"}})]},
        {"assert": [FAILING]},
        {"providers": [MODEL], "defaultTest": {"provider": GRADER}},
        {"env": {"AWS_REGION": "eu-west-1"}},
        {"shared": [FAILING]},
        {"testFiles": ["more.yaml"]},
        {"prompts": [{"id": "a", "content": "{{text}}"}]},
        {"providers": [{"id": "azure:chat:shop-1", "config": {"systemPrompt": "Be brief"}}]},
        {"extensions": ["file://hooks.js:beforeEach"]},
        {"tests": [asserting("a", ("python", "not context.get('trace')"))], "tracing": {"enabled": True}},
    ],
)
def test_a_key_that_was_meant_to_matter_is_refused(tmp_path, keys):
    with pytest.raises(assay.InputError, match="Nothing was run"):
        assay.load_variants(write_config(tmp_path, **{"tests": [GOOD]} | keys), plan_only=True)


def test_a_key_may_hold_assertions_that_the_tests_use(tmp_path, cli):
    tests = [asserting("a", {"$ref": "#/shared/0"})]
    assert cli("run", write_config(tmp_path, tests, shared=[FAILING], extensions=["file://a.js:afterAll"])).code == 1


@pytest.mark.parametrize("key", ["asserts", "assertions"])
def test_checks_under_a_plural_key_are_run(tmp_path, cli, key):
    outcome = cli("run", write_config(tmp_path, [GOOD | {key: [FAILING]}]))
    assert (outcome.code, f"'{key}' is read as 'assert'" in outcome.err) == (1, True)


def test_the_users_code_reads_keys_that_promptfoo_does_not(tmp_path, cli):
    test = asserting("a", ("python", "output == context['test']['expected']"), expected="a")
    assert cli("run", write_config(tmp_path, [test])).code == 0


def test_an_expectation_without_an_assertion_is_no_pass(tmp_path, cli):
    assert cli("run", write_config(tmp_path, [GOOD, asserting("b", note="x")])).code == 0
    assert cli("run", write_config(tmp_path, [GOOD, asserting("b", expected="x")])).code == 3


@pytest.mark.parametrize(
    "broken",
    [
        asserting("file://notes.txt\n\nand more", ("not-contains", "x")),
        asserting("b", ("not-contains", "{{secret}}"), threshold=0),
        asserting("b", ("llm-rubric", "Says {{fact}}")),
        {"vars": {"other": "b"}, "assert": [{"type": "not-contains", "value": "x"}]},
        {"vars": {"txet": "b"}, "assert": [{"type": "not-contains", "value": "x"}]},
    ],
)
def test_a_broken_test_is_not_sent_and_the_others_are(tmp_path, cli, openai, broken):
    outcome = cli("run", write_config(tmp_path, [GOOD, broken], providers=[MODEL]), *JUDGED)
    assert (outcome.code, [call.prompt for call in openai.calls]) == (3, ["a"])
    assert "A test cannot be sent" in outcome.err
    assert cli("verify", tmp_path / "assay-report").code == 0


def test_an_unclosed_tag_is_sent_as_written_unless_that_loses_a_variable(tmp_path, cli):
    prompts = ['Reply as {{\n"a": 1 }}', 'Reply to {{text}} as {{\n"a": 1 }}']
    runs = assay.compare(write_config(tmp_path, [asserting("a", ("contains", "Reply"))], prompts=prompts)).runs
    assert [run.verdict for run in runs.values()] == ["PASS", "REVIEW"]


def test_a_variable_of_another_prompt_is_no_misspelling(tmp_path):
    config = write_config(tmp_path, [asserting("a", ("contains", "Say"))], prompts=["Say {{text}}", "Say {{texts}}"])
    assert assay.compare(config).verdict == "PASS"


def test_nunjucks_own_operators():
    template = "{% if n === 1 %}a{% elseif n !== 2 %}b{% else %}{{ 'x === y' }}{% endif %} === {{n}}"
    assert [render(template, {"n": n}) for n in (1, 3, 2)] == ["a === 1", "b === 3", "x === y === 2"]


_PIECES = ["{{", "}}", "{%", "%}", "{#", "#}", " if ", " elseif ", " endif ", " raw ", "n", "===", "'", '"', "\n", "|"]


@given(st.lists(st.sampled_from(_PIECES), max_size=12).map("".join))
def test_any_template_gives_text_or_a_clear_error(template):
    with suppress(assay.InputError):
        assert isinstance(render(template, {"n": 1}), str)


def test_a_tests_own_provider_answers_it_in_a_run_of_its_own(tmp_path, openai):
    tests = [GOOD, asserting("b", FAILING, provider=MODEL)]
    runs = assay.compare(write_config(tmp_path, tests, providers=["echo", {"id": "echo", "label": "two"}])).runs
    assert {label: run.verdict for label, run in runs.items()} == {"echo": "PASS", MODEL: "BLOCK", "two": "PASS"}
    assert [call.prompt for call in openai.calls] == ["b"]


def test_providers_on_the_lines_of_one_file_keep_their_own_keys(tmp_path, cli, openai):
    rows = [asserting(key, FAILING, provider={"id": MODEL, "config": {"apiKey": key}}) for key in ("key-1", "key-2")]
    (tmp_path / "tests.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli("run", write_config(tmp_path, "file://tests.jsonl"))
    assert [call.headers["authorization"] == f"Bearer {call.prompt}" for call in openai.calls] == [True, True]


def test_a_tests_own_settings_are_sent_and_an_edit_asks_again(tmp_path, cli, openai):
    for temperature in (0.5, 0.5, 0.7):
        tests = [GOOD, asserting("b", ("equals", "b"), options={"temperature": temperature})]
        assert cli("run", write_config(tmp_path, tests, providers=[MODEL]), "-j", 1).code == 0
    assert sorted((call.prompt, call.body["temperature"]) for call in openai.calls) == [
        ("a", 0),
        ("b", 0.5),
        ("b", 0.7),
    ]


def test_env_gives_an_address_and_a_key_to_this_config_alone(tmp_path, cli, server):
    server.respond = lambda call: Http(200, {"text": "a"}) if "ask" in call.path else "a"
    service = {"url": "{{env.OPENAI_BASE_URL}}/ask", "body": {}, "transformResponse": "json.text"}
    service["headers"] = {"Authorization": "Bearer {{env.OPENAI_API_KEY}}"}
    env, before = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "own-secret-1"}, os.getenv("OPENAI_BASE_URL")
    config = write_config(tmp_path, [GOOD], providers=[MODEL, {"id": "http", "config": service}], env=env)
    assert cli("run", config).code == 0
    assert [call.headers["authorization"] for call in server.calls] == ["Bearer own-secret-1"] * 2
    assert os.getenv("OPENAI_BASE_URL") == before
    assert [path for path in tmp_path.rglob("*.*") if path.is_file() and b"own-secret" in path.read_bytes()] == [config]


def test_a_judge_that_is_named_like_a_provider_has_its_address_and_key(tmp_path, cli, openai, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "shop-key-1")
    provider = {"id": MODEL, "label": "local", "config": {"apiKey": "${SHOP_KEY}"}}
    keys = {"providers": [provider], "defaultTest": {"options": {"provider": "local"}}}
    config = write_config(tmp_path, [asserting("a", ("llm-rubric", "{{output}} says a"))], **keys)
    assert cli("run", config, "--allow-uncertified").code == 0
    assert [call.headers["authorization"] for call in openai.calls] == ["Bearer shop-key-1"] * 2


def test_the_judge_reads_the_criteria_in_a_rubric_prompt(tmp_path, cli, openai):
    options = {"rubricPrompt": [{"role": "user", "content": "Is {{output}} {{rubric}}? It must name the card"}]}
    config = write_config(tmp_path, [asserting("kind", ("llm-rubric", "kind"), options=options)])
    assert cli("run", config, *JUDGED).code == 1
    assert "(the answer) kind? It must name the card" in openai.calls[0].section("reference")


@pytest.mark.parametrize(("word", "code"), [("a", 0), ("z", 1)])
def test_a_set_may_hold_a_rubric(tmp_path, cli, openai, word, code):
    members = [{"type": "equals", "value": "a"}, {"type": "llm-rubric", "value": f"Says {word}"}]
    config = write_config(tmp_path, [asserting("a", {"type": "assert-set", "assert": members})])
    assert cli("run", config, *JUDGED).code == code


@pytest.mark.parametrize(("shape", "kind"), [("json", "json_object"), ({"type": "object"}, "json_schema")])
def test_ollama_is_asked_for_json_in_the_words_of_the_api_that_is_called(tmp_path, cli, openai, shape, kind):
    config = {"apiBaseUrl": openai.url, "passthrough": {"format": shape, "seed": 4}}
    tests = [asserting("{ }", ("equals", "{ }"))]
    assert cli("run", write_config(tmp_path, tests, providers=[{"id": "ollama:qwen3", "config": config}])).code == 0
    assert (openai.calls[0].body["response_format"]["type"], openai.calls[0].body["seed"]) == (kind, 4)


@pytest.mark.parametrize(("prefix", "kind"), [("azure", "dict"), ("openai", "str")])
def test_only_azure_parses_an_answer_in_json_mode(tmp_path, cli, openai, prefix, kind):
    config = {"apiBaseUrl": openai.url, "apiKey": "shop-key-1", "response_format": {"type": "json_object"}}
    tests = [asserting("{ }", ("python", f"isinstance(output, {kind})"))]
    providers = [{"id": f"{prefix}:chat:shop-1", "config": config}]
    assert cli("run", write_config(tmp_path, tests, providers=providers)).code == 0


def test_cost_without_a_price_is_named_first_and_unknown(tmp_path, cli, openai):
    config = write_config(tmp_path, [asserting("a", {"type": "cost", "threshold": 1})], providers=[MODEL])
    planned = cli("plan", config)
    assert ("inputCost" in planned.out + planned.err, openai.calls) == (True, [])
    assert cli("run", config).code == 3


@pytest.mark.parametrize(
    ("name", "arguments", "code"), [("refund", '{"days": 3}', 0), ("refund", '{"days": "3"}', 1), ("other", "{}", 1)]
)
def test_a_tool_call_must_fit_its_schema(tmp_path, cli, openai, name, arguments, code):
    call = {"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}}
    openai.respond = lambda _: completion(None, finish="tool_calls", tool_calls=[call])
    tool = {"name": "refund", "parameters": {"properties": {"days": {"type": "integer"}}}}
    provider = {"id": MODEL, "config": {"tools": [{"type": "function", "function": tool}]}}
    test = asserting("a", {"type": "is-valid-openai-tools-call"})
    assert cli("run", write_config(tmp_path, [test], providers=[provider])).code == code


def test_a_path_may_have_backslashes(tmp_path, cli):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/bot.py").write_text("def call_api(prompt, options, context):\n    return {'output': prompt}")
    (tmp_path / "app/text.txt").write_text("a")
    tests = [asserting("file://app\\text.txt", ("equals", "a"))]
    assert cli("run", write_config(tmp_path, tests, providers=["file://app\\bot.py"])).code == 0


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_a_service_with_its_own_request_and_statuses(tmp_path, cli, server):
    server.respond = lambda call: Http(call.body["status"], {"said": call.body["q"]})
    config = {
        "body": {"q": "replaced"},
        "transformRequest": "return {q: prompt.toUpperCase(), status: vars.status}",
        "validateStatus": "status === 400",
        "transformResponse": "json.said",
    }
    tests = [{"vars": {"text": "a", "status": status}, "assert": [FAILING]} for status in (400, 200)]
    cli("run", write_config(tmp_path, tests, providers=[{"id": f"{server.url}/ask", "config": config}]))
    assert {(row.get("answer"), "error" in row) for row in predictions(tmp_path)} == {("A", False), (None, True)}
