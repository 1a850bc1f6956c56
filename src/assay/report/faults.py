"""The gate's reasons, grouped so that one fault is told once, in plain words and with a count."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from assay.gate.scores import failing
from assay.gate.stats.bounds import Ints, Mask
from assay.records.messages import t
from assay.records.report import Reason, Report, Verdict
from assay.records.text.figures import listing
from assay.report.page import Link, address
from assay.report.plain_words import plain_words
from assay.report.statuses import Grades, ScoredRun

_Kind = Literal["outright", "quality", "other", "unknown"]
_KINDS: tuple[_Kind, ...] = ("outright", "quality", "other", "unknown")
_SLICE_CODES = ("slice_threshold_missed", "slice_at_risk")
_UNSETTLED_CODES = ("interval_crosses_threshold", "screen_failed", "slice_at_risk")
_QUALITY_CODES = ("regression", "threshold_missed", "unexplained_regression", *_UNSETTLED_CODES, *_SLICE_CODES)
_MOST_SLICES = 3


@dataclass(frozen=True)
class Fault:
    """One thing that stands in the way of a PASS."""

    verdict: Verdict
    headline: str
    details: list[str]
    metric: str | None
    checks: str
    """What the metric checks."""
    steps: list[str]
    reasons: list[Reason]
    """The gate's own reasons, which hold the intervals."""
    positions: Ints
    """The cases behind it, the biggest change first."""


@dataclass
class _Group:
    kind: _Kind
    metric: str | None
    reasons: list[Reason]
    cases: Mask
    regressed: bool = False
    slices: list[tuple[str, str]] = field(default_factory=list)
    """The slices at fault, where the metric as a whole is not."""
    others: list["_Group"] = field(default_factory=list)

    @property
    def all_reasons(self) -> list[Reason]:
        found = (reason for group in (self, *self.others) for reason in group.reasons)
        return sorted(found, key=lambda reason: reason.verdict != "BLOCK")

    @property
    def verdict(self) -> Verdict:
        return self.all_reasons[0].verdict


def find_faults(report: Report, run: ScoredRun, grades: Mapping[str, Grades]) -> list[Fault]:
    """Group the reasons by the cases behind them. What blocks comes first, and then what touches the most cases."""
    alike: dict[tuple[_Kind, str | None], list[Reason]] = defaultdict(list)
    unqualified = {reason.metric: reason.message for reason in report.reasons if reason.code == "judge_not_qualified"}
    # What a judge without a certificate leaves undecided is part of that fault, and has the same way out.
    for reason in sorted(report.reasons, key=lambda reason: reason.code != "judge_not_qualified"):
        if reason.metric in unqualified and reason.code.endswith("_unresolved"):
            alike["other", unqualified[reason.metric]].append(reason)
        else:
            kind = _kind(reason, report)
            alike[kind, reason.message if kind == "other" else reason.metric].append(reason)
    groups = [_group(kind, reasons, report, run, grades) for (kind, _), reasons in alike.items()]

    def is_downstream(group: _Group) -> bool:
        return not group.metric or report.policy.metrics[group.metric].layer not in ("retrieval", "tools")

    # A fault is named after the earliest layer that shows it, since the later ones only inherit it.
    leads: list[_Group] = []
    for group in sorted(groups, key=lambda group: (is_downstream(group), group.verdict != "BLOCK")):
        lead = next((lead for lead in leads if _same_fault(lead, group, grades)), None)
        (lead.others if lead else leads).append(group)
    leads.sort(key=lambda group: (group.verdict != "BLOCK", _KINDS.index(group.kind), -int(group.cases.sum())))
    return [_worded(group, report, run, grades) for group in leads]


def _kind(reason: Reason, report: Report) -> _Kind:
    if reason.metric is None:
        return "other"
    if reason.code.endswith("_failure"):
        return "outright"
    metric = report.metrics[reason.metric]
    about_unknowns = bool(reason.cases) and set(reason.cases) <= set(metric.unknown_ids)
    if about_unknowns or reason.code == "low_coverage":
        return "unknown" if metric.unknown_ids else "other"
    return "quality" if reason.code in _QUALITY_CODES else "other"


def _group(kind: _Kind, reasons: list[Reason], report: Report, run: ScoredRun, grades: Mapping[str, Grades]) -> _Group:
    name, none = reasons[0].metric, np.zeros(len(run.index.ids), np.bool_)
    if name is None or kind == "other":
        cases = none.copy()
        cases[[run.index.position(case) for reason in reasons for case in reason.cases]] = True
        return _Group(kind, name, reasons, cases)
    metric, having = report.metrics[name], grades[name].having
    regressed = having.get("regressed", none)
    if kind != "quality":
        cases = having.get("blocking" if kind == "outright" else "unknown", none)
        return _Group(kind, name, reasons, cases, kind == "outright" and not (cases & ~regressed).any())
    worst = [reason for reason in reasons if reason.verdict == reasons[0].verdict]
    scope, slices, thresholds = ~none, [], metric.thresholds
    if all(reason.code in _SLICE_CODES for reason in worst):
        missed = (part for part in metric.slices if part.verdict == reasons[0].verdict)
        parts = [part for part in missed if (part.column, part.name) in run.index.slices]
        scope, slices = none.copy(), [(part.column, part.name) for part in parts]
        for key in slices:
            scope[run.index.slices[key]] = True
        thresholds = [result for part in parts for result in part.thresholds]
    failed, regressed = scope & failing(grades[name].candidate, report.policy.metrics[name]), scope & regressed
    floor_holds = all(result.verdict == "PASS" for result in thresholds if result.kind != "max_drop")
    dropped = any(result.verdict == reasons[0].verdict for result in thresholds if result.kind == "max_drop")
    by_change = bool(regressed.any()) and (floor_holds or dropped or not (failed & ~regressed).any())
    return _Group(kind, name, reasons, regressed if by_change else failed, by_change, slices)


