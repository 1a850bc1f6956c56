"""Why the verdict is what it is, and what to do next. The words are derived from the figures alone."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil, floor

from msgspec import structs

from assay.files.paths import shell_word
from assay.gate.estimators import estimator_of
from assay.gate.standing_in import LABELS_TO_CERTIFY, only_people_can_decide
from assay.gate.thresholds import CHECKLIST_BELOW, within_reach
from assay.records.messages import t
from assay.records.notice_codes import FROZEN_CASES_CHANGED, PARTIAL_RUN, RETIRED_HOLDOUT
from assay.records.phrases import phrase
from assay.records.policy import MetricPolicy, Policy, Qualification
from assay.records.report import MetricReport, Notice, Reason, SliceReport, ThresholdResult, Verdict
from assay.records.results import Unknown
from assay.records.text.figures import figure, listing, span

# In English a cause is called by its code, as it stands in results.jsonl.
CAUSE_NAMES = {
    name.code: name
    for name in (
        phrase("missing_prediction"), phrase("target_error"), phrase("missing_evidence"),
        phrase("missing_value"), phrase("invalid_score"), phrase("check_error"),
        phrase("input_too_long"), phrase("timeout"), phrase("provider_error"),
        phrase("missing_reply"), phrase("truncated"), phrase("filtered"),
        phrase("refused"), phrase("unfinished"), phrase("empty_reply"),
        phrase("unreadable"), phrase("contradictory"), phrase("invalid_citation"),
        phrase("no_claims"), phrase("abstained"), phrase("order_disagreement"),
        phrase("panel_split"), phrase("not_judged"), phrase("people_undecided"),
        phrase("not_applicable"), phrase("simulator_error"),
    )
}  # fmt: skip
_TELLS_NOTHING = 0.5
"""Ruling out only a drop of this share of a metric's scale, or more, is not worth saying."""


def cause_name(cause: str) -> str:
    """Name a kind of unknown result in the current language."""
    return str(CAUSE_NAMES.get(cause, cause))


def count_causes(counts: Mapping[str, int]) -> str:
    """List the kinds of unknown result with their counts, the commonest first."""
    return ", ".join(f"{cause_name(cause)} {count}" for cause, count in Counter(counts).most_common())


def what_a_citation_needs() -> str:
    """Say which fields a judge's reply must have if its rubric has rules."""
    return t(
        "A reply that fails an answer must name one of the rubric's rules in 'rule'. "
        "'claim', 'evidence_id' and 'quote' may be empty, but a cited passage or quotation must exist."
    )


def remedy(cause: str) -> str:
    """Say what to do about one kind of unknown result."""
    match cause:
        case Unknown.MISSING_PREDICTION:
            return t("Add the missing predictions; report.html lists their cases as unknown.")
        case Unknown.TARGET_ERROR:
            return t(
                "report.html gives each error: a failed call, or a question edited since. Fix them, and run again."
            )
        case Unknown.SIMULATOR_ERROR:
            return t("report.html says what the simulated user did wrong. Clarify its brief, or use a stronger model.")
        case Unknown.MISSING_EVIDENCE:
            return t(
                "Give these cases their evidence or reference answer. "
                "Where nothing was found, record 'retrieved' as an empty list."
            )
        case Unknown.MISSING_VALUE | Unknown.INVALID_SCORE | Unknown.CHECK_ERROR:
            return t("Fix the check or its data; results.jsonl gives the cause for each case.")
        case Unknown.TIMEOUT | Unknown.PROVIDER_ERROR:
            return t("Run the same command again; only the failed calls are repeated.")
        case Unknown.TRUNCATED:
            return t("Raise the judge's max_tokens.")
        case Unknown.INPUT_TOO_LONG:
            return t("Shorten the evidence, or raise max_input_tokens if the model has the room.")
        case Unknown.MISSING_REPLY:
            return t("Add the missing replies to the recorded file.")
        case Unknown.ORDER_DISAGREEMENT:
            return t("Label these pairs, or calibrate the judge so that its two orders can be averaged.")
        case Unknown.NOT_APPLICABLE:
            return t(
                "Let the check decide from the case alone whether it applies, or add a metric that covers these cases."
            )
        case Unknown.PEOPLE_UNDECIDED:
            return t(
                "People could not decide these cases. "
                "'assay review export DIR sheet.xlsx --labelled' writes them for a correction."
            )
        case Unknown.NO_CLAIMS:
            return t(
                "The answers make no claim to check. A pointwise judge with the rubric 'groundedness' can decide them."
            )
        case Unknown.INVALID_CITATION:
            return t(
                "{needs} results.jsonl says what each reply lacked. Fix the judge, ask again with --retest, "
                "or label these cases with 'assay review export DIR sheet.xlsx'.",
                needs=what_a_citation_needs(),
            )
        case Unknown.EMPTY_REPLY | Unknown.UNREADABLE | Unknown.CONTRADICTORY:
            return t(
                "results.jsonl has the replies that could not be used. "
                "Ask again with --retest, try a stronger judge, or label these cases "
                "with 'assay review export DIR sheet.xlsx'."
            )
        case _:
            return t(
                "Have a person label these cases: 'assay review export DIR sheet.xlsx' "
                "writes a sheet, or use 'assay serve'."
            )


