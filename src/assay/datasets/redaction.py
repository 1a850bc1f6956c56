"""`assay data redact`: one placeholder for each address, number or key, wherever it stands in a row."""

import hmac
import os
import re
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from assay.datasets.cases import refuse_overwrite
from assay.files import cells
from assay.files.shapes import CASE, PREDICTION, RowReader, Table
from assay.files.spool import file_digest
from assay.files.tables import Row, column_key, read_rows
from assay.files.textfile import mend_json, reading
from assay.files.writing import write_rows
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text.patterns import UserPattern
from assay.records.text.personal import find_personal
from assay.suite.sources import PathLike

KEY_VARIABLE = "ASSAY_REDACT_KEY"
_AMOUNT_OR_TIME = re.compile(r"price|amount|cost|total|time|_at$|^ts$|^created$|金额|价格|时间")
_SECRET_COLUMN = re.compile(
    r"(?:(?:api|access|secret|private|subscription)[_-]?key|password|passwd|secret|token|authorization|cookies?"
    r"|credentials?|(?:^|[_.-])(?:auth|pwd|jwt)|密码|密钥|令牌)$"
)
_TOKEN_COUNT = re.compile(r"(?:max|num|input|output|prompt|completion|total|first|per)[_-]?token$")
_SECRET_HEADER = re.compile(
    r"""(?:authorization: ?(?=(?:basic|bearer|digest|token) )|cookie: ?(?=[\w.-]+=))([^\r\n"']+)""", re.I
)
_PHONE_COLUMN = re.compile(r"(?:^|_)(?:(?:tele)?phone|mobile|tel)(?:_?number|_no)?$|(?:电话|手机)(?:号码?)?$")


class Redacted(Struct, frozen=True):
    path: str
    rows: int
    redacted: dict[str, int]


class Redactor:
    """Replaces personal data by numbered placeholders, or with a key by keyed digests that agree between files.

    A digest without a key would hide nothing: all phone numbers can be tried in minutes.
    """

    def __init__(self, patterns: Mapping[str, str] | None = None, default_key: str = "") -> None:
        self._key = (os.environ.get(KEY_VARIABLE) or default_key).encode()
        self._patterns = {name: _compiled(name, pattern) for name, pattern in (patterns or {}).items()}
        self._numbers: dict[str, dict[str, int]] = {}
        self.counts: dict[str, int] = {}

    def row(self, row: Row) -> Row:
        return {column: self.value(cell, column) for column, cell in row.items()}

    def value(self, value: Any, column: str = "", depth: int = 0) -> Any:
        if depth > cells.MAX_NESTING:
            raise InputError(t("This JSON is nested too deeply or holds a broken character."))
        if isinstance(value, dict):
            # Everything under `cookies` is secret, and so is the value in {"name": "Cookie", "value": ...}.
            named = str(value.get("name") or value.get("key"))
            columns = (
                dict.fromkeys(value, column) if _is_secret(column) else {"value": named} if _is_secret(named) else {}
            )
            return {
                self.text(str(key)): self.value(item, columns.get(key, str(key)), depth + 1)
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [self.value(item, column, depth + 1) for item in value]
        if value is None or value == "" or isinstance(value, bool):
            return value
        key, text = column_key(column), value if isinstance(value, str) else str(value).removesuffix(".0")
        if _is_secret(column):
            return self._placeholder("key", text)
        if _AMOUNT_OR_TIME.search(key) and text.replace(".", "").isdecimal():
            return value
        changed = self.text(text, depth)
        if changed == text and _PHONE_COLUMN.search(key) and len(digits := re.sub(r"\D", "", text)) >= 7:
            return self._placeholder("phone", digits)
        return value if changed == text else changed

    def text(self, text: str, depth: int = 0) -> str:
        # In JSON held as text, an escape such as \n would hide the start of a number.
        if text[:1] in ("[", "{"):
            try:
                parsed = msgspec.json.decode(mend_json(text))
            except (msgspec.DecodeError, RecursionError):
                pass
            else:
                changed = self.value(parsed, depth=depth + 1)
                return text if changed == parsed else msgspec.json.encode(changed).decode()
        found = [(item.start, item.end, str(item.kind), item.value) for item in find_personal(text)]
        found += [(*match.span(1), "key", match[1]) for match in _SECRET_HEADER.finditer(text)]
        for name, pattern in self._patterns.items():
            found += [(match.start(), match.end(), name, match[0]) for match in pattern.finditer(text) if match[0]]
        parts, done = [], 0
        for start, end, kind, value in sorted(found, key=lambda item: (item[0], -item[1])):
            if end > done:
                parts += [text[done:start], self._placeholder(kind, value)]
                done = end
        return "".join([*parts, text[done:]]) if parts else text

    def _placeholder(self, kind: str, value: str) -> str:
        self.counts[kind] = self.counts.get(kind, 0) + 1
        if self._key:
            # Letters only, so that no placeholder looks like a number to a later pass.
            code = "".join(chr(97 + byte % 26) for byte in hmac.digest(self._key, value.encode(), "sha256")[:10])
            return f"[{kind.upper()}_{code}]"
        numbers = self._numbers.setdefault(kind, {})
        return f"[{kind.upper()}_{numbers.setdefault(value, len(numbers) + 1)}]"


@lru_cache(maxsize=4096)
def _is_secret(column: str) -> bool:
    key = column_key(column)
    return bool(_SECRET_COLUMN.search(key)) and not _TOKEN_COUNT.search(key)


def _compiled(name: str, pattern: str) -> UserPattern:
    try:
        return UserPattern(pattern)
    except ValueError as error:
        raise InputError(t("The pattern '{name}' is not valid: {cause}.", name=name, cause=error)) from None


def redact(file: PathLike, out: PathLike, *, patterns: Mapping[str, str] | None = None) -> Redacted:
    """Copy a file of rows without its personal data, as in `assay.redact("log.jsonl", "clean.jsonl")`.

    `patterns` maps the name of a further placeholder to a regular expression.
    """
    refuse_overwrite(Path(out), Path(file))
    redactor = Redactor(patterns)
    with reading(Path(file)):
        # Two files numbered apart would join on ids that stand for different people. These match in no other file.
        for_ids = Redactor(patterns, file_digest(Path(file)))

    def redacted(row: Row) -> Row:
        return {
            column: (for_ids if column_key(column) in CASE.spellings("id") else redactor).value(cell, column)
            for column, cell in row.items()
        }

    rows = read_rows(Path(file), CASE.column_keys() | PREDICTION.column_keys())
    cases, answers = RowReader(CASE, Table(Path(file))), RowReader(PREDICTION, Table(Path(file)))
    written = write_rows(Path(out), (redacted(answers.as_shown(cases.as_shown(row))) for _, row in rows))
    return Redacted(str(out), written, dict(Counter(redactor.counts) + Counter(for_ids.counts)))