def _same_fault(one: _Group, other: _Group, grades: Mapping[str, Grades]) -> bool:
    """Tell whether two metrics went wrong on nearly the same cases. A failure that blocks by itself stands alone."""
    if one.kind != other.kind or one.kind not in ("quality", "unknown"):
        return False
    ours, theirs = one.cases, other.cases
    if one.kind == "unknown" and one.metric and other.metric:
        # An answer that was lost is lost to every metric, so only the cases that both apply to are compared.
        both = grades[one.metric].attempted & grades[other.metric].attempted
        if not (ours & theirs).any():
            return False
        ours, theirs = ours & both, theirs & both
    smaller, larger = sorted((int(ours.sum()), int(theirs.sum())))
    return int((ours & theirs).sum()) >= max(0.8 * smaller, 0.5 * larger)


def _worded(group: _Group, report: Report, run: ScoredRun, grades: Mapping[str, Grades]) -> Fault:
    name, positions, steps = group.metric, np.flatnonzero(group.cases), _steps(group, report)
    if name is None or group.kind == "other":
        return Fault(group.verdict, group.reasons[0].message, [], name, "", steps, group.all_reasons, positions)
    positions = positions[np.argsort(-grades[name].harm[positions], kind="stable")]
    checks, did = plain_words(name, report.policy.metrics[name], run)
    headline, details = _headline(group, name, did, report, run, grades[name])
    if group.regressed and not report.policy.metrics[name].pairwise:
        details.append(t("The baseline did better on each."))
    if group.kind == "outright":
        details.append(t("One such failure is enough to block a release."))
    if skipped := report.metrics[name].not_judged:
        details.append(t("Judging stopped early, so {count} more were not judged.", count=skipped))
    if others := [other.metric or "" for other in group.others]:
        details.append(t("The same cases also count against: {metrics}.", metrics=listing(others)))
    if positions.size and all(reason.code in _UNSETTLED_CODES for reason in group.all_reasons):
        details.append(t("That is not enough evidence either to pass or to block."))
    return Fault(group.verdict, headline, details, name, checks, steps, group.all_reasons, positions)


def _headline(
    group: _Group, name: str, did: str, report: Report, run: ScoredRun, grades: Grades
) -> tuple[str, list[str]]:
    """Count the cases, and name the slices that hold most of them."""
    policy, count, total = report.policy.metrics[name], int(group.cases.sum()), int(grades.attempted.sum())
    if group.kind == "unknown":
        did = t("have no result for {metric} on one side or both", metric=name)
        if (group.cases <= np.isnan(grades.candidate)).all():
            did = t("have no result for {metric}", metric=name)
    elif not count:
        return t("No case failed {metric}, but that does not yet show that it meets its threshold.", metric=name), []
    elif policy.pairwise and not group.regressed:
        did = t("did not beat the baseline on {metric}", metric=name)
    elif not policy.pairwise and (grades.candidate[group.cases] != policy.worst).any():
        worse = t("scored worse on {metric}", metric=name)
        did = worse if group.regressed else t("scored poorly on {metric}", metric=name)
    held = {
        key: (int(group.cases[inside].sum()), int(grades.attempted[inside].sum()))
        for key, inside in run.index.slices.items()
        if not group.slices or key in group.slices
    }
    telling = [key for key, (hit, size) in held.items() if group.slices or (hit >= 0.8 * count and size <= 0.6 * total)]
    telling.sort(key=lambda key: (-held[key][0], held[key][1]))
    status = {"unknown": "unknown", "outright": "blocking"}.get(group.kind, "regressed" if group.regressed else "")
    headline = t("{count} of {total} cases {did}.", count=count, total=total, did=did)
    details: list[str] = []
    for key in telling[:_MOST_SLICES] if group.slices else telling[: count > 2]:
        where, (hit, size) = " = ".join(key), held[key]
        if group.slices and hit == count:
            return t("{count} of {total} cases in {where} {did}.", count=hit, total=size, where=where, did=did), []
        text = t("They include {count} of the {total} cases in {where}.", where=where, count=hit, total=size)
        text = t("They include all {total} cases in {where}.", where=where, total=size) if hit == size > 1 else text
        details.append(Link(text, address(metric=name, status=status, slice=where)))
    return headline, details


def _steps(group: _Group, report: Report) -> list[str]:
    """Give the gate's advice for a REVIEW. For a BLOCK, say where to look and how to check the fix."""
    worst = [reason for reason in group.all_reasons if reason.verdict == group.verdict]
    overall = [reason for reason in worst if reason.code not in _SLICE_CODES] or worst[:1]
    steps = list(dict.fromkeys(reason.next_step for reason in overall))
    if group.kind in ("other", "unknown") or group.metric is None:
        return steps[:1]
    if group.verdict != "BLOCK":
        return _without_repeats(steps)[:3]
    where = {
        "retrieval": t("Look at the passages that these cases retrieved, and fix the retrieval."),
        "tools": t("Compare these cases' tool calls with the expected ones, and fix the candidate."),
    }.get(report.policy.metrics[group.metric].layer, t("Fix the candidate on these cases."))
    commands = [step for step in steps if "assay " in step]
    return [t("{step} Then run again with --failed.", step=where), *commands[:1]]


def _without_repeats(steps: list[str]) -> list[str]:
    """Leave out each sentence that an earlier step has, since the steps of one fault are read together."""
    said: set[str] = set()
    kept = []
    for step in steps:
        sentences = re.split(r"(?<=[.。]) ", step)
        kept.append(" ".join(sentence for sentence in sentences if sentence not in said))
        said.update(sentences)
    return [step for step in kept if step]
