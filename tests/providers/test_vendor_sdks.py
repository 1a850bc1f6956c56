"""Each vendor's SDK is the oracle: the same call through it and through Assay reaches one recorder alike."""

import json
from types import SimpleNamespace

import pytest
from support.model_server import Call, verdict
from support.vendors import ORDER, REFUND, converse, gemini, judged, messages, responses, with_tool
from support.vendors import chat as completion

pytestmark = pytest.mark.tier2

KEY = "key-for-the-stand-in"
SYSTEM, QUESTION = "Be brief.", "question 0"
USER = {"role": "user", "content": QUESTION}
EXPLICIT = {"mode": "explicit"}
HEADERS = ("authorization", "api-key", "x-api-key", "x-goog-api-key", "anthropic-version", "content-type")


@pytest.fixture
def ask(tmp_path, vendors):
    """Have Assay call a model as a judge and then as a product. Return the rubric, the case and the schema."""
    from assay.providers.chat import ChatProvider

    def both(provider, name, **keys):
        model = vendors.settings(provider, name, **{"api_key_env": "MODEL_KEY", **keys})
        asked, complete = [], ChatProvider.complete
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ChatProvider, "complete", lambda self, given: asked.append(given) or complete(self, given))
            assert judged(tmp_path / "judge", model)[0]["score"] == 1
        assert with_tool(tmp_path / "product", model)["tool_calls"] == [{"name": "refund", "arguments": ORDER}]
        return asked[0].system, asked[0].user, asked[0].schema

    return both


def assert_alike(vendors, headers=HEADERS, spelled=lambda body: body):
    seen = [(call.path, spelled(call.body), [call.headers.get(name) for name in headers]) for call in vendors.calls]
    assert len(seen) == 4
    assert seen[:2] == seen[2:]


def openai_client(vendors, provider, version):
    import openai

    if provider == "azure":
        return openai.AzureOpenAI(azure_endpoint=vendors.root, api_key=KEY, api_version=version)
    return openai.OpenAI(base_url=vendors.url, api_key=KEY)


@pytest.mark.parametrize(("provider", "version"), [("openai", None), ("azure", "2025-04-01-preview")])
def test_responses(vendors, ask, provider, version):
    rubric, case, schema = ask(provider, "gpt-6-sol", api="responses", api_version=version)
    create = openai_client(vendors, provider, version).responses.create
    common = {"model": "gpt-6-sol", "store": False, "max_output_tokens": 4096}
    block = {"type": "input_text", "text": rubric, "prompt_cache_breakpoint": EXPLICIT}
    create(
        input=[{"role": "system", "content": [block]}, {"role": "user", "content": case}],
        text={"format": {"type": "json_schema", "name": "verdict", "strict": True, "schema": schema}},
        temperature=0,
        prompt_cache_options=EXPLICIT,
        **common,
    )
    tools = [{"type": "function", "strict": False, **REFUND}]
    create(input=[{"role": "system", "content": SYSTEM}, USER], tools=tools, **common)
    assert_alike(vendors, HEADERS[1:] if provider == "azure" else HEADERS)
    from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

    for call in vendors.calls[:2]:
        assert_typed(ResponseCreateParamsNonStreaming, call.body)


def assert_typed(kind, body):
    """The SDKs send whatever they are given, so a request is also held to their types, which drop unknown keys."""
    from pydantic import TypeAdapter

    def plain(value):
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        return [*map(plain, value)] if hasattr(value, "__iter__") and not isinstance(value, str) else value

    adapter = TypeAdapter(kind)
    assert plain(adapter.validate_python(body)) == body


