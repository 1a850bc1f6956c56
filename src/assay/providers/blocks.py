"""Reading a message's content, which is text or a list of typed blocks."""

from typing import Any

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
