"""OpenAI's Responses API. A request is made from the chat request, so a suite's settings mean the same on both."""

from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from assay.files import cells
from assay.providers.bodies import function_of, merged
from assay.providers.chat import decode_body
from assay.providers.replies import problem_with, text_of
from assay.providers.transport import Response
from assay.records.results import Reply, Unknown


class _Item(Struct):
    type: str
    content: Any = None
    summary: Any = None
    phase: str | None = None
    name: str | None = None
    arguments: Any = None


class _Details(Struct):
    reason: str | None = None


class _Result(Struct):
    output: list[_Item]
    id: str | None = None
    model: str | None = None
    status: str | None = None
    incomplete_details: _Details | None = None
    usage: dict[str, Any] | None = None
    error: Any = None


_decode = partial(decode_body, msgspec.json.Decoder(_Result))


def _flat(value: Any, inner: str) -> Any:
    """Lift the fields of a nested object, which Responses wants beside `type`."""
    if not (isinstance(value, dict) and isinstance(value.get(inner), dict)):
        return value
    return {"type": value.get("type"), **value[inner]}


def _tool(tool: dict[str, Any]) -> dict[str, Any]:
    function = function_of(tool) if tool.keys() & {"function", "input_schema"} else None
    # Responses makes a schema strict unless told otherwise, which would make optional arguments required.
    return {"type": "function", "strict": False, **function} if function else tool


def request_body(chat: dict[str, Any], tools: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    """Turn a chat request into one for Responses, which OpenAI is asked not to keep."""
    body: dict[str, Any] = {"store": False}
    for name, value in chat.items():
        match name:
            case "messages":
                field = {"input": value}
            case "max_tokens" | "max_completion_tokens":
                field = {"max_output_tokens": value}
            case "response_format":
                field = {"text": {"format": _flat(value, "json_schema")}}
            case "verbosity":
                field = {"text": {"verbosity": value}}
            case "reasoning_effort":
                field = {"reasoning": {"effort": value}}
            case "tool_choice":
                field = {name: _flat(value, "function")}
            case _:
                field = {name: value}
        body = merged(body, field)
    return body | {"tools": list(map(_tool, tools))} if tools else body


def tool_calls(response: Response) -> list[dict[str, Any]]:
    """Return the function calls among a response's items."""
    calls = (item for item in _decode(response.body).output if item.type == "function_call")
    return [{"name": call.name, "arguments": call.arguments} for call in calls]


def _fields(blocks: list[Any], name: str) -> str:
    parts = (part for block in blocks if isinstance(block, list) for part in block if isinstance(part, dict))
    return "".join(text_of(part.get(name)) for part in parts)


def read(response: Response) -> Reply:
    """Read the final message. What the model said on the way to it is the reply only if nothing follows."""
    result = _decode(response.body)
    messages = [item for item in result.output if item.type == "message"]
    content = [item.content for item in [item for item in messages if item.phase != "commentary"] or messages]
    thoughts = [item.content or item.summary for item in result.output if item.type == "reasoning"]
    finish = (result.incomplete_details and result.incomplete_details.reason) or result.status
    refusal = _fields(content, "refusal")
    problem = Unknown.REFUSED if refusal else problem_with(finish)
    return Reply(
        text_of(content) or refusal,
        Unknown.PROVIDER_ERROR if result.error else problem,
        error=str(result.error) if result.error else None,
        finish=finish,
        reasoning=_fields(thoughts, "text") or None,
        model=result.model,
        request_id=response.headers.get("x-request-id") or result.id,
        usage=cells.usage(result.usage) if result.usage else None,
    )
