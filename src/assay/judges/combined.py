"""Judges that are made of others: a panel of models, and a model behind the `refusal` rule."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from assay.judges.base import Ask, Judge
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import PASSED, Result, Side, Unknown
from assay.records.rows import Case, Prediction


class Panel(Judge):
    """Lets several models vote. A verdict needs more than half of all members, so a silent member sways nothing."""

    def __init__(self, members: Sequence[Judge]) -> None:
        super().__init__(members[0].spec, members[0].rubric, [p for member in members for p in member.providers])
        self.members, self.calls_per_answer = members, members[0].calls_per_answer

    def identity(self) -> dict[str, Any]:
        return self.members[0].identity() | {"panel": [member.identity()["model"] for member in self.members[1:]]}

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        return self.members[0].sees_same(case, one, other)

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        return _majority(await asyncio.gather(*(member.score(case, prediction, side, ask) for member in self.members)))

    async def compare(self, case: Case, candidate: Prediction, baseline: Prediction, ask: Ask) -> Result:
        votes = (member.compare(case, candidate, baseline, ask) for member in self.members)
        return _majority(await asyncio.gather(*votes))


def _majority(results: Sequence[Result]) -> Result:
    outcomes = [result.unknown or result.score for result in results]
    outcome, count = Counter(outcomes).most_common(1)[0]
    speaker = results[outcomes.index(outcome)]
    if 2 * count <= len(results):
        speaker = Result(unknown=Unknown.PANEL_SPLIT, source="judge")
    replies = tuple(reply for result in results for reply in result.replies)
    return structs.replace(speaker, replies=replies, votes=tuple(result.score for result in results))


_EXPECTED = {True: "should_refuse: true", False: "should_refuse: false"}


class RefusalJudge(Judge):
    """Asks another judge only about the answers that the `refusal` check leaves unknown.

    Both count as one judge, so a certificate measures their errors together, on the answers that they really meet.
    """

    def __init__(self, judge: Judge) -> None:
        # The rule compiles many patterns, which other judges should not wait for.
        from assay.checks.rules.refusal import REVISION, refusal

        if judge.spec.kind != "pointwise":
            raise InputError(t("The 'refusal' rubric needs a pointwise judge."))
        super().__init__(judge.spec, judge.rubric, judge.providers)
        self._judge, self._rule, self._revision = judge, refusal(), REVISION

    def identity(self) -> dict[str, Any]:
        """Return the model's identity with the rule's revision, since either can change a verdict."""
        return self._judge.identity() | {"rule": self._revision}

    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        """Tell whether both answers would be shown alike."""
        return self._judge.sees_same(_with_expectation(case), one, other)

    async def score(self, case: Case, prediction: Prediction, side: Side, ask: Ask) -> Result:
        """Score one answer, with a call to the model only if the rule is in doubt."""
        ruled = self._rule(case, prediction)
        result = ruled if isinstance(ruled, Result) else PASSED
        if result.unknown:
            return await self._judge.score(_with_expectation(case), prediction, side, ask)
        return structs.replace(result, source="judge", label="pass" if result.score else "fail")


def _with_expectation(case: Case) -> Case:
    return structs.replace(case, ground_truth=_EXPECTED[case.should_refuse])
