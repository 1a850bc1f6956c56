"""Reading rows from JSON lines, or from a JSON document."""

import io
import re
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import msgspec

from assay.files.spool import chunks
from assay.files.textfile import mend_json, open_text, read_text
from assay.records.errors import InputError
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t

Row = dict[str, Any]
Rows = Iterator[tuple[int, Row]]

MAX_ROW_CHARACTERS = 16 * 2**20
MAX_JSON_ARRAY_BYTES = 512 * 2**20
FENCE = "```"
_BLOCK_CHARACTERS = 2**17
_BETWEEN_OBJECTS = lazy_pattern(r"\n\}\s*(?=\{)")
"""Where one indented object ends and the next begins, as jq and OpenTelemetry's console exporter print them."""


# A number keeps its spelling until its column is known, so the id 1e5 does not become 100000.0.
class TypedFloat(float):
    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> "TypedFloat":
        number = super().__new__(cls, text)
        number.text = text
        return number


_decode = msgspec.json.Decoder(float_hook=TypedFloat).decode
_decode_rows = msgspec.json.Decoder(Row, float_hook=TypedFloat).decode_lines


def row_too_long(path: Path, line: int) -> InputError:
    """Make the error for a line that is over the limit for a row."""
    return InputError(t("A row is over the limit of {size} MB.", size=MAX_ROW_CHARACTERS // 2**20), path, line)


def json_blocks(path: Path, encoding: str | None, growing: bool = False) -> Iterator[Rows]:
    """Yield the rows of a file of JSON lines in blocks. A block is parsed only when its rows are asked for."""
    with open_text(path, encoding) as file:
        first, fenced = 1, False
        while text := file.read(_BLOCK_CHARACTERS):
            if first == 1 and re.match(r"[^\S\n]*\[", text) and path.suffix.lower() != ".gz":
                yield from map(iter, chunks(json_document(path, encoding)))
                return
            unfinished = len(text) - text.rfind("\n") - 1
            rest = file.readline(MAX_ROW_CHARACTERS - unfinished)
            if unfinished + len(rest) == MAX_ROW_CHARACTERS:
                raise row_too_long(path, first + text.count("\n"))
            text += rest
            fenced = fenced or (first == 1 and text.startswith(FENCE))
            ends = text.count("\n")
            yield _block(text, ends + (text[-1] != "\n"), first, path, fenced, growing)
            first += ends


def _block(text: str, lines: int, first: int, path: Path, fenced: bool, growing: bool) -> Rows:
    """Parse a block in one call, or line by line if it holds anything but one plain row on each line."""
    try:
        # The decoder takes any spacing between rows. These three characters can only stand between two of them.
        rows = _decode_rows(text) if text.count("}\n{") == lines - 1 else []
    except (msgspec.DecodeError, RecursionError):
        rows = []
    if len(rows) == lines:
        yield from enumerate(rows, first)
        return
    for number, line in enumerate(io.StringIO(text), first):
        # Rows that were pasted from a chat stand in a code fence.
        if not (line.isspace() or (fenced and (number == 1 or line.strip() == FENCE))):
            yield number, _row_on_line(line, path, number, growing)


def _row_on_line(line: str, path: Path, number: int, growing: bool) -> Row:
    try:
        value = _parse_json(line, path, number)
    except InputError:
        if not growing or line.endswith("\n"):
            raise
        # A half-written line stands as an empty row, so that it is counted among those left out.
        value = {}
    return _as_row(value, path, number)


def _parse_json(text: str, path: Path, first_line: int) -> Any:
    try:
        return _decode(text)
    except (msgspec.DecodeError, RecursionError):
        pass
    import json

    # Python's own writer emits NaN, which only its own reader accepts; that reader also names the line of a fault.
    try:
        return json.loads(mend_json(text), parse_float=TypedFloat, parse_constant=lambda _: None, strict=False)
    except json.JSONDecodeError as error:
        line = first_line + text.rstrip().count("\n", 0, error.pos)
        raise InputError(t("Not valid JSON: {cause}.", cause=error.msg), path, line) from None
    except (RecursionError, ValueError):
        raise InputError(t("This JSON is nested too deeply or holds a broken character."), path, first_line) from None


def _as_row(value: Any, path: Path, line: int) -> Row:
    if type(value) is not dict:
        raise InputError(t("Each row must be a JSON object."), path, line)
    return value


def json_document(path: Path, encoding: str | None, growing: bool = False) -> Rows:
    """Read an array of rows, an object around one such array, or JSON lines. An array's rows are numbered from 1."""
    with open_text(path, encoding) as file:
        in_lines = re.match(r"\s*\{.*\}\s*\n\s*\{", file.read(MAX_ROW_CHARACTERS))
    if in_lines:
        yield from chain.from_iterable(json_blocks(path, encoding, growing))
        return
    text = read_text(path, MAX_JSON_ARRAY_BYTES, encoding)
    if len(starts := [0, *(gap.end() for gap in _BETWEEN_OBJECTS.finditer(text))]) > 1 and text.startswith("{"):
        line = 1
        for start, end in pairwise([*starts, len(text)]):
            yield line, _as_row(_parse_json(text[start:end], path, line), path, line)
            line += text.count("\n", start, end)
        return
    document = _parse_json(text, path, 1)
    if isinstance(document, dict):
        arrays = [value for value in document.values() if isinstance(value, list) and value and type(value[0]) is dict]
        # Langfuse puts a trace's session and scores beside the array of its spans.
        document = arrays[0] if len(arrays) == 1 and document.keys().isdisjoint(("id", "trace")) else [document]
    for number, value in enumerate(document if isinstance(document, list) else [document], 1):
        yield number, _as_row(value, path, number)
