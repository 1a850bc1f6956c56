"""Judging in planned looks, and stopping at the first that settles the verdict."""

from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

import numpy as np

from assay.gate.index import CaseIndex
from assay.gate.stats.bounds import Mask
from assay.gate.stats.looks import LOOKS, Look
from assay.gate.verdict import Decision
from assay.records.policy import Policy
from assay.records.results import NOT_JUDGED, Column
from assay.runs.record import RunRecord
from assay.runs.scoring.score import needs_every_judgment
from assay.suite import Suite

MIN_GROUPS = 500
"""Below this, early looks seldom settle anything, and would only cost power."""


def stops_early(suite: Suite, index: CaseIndex) -> bool:
    """Say whether a run may judge only some cases. A policy that wants every regression explained must see them all."""
    if suite.tier.judge_all or suite.spec.explain_regressions or needs_every_judgment(suite):
        return False
    if len(index.group_names) < MIN_GROUPS:
        return False
    return any(metric.may_stop_early and metric.gates for metric in suite.policy.metrics.values())


def judged_by(look: Look, policy: Policy, index: CaseIndex) -> Mask:
    """Choose a look's cases. Critical cases, and slices with thresholds of their own, are in every look."""
    chosen = index.within(look) | index.critical
    for (column, name), positions in index.slices.items():
        if any(metric.may_stop_early and name in metric.slices.get(column, {}) for metric in policy.metrics.values()):
            chosen[positions] = True
    return chosen


def judged_in_run(look: Look, policy: Policy, index: CaseIndex, columns: Mapping[str, Column]) -> Mask:
    """Find the cases that a run which stopped at this look must have judged: the look's, and the slices it finished."""
    chosen, waiting = judged_by(look, policy, index), np.zeros(len(index.ids), np.bool_)
    for column in columns.values():
        waiting |= [result is NOT_JUDGED for result in column.candidate]
    for positions in index.slices.values():
        if not waiting[positions].any():
            chosen[positions] = True
    return chosen


def _open_slices(decision: Decision, policy: Policy, index: CaseIndex) -> Mask:
    """Find the cases of the slices that keep a metric open whose overall thresholds are met."""
    cases = np.zeros(len(index.ids), np.bool_)
    for name, report in decision.metrics.items():
        if policy.metrics[name].may_stop_early and all(result.verdict == "PASS" for result in report.thresholds):
            for part in report.slices:
                cases[index.slices[part.column, part.name]] |= part.verdict == "REVIEW"
    return cases


def looks_until_settled(record: RunRecord, weigh_results: Callable[[], None]) -> Iterator[Mask | None]:
    """Yield the cases to judge, look by look, until the verdict is settled. The record is told each look's number."""
    policy, index = record.policy, record.index
    judged = np.zeros(len(index.ids), np.bool_)
    for number, (look, following) in enumerate(pairwise(LOOKS), 1):
        record.look = number
        judged |= judged_by(look, policy, index)
        yield judged
        weigh_results()
        decision = record.decide()
        # A small slice can never prove itself on a sample, and finishing it costs less than the next look does.
        rest = _open_slices(decision, policy, index) & ~judged
        if decision.verdict != "BLOCK" and 0 < rest.sum() <= (index.within(following) & ~judged).sum():
            judged |= rest
            yield judged
            weigh_results()
            decision = record.decide()
        if decision.settles(policy):
            return
    record.look = len(LOOKS)
    yield None
