"""The page on providers: each example is put into a suite, and does what the page says."""

from pathlib import Path

from support.files import results_of, write_suite
from support.vendors import Vendors

import assay


def test_providers(examples, monkeypatch):
    page = examples("docs/reference/providers.md")
    with Vendors() as vendors:
        for name in ("GOOGLE_GEMINI_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"):
            monkeypatch.setenv(name, vendors.root)
        for name in ("AWS_BEARER_TOKEN_BEDROCK", "GATEWAY_KEY"):
            monkeypatch.setenv(name, "the-readers-key")
        judges = page.yaml({"https://llm.example.com/v1": vendors.url})["judges"]
        addresses = {
            "https://dashscope-intl.aliyuncs.com/compatible-mode/v1": vendors.url,
            "provider: deepseek": f"provider: deepseek, base_url: '{vendors.url}'",
        }
        judges |= page.yaml(addresses)["judges"]
        run = assay.run(write_suite(Path(), {name: {"judge": name} for name in judges}, ["Fine."], judges=judges))
        vendors.shutdown()
    sent = {call.body.get("model"): call for call in vendors.calls}
    assert sent["gpt-5.4-mini-2026-03-17"].headers["x-gateway-key"] == "the-readers-key"
    assert sent["deepseek-flash"].body["thinking"] == {"type": "disabled"}
    assert sent["qwen3.5-plus"].body["enable_thinking"] is False
    assert [results_of(run, name)[0]["score"] for name in judges] == [1] * 5
