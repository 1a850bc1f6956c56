"""Applying a rule to a simulated conversation, which is one row and holds several turns."""

from collections.abc import Callable, Sequence
from itertools import islice

from assay.checks.derived import Derived
from assay.checks.inapplicable import is_inapplicable
from assay.records.conversations import SIMULATED, conversation_in, each_turn
from assay.records.phrases import joined, phrase
from assay.records.results import Result
from assay.records.rows import Case, Prediction
from assay.suite.metrics import Metric

# These look for what the case expects, which no single turn has to hold. Any other rule must hold on every turn.
_WHOLE = {"contains", "must_contain", "regex", "citations", "tool_calls", "side_effects"}
_BEST_TURN = {"equals", "exact_match", "token_f1", "rouge", "bleu"}
_BEST_TURN |= {"recall", "precision", "hit_rate", "mrr", "average_precision", "ndcg"}

ScoreRows = Callable[[Sequence[Case], Sequence[Prediction]], list[Result]]


def score_by_turn(
    metric: Metric, score: ScoreRows, cases: Sequence[Case], predictions: Sequence[Prediction]
) -> list[Result]:
    """Score a batch with one rule, and give each simulated conversation the result of the turn that decides it."""
    if not [one for one in predictions if SIMULATED in one.extra] or isinstance(metric.check, Derived):
        return score(cases, predictions)
    entry = metric.entry or {}
    name = entry.get("check")
    if name in _WHOLE and not entry.get("absent"):
        return score(cases, predictions)
    rows = [_turns(case, prediction) for case, prediction in zip(cases, predictions, strict=True)]
    results = iter(score([case for row in rows for case, _ in row], [answer for row in rows for _, answer in row]))
    return [_deciding(list(islice(results, len(row))), metric, name in _BEST_TURN) for row in rows]


def _turns(case: Case, prediction: Prediction) -> list[tuple[Case, Prediction]]:
    conversation = None if prediction.error else conversation_in(prediction)
    return list(each_turn(case, prediction, conversation.turns if conversation else ())) or [(case, prediction)]


def _deciding(results: list[Result], metric: Metric, best: bool) -> Result:
    """Choose the worst turn, or the best. An unknown turn decides unless another already has the extreme score."""
    numbered = [(number, result) for number, result in enumerate(results, 1) if not is_inapplicable(result)]
    if len(results) == 1 or not numbered:
        return results[-1]
    lowest, highest = metric.policy.range

    def rank(turn: tuple[int, Result]) -> tuple[int, float]:
        if turn[1].score is None:
            return 1, 0.0
        above_worst = abs(turn[1].score - metric.policy.worst)
        distance = highest - lowest - above_worst if best else above_worst
        return (2 if distance else 0), distance

    number, result = min(numbered, key=rank)
    if result.score == highest and not result.why:
        return result
    return result.because(joined([phrase("turn {number}", number=number), result.why], ": "))
