"""Telling the totals at the foot of a sheet from its rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from assay.files.spelling import column_key
from assay.records.errors import InputError
from assay.records.messages import t

_Numbered = tuple[int, dict[str, Any]]

# A row may well have the id Sum or Mean, and hardly ever the id Total.
_TITLE = re.compile(
    r"\s*(?:(?P<plain>(?:Grand |Sub-?)?Totals?|(?:Grand |Sub-?)totals?|(?:GRAND )?TOTALS?"
    r"|[合总總小共]\s*[计計]|汇总|总数)"
    r"|Sum|SUM|Average|AVERAGE|Avg|Mean|平均[值分]?)"
    r"[\s:：]*(?:[(（][^()（）]*[)）]|(?<=[\s:：计計])共?\s?\d[\d.,]*\s?(?:%|cases|rows|items|questions|[条个题项條])?)?[\s:：]*"
)
_FIGURE = re.compile(r"\s*共?\W?\d[\d.,]*\s?(?:%|[^\W\d]{0,10})\s*|\W+|#[A-Z/0]+[!?]?")
_QUESTION_COLUMNS = ("input", "question", "prompt", "query", "问题")


def is_title(cell: Any) -> bool:
    """Say whether a cell is the title of a total, such as `Total`, `合计` or `Total (40 cases)`."""
    return type(cell) is str and _TITLE.fullmatch(cell) is not None


def without_totals(rows: Iterable[_Numbered], columns: Sequence[str], path: Path) -> Iterator[_Numbered]:
    """Leave out the last rows that sum up the others, and refuse a last row that could be either.

    Rows hold only their filled cells. One that looks like a total is data after all if data follows it.
    """
    held: list[_Numbered] = []
    doubtful = None
    for line, row in rows:
        if is_title(next(iter(row.values()))):
            kind = _kind(row, columns)
        else:
            kind = "doubtful" if held and len(row) == 1 < len(columns) else "data"
        if kind == "data":
            yield from held
            held, doubtful = [], None
            yield line, row
        else:
            held.append((line, row))
            doubtful = doubtful or (line if kind == "doubtful" else None)
    if doubtful:
        problem = t("This row looks like a total or its note. Delete it, or if it is data, move it above the others.")
        raise InputError(problem, path, doubtful)


def _kind(row: dict[str, Any], columns: Sequence[str]) -> Literal["total", "data", "doubtful"]:
    (first, title), *rest = row.items()
    plain = bool((match := _TITLE.fullmatch(title)) and match["plain"])
    notes = {name: str(cell) for name, cell in rest if not _FIGURE.fullmatch(str(cell))}
    if not notes:
        return "total" if plain or len(row) < len(columns) else "data"
    question = next((name for name in columns if column_key(name) in _QUESTION_COLUMNS), None)
    if question and question not in notes and (question != first or question != columns[0]):
        return "total" if plain or len(row) < len(columns) else "data"
    asks = question in notes and notes[question or ""].rstrip().endswith(("?", "？"))
    return "doubtful" if plain and not asks else "data"