def explain(
    policy: Policy, metrics: Mapping[str, MetricReport], judges: Mapping[str, Qualification], notices: Sequence[Notice]
) -> list[Reason]:
    """List every reason against a PASS, the blocking ones first."""
    reasons = [
        reason
        for name, report in metrics.items()
        if report.verdict in ("BLOCK", "REVIEW")
        for reason in _MetricReasons(name, policy, report, judges).all()
    ]
    reasons = _with_long_advice_once(sorted(reasons, key=lambda reason: reason.verdict != "BLOCK"))
    # A floor that suits some chosen cases would be bad advice for the whole suite.
    if not (is_partial_run(notices) or any(metric.absolute for metric in policy.metrics.values())):
        reasons.append(_no_floor(policy, metrics))
    return sorted([*reasons, *_objections(policy, notices)], key=lambda reason: reason.verdict != "BLOCK")


def _way_past_baseline_errors() -> str:
    return t(
        "If the baseline came from traces, compare only the cases that it answered: "
        "move 'max_drop' to a copy of the metric with 'where: {where}', so that the floor still covers every case.",
        where="{answered: true}",
    )


def _with_long_advice_once(reasons: list[Reason]) -> list[Reason]:
    """Keep the way past a baseline's errors in the first reason that gives it, since it is the same for each metric."""
    advice = f" {_way_past_baseline_errors()}"
    repeats = [place for place, reason in enumerate(reasons) if advice in reason.next_step][1:]
    return [
        structs.replace(reason, next_step=reason.next_step.replace(advice, "")) if place in repeats else reason
        for place, reason in enumerate(reasons)
    ]


def is_partial_run(notices: Iterable[Notice]) -> bool:
    """Say whether these are the notices of a run that covers only some of its suite's cases."""
    return any(notice.code == PARTIAL_RUN for notice in notices)


def _objections(policy: Policy, notices: Iterable[Notice]) -> list[Reason]:
    """Turn the notices about a spent or altered set of cases into reasons, since no result on it can earn a PASS."""
    steps = {
        RETIRED_HOLDOUT: t("Run on a new holdout, or on your regression set."),
        PARTIAL_RUN: t("For a verdict, run every case: 'assay run SUITE'."),
        FROZEN_CASES_CHANGED: t("Restore the file, or approve the change with 'assay data freeze'."),
    }
    return [
        Reason(code=notice.code, verdict="REVIEW", message=notice.reworded().message, next_step=steps[notice.code])
        for notice in notices
        if notice.code in steps and policy.edition >= 2
    ]


def conclude(verdict: Verdict, reasons: list[Reason], metrics: Mapping[str, MetricReport]) -> str:
    """State the verdict and its main reason in one sentence."""
    if verdict == "BLOCK":
        return t("Do not release. {reason}", reason=reasons[0].message)
    if verdict == "REVIEW":
        return t("Not enough evidence to release. {reason}", reason=reasons[0].message)
    changes = [report.change for report in metrics.values() if report.change]
    # Counts that leave a metric out would read as if nothing had regressed on it.
    if len(changes) < len(metrics) or not changes:
        return t("Every threshold is met.")
    return t(
        "Every threshold is met; against the baseline, cases fixed: {fixed}, regressed: {regressed}.",
        fixed=len({case for change in changes for case in change.fixed}),
        regressed=len({case for change in changes for case in change.regressed}),
    )


