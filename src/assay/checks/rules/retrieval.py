"""A prediction's ranked `retrieved` ids against the case's `relevant` ones, by trec_eval's conventions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import log2
from typing import Annotated, Literal

from msgspec import Meta

from assay.checks.registry import Check, Returned, no_value, unknown
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.results import Result, Unknown
from assay.records.rows import Case, Passage, Prediction
from assay.records.text.figures import listed, listing

Cutoff = Annotated[int, Meta(ge=1)]
Grade = Annotated[float, Meta(gt=0)]
Unit = Literal["id", "document"]
Ranks = Mapping[str, int]
"""The first rank, from 1, of each relevant id that was retrieved."""


_FEWEST_CASES_TO_DOUBT_IDS = 3


def _ranked(passages: Sequence[Passage], by: Unit) -> Sequence[Passage]:
    """Return the passages, or each one's document once: its `source`, or else its id up to a `#`."""
    if by == "id":
        return passages
    return [Passage(name) for name in dict.fromkeys(one.source or one.id.partition("#")[0] for one in passages)]


def ids_never_meet(
    cases: Iterable[Case], sides: Iterable[Iterable[Prediction]], evidence: Mapping[str, Passage], by: Unit
) -> str | None:
    """Say so if nothing that was retrieved, for any case, is relevant to any case."""
    grades = [case.relevant for case in cases if case.relevant]
    relevant, seen = {name for named in grades for name in named}, dict[str, None]()
    # Where the evidence file has both kinds of id, retrieval has really missed.
    known = relevant | evidence.keys() if by == "id" and relevant & evidence.keys() else relevant
    for prediction in (one for side in sides for one in side if one.retrieved):
        cited = [evidence.get(one.id, one) if not one.source else one for one in prediction.retrieved or ()]
        for passage in _ranked(cited, by):
            if (passage.id or passage.text) in known:
                return None
            seen |= {passage.id: None} if passage.id and len(seen) < 3 else {}
    if not seen or len(grades) < _FEWEST_CASES_TO_DOUBT_IDS:
        return None
    return t(
        "No retrieved id is relevant to any case: they look like {retrieved}, and the cases name {relevant}. "
        "If these are chunks of those documents, add 'by: document' and give each passage its 'source'.",
        retrieved=listing([*seen]),
        relevant=listing(sorted(relevant)[:3]),
    )


def _ranking(
    measure: Callable[[Ranks, Mapping[str, float]], float], k: int | None, min_grade: float | None, by: Unit
) -> Check:
    def wanted(case: Case) -> dict[str, float]:
        grades = (case.relevant or {}).items()
        return {name: grade for name, grade in grades if grade > 0 and grade >= (min_grade or 0)}

    def scorer(case: Case, prediction: Prediction) -> Returned:
        if prediction.retrieved is None:
            return no_value("retrieved")
        grades = wanted(case)
        ranks: dict[str, int] = {}
        for rank, passage in enumerate(_ranked(prediction.retrieved, by)[:k], 1):
            # An id with a space in it is read as text.
            name = passage.id or passage.text
            if name in grades:
                ranks.setdefault(name, rank)
            elif not passage.id and not any(" " in other for other in grades):
                return unknown(Unknown.MISSING_VALUE, phrase("the passage at rank {rank} has no id", rank=rank))
        missed = [name for name in grades if name not in ranks]
        result = Result(measure(ranks, grades))
        return result.because(phrase("not retrieved: {ids}", ids=listed(missed))) if missed else result

    return Check(scorer, applies=lambda case: bool(wanted(case)), needs_answer=False, layer="retrieval")


def recall(*, k: Cutoff | None = None, min_grade: Grade | None = None, by: Unit = "id") -> Check:
    """The share of the relevant passages that are among the first `k`."""
    return _ranking(lambda ranks, grades: len(ranks) / len(grades), k, min_grade, by)


def precision(*, k: Cutoff, min_grade: Grade | None = None, by: Unit = "id") -> Check:
    """The share of the first `k` places that hold a relevant passage. An empty place holds none."""
    return _ranking(lambda ranks, grades: len(ranks) / k, k, min_grade, by)


def hit_rate(*, k: Cutoff | None = None, min_grade: Grade | None = None, by: Unit = "id") -> Check:
    """Whether any relevant passage is among the first `k`."""
    return _ranking(lambda ranks, grades: float(bool(ranks)), k, min_grade, by)


def mrr(*, k: Cutoff | None = None, min_grade: Grade | None = None, by: Unit = "id") -> Check:
    """One over the rank of the first relevant passage, or 0 if there is none among the first `k`."""
    return _ranking(lambda ranks, grades: 1 / min(ranks.values()) if ranks else 0.0, k, min_grade, by)


def average_precision(*, k: Cutoff | None = None, min_grade: Grade | None = None, by: Unit = "id") -> Check:
    """The mean, over all relevant passages, of the precision at each one's rank. Its mean over cases is MAP."""

    def measure(ranks: Ranks, grades: Mapping[str, float]) -> float:
        return sum(found / rank for found, rank in enumerate(ranks.values(), 1)) / len(grades)

    return _ranking(measure, k, min_grade, by)


def ndcg(*, k: Cutoff | None = None, gain: Literal["linear", "exponential"] = "linear", by: Unit = "id") -> Check:
    """Discounted gain of the first `k`, over that of the best order. The gain is the grade, or 2^grade - 1."""

    def discounted(places: Iterable[tuple[int, float]]) -> float:
        return sum((grade if gain == "linear" else 2**grade - 1) / log2(rank + 1) for rank, grade in places)

    def measure(ranks: Ranks, grades: Mapping[str, float]) -> float:
        best = discounted(enumerate(sorted(grades.values(), reverse=True)[:k], 1))
        return min(discounted((rank, grades[name]) for name, rank in ranks.items()) / best, 1.0)

    return _ranking(measure, k, None, by)


CHECKS = (recall, precision, hit_rate, mrr, average_precision, ndcg)
