"""Parts of a request that several APIs build alike: turns, tools and the suite's `parameters`."""

from itertools import groupby
from typing import Any

from assay.providers.base import Request


def system_text(request: Request) -> str:
    """Join the system messages, for an API that takes them apart from the chat."""
    return "\n\n".join(said.content for said in request.chat if said.role == "system")


def text_turns(request: Request) -> list[tuple[str, list[dict[str, str]]]]:
    """Return each turn's role and text blocks, for an API that refuses empty text and wants the roles to alternate."""
    spoken = (said for said in request.chat if said.role == "user" or (said.role != "system" and said.content.strip()))
    by_role = groupby(spoken, lambda said: said.role)
    return [(role, [{"text": said.content} for said in turn]) for role, turn in by_role]


def function_of(tool: dict[str, Any]) -> dict[str, Any] | None:
    """Read a function in either of OpenAI's forms or in Anthropic's. Return None for any other tool."""
    if isinstance(tool.get("function"), dict):
        given = tool["function"]
    elif "input_schema" in tool:
        given = tool | {"parameters": tool["input_schema"]}
    elif tool.get("type") == "function":
        given = tool
    else:
        return None
    fields = {key: given[key] for key in ("name", "description", "parameters", "strict") if given.get(key) is not None}
    return {"parameters": {"type": "object", "properties": {}}} | fields


def renamed(fields: dict[str, Any], **names: str) -> dict[str, Any]:
    """Keep the fields that are named here, each under its new name."""
    return {new: fields[old] for old, new in names.items() if old in fields}


def merged(body: dict[str, Any], parameters: dict[str, Any]) -> dict[str, Any]:
    """Add a suite's parameters. Where both give an object, such as `generationConfig`, it gets the fields of both."""
    shared = (key for key, value in parameters.items() if isinstance(value, dict) and isinstance(body.get(key), dict))
    return body | parameters | {key: body[key] | parameters[key] for key in shared}