def what_was_shown(policy: Policy, metrics: Mapping[str, MetricReport]) -> str:
    """Say what a screen did and did not show, and claim no more than its weakest metric does. A proof needs nothing."""
    gated = {name: report for name, report in metrics.items() if report.verdict and report.thresholds}
    if not any(report.basis == "screen" and report.verdict for report in metrics.values()):
        return ""
    found = [(name, result) for name, report in gated.items() for result in report.thresholds]
    drops = [(name, result) for name, result in found if result.kind == "max_drop"]
    levels = [(name, result) for name, result in found if gated[name].basis == "screen" and result.kind != "max_drop"]
    if not (drops or levels) or not all(report.judge_accepted for report in gated.values()):
        return t("This is a screen, not a proof.")
    if drops:
        name, result = max(drops, key=lambda each: _possible_drop(policy.metrics[each[0]], each[1]))
        return _drop_ruled_out(name, policy.metrics[name], result)
    name, result = max(levels, key=lambda each: (each[1].verdict != "PASS", each[1].screened))
    where = span(result.low, result.high, policy.metrics[name].range)
    return t("This is a screen, not a proof: it shows only that {metric} is within {where}.", metric=name, where=where)


def _possible_drop(metric: MetricPolicy, result: ThresholdResult) -> float:
    """Give the largest drop that is not ruled out, as a share of the largest that the metric can have."""
    return -result.low / (1.0 if metric.pairwise else metric.range[1] - metric.range[0])


def _drop_ruled_out(name: str, metric: MetricPolicy, result: ThresholdResult) -> str:
    if result.low >= 0:
        return t("This is a screen, not a proof, though it shows that {metric} did not drop.", metric=name)
    if _possible_drop(metric, result) >= _TELLS_NOTHING:
        return t("This is a screen, not a proof: it cannot rule out even a large drop in {metric}.", metric=name)
    facts = {"metric": name, "ruled_out": figure(_up(-result.low), metric.range)}
    if result.catches is None:
        return t("This is a screen, not a proof: {metric} may have dropped by up to {ruled_out}.", **facts)
    return t(
        "This is a screen, not a proof: {metric} may have dropped by up to {ruled_out}, "
        "and a drop of {caught} would usually be caught.",
        caught=figure(result.catches, metric.range),
        **facts,
    )


def _no_floor(policy: Policy, metrics: Mapping[str, MetricReport]) -> Reason:
    step = t("Give a metric a 'min' or 'max', or make one 'hard'.")
    if name := next((name for name in metrics if not policy.metrics[name].pairwise and metrics[name].low > 0), None):
        step += " " + t("For {metric}, this run supports min: {value}.", metric=name, value=_down(metrics[name].low))
    message = t("No metric has an absolute threshold, and both versions could be bad.")
    return Reason(code="no_absolute_threshold", verdict="REVIEW", message=message, next_step=step)


def _wholly_beyond(result: ThresholdResult) -> bool:
    """The interval shown is narrower than the one that blocks, which allows for the number of thresholds."""
    if result.kind == "max":
        return result.low > result.threshold
    return result.high < (result.threshold if result.kind == "min" else -result.threshold)


def _shown_to_miss(result: ThresholdResult) -> bool:
    return result.shown_worse or _wholly_beyond(result)


def _down(value: float) -> float:
    return floor(round(value * 1000, 6)) / 1000


def _up(value: float) -> float:
    return ceil(round(value * 1000, 6)) / 1000


