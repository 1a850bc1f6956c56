"""A whole chat in one cell, as other tools write a question with what came before it, or a finished conversation."""

from typing import Any, NamedTuple

from assay.files import cells
from assay.files.tables import Row
from assay.files.traces.messages import Said, input_messages
from assay.records.messages import t
from assay.records.rows import Message

_MEDIA = ("image", "audio", "video", "file", "document")


class FinishedChat(NamedTuple):
    """A conversation as its last answer, the question before it, the turns before that, and all of its tool calls."""

    earlier: tuple[Message, ...]
    question: str
    answer: str | None
    calls: list[Row]


def chat_in(value: Any) -> list[Said] | None:
    """Return the messages that a cell lists, or None if it holds anything else."""
    items = cells.structured(value)
    if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
        return None
    chat = input_messages([_flat(item) for item in items])
    return chat if len(chat) == len(items) and any(said.role == "user" for said in chat) else None


def question_in(value: Any) -> tuple[tuple[Message, ...], str] | None:
    """Split a listed chat into its earlier messages and its last question. Raise ValueError if it cannot be sent."""
    chat = chat_in(value)
    if chat is None:
        return None
    parts = (
        part for item in cells.structured(value) if isinstance(item.get("content"), list) for part in item["content"]
    )
    media = any(isinstance(part, dict) and any(kind in str(part.get("type")) for kind in _MEDIA) for part in parts)
    if media or chat[-1].role != "user" or any(said.calls or said.role in ("tool", "other") for said in chat):
        raise ValueError(
            t(
                "a list of messages must hold only text from the system, the user and the assistant, and end with the "
                "user's. For a finished conversation, use assay import"
            )
        )
    return _texts(chat[:-1]), chat[-1].text


def finished_chat(chat: list[Said]) -> FinishedChat:
    """Read a conversation that has run. The question is the last that the assistant went on from."""
    replied = max((at for at, said in enumerate(chat) if said.role == "assistant"), default=len(chat))
    questions = [at for at, said in enumerate(chat) if said.role == "user"]
    asked = max((at for at in questions if at < replied), default=questions[-1])
    answers = [said.text for said in chat[asked:] if said.role == "assistant"]
    answer = "\n\n".join(filter(None, answers)) if answers else None
    return FinishedChat(_texts(chat[:asked]), chat[asked].text, answer, _calls(chat))


def _flat(message: Row) -> Row:
    """Some versions of Ragas put a message's tool calls inside its content."""
    inner = message.get("content")
    if isinstance(inner, dict) and "tool_calls" in inner:
        return message | {"content": inner.get("text", ""), "tool_calls": inner["tool_calls"]}
    return message


def _texts(chat: list[Said]) -> tuple[Message, ...]:
    spoken = [said for said in chat if said.text and said.role in ("system", "user", "assistant")]
    return cells.messages([{"role": said.role, "content": said.text} for said in spoken])


def _calls(chat: list[Said]) -> list[Row]:
    """Give each call its result: the one with its id or, where there are no ids, the next in order."""
    calls: list[Row] = []
    waiting: list[tuple[str, Row]] = []
    for said in chat:
        if said.calls:
            waiting = [(call["id"], {"name": call["name"], "arguments": call["arguments"]}) for call in said.calls]
            calls += [call for _, call in waiting]
        for result in said.results:
            fitting = (
                at for at, (name, _) in enumerate(waiting) if name == result["id"] or not (name and result["id"])
            )
            place = next(fitting, None)
            if place is not None:
                waiting.pop(place)[1]["result"] = result["result"]
    return calls
