"""What code alone can say about an answer and the evidence that the system saw."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import Any

from assay.checks.evidence import all_evidence, records_tools
from assay.checks.registry import Check, Returned, failed, nothing_found, unknown
from assay.checks.values import ABSENT, as_text, at_path, parse_json, strings_in, unescaped
from assay.records.messages import t
from assay.records.phrases import phrase
from assay.records.results import Result, Unknown
from assay.records.rows import Case, Passage, Prediction, citable_names, seen_evidence
from assay.records.text import bare_quote, quotes, shorten
from assay.records.text.facts import states
from assay.records.text.figures import listed
from assay.records.text.marks import cited_ids, without_marks
from assay.records.text.patterns import UserPattern
from assay.records.text.quantities import unsupported
from assay.records.text.visible import without_list_numbers

_NO_EVIDENCE = unknown(Unknown.MISSING_EVIDENCE)
_QUOTE_KEYS = ("quote", "quotation", "cited_text", "excerpt", "snippet")
_ID_KEYS = ("id", "doc_id", "chunk_id", "document_id", "evidence_id", "source")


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

    def scorer(case: Case, prediction: Prediction) -> Returned:
        passages = seen_evidence(case, prediction)
        if prediction.retrieved is None and not passages:
            return _NO_EVIDENCE
        known = citable_names(passages)
        found = list(dict.fromkeys(cited(prediction.answer or "", known)))
        if not found and required:
            # Having nothing to cite may be retrieval's fault; inventing a citation never is.
            return Result(0.0, layer="outcome").because(phrase("no citation"))
        if not found:
            return nothing_found(prediction)
        if invented := [name for name, _ in found if name not in known]:
            return failed(phrase("cited but never seen: {ids}", ids=listed(invented)))
        return _check_quotes([(name, quote) for name, quote in found if quote], passages)

    return Check(scorer, layer="generation", aspect="cited")


def _listed(value: Any) -> Iterator[tuple[str, str]]:
    """Yield each cited id, with its quotation if it has one."""
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            name = next((item[key] for key in _ID_KEYS if item.get(key) is not None), item)
            yield as_text(name).strip(), as_text(next(filter(None, map(item.get, _QUOTE_KEYS)), ""))
        elif item not in (ABSENT, None, ""):
            yield as_text(item).strip(), ""


def _check_quotes(quoted: Sequence[tuple[str, str]], passages: Sequence[Passage]) -> Returned:
    outcome: Returned = True
    for name, quote in quoted:
        named = [passage for passage in passages if name in (passage.id, passage.source)] or [passages[int(name) - 1]]
        if any(quotes(passage.text, quote) and states(passage.text, bare_quote(quote)) for passage in named):
            continue
        if all(passage.text for passage in named):
            return failed(phrase("{id} does not say “{quote}”", id=name, quote=shorten(quote)))
        outcome = _NO_EVIDENCE
    return outcome


def grounded_numbers(*, allow_input: bool = False, ignore: tuple[str | float, ...] = ()) -> Check:
    """Each number and date in the answer is in a passage or a tool's result, or with `allow_input` in the question."""
    ignored = " | ".join(map(str, ignore))

    def scorer(case: Case, prediction: Prediction) -> Returned:
        passages = all_evidence(case, prediction)
        blank = [passage for passage in passages if not passage.text.strip()]
        unrecorded = not passages and prediction.retrieved is None
        if (blank and len(blank) == len(passages)) or any(passage.id for passage in blank):
            return _NO_EVIDENCE
        if unrecorded and not records_tools(prediction):
            return _NO_EVIDENCE
        sources = [text for item in passages for text in (item.text, item.scope, item.effective_from) if text]
        if ignored or allow_input:
            sources += [ignored, case.input if allow_input else ""]
        stray = unsupported(_prose(prediction.answer or "", seen_evidence(case, prediction)), sources)
        # An agent's small talk needs no evidence, but a number could come from a search that was not recorded.
        if stray and unrecorded:
            return _NO_EVIDENCE
        return (
            failed(phrase("not in the evidence: {values}", values=listed(stray)))
            if stray
            else nothing_found(prediction)
        )

    return Check(scorer, layer="generation", aspect="supported")


def _prose(answer: str, passages: Sequence[Passage]) -> str:
    """Return the answer without the digits that only name a passage or number a list."""
    text = unescaped(answer)
    if "[" in text or "【" in text or "［" in text:
        text = without_marks(text, citable_names(passages))
    text = without_list_numbers(text)
    names = [name for passage in passages for name in (passage.id, passage.source) if name and name in text]
    for name in sorted(names, key=lambda name: (-len(name), name)) if names else ():
        if any(map(str.isalpha, name)):
            text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "|", text, flags=re.A)
    return text


CHECKS = (citations, grounded_numbers)
