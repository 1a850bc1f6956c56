"""Finding which column of a team's sheet is which. What the headers leave in doubt is asked for, all at once."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from assay.datasets.traces import ImportedTraces
from assay.files import cells
from assay.files.column_names import SHEET_NAMES, columns_for, names_of, split_note
from assay.files.paths import shell_word
from assay.files.shapes import CASE, NearMissError, RowReader, Table, no_column
from assay.files.tables import Row, column_key, read_rows, several_sheets, sheets_to_read
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case
from assay.records.text import normalise
from assay.records.text.figures import listing

_FLAGS = {"input": "--question", "candidate": "--candidate", "baseline": "--baseline", "must_contain": "--facts"}
_SIDES = ("baseline", "candidate")
_CHANGE = "(?:优化|優化|修改|升级|升級|调整|調整|改[动動]?)"
# The header of a column of answers is made of these words alone, so "new customer" and "新增时间" are not such headers.
_WORD = re.compile(
    rf"(?P<baseline>old|baseline|before|previous|prod(?:uction)?|live|[旧舊老原]|基[线線]|[线線]上|[现現][网網]|生[产產]"
    rf"|正式|上一?个?版|{_CHANGE}前)"
    rf"|(?P<candidate>new|candidate|after|staging|proposed|新|候[选選]|待[发發][布佈]?|待上[线線]|待[测測]|[预預][发發]|灰度|{_CHANGE}[后後])"
    r"|(?P<current>current|[当當目]前|[现現][行有])"
    r"|(?P<version>v_?\d+(?:\.\d+)*|\d+(?:\.\d+)+)"
    r"|(?P<answer>answers?|outputs?|responses?|reply|completion|回答|答案|回[复覆]|答[复覆]|[输輸]出)"
    r"|(?:chat)?bot|model|version|actual|ai|assistant|[机機]器人|模型|系[统統]|[实實][际際]|[环環]境|[版本的\W_]"
)
_ABOUT_ANSWERS = re.compile(
    r"(?i)score|rating|latency|time|length|expected|reference|gold|correct|ideal|human|得分|[评評]|耗[时時]|人工|[标標][准準]|期望|[预預]期|[参參]考|正[确確]"
)
_MARK = re.compile(r"(?i)v?\d[\d./-]*|y|n|yes|no|true|false|是|否")


@dataclass(frozen=True)
class SheetColumns:
    """The columns that were found in a team's sheet, and its cases."""

    question: str
    candidate: str
    baseline: str | None
    cases: list[Case]
    name: str | None = None
    """The sheet's name within its workbook."""
    facts: str | None = None
    unused: tuple[str, ...] = ()
    traces: ImportedTraces | None = None
    """Set where the cases and their answers were written from traces."""
    others: Mapping[str, str] = field(default_factory=dict)
    """The columns of further fields, which the suite has to name."""
    note_lines: tuple[int, ...] = ()
    """The rows that were left out as notes, signatures or headings."""
    remarks: tuple[str, ...] = ()
    """Sentences about a few rows that keep a whole column from being used."""

    def repeated_questions(self) -> list[str]:
        """List the questions that stand in more than one row, leaving out the turns of conversations."""
        asked = Counter(normalise(case.input) for case in self.cases if not case.conversation_id)
        return [question for question, count in asked.items() if count > 1]


def read_sheet(path: Path, given: Mapping[str, str], sheet: str | None, command: Sequence[object]) -> SheetColumns:
    """Read a team's sheet, or refuse it with a command that settles every doubt. That command starts with `command`.

    `given` has the columns that the user named, by field or as `candidate` and `baseline`.
    """
    expected = CASE.column_keys() | CASE.borrowed_keys() | {column_key(name) for name in given.values() if name}
    expected.update(*SHEET_NAMES.values())
    likely = sheets_to_read(path, expected, sheet)
    if len(likely) > 1:
        lines = [several_sheets(likely)]
        for name in likely:
            try:
                lines.append(_Proposal(path, name, expected, given).command(command))
            except InputError:
                continue
        raise InputError("\n".join(lines), path)
    proposal = _Proposal(path, next(iter(likely), None), expected, given)
    if proposal.doubts:
        advice = t("Check this command, correct any column that it has wrong, and run it:")
        raise InputError("\n".join([*proposal.doubts, advice, proposal.command(command)]), path, proposal.line)
    return proposal.found


