"""The one place where a check meets a prediction, and whatever it returns or raises becomes a result."""

from collections.abc import Callable
from dataclasses import replace
from typing import SupportsFloat, TypeGuard

from msgspec import structs

from assay.checks.registry import Check, Returned, Score, out_of_range, unknown
from assay.checks.values import ABSENT, as_text, at_path, parse_json
from assay.files.user_code.functions import describe
from assay.records.conversations import broken_by_simulator, conversation_in
from assay.records.masking import KEY_IN_REPLY, mask
from assay.records.phrases import Phrase, edited, joined, phrase
from assay.records.results import FAILED, LEAK, PASSED, Result, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten
from assay.records.text.visible import is_blank, visible_text

WRITTEN = "answer_as_written"
_MISSING = unknown(Unknown.MISSING_PREDICTION)


def unusable(prediction: Prediction, needs_answer: bool = True) -> Result | None:
    """Return the unknown result of a prediction that is missing or broken, or None if it can be scored."""
    if prediction.error:
        why = phrase("the reply holds a key") if prediction.error == KEY_IN_REPLY else shorten(prediction.error, 300)
        cause = Unknown.SIMULATOR_ERROR if broken_by_simulator(prediction) else Unknown.TARGET_ERROR
        return unknown(cause, prediction.error_phrase or why)
    return _MISSING if prediction.answer is None and (needs_answer or prediction.missing) else None


def as_shown(prediction: Prediction) -> Prediction:
    """Return the prediction as a customer would read it. If that changes the answer, `extra` keeps the original."""
    answer = prediction.answer
    if answer and (shown := visible_text(answer)) != answer:
        prediction = structs.replace(prediction, answer=shown, extra=prediction.extra | {WRITTEN: answer})
    if not prediction.earlier_turns:
        return prediction
    turns = tuple(
        structs.replace(turn, content=visible_text(turn.content)) if turn.role == "assistant" else turn
        for turn in prediction.earlier_turns
    )
    return structs.replace(prediction, earlier_turns=turns)


def narrow(prediction: Prediction, field: str, reads_everything: bool = False) -> Prediction | Result:
    """Return the prediction with one field of its JSON answer as the answer, or the failure to find that field."""
    if conversation := conversation_in(prediction):
        turns = [narrow(turn.agent, field, reads_everything) for turn in conversation.turns]
        said = "\n\n".join(turn.answer or "" for turn in turns if isinstance(turn, Prediction))
        return next((turn for turn in turns if isinstance(turn, Result)), structs.replace(prediction, answer=said))
    answer = prediction.answer or ""
    document = parse_json(answer)
    value = at_path(parse_json(visible_text(answer)) if document is ABSENT else document, field)
    if value is ABSENT or value is None:
        return Result(0.0, layer="generation").because(
            phrase("the answer is not JSON with a field '{name}'", name=field)
        )
    text = as_text(value)
    return structs.replace(prediction, answer=text if reads_everything else visible_text(text))


def for_judge(prediction: Prediction, field: str | None) -> Prediction | Result:
    """Return what a judge or a labeller should read of a usable prediction, or the result if there is nothing."""
    shown = as_shown(prediction)
    return _all_hidden(prediction, shown) or (narrow(shown, field) if field else shown)


def _all_hidden(written: Prediction, shown: Prediction) -> Result | None:
    if shown.answer != written.answer and is_blank(shown.answer or "") and not shown.tool_calls:
        return unknown(Unknown.EMPTY_REPLY, phrase("the answer holds only reasoning or hidden text"))
    return None


def on_field(check: Check, field: str, worst: float) -> Check:
    """Return the check, applied to one field of a JSON answer."""

    def scorer(case: Case, prediction: Prediction) -> Returned:
        narrowed = narrow(prediction, field, check.reads_everything)
        if isinstance(narrowed, Result):
            return structs.replace(narrowed, score=worst)
        return check.score(case, narrowed)

    return replace(check, score=scorer, needs_answer=True)


def guarded(check: Check) -> Callable[[Case, Prediction], Result]:
    """Return a scorer that shows the check what it should read, and gives a result whatever the check does."""
    scorer, needs_answer, (lowest, highest) = check.score, check.needs_answer, check.range
    reads_everything = check.reads_everything
    unit = lowest <= 0 and highest >= 1

    def score(case: Case, prediction: Prediction) -> Result:
        if (prediction.answer is None or prediction.error) and (problem := unusable(prediction, needs_answer)):
            if reads_everything and prediction.error == KEY_IN_REPLY:
                return Result(lowest, label=LEAK).because(phrase("the reply holds a key"))
            return problem
        shown = prediction if reads_everything else as_shown(prediction)
        try:
            value = scorer(case, shown)
        except (Exception, SystemExit) as error:
            return check_error(error)
        if value is True and unit and shown is prediction:
            return PASSED
        if isinstance(value, Score):
            return _annotated(result_of(value.value, prediction, shown), value)
        return result_of(value, prediction, shown)

    def result_of(value: object, prediction: Prediction, shown: Prediction) -> Result:
        if value is True and unit:
            return PASSED if shown is prediction or not needs_answer else _all_hidden(prediction, shown) or PASSED
        if value is False and unit:
            return FAILED
        result = value if isinstance(value, Result) else Result(float(value) if _is_number(value) else None)
        if result.unknown or (result.score is not None and lowest <= result.score <= highest):
            return result
        return out_of_range(shorten(repr(value)), lowest, highest)

    return score


def check_error(error: BaseException) -> Result:
    """Return the unknown result of a check that raised. An error that Assay worded stays translatable."""
    if error.args and isinstance(error.args[0], Phrase):
        return unknown(Unknown.CHECK_ERROR, edited(error.args[0], mask))
    return unknown(Unknown.CHECK_ERROR, shorten(describe(error), 300))


def _annotated(result: Result, given: Score) -> Result:
    # Half of a surrogate pair could not be saved.
    reason, label = (str(text or "").encode(errors="replace").decode() for text in (given.reason, given.label))
    return structs.replace(result, label=label or None).because(joined([result.why, reason]))


def _is_number(value: object) -> TypeGuard[SupportsFloat]:
    # Testing for a protocol takes longer than most rules do, so the usual type comes first.
    return isinstance(value, float) or (isinstance(value, SupportsFloat) and getattr(value, "ndim", 0) == 0)
