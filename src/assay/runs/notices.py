"""What a reader should know beside the verdict."""

import re
from collections.abc import Iterator

from assay.gate.index import CaseIndex
from assay.records.messages import t
from assay.records.report import Notice, Report
from assay.suite import Suite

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
    name = name.lower().rpartition("/")[2]
    return next(
        (family for family, pattern in _FAMILIES.items() if re.search(pattern, name)), re.split(r"[-_:\d]", name)[0]
    )


def family_notices(suite: Suite) -> Iterator[Notice]:
    generator = suite.generator
    for name, judge in suite.used_judges.items():
        families = {model_family(provider.spec.name) for provider in judge.providers if provider.spec.name}
        if generator and model_family(generator) in families:
            message = t(
                "The judge '{judge}' and the candidate are of one model family, and judges tend to favour their own.",
                judge=name,
            )
            yield Notice("same_family", message)


def repeat_notices(index: CaseIndex) -> Iterator[Notice]:
    """Say how many groups were merged, and how to keep apart cases that only look alike."""
    if index.merged_groups:
        message = t(
            "Cases or groups that repeat another's question, and count as one group with it: {count}. "
            "If another column makes them different questions, name it under 'variables' in the suite.",
            count=index.merged_groups,
        )
        yield Notice("repeated_questions", message)


def retest_notices(count: int) -> Iterator[Notice]:
    """Attempts are counted by change, so a later commit would show no trace of the retest that it rests on."""
    if count:
        yield Notice("retested_replies", t("Replies that come from an earlier --retest: {count}.", count=count))


def _worse_within_margin(report: Report, name: str) -> bool:
    drops = (result for result in report.metrics[name].thresholds if result.kind == "max_drop")
    change = report.metrics[name].change
    if change is None or not any(result.verdict == "PASS" for result in drops):
        return False
    return change.low > 0 if report.policy.metrics[name].lower_is_better else change.high < 0


def verdict_notices(report: Report) -> Iterator[Notice]:
    def metrics(**fields: object) -> str:
        return ", ".join(
            name
            for name, metric in report.metrics.items()
            if all(getattr(metric, key) == value for key, value in fields.items())
        )

    if report.uncertified:
        yield Notice(
            "uncertified", t("UNCERTIFIED: judges were taken at their word, and their errors are not in the bounds.")
        )
    if profile := report.manifest.profile:
        yield Notice("profile", t("This is the '{profile}' tier of the suite.", profile=profile))
    if worse := [name for name in report.metrics if _worse_within_margin(report, name)]:
        message = t("Shown to be worse than the baseline, though within max_drop: {metrics}.", metrics=", ".join(worse))
        yield Notice("worse_within_margin", message)
    if names := metrics(basis="observed"):
        yield Notice(
            "observed_basis",
            t("Decided as a checklist, which says nothing about other cases: {metrics}.", metrics=names),
        )
    if names := metrics(correction="certificate"):
        message = t("Corrected for the judge's error, assumed to be as in calibration: {metrics}.", metrics=names)
        yield Notice("certificate_correction", message)
    if names := metrics(correction="audit"):
        yield Notice("audit_correction", t("Corrected by a random human audit of this run: {metrics}.", metrics=names))
    if reviewed := sum(metric.reviewed for metric in report.metrics.values()):
        yield Notice("reviewed", t("Results that people decided in a review: {count}.", count=reviewed))
    if skipped := max(metric.not_judged for metric in report.metrics.values()):
        message = t("Judging stopped early, with {count} cases unjudged; --judge-all judges everything.", count=skipped)
        yield Notice("stopped_early", message)
    if (attempts := report.attempts).number > 1:
        message = t(
            "Attempt {number} at this change; retests: {retests}; earlier verdicts: {verdicts}.",
            number=attempts.number,
            retests=attempts.retests,
            verdicts=", ".join(
                f"{verdict} ×{attempts.earlier_verdicts.count(verdict)}"
                for verdict in dict.fromkeys(attempts.earlier_verdicts)
            )
            or "-",
        )
        yield Notice("attempts", message)
