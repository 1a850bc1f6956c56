"""Finding the messages and passages in a span's input or output, in the shape of any common API or framework."""

from typing import Any, NamedTuple

from assay.files import cells
from assay.files.tables import Row
from assay.files.traces.spans import as_object, as_objects, decoded, first, is_cut_off, label, recorded
from assay.records.text import fold

_ROLES = {
    **dict.fromkeys(("user", "human", "customer", "用户", "客户"), "user"),
    **dict.fromkeys(("assistant", "ai", "gpt", "model", "bot", "agent", "chatbot", "助手", "客服"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("system", "developer"), "system"),
}
_CALLS = {"tool_call", "tool-call", "tool_use", "function_call", "custom_tool_call", "mcp_call"}
_CALLS |= {"server_tool_call", "server_tool_use", "mcp_tool_use"}
_RESULTS = {"tool_call_response", "tool-result", "tool_result", "function_call_output", "custom_tool_call_output"}
_RESULTS |= {"server_tool_call_response", "mcp_tool_result"}
_HOSTED_CALLS = {"web_search_call", "file_search_call", "code_interpreter_call"}
_TEXTS = {"text", "input_text", "output_text", "refusal"}
_ID_KEYS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_QUESTION_KEYS = (
    *("question", "query", "user_input", "user_message", "user_query", "messages", "contents", "new_message"),
    *("input", "inputs", "message", "prompt", "prompts", "query_str", "task", "request", "text", "问题"),
)
_ANSWER_KEYS = (
    *("answer", "final_answer", "final_output", "output", "outputs", "response", "result", "reply", "generation"),
    *("messages", "message", "output_text", "completion", "content", "text", "回答"),
)
_ALTERNATIVES = ("choices", "candidates", "generations")
_DOCUMENT_LISTS = ("documents", "output", "outputs", "docs", "results", "nodes", "chunks", "matches")


class Said(NamedTuple):
    """One message. Each call has an `id`, a `name` and `arguments`, and each result an `id`, a `name` and `result`."""

    role: str
    text: str
    calls: tuple[Row, ...] = ()
    results: tuple[Row, ...] = ()


def input_messages(value: Any) -> list[Said]:
    """Return the messages in a span's input. A bare text, or an argument such as `question`, is the user's."""
    parsed = decoded(value)
    if isinstance(parsed, list):
        if parsed and isinstance(parsed[0], list) and not _is_pair(parsed[0]):
            return input_messages(parsed[0])
        if len(parsed) == 1 and type(parsed[0]) is str:
            return input_messages(parsed[0])
        return _messages(parsed, "")
    if not isinstance(parsed, dict):
        return [Said("user", parsed)] if type(parsed) is str and parsed and not is_cut_off(parsed) else []
    if found := _messages([parsed], ""):
        return found
    if parsed.keys() == {"args", "kwargs"}:
        positional = parsed["args"] if isinstance(parsed["args"], list) else []
        named = as_object(parsed["kwargs"])
        asked = _under(named, _QUESTION_KEYS) or (positional[0] if len(positional) == 1 else named)
        return input_messages(asked)
    history = _messages(as_objects(first(parsed, "chat_history", "history")), "")
    asked = input_messages(_under(parsed, _QUESTION_KEYS) or _only_value(parsed))
    return history + asked if len(asked) == 1 else asked


def output_messages(value: Any, of_model: bool = False) -> list[Said]:
    """Return the messages in a span's output. Of several alternative replies, the first is taken.

    An object in no known shape is a structured answer, and is returned as JSON text.
    """
    parsed = decoded(value)
    if parsed is None or parsed in ({}, [], "") or is_cut_off(parsed):
        return []
    if isinstance(parsed, list):
        if len(parsed) == 1 and isinstance(parsed[0], list):
            return output_messages(parsed[0], of_model)
        if found := _messages(parsed, "") or [said for said in [_said("assistant", parsed)] if said.calls]:
            return found
        if all(part.get("type") in ("text", "reasoning", "thinking") for part in as_objects(parsed) or [{}]):
            return [_said("assistant", parsed)]
    if isinstance(parsed, dict):
        if isinstance(alternatives := first(parsed, *_ALTERNATIVES), list):
            best = alternatives[0][:1] if alternatives and isinstance(alternatives[0], list) else alternatives[:1]
            return _messages(best, "assistant")
        if found := _messages([parsed], "assistant" if first(parsed, "tool_calls", "toolCalls") else ""):
            return found
        # A model's own JSON text may well have a key named `answer`, and is kept whole.
        keys = ("output", "content") if of_model and type(value) is str else _ANSWER_KEYS
        if not parsed.keys().isdisjoint(keys):
            return output_messages(_under(parsed, keys))
    return [Said("assistant", value if type(value) is str else cells.text(parsed))]


def tool_result(value: Any) -> Any:
    """Return what a tool gave, without the message or `output` key that a framework put around it."""
    parsed = decoded(value)
    if isinstance(parsed, dict):
        if parsed.keys() == {"output"}:
            return tool_result(parsed["output"])
        if (said := _message(parsed, "")) and said.results:
            return said.results[0]["result"]
    return parsed


def passages(value: Any) -> list[Row] | None:
    """Return the passages in a retriever's output, or None if they were not recorded in a known shape."""
    parsed = decoded(value)
    if isinstance(parsed, dict):
        return passages(first(parsed, *_DOCUMENT_LISTS))
    if not isinstance(parsed, list):
        return [{"text": parsed}] if type(parsed) is str and parsed and not is_cut_off(parsed) else None
    found = [_passage(item) for item in parsed]
    return found if all(found) else None


def _passage(item: Any) -> Row:
    if isinstance(item, list):
        return _passage(item[0]) if len(item) == 2 and isinstance(item[1], int | float) else {}
    if not isinstance(item, dict):
        return {"text": item} if type(item) is str and recorded(item) else {}
    document = as_object(first(item, "kwargs", "node", "document")) or item
    given = as_object(document.get("metadata")) | {key: cell for key, cell in document.items() if cell is not None}
    fields = {
        "id": first(given, "id", "doc_id", "chunk_id", "document_id", "id_"),
        "text": recorded(first(given, "page_content", "pageContent", "content", "text", "chunk_text", "snippet")),
        "source": first(given, "source", "doc_uri", "url"),
        "scope": given.get("scope"),
        "effective_from": given.get("effective_from"),
    }
    found = {key: text for key, cell in fields.items() if (text := label(cell))}
    return found if "id" in found or "text" in found else {}


def _under(row: Row, keys: tuple[str, ...]) -> Any:
    return next((row[key] for key in keys if row.get(key) not in (None, "", [], {})), None)


def _only_value(arguments: Row) -> Any:
    """Return a function's one argument, unless its name says that it is an id or a setting."""
    names = [name for name in arguments if not name.lower().endswith(("id", "model", "self", "config", "stream"))]
    return arguments[names[0]] if len(names) == 1 else None


def _is_pair(item: list[Any]) -> bool:
    return len(item) == 2 and type(item[0]) is str and item[0] in _ROLES


def _messages(items: list[Any], role: str) -> list[Said]:
    return [said for item in items if (said := _message(item, role))]


def _message(item: Any, usual_role: str) -> Said | None:
    """Read one message, or return None for an item that has no role and is given none."""
    if isinstance(item, list) and _is_pair(item):
        return _said(_ROLES[item[0]], item[1])
    if not isinstance(item, dict):
        return None
    if len(item) == 2 and item.get("role") in ("user", "assistant") and type(item.get("content")) is str:
        return _said(item["role"], item["content"])
    kind = label(item.get("type"))
    if kind in _CALLS or kind in _RESULTS or kind in _HOSTED_CALLS:
        return _said("tool" if kind in _RESULTS else "assistant", [item])
    if "lc" in item and isinstance(path := item.get("id"), list) and path:
        item = as_object(item.get("kwargs")) | {"type": label(path[-1])}
    elif kind and isinstance(item.get("data"), dict):
        item = item["data"] | {"type": kind}
    elif isinstance(inner := first(item, "message", "content"), dict) and "role" not in item:
        wrapped = "message" in item or "parts" in inner
        if wrapped and (said := _message(inner, usual_role)):
            return said
    role = _role(item) or usual_role
    content = first(item, "content", "parts", "value", "text", "refusal")
    if not role or (content is None and "role" not in item and "content" not in item and not usual_role):
        return None
    if role == "tool" and not any(label(part.get("type")) in _RESULTS for part in as_objects(content)):
        result = _said(role, content).text if isinstance(content, list) else content
        return Said(role, "", (), (_result(item | {"result": result or content}),))
    calls = as_objects(first(item, "tool_calls", "toolCalls") or [item.get("function_call")])
    return _said(role, content, calls)


def _role(message: Row) -> str:
    word = label(first(message, "role", "from"))
    if word:
        return _ROLES.get(word) or _ROLES.get(fold(word).rstrip(".").removeprefix("messagerole."), "other")
    return _ROLES.get(label(message.get("type")).removesuffix("Chunk").removesuffix("Message").lower(), "")


def _said(role: str, content: Any, listed_calls: list[Row] | None = None) -> Said:
    """Sort a message's parts into text, calls and results. Reasoning and media are left out."""
    if not listed_calls and type(content) is str:
        return Said(role, recorded(content) or "")
    texts, results, calls = [], [], [_call(call) for call in listed_calls or ()]
    listed = {call["id"] for call in calls}
    if isinstance(content, dict):
        content = content.get("parts") or ([content] if "type" in content else cells.text(content))
    for part in content if isinstance(content, list) else [content]:
        if not isinstance(part, dict):
            texts.append(part)
            continue
        kind = label(part.get("type", "text"))
        if call := part if kind in _CALLS else as_object(first(part, "function_call", "functionCall", "toolUse")):
            calls += [own for own in [_call(call)] if own["id"] not in listed]
        elif kind in _HOSTED_CALLS:
            asked = {key: part[key] for key in ("action", "queries", "code") if part.get(key)}
            given = {"name": kind.removesuffix("_call"), "arguments": asked, "output": part.get("results")}
            calls.append(_call(part | given))
        elif result := part if kind in _RESULTS else first(part, "function_response", "functionResponse", "toolResult"):
            results.append(_result(as_object(result)))
        elif kind in _TEXTS and not part.get("thought"):
            texts.append(first(part, "text", "content", "refusal"))
    text = "\n".join(cells.text(text) for text in texts if recorded(text) not in (None, ""))
    # Anthropic and Gemini send a tool's result as the user's message, at times with a reminder beside it.
    return Said("tool" if results and role == "user" else role, text, tuple(calls), tuple(results))


def _call(part: Row) -> Row:
    call = part | as_object(first(part, "function", "custom"))
    arguments = decoded(first(call, "arguments", "args", "input"))
    return {
        "id": label(first(part, *_ID_KEYS)),
        "name": label(first(call, "name", "toolName")),
        "arguments": {} if call.get("arguments") == "" else arguments,
        "result": decoded(call.get("output")),
    }


def _result(part: Row) -> Row:
    result = decoded(first(part, "result", "response", "output", "content"))
    return {"id": label(first(part, *_ID_KEYS)), "name": label(first(part, "name", "toolName")), "result": result}
