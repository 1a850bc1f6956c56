"""Signing in through each cloud's own library, whose token endpoint here is the loopback stand-in."""

import json
import sys

import pytest
from support.model_server import Http, verdict
from support.vendors import judged_suite, outcomes, reply_to

pytestmark = pytest.mark.tier2


def azure(vendors, monkeypatch, folder):
    monkeypatch.setenv("IDENTITY_ENDPOINT", f"{vendors.root}/token")
    monkeypatch.setenv("IDENTITY_HEADER", "stand-in")
    monkeypatch.setenv("AZURE_TOKEN_CREDENTIALS", "ManagedIdentityCredential")
    return vendors.settings("azure", "shop")


def vertex(vendors, monkeypatch, folder):
    from cryptography.hazmat.primitives.asymmetric.rsa import generate_private_key
    from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

    key = generate_private_key(65537, 2048).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
    account = {"type": "service_account", "project_id": "shop", "private_key": key, "client_email": "a@shop.example"}
    (folder / "account.json").write_text(json.dumps(account | {"token_uri": f"{vendors.root}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(folder / "account.json"))
    return vendors.settings("vertex", "gemini-3-flash")


def bedrock(vendors, monkeypatch, folder):
    monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{vendors.root}/token")
    return vendors.settings("bedrock", "amazon.nova-pro-v1:0", region="us-east-1")


@pytest.fixture(params=[azure, vertex, bedrock])
def model(request, vendors, monkeypatch, tmp_path):
    return request.param(vendors, monkeypatch, tmp_path)


def token_of(call):
    return call.headers.get("x-amz-security-token") or call.headers["authorization"].removeprefix("Bearer ")


def test_one_token_serves_a_run_and_is_never_saved(tmp_path, vendors, model):
    def echo(call):
        said = f"You sent {token_of(call)}"
        return Http(400, {"error": said}) if b"odd one" in call.raw else reply_to(call, verdict("pass", reason=said))

    vendors.respond = echo
    assert outcomes(tmp_path, model, ["a", "b", "odd one"]) == [1, 1, "provider_error"]
    assert [*map(token_of, vendors.calls)] == vendors.tokens * 3
    assert "api-key" not in vendors.calls[0].headers
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"short-lived" in path.read_bytes()]


def test_a_token_near_its_end_is_renewed_even_between_retries(tmp_path, vendors, model):
    vendors.lifetimes = [100] * 9
    vendors.respond = lambda call: reply_to(call) if vendors.calls[1:] else Http(503, {}, {"retry-after-ms": "1"})
    assert outcomes(tmp_path, model, ["a", "b"]) == [1, 1]
    assert len({*map(token_of, vendors.calls)}) == 3


def test_a_token_that_cannot_be_renewed_stops_the_run_resumably(tmp_path, vendors, cli, monkeypatch):
    suite = judged_suite(tmp_path, vertex(vendors, monkeypatch, tmp_path), ["a", "b"])
    vendors.lifetimes = [100, 100]
    stopped = cli("run", suite)
    assert (stopped.code, len(vendors.calls)) == (4, 1) and "invalid_grant" in stopped.err
    vendors.lifetimes = [3600]
    assert (cli("run", suite).code, len(vendors.calls)) == (3, 2)
    assert vendors.calls[0].path.startswith("/v1/projects/shop/locations/global/publishers/google/")


def not_signed_in(*arguments, **keys):
    raise RuntimeError("nobody is signed in")


@pytest.mark.parametrize(
    ("provider", "look_up", "replacement", "words"),
    [
        ("azure", "azure.identity.DefaultAzureCredential", not_signed_in, "AZURE_OPENAI_API_KEY"),
        ("vertex", "google.auth.default", not_signed_in, "nobody is signed in"),
        ("bedrock", "botocore.session.Session.get_credentials", lambda self: None, "AWS_BEARER_TOKEN_BEDROCK"),
    ],
)
def test_no_credentials_or_no_library(tmp_path, vendors, cli, monkeypatch, provider, look_up, replacement, words):
    monkeypatch.setattr(look_up, replacement)
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    suite = judged_suite(tmp_path, vendors.settings(provider, "m"))
    missing = cli("run", suite)
    assert (missing.code, vendors.calls) == (2, []) and words in missing.err
    monkeypatch.setitem(sys.modules, ".".join(look_up.split(".")[:2]), None)
    assert f"pip install '.[{provider}]'" in cli("run", suite).err


def test_a_token_in_the_environment_needs_no_library(tmp_path, vendors, monkeypatch):
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    monkeypatch.setenv("AZURE_OPENAI_AD_TOKEN", "given-token-1")
    assert outcomes(tmp_path, vendors.settings("azure", "shop")) == [1]
    assert token_of(vendors.calls[0]) == "given-token-1"
