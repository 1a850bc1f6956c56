"""Blind sheets for people with only a spreadsheet. A row's code and sides follow from a salt that it lacks."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from assay.datasets.strata import shuffle_key
from assay.files import cells
from assay.files.tables import read_rows
from assay.files.writing import Menus, write_rows
from assay.judges.rubric import ABSTAIN, Rubric
from assay.labels.blind import SEVERITIES, GivenAnswer, as_shown, choices, read_answer, show
from assay.labels.consensus import Consensus, disputes_for
from assay.labels.offers import items_left, record_label, require_finished
from assay.labels.records import INSUFFICIENT, Grounds, Item, Label, Purpose, Question, Task
from assay.labels.tasks import read_items, recorded
from assay.labels.vocabulary import COLUMNS, column_meant, heading, pair_word, spelled, word_meant
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import person_name, same_person
from assay.records.rows import Passage
from assay.records.text import fold
from assay.records.text.figures import listing
from assay.store import Store

_TO_READ = (
    *("code", "conversation", "left_conversation", "right_conversation", "input", "answer", "left", "right"),
    *("recorded", "left_recorded", "right_recorded"),
    *("evidence", "left_evidence", "right_evidence", "reference", "expected"),
    *("disagreement", "rubric", "choices"),
)
_TO_FILL = ("label", "rule", "claim", "evidence_quote", "severity", "reason")
# A code starts with a letter, or a spreadsheet would read 12e345 as a number.
_TO_LABEL, _TO_ARBITRATE = "k", "m"
_MOST_LISTED = 30


@dataclass(frozen=True)
class Sheets:
    items: Mapping[int, Item]
    questions: Mapping[str, Question]
    salt: str

    def _key(self, item: Item) -> bytes:
        return shuffle_key(self.salt, *item.key, *(answer.answer for answer in item.answers))

    def digits(self, item: Item) -> str:
        """Return an item's code, without the letter that says what the sheet is for."""
        return self._key(item)[:6].hex()

    def unknown_codes(self, path: Path) -> set[str]:
        """Return the digits of a sheet's filled rows that belong to none of these items."""
        codes = {fold(row.get("code", ""))[1:] for _, row in filled_rows(path, ("code", *_TO_FILL), "label")}
        return codes - {"", *map(self.digits, self.items.values())}

    def _swapped(self, item: Item) -> bool:
        return bool(self._key(item)[-1] % 2)

    def write(self, path: Path, positions: Iterable[int], disputes: Mapping[int, Consensus] | None = None) -> int:
        """Write these items as a sheet. With `disputes`, it shows an arbitrator what was said, but not by whom."""
        rows = {at: self._row(self.items[at], disputes[at] if disputes else None) for at in positions}
        menus = [_menus(self.questions[self.items[at].metric]) for at in rows]
        # Whoever fills in the sheet may never see the terminal, so the sheet itself explains its columns.
        for first in list(rows.values())[:1]:
            first["rubric"] += f"\n\n{_columns_explained()}"
        return write_sheet(path, list(rows.values()), _TO_READ, _TO_FILL, menus)

    def _row(self, item: Item, dispute: Consensus | None) -> dict[str, str]:
        question, swapped = self.questions[item.metric], self._swapped(item)
        shown = show(item, question, swapped)
        row = {
            "code": (_TO_ARBITRATE if dispute else _TO_LABEL) + self.digits(item),
            "conversation": shown.conversation,
            "input": shown.input,
            "expected": shown.expected,
            "evidence": _listing(shown.evidence),
            "reference": shown.reference,
            "rubric": _guide(question.rubric),
            "choices": " / ".join(map(spelled, choices(question))),
        }
        for answer in shown.answers:
            row |= {answer.slot: answer.text, f"{answer.slot}_evidence": _listing(answer.evidence)}
            row |= {f"{answer.slot}_conversation": answer.conversation}
            row["recorded" if answer.slot == "answer" else f"{answer.slot}_recorded"] = answer.recorded
        if dispute:
            votes = (
                f"{spelled(as_shown(each.label, swapped))} {each.grounds.rule} {each.grounds.reason}"
                for each in dispute.votes.values()
            )
            row["disagreement"] = "\n".join(sorted(vote.strip() for vote in votes))
        return row

    def read(self, path: Path, person: str) -> list[Label]:
        """Read a person's labels from a sheet. Rows with no label are skipped. A wrong row refuses them all."""
        positions, name = {self.digits(item): at for at, item in self.items.items()}, person_name(person)
        labels: dict[int, Label] = {}
        wrong = WrongRows(path)
        for line, row in filled_rows(path, ("code", *_TO_FILL), "label"):
            with wrong.noting(line):
                if not (code := fold(row.get("code", ""))):
                    raise InputError(t("This row has a label but no code. Keep the sheet's first column."))
                if code[0] not in (_TO_LABEL, _TO_ARBITRATE) or (position := positions.get(code[1:])) is None:
                    raise _foreign_code()
                if position in labels:
                    raise InputError(t("This row's code appears twice."))
                purpose: Purpose = "arbitration" if code[0] == _TO_ARBITRATE or "disagreement" in row else "label"
                labels[position] = self._label(position, name, purpose, row)
        wrong.refuse()
        return list(labels.values())

    def _label(self, position: int, person: str, purpose: Purpose, row: Mapping[str, str]) -> Label:
        item = self.items[position]
        question, rule = self.questions[item.metric], row.get("rule", "")
        word, rules = word_meant(row["label"]), {_rule_key(name): name for name in question.rubric.rules}
        word = pair_word(word) if question.pairwise else word
        answer = GivenAnswer(
            label=word if word in question.rubric.categories else cells.pass_or_fail(word) or word,
            rule=rules.get(_rule_key(rule), rule),
            claim=row.get("claim", ""),
            evidence=row.get("evidence_quote", ""),
            severity=word_meant(row.get("severity", "")),
            reason=row.get("reason", ""),
        )
        return Label(position, person, purpose, *read_answer(answer, item, question, self._swapped(item), purpose))


