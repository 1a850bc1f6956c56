"""Amazon Bedrock's Converse API, with a Bedrock API key or the credentials that botocore finds."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec
from msgspec import Struct
from yarl import URL

from assay.files import cells
from assay.providers.base import ModelSpec, Request
from assay.providers.bodies import function_of, merged, renamed, system_text, text_turns
from assay.providers.chat import DEFAULT_MAX_TOKENS, ChatProvider, decode_body
from assay.providers.credentials import Signer, cloud_library, keep_secret
from assay.providers.replies import problem_with, text_of
from assay.providers.transport import Action, Response
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import Reply

# A profile's ARN does not tell its model, so the mark is tried, and given up if it is refused.
_MAY_CACHE = re.compile("claude|nova|^arn:")
_MODEL_FAILED = 424
_KEY_ENV = "AWS_BEARER_TOKEN_BEDROCK"


class _ToolUse(Struct):
    name: str
    input: Any = None


class _Block(Struct, rename="camel"):
    text: str = ""
    tool_use: _ToolUse | None = None
    reasoning_content: dict[str, Any] = {}


class _Message(Struct):
    content: list[_Block]


class _Output(Struct):
    message: _Message


class _Turn(Struct, rename="camel"):
    output: _Output
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


_decode = partial(decode_body, msgspec.json.Decoder(_Turn))


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = function_of(tool)
    if function is None:
        return tool
    schema = {"json": function.pop("parameters")}
    return {"toolSpec": {**function, "inputSchema": schema}}


class BedrockProvider(ChatProvider):
    """A model on Bedrock, named by its id, or by an inference profile's id or ARN."""

    own_keys = ("region",)
    signs_in = True

    def __init__(self, spec: ModelSpec, folder: Path) -> None:
        self._region = spec.region or os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
        if not self._region:
            raise InputError(t("Give '{key}', or set {name}.", key="region", name="AWS_REGION"))
        official = f"https://bedrock-runtime.{self._region}.amazonaws.com"
        base_url = spec.base_url or os.environ.get("AWS_ENDPOINT_URL_BEDROCK_RUNTIME") or official
        super().__init__(spec, folder, base_url=base_url, key_env=_KEY_ENV, needs_key=True)
        # Unlike other keys, this one is not known by the ending of its variable's name.
        keep_secret(os.environ.get(_KEY_ENV, ""))
        self.marks_cache = bool(_MAY_CACHE.search(self.name))
        self.settings = {
            "temperature": spec.temperature or 0.0,
            "max_tokens": spec.max_tokens or DEFAULT_MAX_TOKENS,
            "output_mode": spec.output_mode or "json_schema",
        }

    def url(self) -> URL:
        """Return the model's address, which must be sent exactly as it is signed."""
        return URL(f"{self.base_url}/model/{quote(self.name, safe='')}/converse", encoded=True)

    def signer(self) -> Signer:
        """Sign each call with Signature Version 4. botocore renews a role's credentials as they are read."""
        session, auth, requests = (
            cloud_library(f"botocore.{name}", "bedrock") for name in ("session", "auth", "awsrequest")
        )
        credentials = session.get_session().get_credentials()
        if credentials is None:
            raise InputError(t("No AWS credentials were found."))
        # AWS wants its own headers signed. A gateway's are left out, since the gateway may remove them.
        own = {name: value for name, value in self.headers.filled().items() if name.startswith("X-Amz")}

        def sign(url: str, body: bytes) -> dict[str, str]:
            request = requests.AWSRequest("POST", url, {"Content-Type": "application/json", **own}, body)
            auth.SigV4Auth(credentials.get_frozen_credentials(), "bedrock", self._region).add_auth(request)
            return dict(request.headers)

        return sign

    def body(self, request: Request, settings: dict[str, Any]) -> dict[str, Any]:
        """Build a Converse request, whose system prompt is cached where the model allows."""
        body: dict[str, Any] = {
            "messages": [{"role": role, "content": blocks} for role, blocks in text_turns(request)],
            "inferenceConfig": renamed(settings, temperature="temperature", max_tokens="maxTokens"),
        }
        if system := system_text(request):
            body["system"] = [{"text": system}, *([{"cachePoint": {"type": "default"}}] if self.marks_cache else [])]
        if request.tools:
            body["toolConfig"] = {"tools": list(map(_tool, request.tools))}
        if request.schema and settings["output_mode"] == "json_schema":
            named = {"name": "verdict", "schema": msgspec.json.encode(request.schema).decode()}
            body["outputConfig"] = {"textFormat": {"type": "json_schema", "structure": {"jsonSchema": named}}}
        return merged(body, self.spec.parameters)

    def classify(self, sent: dict[str, Any], response: Response) -> Action:
        """Also retry a failure of the model, and go on after the 403 of a model that has no cache."""
        if response.status == 403 and b"prompt caching" in response.body and len(sent.get("system", ())) > 1:
            return Action.ACCEPT
        return Action.RETRY if response.status == _MODEL_FAILED else super().classify(sent, response)

    def tool_calls(self, response: Response) -> list[dict[str, Any]]:
        """Return the calls among the reply's blocks."""
        uses = (block.tool_use for block in _decode(response.body).output.message.content)
        return [{"name": use.name, "arguments": use.input} for use in uses if use]

    def read(self, response: Response) -> Reply:
        """Read the text blocks. Bedrock does not say which model replied, so the suite's name stands for it."""
        turn = _decode(response.body)
        blocks = turn.output.message.content
        return Reply(
            "".join(block.text for block in blocks),
            problem_with(turn.stop_reason),
            finish=turn.stop_reason,
            reasoning=text_of([block.reasoning_content.get("reasoningText") for block in blocks]) or None,
            model=self.name,
            request_id=response.headers.get("x-amzn-requestid"),
            usage=cells.usage(turn.usage) if turn.usage else None,
        )
