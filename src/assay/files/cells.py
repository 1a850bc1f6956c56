"""One cell to one typed value, however it was typed. Each function raises ValueError with the reason."""

import ast
import math
import re
from typing import Any

import msgspec

from assay.files.tables import TypedFloat
from assay.messages import t
from assay.records.rows import Message, Passage, Usage
from assay.text import fold, shorten

MAX_NESTING = 100
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "x", "是", "真", "对", "✓", "√", "wahr", "vrai"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "", "否", "假", "不是", "falsch", "faux"}
_PASS = {"pass", "passed", "true", "yes", "y", "ok", "good", "correct", "通过", "合格", "正确", "是", "对"}
_FAIL = {"fail", "failed", "false", "no", "n", "bad", "incorrect", "wrong"}
_FAIL |= {"不通过", "未通过", "不合格", "错误", "否", "错"}
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none"}
SHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_LIST_SEPARATOR = re.compile(r"\s*[|;；\n]\s*")


def plain(value: Any, depth: int = 0) -> Any:
    """Any JSON value, with object keys in one order so that digests do not depend on it."""
    kind = type(value)
    if kind is str or kind is int or kind is bool or value is None:
        return value
    if depth > MAX_NESTING:
        raise ValueError(t("it is nested more than {limit} levels deep", limit=MAX_NESTING))
    if isinstance(value, dict):
        return {key: plain(value[key], depth + 1) for key in sorted(value)}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    return float(value) if isinstance(value, float) else str(value)


def text(value: Any) -> str:
    """Text as it came; anything else as JSON."""
    if type(value) is str:
        return value
    return value.text if type(value) is TypedFloat else msgspec.json.encode(plain(value)).decode()


def name(value: Any) -> str:
    """An id or a category: spaces around it mean nothing."""
    return (value if type(value) is str else text(value)).strip()


def blank(value: Any) -> bool:
    """Whether a cell says that it has no value: `n/a`, `NaN`, a dash, or a formula's error."""
    word = fold(str(value))
    return word in _NO_VALUE or word in SHEET_ERRORS


def boolean(value: Any) -> bool:
    word = fold(str(value))
    if word not in _TRUE and word not in _FALSE and word not in _NO_VALUE:
        raise ValueError(t("'{value}' is neither true nor false", value=shorten(str(value))))
    return word in _TRUE


def pass_or_fail(word: str) -> str | None:
    """What a folded word means as a verdict, if anything."""
    return "pass" if word in _PASS else "fail" if word in _FAIL else None


def number(value: Any) -> float | None:
    if isinstance(value, int | float):
        return float(value) if abs(value) < 1e300 else None
    if blank(value):
        return None
    word = fold(str(value)).replace(" ", "").replace("'", "")
    word, scale = (word[:-1], 100) if word.endswith("%") else (word, 1)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", word):
        raise ValueError(t("the comma in '{value}' could mark thousands or decimals; write it without", value=value))
    if "," in word:
        decimal_comma = word.count(",") == 1 and word.rfind(",") > word.rfind(".")
        word = word.replace(".", "").replace(",", ".") if decimal_comma else word.replace(",", "")
    try:
        parsed = float(word) / scale
    except ValueError:
        raise ValueError(t("'{value}' is not a number", value=shorten(str(value)))) from None
    return parsed if math.isfinite(parsed) else None


def milliseconds(value: Any) -> float | None:
    return number(fold(value).removesuffix("ms").removesuffix("毫秒") if type(value) is str else value)


def probability(value: Any) -> float | None:
    parsed = number(value)
    if parsed is not None and not 0 < parsed <= 1:
        raise ValueError(t("{value} is not above 0 and at most 1", value=value))
    return parsed


def structured(value: Any) -> Any:
    """A list or object that a spreadsheet holds as text, in JSON or as pandas writes it; other text stays text."""
    if type(value) is str and value.lstrip()[:1] in ("[", "{"):
        for parse in (msgspec.json.decode, ast.literal_eval):
            try:
                return plain(parse(value.strip()))
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                continue
    return plain(value)


def names(value: Any) -> tuple[str, ...]:
    """A list, or text split at `|`, `;` or line breaks."""
    if type(value) is str:
        parsed = structured(value)
        value = parsed if isinstance(parsed, list) else _LIST_SEPARATOR.split(value)
    items = value if isinstance(value, list) else [value]
    return tuple(item for item in (name(item) for item in items if item is not None) if fold(item))


def grades(value: Any) -> dict[str, float]:
    parsed = structured(value)
    if isinstance(parsed, dict):
        return {key: number(grade) or 0.0 for key, grade in parsed.items()}
    return dict.fromkeys(sorted(names(value)), 1.0)


def passages(value: Any) -> tuple[Passage, ...]:
    """Ids, texts or objects. A word without spaces is an id; in Chinese it could also be a text, so it is both."""
    parsed = structured(value)
    if type(parsed) is str and all(map(_could_be_id, parts := names(parsed))):
        parsed = list(parts)
    return tuple(_passage(item) for item in (parsed if isinstance(parsed, list) else [parsed]) if item is not None)


def _could_be_id(value: str) -> bool:
    return re.fullmatch(r"[^\s。，！？]{1,200}", value) is not None


def _passage(item: Any) -> Passage:
    if not isinstance(item, dict):
        content = name(item)
        if not _could_be_id(content):
            return Passage(text=content)
        return Passage(id=content, text="" if content.isascii() else content)

    def first(*keys: str) -> str | None:
        return next((name(item[key]) for key in keys if item.get(key) is not None), None)

    passage = Passage(
        first("id", "doc_id", "chunk_id", "document_id") or "",
        first("text", "content", "page_content") or "",
        first("source"),
        first("scope"),
        first("effective_from"),
    )
    if item and not passage.id and not passage.text and "text" not in item:
        raise ValueError(t("a passage needs an 'id' or a 'text'"))
    return passage


def usage(value: Any) -> Usage:
    counts = structured(value)
    if not isinstance(counts, dict):
        raise ValueError(t("it must be an object with input_tokens and output_tokens"))

    def count(*keys: str) -> int | None:
        found = next((number(counts[key]) for key in keys if counts.get(key) is not None), None)
        return None if found is None else int(found)

    return Usage(
        count("input_tokens", "prompt_tokens"),
        count("output_tokens", "completion_tokens"),
        count("cached_tokens"),
        count("reasoning_tokens"),
        count("cache_write_tokens"),
    )


def messages(value: Any) -> tuple[Message, ...]:
    try:
        return msgspec.convert(structured(value), tuple[Message, ...])
    except msgspec.ValidationError:
        raise ValueError(t("it must be a list of messages, each with a role and its content")) from None


def comparable(value: Any) -> str:
    """One spelling for values that people would call equal: `TRUE` and true, `3` and 3.0, `ＦＡＱ` and `faq`."""
    word = fold(str(int(value) if isinstance(value, float) and value.is_integer() else value))
    # pandas writes 3 as 3.0 in a column that has a blank.
    return word[:-2] if word.endswith(".0") and word[:-2].removeprefix("-").isdecimal() else word