@pytest.mark.parametrize(
    ("provider", "name", "version", "cap", "mark"),
    [
        ("openai", "gpt-6-luna", None, "max_completion_tokens", {"prompt_cache_breakpoint": EXPLICIT}),
        ("azure", "shop", "2024-10-21", "max_completion_tokens", None),
        ("openrouter", "anthropic/claude-sonnet-5", None, "max_tokens", {"cache_control": {"type": "ephemeral"}}),
    ],
)
def test_chat_completions(vendors, ask, provider, name, version, cap, mark):
    from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

    rubric, case, schema = ask(provider, name, api_version=version)
    create, common = openai_client(vendors, provider, version).chat.completions.create, {"model": name, cap: 4096}
    system = [{"type": "text", "text": rubric, **mark}] if mark else rubric
    create(
        messages=[{"role": "system", "content": system}, {"role": "user", "content": case}],
        response_format={"type": "json_schema", "json_schema": {"name": "verdict", "strict": True, "schema": schema}},
        temperature=0,
        **({"prompt_cache_options": EXPLICIT} if provider == "openai" else {}),
        **common,
    )
    tools = [{"type": "function", "function": REFUND}]
    create(messages=[{"role": "system", "content": SYSTEM}, USER], tools=tools, **common)
    assert_alike(vendors, HEADERS[1:] if provider == "azure" else HEADERS)
    for call in vendors.calls[:2] if provider != "openrouter" else ():
        assert_typed(CompletionCreateParamsNonStreaming, call.body)


@pytest.mark.parametrize("provider", ["anthropic", "vertex"])
def test_claude(vendors, ask, provider):
    import anthropic

    if provider == "vertex":
        place = {"region": "europe-west1"}
        rubric, case, schema = ask(provider, "claude-haiku-4-5@20251001", project="shop", **place)
        client = anthropic.AnthropicVertex(base_url=vendors.url, access_token=KEY, project_id="shop", **place)
    else:
        rubric, case, schema = ask(provider, "claude-haiku-4-5@20251001")
        client = anthropic.Anthropic(base_url=vendors.root, api_key=KEY)

    def create(system, user, **more):
        cached = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        chat = [{"role": "user", "content": user}]
        client.messages.create(model="claude-haiku-4-5@20251001", max_tokens=4096, system=cached, messages=chat, **more)

    create(rubric, case, output_config={"format": {"type": "json_schema", "schema": schema}})
    tool = {"name": "refund", "description": REFUND["description"], "input_schema": REFUND["parameters"]}
    create(SYSTEM, QUESTION, tools=[tool])
    assert_alike(vendors)


