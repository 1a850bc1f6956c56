"""Blind sheets, for a person who has only a spreadsheet. A row's code and its sides follow from a salt that the
sheet does not hold, and rows may come back in any order.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from assay.errors import InputError
from assay.files import cells
from assay.files.tables import column_key, read_rows
from assay.files.writing import write_rows
from assay.messages import t
from assay.records.rows import Passage
from assay.review.blind import Answer, as_shown, choices, read_answer, show
from assay.review.consensus import Consensus
from assay.review.people import person_name
from assay.review.records import INSUFFICIENT, Item, Label, Purpose, Question
from assay.review.sampling import lot
from assay.text import fold

_TO_READ = (
    *("code", "conversation", "left_conversation", "right_conversation", "input", "answer", "left", "right"),
    *("recorded", "evidence", "left_evidence", "right_evidence", "reference", "expected"),
    *("disagreement", "rubric", "choices"),
)
_TO_FILL = ("label", "rule", "claim", "evidence_quote", "severity", "reason")
_SPELLINGS = {
    "pass": ("通过", "合格"),
    "fail": ("不通过", "未通过", "不合格"),
    "left": ("左", "左侧", "左边"),
    "right": ("右", "右侧", "右边"),
    "tie": ("平", "平局", "持平"),
    INSUFFICIENT: ("证据不足", "insufficient", "insufficient evidence"),
    "minor": ("轻微",),
    "major": ("较重",),
    "severe": ("严重",),
}
_WORDS = {spelling: word for word, spellings in _SPELLINGS.items() for spelling in spellings}


@dataclass(frozen=True)
class Sheets:
    items: Mapping[int, Item]
    questions: Mapping[str, Question]
    salt: str

    def _lot(self, item: Item) -> bytes:
        return lot(self.salt, *item.key, *(answer.answer for answer in item.answers))

    def _code(self, item: Item) -> str:
        # It starts with a letter, or a spreadsheet would read 12e345 as a number.
        return f"k{self._lot(item)[:6].hex()}"

    def _swapped(self, item: Item) -> bool:
        return bool(self._lot(item)[-1] % 2)

    def write(self, path: Path, positions: Iterable[int], disputes: Mapping[int, Consensus] | None = None) -> int:
        """With `disputes`, it is a sheet for an arbitrator, and shows what each person said but not who they are."""
        rows = [self._row(self.items[at], disputes[at] if disputes else None) for at in positions]
        used = [name for name in _TO_READ if any(row.get(name) for row in rows)]
        return write_rows(path, [{name: row.get(name, "") for name in used} for row in rows], [*used, *_TO_FILL])

    def _row(self, item: Item, dispute: Consensus | None) -> dict[str, str]:
        question, swapped = self.questions[item.metric], self._swapped(item)
        shown, rubric = show(item, question, swapped), question.rubric
        guide = [f"{name}: {text}" for name, text in (*rubric.rules.items(), *rubric.anchors.items())]
        row = {
            "code": self._code(item),
            "conversation": shown.conversation,
            "input": shown.input,
            "expected": shown.expected,
            "evidence": _listing(shown.evidence),
            "reference": shown.reference,
            "rubric": "\n".join([rubric.criterion or rubric.prompt or "", *guide]).replace(
                "\nabstain:", f"\n{INSUFFICIENT}:"
            ),
            "choices": " / ".join(choices(question)),
        }
        for answer in shown.answers:
            row |= {answer.slot: answer.text, f"{answer.slot}_evidence": _listing(answer.evidence)}
            row |= {f"{answer.slot}_conversation": answer.conversation, "recorded": answer.recorded}
        if dispute:
            votes = (
                f"{as_shown(each.label, swapped)} {each.grounds.rule} {each.grounds.reason}"
                for each in dispute.votes.values()
            )
            row["disagreement"] = "\n".join(sorted(vote.strip() for vote in votes))
        return row

    def read(self, path: Path, person: str) -> list[Label]:
        """Rows with no label are skipped. One wrong row refuses the whole sheet."""
        labels = list(self._labels(path, person_name(person)))
        if not labels:
            raise InputError(t("No row of this sheet has a label."), path)
        return labels

    def _labels(self, path: Path, person: str) -> Iterator[Label]:
        positions, seen = {self._code(item): at for at, item in self.items.items()}, set()
        for line, given in read_rows(path, ("code", *_TO_FILL)):
            try:
                row = {column_key(name): cells.text(cell).strip() for name, cell in given.items() if cell is not None}
                if not row.get("label"):
                    continue
                if (position := positions.get(row.get("code", "").lower())) is None:
                    raise InputError(t("This row's code is not one of this task's or this run's."))
                if position in seen:
                    raise InputError(t("This row's code appears twice."))
                seen.add(position)
                yield self._label(position, row, person)
            except (InputError, ValueError) as error:
                raise InputError(str(error), path, line) from None

    def _label(self, position: int, row: Mapping[str, str], person: str) -> Label:
        item = self.items[position]
        question = self.questions[item.metric]
        word, severity = (
            _WORDS.get(fold(row.get(name, "")), fold(row.get(name, ""))) for name in ("label", "severity")
        )
        rule = {fold(name): name for name in question.rubric.rules}.get(fold(row.get("rule", "")), row.get("rule", ""))
        answer = Answer(
            word, rule, row.get("claim", ""), "", row.get("evidence_quote", ""), "", severity, row.get("reason", "")
        )
        purpose: Purpose = "arbitration" if row.get("disagreement") else "label"
        return Label(position, person, purpose, *read_answer(answer, item, question, self._swapped(item), purpose))


def _listing(passages: Sequence[Passage]) -> str:
    return "\n".join(
        " ".join(
            filter(
                None, (f"[{each.id}]", *(note and f"({note})" for note in (each.scope, each.effective_from)), each.text)
            )
        )
        for each in passages
    )
