"""What a reader should know beside the verdict, and a stored report in the reader's language."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import structs

from assay.files import cells
from assay.gate.estimators import ESTIMATORS
from assay.gate.index import CaseIndex
from assay.gate.reasons import conclude, explain, what_was_shown
from assay.gate.stats.bounds import Mask
from assay.records.messages import Language, language, t
from assay.records.phrases import phrase
from assay.records.report import Notice, Report
from assay.records.text.figures import figure
from assay.report.view import main_cause
from assay.suite import Suite

_OF_PRODUCTION = ("has_evidence", "answered")
"""The columns in which imported traces say how a request went."""
_FAMILIES = {
    "gpt": r"gpt|davinci|\bo\d\b",
    "claude": r"claude|sonnet|opus|haiku",
    "gemini": r"gemini|gemma|palm",
    "deepseek": r"deepseek",
    "qwen": r"qwen|qwq",
    "llama": r"(?<!o)llama",
    "mistral": r"mi[sx]tral",
    "glm": r"glm",
    "kimi": r"kimi|moonshot",
}


def model_family(name: str) -> str:
    """Guess a model's family from its name."""
    name = name.lower().rpartition("/")[2]
    return next(
        (family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), re.split(r"[-_:\d]", name)[0]
    )


def family_notices(suite: Suite) -> Iterator[Notice]:
    """Warn of each judge that is of the same model family as the candidate."""
    generator = suite.generator
    for name, judge in suite.used_judges.items():
        families = {model_family(provider.spec.name) for provider in judge.providers if provider.spec.name}
        if generator and model_family(generator) in families:
            message = phrase(
                "The judge '{judge}' and the candidate are of one model family, and judges tend to favour their own.",
                judge=name,
            )
            yield Notice.of("same_family", message)


def repeat_notices(index: CaseIndex) -> Iterator[Notice]:
    """Say how many groups were merged, and how to keep apart cases that only look alike."""
    if index.merged_groups:
        message = phrase(
            "Cases or groups that repeat another's question, and count as one group with it: {count}. "
            "If another column makes them different questions, name it under 'variables' in the suite.",
            count=index.merged_groups,
        )
        yield Notice.of("repeated_questions", message)


def unchecked_notices(suite: Suite, applies: Mapping[str, Mask]) -> Iterator[Notice]:
    """Count the cases that no metric checks, and those that a metric skips because production did badly on them."""
    if applies and (count := int((~np.any(list(applies.values()), axis=0)).sum())):
        yield Notice.of("unchecked_cases", phrase("Cases that no metric checked: {count}.", count=count))
    for name, metric in suite.metrics.items():
        where = (metric.entry or {}).get("where") or {}
        column = next((key for key in _OF_PRODUCTION if cells.comparable(where.get(key, "")) == "true"), None)
        if column and metric.policy.gates and (count := int((~applies[name]).sum())):
            message = phrase(
                "Cases that {metric} left out: {count}. Its 'where' asks for '{column}', which tells what production "
                "did, so this metric cannot see the candidate fail where production had nothing.",
                metric=name,
                count=count,
                column=column,
            )
            yield Notice.of("chosen_by_production", message)


def retest_notices(count: int) -> Iterator[Notice]:
    """Say how many replies come from an earlier retest, of which a later commit would show no other trace."""
    if count:
        yield Notice.of("retested_replies", phrase("Replies that come from an earlier --retest: {count}.", count=count))


def _worse_within_margin(report: Report, name: str) -> bool:
    drops = (result for result in report.metrics[name].thresholds if result.kind == "max_drop")
    change = report.metrics[name].change
    if change is None or not any(result.verdict == "PASS" for result in drops):
        return False
    return change.low > 0 if report.policy.metrics[name].lower_is_better else change.high < 0


def _with_raw_value(report: Report, name: str) -> str:
    """A corrected value can be 100% beside flagged answers, so the reader needs the judge's own figure too."""
    raw, metric = report.metrics[name].uncorrected, report.policy.metrics[name]
    if raw is None:
        return name
    return t("{metric} (the judge alone: {value})", metric=name, value=figure(raw, metric.range, metric.pairwise))


def verdict_notices(report: Report) -> Iterator[Notice]:
    """Derive the notices that follow from a report's own figures."""
    if report.uncertified:
        yield Notice(
            "uncertified", t("UNCERTIFIED: judges were taken at their word, and their errors are not in the bounds.")
        )
    if profile := report.manifest.profile:
        yield Notice("profile", t("This is the '{profile}' profile of the suite.", profile=profile))
    if worse := [name for name in report.metrics if _worse_within_margin(report, name)]:
        message = t("Shown to be worse than the baseline, though within max_drop: {metrics}.", metrics=", ".join(worse))
        yield Notice("worse_within_margin", message)
    if names := ", ".join(name for name, metric in report.metrics.items() if metric.basis == "observed"):
        message = t("Decided as a checklist, which says nothing about other cases: {metrics}.", metrics=names)
        yield Notice("observed_basis", message)
    for estimator in reversed(ESTIMATORS):
        if used := [name for name, metric in report.metrics.items() if metric.correction == estimator.name]:
            yield from estimator().notices(", ".join(_with_raw_value(report, name) for name in used))
    if reviewed := sum(metric.reviewed for metric in report.metrics.values()):
        yield Notice("reviewed", t("The candidate's results that people decided in a review: {count}.", count=reviewed))
    not_compared = [name for name, metric in report.metrics.items() if metric.change is None and metric.reviewed]
    if not_compared and report.manifest.baseline:
        message = t(
            "No change is shown for {metrics}: the judge is not qualified, and no threshold needed people to label "
            "the baseline's answers.",
            metrics=", ".join(not_compared),
        )
        yield Notice("baseline_not_labelled", message)
    if skipped := max(metric.not_judged for metric in report.metrics.values()):
        message = t("Judging stopped early, with {count} cases unjudged; --judge-all judges everything.", count=skipped)
        yield Notice("stopped_early", message)
    if (attempts := report.attempts).number > 1:
        earlier = ", ".join(f"{verdict} ×{count}" for verdict, count in Counter(attempts.earlier_verdicts).items())
        counts = {"number": attempts.number, "retests": attempts.retests, "verdicts": earlier or "-"}
        message = t("Attempt {number} at this change; retests: {retests}; earlier verdicts: {verdicts}.", **counts)
        yield Notice("attempts", message)


def reworded(report: Report, written_in: Language) -> Report:
    """Return a stored report with its conclusion, reasons, findings, notices and judges in the reader's language."""
    if written_in == language():
        return report
    judges = {name: judge.reworded() for name, judge in report.judges.items()}
    derived = {notice.code: notice for notice in verdict_notices(report)}
    notices = [derived.get(notice.code) or notice.reworded() for notice in report.notices]
    findings = {(reason.code, reason.metric): reason.finding for reason in report.reasons}
    reasons = [
        reason.with_finding(findings.get((reason.code, reason.metric), ""))
        for reason in explain(report.policy, report.metrics, judges, notices)
    ]
    cause = main_cause(report.attribution) if report.verdict == "BLOCK" else ""
    shown = what_was_shown(report.policy, report.metrics)
    conclusion = " ".join(filter(None, [conclude(report.verdict, reasons, report.metrics), cause, shown]))
    return structs.replace(report, judges=judges, notices=notices, reasons=reasons, conclusion=conclusion, shown=shown)