@pytest.mark.parametrize("provider", ["gemini", "vertex"])
def test_gemini(vendors, ask, provider):
    from google import genai
    from google.oauth2.credentials import Credentials

    if provider == "vertex":
        rubric, case, schema = ask(provider, "gemini-3-flash", project="shop", region="europe-west1", max_tokens=900)
        place = {"vertexai": True, "project": "shop", "location": "europe-west1", "credentials": Credentials(KEY)}
        client = genai.Client(http_options={"base_url": vendors.root, "api_version": "v1"}, **place)
    else:
        rubric, case, schema = ask(provider, "gemini-3-flash", max_tokens=900)
        client = genai.Client(http_options={"base_url": vendors.root}, api_key=KEY)

    def generate(system, user, **more):
        config = {"system_instruction": system, "max_output_tokens": 900, **more}
        return client.models.generate_content(model="gemini-3-flash", contents=user, config=config)

    reply = generate(rubric, case, temperature=0, response_mime_type="application/json", response_json_schema=schema)
    function = {"name": "refund", "description": REFUND["description"], "parameters_json_schema": REFUND["parameters"]}
    called = generate(SYSTEM, QUESTION, tools=[{"function_declarations": [function]}])
    assert (reply.text, called.function_calls[0].args) == (verdict("pass"), ORDER)
    # Google's JSON takes a field under either spelling, and the SDK leaves this one as Python spells it.
    assert_alike(vendors, spelled=lambda body: json.loads(json.dumps(body).replace("_json_schema", "JsonSchema")))


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("name", ["us.amazon.nova-pro-v1:0", "arn:aws:bedrock:us-east-1:1:inference-profile/a.b"])
def test_bedrock(vendors, ask, monkeypatch, name, signed):
    from datetime import datetime

    import botocore.session
    from botocore.awsrequest import AWSResponse

    keys = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "test-secret", "AWS_SESSION_TOKEN": "test-session"}
    for variable, value in (keys if signed else keys | {"AWS_BEARER_TOKEN_BEDROCK": KEY}).items():
        monkeypatch.setenv(variable, value)
    monkeypatch.setattr("botocore.auth.get_current_datetime", lambda: datetime(2027, 1, 1))
    rubric, case, schema = ask("bedrock", name, region="us-east-1", api_key_env=None)
    address = vendors.root if signed else vendors.root.replace("http:", "https:")
    client = botocore.session.get_session().create_client("bedrock-runtime", "us-east-1", endpoint_url=address)
    ours = [call.raw for call in vendors.calls]

    def same_bytes(params, **details):
        """A signature covers the body's bytes, so an equal body is given Assay's spacing."""
        assert json.loads(params["body"]) == json.loads(ours[0])
        params["body"] = ours.pop(0)

    client.meta.events.register("before-call.*.*", same_bytes)

    def record_unsent(request, **details):
        """botocore sends a key only over HTTPS, so that request is recorded as it stands, and is not sent."""
        headers = {
            name.lower(): value if isinstance(value, str) else value.decode() for name, value in request.headers.items()
        }
        vendors.calls.append(Call(request.url.removeprefix(address), headers, json.loads(request.body)))
        return AWSResponse(address, 200, {}, SimpleNamespace(stream=lambda: [json.dumps(converse("hi")).encode()]))

    if not signed:
        client.meta.events.register("before-send.*.*", record_unsent)

    def create(system, user, **more):
        cached = [{"text": system}, {"cachePoint": {"type": "default"}}]
        client.converse(modelId=name, system=cached, messages=[{"role": "user", "content": [{"text": user}]}], **more)

    named = {"name": "verdict", "schema": json.dumps(schema, separators=(",", ":"))}
    output = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": named}}}
    create(rubric, case, inferenceConfig={"maxTokens": 4096, "temperature": 0}, outputConfig=output)
    tool = {"name": "refund", "description": REFUND["description"], "inputSchema": {"json": REFUND["parameters"]}}
    create(SYSTEM, QUESTION, inferenceConfig={"maxTokens": 4096}, toolConfig={"tools": [{"toolSpec": tool}]})
    assert_alike(vendors, (*HEADERS, "x-amz-date", "x-amz-security-token"))
    assert vendors.calls[0].headers["authorization"].startswith("AWS4-HMAC-SHA256" if signed else "Bearer")


@pytest.mark.parametrize("tool", [False, True])
def test_the_sdks_types_accept_the_stand_ins_replies(tool):
    import botocore.session
    from anthropic.types import Message
    from botocore.validate import validate_parameters
    from google.genai.types import GenerateContentResponse
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    assert Response.model_validate(responses("hi", tool=tool)).output[2].content[0].text == "hi"
    assert Response.model_validate(responses("hi", "max_output_tokens")).status == "incomplete"
    assert ChatCompletion.model_validate(completion("hi", tool=tool)).choices[0].message.content == "hi"
    assert Message.model_validate(messages("hi", tool=tool)).content[1].text == "hi"
    assert GenerateContentResponse.model_validate(gemini("hi", tool=tool)).text == "hi"
    operation = botocore.session.get_session().get_service_model("bedrock-runtime").operation_model("Converse")
    validate_parameters(converse("hi", tool=tool), operation.output_shape)


@pytest.mark.parametrize("region", ["global", "eu", "asia-east1"])
def test_the_default_addresses_are_the_sdks(tmp_path, region):
    import anthropic
    import botocore.session

    from assay.providers import ModelSpec, open_provider

    ours = open_provider(ModelSpec("vertex", name="claude-sonnet-5", region=region), tmp_path).base_url
    assert f"{ours}/v1/" == anthropic.AnthropicVertex(region=region, access_token=KEY, project_id="p").base_url
    keys = {"aws_access_key_id": "id", "aws_secret_access_key": "secret"}
    client = botocore.session.get_session().create_client("bedrock-runtime", "eu-west-3", **keys)
    ours = open_provider(ModelSpec("bedrock", name="m", region="eu-west-3"), tmp_path).base_url
    assert ours == client.meta.endpoint_url