def _menus(question: Question) -> Menus:
    return {
        heading("label"): [spelled(choice) for choice in choices(question)],
        heading("rule"): list(question.rubric.rules),
        heading("severity"): [spelled(severity) for severity in SEVERITIES if severity],
    }


def _columns_explained() -> str:
    return t(
        "Beside a label you may note: under rule, the rule of the rubric that is broken; under claim, the wrong words, "
        "copied from the answer; under evidence_quote, the words of the evidence or reference that show it."
    )


def _rule_key(name: str) -> str:
    return cells.comparable(name).rstrip(".。")


def _foreign_code() -> InputError:
    advice = t(
        "Name the task or folder, and the --suite, that it came from. "
        "A run that called a live service again has other predictions, and needs its own sheet."
    )
    return InputError(t("This row's code is not one of this task's or this run's.") + " " + advice)


def _guide(rubric: Rubric) -> str:
    rules = (f"{name}: {text}" for name, text in rubric.rules.items())
    anchors = (f"{spelled(INSUFFICIENT if name == ABSTAIN else name)}: {text}" for name, text in rubric.anchors.items())
    return "\n".join([rubric.criterion or rubric.prompt or "", *rules, *anchors])


def _listing(passages: Sequence[Passage]) -> str:
    def line(passage: Passage) -> str:
        notes = (f"({note})" for note in (passage.scope, passage.effective_from) if note)
        return " ".join([f"[{passage.id}]", *notes, passage.text]).rstrip()

    return "\n".join(map(line, passages))


def write_sheet(
    path: Path,
    rows: Sequence[Mapping[str, str]],
    to_read: Sequence[str],
    to_fill: Sequence[str],
    menus: Sequence[Menus] = (),
) -> int:
    """Write a sheet and return its number of rows. A column to read is left out if it is empty in every row."""
    used = [name for name in to_read if any(row.get(name) for row in rows)]
    headed = ({heading(name): row.get(name, "") for name in used} for row in rows)
    return write_rows(path, headed, [heading(name) for name in (*used, *to_fill)], menus=menus)


