"""One metric's estimates, slices and verdict."""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import Any

import numpy as np
from msgspec import structs

from assay.gate.estimators import MIN_AUDIT, Estimator, choose_estimator
from assay.gate.index import CaseIndex
from assay.gate.scores import Range, Scores, Series, failing
from assay.gate.standing_in import needs_baseline, only_people_can_decide, unread_votes
from assay.gate.stats.audit import audit_places, stages_for
from assay.gate.stats.bounds import ALPHA, Bound, Bounds, Floats, Grouping, Ints, Mask, padded_bounds
from assay.gate.stats.looks import EVERYTHING, LOOKS, Look, shuffled_shares
from assay.gate.stats.signs import FEWEST_MOVES
from assay.gate.thresholds import Demand, Levels, Measured, decide_threshold
from assay.records.policy import MetricPolicy, Policy, Qualification, Thresholds
from assay.records.report import Change, MetricReport, SecondChance, SliceReport, ThresholdResult, Verdict

_MOST_BASELINE_ERRORS = 0.25
"""A baseline that fails on more than this share of the cases is taken to be broken."""


def worst_verdict(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Return the worst of some verdicts, or PASS if there are none."""
    found = set(verdicts)
    return "BLOCK" if "BLOCK" in found else "REVIEW" if "REVIEW" in found else "PASS"


def second_chance(metric: MetricPolicy, judge: Qualification, edition: int) -> SecondChance | None:
    """Say how people's labels can decide a metric. This depends on no label, so nobody can pick the luckier way."""
    if edition < 2 or metric.judge is None or metric.basis == "observed":
        return None
    return "confirm" if judge.error else "audit" if judge.needs_audit else None


def _slice_thresholds(metric: MetricPolicy, column: str, name: str) -> Thresholds:
    own = metric.slices.get(column, {}).get(name, {})
    # On a checklist, one miss in a slice of three would fall under any floor meant for the whole.
    return own if metric.basis == "observed" else metric.thresholds | own


def count_thresholds(policy: Policy, index: CaseIndex, scores_of: Callable[[str], Scores]) -> int:
    """Count the thresholds that could block. Slices count whether or not a look has reached them.

    A rule's `max_drop` cannot block where hardly any result changed, so it takes no share of the error (Tarone 1990).
    This looks only at which results changed, and never at the direction.
    """
    count = 0
    for name, metric in policy.metrics.items():
        if metric.basis == "observed":
            continue
        moved = np.ones(len(index.ids), np.bool_)
        by_rule = policy.edition >= 2 and metric.compares and not (metric.judge or metric.pairwise)
        if by_rule:
            scores = scores_of(name)
            moved[:] = False
            moved[scores.positions] = scores.candidate.final != scores.baseline.final if scores.baseline else True
        parts = ((_slice_thresholds(metric, *key), moved[at]) for key, at in index.slices.items())
        for thresholds, changed in ((metric.thresholds, moved), *parts):
            count += len(thresholds) - int(by_rule and "max_drop" in thresholds and changed.sum() < FEWEST_MOVES)
    return count


class MetricGate:
    """One metric's scores, ready to be estimated and decided."""

    def __init__(
        self, name: str, policy: Policy, scores: Scores, index: CaseIndex, judge: Qualification, look: Look
    ) -> None:
        self._policy, self._scores, self._index, self._judge = policy, scores, index, judge
        self._metric: MetricPolicy = policy.metrics[name]
        self._look = look if self._metric.may_stop_early else EVERYTHING
        worst, best = self._metric.range
        self._second_chance = second_chance(self._metric, judge, policy.edition)
        places, stages = self._plan_audit()
        self._plain = Estimator(judge.error, judge.flags_only, self._metric.lower_is_better, stages, policy.edition)
        self._level = Series.of(scores.candidate, (worst, best), places)
        self._baseline = None if scores.baseline is None else Series.of(scores.baseline, (worst, best), places)
        self._change = None if self._baseline is None else self._level.minus(self._baseline, scores.identical)
        self._change_range = (worst - best, best - worst)
        # Critical cases are judged out of turn, so only the shuffled prefix is a random sample.
        everything = self._look.share == 1
        self._sample = (
            np.arange(len(scores.positions))
            if everything
            else np.flatnonzero(index.within(self._look)[scores.positions])
        )
        self._whole_slices = self._slices_judged_in_full()
        self._slices = self._rows_by_slice()

    @property
    def series(self) -> tuple[Series, Series | None]:
        """The candidate's rows, and their change from the baseline."""
        return self._level, self._change

    @property
    def audit_size(self) -> int:
        """The size of the last stage of the audit, or 0 if there is no audit in stages."""
        return max(self._plain.stages, default=0)

    def _plan_audit(self) -> tuple[Floats | None, tuple[int, ...]]:
        """Order the judged cases for an audit in stages, unless a sample that was drawn in one piece is labelled."""
        ours, sides = self._scores.candidate, [side for side in (self._scores.candidate, self._scores.baseline) if side]
        if self._second_chance != "audit" or (ours.judged & (ours.audit_probability > 0)).sum() >= MIN_AUDIT:
            return None, ()
        rows = np.flatnonzero(np.any([side.judged for side in sides], axis=0))
        if not len(rows):
            return None, ()
        votes = np.column_stack([np.where(side.judged, np.rint(2 * side.score), 9)[rows] for side in sides])
        strata = np.unique(votes @ 32.0 ** np.arange(len(sides)), return_inverse=True)[1]
        places = np.zeros(len(ours.score))
        places[rows] = audit_places(strata, shuffled_shares(self._index.ids_at(self._scores.positions[rows])))
        return places, stages_for(len(rows))

    def _slices_judged_in_full(self) -> set[tuple[str, str]]:
        if self._policy.edition < 2:
            return {key for key in self._index.slices if self._own(*key)}
        waiting = np.zeros(len(self._index.ids), np.bool_)
        waiting[self._scores.not_judged] = True
        return {key for key, at in self._index.slices.items() if not waiting[at].any()}

    def _rows_by_slice(self) -> dict[tuple[str, str], Ints]:
        """All rows of a slice count if it was judged in full, and otherwise those in the random sample."""
        if not self._index.slices:
            return {}
        attempted, sampled = np.full((2, len(self._index.ids)), -1, np.intp)
        attempted[self._scores.positions] = np.arange(len(self._scores.positions))
        sampled[self._scores.positions[self._sample]] = self._sample
        found = (
            (key, (attempted if key in self._whole_slices else sampled)[at]) for key, at in self._index.slices.items()
        )
        return {key: members[members >= 0] for key, members in found if (members >= 0).any() or self._is_partial(key)}

    def _is_partial(self, key: tuple[str, str]) -> bool:
        return self._policy.edition >= 2 and key not in self._whole_slices

    def _own(self, column: str, name: str) -> Thresholds:
        return self._metric.slices.get(column, {}).get(name, {})

    def report(self, thresholds_in_suite: int, advise: bool) -> MetricReport:
        """Estimate the metric and its slices, and decide each threshold."""
        metric, scores, rows = self._metric, self._scores, self._sample
        levels = Levels(self._look.alpha, ALPHA / max(thresholds_in_suite, 1) * self._look.spend, advise)
        accepted = self._judge_accepted()
        level, change = self._measure_both(rows, overall=True)
        # An early look ends a screen only with a proof, since the estimate from a tenth of the cases is too rough.
        demand: Demand = "screened" if metric.basis == "screen" and self._look.share == 1 else "proven"
        thresholds = self._decide(metric.thresholds, level, change, levels, accepted, demand)
        failed, unresolved = self._outright(accepted)
        known = self._level.known
        if self._change and metric.compares:
            known = known & self._change.known
        slices = [
            self._slice(key, members, known, thresholds_in_suite, accepted) for key, members in self._slices.items()
        ]
        coverage = float(self._covered(known)[rows].mean()) if len(rows) else 0.0
        doubt = not accepted or unresolved.any() or coverage < self._policy.min_coverage
        parts: list[Verdict | None] = [*(part.verdict for part in thresholds), *(part.verdict for part in slices)]
        verdict = worst_verdict([*parts, "BLOCK" if failed.any() else "REVIEW" if doubt else "PASS"])
        return MetricReport(
            **structs.asdict(level.estimate(levels.clear)),
            verdict=verdict if metric.gates else None,
            cases=len(rows),
            groups=level.groups,
            unknown=int((~self._level.known[rows]).sum()),
            coverage=coverage,
            basis=metric.basis,
            change=self._flips(level if metric.pairwise else change, levels.clear),
            thresholds=thresholds,
            slices=slices,
            unknown_causes=scores.causes,
            unknown_ids=self._ids(~known),
            baseline_errors=len(scores.baseline_errors) if self._policy.edition >= 3 else 0,
            failed_outright=self._ids(failed),
            unresolved=self._ids(unresolved),
            judge_accepted=accepted,
            reviewed=int((~np.isnan(scores.candidate.human)).sum()),
            not_applicable=scores.not_applicable,
            **self._judge_figures(),
        )

    def _covered(self, known: Mask) -> Mask:
        """Mark the rows that count towards coverage, which include those that only the baseline failed to answer.

        A proof takes each such row as the baseline's best, and recorded traffic cannot be run again. A screen and a
        slice look for signs of harm, which an unknown could hide, so they get no such allowance.
        """
        errors = self._scores.baseline_errors
        few = 0 < len(errors) <= _MOST_BASELINE_ERRORS * len(known)
        if self._policy.edition < 3 or self._metric.basis == "screen" or not few:
            return known
        covered = known.copy()
        covered[errors] = self._level.known[errors]
        return covered

    def _judge_figures(self) -> dict[str, Any]:
        if not self._metric.judge:
            return {}
        score = self._scores.candidate.score[self._sample]
        known = ~np.isnan(score)
        positions = self._scores.positions[self._sample][known]
        grouping = self._index.grouping(positions, self._policy.weights, as_declared=True)
        return {
            "to_read": self._votes_to_read(),
            "correction": self._correction(),
            "second_chance": self._second_chance,
            "uncorrected": grouping.mean(score[known]) if known.any() else None,
            "judge_coverage": float(known.mean()) if len(known) else 0.0,
            "order_disagreements": self._scores.order_disagreements,
            "audited": int(self._level.audited.sum()),
            "not_judged": len(self._scores.not_judged),
        }

    def _votes_to_read(self) -> int:
        if self._policy.edition < 3 or not only_people_can_decide(self._metric, self._judge):
            return 0
        unread = unread_votes(self._scores, needs_baseline(self._metric, self._policy))
        return sum(int(votes.sum()) for votes in unread.values())

    def _correction(self) -> str:
        """Name the estimator. Where only the baseline's answers were read, the change alone shows the confirming."""
        name = self._estimator(self._level, overall=True).name
        if name == "certificate" and self._change and self._metric.compares:
            return "confirmed" if self._estimator(self._change, overall=True).name == "confirmed" else name
        return name

    def _judge_accepted(self) -> bool:
        # A checklist takes votes as they stand, which a judge that may only flag has not earned.
        only_flags = self._judge.flags_only and self._second_chance is None
        if self._metric.judge is None or (self._judge.standing != "unverified" and not only_flags):
            return True
        if self._judge.needs_audit and self._estimator(self._level, overall=True).covers_new_generator:
            return True
        if self._policy.edition >= 3 and self._needs_no_vote():
            return True
        people_checked_all = not (self._level.unchecked.any() or (self._change and self._change.unchecked.any()))
        return people_checked_all and not np.isnan(self._scores.candidate.human).all()

    def _needs_no_vote(self) -> bool:
        """Say whether the verdict is the same whatever the judge said, as when no answer has changed."""
        metric, level = self._metric, self._level
        # A judge that was not asked, or that failed to answer, is still needed.
        if len(self._scores.not_judged) or not level.known.any() or level.known.mean() < self._policy.min_coverage:
            return False
        own = (limits for column in metric.slices.values() for limits in column.values())
        kinds = {kind for limits in (metric.thresholds, *own) for kind in limits}
        if self._change is None or metric.hard or kinds != {"max_drop"}:
            return not (level.judged.any() or (self._change and self._change.judged.any()))
        # A critical case must pass by itself, so its vote counts even where both sides gave the same answer.
        critical = self._index.critical[self._scores.positions]
        return not (self._change.judged.any() or level.judged[critical].any())

    def _estimator(self, series: Series, overall: bool) -> Estimator:
        if self._metric.judge is None or self._metric.basis == "observed":
            return Estimator()
        return choose_estimator(self._plain, self._level, series, overall)

    def _measure(self, whole: Series, range: Range, rows: Ints, overall: bool) -> Measured:
        """Merging equal questions may widen an interval but never move it, or a question that fails for half of the
        customers would shrink to one failure. So the interval covers the cases both as merged and as declared.
        """
        everything, estimator = len(rows) == len(whole.low), self._estimator(whole, overall)
        series, positions = (
            (whole, self._scores.positions) if everything else (whole[rows], self._scores.positions[rows])
        )
        groupings, complete = self._groupings(positions), bool(series.known.all())
        old_rules = self._policy.edition < 2
        known = series if complete else series[series.known]
        known_groupings = groupings if complete else self._groupings(positions[series.known])

        def bounds(by: Estimator, values: Series, groupings: list[Grouping]) -> Bounds:
            return reduce(Bounds.covering, (by.bounds(values, grouping, range) for grouping in groupings))

        def cautious(negated: bool) -> Bound:
            @cache
            def mean() -> float:
                values, ends = (series.negated(), (-range[1], -range[0])) if negated else (series, range)
                found = estimator.cautious_mean(values, groupings[0], ends) if len(rows) else None
                return ends[0] if found is None else found

            return lambda alpha, scale: mean()

        def chance_of_drop(lower_is_better: bool) -> float:
            gains = series.negated() if lower_is_better else series
            return max(estimator.chance_of_drop(gains, grouping, range) for grouping in groupings)

        low, high = (groupings[0].mean(series.low), groupings[0].mean(series.high)) if len(rows) else range
        return Measured(
            estimator.mean(known, known_groupings[0], range),
            bounds(estimator, series, groupings),
            len(groupings[-1]),
            Bounds(lambda alpha, scale: low, lambda alpha, scale: -high),
            Bounds(cautious(False), cautious(True)),
            chance_of_drop if self._policy.edition >= 2 and len(rows) else None,
            None if complete else lambda: bounds(estimator, known, known_groupings),
            (lambda: bounds(Estimator(), series, groupings)) if estimator.people_can_narrow and old_rules else None,
        )

    def _groupings(self, positions: Ints) -> list[Grouping]:
        """Group the cases as declared, and then as merged if that differs."""
        ways = (True,) if self._index.declared_groups is None else (True, False)
        return [self._index.grouping(positions, self._policy.weights, as_declared) for as_declared in ways]

    def _measure_both(self, rows: Ints, overall: bool) -> tuple[Measured, Measured | None]:
        level = self._measure(self._level, self._metric.range, rows, overall)
        return level, None if self._change is None else self._measure(self._change, self._change_range, rows, overall)

    def _decide(
        self,
        given: Thresholds,
        level: Measured,
        change: Measured | None,
        levels: Levels,
        accepted: bool,
        demand: Demand,
    ) -> list[ThresholdResult]:
        results = [
            decide_threshold(
                kind,
                threshold,
                # A pairwise score is already a comparison with the baseline.
                change if kind == "max_drop" and change else level,
                levels,
                self._metric,
                demand,
            )
            for kind, threshold in given.items()
        ]
        return results if accepted else [structs.replace(result, verdict="REVIEW") for result in results]

    def _slice_terms(self, key: tuple[str, str], thresholds_in_suite: int) -> tuple[Demand, Levels]:
        """A slice that is judged in part must prove itself, since its other cases could still stop the release."""
        block = ALPHA / max(thresholds_in_suite, 1)
        if self._own(*key):
            return "met" if self._policy.edition >= 2 else "possible", Levels(ALPHA, block, advise=False)
        look = LOOKS[-1] if key in self._whole_slices and self._look.share < 1 else self._look
        return "proven" if self._is_partial(key) else "possible", Levels(look.alpha, block * look.spend, advise=False)

    def _too_little_known(self, key: tuple[str, str], known: Mask) -> bool:
        """Unknowns count as best in an upper bound, so a slice whose calls all fail could never miss a threshold."""
        least = self._policy.min_coverage
        if known.all() or known.mean() >= least:
            return False
        if self._own(*key):
            return True
        return self._policy.edition >= 2 and self._metric.gates and padded_bounds(known).high() < least

    def _slice(
        self, key: tuple[str, str], rows: Ints, known: Mask, thresholds_in_suite: int, accepted: bool
    ) -> SliceReport:
        level, change = self._measure_both(rows, overall=False)
        given = _slice_thresholds(self._metric, *key) if accepted else {}
        demand, levels = self._slice_terms(key, thresholds_in_suite)
        thresholds = self._decide(given, level, change, levels, accepted, demand)
        verdicts = [result.verdict for result in thresholds]
        if self._too_little_known(key, known[rows]):
            verdicts.append("REVIEW")
        return SliceReport(
            **structs.asdict(level.estimate(ALPHA)),
            column=key[0],
            name=key[1],
            verdict=worst_verdict(verdicts) if verdicts else None,
            cases=len(rows),
            groups=level.groups,
            unknown=int((~self._level.known[rows]).sum()),
            change=change.estimate(ALPHA) if change else None,
            thresholds=thresholds,
        )

    def _outright(self, accepted: bool) -> tuple[Mask, Mask]:
        """Mark the rows that block by themselves, and the rows that would if a person confirmed them."""
        metric, score = self._metric, self._scores.candidate.final
        watched = (self._index.critical[self._scores.positions] & metric.gates) | metric.hard
        fails, doubted = failing(score, metric), self._level.unchecked & (not accepted or self._judge.flags_only)
        return watched & fails & ~doubted, watched & (np.isnan(score) | (fails & doubted))

    def _flips(self, change: Measured | None, alpha: float) -> Change | None:
        metric, level = self._metric, self._level
        sign = -1 if metric.lower_is_better else 1
        if change is None:
            return None
        if self._change is None or self._baseline is None:
            known, gain, good, baseline = level.known, level.low, np.ones(len(level.low), np.bool_), None
        else:
            known, gain = level.known & self._baseline.known, sign * self._change.low
            good = np.equal(level.low, metric.best)
            baseline = self._measure(self._baseline, metric.range, self._sample, overall=True).value
        return Change(
            **structs.asdict(change.estimate(alpha)),
            baseline=baseline,
            fixed=self._ids(known & (gain > 0)),
            regressed=self._ids(known & (gain < 0)),
            stable_pass=int((known & (gain == 0) & good).sum()),
            stable_fail=int((known & (gain == 0) & ~good).sum()),
            unknown=int((~known).sum()),
        )

    def _ids(self, rows: Mask) -> list[str]:
        return self._index.ids_at(self._scores.positions[rows])
