"""A chat model as a promptfoo provider: the request that promptfoo sends, and the output that it makes of the reply."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from assay.checks.values import parse_json
from assay.providers.base import Request
from assay.providers.chat import ChatProvider
from assay.providers.replies import is_blocks, text_of
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Message, Prediction
from assay.suite.importers.promptfoo.models import from_file, is_reasoning_model
from assay.suite.importers.promptfoo.outputs import CALLS, with_output
from assay.suite.importers.promptfoo.reading import Node
from assay.suite.importers.promptfoo.templates import js_json, js_text
from assay.targets import TargetSpec
from assay.targets.model import ModelTarget

# The formats whose answer promptfoo parses, for the providers that differ from the rest.
_PARSED = {"azure": ("json_schema", "json_object"), "ollama": ()}
_NO_ARGUMENTS = {"type": "object", "additionalProperties": False}
_ROLE = re.compile(r"(system|user|assistant):\s*(.*)", re.S)


class ConfiguredChat(ModelTarget):
    """A model that is sent a filled prompt, with the config's tools."""

    def __init__(self, spec: TargetSpec, config: Node, folder: Path) -> None:
        super().__init__(spec, folder)
        assert spec.model
        self._model, self._tools = spec.model, _tools(config["tools"])
        is_chat = spec.model.api == "chat" or spec.model.provider == "ollama"
        if is_chat and isinstance(self._provider, ChatProvider):
            # Servers that copy OpenAI's API often know only the older name of the limit, which promptfoo uses.
            settings = self._provider.settings
            for name in ("max_tokens", "max_completion_tokens"):
                settings.pop(name, None)
            if spec.model.max_tokens:
                name = "max_completion_tokens" if is_reasoning_model(spec.model.name or "") else "max_tokens"
                settings[name] = spec.model.max_tokens

    def request_for(self, prompt: str, variables: Mapping[str, Any]) -> Request:
        """Build the request. A prompt that is a list of messages, in JSON or YAML, is a chat."""
        messages = _messages(prompt)
        if self._model.provider == "anthropic" and messages == (Message("user", prompt),):
            messages = _by_line(prompt, variables)
        return Request("", "", messages=messages, tools=self._tools)

    async def send(self, request: Request) -> Prediction:
        """Ask the model. Tool calls, and an answer to a JSON Schema, become the output that promptfoo makes of them."""
        found = await super().send(request)
        if found.error:
            return found
        if self._tools:
            found = msgspec.structs.replace(found, extra=found.extra | {CALLS: self._with_schemas(found)})
        if found.tool_calls:
            return with_output(found, _with_calls(self._model.provider or "", found))
        parameters = self._model.parameters
        asked = parameters.get("response_format") or (parameters.get("text") or {}).get("format")
        if isinstance(asked, dict) and asked.get("type") in _PARSED.get(self._model.provider or "", ("json_schema",)):
            value = parse_json(found.answer or "")
            return with_output(found, value) if isinstance(value, dict | list) else found
        return found

    def _with_schemas(self, found: Prediction) -> dict[str, Any]:
        """Pair each call's arguments with its tool's schema, and name the style in which promptfoo has the calls."""
        tools = [
            one for tool in self._tools for one in tool.get("functionDeclarations") or [tool.get("function", tool)]
        ]
        schemas = {one.get("name"): one.get("parameters") or _NO_ARGUMENTS for one in tools if isinstance(one, dict)}
        calls = msgspec.to_builtins(found.tool_calls or ())
        style = {"gemini": "functions", "vertex": "functions", "anthropic": "blocks"}.get(self._model.provider or "")
        pairs = [[js_json(call["arguments"]), schemas.get(call["name"])] for call in calls]
        return {"style": style or "tools", "calls": pairs}


def _tools(node: Node) -> tuple[dict[str, Any], ...]:
    tools = [tool for item in node.items() for tool in item.holding(from_file(item)).items()]
    if not all(isinstance(tool.value, dict) for tool in tools):
        raise node.error(t("This must be a mapping of keys to values."))
    return tuple(tool.value for tool in tools)


def _with_calls(provider: str, found: Prediction) -> Any:
    calls = [(call["name"], call["arguments"]) for call in msgspec.to_builtins(found.tool_calls)]
    if provider == "anthropic":
        blocks = (js_json({"type": "tool_use", "name": name, "input": given}) for name, given in calls)
        return "\n\n".join(filter(None, [found.answer, *blocks]))
    if provider in ("gemini", "vertex"):
        said = [{"text": found.answer}] if found.answer else []
        return [*said, *({"functionCall": {"name": name, "args": given}} for name, given in calls)]
    listed = [{"type": "function", "function": {"name": name, "arguments": js_json(given)}} for name, given in calls]
    return {"role": "assistant", "content": found.answer, "tool_calls": listed} if found.answer else listed


def _messages(prompt: str) -> tuple[Message, ...]:
    try:
        given = YAML(typ="safe").load(prompt) if prompt.lstrip().startswith("- role:") else parse_json(prompt)
        if not isinstance(given, list) or not any(isinstance(item, dict) and "role" in item for item in given):
            if re.match(r'\s*\[\s*\{\s*"role"', prompt):
                raise ValueError(t("not valid JSON"))
            return (Message("user", prompt),)
        if stray := {key for item in given for key in item} - {"role", "content"}:
            raise ValueError(", ".join(stray))
        roles = ["system" if item["role"] == "developer" else item["role"] for item in given]
        turns = [{"role": role, "content": _text(item["content"])} for role, item in zip(roles, given, strict=True)]
        return msgspec.convert(turns, tuple[Message, ...])
    except (YAMLError, ValueError, TypeError, LookupError) as error:
        raise InputError(t("A chat prompt is a list of 'role' and text 'content': {cause}", cause=error)) from None


def _by_line(prompt: str, variables: Mapping[str, Any]) -> tuple[Message, ...]:
    """Read plain text as promptfoo does for Anthropic: trim lines, drop blank ones, and start a turn at `user:`.

    A line of a variable's own text never starts a turn.
    """
    quoted = tuple(line for value in variables.values() for line in _lines(js_text(value)) if _ROLE.match(line))
    system: list[Message] = []
    turns: list[tuple[Any, list[str]]] = []
    for line in _lines(prompt):
        marked = None if line.startswith(quoted) else _ROLE.match(line)
        if marked and marked[1] == "system":
            system = [Message("system", marked[2])]
        elif marked or not turns:
            turns.append((marked[1], [marked[2]]) if marked else ("user", [line]))
        else:
            turns[-1][1].append(line)
    return (*system, *(Message(role, "\n".join(lines)) for role, lines in turns)) or (Message("user", prompt),)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _text(content: Any) -> Any:
    """Join a list of text parts. A list with any other part is left for the caller to refuse."""
    only_text = is_blocks(content) and all(isinstance(part, dict) and part.get("type") == "text" for part in content)
    return text_of(content) if only_text else content
