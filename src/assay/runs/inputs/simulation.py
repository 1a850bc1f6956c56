"""Conversations between a simulated user and a live target. Each is one row, so both sides are paired by case.

The two speakers have their own prices, so each call is counted by itself and the conversation around them is free.
"""

import sys
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay.judges import Ask
from assay.providers import ModelSpec, Provider, Request
from assay.providers.base import Price
from assay.records.conversations import Ending, Exchange, SimulatedConversation, as_prediction, transcript
from assay.records.digests import digest
from assay.records.phrases import phrase
from assay.records.results import CALL_FAILED, Reply, Unknown
from assay.records.rows import Case, Message, Prediction, Usage
from assay.records.text import estimate_tokens
from assay.runs.inputs.dataset import Dataset
from assay.runs.inputs.generation import Generation, input_digest, opening_history, request_tokens, without_keys
from assay.runs.scoring.calls import Caller
from assay.targets.base import Target, Turn, failure
from assay.targets.simulated_user import (
    BRIEF_COLUMNS,
    BrokenBriefError,
    Move,
    SimulatedUser,
    brief_of,
    has_goal,
    opening_of,
)

MESSAGE_TOKENS = 60
"""A plan assumes that one move of the simulated user is this long."""
_EXCHANGE_TOKENS = 200 + MESSAGE_TOKENS


class _Agent(Provider):
    """The target, as a provider of single turns."""

    cacheable = False
    default_input_tokens = sys.maxsize

    def __init__(self, target: Target, price: Price | None) -> None:
        super().__init__(ModelSpec(price=price), Path())
        self._target = target
        self._waiting: dict[str, Any] = {}

    async def answer(self, turn: Turn, ask: Ask) -> Prediction:
        """Send one turn, within the cost cap."""
        self._waiting[turn.case.id] = self._target.request(turn)
        reply = await ask(self, Request("", "", case_id=turn.case.id))
        return msgspec.json.decode(reply.text, type=Prediction)

    def prompt_tokens(self, request: Request) -> int:
        """Estimate the tokens that the waiting turn sends."""
        return request_tokens(self._waiting[request.case_id])

    def most_usage(self, request: Request) -> Usage:
        """Return the most tokens that the waiting turn could be billed for."""
        return self._target.most_usage(self._waiting[request.case_id])

    async def complete(self, request: Request) -> Reply:
        """Send the waiting turn, and return its prediction as JSON."""
        found = without_keys(await self._target.send(self._waiting.pop(request.case_id)))
        return Reply(msgspec.json.encode(found).decode(), usage=found.usage)


class Simulation(Generation):
    """One side's target in a suite that has a simulated user. Cases without a goal are asked as usual."""

    def __init__(
        self, user: SimulatedUser, target: Target, dataset: Dataset, price: Price | None, needs_contexts: bool
    ) -> None:
        user.provider.prepare()
        self._user, self._agent = user, _Agent(target, price)
        self._played = {case.id for case in dataset.cases if has_goal(case)}
        super().__init__(target, dataset, price, needs_contexts)
        self.cacheable = self.cacheable and user.provider.cacheable

    def _rehearse(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        for asked in super()._rehearse(positions):
            if asked[0] in self._played:
                asked.insert(0, [brief_of(self._cases(positions)[0]), self._user.identity()])
            yield asked

    def _turn(self, case: Case, history: tuple[Message, ...], session_id: str = "") -> Turn:
        """Hide the brief from the agent."""
        if case.id in self._played:
            case = structs.replace(
                case, extra={key: cell for key, cell in case.extra.items() if key not in BRIEF_COLUMNS}
            )
        return Turn(case, history, session_id)

    def _has_conversations(self) -> bool:
        return self._user.spec.max_turns > 1 or super()._has_conversations()

    def depends_on(self) -> dict[str, str]:
        """Return what the target's and the simulated user's replies have rested on so far."""
        return super().depends_on() | self._user.provider.depends_on()

    def estimate_use(self) -> tuple[int, int]:
        """Estimate the target's calls and input tokens, if every conversation runs to the turn limit."""
        calls, tokens = super().estimate_use()
        turns = self._user.spec.max_turns
        for first in self._played:
            tokens += _growing(request_tokens(self._requests(first)[0]), range(1, turns))
        return calls + len(self._played) * (turns - 1), tokens

    def estimate_user(self) -> tuple[int, int]:
        """Estimate the simulated user's calls and input tokens, if every conversation runs to the turn limit."""
        calls = tokens = 0
        for case in filter(has_goal, self._dataset.cases):
            moves = range(bool(opening_of(case)), self._user.spec.max_turns + 1)
            calls += len(moves)
            tokens += _growing(estimate_tokens(self._user.request(case, opening_history(case)).prompt), moves)
        return calls, tokens

    def _asking(self, caller: Caller, scope: str) -> Ask:
        self._ask_agent, self._ask_user = caller.asking_as(None), caller.asking_as("simulated_user")
        scripted = super()._asking(caller, scope)
        played = caller.asking_within(scope, self._identity, counted=False)
        return lambda provider, request: (played if request.case_id in self._played else scripted)(provider, request)

    async def close(self) -> None:
        """Release both speakers' connections."""
        await super().close()
        await self._user.provider.close()

    async def complete(self, request: Request) -> Reply:
        """Play one case to its end. It is kept unless a call failed, since asking again would be a second chance."""
        if request.case_id not in self._played:
            return await super().complete(request)
        [case] = self._cases(self._episodes[request.case_id])
        turns: list[Exchange] = []
        ended, broken, final = await self._play(case, turns)
        whole = as_prediction(SimulatedConversation(ended, digest(brief_of(case)), tuple(turns)), opening_history(case))
        whole = structs.replace(whole, id=case.id, input_digest=input_digest(case))
        if broken:
            whole = structs.replace(whole, error=broken.error, error_phrase=broken.error_phrase)
        return Reply(msgspec.json.encode([whole]).decode(), None if final else Unknown.PROVIDER_ERROR)

    async def _play(self, case: Case, turns: list[Exchange]) -> tuple[Ending, Prediction | None, bool]:
        """Fill in the turns. Return how they ended, any failure, and whether that outcome is final."""
        session_id, opening, move = uuid.uuid4().hex, opening_history(case), Move("continue", opening_of(case))
        while True:
            chat = (*opening, *transcript(turns))
            if turns or not move.message:
                asked = self._user.request(case, chat)
                reply = await self._ask_user(self._user.provider, asked)
                try:
                    move = self._user.read(reply, asked, [turn.agent.answer or "" for turn in turns])
                except BrokenBriefError as error:
                    why = phrase("the simulated user spoilt this case: {cause}", cause=error.args[0])
                    return "simulator_error", failure(why), reply.problem not in CALL_FAILED
            if move.status != "continue":
                return move.status, None, True
            if len(turns) == self._user.spec.max_turns:
                return "turn_limit", None, True
            turn = self._turn(structs.replace(case, input=move.message), chat, session_id)
            answer = await self._agent.answer(turn, self._ask_agent)
            turns.append(Exchange(move.message, answer))
            if answer.error:
                return "agent_error", answer, self._is_final(answer)


def _growing(first: int, turns: range) -> int:
    """Add up the tokens of these turns, each of which also sends the exchanges before it."""
    return first * len(turns) + _EXCHANGE_TOKENS * sum(turns)
