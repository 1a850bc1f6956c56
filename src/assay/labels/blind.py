"""The line between an item and a labeller. `show` lets through only text to read, and `read_answer` maps what the
person said about left and right back to A and B.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast, get_args

from msgspec import structs

from assay.checks import apply
from assay.checks.tool_calls import read_calls
from assay.checks.values import as_text
from assay.judges.context import case_columns, tool_log
from assay.judges.rubric import COLUMN
from assay.labels.records import INSUFFICIENT, Grounds, Item, Label, Purpose, Question, Severity, Span
from assay.labels.vocabulary import heading, spelled
from assay.records.errors import InputError, suggestion
from assay.records.messages import t
from assay.records.rows import Case, Passage, Prediction

MAX_TEXT = 10_000
SIDES = ("left", "right")
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True)
class ShownAnswer:
    slot: str
    """`answer`, `left` or `right`."""
    text: str
    evidence: list[Passage]
    """What only this answer's system saw."""
    conversation: str
    """Its earlier turns, where the other answer had different ones."""
    recorded: str
    """What the system did besides answering."""


@dataclass(frozen=True)
class Shown:
    input: str
    reference: str
    evidence: list[Passage]
    answers: list[ShownAnswer]
    conversation: str
    expected: str
    """What the case asks for, or the columns of it that a judge is shown."""


@dataclass(frozen=True)
class GivenAnswer:
    """What a person answered, in terms of what they were shown.

    `claim_at` and `evidence_at` are `source:offset`, and only tell apart two places that hold the same words.
    """

    label: str
    rule: str = ""
    claim: str = ""
    claim_at: str = ""
    evidence: str = ""
    evidence_at: str = ""
    severity: str = ""
    reason: str = ""


def _slots(item: Item, swapped: bool) -> dict[str, str]:
    """Map each answer's place on the screen to its name in the store."""
    if len(item.answers) == 1:
        return {"answer": "answer"}
    return dict(zip(SIDES, "BA" if swapped else "AB", strict=True))


def _named(passages: Sequence[Passage]) -> list[Passage]:
    """Name the passages as they are named for a judge, since an answer may cite them."""
    return [
        passage if passage.id not in ("", passage.text) else structs.replace(passage, id=f"E{number}")
        for number, passage in enumerate(passages, 1)
    ]


def show(item: Item, question: Question, swapped: bool) -> Shown:
    """Return what a labeller may read of an item. Under a judge's rubric, that is what the customer would read."""
    answers = item.answers[:: -1 if swapped else 1]
    if question.judge:
        answers = tuple(map(apply.as_shown, answers))
    own = [list(question.evidence(item.case, answer)) for answer in answers]
    shared = list(item.case.contexts) if "contexts" in (question.rubric.needs or ()) else []
    if own[0] == own[-1]:
        shared, own = list(dict.fromkeys([*shared, *own[0]])), [[] for _ in own]
    turns = list(map(_conversation, answers))
    conversation, by_rule = turns[0] if turns[0] == turns[-1] else "", question.judge is None
    shown = [
        ShownAnswer(
            slot,
            # A rule may have failed on what is hidden, such as a leak in the reasoning.
            (answer.raw if by_rule else None) or answer.answer or "",
            _named(passages),
            "" if conversation else said,
            _recorded(answer, question) if by_rule else tool_log(question.rubric, answer).text,
        )
        for slot, answer, passages, said in zip(_slots(item, swapped), answers, own, turns, strict=True)
    ]
    columns = {name.removeprefix(COLUMN): text for name, text in case_columns(question.rubric, item.case).items()}
    expected = _expected(item.case, question) if by_rule else _lines(columns)
    return Shown(item.case.input, item.case.ground_truth or "", _named(shared), shown, conversation, expected)


def _conversation(answer: Prediction) -> str:
    speakers = {"system": t("system"), "user": t("user"), "assistant": t("assistant")}
    return "\n".join(f"{speakers[turn.role]}: {turn.content}" for turn in answer.earlier_turns)


def _expected(case: Case, question: Question) -> str:
    fields = {"should_refuse": case.should_refuse, "expected_tool": case.expected_tool, "relevant": case.relevant}
    own = {name: case.extra.get(name) for name in question.reads}
    return _lines(fields | {"must_contain": case.must_contain or None} | own)


def _recorded(answer: Prediction, question: Question) -> str:
    columns = structs.asdict(answer) | answer.extra
    return _lines({"tool_calls": _bare_calls(answer.tool_calls)} | {name: columns.get(name) for name in question.reads})


