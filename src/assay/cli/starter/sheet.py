"""What a team's own spreadsheet holds, as far as its header says."""

import re
from dataclasses import dataclass
from pathlib import Path

from assay.files.shapes import CASE, RowReader, Table, no_column
from assay.files.tables import column_key, read_rows, sheet_to_read
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.rows import Case

_HINTS = {
    "question": r"^(?:user_|customer_)?(?:questions?|query|input|prompt|message)$|^(?:用户|客户)?(?:问题|提问)$",
    "baseline": r"(?:^|_)(?:old|baseline|before|previous|v1)(?:_|$)|^(?:旧|基线|原)",
    "candidate": r"(?:^|_)(?:new|candidate|after|v2)(?:_|$)|^(?:新|候选)",
    "facts": r"^(?:must_contain|(?:key|required|expected)_facts?|必须包含|关键事实)$",
    "answer": r"^(?:answer|output|response|reply|回答|答案|回复)$",
}
# So that "new_customer" or "新增时间" is never taken for the new answers.
_ONLY_ABOUT_ANSWERS = re.compile(
    r"(?:old|baseline|before|previous|new|candidate|after|v[12]|answers?|outputs?|responses?|reply|bot|model|version"
    r"|旧|基线|原|新|候选|版|本|的|模型|回答|答案|回复|输出|[\W_])+"
)


@dataclass(frozen=True)
class Sheet:
    question: str
    candidate: str
    baseline: str | None
    cases: list[Case]
    name: str | None = None
    """Within its workbook."""
    facts: str | None = None
    unused: tuple[str, ...] = ()


def read_sheet(
    path: Path, question: str | None, candidate: str | None, baseline: str | None, facts: str | None, sheet: str | None
) -> Sheet:
    """A column that was not named is found by its name, and only if exactly one fits."""
    named = {column_key(name) for name in (question, candidate, baseline, facts) if name}
    expected = CASE.column_keys() | named
    sheet = sheet_to_read(path, expected, sheet)
    columns = {column_key(name): name for _, row in read_rows(path, expected, sheet) for name in row}

    def find(flag: str, given: str | None, *hints: str, needed: bool = True) -> str | None:
        if given and column_key(given) not in columns:
            raise InputError(no_column(given, columns), path)
        found = [column_key(given)] if given else []
        for hint in hints:
            fitting = (key for key in columns if key not in named and re.search(_HINTS[hint], key))
            found = found or [
                key for key in fitting if hint in ("question", "facts") or _ONLY_ABOUT_ANSWERS.fullmatch(key)
            ]
        if len(found) > 1 or (needed and not found):
            problem = t(
                "Say which column is which with --{flag}, and any --baseline. The columns are: {columns}.",
                flag=flag,
                columns=", ".join(columns.values()),
            )
            raise InputError(problem, path)
        named.update(found)
        return columns[found[0]] if found else None

    asked = find("question", question, "question") or ""
    new = find("candidate", candidate, "candidate", "answer") or ""
    old = find("baseline", baseline, "baseline", "answer", needed=False)
    stated = find("facts", facts, "facts", needed=False)
    mapping = {"input": asked} | ({"must_contain": stated} if stated else {})
    cases = [case for _, case in RowReader(CASE, Table(path, mapping, sheet, holds_answers=True))]
    unused = tuple(name for key, name in columns.items() if key not in named | CASE.column_keys())
    return Sheet(asked, new, old, cases, sheet, stated, unused)
