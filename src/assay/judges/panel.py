"""Several models on one rubric. A verdict needs more than half of all members, so a silent member sways nothing."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import structs

from assay.judges.base import Ask, Judge
from assay.records.results import Result, Side, Unknown
from assay.records.rows import Case, Prediction


class Panel(Judge):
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
