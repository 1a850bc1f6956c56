"""A simulated conversation as one prediction, and its turns as predictions of their own."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec
from msgspec import structs

from assay.records.rows import Case, Message, Prediction, Record, Usage
from assay.records.text.visible import visible_text

SIMULATED = "simulated"
"""The column of a prediction that holds its `SimulatedConversation`."""
Ending = Literal["goal_met", "gave_up", "turn_limit", "agent_error", "simulator_error"]


class Exchange(Record, frozen=True):
    """What the simulated user said, and what the agent did in reply."""

    user: str
    agent: Prediction


class SimulatedConversation(Record, frozen=True):
    """The turns of a simulated conversation, and how it ended."""

    ended: Ending
    brief: str
    """The digest of what the user was told, so that the conversation is never scored against another goal."""
    turns: tuple[Exchange, ...] = ()


def broken_by_simulator(prediction: Prediction) -> bool:
    """Tell whether a prediction's error is the simulated user's, and so says nothing about the agent."""
    saved = prediction.extra.get(SIMULATED)
    return isinstance(saved, dict) and saved.get("ended") == "simulator_error"


def conversation_in(prediction: Prediction) -> SimulatedConversation | None:
    """Return the conversation that a prediction holds, or None if it is an ordinary one."""
    try:
        saved = prediction.extra.get(SIMULATED)
        return msgspec.convert(saved, SimulatedConversation) if isinstance(saved, dict) else None
    except msgspec.ValidationError:
        # A team's own column may have this name.
        return None


def as_prediction(conversation: SimulatedConversation, opening: tuple[Message, ...]) -> Prediction:
    """Join the turns. The answer is all that the agent said, so that no judge or labeller misses an early fault."""
    replies = [turn.agent for turn in conversation.turns]
    # A state from an earlier turn may be out of date, so only the last turn's columns count.
    extra = dict(replies[-1].extra) if replies else {}
    if "cost" in extra:
        costs: list[Any] = [reply.extra.get("cost") for reply in replies]
        extra["cost"] = sum(costs) if all(type(cost) in (int, float) for cost in costs) else None
    found = [reply.retrieved for reply in replies if reply.retrieved is not None]
    latencies = [reply.latency_ms for reply in replies if reply.latency_ms is not None]
    return Prediction(
        "",
        "\n\n".join(visible_text(reply.answer) for reply in replies if reply.answer),
        tuple(dict.fromkeys(passage for passages in found for passage in passages)) if found else None,
        _all_calls(replies),
        max(latencies, default=None),
        _total_usage(replies),
        earlier_turns=(*opening, *transcript(conversation.turns)[:-1]),
        extra=extra | {"ended": conversation.ended, SIMULATED: msgspec.to_builtins(conversation)},
    )


def transcript(turns: Sequence[Exchange]) -> tuple[Message, ...]:
    """Return the turns as a chat."""
    pairs = ((Message("user", turn.user), Message("assistant", turn.agent.answer or "")) for turn in turns)
    return tuple(message for pair in pairs for message in pair)


def each_turn(case: Case, prediction: Prediction, turns: Sequence[Exchange]) -> Iterator[tuple[Case, Prediction]]:
    """Yield each turn as a scripted one would be scored. The last one also says how the conversation `ended`."""
    chat = transcript(turns)
    opening = prediction.earlier_turns[: max(len(prediction.earlier_turns) + 1 - len(chat), 0)]
    for number, turn in enumerate(turns):
        ending = {"ended": prediction.extra.get("ended")} if number == len(turns) - 1 else {}
        before, extra = (*opening, *chat[: 2 * number]), turn.agent.extra | ending
        yield (
            structs.replace(case, input=turn.user, extra=case.extra | {"turn": number + 1}),
            structs.replace(turn.agent, id=case.id, earlier_turns=before, extra=extra),
        )


def _all_calls(replies: Sequence[Prediction]) -> list[Any] | None:
    made = [reply.tool_calls for reply in replies]
    if any(calls is None for calls in made):
        return None
    return [call for calls in made for call in (calls if isinstance(calls, list) else [calls])]


def _total_usage(replies: Sequence[Prediction]) -> Usage | None:
    used = [reply.usage for reply in replies if reply.usage]
    if not used or len(used) < len(replies):
        return None
    totals = {}
    for name in Usage.__struct_fields__:
        counts = [count for usage in used if (count := getattr(usage, name)) is not None]
        # A turn that does not mention its cache used none, but one without its input or output is unknown.
        if counts and (len(counts) == len(used) or name not in ("input_tokens", "output_tokens")):
            totals[name] = sum(counts)
    return Usage(**totals)
