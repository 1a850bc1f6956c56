"""What each kind of unknown result is called, and what to do about it."""

from collections import Counter
from collections.abc import Mapping
from functools import cache

from assay.records.messages import Language, language, t
from assay.records.results import Unknown


def cause_name(cause: str) -> str:
    """In English that is the code itself, as it stands in results.jsonl."""
    return _names(language()).get(cause, cause)


@cache
def _names(_language: Language) -> dict[str, str]:
    """The argument keeps each language's table apart."""
    return {
        Unknown.MISSING_PREDICTION: t("missing_prediction"),
        Unknown.TARGET_ERROR: t("target_error"),
        Unknown.MISSING_EVIDENCE: t("missing_evidence"),
        Unknown.MISSING_VALUE: t("missing_value"),
        Unknown.INVALID_SCORE: t("invalid_score"),
        Unknown.CHECK_ERROR: t("check_error"),
        Unknown.INPUT_TOO_LONG: t("input_too_long"),
        Unknown.TIMEOUT: t("timeout"),
        Unknown.PROVIDER_ERROR: t("provider_error"),
        Unknown.MISSING_REPLY: t("missing_reply"),
        Unknown.TRUNCATED: t("truncated"),
        Unknown.FILTERED: t("filtered"),
        Unknown.REFUSED: t("refused"),
        Unknown.UNFINISHED: t("unfinished"),
        Unknown.EMPTY_REPLY: t("empty_reply"),
        Unknown.UNREADABLE: t("unreadable"),
        Unknown.CONTRADICTORY: t("contradictory"),
        Unknown.INVALID_CITATION: t("invalid_citation"),
        Unknown.NO_CLAIMS: t("no_claims"),
        Unknown.ABSTAINED: t("abstained"),
        Unknown.ORDER_DISAGREEMENT: t("order_disagreement"),
        Unknown.PANEL_SPLIT: t("panel_split"),
        Unknown.NOT_JUDGED: t("not_judged"),
        Unknown.PEOPLE_UNDECIDED: t("people_undecided"),
    }


def count_causes(counts: Mapping[str, int]) -> str:
    """The commonest first."""
    return ", ".join(f"{cause_name(cause)} {count}" for cause, count in Counter(counts).most_common())


def remedy(cause: str) -> str:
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
