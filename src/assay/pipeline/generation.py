"""Asking a live target, through the store. A conversation is asked, saved and reused whole, since a service may keep
its state between turns.
"""

import hashlib
import sys
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from assay.errors import InputError
from assay.files import cells
from assay.files.inputs import with_evidence
from assay.files.spool import Spool, Unsorted, encode_line
from assay.manifest import digest
from assay.messages import t
from assay.pipeline.calls import Caller
from assay.pipeline.dataset import Dataset
from assay.pipeline.repeats import episodes
from assay.pipeline.workers import Progress, for_each, run_async
from assay.providers import ModelSpec, Provider, Request
from assay.providers.base import Price
from assay.records.results import Reply, Unknown
from assay.records.rows import Case, Message, Prediction, Usage
from assay.targets.base import Target, Turn, failure
from assay.text import estimate_tokens, normalise

_decode = msgspec.json.Decoder(list[Prediction]).decode


def input_digest(case: Case) -> str:
    return hashlib.blake2b(normalise(case.input).encode(), digest_size=8).hexdigest()


class Generation(Provider):
    """One side's target, as a provider whose reply is the predictions of one case or conversation."""

    default_input_tokens = sys.maxsize

    def __init__(self, target: Target, dataset: Dataset, price: Price | None, needs_contexts: bool) -> None:
        """Every request is built here once, so that a mistake is found before the first call."""
        super().__init__(ModelSpec(price=price), Path())
        self._target, self._dataset, self.cacheable = target, dataset, target.reusable
        target.prepare()
        self._identity = digest(target.identity())
        self._episodes = {dataset.index.ids[turns[0]]: turns for turns in episodes(dataset.cases, dataset.table.path)}
        self.input_tokens = 0
        self._keys = {first: digest(list(self._rehearse(turns))) for first, turns in self._episodes.items()}
        if target.uses is not None:
            self._check_use({*target.uses}, needs_contexts)

    def _cases(self, positions: Sequence[int]) -> list[Case]:
        cases = self._dataset.cases.take((position, position + 1) for position in positions)
        return [with_evidence(case, "contexts", self._dataset.evidence) for case in cases]

    def _rehearse(self, positions: Sequence[int]) -> Iterator[object]:
        cases = self._cases(positions)
        try:
            history = cells.messages(cases[0].extra.get("history", []))
        except ValueError as error:
            raise InputError(t("Column '{name}': {cause}", name="history", cause=error)) from None
        for case in cases:
            try:
                request = self._target.request(Turn(case, history))
            except InputError as error:
                raise InputError(t("Case '{id}': {cause}", id=case.id, cause=error.problem)) from None
            self.input_tokens += estimate_tokens(msgspec.json.encode(request).decode())
            yield [case.id, case.input, history, request]
            history = _after(history, case, "")

    def _check_use(self, uses: set[str], needs_contexts: bool) -> None:
        cases = self._dataset.cases
        if not uses - {"session_id", "repeat"}:
            raise InputError(t("Nothing of the case is sent. Use a variable such as {name}.", name="{{input}}"))
        if uses <= {"input", "history", "session_id"} and not any(case.input for case in cases):
            raise InputError(t("No case has an 'input'. Name its column under the data set's 'columns'."))
        if needs_contexts and not uses & {"contexts", "case"}:
            raise InputError(t("To test the generator alone, send it 'contexts'."))
        talks = any(len(turns) > 1 for turns in self._episodes.values())
        if talks and not uses & {"history", "session_id"}:
            raise InputError(t("The cases hold conversations, so send the target 'history' or 'session_id'."))

    def write(self, path: Path, caller: Caller, concurrency: int, stage: str, progress: Progress) -> Spool[Prediction]:
        ask, arrived, done = caller.asking_as(self._identity), path.with_suffix(".arrived"), 0

        async def job(first: str) -> None:
            nonlocal done
            reply = await ask(self, Request("", self._keys[first], case_id=first))
            file.writelines(map(encode_line, _decode(reply.text)))
            progress(stage, done := done + len(self._episodes[first]), len(self._dataset.cases))

        async def ask_all() -> None:
            try:
                await for_each(self._episodes, job, concurrency)
            finally:
                await self._target.close()

        self._target.prepare()
        with arrived.open("wb") as file:
            run_async(ask_all())
        unsorted = Unsorted(path, Prediction, enumerate(Spool.open(arrived, Prediction)), arrived)
        arrived.unlink()
        return unsorted.arrange(list(self._dataset.index.ids))

    async def complete(self, request: Request) -> Reply:
        cases, session_id = self._cases(self._episodes[request.case_id]), uuid.uuid4().hex
        history = cells.messages(cases[0].extra.get("history", []))
        predictions: list[Prediction] = []
        for case in cases:
            if broken := next((earlier for earlier in predictions if earlier.error), None):
                found = failure(t("the earlier turn '{id}' failed", id=broken.id))
            else:
                found = await self._target.send(self._target.request(Turn(case, history, session_id)))
            predictions.append(
                structs.replace(found, id=case.id, earlier_turns=history, input_digest=input_digest(case))
            )
            history = _after(history, case, found.answer or "")
        broken = next((one for one in predictions if one.error), None)
        problem = Unknown.PROVIDER_ERROR if broken and not self._target.is_final(broken) else None
        return Reply(msgspec.json.encode(predictions).decode(), problem, usage=_total_usage(predictions))


def _after(history: tuple[Message, ...], case: Case, answer: str) -> tuple[Message, ...]:
    return (*history, Message("user", case.input), Message("assistant", answer))


def _total_usage(predictions: Sequence[Prediction]) -> Usage | None:
    used = [prediction.usage or Usage() for prediction in predictions]
    if any(usage.input_tokens is None or usage.output_tokens is None for usage in used):
        return None
    return Usage(*(sum(count or 0 for count in counts) for counts in zip(*map(structs.astuple, used), strict=True)))