class _Proposal:
    """The likeliest column for each role in one sheet, with the doubts that the user has to settle."""

    def __init__(self, path: Path, sheet: str | None, expected: set[str], given: Mapping[str, str]) -> None:
        self._path, self._sheet = path, sheet
        self._rows: list[Row] = [row for _, row in read_rows(path, expected, sheet, blanks=True)]
        self._headers = list(dict.fromkeys(name for row in self._rows for name in row))
        if not self._rows:
            raise InputError(t("The data set has no cases."), path)
        by_key = {column_key(header): header for header in self._headers}
        for role, name in given.items():
            if name and column_key(name) not in by_key:
                raise InputError(no_column(name, by_key, of_answers=role in _SIDES), path)
        self._chosen = {role: name and by_key[column_key(name)] for role, name in given.items()}
        self._asked: list[str] = []
        self._remarks: list[str] = []
        self.doubts: list[str] = []
        self.line: int | None = None
        self._choose_fields()
        self._choose_answers()
        if self._asked:
            problem = t(
                "The headers do not settle {flags}. The columns are: {columns}.",
                flags=", ".join(_FLAGS.get(role, f"--column {role}") for role in self._asked),
                columns=", ".join(map(_one_line, self._headers)),
            )
            self.doubts.append(problem)
        if not (self._chosen.get("input") and self._chosen.get("candidate")):
            raise InputError(self.doubts[0], path)
        self._shown = {*given, *self._asked, "input", *_SIDES}
        self.found = self._read()

    def command(self, start: Sequence[object]) -> str:
        """Write the command that names this proposal's sheet and columns."""
        words = [*start, *(["--sheet", self._sheet] if self._sheet else [])]
        for role, column in self._chosen.items():
            if role in self._shown:
                name = _one_line(column)
                words += [_FLAGS[role], name] if role in _FLAGS else ["--column", f"{role}={name}"]
        return "  " + " ".join(map(shell_word, words))

    def _free(self) -> list[str]:
        return [header for header in self._headers if header not in self._chosen.values()]

    def _texts(self, header: str) -> list[str]:
        return [cells.text(row[header]).strip() for row in self._rows if row.get(header) is not None]

    def _choose_fields(self) -> None:
        for name in (name for name in SHEET_NAMES if name not in self._chosen):
            found = columns_for(name, [header for header in self._free() if self._texts(header)])
            # Outside Ragas's files, a `reference` is as likely a ticket's number.
            found = [header for header in found if split_note(header)[0] != "reference"]
            if name == "id" and found and len(set(self._texts(found[0]))) < len(self._rows):
                # Numbers that start again in each section, or that some rows lack, are no ids.
                repeated = [text for text, count in Counter(self._texts(found[0])).items() if count > 1]
                if repeated:
                    remark = t(
                        "The column '{name}' is not used for ids, because these values repeat: {values}.",
                        name=_one_line(found[0]),
                        values=listing(repeated),
                    )
                    self._remarks.append(remark)
                if repeated and column_key(found[0]) == "编号":
                    self._chosen[name] = ""
            elif found:
                self._chosen[name] = found[-1]
                self._asked += [name] * (len(found) > 1)
        if not self._chosen.get("input"):
            self._asked.append("input")
            texts = {header: self._texts(header) for header in self._prose() if _words(header) is None}
            asking = {header: sum(text.endswith(("?", "？")) for text in texts[header]) for header in texts}
            self._chosen["input"] = max(texts, key=lambda one: (asking[one], len(set(texts[one]))), default="")

    def _prose(self) -> list[str]:
        """List the free columns that hold words in most rows."""
        worded = {header: sum(any(map(str.isalpha, text)) for text in self._texts(header)) for header in self._free()}
        return [header for header, count in worded.items() if 2 * count > len(self._rows)]

    def _choose_answers(self) -> None:
        """Take the sides from the headers where their words allow one reading, and otherwise propose the likeliest."""
        words = {header: found for header in self._free() if (found := _words(header))}
        for header in [header for header in words if "answer" not in words[header]]:
            # A column such as "Live" or "当前版本" may hold a yes or a version's number, and no answers.
            if (texts := self._texts(header)) and all(map(_MARK.fullmatch, texts)):
                del words[header]
        missing = [
            side for side in _SIDES if side not in self._chosen or (side == "candidate" and not self._chosen[side])
        ]
        sure = _sides_by_name(words, missing)
        if sure is not None:
            self._chosen |= sure
            return
        self._asked += missing

        def age(header: str) -> tuple[int, list[int]]:
            return ("candidate" in words[header]) - ("baseline" in words[header]), _version(words[header])

        likely = sorted(words, key=age)
        if len(likely) < len(missing):
            longest = sorted(self._prose(), key=lambda header: (header in words, sum(map(len, self._texts(header)))))
            likely = [header for header in self._headers if header in longest[-len(missing) :] or header in words]
            likely.sort(key=lambda header: age(header)[0] if header in words else 0)
        self._chosen |= zip(reversed(missing), reversed(likely), strict=False)

    def _with_question(self, line: int, case: Case) -> Case:
        """Refuse a stray row, which would be a case only because it has something in the column of ids."""
        if not case.input:
            problem = t("This row has no '{name}'. Fill it in, or delete the row.", name=self._chosen["input"])
            raise InputError(problem, self._path, line)
        return case

    def _read(self) -> SheetColumns:
        """Read the cases. Each column that is refused as a near miss adds a doubt, and is then taken as it seems."""
        chosen = self._chosen
        answers = frozenset(column_key(chosen[side]) for side in _SIDES if chosen.get(side))
        while True:
            mapping = {role: _one_line(column) for role, column in chosen.items() if role not in _SIDES}
            reader = RowReader(CASE, Table(self._path, mapping, self._sheet, ignored=answers, holds_answers=True))
            try:
                cases = [(line, self._with_question(line, case)) for line, case in reader]
                break
            except NearMissError as error:
                name, column = error.mapping
                if name in chosen:
                    raise
                self.line = None if self.doubts else error.line
                self.doubts.append(error.problem)
                self._shown.add(name)
                chosen[name] = column
            except InputError:
                # A fault in the rows may come only from a wrong guess, so the guess is settled first.
                if not self.doubts:
                    raise
                cases = []
                break
        read = {*reader.columns_read, *names_of("retrieved"), *names_of("tool_calls")}
        return SheetColumns(
            mapping.pop("input"),
            _one_line(chosen["candidate"]),
            _one_line(chosen.get("baseline", "")) or None,
            [case for _, case in cases],
            self._sheet,
            mapping.get("must_contain") or None,
            tuple(_one_line(name) for name in self._free() if column_key(name) not in read | CASE.column_keys()),
            others={name: column for name, column in mapping.items() if column_key(column) not in CASE.spellings(name)},
            note_lines=tuple(sorted(reader.note_lines)),
            remarks=(*self._remarks, *_missing_references(cases)),
        )