def _bare_calls(calls: Any) -> Any:
    """Keep only names and arguments, because the form of a call and its id tell one provider from another."""
    if calls is not None:
        with suppress(ValueError):
            return [
                {"name": name} | ({} if arguments is None else {"arguments": arguments})
                for name, arguments in read_calls(calls)
            ]
    return calls


def _lines(fields: Mapping[str, Any]) -> str:
    return "\n".join(f"{name}: {as_text(value)}" for name, value in fields.items() if value is not None)


def choices(question: Question) -> tuple[str, ...]:
    """List the labels that a person is offered."""
    return ("left", "right", "tie", INSUFFICIENT) if question.pairwise else question.labels


def as_shown(label: str, swapped: bool) -> str:
    """Turn a stored `A` or `B` into the side of the screen on which it was shown."""
    return dict(zip("BA" if swapped else "AB", SIDES, strict=True)).get(label, label)


def as_answer(label: Label, swapped: bool) -> GivenAnswer:
    """Put a stored label back in terms of the screen. This undoes `read_answer`."""
    grounds, nothing = label.grounds, Span("")
    claim, evidence = grounds.claim or nothing, grounds.evidence or nothing
    return GivenAnswer(
        label=as_shown(label.label, swapped),
        rule=grounds.rule,
        claim=claim.text,
        claim_at=f"{as_shown(claim.source, swapped)}:{claim.start}" if claim.source else "",
        evidence=evidence.text,
        evidence_at=f"{evidence.source}:{evidence.start}" if evidence.source else "",
        severity=grounds.severity,
        reason=grounds.reason,
    )


def checked_text(typed: str) -> str:
    """Tidy a text that a person typed, and refuse one that is too long."""
    if len(typed) > MAX_TEXT:
        raise InputError(t("A text may hold up to {limit} characters.", limit=MAX_TEXT))
    return typed.replace("\r\n", "\n").replace("\0", "").strip()


def read_answer(
    answer: GivenAnswer, item: Item, question: Question, swapped: bool, purpose: Purpose
) -> tuple[str, Grounds]:
    """Check what a person answered, and return its label and grounds as they are stored."""
    # A review needs only the verdict. Calibration measures agreement on the levels.
    verdicts = ("pass", "fail") if item.need and not question.pairwise else ()
    if answer.label in ("pass", "fail") and question.rubric.pass_at is not None and not verdicts:
        problem = t(
            "This rubric takes a level, not '{value}': one of {levels}, where {least} and above pass.",
            value=spelled(answer.label),
            levels=", ".join(question.rubric.point_labels),
            least=question.rubric.pass_at,
        )
        raise InputError(problem)
    allowed = {
        "label": (answer.label, (*choices(question), *verdicts)),
        "rule": (answer.rule, ("", *question.rubric.rules) if question.rubric.rules else (answer.rule,)),
        "severity": (answer.severity, SEVERITIES),
    }
    for name, (given, known) in allowed.items():
        if given not in known:
            value, column = spelled(given)[:80], heading(name)
            hint = suggestion(value, map(spelled, filter(None, known)))
            raise InputError(t("'{value}' is not a known {name}. {hint}", value=value, name=column, hint=hint))
    if purpose == "arbitration" and not (answer.reason.strip() and (answer.rule or not question.rubric.rules)):
        raise InputError(t("An arbitration needs its reason, and its rule if the rubric has rules."))
    slots, shown = _slots(item, swapped), show(item, question, swapped)
    answers = [(each.slot, slots[each.slot], each.text) for each in shown.answers]
    passages = [*shown.evidence, *(passage for each in shown.answers for passage in each.evidence)]
    evidence = [*((each.id, each.id, each.text) for each in passages), ("reference", "reference", shown.reference)]
    return slots.get(answer.label, answer.label), Grounds(
        checked_text(answer.rule),
        _locate(answer.claim, answer.claim_at, answers),
        _locate(answer.evidence, answer.evidence_at, evidence),
        cast(Severity, answer.severity),
        checked_text(answer.reason),
    )


def _locate(typed: str, hint: str, sources: Sequence[tuple[str, str, str]]) -> Span | None:
    """`sources` holds each text's name on the screen, its name in the store, and the text."""
    if not (words := checked_text(typed)):
        return None
    place, _, offset = hint.rpartition(":")
    near = int(offset) if offset.isdecimal() and len(offset) < 10 else 0
    for key, name, text in sorted(sources, key=lambda source: source[0] != place):
        # Browsers and spreadsheets drop carriage returns.
        for spelling in (words, words.replace("\n", "\r\n")):
            if spelling in text:
                start = max(text.find(spelling, near if key == place else 0), text.find(spelling))
                return Span(spelling, name, start, start + len(spelling))
    return Span(words)
