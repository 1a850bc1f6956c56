"""Google's Gemini API. It caches a repeated opening unasked, so the rubric needs no mark."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct, field

from assay.files import cells
from assay.providers.base import ModelSpec, Request
from assay.providers.bodies import function_of, merged, renamed, system_text, text_turns
from assay.providers.chat import ChatProvider, decode_body
from assay.providers.replies import problem_with
from assay.providers.transport import Response
from assay.records.results import Reply, Unknown

_OFFICIAL_URL = "https://generativelanguage.googleapis.com"


class _Call(Struct):
    name: str
    args: Any = {}


class _Part(Struct, rename="camel"):
    text: str = ""
    thought: bool = False
    function_call: _Call | None = None


class _Content(Struct):
    parts: list[_Part] = []


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str | None = None


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Generated(Struct, rename="camel"):
    candidates: list[_Candidate] = []
    prompt_feedback: _Feedback = field(default_factory=_Feedback)
    usage_metadata: dict[str, Any] | None = None
    model_version: str | None = None
    response_id: str | None = None

    def __post_init__(self) -> None:
        if not (self.candidates or self.prompt_feedback.block_reason):
            raise ValueError("no candidates")


_decode = partial(decode_body, msgspec.json.Decoder(_Generated))


def _tools(tools: tuple[dict[str, Any], ...]) -> list[dict[str, Any]]:
    functions = [
        renamed(function, name="name", description="description", parameters="parametersJsonSchema")
        for function in filter(None, map(function_of, tools))
    ]
    others = [tool for tool in tools if not function_of(tool)]
    return [{"functionDeclarations": functions}, *others] if functions else others


class GeminiProvider(ChatProvider):
    """A Gemini model. These think by default, so no limit on the reply is sent unless the suite sets one."""

    key_envs: tuple[str, ...] = ("GOOGLE_API_KEY", "GEMINI_API_KEY")
    """The first that is set holds the key, as in Google's SDK."""

    def __init__(self, spec: ModelSpec, folder: Path, base_url: str | None = None) -> None:
        base_url = base_url or spec.base_url or os.environ.get("GOOGLE_GEMINI_BASE_URL") or _OFFICIAL_URL
        key_env = next(filter(os.environ.get, self.key_envs), self.key_envs[-1])
        super().__init__(spec, folder, base_url=base_url, key_env=key_env, needs_key=base_url == _OFFICIAL_URL)
        limit = {"max_tokens": spec.max_tokens} if spec.max_tokens else {}
        mode = spec.output_mode or "json_schema"
        self.settings = {"temperature": spec.temperature or 0.0, **limit, "output_mode": mode}

    def url(self) -> str:
        """Return the model's address."""
        given = re.search(r"/(v1\w*)$", self.base_url)
        root = self.base_url.removesuffix(given[0]) if given else self.base_url
        model = self.name if "/" in self.name else f"models/{self.name}"
        return f"{root}/{self.spec.api_version or (given[1] if given else 'v1')}/{quote(model)}:generateContent"

    def usual_headers(self, key: str) -> dict[str, str]:
        """Send the key in a header, and never in the URL."""
        return {"x-goog-api-key": key} if key else {}

    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        """Build a `generateContent` request."""
        config = renamed(settings, temperature="temperature", max_tokens="maxOutputTokens")
        if request.schema and settings["output_mode"] != "text":
            config["responseMimeType"] = "application/json"
        if request.schema and settings["output_mode"] == "json_schema":
            config["responseJsonSchema"] = request.schema
        turns = [{"role": "user" if role == "user" else "model", "parts": parts} for role, parts in text_turns(request)]
        body: dict[str, Any] = {"contents": turns, "generationConfig": config}
        if system := system_text(request):
            body["systemInstruction"] = {"role": "user", "parts": [{"text": system}]}
        if request.tools:
            body["tools"] = _tools(request.tools)
        return merged(body, self.spec.parameters)

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        """Return the function calls of the first candidate."""
        calls = (part.function_call for first in _decode(response.body).candidates[:1] for part in first.content.parts)
        return [{"name": call.name, "arguments": call.args} for call in calls if call]

    def read(self, response: Response) -> Reply:
        """Read the first candidate. A prompt that was blocked has none."""
        generated = _decode(response.body)
        blocked = generated.prompt_feedback.block_reason
        first = _Candidate(finish_reason=blocked) if blocked else generated.candidates[0]
        return Reply(
            "".join(part.text for part in first.content.parts if not part.thought),
            Unknown.FILTERED if blocked else problem_with(first.finish_reason),
            finish=first.finish_reason,
            reasoning="".join(part.text for part in first.content.parts if part.thought) or None,
            model=generated.model_version,
            request_id=generated.response_id,
            usage=cells.usage(generated.usage_metadata) if generated.usage_metadata else None,
        )
