"""One suite through a real LiteLLM proxy, which translates to other vendors' APIs on the loopback stand-in."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest
from support.files import read_rows, results_of
from support.live import live_suite
from support.model_server import verdict
from support.vendors import ORDER, REFUND, reply_to

import assay

pytestmark = [
    pytest.mark.tier2,
    pytest.mark.skipif("LITELLM_PROXY" not in os.environ, reason="LITELLM_PROXY does not name a litellm program"),
]

MASTER_KEY = "sk-gateway-for-tests-1"
DOWNLOADS = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")


@pytest.fixture
def gateway(tmp_path, vendors):
    """Start the proxy with its downloads and telemetry off. Any other address leads to `trap`, which must stay idle."""
    routes = {
        "claude": ("anthropic/claude-sonnet-5", vendors.root),
        "gemini": ("gemini/gemini-2.5-flash", f"{vendors.root}/v1beta"),
        "gpt-6-sol": ("openai/gpt-6-sol", vendors.url),
    }
    models = [
        {"model_name": name, "litellm_params": {"model": model, "api_base": address, "api_key": "upstream"}}
        for name, (model, address) in routes.items()
    ]
    settings = {"master_key": MASTER_KEY, "litellm_key_header_name": "X-Gateway-Key"}
    config = {"model_list": models, "general_settings": settings, "litellm_settings": {"telemetry": False}}
    (tmp_path / "litellm.yaml").write_text(json.dumps(config))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [os.environ["LITELLM_PROXY"], "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
    with socket.create_server(("127.0.0.1", 0)) as trap, (tmp_path / "litellm.log").open("w") as log:
        environment = {
            **{f"LITELLM_LOCAL_{name}": "True" for name in DOWNLOADS},
            **dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{trap.getsockname()[1]}"),
            "no_proxy": "127.0.0.1",
            "HOME": str(tmp_path),
            "LITELLM_MODE": "PRODUCTION",
            "HF_HUB_OFFLINE": "1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AZURE_TOKEN_CREDENTIALS": "EnvironmentCredential",
            "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
        }
        with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=log, stderr=log) as proxy:
            try:
                while proxy.poll() is None:
                    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health/liveliness"):
                        break
                    time.sleep(0.2)
                assert proxy.poll() is None, (tmp_path / "litellm.log").read_text()
                yield f"http://127.0.0.1:{port}"
            finally:
                proxy.terminate()
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()


def test_a_suite_runs_through_the_proxy(tmp_path, vendors, gateway, monkeypatch):
    def model(name, provider="openai", **keys):
        headers = {"X-Gateway-Key": "Bearer {{env.GATEWAY_KEY}}"}
        return {"provider": provider, "name": name, "base_url": f"{gateway}/v1", "headers": headers, **keys}

    def upstream(call):
        if b"Be brief." in call.raw:
            return reply_to(call, "A bad answer." if b"question 1" in call.raw else "A fine answer.")
        return reply_to(call, verdict("fail" if b"A bad answer." in call.raw else "pass"))

    vendors.respond = upstream
    monkeypatch.setenv("GATEWAY_KEY", MASTER_KEY)
    models = {
        "claude": model("claude"),
        "gemini": model("gemini"),
        "responses": model("gpt-6-sol", api="responses"),
        "messages": model("claude", "anthropic"),
    }
    judges = {name: {"rubric": {"criterion": "The answer is good."}, "model": one} for name, one in models.items()}
    product = {"model": model("claude"), "system": "Be brief.", "tools": [{"type": "function", "function": REFUND}]}
    metrics = {name: {"judge": name, "min": 0.5} for name in judges}
    run = assay.run(live_suite(tmp_path / "suite", product, [{}, {}], metrics, judges=judges))
    rows = read_rows(run.folder / "predictions.jsonl")
    assert [row["tool_calls"] for row in rows] == [[{"name": "refund", "arguments": ORDER}]] * 2
    for name in judges:
        results = results_of(run, name)
        assert [result.get("score") for result in results] == [1, 0], results
        usage = results[0]["replies"][0]["usage"]
        assert (usage["input_tokens"], usage["output_tokens"], usage["cached_tokens"]) == (1000, 50, 600)