def _missing_references(cases: Sequence[tuple[int, Case]]) -> list[str]:
    """Name the rows without a reference, if most rows have one. No judge of correctness could score those rows."""
    lines = [str(line) for line, case in cases if not case.ground_truth]
    if not 0 < len(lines) < len(cases) / 2:
        return []
    remark = t(
        "The judge will not see your reference answers, because 'correctness' needs one in every row, and there is "
        "none in row {rows}. To judge by them, fill in or delete those rows, delete assay.yaml, and run init again.",
        rows=listing(lines),
    )
    return [remark]


def _one_line(header: str) -> str:
    return " ".join(header.split())


def _words(header: str) -> dict[str, str] | None:
    """Give the telling words in the header of a column of answers, by their kind. Any other header gives None."""
    name, note = split_note(header)
    if _WORD.sub("", name) or _ABOUT_ANSWERS.search(note):
        return None
    telling = name if _WORD.sub("", column_key(note)) else f"{name}_{column_key(note)}"
    found = {word.lastgroup: word[0] for word in _WORD.finditer(telling) if word.lastgroup}
    return found or None


def _version(words: Mapping[str, str]) -> list[int]:
    return [int(part) for part in re.findall(r"\d{1,9}", words.get("version", ""))]


def _sides_by_name(words: Mapping[str, Mapping[str, str]], missing: list[str]) -> dict[str, str] | None:
    """Give the column of each missing side, or None if the headers can be read in more than one way."""
    marked = {side: [header for header in words if side in words[header]] for side in missing}
    plain = [header for header in words if words[header].keys().isdisjoint(_SIDES)]
    if len(missing) == 2 and sorted(_version(found) for found in words.values() if "version" in found) == [[1], [2]]:
        for side, number in zip(_SIDES, (1, 2), strict=True):
            marked[side] = marked[side] or [header for header in plain if _version(words[header]) == [number]]
        plain = [header for header in plain if "version" not in words[header]]
    # A plain `answer`, or `current`, is whichever side the other columns leave open.
    for side in reversed(missing):
        if not marked[side]:
            marked[side], plain = plain, []
    if any(len(found) > 1 for found in marked.values()) or marked.get("candidate") == []:
        return None
    sides = {side: found[0] for side, found in marked.items() if found}
    if any(words[header].keys() >= {*_SIDES} for header in sides.values()):
        return None
    versions = [_version(words[header]) for header in sides.values()]
    return None if len(versions) == 2 and all(versions) and versions[0] > versions[1] else sides
