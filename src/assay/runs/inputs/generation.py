"""Asking a live target, through the store. A conversation is asked, saved and reused whole, since a service may keep
its state between turns.
"""

import hashlib
import sys
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import structs

from assay.files import cells
from assay.files.inputs import with_evidence
from assay.files.spool import Spool, SpoolWriter, Unsorted
from assay.judges import Ask
from assay.providers import ModelSpec, Provider, Request
from assay.providers.base import Price, before_next_call
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.masking import KEY_IN_REPLY, mask, masked
from assay.records.messages import t
from assay.records.results import Reply, Side, Unknown
from assay.records.rows import Case, Message, Prediction, Usage
from assay.records.text import estimate_tokens, normalise
from assay.runs.inputs.dataset import Dataset, episodes
from assay.runs.scoring.calls import Caller
from assay.runs.scoring.workers import Progress, for_each, run_async
from assay.targets.base import Target, Turn, failure

_decode = msgspec.json.Decoder(list[Prediction]).decode


def input_digest(case: Case) -> str:
    """Return a short digest of a case's question, by which a saved answer shows what it answers."""
    return hashlib.blake2b(normalise(case.input).encode(), digest_size=8).hexdigest()


class Generation(Provider):
    """One side's target, as a provider whose reply is the predictions of one case or conversation."""

    default_input_tokens = sys.maxsize

    def __init__(self, target: Target, dataset: Dataset, price: Price | None, needs_contexts: bool) -> None:
        """Build every request once, so that a mistake is found before the first call."""
        super().__init__(ModelSpec(price=price), Path())
        self._target, self._dataset, self.cacheable = target, dataset, target.reusable
        target.prepare()
        self._identity = digest(target.identity())
        self._episodes = {dataset.index.ids[turns[0]]: turns for turns in episodes(dataset.cases, dataset.table.path)}
        self._keys = {first: digest(list(self._rehearse(turns))) for first, turns in self._episodes.items()}
        if target.uses is not None:
            self._check_use({*target.uses}, needs_contexts)

    def _cases(self, positions: Sequence[int]) -> list[Case]:
        cases = self._dataset.cases.take((position, position + 1) for position in positions)
        return [with_evidence(case, "contexts", self._dataset.evidence) for case in cases]

    def _rehearse(self, positions: Sequence[int]) -> Iterator[list[Any]]:
        cases = self._cases(positions)
        history = opening_history(cases[0])
        for case in cases:
            try:
                request = self._target.request(self._turn(case, history))
            except InputError as error:
                raise InputError(t("Case '{id}': {cause}", id=case.id, cause=error.problem)) from None
            yield [case.id, case.input, history, request]
            history = _after(history, case, "")

    def _turn(self, case: Case, history: tuple[Message, ...], session_id: str = "") -> Turn:
        return Turn(case, history, session_id)

    def _has_conversations(self) -> bool:
        return any(len(turns) > 1 for turns in self._episodes.values())

    def _asking(self, caller: Caller, scope: str) -> Ask:
        return caller.asking_within(scope, self._identity)

    def _is_final(self, broken: Prediction) -> bool:
        return broken.error == KEY_IN_REPLY or self._target.is_final(broken)

    async def close(self) -> None:
        """Release the target's connections."""
        await self._target.close()

    def depends_on(self) -> dict[str, str]:
        """Return what the target's predictions have rested on so far."""
        return self._target.depends_on()

    def _requests(self, first: str) -> list[Any]:
        return [request for *_, request in self._rehearse(self._episodes[first])]

    def estimate_use(self) -> tuple[int, int]:
        """Count the target's calls, and estimate the tokens that they send."""
        return len(self._dataset.cases), self.estimate_input_tokens()

    def estimate_input_tokens(self) -> int:
        """Estimate the tokens that the cases' own requests send."""
        return sum(request_tokens(request) for first in self._episodes for request in self._requests(first))

    def prompt_tokens(self, request: Request) -> int:
        """Estimate the tokens that the longest turn sends."""
        return max(map(request_tokens, self._requests(request.case_id)))

    def most_usage(self, request: Request) -> Usage:
        """Add up the most that each turn could use. A turn also sends the answers that came before it."""
        sent = written = 0
        for most in map(self._target.most_usage, self._requests(request.case_id)):
            sent += (most.input_tokens or 0) + written
            written += most.output_tokens or 0
        return Usage(sent, written, cache_write_tokens=sent)

    def _check_use(self, uses: set[str], needs_contexts: bool) -> None:
        cases = self._dataset.cases
        if not uses - {"session_id", "repeat"}:
            raise InputError(t("Nothing of the case is sent. Use a variable such as {name}.", name="{{input}}"))
        if uses <= {"input", "history", "session_id"} and not any(case.input for case in cases):
            raise InputError(t("No case has an 'input'. Name its column under the data set's 'columns'."))
        if needs_contexts and not uses & {"contexts", "case"}:
            raise InputError(t("To test the generator alone, send it 'contexts'."))
        if self._dataset.has_chats and not uses & {"history", "case"}:
            raise InputError(t("Some inputs are lists of messages, so send the target 'history' beside 'input'."))
        if self._has_conversations() and not uses & {"history", "session_id"}:
            raise InputError(t("The cases hold conversations, so send the target 'history' or 'session_id'."))

    def predictions(self, side: Side, caller: Caller, concurrency: int, progress: Progress) -> Spool[Prediction]:
        """Ask for every prediction that the store does not hold, and return them all in the order of the cases."""
        unfinished = None if self.cacheable else caller.unfinished
        scope = unfinished.open([side, self._identity, self._keys]) if unfinished else ""
        stage = t("Asking the candidate") if side == "candidate" else t("Asking the baseline")
        ask, arrived, done = self._asking(caller, scope), SpoolWriter(Prediction), 0

        async def job(first: str) -> None:
            nonlocal done
            reply = await ask(self, Request("", self._keys[first], case_id=first))
            if unfinished and reply.cached:
                unfinished.reused(len(self._episodes[first]))
            elif unfinished:
                unfinished.answered(scope)
            arrived.add(_decode(reply.text))
            progress(stage, done := done + len(self._episodes[first]), len(self._dataset.cases))

        async def ask_all() -> None:
            try:
                await for_each(self._episodes, job, concurrency)
            finally:
                await self.close()

        self._target.prepare()
        run_async(ask_all())
        answers = Unsorted(Prediction, enumerate(arrived.spool), self._dataset.table.path)
        return answers.arrange(self._dataset.index.ids)[0]

    async def complete(self, request: Request) -> Reply:
        """Ask one case or conversation. The reply has the last usage, as earlier ones are reported on the way."""
        cases, session_id = self._cases(self._episodes[request.case_id]), uuid.uuid4().hex
        history = opening_history(cases[0])
        predictions: list[Prediction] = []
        broken: Prediction | None = None
        usage: Usage | None = None
        for case in cases:
            if broken:
                found = failure(t("the earlier turn '{id}' failed", id=broken.id))
            else:
                if predictions:
                    await before_next_call(usage, retrying=False)
                found = without_keys(await self._target.send(self._target.request(Turn(case, history, session_id))))
                usage = found.usage
            found = structs.replace(found, id=case.id, earlier_turns=history, input_digest=input_digest(case))
            predictions.append(found)
            if found.error and not broken:
                broken = found
            history = _after(history, case, found.answer or "")
        final = broken is None or self._is_final(broken)
        return Reply(msgspec.json.encode(predictions).decode(), None if final else Unknown.PROVIDER_ERROR, usage=usage)


def _after(history: tuple[Message, ...], case: Case, answer: str) -> tuple[Message, ...]:
    return (*history, Message("user", case.input), Message("assistant", answer))


def opening_history(case: Case) -> tuple[Message, ...]:
    """Return the fixed messages that come before a case's input."""
    try:
        return cells.messages(case.extra.get("history", []))
    except ValueError as error:
        raise InputError(t("Column '{name}': {cause}", name="history", cause=error)) from None


def request_tokens(request: Any) -> int:
    """Estimate the tokens in a target's request."""
    return estimate_tokens(msgspec.json.encode(request).decode())


def without_keys(prediction: Prediction) -> Prediction:
    """Mask the keys in a prediction. If the answer itself held one, it gets an error, so that masking earns no pass."""
    clean = masked(prediction)
    if clean.error:
        return structs.replace(clean, error=mask(clean.error), raw=clean.raw and mask(clean.raw))
    if clean is not prediction and clean.answer != prediction.answer:
        return structs.replace(clean, error=KEY_IN_REPLY)
    return clean
