"""OpenAI, and the servers that speak its chat completions API."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from assay.files import cells
from assay.providers import rejections, responses
from assay.providers.base import ModelSpec, OutputMode, Request
from assay.providers.bodies import function_of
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
_ONLY_RESPONSES = re.compile(r"(?:gpt-\d|o\d).*-(?:pro|codex|deep-research)\b|codex-")
_GPT = re.compile(r"gpt-(\d)(?:\.(\d+))?(?!\d)")
_STATUS_OF_CODE = {"server_error": 500, "rate_limit_exceeded": 429, "invalid_prompt": 400, "bio_policy": 400}


class _Profile(Struct, frozen=True):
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
    "openrouter": _Profile("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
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


class _Outcome(Struct):
    """The places where a response with status 200 may report an error."""

    error: Any = None
    choices: list["_Outcome"] | None = None


_decode = partial(decode_body, msgspec.json.Decoder(_Completion))
_decode_outcome = partial(decode_body, msgspec.json.Decoder(_Outcome))


def _generation(name: str) -> tuple[int, int]:
    """Return (5, 6) for `gpt-5.6-luna`, and (0, 0) for a name that tells none."""
    found = _GPT.match(name)
    return (int(found[1]), int(found[2] or 0)) if found else (0, 0)


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = None if "function" in tool else function_of(tool)
    return {"type": "function", "function": function} if function else tool


class OpenAIProvider(ChatProvider):
    """OpenAI, or a server that speaks its API. `_PROFILES` holds how each one differs."""

    has_two_caps = True
    own_keys = ("api",)

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        profile = _PROFILES[spec.provider or "openai"]
        base_url = spec.base_url or os.environ.get(profile.url_env) or profile.base_url
        needs_key = profile.hosted and profile.base_url in (base_url, None)
        super().__init__(spec, folder, base_url=base_url, key_env=profile.key_env, needs_key=needs_key)
        cap = "max_tokens" if spec.provider == "qwen" and _OLDER_QWEN.match(spec.name or "") else profile.cap
        limit = {cap: most} if (most := spec.max_tokens or profile.max_tokens) else {}
        mode = spec.output_mode or profile.output_mode
        self.settings = {"temperature": spec.temperature or 0.0, **limit, "output_mode": mode}
        self._limit_in_source = "" if profile.cap in limit else f" {limit}"
        if spec.provider == "ollama":
            self.default_input_tokens = _OLLAMA_INPUT_TOKENS
        # Qwen says insufficient_quota for its per-minute token limit; everyone else means the bill.
        self._quota_passes = spec.provider == "qwen" or "aliyuncs.com" in self.base_url
        self.marks_cache = _generation(self.name) >= (5, 6)
        # A gateway may serve any model through chat, so there only an error shows that the other API is needed.
        is_vendor = spec.provider == "azure" or (urlsplit(self.base_url).hostname or "").endswith("api.openai.com")
        self._chooses_by_name = is_vendor and not spec.api
        only_responses = _ONLY_RESPONSES.match(self.name)
        if spec.api == "responses" or (only_responses and self._chooses_by_name and spec.provider != "azure"):
            self.settings["api"] = "responses"
            if only_responses and not spec.max_tokens:
                # These models think at length, and would spend the default limit before they answer.
                self.settings.pop(cap, None)

    @property
    def uses_responses(self) -> bool:
        """Tell whether calls now go to the Responses API."""
        return "api" in self.settings

    def source(self) -> str:
        """A reply records the limit that it was made under, so it cannot stand for a call that sends another."""
        return super().source() + self._limit_in_source

    def url(self) -> str:
        """Return the address of the API in use."""
        return f"{self.base_url}/{'responses' if self.uses_responses else 'chat/completions'}"

    async def complete(self, request: Request) -> Reply:
        """Make one call. Chat refuses tools while a current model reasons, so such a call goes to Responses."""
        if request.tools and self._chooses_by_name and not self.uses_responses:
            effort = self.spec.parameters.get("reasoning_effort")
            if effort != "none" and _generation(self.name) >= ((5, 4) if effort else (5, 6)):
                self.settings = self.settings | {"api": "responses"}
        return await super().complete(request)

    def _points_to_responses(self, error: bytes) -> bool:
        return not self.spec.api and bool(
            rejections.ONLY_ON_RESPONSES.search(error) or _ONLY_RESPONSES.match(self.name)
        )

    def without_rejected(self, error: bytes) -> dict[str, Any] | None:
        """Give up a setting that the error names, or else chat itself if the model needs the Responses API."""
        if self.uses_responses or not self._points_to_responses(error):
            return super().without_rejected(error)
        # Where only the model's name points there, a gateway may serve it through chat with simpler settings.
        simpler = None if rejections.ONLY_ON_RESPONSES.search(error) else super().without_rejected(error)
        return simpler or self.settings | {"api": "responses"}

    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        """Build a request for the API that the settings name."""
        body = {"model": self.name, "messages": request.chat, **settings}
        if self.marks_cache and request.system:
            body |= self.with_cached_rubric(request, "input_text" if "api" in settings else "text")
        if body.pop("api", None):
            return responses.request_body(self._with_format(body, request), request.tools)
        if request.tools:
            body["tools"] = list(map(_tool, request.tools))
        return self._with_format(body, request)

    def with_cached_rubric(self, request: Request, kind: str) -> dict[str, Any]:
        """Return the fields that cache the rubric alone. OpenAI would otherwise charge for caching each case too."""
        block = {"type": kind, "text": request.system, "prompt_cache_breakpoint": {"mode": "explicit"}}
        messages = [{"role": "system", "content": [block]}, *request.chat[1:]]
        return {"messages": messages, "prompt_cache_options": {"mode": "explicit"}}

    def _with_format(self, body: dict[str, Any], request: Request) -> dict[str, Any]:
        mode = body.pop("output_mode")
        if request.schema and mode == "json_schema":
            named = {"name": "verdict", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": mode, "json_schema": named}
        elif request.schema and mode == "json_object":
            body["response_format"] = {"type": mode}
        return body | self.spec.parameters

    def status(self, response: Response) -> int:
        """Return the code of an error inside a 200, as OpenRouter and the Responses API report a late failure."""
        if response.status != 200 or b'"error"' not in response.body:
            return response.status
        try:
            outcome = _decode_outcome(response.body)
        except UNDECODABLE:
            return response.status
        error = outcome.error or (outcome.choices and outcome.choices[0].error)
        code = str(error.get("code")) if isinstance(error, dict) else ""
        return int(code) if re.fullmatch("[45][0-9][0-9]", code) else _STATUS_OF_CODE.get(code, 200)

    def classify(self, sent: dict[str, Any], response: Response) -> Action:
        """Also retry a 200 that the server broke off, and go on after a 404 that points to the Responses API."""
        if response.status == 404 and "messages" in sent and self._points_to_responses(response.body):
            return Action.ACCEPT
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
        """Return the calls of the first choice."""
        if self.uses_responses:
            return responses.tool_calls(response)
        calls = (call for choice in _decode(response.body).choices[:1] for call in choice.message.tool_calls or ())
        return [msgspec.structs.asdict(call.function) for call in calls]

    def read(self, response: Response) -> Reply:
        """Read the first choice. An error beside it, as a gateway sends with status 200, makes the call a failure."""
        if self.uses_responses:
            return responses.read(response)
        completion = _decode(response.body)
        choice = completion.choices[0]
        message, error = choice.message, completion.error or choice.error
        problem = Unknown.REFUSED if message.refusal else problem_with(choice.finish_reason)
        return Reply(
            text_of(message.content) or message.refusal or "",
            Unknown.PROVIDER_ERROR if error else problem,
            error=str(error) if error else None,
            finish=choice.finish_reason,
            reasoning=message.reasoning_content or message.reasoning or reasoning_of(message.content) or None,
            model=completion.model,
            request_id=response.headers.get("x-request-id") or completion.id,
            fingerprint=completion.system_fingerprint,
            usage=cells.usage(completion.usage) if completion.usage else None,
        )
