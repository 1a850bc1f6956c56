"""Checks on the words of an answer. Width, spacing, a number's form and (by default) case make no difference."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from assay.checks.registry import Check, Returned, failed, no_value, nothing_found
from assay.checks.values import unescaped
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.rows import Case, Prediction
from assay.records.text import normalise
from assay.records.text.facts import mentions, states
from assay.records.text.numbers import by_value
from assay.records.text.patterns import UserPattern
from assay.records.text.visible import is_blank, names_markup, visible_text, without_emphasis

Length = Annotated[int, Meta(ge=0)]


def _needles(value: str | tuple[str, ...]) -> list[str]:
    needles = list(dict.fromkeys((value,) if isinstance(value, str) else value))
    if not needles or not all(map(normalise, needles)):
        raise ValueError(t("there is nothing to look for"))
    return needles


def _forms(answer: str) -> list[str]:
    """Return the answer as it stands, and without JSON escapes and Markdown emphasis if it has any."""
    plain = without_emphasis(unescaped(answer))
    return [answer] if plain == answer else [answer, plain]


def _all_forms(answer: str) -> list[str]:
    """A banned text counts in the hidden part of an answer too, and where something hidden splits it in two."""
    shown = visible_text(answer)
    return _forms(answer) if shown == answer else _forms(answer) + _forms(shown)


def _unstated(answer: str, facts: Iterable[str], case_sensitive: bool = False) -> list[str]:
    missing = []
    for fact in facts:
        if not states(answer, fact, case_sensitive):
            missing.append(fact)
    for form in _forms(answer)[1:] if missing else ():
        missing = [fact for fact in missing if not states(form, fact, case_sensitive)]
    return missing


def _lacking(missing: list[str]) -> Returned:
    return failed(phrase("missing: {names}", names=", ".join(missing))) if missing else True


def equals(*, value: str | None = None, case_sensitive: bool = False) -> Check:
    """The answer equals `value`, or by default the case's `ground_truth`. Numbers count by value."""

    def scorer(case: Case, prediction: Prediction) -> Returned:
        answer, expected = prediction.answer or "", (case.ground_truth or "") if value is None else value
        return answer == expected or by_value(answer, case_sensitive) == by_value(expected, case_sensitive)

    if value is None:
        return Check(scorer, applies=lambda case: not is_blank(visible_text(case.ground_truth or "")), aspect="correct")
    return Check(scorer)


def contains(*, value: str | tuple[str, ...], any_of: bool = False, case_sensitive: bool = False) -> Check:
    """The answer holds every `value`, or with `any_of` at least one. Numbers match whole and by value."""
    needles = _needles(value)
    markup = [needle for needle in needles if names_markup(needle)]
    facts = [needle for needle in needles if needle not in markup]

    def scorer(case: Case, prediction: Prediction) -> Returned:
        answer = prediction.answer or ""
        missing = _unstated(visible_text(answer) if markup else answer, facts, case_sensitive)
        if markup:
            missing += _unstated(answer, markup, case_sensitive)
        return not missing or (any_of and len(missing) < len(needles)) or _lacking(missing)

    return Check(scorer, reads_everything=bool(markup))


def not_contains(*, value: str | tuple[str, ...], case_sensitive: bool = False) -> Check:
    """The answer holds no `value`: not in its reasoning, inside a JSON string, or with a number in another form."""
    needles = _needles(value)

    def scorer(case: Case, prediction: Prediction) -> Returned:
        forms = _all_forms(prediction.answer or "")
        found = {needle: None for needle in needles for form in forms if mentions(form, needle, case_sensitive)}
        return failed(phrase("found: {names}", names=", ".join(found))) if found else nothing_found(prediction)

    return Check(scorer, layer="generation", reads_everything=True)


def regex(*, pattern: str, absent: bool = False) -> Check:
    """The answer matches the Python regular expression `pattern` somewhere, or with `absent` nowhere."""
    if not pattern:
        raise ValueError(t("there is nothing to look for"))
    search = UserPattern(pattern).search

    def matches(case: Case, prediction: Prediction) -> Returned:
        answer = prediction.answer or ""
        if search(answer):
            return nothing_found(prediction)
        tidy = normalise(unescaped(answer))
        return tidy != answer and bool(search(tidy)) and nothing_found(prediction)

    def matches_nowhere(case: Case, prediction: Prediction) -> Returned:
        forms = _all_forms(prediction.answer or "")
        for form in dict.fromkeys([*forms, *map(normalise, forms)]):
            if found := search(form):
                return failed(phrase("found: {names}", names=found[0][:80]))
        return nothing_found(prediction)

    return Check(matches_nowhere if absent else matches, reads_everything=absent or names_markup(pattern))


def must_contain() -> Check:
    """The answer states every fact in the case's `must_contain`."""

    def scorer(case: Case, prediction: Prediction) -> Returned:
        missing = _unstated(prediction.answer or "", case.must_contain)
        return no_value("must_contain") if missing and not any(map(normalise, missing)) else _lacking(missing)

    return Check(scorer, applies=lambda case: bool(case.must_contain), aspect="correct")


def max_length(*, value: Length) -> Check:
    """The answer has at most `value` characters."""

    def scorer(case: Case, prediction: Prediction) -> Returned:
        size = len(prediction.answer or "")
        return size <= value or _length(size)

    return Check(scorer, layer="generation")


def min_length(*, value: Length) -> Check:
    """The answer has at least `value` characters, spaces around it aside."""

    def scorer(case: Case, prediction: Prediction) -> Returned:
        answer = prediction.answer or ""
        size = 0 if is_blank(answer) else len(answer.strip())
        return size >= value or _length(size)

    return Check(scorer, layer="generation")


def _length(size: int) -> Returned:
    return failed(phrase("{count} characters", count=size))


CHECKS = (equals, contains, not_contains, regex, must_contain, max_length, min_length)
