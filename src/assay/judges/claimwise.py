"""What judges that check an answer claim by claim have in common."""

from collections.abc import Sequence

from assay.judges.base import Judge
from assay.records.phrases import phrase
from assay.records.results import Citation, Claim, Reply, Result, Unknown
from assay.records.rows import Case, Prediction, seen_evidence

MAX_CLAIMS = 200


class ClaimwiseJudge(Judge):
    def sees_same(self, case: Case, one: Prediction, other: Prediction) -> bool:
        return (
            one.answer == other.answer
            and one.earlier_turns == other.earlier_turns
            and seen_evidence(case, one) == seen_evidence(case, other)
        )


def no_verdict(cause: Unknown, replies: Sequence[Reply] = (), claims: Sequence[str] = ()) -> Result:
    """Claims that were found but not checked stay in the count."""
    unchecked = tuple(Claim(text, "unknown") for text in claims)
    detail = (replies[-1].error or "") if replies else ""
    return Result(None, cause, "judge", detail, replies=tuple(replies), claims=unchecked)


def verdict(passed: bool | None, raw: float | None, claims: Sequence[Claim], replies: Sequence[Reply]) -> Result:
    """The result cites the worst claim. `passed` is None where the claims left undecided would settle it."""
    order = ("contradicted", "unsupported", "unknown", "supported")
    worst = min(claims, key=lambda claim: (order.index(claim.verdict), claim.probability or 0))
    supported = sum(claim.verdict == "supported" for claim in claims)
    misquoted = any(claim.verdict == "unknown" and (claim.evidence_id or claim.quote) for claim in claims)
    doubt = Unknown.INVALID_CITATION if misquoted else Unknown.ABSTAINED
    return Result(
        score=None if passed is None else float(passed),
        unknown=doubt if passed is None else None,
        source="judge",
        label=None if passed is None else "pass" if passed else "fail",
        raw=raw,
        citation=None if worst.verdict == "supported" else Citation("", worst.text, worst.evidence_id, worst.quote),
        replies=tuple(replies),
        claims=tuple(claims),
    ).because(phrase("{supported} of {count} claims supported", supported=supported, count=len(claims)))
