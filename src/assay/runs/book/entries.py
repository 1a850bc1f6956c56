"""The book of labels: what people have said about each answer, and the file in which a team commits it.

A book is a set of lines, so two books merge by union. What stands on an answer follows from its lines alone.
"""

import codecs
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct, structs

from assay.files.textfile import os_cause, reading
from assay.records.book import Draw, Entry, Line
from assay.records.digests import digest
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import person_key
from assay.runs.book.questions import Question, Subject

T = TypeVar("T")

BOOK_FILE = "assay-labels.jsonl"
_CONFLICT_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
_decode = msgspec.json.Decoder(Line).decode


def line_digest(line: Line) -> str:
    """Return a line's identity. The same label copied to another case is the same line."""
    return digest(structs.replace(line, case="") if isinstance(line, Entry) else line)


class Standing(Struct, frozen=True):
    """The labels in force on one answer, with pairs in the order of the run that asked."""

    question: Question
    votes: tuple[Entry, ...] = ()
    """Each person's newest label."""
    arbitration: Entry | None = None

    @property
    def deciding(self) -> tuple[Entry, ...]:
        """Return the arbitration if there is one, and otherwise the votes."""
        return (self.arbitration,) if self.arbitration else self.votes

    @property
    def disputed(self) -> bool:
        """Tell whether people disagree. Two levels that both pass, or both fail, agree."""
        return len({self.question.score(entry.label) for entry in self.deciding}) > 1

    @property
    def settled(self) -> bool:
        """Tell whether enough people agree, even if only that the evidence is insufficient."""
        if self.arbitration:
            return True
        people = {person_key(vote.person) for vote in self.votes}
        return not self.disputed and any(vote.needs <= len(people) for vote in self.votes)

    @property
    def undecided(self) -> bool:
        """Tell whether people agree that the evidence is insufficient."""
        return self.settled and self.score is None

    @property
    def score(self) -> float | None:
        """Return the settled score, if there is one."""
        return self.question.score(self.deciding[0].label) if self.settled else None


class Book:
    """A set of lines, indexed by what they are about."""

    def __init__(self, lines: Iterable[Line] = ()) -> None:
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self._draws: dict[str, list[Draw]] = defaultdict(list)
        self._held: set[str] = set()
        self.add(lines)

    def __bool__(self) -> bool:
        return bool(self._held)

    def add(self, lines: Iterable[Line]) -> list[Line]:
        """Add lines, and return those that were new."""
        new = []
        for line in lines:
            identity = line_digest(line)
            if identity not in self._held:
                self._held.add(identity)
                new.append(line)
                if isinstance(line, Entry):
                    self.entries[line.key].append(line)
                else:
                    self._draws[line.key].append(line)
        return new

    def draw(self, key: str) -> Draw | None:
        """Return the first audit drawn under this key. A later one would be a second try."""
        return min(self._draws.get(key, ()), key=lambda draw: (draw.at, draw.answers), default=None)

    def history(self, key: str) -> list[Entry]:
        """List all that was said about an answer, the oldest first."""
        return sorted(self.entries.get(key, ()), key=lambda entry: (entry.at, msgspec.json.encode(entry)))

    def standing(self, question: Question, subject: Subject) -> Standing:
        """Work out what stands on an answer, after every correction and arbitration."""
        history = [
            structs.replace(each, label=_as_given(each, question, subject)) for each in self.history(subject.key)
        ]
        given = [entry for entry in history if not entry.arbitrates]
        newest = {person_key(entry.person): entry.at for entry in given}
        votes = [each for each in given if each.at == newest[person_key(each.person)] and _still_means(each, question)]
        rulings = [each for each in history if each.arbitrates and person_key(each.person) not in newest]
        if not rulings or not _still_means(rulings[-1], question):
            return Standing(question, tuple(votes))
        # An arbitration settles the people whom it heard. Someone new who differs from it opens the doubt again.
        ruling = rulings[-1]
        heard = {person_key(entry.person) for entry in given if entry.at <= ruling.at}
        later = {question.score(vote.label) for vote in votes if person_key(vote.person) not in heard}
        if later <= {question.score(ruling.label)}:
            return Standing(question, tuple(votes), ruling)
        return Standing(question, (*votes, structs.replace(ruling, arbitrates=False)))


def _as_given(entry: Entry, question: Question, subject: Subject) -> str:
    """Return the category that a person chose, or else their label in the run's order of a pair."""
    return entry.category if entry.category in question.rubric.categories else subject.turned(entry.label)


def _still_means(entry: Entry, question: Question) -> bool:
    """A bare `pass` says nothing once the passing level is raised, nor a bare `fail` once it is lowered."""
    then, now = entry.pass_at, question.rubric.pass_at
    if then is None or now is None:
        return True
    return {"pass": now <= then, "fail": now >= then}.get(entry.label, True)


def read_line_file(path: Path, decode: Callable[[bytes], T]) -> Iterator[T]:
    """Read a committed file of JSON lines, if it exists. Both sides of a merge conflict count."""
    if not path.exists():
        return
    with reading(path):
        content = path.read_bytes()
    for number, text in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if text.strip() and not text.startswith(_CONFLICT_MARKS):
            try:
                yield decode(text)
            except (ValueError, RecursionError) as error:
                problem = t("This is not a line as Assay writes it here, in UTF-8: {cause}", cause=error)
                raise InputError(problem, path, number) from None


def append_lines(path: Path, lines: Iterable[object]) -> None:
    """Append JSON lines to a file that a team commits, and have git merge that file by union."""
    attributes = path.with_name(".gitattributes")
    try:
        if not path.exists() and not (attributes.is_file() and path.name.encode() in attributes.read_bytes()):
            _append(attributes, f"{path.name} merge=union\n".encode())
        _append(path, msgspec.json.Encoder().encode_lines(lines))
    except OSError as error:
        raise InputError(t("Cannot write this file: {cause}.", cause=os_cause(error)), path) from error


def read_book_file(folder: Path) -> Iterator[Line]:
    """Read the book beside a suite, if there is one."""
    return read_line_file(folder / BOOK_FILE, _decode)


def add_to_book_file(folder: Path, lines: Iterable[Line]) -> None:
    """Append the lines that the book beside a suite lacks."""
    if new := Book(read_book_file(folder)).add(lines):
        append_lines(folder / BOOK_FILE, new)


def _append(path: Path, text: bytes) -> None:
    unended = path.exists() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("ab", buffering=0) as file:
        file.write(b"\n" * unended + text)
