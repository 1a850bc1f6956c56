"""What to do about each kind of unknown result."""

from assay.messages import t
from assay.records.results import Unknown


def remedy(cause: str) -> str:
    match cause:
        case Unknown.MISSING_PREDICTION:
            return t("Add the missing predictions; report.html lists their cases as unknown.")
        case Unknown.TARGET_ERROR:
            return t("Fix the errors that the system under test gave, and run again.")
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
        case _:
            return t("Have a person label these cases: 'assay review export' writes a sheet, or use 'assay serve'.")
