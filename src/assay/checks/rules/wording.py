"""Checks on the words of an answer. Width, spacing and (by default) letter case make no difference."""

from collections.abc import Callable, Iterable
from typing import Annotated

from msgspec import Meta

from assay.checks.registry import Check, Score, Scorer, failed
from assay.checks.values import unescaped
from assay.messages import t
from assay.records.rows import Case, Prediction
from assay.text import fold, normalise, states
from assay.text.patterns import UserPattern

Length = Annotated[int, Meta(ge=0)]


def _needles(value: str | tuple[str, ...], tidy: Callable[[str], str]) -> dict[str, str]:
    needles = {tidy(item): item for item in ((value,) if isinstance(value, str) else value)}
    if not needles or "" in needles:
        raise ValueError(t("there is nothing to look for"))
    return needles


def _unstated(answer: str, needles: dict[str, str], tidy: Callable[[str], str]) -> list[str]:
    """Those that the answer holds neither as it stands nor with its JSON escapes decoded."""
    plain = tidy(answer)
    missing = [needle for needle in needles if not states(plain, needle)]
    if missing and "\\" in answer:
        decoded = tidy(unescaped(answer))
        missing = [needle for needle in missing if not states(decoded, needle)]
    return [needles[needle] for needle in missing] if missing else missing


def _lacking(missing: Iterable[str]) -> Score:
    names = ", ".join(missing)
    return failed(t("missing: {names}", names=names)) if names else True


def equals(*, value: str | None = None, case_sensitive: bool = False) -> Check:
    """The answer equals `value`, or by default the case's `ground_truth`."""
    tidy = normalise if case_sensitive else fold

    def scorer(case: Case, prediction: Prediction) -> Score:
        return tidy(prediction.answer or "") == tidy((case.ground_truth or "") if value is None else value)

    if value is None:
        return Check(scorer, applies=lambda case: bool(case.ground_truth), aspect="correct")
    return Check(scorer)


def contains(*, value: str | tuple[str, ...], any_of: bool = False, case_sensitive: bool = False) -> Scorer:
    """The answer holds every `value`, or with `any_of` at least one. Numbers must match whole."""
    tidy = normalise if case_sensitive else fold
    needles = _needles(value, tidy)

    def scorer(case: Case, prediction: Prediction) -> Score:
        missing = _unstated(prediction.answer or "", needles, tidy)
        return not missing or (any_of and len(missing) < len(needles)) or _lacking(missing)

    return scorer


def not_contains(*, value: str | tuple[str, ...], case_sensitive: bool = False) -> Check:
    """The answer holds no `value`, neither as it stands nor inside a JSON string."""
    tidy = normalise if case_sensitive else fold
    needles = _needles(value, tidy)

    def scorer(case: Case, prediction: Prediction) -> Score:
        answer = prediction.answer or ""
        forms = [tidy(form) for form in {answer, unescaped(answer)}]
        found = [shown for needle, shown in needles.items() if any(needle in form for form in forms)]
        return failed(t("found: {names}", names=", ".join(found))) if found else True

    return Check(scorer, layer="generation", reads_everything=True)


def regex(*, pattern: str, absent: bool = False) -> Scorer:
    """The answer matches the Python regular expression `pattern` somewhere, or with `absent` nowhere."""
    search = UserPattern(pattern).search

    def scorer(case: Case, prediction: Prediction) -> Score:
        answer = prediction.answer or ""
        found = search(answer) or search(normalise(unescaped(answer)))
        if found and absent:
            return failed(t("found: {names}", names=found[0][:80]))
        return bool(found) or absent

    return scorer


def must_contain() -> Check:
    """The answer states every fact in the case's `must_contain`."""

    def scorer(case: Case, prediction: Prediction) -> Score:
        return _lacking(_unstated(prediction.answer or "", {fold(fact): fact for fact in case.must_contain}, fold))

    return Check(scorer, applies=lambda case: bool(case.must_contain), aspect="correct")


def max_length(*, value: Length) -> Check:
    """The answer has at most `value` characters."""
    return Check(
        lambda case, prediction: (size := len(prediction.answer or "")) <= value or _length(size), layer="generation"
    )


def min_length(*, value: Length) -> Check:
    """The answer has at least `value` characters, spaces around it aside."""
    return Check(
        lambda case, prediction: (size := len((prediction.answer or "").strip())) >= value or _length(size),
        layer="generation",
    )


def _length(size: int) -> Score:
    return failed(t("{count} characters", count=size))


CHECKS = (equals, contains, not_contains, regex, must_contain, max_length, min_length)
