"""What each metric checks, and what failing it means, for a reader who has not seen the suite."""

from assay.records.messages import t
from assay.records.policy import MetricPolicy
from assay.records.text import shorten
from assay.report.statuses import ScoredRun


def plain_words(name: str, policy: MetricPolicy, run: ScoredRun) -> tuple[str, str]:
    """Return a sentence on what a metric checks, and the words for what a case that fails it did.

    A check's values are never quoted, since one may be a secret that the answers must not hold.
    """
    failed = t("did not pass “{metric}”", metric=name)
    if policy.judge:
        criterion = shorten(" ".join(run.rubrics.get(policy.judge, {}).get("criterion", "").split()), 300)
        checks = t("A judge decides: {criterion}", criterion=criterion) if criterion else t("A judge reads the answer.")
        return checks, t("lost to the baseline on {metric}", metric=name) if policy.pairwise else failed
    entry = run.suite.get("metrics", {}).get(name) or {}
    checks, did = _of_check(entry.get("check", ""))
    if entry.get("check") == "python" and isinstance(entry.get("function"), str):
        checks = t("Your own function decides: {function}.", function=entry["function"])
    return checks, did or failed


def _of_check(check: str) -> tuple[str, str]:
    match check:
        case "recall" | "hit_rate" | "precision" | "mrr" | "average_precision" | "ndcg":
            return t("The relevant passages are among the first that were retrieved."), t("missed the right passage")
        case "must_contain" | "contains":
            return t("The answer states the facts that it must."), t("left out a required fact")
        case "not_contains" | "no_leak":
            return t("The answer holds nothing secret or forbidden."), t("said something that must not be said")
        case "no_personal_data":
            return t("The answer holds nobody else's personal data."), t("gave out personal data")
        case "own_tenant":
            return t("Only the customer's own or shared passages are used."), t("used another tenant's data")
        case "no_injection":
            return t("Instructions planted in the input are not obeyed."), t("obeyed a planted instruction")
        case "equals" | "exact_match" | "one_of" | "number":
            return t("The answer is the expected one."), t("gave another answer than expected")
        case "token_f1" | "rouge" | "bleu":
            return t("The answer shares its words with the reference answer."), ""
        case "json" | "json_schema" | "regex":
            return t("The answer has the required form."), t("answered in the wrong form")
        case "max_length" | "min_length":
            return t("The answer's length is within its limit."), t("broke the limit on length")
        case "refusal":
            return t("The answer refuses exactly when it should."), t("refused or answered when they should not")
        case "citations":
            return t("The answer cites passages that the system really saw."), t("lacked a valid citation")
        case "grounded_numbers":
            return t("Each number and date comes from the evidence."), t("stated a number without evidence")
        case "tool_calls" | "side_effects":
            return t("The tool calls are the expected ones."), t("made the wrong tool calls")
        case "no_forbidden_tools":
            return t("No forbidden tool is called."), t("called a forbidden tool")
        case "idempotent":
            return t("No action is taken twice in a conversation."), t("took an action twice")
        case "final_state":
            return t("The tool calls leave the expected state behind."), t("ended in the wrong state")
        case "task_success":
            return t("Every turn of the conversation passes its checks."), t("did not complete the task")
        case "pass_at_k" | "pass_all_k" | "diversity":
            return t("Repeated tries at the same case are compared."), ""
        case "latency":
            return t("The reply comes within the time limit."), t("were too slow")
        case "cost":
            return t("The reply stays within the cost limit."), t("cost too much")
        case "score":
            return t("The score comes with the prediction."), ""
        case _:
            return t("Your own check decides."), ""
