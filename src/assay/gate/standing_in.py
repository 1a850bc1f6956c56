"""How people's labels take the place of a judge that nothing vouches for."""

from dataclasses import replace

import numpy as np

from assay.gate.scores import Scores
from assay.gate.stats.bounds import Mask
from assay.records.policy import MetricPolicy, Policy, Qualification
from assay.records.results import Side

LABELS_TO_CERTIFY = 400
"""About what a certificate takes: two people each label up to 200 answers, to find enough failures among them."""


def only_people_can_decide(metric: MetricPolicy, judge: Qualification) -> bool:
    """Say whether neither a certificate nor an audit can make the judge's votes count for this metric."""
    if metric.judge is None:
        return False
    # A checklist takes votes as they stand, which a judge that may only flag, or needs an audit, has not earned.
    if metric.basis == "observed":
        return judge.standing == "unverified" or judge.flags_only
    return judge.standing == "unverified" and not judge.needs_audit


def needs_baseline(metric: MetricPolicy, policy: Policy) -> bool:
    """Say whether the baseline's results have a part in the metric's verdict."""
    return metric.compares or policy.explain_regressions or policy.edition < 3


def unread_votes(scores: Scores, with_baseline: bool) -> dict[Side, Mask]:
    """Mark each side's votes that no person has read. An answer that both sides gave is marked once."""
    unread: dict[Side, Mask] = {"candidate": scores.candidate.unchecked}
    if with_baseline and scores.baseline is not None:
        theirs = scores.baseline.unchecked
        unread["baseline"] = theirs if scores.identical is None else theirs & ~scores.identical
    return unread


def without_unread_baseline(scores: Scores, metric: MetricPolicy, policy: Policy, judge: Qualification) -> Scores:
    """Leave the baseline out where people have read only the candidate's answers in the judge's place.

    The change would otherwise set people's labels against votes that nothing vouches for.
    """
    if scores.baseline is None or needs_baseline(metric, policy) or not only_people_can_decide(metric, judge):
        return scores
    unread = unread_votes(scores, with_baseline=True)
    people_decided = not unread["candidate"].any() and not np.isnan(scores.candidate.human).all()
    return replace(scores, baseline=None, identical=None) if people_decided and unread["baseline"].any() else scores
