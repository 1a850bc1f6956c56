"""The judge with the built-in `refusal` rubric: the rule decides what it can, and the model is asked about the rest.

Both count as one judge, so a certificate measures the errors of both together, on the answers that they really meet.
"""

from typing import Any

from msgspec import structs

from assay.checks.rules.refusal import REVISION, refusal
from assay.judges.base import Ask, Judge
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.results import PASSED, Result, Side
from assay.records.rows import Case, Prediction

_EXPECTED = {True: "should_refuse: true", False: "should_refuse: false"}


class RefusalJudge(Judge):
    """Asks another judge only about the answers that the `refusal` check leaves unknown."""

    def __init__(self, judge: Judge) -> None:
        if judge.spec.kind != "pointwise":
            raise InputError(t("The 'refusal' rubric needs a pointwise judge."))
        super().__init__(judge.spec, judge.rubric, judge.providers)
        self._judge, self._rule = judge, refusal()

    def identity(self) -> dict[str, Any]:
        """Return the model's identity with the rule's revision, since either can change a verdict."""
        return self._judge.identity() | {"rule": REVISION}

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