def filled_rows(path: Path, columns: Collection[str], answer: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield the rows whose `answer` column is filled in, each with its line, under the English column names."""
    found = False
    for line, given in read_rows(path, {*columns, *(COLUMNS[name] for name in columns)}):
        row: dict[str, str] = {}
        try:
            for typed, cell in given.items():
                name = column_meant(typed)
                if cell is not None and (text := cells.name(cell)) and row.setdefault(name, text) != text:
                    raise InputError(t("The column '{name}' appears twice.", name=heading(name)))
        except (InputError, ValueError) as error:
            raise InputError(str(error), path, line) from None
        if answer in row:
            found = True
            yield line, row
    if not found:
        raise InputError(t("No row of this sheet has anything in a column '{name}'.", name=heading(answer)), path)


class WrongRows:
    """Collects the mistakes in a sheet, so that its person can mend them all at once."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[str, list[int]] = defaultdict(list)

    @contextmanager
    def noting(self, line: int) -> Iterator[None]:
        """Note an error that is raised inside the block, and go on."""
        try:
            yield
        except (InputError, ValueError) as error:
            self._lines[str(error)].append(line)

    def refuse(self) -> None:
        """Raise one error that names every wrong row, if there is any. Rows with the same mistake share a line."""
        if not self._lines:
            return
        problem, lines = next(iter(self._lines.items()))
        first, count = lines.pop(0), sum(map(len, self._lines.values()))
        others = [
            t("Also row {rows}: {problem}", rows=listing(list(map(str, rows)), _MOST_LISTED), problem=mistake)
            for mistake, rows in self._lines.items()
            if rows
        ][:_MOST_LISTED]
        total = [t("Wrong rows: {count}. Nothing was imported.", count=count + 1)] if count else []
        raise InputError("\n".join([problem, *others, *total]), self._path, first)


def _sheets(store: Store, task: Task) -> Sheets:
    return Sheets(read_items(store, task), task.questions, task.salt)


def export_sheet(store: Store, task: Task, path: Path, *, disputes: bool = False, person: str | None = None) -> int:
    """Write the items that still need a label, or with `disputes` an arbitration, that `person` could give."""
    sheets, consensus = _sheets(store, task), recorded(store, task).consensus
    if disputes:
        if person:
            require_finished(store, task, person)
        positions = sorted(disputes_for(consensus, person or ""))
    else:
        positions = items_left(store, task, person or "")
    if not positions:
        raise InputError(t("Nothing is left to put on a sheet."))
    return sheets.write(path, positions, consensus if disputes else None)


@dataclass
class HandedIn:
    """What became of a sheet's rows."""

    added: int = 0
    corrected: int = 0
    """How many of the added labels replace one that the same person gave before."""
    outdated: int = 0
    """Rows that were left out because they repeat a label that has been corrected since."""

    def remarks(self) -> list[str]:
        """Say what the sheet replaced and what was left out, where there is anything to say."""
        corrected = t("Labels that replace this person's earlier ones: {count}.", count=self.corrected)
        outdated = t(
            "Rows left out because they repeat a label that was corrected since: {count}. "
            "To go back to such a label, give a new reason with it.",
            count=self.outdated,
        )
        return [corrected] * bool(self.corrected) + [outdated] * bool(self.outdated)


def hand_in_sheet(store: Store, task: Task, path: Path, person: str, *, may_arbitrate: bool = True) -> HandedIn:
    """Record a filled sheet, all of it or none. What this person has said before is never recorded again."""
    labels, taken = _sheets(store, task).read(path, person), HandedIn()
    with store.writing(exclusive=True) as connection:
        known, said = recorded(store, task, connection), defaultdict(list)
        for label in known.labels:
            if label.purpose != "repeat" and same_person(label.person, person):
                said[label.position, label.purpose == "arbitration"].append(label)
        for label in labels:
            found = known.consensus.get(label.position) or Consensus(task.labellers)
            arbitrates = label.purpose == "arbitration"
            if arbitrates and not may_arbitrate:
                raise InputError(t("This is an arbitrator's sheet."), path)
            current, history = found.in_place_of(label), said[label.position, arbitrates]
            own = current if current and same_person(current.person, person) else None
            if own and _adds_nothing(label, own):
                continue
            if any(_adds_nothing(label, earlier) for earlier in history):
                taken.outdated += 1
                continue
            record_label(connection, task, _with_earlier_grounds(label, own))
            taken.added += 1
            taken.corrected += bool(history)
    return taken


def _filled(grounds: Grounds) -> dict[str, Any]:
    return {name: value for name, value in msgspec.structs.asdict(grounds).items() if value}


def _adds_nothing(label: Label, earlier: Label) -> bool:
    return label.label == earlier.label and _filled(label.grounds).items() <= _filled(earlier.grounds).items()


def _with_earlier_grounds(label: Label, earlier: Label | None) -> Label:
    """A sheet never shows stored grounds, so an empty cell beside an unchanged label does not remove them."""
    if earlier is None or earlier.label != label.label:
        return label
    return msgspec.structs.replace(label, grounds=Grounds(**_filled(earlier.grounds) | _filled(label.grounds)))


def export_history(store: Store, task: Task, path: Path) -> int:
    """Write every record of a task in the order that they came, and return how many. The file is not blind."""
    items = read_items(store, task)
    rows = []
    for label in recorded(store, task).labels:
        item = items[label.position]
        about: dict[str, Any] = {"id": item.case.id, "metric": item.metric, "side": item.side}
        about |= {"sampling_probability": item.sampling_probability}
        said = {"person": label.person, "purpose": label.purpose, "label": label.label, "created_at": label.created_at}
        rows.append(about | said | msgspec.to_builtins(label.grounds))
    return write_rows(path, rows)
