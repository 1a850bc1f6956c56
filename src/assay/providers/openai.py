"""OpenAI's chat completions API, and the servers that speak it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from assay.providers.base import ModelSpec, OutputMode, Request
from assay.providers.chat import ChatProvider
from assay.providers.transport import Action, Response
from assay.records.results import Reply, Unknown
from assay.records.rows import Usage

_DEFAULT_MAX_TOKENS = 4096
# Ollama's default context is 4k tokens, and it drops what does not fit without saying so.
_OLLAMA_INPUT_TOKENS = 3000
_INTERRUPTED = re.compile(rb'"finish_reason":\s*"(?:insufficient_system_resource|aborted)"')
_FINISH_PROBLEMS = {"stop": None, "length": Unknown.TRUNCATED, "content_filter": Unknown.FILTERED}


@dataclass(frozen=True)
class _Profile:
    base_url: str | None
    key_env: str
    cap: str = "max_tokens"
    output_mode: OutputMode = "json_schema"
    hosted: bool = False


_PROFILES = {
    "openai": _Profile("https://api.openai.com/v1", "OPENAI_API_KEY", "max_completion_tokens", hosted=True),
    "azure": _Profile(None, "AZURE_OPENAI_API_KEY", "max_completion_tokens", hosted=True),
    "deepseek": _Profile("https://api.deepseek.com", "DEEPSEEK_API_KEY", output_mode="json_object", hosted=True),
    "qwen": _Profile(
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        "max_completion_tokens",
        "json_object",
        True,
    ),
    "vllm": _Profile("http://127.0.0.1:8000/v1", "VLLM_API_KEY"),
    "ollama": _Profile("http://127.0.0.1:11434/v1", "OLLAMA_API_KEY"),
    "llamacpp": _Profile("http://127.0.0.1:8080/v1", "LLAMA_API_KEY"),
}
_URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "azure": "AZURE_OPENAI_ENDPOINT"}


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function


class _Message(Struct):
    tool_calls: list[_ToolCall] | None = None
    content: str | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class _Choice(Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None


class _Details(Struct, frozen=True):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    id: str | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    usage: _Usage | None = None


_decode = msgspec.json.Decoder(_Completion).decode


class OpenAIProvider(ChatProvider):
    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        profile = _PROFILES[spec.provider or "openai"]
        base_url = spec.base_url or os.environ.get(_URL_VARIABLES.get(spec.provider or "", "")) or profile.base_url
        needs_key = profile.hosted and profile.base_url in (base_url, None)
        super().__init__(spec, folder, base_url=base_url, key_env=profile.key_env, needs_key=needs_key)
        self.settings = {
            "temperature": spec.temperature or 0.0,
            profile.cap: spec.max_tokens or _DEFAULT_MAX_TOKENS,
            "output_mode": spec.output_mode or profile.output_mode,
        }
        if spec.provider == "ollama":
            self.default_input_tokens = _OLLAMA_INPUT_TOKENS
        # Qwen says insufficient_quota for its per-minute token limit; everyone else means the bill.
        self._quota_passes = spec.provider == "qwen" or "aliyuncs.com" in self.base_url

    def endpoint(self, key: str | None) -> tuple[str, dict[str, str]]:
        if self.spec.provider != "azure":
            return f"{self.base_url}/chat/completions", {"Authorization": f"Bearer {key}"} if key else {}
        root, headers = re.sub(r"/openai(/v1)?$", "", self.base_url), {"api-key": key or ""}
        if version := self.spec.api_version:
            deployment = quote(self.spec.name or "", safe="")
            return f"{root}/openai/deployments/{deployment}/chat/completions?api-version={quote(version)}", headers
        return f"{root}/openai/v1/chat/completions", headers

    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        body = {"model": self.spec.name, "messages": request.chat, **settings}
        if request.tools:
            body["tools"] = request.tools
        mode = body.pop("output_mode")
        if request.schema and mode == "json_schema":
            named = {"name": "verdict", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": mode, "json_schema": named}
        elif request.schema and mode == "json_object":
            body["response_format"] = {"type": mode}
        return body

    def classify(self, response: Response) -> Action:
        if response.status == 200 and _INTERRUPTED.search(response.body):
            return Action.RETRY
        if response.status == 429 and b"insufficient_quota" in response.body:
            return Action.WAIT if self._quota_passes else Action.STOP
        return super().classify(response)

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        calls = (call for choice in _decode(response.body).choices[:1] for call in choice.message.tool_calls or ())
        return [msgspec.structs.asdict(call.function) for call in calls]

    def read(self, response: Response) -> Reply:
        completion = _decode(response.body)
        choice = completion.choices[0]
        message, used = choice.message, completion.usage
        return Reply(
            message.content or message.refusal or "",
            Unknown.REFUSED
            if message.refusal
            else _FINISH_PROBLEMS.get(choice.finish_reason or "", Unknown.UNFINISHED),
            finish=choice.finish_reason,
            reasoning=message.reasoning_content or message.reasoning,
            model=completion.model,
            request_id=response.headers.get("x-request-id") or completion.id,
            fingerprint=completion.system_fingerprint,
            usage=None
            if used is None
            else Usage(
                used.prompt_tokens,
                used.completion_tokens,
                (used.prompt_tokens_details or _Details()).cached_tokens,
                (used.completion_tokens_details or _Details()).reasoning_tokens,
            ),
        )
