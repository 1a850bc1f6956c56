"""What each kind of unknown result is called, and what to do about it."""

from collections import Counter
from collections.abc import Mapping

from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.results import Unknown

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
        phrase("not_applicable"),
    )
}  # fmt: skip


def cause_name(cause: str) -> str:
    """Name a kind of unknown result in the current language."""
    return str(CAUSE_NAMES.get(cause, cause))


def count_causes(counts: Mapping[str, int]) -> str:
    """List the kinds of unknown result with their counts, the commonest first."""
    return ", ".join(f"{cause_name(cause)} {count}" for cause, count in Counter(counts).most_common())


def remedy(cause: str) -> str:
    """Say what to do about one kind of unknown result."""
    match cause:
        case Unknown.MISSING_PREDICTION:
            return t("Add the missing predictions; report.html lists their cases as unknown.")
        case Unknown.TARGET_ERROR:
            return t(
                "report.html gives each error: a failed call, or a question edited since. Fix them, and run again."
            )
        case Unknown.MISSING_EVIDENCE:
            return t("Give these cases their evidence or reference answer, or leave them out with 'where'.")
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
        case Unknown.NO_CLAIMS:
            return t("The answers make no claim to check. Leave refusals out with 'where'.")
        case Unknown.EMPTY_REPLY | Unknown.UNREADABLE | Unknown.CONTRADICTORY | Unknown.INVALID_CITATION:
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
