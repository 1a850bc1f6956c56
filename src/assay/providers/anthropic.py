"""Anthropic's messages API."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from assay.files import cells
from assay.providers.base import ModelSpec, Request
from assay.providers.bodies import function_of, merged, renamed, system_text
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


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = None if "input_schema" in tool else function_of(tool)
    if function is None:
        return tool
    return renamed(function, name="name", description="description", parameters="input_schema", strict="strict")


class AnthropicProvider(ChatProvider):
    """Claude, from Anthropic or a server that speaks its API."""

    key_env = "ANTHROPIC_API_KEY"
    version_with_sampling = "2023-06-01"

    def __init__(self, spec: ModelSpec, folder: Path, base_url: str | None = None) -> None:
        base_url = base_url or spec.base_url or os.environ.get("ANTHROPIC_BASE_URL") or _OFFICIAL_URL
        super().__init__(spec, folder, base_url=base_url, key_env=self.key_env, needs_key=base_url == _OFFICIAL_URL)
        self.settings = {
            "max_tokens": spec.max_tokens or DEFAULT_MAX_TOKENS,
            "output_mode": spec.output_mode or "json_schema",
        }
        if spec.temperature is not None:
            self.settings["temperature"] = spec.temperature
        # The current version has no sampling parameters, so a suite that sets one gets the version that has.
        samples = (self.settings | spec.parameters).keys() & {"temperature", "top_p", "top_k"}
        self.version = spec.api_version or (self.version_with_sampling if samples else API_VERSION)

    def url(self) -> str:
        """Return the address of the messages API."""
        return f"{self.base_url.removesuffix('/v1')}/v1/messages"

    def usual_headers(self, key: str) -> dict[str, str]:
        """Name the API's version, and send the key as that version takes it."""
        login = {"x-api-key": key} if key and self.version < API_VERSION else super().usual_headers(key)
        return {"anthropic-version": self.version, **login}

    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        """Build a request whose system prompt is cached. A turn that only called a tool has no text to send."""
        chat = [said for said in request.chat if said.role == "user" or (said.role != "system" and said.content)]
        body = {"model": self.name, "messages": chat, **settings}
        if system := system_text(request):
            body["system"] = [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}]
        if request.tools:
            body["tools"] = list(map(_tool, request.tools))
        if body.pop("output_mode") == "json_schema" and request.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": request.schema}}
        return merged(body, self.spec.parameters)

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        """Return the calls among the reply's blocks."""
        blocks = _decode(response.body).content or []
        return [{"name": block.name, "arguments": block.input} for block in blocks if block.type == "tool_use"]

    def read(self, response: Response) -> Reply:
        """Read the text blocks as the reply, and keep the thinking apart."""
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
