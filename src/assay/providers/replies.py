"""Reading a model's reply: why it stopped writing, and its content, which is text or a list of typed blocks."""

import re
from functools import lru_cache
from typing import Any

from msgspec import structs

from assay.records.results import Reply, Unknown

INTERRUPTED = ("insufficient_system_resource", "aborted", "abort")
"""The server gave up for its own reasons, so the same call may well succeed."""

_WHOLE = (
    "stop stopped stop_sequence stop_word word stop_criteria_met end_turn end eos eos_token end_of_text normal "
    "complete completed finish finished done success"
)
_FOR_TOOLS = "tool_calls tool_call tool_use function_call"
_TRUNCATED = "length limit max_tokens max_output_tokens model_length model_context_window_exceeded truncated"
_FILTERED = (
    "content_filter content_filtered guardrail_intervened safety recitation prohibited_content blocklist spii sensitive"
)


@lru_cache(maxsize=64)
def _word(finish: str) -> str:
    """Give one spelling to `end_turn`, `endTurn`, `END-TURN` and `FinishReason.END_TURN`."""
    return re.sub(r"[\W_]", "", finish.lower()).removeprefix("finishreason").removeprefix("stopreason")


def _meaning(words: str, problem: Unknown | None) -> dict[str, Unknown | None]:
    return dict.fromkeys(map(_word, words.split()), problem)


_PROBLEMS = {
    **_meaning(_WHOLE, None),
    **_meaning(_TRUNCATED, Unknown.TRUNCATED),
    **_meaning(_FILTERED, Unknown.FILTERED),
    **_meaning("refusal", Unknown.REFUSED),
    **_meaning("schema_enforcement_failed", Unknown.UNREADABLE),
}
_TOOL_WORDS = _meaning(_FOR_TOOLS, None).keys()


def stops_for_tools(finish: str | None) -> bool:
    """Tell whether the model stopped in order to call a tool."""
    return _word(finish or "") in _TOOL_WORDS


def problem_with(finish: str | None) -> Unknown | None:
    """Return why a model's reply is not whole, or None if it is. A reason that is new or missing proves nothing."""
    return _PROBLEMS.get(_word(finish or ""), Unknown.UNFINISHED)


def is_cut_short(finish: str | None) -> bool:
    """Tell whether a product's answer is broken. It need give no reason, and it may stop to call a tool."""
    return bool(finish and problem_with(finish) and not stops_for_tools(finish))


def held_to_finish(reply: Reply) -> Reply:
    """Make a reply's `problem` follow from its error and finish reason, whichever provider or version set it."""
    problem = reply.problem
    if problem is None and reply.error:
        problem = Unknown.PROVIDER_ERROR
    elif problem in (None, Unknown.UNFINISHED) and reply.finish and not stops_for_tools(reply.finish):
        problem = problem_with(reply.finish)
    return reply if problem is reply.problem else structs.replace(reply, problem=problem)


_TEXT = ("text", "output_text")
_REASONING = ("thinking", "reasoning")


def is_blocks(value: Any) -> bool:
    """Tell whether a value is a model's list of content blocks, and not some other list."""
    if not (isinstance(value, list) and all(isinstance(block, dict) and "type" in block for block in value)):
        return False
    return any(block["type"] in _REASONING or (block["type"] in _TEXT and "text" in block) for block in value)


def text_of(content: Any) -> str:
    """Join the text blocks, and leave out reasoning and every other kind."""
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict) and content.get("type", "text") in _TEXT and not content.get("thought"):
        return text_of(content.get("text"))
    return content if isinstance(content, str) else ""


def reasoning_of(content: Any) -> str:
    """Join the reasoning blocks."""
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    return "".join(
        text_of(block.get(block["type"]) or block.get("text")) for block in blocks if block.get("type") in _REASONING
    )
