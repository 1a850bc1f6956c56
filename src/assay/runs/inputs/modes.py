"""Holding a run to its mode. Mixing the two would blame the generator for retrieval, or retrieval for the generator."""

from collections.abc import Iterable, Sequence

from assay.files.inputs import Inputs
from assay.records.messages import t
from assay.records.rows import Case, Passage
from assay.suite import Suite


def check_mode_of_cases(suite: Suite, cases: Iterable[Case]) -> None:
    if suite.spec.mode != "generator_only":
        return
    for name, metric in suite.metrics.items():
        if metric.policy.layer == "retrieval":
            problem = t("In generator_only mode nothing is retrieved. Measure retrieval in an end_to_end suite.")
            raise suite.document.error(problem, ("metrics", name))
    if bare := next((case for case in cases if not case.contexts), None):
        problem = t("In generator_only mode every case needs its fixed 'contexts', and '{id}' has none.", id=bare.id)
        raise suite.document.error(problem, ("mode",))


def check_mode_of_predictions(suite: Suite, inputs: Inputs) -> None:
    mode = suite.spec.mode
    for batch in inputs.batches() if mode else ():
        for side, predictions in (("candidate", batch.candidate), ("baseline", batch.baseline or ())):
            for case, prediction in zip(batch.cases, predictions, strict=False):
                seen = prediction.retrieved
                if prediction.error or prediction.missing:
                    continue
                if mode == "end_to_end" and seen is None:
                    problem = t(
                        "In end_to_end mode each prediction needs 'retrieved', and '{id}' has none. "
                        "Give an empty list where nothing was retrieved.",
                        id=case.id,
                    )
                    raise suite.document.error(problem, (side,))
                if mode == "generator_only" and seen is not None and not _same(seen, case.contexts):
                    problem = t(
                        "In generator_only mode both sides see the case's 'contexts', but '{id}' saw other passages. "
                        "Fix its context, or use end_to_end.",
                        id=case.id,
                    )
                    raise suite.document.error(problem, (side,))


def _same(seen: Sequence[Passage], fixed: Sequence[Passage]) -> bool:
    """In the same order, by text where both have one and otherwise by id."""
    return len(seen) == len(fixed) and all(
        one.text.split() == other.text.split() if one.text and other.text else one.id == other.id
        for one, other in zip(seen, fixed, strict=True)
    )
