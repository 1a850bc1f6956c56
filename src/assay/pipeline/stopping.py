"""Judging in planned looks, and stopping at the first that settles the verdict."""

from collections.abc import Callable

from assay.gate.index import CaseIndex
from assay.gate.verdict import Decision
from assay.pipeline.calls import Caller
from assay.pipeline.derived import needs_every_judgment
from assay.pipeline.scoring import Scoring
from assay.records.policy import Policy
from assay.stats.bounds import Mask
from assay.stats.looks import LOOKS, Look
from assay.suite import Suite

MIN_GROUPS = 500
"""Below this, early looks seldom settle anything, and would only cost power."""


def stops_early(suite: Suite, index: CaseIndex) -> bool:
    if suite.tier.judge_all or needs_every_judgment(suite) or len(index.group_names) < MIN_GROUPS:
        return False
    return any(metric.may_stop_early and metric.gates for metric in suite.policy.metrics.values())


def judged_by(look: Look, policy: Policy, index: CaseIndex) -> Mask:
    """Critical cases, and slices with thresholds of their own, are judged in full from the first look."""
    chosen = index.within(look) | index.critical
    for (column, name), positions in index.slices.items():
        if any(metric.may_stop_early and name in metric.slices.get(column, {}) for metric in policy.metrics.values()):
            chosen[positions] = True
    return chosen


async def judge_until_settled(
    scoring: Scoring,
    caller: Caller,
    concurrency: int,
    policy: Policy,
    index: CaseIndex,
    decide_at: Callable[[int], Decision],
) -> int:
    """Returns the number of the last look."""
    for number, look in enumerate(LOOKS, 1):
        await scoring.judge(caller, concurrency, judged_by(look, policy, index))
        if look is LOOKS[-1] or decide_at(number).settles(policy):
            break
    return number
