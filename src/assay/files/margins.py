"""What stands around a sheet's rows: a header of two rows above them, and totals, notes and signatures below."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any, Literal

from assay.files.column_names import SHEET_NAMES, columns_for, names_of, split_note
from assay.files.spelling import column_key
from assay.files.workbooks import is_blank
from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t

_Rows = Iterator[tuple[int, dict[str, Any]]]
_Kind = Literal["total", "subtotal", "note", "data", "doubtful"]

_LONGEST_SUBHEADING = 60
# A row may well have the id Sum or Mean, and hardly ever the id Total.
_TITLE = lazy_pattern(
    r"\s*(?:(?P<plain>(?:Grand |Sub-?)?Totals?|(?:Grand |Sub-?)totals?|(?:GRAND )?TOTALS?"
    r"|[合总總小共]\s*[计計]|汇总|总数)"
    r"|Sum|SUM|Average|AVERAGE|Avg|Mean|平均[值分]?|Pass [Rr]ate|(?:通[过過]|[准準正][确確])率)"
    r"[\s:：]*(?:[(（][^()（）]*[)）]|(?<=[\s:：计計])共?\s?\d[\d.,]*\s?(?:%|cases|rows|items|questions|[条个题项條])?)?[\s:：]*"
)
_FIGURE = lazy_pattern(r"\s*共?\W?\d[\d.,]*\s?(?:%|[^\W\d]{0,10})\s*|\W+|#[A-Z/0]+[!?]?")
_SIGNED = (
    r"(?:[制製填]表|[编編][制製])[人者]?|(?:[审審复複覆]核|批准|核准|[测測][试試]|[负負][责責]|整理|[维維][护護])[人者]"
    r"|(?:prepared|reviewed|approved|checked|compiled|tested|written) by|author|reviewer"
)
_SIGNATURE = lazy_pattern(rf"(?i)\s*(?:{_SIGNED})\s*[:：]")
_SIGNER = lazy_pattern(r"(?:[制製填]表|[编編][制製]|[审審复複覆]核|批准)人")
_HEADING = lazy_pattern(
    r"\s*(?:[一二三四五六七八九十]+[、.．]|[(（][一二三四五六七八九十]+[)）]|【[^】]+】\s*$|(?:Section|Part) \w+[:.])"
)
_REMARKS = ("备注", "備註", "说明", "說明", "note", "notes", "remark", "remarks", "comment", "comments")
_NOTE = lazy_pattern(
    rf"(?i)\s*(?:[※*＊]|[(（【]?(?:{_SIGNED}|[备備附]?[注註](?:意|意事[项項])?|(?:填[写寫表])?[说說]明|(?:数据|資料)?[来來]源"
    r"|[审審复複覆]核|批准|[签簽][字名]|(?:[制製填]表|更新|[测測][试試])?(?:日期|[时時][间間])|版本"
    r"|notes?|n\.?b\.?|remarks?|source|date|version|signed|signature|(?:last )?updated)\s?\d?\s*[:：】])"
)
# Unlike an id, a sentence has several words, Chinese punctuation, or the number of an item in a list.
_SENTENCE = lazy_pattern(r"\S+ +\S+ +\S|[，。；：]|[一-鿿]{8}|^\s*\d[.、)）]\s*[^\W\d]")


def joined_header(upper: list[Any], lower: list[Any], expected: Collection[str]) -> list[str] | None:
    """Join two rows into one header, or return None if they are not the two rows of a header.

    In such a header some titles span several subheadings, and every other title has nothing new below it.
    """
    if not all(is_blank(cell) or (type(cell) is str and len(cell) <= _LONGEST_SUBHEADING) for cell in lower):
        return None
    spans: list[tuple[str, list[str]]] = []
    for above, below in zip_longest(upper, lower):
        if not (spans and is_blank(above)):
            spans.append(("" if is_blank(above) else str(above).strip(), []))
        spans[-1][1].append((below or "").strip())
    split = [title for title, below in spans if any(below[1:])]
    whole = [(title, below[0]) for title, below in spans if not any(below[1:])]
    known = {*expected, *names_of("id", in_sheet=True), *names_of("input", in_sheet=True)}
    if not split or columns_for("input", split) or any(below not in ("", title) for title, below in whole):
        return None
    if not any(column_key(title) in known or split_note(title)[0] in known for title, _ in whole):
        return None
    return [name or ("" if at else title) for title, below in spans for at, name in enumerate(below)]


def told_apart(names: list[str], above: list[Any]) -> list[str]:
    """Give each repeated name the title that spans it in the row above, as in `V2 answer`. Remarks get a number."""
    uses, title, titled = Counter(map(column_key, names)), "", []
    # A sheet's own title, or a line such as "Date: 2 May", spans no columns.
    spanning = sum(not is_blank(cell) for cell in above) > 1 and not any(_NOTE.match(str(cell)) for cell in above)
    for at, name in enumerate(names):
        if spanning and at < len(above) and not is_blank(above[at]):
            title = str(above[at]).strip()
        if name and uses[column_key(name)] > 1:
            if column_key(name) in _REMARKS:
                name = f"{name} {at + 1}"
            elif title != name:
                name = f"{title} {name}".strip()
        titled.append(name)
    return titled


def is_title(cell: Any) -> bool:
    """Say whether a cell is the title of a total, such as `Total`, `合计` or `Total (40 cases)`."""
    return type(cell) is str and _TITLE.fullmatch(cell) is not None


def without_foot(rows: _Rows, columns: list[str], path: Path, notes: set[int]) -> _Rows:
    """Leave out the totals and notes below the last row of data, and refuse a row there that could be either.

    Rows hold only their filled cells. One that looks like a total or a note is data after all if data follows it.
    Only a heading or a subtotal that has no question is left out between rows of data too. The lines of the notes and
    headings that were left out are added to `notes`.
    """
    question = next(iter(columns_for("input", columns)), None)
    # A row that fills only such a first column has no question.
    margin = columns[0] if question and question != columns[0] else None
    numbered = margin is not None and column_key(margin) in SHEET_NAMES["id"]
    held: list[tuple[int, dict[str, Any], _Kind]] = []
    after_gap, fewest_cells = False, len(columns)
    for line, row in rows:
        if not row:
            after_gap = True
            continue
        first, set_off = next(iter(row.values())), after_gap or bool(held)
        kind: _Kind = "data"
        if is_title(first):
            kind = _total_kind(row, columns, question)
            if kind == "total" and numbered:
                kind = "subtotal"
        elif len(row) == 1 and margin in row and (_HEADING.match(str(first)) or (numbered and str(first).isdecimal())):
            # People number more rows than they fill.
            notes.add(line)
            continue
        elif set_off and margin in row and type(first) is str and _SIGNER.fullmatch(first):
            kind = "note" if not any(str(cell).endswith(("?", "？")) for cell in row.values()) else "data"
        elif type(first) is str and _NOTE.match(first):
            kind = _note_kind(row, columns, question, set_off, fewest_cells)
        elif set_off and len(row) == 1 < len(columns):
            no_case = margin in row and fewest_cells > 1
            kind = "note" if no_case and _SENTENCE.search(str(first)) else "doubtful" if held else "data"
        after_gap = False
        if kind == "data":
            if held:
                yield from (earlier[:2] for earlier in held if earlier[2] != "subtotal")
                held = []
            fewest_cells = min(fewest_cells, len(row))
            yield line, row
        else:
            held.append((line, row, kind))
    if doubtful := [line for line, _, kind in held if kind == "doubtful"]:
        problem = t("This row looks like a total or its note. Delete it, or if it is data, move it above the others.")
        raise InputError(problem, path, doubtful[0])
    notes.update(line for line, _, kind in held if kind == "note")


def _note_kind(row: dict[str, Any], columns: list[str], question: str | None, set_off: bool, fewest: int) -> _Kind:
    """Judge a row that opens with a label such as `Note:`. No row of data so far has under `fewest` cells."""
    texts = [str(cell).strip() for cell in row.values()]
    for before, text in pairwise(texts):
        if not (_NOTE.match(text) or (_NOTE.match(before) and before.endswith((":", "：")))):
            return "data"
    asks = any(text.endswith(("?", "？")) for name, text in zip(row, texts, strict=True) if question in (name, None))
    column = next(iter(row))
    holds_questions = column == question if question else column not in columns_for("id", columns)
    if not asks and (_SIGNATURE.match(texts[0]) or not holds_questions):
        return "note"
    # A customer may well write "Note: my parcel is late", in a sheet where a question alone is a whole case.
    if fewest == 1 or len(row) == len(columns):
        return "data"
    return "note" if set_off and not asks else "doubtful"


def _total_kind(row: dict[str, Any], columns: list[str], question: str | None) -> _Kind:
    (first, title), *rest = row.items()
    plain = bool((match := _TITLE.fullmatch(title)) and match["plain"])
    notes = {name: str(cell) for name, cell in rest if not _FIGURE.fullmatch(str(cell))}
    if not notes:
        return "total" if plain or len(row) < len(columns) else "data"
    if question and question not in notes and (question != first or question != columns[0]):
        return "total" if plain or len(row) < len(columns) else "data"
    asks = question in notes and notes[question or ""].rstrip().endswith(("?", "？"))
    return "doubtful" if plain and not asks else "data"
