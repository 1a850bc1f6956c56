"""Pinning each failure on retrieval, tools or generation. This explains a verdict and never changes one."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

import numpy as np

from assay.files.inputs import Inputs, Row
from assay.records.layers import Cause, Layer
from assay.records.policy import Policy
from assay.records.report import Failures
from assay.records.results import Column
from assay.records.rows import Case, Prediction
from assay.runs.outcomes import Outcomes


def attribute(
    policy: Policy, inputs: Inputs, columns: Mapping[str, Column], outcomes: Mapping[str, Outcomes]
) -> dict[Cause, Failures]:
    """A failure is one metric on one of the candidate's cases, so a case can appear under several causes."""
    failing = np.logical_or.reduce([found.failed for found in outcomes.values()])
    cases: dict[Cause, dict[str, bool]] = defaultdict(dict)
    counts: dict[Cause, Counter[str]] = defaultdict(Counter)
    for row in inputs.rows(np.flatnonzero(failing).tolist()):
        for name, found in outcomes.items():
            result = columns[name].candidate[row.position]
            # A failure inherited through `after` is already counted under the metric that caused it.
            if not found.failed[row.position] or result is None or result.source == "after":
                continue
            regressed = bool(found.regressed[row.position])
            cause = _Failure(row, regressed, policy, outcomes).cause(result.layer or policy.metrics[name].layer)
            cases[cause][row.case.id] = regressed or cases[cause].get(row.case.id, False)
            counts[cause][name] += 1
    return {
        cause: Failures(
            cases=list(cases[cause]),
            regressed=[case for case, regressed in cases[cause].items() if regressed],
            metrics={name: counts[cause][name] for name in outcomes if counts[cause][name]},
        )
        for cause in get_args(Cause)
        if cause in cases
    }


@dataclass(frozen=True)
class _Failure:
    """If it is a regression, whatever the baseline also got wrong upstream cannot be its cause."""

    row: Row
    regressed: bool
    policy: Policy
    outcomes: Mapping[str, Outcomes]

    def cause(self, layer: Layer) -> Cause:
        if layer == "retrieval" or layer == "tools" or layer == "generation":
            return layer
        if retrieval := self._retrieval_at_fault():
            return "retrieval"
        if tools := self._metrics_at_fault("tools", "tool_calls"):
            return "tools"
        unsupported = any(
            found.failed[self.row.position]
            for name, found in self.outcomes.items()
            if self.policy.metrics[name].aspect == "supported"
        )
        return "generation" if unsupported or (retrieval is False and tools is False) else "undetermined"

    def _retrieval_at_fault(self) -> bool | None:
        if self.policy.mode == "generator_only":
            return False
        missed = _missed(self.row.case, self.row.candidate)
        if missed is None:
            return self._metrics_at_fault("retrieval", "retrieved")
        if self.regressed and self.row.baseline:
            missed -= _missed(self.row.case, self.row.baseline) or set()
        return bool(missed)

    def _metrics_at_fault(self, layer: Layer, field: str) -> bool | None:
        """None if the layer did something that no metric has checked."""
        at, did = self.row.position, getattr(self.row.candidate, field)
        own = [
            found
            for name, found in self.outcomes.items()
            if self.policy.metrics[name].layer == layer and found.attempted[at]
        ]
        if any(found.failed[at] and not (self.regressed and found.failed_before[at]) for found in own):
            return True
        if self.regressed and did is not None and did == getattr(self.row.baseline, field, None):
            return False
        if own:
            return None if any(np.isnan(found.candidate[at]) for found in own) else False
        return False if did is None else None


def _missed(case: Case, prediction: Prediction) -> set[str] | None:
    """The passages of the case's highest grade that were not retrieved; None if that cannot be told."""
    grades = case.relevant or {}
    top = max(grades.values(), default=0)
    if top <= 0 or prediction.retrieved is None:
        return None
    seen = {passage.id or passage.text for passage in prediction.retrieved}
    missed = {name for name, grade in grades.items() if grade == top} - seen
    return None if missed and not all(passage.id for passage in prediction.retrieved) else missed
