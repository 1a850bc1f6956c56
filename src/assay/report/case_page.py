"""The view of one case as a terminal screen."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from assay.files.paths import shell_word
from assay.records.messages import t
from assay.records.text.figures import listing
from assay.report.cases import CallView, CaseView, PassageView, SideView
from assay.report.page import Mark, Page, Section
from assay.report.statuses import status_names

_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+|\s+|.")
_MOST_WORDS_COMPARED = 3000


def case_page(case: CaseView) -> Page:
    """Describe a case: what was asked and expected, what each side did, and each metric's result."""
    names = status_names()
    asked = [(t("Question"), case.input), *case.expected, *_calls(t("Expected tool calls"), case.expected_calls)]
    sections = [Section(t("Case"), rows=[row for row in (*asked, *_passages(t("Evidence"), case.contexts)) if row[1]])]
    for title, side in ((t("Baseline"), case.baseline), (t("Candidate"), case.candidate)):
        sections += [Section(title, rows=list(_side_rows(side)))] if side else []
    if case.baseline and (changes := _changed_words(case.baseline.answer or "", case.candidate.answer or "")):
        sections.append(Section(t("Words that changed"), notes=[listing(changes, 12)]))
    rows = []
    for metric in case.metrics:
        marks = " → ".join(side.mark for side in (metric.baseline, metric.candidate) if side)
        notable = [names[status] for status in metric.statuses if status in ("blocking", "regressed", "fixed")]
        rows.append((metric.name, marks + (f"  ({', '.join(notable)})" if notable else "")))
        for title, result in ((t("Baseline"), metric.baseline), (t("Candidate"), metric.candidate)):
            if result:
                found = [result.finding, *(f"{t('Also without support:')} {claim}" for claim in result.doubtful)]
                found.append(result.overruled and f"{t('Before the review:')} {result.overruled}")
                rows += [("", f"{title}: {text}" if metric.baseline else text) for text in found if text]
    rows += [(t("Explanation"), case.explanation)] if case.explanation else []
    mark = Mark(names[case.status], "BLOCK" if case.in_trouble else "PASS" if case.status == "passed" else "muted")
    about = " · ".join(filter(None, [*case.slices, case.layers]))
    again = t("To run this case alone, add: --only {id}", id=shell_word(case.id))
    return Page(mark, case.id, about, [*sections, Section(t("Metrics"), rows=rows)], [again])


def _side_rows(side: SideView) -> Iterator[tuple[str, str]]:
    rows = [*side.turns, *_calls(t("Tool calls"), side.calls), *_passages(t("Retrieved"), side.retrieved or [])]
    rows += [] if side.answer is None else [(t("Answer"), side.answer)]
    rows += [(name, text) for name, text in ((t("Other columns"), side.extra), (t("Error"), side.error)) if text]
    yield from rows or [("", t("No prediction"))]


def _calls(title: str, calls: Sequence[CallView] | None) -> list[tuple[str, str]]:
    if calls is None:
        return []
    lines = (call.call + (call.result and f"\n  → {call.result}") for call in calls)
    return [(title, "\n".join(lines) or t("No tool was called."))]


def _passages(title: str, passages: Sequence[PassageView]) -> list[tuple[str, str]]:
    rows: list[tuple[str, str]] = []
    for passage in passages:
        head = " · ".join(filter(None, [passage.id, passage.about, t("relevant") if passage.relevant else ""]))
        rows.append(("" if rows else title, f"[{head}] {passage.text}" if head else passage.text))
    return rows


def _changed_words(old: str, new: str) -> list[str]:
    """List each replacement, unless the answers have too little in common for that to help."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    if max(len(before), len(after)) > _MOST_WORDS_COMPARED:
        return []
    matcher = SequenceMatcher(str.isspace, before, after)
    return [
        f"“{''.join(before[start:end]).strip()}” → “{''.join(after[first:last]).strip()}”"
        for kind, start, end, first, last in matcher.get_opcodes()
        if kind != "equal" and matcher.ratio() >= 0.5
    ]
