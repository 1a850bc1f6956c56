"""OpenAI's chat completions API, and the servers that speak it."""

import os
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Struct

from assay.files import cells
from assay.providers.base import ModelSpec, OutputMode, Request
from assay.providers.chat import DEFAULT_MAX_TOKENS, UNDECODABLE, ChatProvider, decode_body
from assay.providers.replies import INTERRUPTED, problem_with, reasoning_of, text_of
from assay.providers.transport import Action, Response
from assay.records.results import Reply, Unknown

# Ollama's default context is 4k tokens, and it drops what does not fit without saying so.
_OLLAMA_INPUT_TOKENS = 3000
# DeepSeek sends 200 and blank lines while a call is queued, so it cannot report giving up with a status.
_LEFT_IN_QUEUE = re.compile(rb'\s*(?:\Z|\{\s*"error".{0,200}unable to start processing)', re.S)
# Only Qwen 3.5 and later take max_completion_tokens.
_OLDER_QWEN = re.compile(r"qwen(?:-|2|3-)|qwq")


@dataclass(frozen=True)
class _Profile:
    base_url: str | None
    key_env: str
    url_env: str = ""
    cap: str = "max_tokens"
    max_tokens: int | None = DEFAULT_MAX_TOKENS
    """None where models think at length by default, and would spend a small limit before they answer."""
    output_mode: OutputMode = "json_schema"
    hosted: bool = True


_PROFILES = {
    "openai": _Profile("https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL", "max_completion_tokens"),
    "azure": _Profile(None, "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_ENDPOINT", "max_completion_tokens"),
    "deepseek": _Profile("https://api.deepseek.com", "DEEPSEEK_API_KEY", max_tokens=None, output_mode="json_object"),
    "qwen": _Profile(
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_API_KEY",
        cap="max_completion_tokens",
        max_tokens=None,
        output_mode="json_object",
    ),
    "vllm": _Profile("http://127.0.0.1:8000/v1", "VLLM_API_KEY", hosted=False),
    "ollama": _Profile("http://127.0.0.1:11434/v1", "OLLAMA_API_KEY", hosted=False),
    "llamacpp": _Profile("http://127.0.0.1:8080/v1", "LLAMA_API_KEY", hosted=False),
}


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function


class _Message(Struct):
    tool_calls: list[_ToolCall] | None = None
    content: str | list[dict[str, Any] | str] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class _Choice(Struct):
    message: _Message = msgspec.field(default_factory=_Message)
    finish_reason: str | None = None
    error: Any = None


class _Completion(Struct):
    choices: Annotated[list[_Choice], msgspec.Meta(min_length=1)]
    id: str | None = None
    model: str | None = None
    system_fingerprint: str | None = None
    usage: dict[str, Any] | None = None
    error: Any = None


_decode = partial(decode_body, msgspec.json.Decoder(_Completion))


class OpenAIProvider(ChatProvider):
    """OpenAI, or a server that speaks its API. `_PROFILES` holds how each one differs."""

    has_two_caps = True

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        profile = _PROFILES[spec.provider or "openai"]
        base_url = spec.base_url or os.environ.get(profile.url_env) or profile.base_url
        needs_key = profile.hosted and profile.base_url in (base_url, None)
        super().__init__(spec, folder, base_url=base_url, key_env=profile.key_env, needs_key=needs_key)
        cap = "max_tokens" if spec.provider == "qwen" and _OLDER_QWEN.match(spec.name or "") else profile.cap
        limit = {cap: most} if (most := spec.max_tokens or profile.max_tokens) else {}
        mode = spec.output_mode or profile.output_mode
        self.settings = {"temperature": spec.temperature or 0.0, **limit, "output_mode": mode}
        self._source = self.base_url if profile.cap in limit else f"{self.base_url} {limit}"
        if spec.provider == "ollama":
            self.default_input_tokens = _OLLAMA_INPUT_TOKENS
        # Qwen says insufficient_quota for its per-minute token limit; everyone else means the bill.
        self._quota_passes = spec.provider == "qwen" or "aliyuncs.com" in self.base_url

    def source(self) -> str:
        """A reply records the limit that it was made under, so it cannot stand for a call that sends another."""
        return self._source

    def endpoint(self, key: str) -> tuple[str, dict[str, str]]:
        if self.spec.provider != "azure":
            return f"{self.base_url}/chat/completions", {"Authorization": f"Bearer {key}"} if key else {}
        root, headers = re.sub(r"/openai(/v1)?$", "", self.base_url), {"api-key": key}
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
        return body | self.spec.parameters

    def classify(self, sent: dict[str, Any], response: Response) -> Action:
        if response.status == 200 and self._failed_in_passing(sent, response.body):
            return Action.RETRY
        if response.status == 429 and b"insufficient_quota" in response.body and not self._quota_passes:
            return Action.STOP
        return super().classify(sent, response)

    def _failed_in_passing(self, sent: dict[str, Any], body: bytes) -> bool:
        try:
            choice = _decode(body).choices[0]
        except UNDECODABLE:
            return bool(_LEFT_IN_QUEUE.match(body))
        # DeepSeek documents that its JSON mode now and then returns nothing.
        if self.spec.provider == "deepseek" and "response_format" in sent and choice.finish_reason == "stop":
            return not text_of(choice.message.content).strip()
        return choice.finish_reason in INTERRUPTED

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        calls = (call for choice in _decode(response.body).choices[:1] for call in choice.message.tool_calls or ())
        return [msgspec.structs.asdict(call.function) for call in calls]

    def read(self, response: Response) -> Reply:
        """Read the first choice. An error beside it, as a gateway sends with status 200, makes the call a failure."""
        completion = _decode(response.body)
        choice = completion.choices[0]
        message, error = choice.message, completion.error or choice.error
        problem = Unknown.REFUSED if message.refusal else problem_with(choice.finish_reason)
        return Reply(
            text_of(message.content) or message.refusal or "",
            Unknown.PROVIDER_ERROR if error else problem,
            error=self._connection().describe(response) if error else None,
            finish=choice.finish_reason,
            reasoning=message.reasoning_content or message.reasoning or reasoning_of(message.content) or None,
            model=completion.model,
            request_id=response.headers.get("x-request-id") or completion.id,
            fingerprint=completion.system_fingerprint,
            usage=cells.usage(completion.usage) if completion.usage else None,
        )
