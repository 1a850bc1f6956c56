"""What an agent did: its tool calls, their effects, and whether the task got done."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import msgspec

from assay.checks.apply import unusable
from assay.checks.derived import Derived, Sheet, with_earlier_turns
from assay.checks.registry import Check, Returned, failed, no_value, unknown
from assay.checks.tool_calls import Arguments, Call, difference, read_calls, same
from assay.checks.values import as_text, canonical
from assay.files import cells
from assay.files.user_code.functions import Function, load_function
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.phrases import Wording, phrase
from assay.records.results import PASSED, Result, Unknown
from assay.records.rows import Case, Prediction
from assay.records.text import shorten


def tool_calls(
    *,
    arguments: Arguments = "exact",
    order: Literal["exact", "any"] = "exact",
    extra_calls: bool = False,
    ignore: tuple[str, ...] = (),
) -> Check:
    """The calls are the case's `expected_tool`, by name, arguments and order. Arguments in `ignore` do not count."""

    def scorer(case: Case, prediction: Prediction) -> Returned:
        if prediction.tool_calls is None:
            return unrecorded()
        expected, actual = (_calls(given, ignore) for given in (case.expected_tool, prediction.tool_calls))
        return _unless(difference(expected, actual, arguments, order == "exact", extra_calls))

    return Check(scorer, lambda case: _expected(case) is not None, needs_answer=False, layer="tools")


def side_effects(*, tools: tuple[str, ...], arguments: Arguments = "exact", ignore: tuple[str, ...] = ()) -> Check:
    """Of the `tools` that change something, exactly those in `expected_tool` were called; none if it is blank."""
    if not tools:
        raise ValueError(t("there is nothing to look for"))

    def scorer(case: Case, prediction: Prediction) -> Returned:
        if prediction.tool_calls is None:
            return unrecorded()
        expected, actual = (
            [call for call in _calls(given, ignore) if call.is_one_of(tools)]
            for given in (case.expected_tool or [], prediction.tool_calls)
        )
        return _unless(difference(expected, actual, arguments, ordered=False, extra_calls=False))

    def applies(case: Case) -> bool:
        _expected(case)
        return True

    return Check(scorer, applies, needs_answer=False, layer="tools")


def idempotent(
    *, tools: tuple[str, ...] = (), key: str | None = None, shadow: str | None = None, folder: Path
) -> Check:
    """No effect happens twice in a conversation.

    Recorded: no call to `tools` is made again, unless with the same value of the argument `key`, which each must have.
    With `shadow`: sending every call twice leaves the same state as sending it once.
    """
    if bool(tools) == bool(shadow) or (key and shadow):
        raise ValueError(t("give either 'tools' or 'shadow'"))
    function = load_function(shadow, folder) if shadow else None

    def scorer(case: Case, so_far: Sequence[Prediction]) -> Returned:
        if (calls := _all_calls(so_far)) is None:
            return unrecorded()
        if function is None:
            return _unless(_repeated_effect([call for call in calls if call.is_one_of(tools)], key))
        once, twice = (_shadow_state(function, case, [call for call in calls for _ in range(n)]) for n in (1, 2))
        return same(once, twice) or failed(phrase("sent twice, the calls leave {state}", state=_shown(twice)))

    digest = function.digest if function else None
    return Derived(derive=with_earlier_turns(scorer), needs_answer=False, digest=digest, layer="tools")


def _repeated_effect(calls: list[Call], key: str | None) -> Wording | None:
    effects: dict[tuple[str, str], Any] = {}
    for call in calls:
        token = call.arguments.get(key) if isinstance(call.arguments, dict) else None
        if key and token in (None, ""):
            return phrase("{call} has no '{key}'", call=call, key=key)
        effect = (call.name, canonical(call.without([key or ""]).arguments or {}))
        if effect in effects and (not key or effects[effect] != token):
            return phrase("done twice: {call}", call=call)
        effects[effect] = token
    return None


def final_state(*, shadow: str | None = None, exact: bool = False, folder: Path) -> Check:
    """The state holds the case's `expected_state`, and with `exact` nothing more.

    It is the prediction's `state`, or what your `shadow(case, calls)` returns for the conversation's calls so far.
    """
    function = load_function(shadow, folder) if shadow else None

    def scorer(case: Case, so_far: Sequence[Prediction]) -> Returned:
        if function is None:
            state = cells.structured(so_far[-1].extra.get("state"))
        elif (calls := _all_calls(so_far)) is None:
            return unrecorded()
        else:
            state = _shadow_state(function, case, calls)
        if state is None:
            return no_value("state")
        expected = cells.structured(case.extra["expected_state"])
        return same(expected, state, subset=not exact) or failed(
            phrase("expected the state {expected}, got {actual}", expected=_shown(expected), actual=_shown(state))
        )

    return Derived(
        derive=with_earlier_turns(scorer),
        applies=lambda case: "expected_state" in case.extra,
        needs_answer=False,
        digest=function.digest if function else None,
    )


def task_success(*, of: tuple[str, ...]) -> Check:
    """Every metric in `of` gave full marks, on every turn of the conversation. It is scored once, on the last turn."""
    if not of:
        raise ValueError(t("there is nothing to look for"))

    def derive(sheet: Sheet, applies: Sequence[bool]) -> Iterator[tuple[int, Result]]:
        for turns in sheet.episodes:
            found = [(name, result) for turn in turns for name in of if (result := sheet.results[name][turn])]
            if found and applies[turns[-1]]:
                failures = (
                    failed(phrase("failed {metric}", metric=name)) for name, one in found if one.score not in (None, 1)
                )
                unknowns = (result for _, result in found if result.unknown)
                # A turn may have broken where none of the metrics applies.
                broken = filter(None, (unusable(sheet.predictions[turn], needs_answer=False) for turn in turns))
                yield turns[-1], next(chain(failures, unknowns, broken), PASSED)

    return Derived(derive=derive, of=of)


def unrecorded() -> Result:
    """Return the unknown result of a prediction that does not say which tools it called."""
    return unknown(
        Unknown.MISSING_VALUE, phrase("no 'tool_calls' were recorded; an empty list says that there were none")
    )


def _expected(case: Case) -> list[Call] | None:
    """Read the case's expected calls. A fault in them stops the run before anything is paid for."""
    try:
        return None if case.expected_tool is None else read_calls(case.expected_tool, expected=True)
    except ValueError as error:
        raise InputError(t("The 'expected_tool' of the case '{id}': {cause}", id=case.id, cause=error)) from None


def _calls(given: Any, ignore: tuple[str, ...]) -> list[Call]:
    return [call.without(ignore) for call in read_calls(given)]


def _all_calls(predictions: Sequence[Prediction]) -> list[Call] | None:
    if any(prediction.tool_calls is None for prediction in predictions):
        return None
    return [call for prediction in predictions for call in read_calls(prediction.tool_calls)]


def _shadow_state(shadow: Function, case: Case, calls: list[Call]) -> Any:
    given = [{"name": call.name, "arguments": deepcopy(call.arguments or {})} for call in calls]
    if (state := shadow.call(deepcopy(case), given)) is None:
        raise ValueError(phrase("the shadow function returned no state"))
    # An object is read by its attributes, since its printed form may be the same for different states.
    return cells.plain(msgspec.to_builtins(state, builtin_types=(datetime,), enc_hook=_attributes))


def _attributes(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else vars(value)


def _shown(state: Any) -> str:
    return shorten(as_text(state), 160)


def _unless(problem: Wording | None) -> Returned:
    return failed(problem) if problem else True


CHECKS = (tool_calls, side_effects, idempotent, final_state, task_success)
