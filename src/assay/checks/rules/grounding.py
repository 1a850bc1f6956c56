"""What code alone can say about an answer and the evidence that the system saw."""

import re
from collections.abc import Iterator, Sequence, Set
from decimal import Decimal
from functools import lru_cache
from typing import Any

from assay.checks.registry import Check, Score, failed, unknown
from assay.checks.values import ABSENT, as_text, at_path, parse_json, strings_in, unescaped
from assay.messages import t
from assay.records.evidence import citable_names, seen_evidence
from assay.records.results import Result, Unknown
from assay.records.rows import Case, Passage, Prediction
from assay.text import quotes, shorten
from assay.text.figures import listing
from assay.text.formatting import without_list_numbers
from assay.text.marks import cited_ids, without_marks
from assay.text.patterns import UserPattern
from assay.text.quantities import Day, Number, quantities

_NO_EVIDENCE = unknown(Unknown.MISSING_EVIDENCE)
_ID_KEYS = ("id", "doc_id", "chunk_id", "document_id", "evidence_id", "source")
_in_passage = lru_cache(1024)(quantities)


def citations(*, path: str = "citations", pattern: str | None = None, required: bool = True) -> Check:
    """The answer cites something, and all that it cites or quotes is in what the system saw.

    Citations are marks such as [E1] or [2], or what `pattern` captures, and the list at `path` in a JSON answer.
    """
    marks = None if pattern is None else UserPattern(pattern)
    if marks and marks.groups > 1:
        raise ValueError(t("the pattern may have one group at most"))

    def cited(answer: str, known: Set[str]) -> Iterator[tuple[str, str]]:
        value = parse_json(answer)
        yield from _listed(at_path(value, path))
        for text in strings_in(value) if isinstance(value, dict) else [answer]:
            yield from ((name, "") for name in (marks.findall(text) if marks else cited_ids(text, known)))

    def scorer(case: Case, prediction: Prediction) -> Score:
        passages = seen_evidence(case, prediction)
        if prediction.retrieved is None and not passages:
            return _NO_EVIDENCE
        known = citable_names(passages)
        found = list(dict.fromkeys(cited(prediction.answer or "", known)))
        if not found and required:
            # Having nothing to cite may be retrieval's fault; inventing a citation never is.
            return Result(0.0, detail=t("no citation"), layer="outcome")
        if invented := [name for name, _ in found if name not in known]:
            return failed(t("cited but never seen: {ids}", ids=listing(invented)))
        return _check_quotes([(name, quote) for name, quote in found if quote], passages)

    return Check(scorer, layer="generation", aspect="cited")


def _listed(value: Any) -> Iterator[tuple[str, str]]:
    """Each id with its quotation, if it has one."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            name = next((item[key] for key in _ID_KEYS if item.get(key) is not None), item)
            yield as_text(name).strip(), as_text(item.get("quote") or "")
        elif item not in (ABSENT, None, ""):
            yield as_text(item).strip(), ""


def _check_quotes(quoted: Sequence[tuple[str, str]], passages: Sequence[Passage]) -> Score:
    outcome: Score = True
    for name, quote in quoted:
        named = [passage for passage in passages if name in (passage.id, passage.source)] or [passages[int(name) - 1]]
        if any(quotes(passage.text, quote) for passage in named):
            continue
        if all(passage.text for passage in named):
            return failed(t("{id} does not say “{quote}”", id=name, quote=shorten(quote)))
        outcome = _NO_EVIDENCE
    return outcome


def grounded_numbers(*, allow_input: bool = False, ignore: tuple[str | float, ...] = ()) -> Check:
    """Each number and date in the answer is in what the system saw, or with `allow_input` in the question."""
    ignored = " | ".join(map(str, ignore))

    def scorer(case: Case, prediction: Prediction) -> Score:
        passages = seen_evidence(case, prediction)
        lost = any(passage.id and not passage.text.strip() for passage in passages)
        if lost or ((passages or prediction.retrieved is None) and not any(item.text.strip() for item in passages)):
            return _NO_EVIDENCE
        sources = [text for item in passages for text in (item.text, item.scope, item.effective_from) if text]
        held = [_in_passage(text, True) for text in (*sources, ignored, case.input if allow_input else "")]
        days = {day for dates, _ in held for date in dates for day in date.readings}
        known = {number for _, numbers in held for number in numbers}
        known |= {Number(str(year), Decimal(year)) for year, _, _ in days if year}
        dates, numbers = quantities(_prose(prediction.answer or "", passages))
        by_value: dict[object, list[Number]] = {}
        for number in known:
            by_value.setdefault(number.value, []).append(number)
        values = by_value.keys()
        stray = [date.written for date in dates if not any(_holds(days, day, values) for day in date.readings)]
        stray += [
            number.in_full if number.value in values else number.written
            for number in numbers
            if not any(number.agrees_with(other) for other in by_value.get(number.value, ()))
        ]
        return not stray or failed(t("not in the evidence: {values}", values=listing(list(dict.fromkeys(stray)))))

    return Check(scorer, layer="generation", aspect="supported")


def _prose(answer: str, passages: Sequence[Passage]) -> str:
    """Without the digits that only name a passage or number a list."""
    known = citable_names(passages)
    text = without_list_numbers(without_marks(unescaped(answer), known))
    for name in sorted(known, key=lambda name: (-len(name), name)):
        if name in text and any(map(str.isalpha, name)):
            text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "|", text, flags=re.A)
    return text


def _holds(days: Set[Day], stated: Day, numbers: Set[object]) -> bool:
    """The evidence may be more exact than the answer, and may give the year apart from the day."""
    year, month, day = stated
    return any(
        month == held_month
        and day in (None, held_day)
        and (year in (None, held_year) or (held_year is None and year in numbers))
        for held_year, held_month, held_day in days
    )


CHECKS = (citations, grounded_numbers)