class _MetricReasons:
    def __init__(self, name: str, policy: Policy, report: MetricReport, judges: Mapping[str, Qualification]) -> None:
        self.name, self.report, self.min_coverage = name, report, policy.min_coverage
        self.metric: MetricPolicy = policy.metrics[name]
        self.judge = judges.get(self.metric.judge or "", Qualification()).reworded()
        self.estimator = estimator_of(report)

    def all(self) -> Iterator[Reason]:
        report = self.report
        yield from self._outright()
        if not report.judge_accepted:
            message = t("The judge '{judge}' is not qualified for these cases.", judge=self.metric.judge)
            step = self._qualify()
            yield self._reason("judge_not_qualified", "REVIEW", " ".join([message, *self.judge.problems]), step)
        if report.coverage < self.min_coverage:
            message = t(
                "{metric} is known for {coverage} of its cases, and needs {needed}.",
                metric=self.name,
                # Rounding up could show the very figure that is needed.
                coverage=figure(_down(report.coverage)),
                needed=figure(self.min_coverage),
            )
            yield self._for_unknowns("low_coverage", message)
        if report.judge_accepted:
            yield from (self._overall(result) for result in report.thresholds if result.verdict != "PASS")
        if cases := report.unexplained:
            message = t(
                "The policy wants each regression of {metric} explained: {cases}.",
                metric=self.name,
                cases=listing(cases),
            )
            step = t("Fix these cases, or explain them in a review.")
            yield self._reason("unexplained_regression", "REVIEW", message, step, cases)
        yield from self._slices()

    def _slices(self) -> Iterator[Reason]:
        report, unfinished = self.report, []
        for part in report.slices:
            where = f"{part.column}={part.name}"
            missed = [result for result in part.thresholds if result.verdict != "PASS"]
            own = part.name in self.metric.slices.get(part.column, {})
            if missed and report.not_judged and not own and not any(map(_shown_to_miss, missed)):
                unfinished.append(where)
            elif missed:
                shown = [result for result in missed if own or not report.not_judged or _shown_to_miss(result)]
                yield from (self._slice(part, result) for result in shown)
            elif part.verdict == "REVIEW":
                message = t("Too little of {metric} is known in the slice {where}.", metric=self.name, where=where)
                yield self._for_unknowns("low_coverage", message)
        if unfinished and report.verdict != "BLOCK":
            message = t(
                "Judging stopped before {metric} was settled in these slices: {slices}.",
                metric=self.name,
                slices=listing(unfinished),
            )
            yield self._reason("slice_not_judged", "REVIEW", message, t("Run again with --judge-all."))

    def _reason(self, code: str, verdict: Verdict, message: str, step: str, cases: list[str] | None = None) -> Reason:
        return Reason(code=code, verdict=verdict, metric=self.name, message=message, next_step=step, cases=cases or [])

    def _for_unknowns(self, code: str, message: str) -> Reason:
        return self._reason(code, "REVIEW", message, self._resolve_unknowns(), self.report.unknown_ids)

    def _outright(self) -> Iterator[Reason]:
        kind = "hard" if self.metric.hard else "critical"
        if failed := self.report.failed_outright:
            if self.metric.hard:
                message = t("The hard metric {metric} failed on {cases}.", metric=self.name, cases=listing(failed))
            else:
                message = t("{metric} failed on critical cases: {cases}.", metric=self.name, cases=listing(failed))
            yield self._reason(f"{kind}_failure", "BLOCK", message, t("Fix the candidate on these cases."), failed)
        if unresolved := self.report.unresolved:
            message = t(
                "{metric} must hold on these cases, and is undecided: {cases}.",
                metric=self.name,
                cases=listing(unresolved),
            )
            step = self._resolve_unknowns() if self.report.judge_accepted else self._qualify()
            yield self._reason(f"{kind}_unresolved", "REVIEW", message, step, unresolved)

    def _qualify(self) -> str:
        """Name both ways past an unqualified judge, the one that takes less labelling first."""
        step = self.judge.next_step or t(
            "Label some answers ('assay label draw SUITE'), write them to a gold file ('assay label gold SUITE'), "
            "then: assay calibrate SUITE --judge {judge} --gold FILE. "
            "To start without that, add --allow-uncertified.",
            judge=shell_word(self.metric.judge or ""),
        )
        report = self.report
        reachable = all(within_reach(result, report, self.metric) for result in report.thresholds)
        if not (only_people_can_decide(self.metric, self.judge) and reachable):
            return step
        if 0 < report.to_read <= LABELS_TO_CERTIFY:
            return t(
                "People can decide this run without the judge: 'assay review export DIR sheet.xlsx' writes the "
                "answers to label: up to about {count}, and fewer where answers repeat. "
                "A certificate would serve later runs too: {certify}",
                count=report.to_read,
                certify=step,
            )
        reading = t(
            "People can also decide this run without the judge: 'assay review "
            "export DIR sheet.xlsx' writes its answers to label."
        )
        return t("{first}. {second}", first=step.rstrip(".。"), second=reading)

    def _resolve_unknowns(self, result: ThresholdResult | None = None) -> str:
        """Say how to clear the unknown results, or just those that bear on one threshold."""
        causes = Counter(self.report.unknown_causes)
        if not causes:
            return remedy(Unknown.ABSTAINED)
        errors = self.report.baseline_errors
        others = causes - Counter({str(Unknown.TARGET_ERROR): errors})
        steps = [t("Unknown: {counts}.", counts=count_causes(others))] if others else []
        if others and causes.total() > len(self.report.unknown_ids):
            steps = [t("Unknown, for the candidate and the baseline together: {counts}.", counts=count_causes(others))]
        steps += dict.fromkeys(remedy(cause) for cause, _ in others.most_common(3))
        if errors and self.metric.compares and (result is None or result.kind == "max_drop"):
            steps.append(t("Cases where the baseline gave an error: {count}. Run the baseline again.", count=errors))
            steps.append(_way_past_baseline_errors())
        return " ".join(steps)

    def _standing(self, subject: str, result: ThresholdResult) -> str:
        """For example: facts is within [47.3%, 99.7%], against a floor of 85.0%."""
        scale, change = self.metric.range, result.kind == "max_drop"
        exact = result.low == result.high
        where = figure(result.low, scale, change) if exact else span(result.low, result.high, scale, change)
        # The table's interval also allows for chance, so a checklist's range must say what it is.
        if self.report.basis == "observed" and not exact:
            where = t("{range} on these very cases (unknown results at worst and at best)", range=where)
        facts = {"subject": subject, "where": where, "limit": figure(result.threshold, scale)}
        if change:
            return t("{subject} changed by {where}, against an allowed drop of {limit}", **facts)
        if result.kind == "min":
            return t("{subject} is {where}, against a floor of {limit}", **facts)
        return t("{subject} is {where}, against a ceiling of {limit}", **facts)

    def _overall(self, result: ThresholdResult) -> Reason:
        standing, report = self._standing(self.name, result), self.report
        regressed = report.change.regressed if report.change else []
        if result.verdict == "BLOCK":
            step = t("Fix the candidate; report.html lists the failing cases.")
            if regressed:
                step = t("Start with the regressed cases: {cases}.", cases=listing(regressed))
            if result.shown_worse and not _wholly_beyond(result):
                return self._reason("regression", "BLOCK", self._worse(self.name, report, result), step, regressed)
            code = "regression" if result.kind == "max_drop" else "threshold_missed"
            return self._reason(code, "BLOCK", t("{standing}.", standing=standing), step, regressed)
        within = result.kind == "max_drop" and result.low >= -result.threshold
        if (report.basis == "screen" and not report.not_judged) or within:
            return self._failed_screen(result, regressed)
        message = t("{standing}: too close to call.", standing=standing)
        if _wholly_beyond(result):
            message = t("{standing}, which could still be chance among this many thresholds.", standing=standing)
        if report.basis == "observed" or result.settled_by_unknowns:
            return self._for_unknowns("interval_crosses_threshold", message)
        return self._reason("interval_crosses_threshold", "REVIEW", message, self._narrow(result))

    def _drop(self, subject: str, part: MetricReport | SliceReport, result: ThresholdResult) -> dict[str, str]:
        scale, change = self.metric.range, part if self.metric.pairwise else part.change
        margin = min(result.threshold, self.metric.max_observed_drop or result.threshold)
        value = change.value if change else None
        return {"subject": subject, "change": figure(value, scale, True), "limit": figure(margin, scale)}

    def _worse(self, subject: str, part: MetricReport | SliceReport, result: ThresholdResult) -> str:
        return t(
            "{subject} is shown to be worse than the baseline: it changed by {change}, "
            "against an allowed drop of {limit}.",
            **self._drop(subject, part, result),
        )

    def _failed_screen(self, result: ThresholdResult, regressed: list[str]) -> Reason:
        report, facts = self.report, self._drop(self.name, self.report, result)
        flagged = self.judge.flags_only and report.worth_confirming
        if report.unknown_ids and not (regressed or flagged or result.shown_worse or self._estimate_misses(result)):
            message = t("{standing}, with its unknown results counted.", standing=self._standing(self.name, result))
            steps = [self._resolve_unknowns(), *self._second_chance(result)]
            return self._reason("screen_failed", "REVIEW", message, " ".join(steps), report.unknown_ids)
        if result.shown_worse:
            message = self._worse(self.name, report, result)
        elif flagged:
            standing = self._standing(self.name, result)
            message = t("{standing}, and each flag counts against it until a person has read it.", standing=standing)
        elif result.kind == "max_drop":
            message = t(
                "{subject} changed by {change}, against an allowed drop of {limit}, which could be chance.", **facts
            )
        else:
            message = t("{standing}, and its estimate misses that.", standing=self._standing(self.name, result))
        steps = [self._resolve_unknowns(result)] if report.unknown_ids else []
        if regressed:
            steps.append(t("Start with the regressed cases: {cases}.", cases=listing(regressed)))
        else:
            steps.append(t("Fix the candidate; report.html lists the failing cases."))
        steps += self._second_chance(result)
        return self._reason("screen_failed", "REVIEW", message, " ".join(filter(None, steps)), regressed)

    def _second_chance(self, result: ThresholdResult) -> list[str]:
        """Offer people's reading. Where the estimate misses, only overruling the judge can lead to a PASS."""
        if not self.report.worth_confirming:
            return []
        if self._estimate_misses(result) and not self.judge.flags_only:
            return [
                t(
                    "Labels can give a PASS only if the judge's flags are wrong. "
                    "If you doubt them, 'assay review export DIR sheet.xlsx' writes the answers to read."
                )
            ]
        return [
            t("People can confirm the judge's flags: 'assay review export DIR sheet.xlsx' writes the answers to read.")
        ]

    def _estimate_misses(self, result: ThresholdResult) -> bool:
        estimate = self.report.change if result.kind == "max_drop" else self.report
        if estimate is None or estimate.value is None:
            return False
        if result.kind == "min":
            return estimate.value < result.threshold
        rises_are_bad = result.kind == "max" or self.metric.lower_is_better
        return (estimate.value if rises_are_bad else -estimate.value) > result.threshold

    def _narrow(self, result: ThresholdResult) -> str:
        report, steps = self.report, []
        if self._estimate_misses(result):
            steps.append(t("The estimate itself misses the threshold, so improve the candidate first."))
        if report.unknown_ids and (about_unknowns := self._resolve_unknowns(result)):
            steps.append(about_unknowns)
        # More cases would only turn a miss into a BLOCK.
        if result.more_groups and not self._estimate_misses(result):
            steps.append(self.estimator.more_data(report, result.more_groups))
        elif not steps and not self.estimator.corrects:
            steps.append(
                t("The result sits on the threshold, so more cases will not settle it: improve the candidate.")
            )
        steps += self._second_chance(result)
        if not self._estimate_misses(result):
            steps += self.estimator.other_steps()
        supported = {"min": _down(result.low), "max": _up(result.high), "max_drop": _up(-result.low)}[result.kind]
        # Offering a threshold here would invite lowering the gate to fit a worse candidate, or a broken run.
        if not self._estimate_misses(result) and report.coverage >= self.min_coverage:
            steps.append(t("This run supports {kind}: {value}.", kind=result.kind, value=supported))
        if report.groups < CHECKLIST_BELOW:
            steps.append(t("If these cases are a checklist and not a sample, set 'basis: observed'."))
        return " ".join(steps)

    def _slice(self, part: SliceReport, result: ThresholdResult) -> Reason:
        where = f"{part.column}={part.name}"
        subject = t("{metric} in the slice {where}", metric=self.name, where=where)
        standing = self._standing(subject, result)
        message = t("{standing}.", standing=standing)
        step = t("Fix the candidate in {where}; report.html can filter by slice.", where=where)
        if result.verdict == "BLOCK":
            if result.shown_worse and not _wholly_beyond(result):
                message = self._worse(subject, part, result)
            return self._reason("slice_threshold_missed", "BLOCK", message, step)
        if self.report.basis == "observed":
            step = self._resolve_unknowns()
        elif not _wholly_beyond(result):
            message = t("{standing}, and its estimate misses that.", standing=standing)
        else:
            message = t("{standing}, which could be chance among this many slices.", standing=standing)
            step = t(
                "Fix the failures in {where}, add about {count} groups to it, or give it its own threshold.",
                where=where,
                count=part.groups,
            )
        return self._reason("slice_at_risk", "REVIEW", message, step)
