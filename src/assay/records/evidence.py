"""Which passages an answer rests on, and the names by which it may cite them."""

from collections.abc import Sequence

from assay.records.rows import Case, Passage, Prediction


def seen_evidence(case: Case, prediction: Prediction) -> Sequence[Passage]:
    """What the system really saw: its own retrieval if it reports one, and otherwise the case's contexts."""
    return case.contexts if prediction.retrieved is None else prediction.retrieved


def citable_names(passages: Sequence[Passage]) -> set[str]:
    """Each passage's id and source, and its rank from 1 unless the ids are themselves numbers."""
    names = {name for passage in passages for name in (passage.id, passage.source) if name}
    numbered = any(passage.id.isdecimal() for passage in passages)
    return names if numbered else names | {str(rank) for rank in range(1, len(passages) + 1)}
