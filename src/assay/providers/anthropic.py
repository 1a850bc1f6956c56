"""Anthropic's messages API."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from assay.files import cells
from assay.providers.base import ModelSpec, Request
from assay.providers.chat import DEFAULT_MAX_TOKENS, ChatProvider, decode_body
from assay.providers.replies import problem_with
from assay.providers.transport import Response
from assay.records.results import Reply

API_VERSION = "2026-10-21"
_OFFICIAL_URL = "https://api.anthropic.com"


class _Block(Struct):
    type: str
    text: str = ""
    thinking: str = ""
    name: str = ""
    input: Any = None


class _Message(Struct):
    content: list[_Block] | None
    id: str | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


_decode = partial(decode_body, msgspec.json.Decoder(_Message))


class AnthropicProvider(ChatProvider):
    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        base_url = spec.base_url or os.environ.get("ANTHROPIC_BASE_URL") or _OFFICIAL_URL
        super().__init__(
            spec, folder, base_url=base_url, key_env="ANTHROPIC_API_KEY", needs_key=base_url == _OFFICIAL_URL
        )
        self.settings = {
            "max_tokens": spec.max_tokens or DEFAULT_MAX_TOKENS,
            "output_mode": spec.output_mode or "json_schema",
        }
        # Current API versions have no sampling parameters, so one is sent only when the suite asks.
        if spec.temperature is not None:
            self.settings["temperature"] = spec.temperature

    def endpoint(self, key: str) -> tuple[str, dict[str, str]]:
        version = self.spec.api_version or API_VERSION
        headers = {"anthropic-version": version}
        if key:
            headers |= {"Authorization": f"Bearer {key}"} if version >= API_VERSION else {"x-api-key": key}
        return f"{self.base_url.removesuffix('/v1')}/v1/messages", headers

    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        chat = request.chat
        body = {"model": self.spec.name, "messages": [said for said in chat if said.role != "system"], **settings}
        if system := "\n\n".join(said.content for said in chat if said.role == "system"):
            body["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        if request.tools:
            body["tools"] = request.tools
        wants_schema = body.pop("output_mode") == "json_schema" and request.schema
        body |= self.spec.parameters
        # The suite may set `effort`, which lives in the same object as the schema.
        if wants_schema and isinstance(given := body.get("output_config", {}), dict):
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}} | given
        return body

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        blocks = _decode(response.body).content or []
        return [{"name": block.name, "arguments": block.input} for block in blocks if block.type == "tool_use"]

    def read(self, response: Response) -> Reply:
        message = _decode(response.body)
        blocks = message.content or []
        return Reply(
            "".join(block.text for block in blocks if block.type == "text"),
            problem_with(message.stop_reason),
            finish=message.stop_reason,
            reasoning="".join(block.thinking for block in blocks) or None,
            model=message.model,
            request_id=response.headers.get("request-id") or message.id,
            usage=cells.usage(message.usage) if message.usage else None,
        )
