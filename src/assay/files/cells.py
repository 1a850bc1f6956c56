"""Reading one cell as a typed value, however it was written. Each reader raises ValueError with the reason."""

import ast
import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from assay.files.json_rows import TypedFloat
from assay.files.spelling import column_key, is_near
from assay.files.textfile import mend_json, mend_text
from assay.records.lazy_patterns import lazy_pattern
from assay.records.messages import t
from assay.records.phrases import Phrase
from assay.records.rows import Message, Passage, Usage
from assay.records.text import fold, shorten

MAX_NESTING = 100
_TRUE = {"true", "t", "yes", "y", "1", "1.0", "x", "是", "真", "对", "✓", "✔", "√", "是的", "對", "wahr", "vrai"}
_FALSE = {"false", "f", "no", "n", "0", "0.0", "", "否", "假", "不是", "falsch", "faux"}
_PASS = {"pass", "passed", "true", "yes", "y", "ok", "good", "correct", "通过", "合格", "正确", "是", "对"}
_FAIL = {"fail", "failed", "false", "no", "n", "bad", "incorrect", "wrong"}
_FAIL |= {"不通过", "未通过", "不合格", "错误", "否", "错"}
_NO_VALUE = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none"}
SHEET_ERRORS = {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
_ONLY_A_STROKE = lazy_pattern(r"[/／\\]|[-－–—]{1,3}")
_LIST_SEPARATOR = lazy_pattern(r"[|;；\n]")
_PYTHON_TOKEN = lazy_pattern(r""" '(?:[^'\\\n]|\\.)*' | "(?:[^"\\\n]|\\.)*" | [\w.+-]+ | \S """, re.VERBOSE)
_MEANT_AS_A_LIST = lazy_pattern(r"""\s*(?:(?:array\()?[\[［]\s*['"‘“{\[]|\[[^\[\]]*[,，、][^\[\]]*\]\s*$)""")
_IN_BRACES = lazy_pattern(r"\s*\{[^{}:]+\}\s*")
"""PostgreSQL writes an array as `{d1,d2}`."""
_IDS_WITH_COMMAS = lazy_pattern(r"(?:[A-Za-z][\w.#/-]*\d[\w.#/-]*|\d+)(?:\s*[,，、]\s*[\w.#/-]*\d[\w.#/-]*)+", re.ASCII)
_SENTENCE = lazy_pattern(r"[。！？]|[a-z]{2}[.!?]$|(?:\S+\s+){6}\S|[\u4e00-\u9fff]{14}")
_PASSAGE_KEYS = {
    "id": ("id", "doc_id", "chunk_id", "document_id", "passage_id", "node_id", "_id", "id_"),
    "text": ("text", "content", "page_content", "chunk_text", "contents", "body", "snippet", "内容"),
    "source": ("source", "来源"),
    "scope": ("scope", "适用范围"),
    "effective_from": ("effective_from", "effective_date", "valid_from", "生效日期"),
}
_ABOUT_A_PASSAGE = lazy_pattern(r"title|name|heading|section|url|uri|link|path|author|query|标题")


def plain(value: Any, depth: int = 0) -> Any:
    """Return a JSON value with its keys sorted, so that its digest does not depend on their order."""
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
    """Return text as it came, and any other value as JSON."""
    if type(value) is str:
        return value
    return value.text if type(value) is TypedFloat else msgspec.json.encode(plain(value)).decode()


def answer(value: Any) -> str | None:
    """Read an answer. A formula's error means that the answer was lost, so it gives None."""
    if type(value) is not str:
        return text(value)
    return None if value[:1] == "#" and is_formula_error(value) else value


def is_formula_error(value: Any) -> bool:
    """Say whether a cell holds a spreadsheet's error, such as `#REF!`."""
    return type(value) is str and (value.lower() in SHEET_ERRORS or value.lower() == "#n/a")


def is_placeholder(reference: str) -> bool:
    """Say whether a sheet's reference only marks an empty cell, as `/` does. A word such as 无 may be meant."""
    word = reference.strip()
    return len(word) < 8 and (_ONLY_A_STROKE.fullmatch(word) is not None or is_formula_error(word))


def name(value: Any) -> str:
    """Read an id or a category, without the spaces around it."""
    return (value if type(value) is str else text(value)).strip()


def blank(value: Any) -> bool:
    """Say whether a cell stands for no value, as `n/a`, `NaN`, a dash and a formula's error do."""
    word = fold(str(value))
    return word in _NO_VALUE or word in SHEET_ERRORS


def boolean(value: Any) -> bool:
    """Read a yes or a no. A cell with no value is a no, and any other word is refused."""
    word = fold(str(value))
    if word not in _TRUE and word not in _FALSE and (word not in _NO_VALUE or is_formula_error(word)):
        raise ValueError(t("'{value}' is neither true nor false", value=shorten(str(value))))
    return word in _TRUE


def truth(value: Any) -> bool | None:
    """Read a yes or a no as `boolean` does, and give None for any other word."""
    try:
        return value if isinstance(value, bool) else boolean(value)
    except ValueError:
        return None


def pass_or_fail(word: str) -> str | None:
    """Return "pass" or "fail" if a folded word means one of them, and otherwise None."""
    return "pass" if word in _PASS else "fail" if word in _FAIL else None


# Digits are grouped in threes, in China also in fours, and in India in twos before the last three.
_GROUPED = lazy_pattern(r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d{1,4}(?:,\d{4})+|\d{1,2}(?:,\d\d)+,\d{3})(?:\.\d*)?")


def number(value: Any) -> float | None:
    """Read a number, which may have a percent sign or a decimal comma. A blank cell gives None."""
    if isinstance(value, int | float):
        return float(value) if abs(value) < 1e300 else None
    if blank(value):
        return None
    word = _without_spaces(str(value)).replace("'", "")
    word, scale = (word[:-1], 100) if word.endswith("%") else (word, 1)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", word):
        raise ValueError(t("the comma in '{value}' could mark thousands or decimals; write it without", value=value))
    if "," in word:
        decimal_comma = word.count(",") == 1 and word.rfind(",") > word.rfind(".")
        if decimal_comma:
            word = word.replace(".", "").replace(",", ".")
        elif _GROUPED.fullmatch(word):
            word = word.replace(",", "")
    try:
        parsed = float(word) / scale
    except ValueError:
        raise ValueError(t("'{value}' is not a number", value=shorten(str(value)))) from None
    return parsed if math.isfinite(parsed) else None


def milliseconds(value: Any) -> float | None:
    """Read a time in milliseconds, with or without its unit."""
    return number(_without_spaces(value).removesuffix("ms").removesuffix("毫秒") if type(value) is str else value)


def _without_spaces(written: str) -> str:
    """The spaces go before the text is folded, since folding would turn the no-break one in `1 200,5` into a comma."""
    return fold("".join(written.split()))


def probability(value: Any) -> float | None:
    """Read a number that is above 0 and at most 1."""
    parsed = number(value)
    if parsed is not None and not 0 < parsed <= 1:
        raise ValueError(t("{value} is not above 0 and at most 1", value=value))
    return parsed


def structured(value: Any) -> Any:
    """Read a list or object that a cell holds as text, as JSON, Python or NumPy write it. Other text stays text."""
    if type(value) is str and value.lstrip().startswith(("[", "{", "('", '("', "array([")):
        with suppress(ValueError, RecursionError):
            return plain(msgspec.json.decode(mend_json(value)))
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if isinstance(parsed := _literal(ast.parse(_with_commas(value), mode="eval").body), list | dict):
                return plain(parsed)
    return plain(value)


def _with_commas(source: str) -> str:
    """NumPy prints a list without commas, and Python would join `'d1' 'd2'` into one string."""
    tokens: list[str] = []
    for token in _PYTHON_TOKEN.findall(source):
        if tokens and tokens[-1] not in "[{(,:=" and token not in "]}),:=(":
            tokens.append(",")
        tokens.append(token)
    return "".join(tokens)


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_literal(item) for item in items]
        case ast.Dict(keys, values):
            return {name(_literal(key)): _literal(item) for key, item in zip(keys, values, strict=True)}
        case ast.Call(ast.Name("array") | ast.Attribute(ast.Name("np")), [inner]):
            return _literal(inner)
        case ast.Constant(str(content)):
            return mend_text(content)
        case ast.Constant(int() | float() | None) | ast.UnaryOp():
            return ast.literal_eval(node)
    raise ValueError(node)


def _list_or_text(value: Any) -> Any:
    parsed = structured(value)
    if type(parsed) is str and (_MEANT_AS_A_LIST.match(parsed) or ("," in parsed and _IN_BRACES.fullmatch(parsed))):
        raise _unclear_list(parsed)
    return parsed


def _unclear_list(value: Any) -> ValueError:
    return ValueError(
        t(
            """'{value}' could be one item or several. Write it as a JSON list: ["one"] or ["one", "two"]""",
            value=shorten(text(value)),
        )
    )


def _parts(value: str) -> list[str]:
    return [part for piece in _LIST_SEPARATOR.split(value) if fold(part := piece.strip())]


def names(value: Any) -> tuple[str, ...]:
    """Read a list, or short items that stand between `|`, `;` or line breaks. A sentence is never cut at a `;`."""
    if type(value) is str:
        parsed = _list_or_text(value)
        if isinstance(parsed, dict):
            return (value.strip(),)
        if not isinstance(parsed, list):
            parsed = _parts(value)
            if re.search(r"[;；] *\S", value) and any(map(_SENTENCE.search, parsed)):
                raise _unclear_list(value)
        value = parsed
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, list | dict) for item in items):
        raise ValueError(t("it must be a list of texts, and '{value}' is not", value=shorten(text(value))))
    return tuple(item for item in (name(item) for item in items if item is not None) if fold(item))


def grades(value: Any) -> dict[str, float]:
    """Read the ids of the relevant passages, each with its grade. In a plain list each has the grade 1."""
    parsed = structured(value)
    if not isinstance(parsed, dict):
        if type(parsed) is str and (_IDS_WITH_COMMAS.fullmatch(parsed.strip()) or _IN_BRACES.fullmatch(parsed)):
            raise _unclear_list(parsed)
        return dict.fromkeys(sorted(names(value)), 1.0)
    found = {key: grade for key, cell in parsed.items() if (grade := number(cell)) is not None}
    if stray := sorted(parsed.keys() - found.keys()):
        raise ValueError(t("'{value}' has no grade", value=stray[0]))
    return found


def passages(value: Any) -> tuple[Passage, ...]:
    """Read ids, texts or objects. A word without spaces is an id; in Chinese it could also be a text, so it is both."""
    parsed = _list_or_text(value)
    if type(parsed) is str:
        parsed = _ids_or_one_text(parsed.strip())
    return tuple(_passage(item) for item in (parsed if isinstance(parsed, list) else [parsed]) if item is not None)


def _ids_or_one_text(value: str) -> list[str]:
    if _IDS_WITH_COMMAS.fullmatch(value) or _IN_BRACES.fullmatch(value):
        raise _unclear_list(value)
    parts = _parts(value)
    if not all(map(_could_be_id, parts)) or (value.startswith("|") and value.endswith("|")):
        return [value]
    # Chinese has no spaces, so its clauses and lines look like ids.
    if re.search(r"[;；\n]\s*\S", value) and not all(re.fullmatch(r"[!-~]+|.*\.[a-z]{2,4}", part) for part in parts):
        raise _unclear_list(value)
    return parts


def _could_be_id(value: str) -> bool:
    return re.fullmatch(r"[^\s。，！？]{1,200}", value) is not None


def _passage(item: Any) -> Passage:
    if isinstance(item, dict):
        return _passage_object(item)
    if isinstance(item, list):
        raise ValueError(t("a passage needs an 'id' or a 'text'"))
    content = name(item)
    if not _could_be_id(content):
        return Passage(text=content)
    return Passage(id=content, text="" if content.isascii() else content)


def _passage_object(item: dict[str, Any]) -> Passage:
    """Retrievers add keys of their own, such as a score. One is refused only if it seems to hold a missing field."""
    inner = item.get("metadata") or item.get("meta")
    given = {
        column_key(key): cell
        for part in (inner if isinstance(inner, dict) else {}, item)
        for key, cell in part.items()
        if cell is not None
    }
    found = {}
    for field, keys in _PASSAGE_KEYS.items():
        for key in keys:
            if key in given:
                found[field] = name(given.pop(key))
                break
    if item and not found.get("id") and "text" not in found and "text" not in item:
        raise ValueError(t("a passage needs an 'id' or a 'text'"))
    for key, cell in given.items():
        near = _passage_field_near(key)
        if near is None and "text" not in found and type(cell) is str and not _ABOUT_A_PASSAGE.search(key):
            near = "text" if len(cell.split()) > 3 or (len(cell) > 8 and not cell.isascii()) else None
        if near and near not in found:
            raise ValueError(
                t("a passage's '{key}' is not read; if it is meant, name it '{field}'", key=key, field=near)
            )
    return Passage(**found)


@lru_cache(maxsize=1024)
def _passage_field_near(key: str) -> str | None:
    return next((field for field, keys in _PASSAGE_KEYS.items() if any(is_near(key, one) for one in keys)), None)


def usage(value: Any) -> Usage:
    """Read token counts, under Assay's names or a provider's."""
    counts = structured(value)
    if not isinstance(counts, dict):
        raise ValueError(t("it must be an object with input_tokens and output_tokens"))

    named = {str(key).replace("_", "").lower(): item for key, item in counts.items()}
    for key in ("prompttokensdetails", "inputtokensdetails", "completiontokensdetails", "outputtokensdetails"):
        if isinstance(named.get(key), dict):
            named = {str(name).replace("_", ""): item for name, item in named[key].items()} | named

    def count(*keys: str) -> int | None:
        for key in keys:
            if named.get(key) is not None:
                found = named[key] if type(named[key]) is int else number(named[key])
                return None if found is None else int(found)
        return None

    read = count("inputtokens", "prompttokens", "prompttokencount")
    written = count("outputtokens", "completiontokens", "candidatestokencount")
    # Anthropic and Bedrock count cached input apart from the rest, as Gemini does with the results of tools.
    hits, writes = count("cachereadinputtokens"), count("cachecreationinputtokens", "cachewriteinputtokens")
    if read is not None:
        # A gateway that also gives OpenAI's count of cached tokens has already added them to the input.
        apart = (hits or 0) + (writes or 0) if count("cachedtokens") is None else 0
        read += apart + (count("tooluseprompttokencount") or 0)
        # xAI and Gemini leave reasoning out of the output, and count it in the total.
        total = count("totaltokens", "totaltokencount")
        if total:
            written = max(written or 0, total - read)
        elif written is not None:
            written += count("thoughtstokencount") or 0
    cached = count("cachedtokens", "cachedcontenttokencount", "cachereadinputtokens")
    reasoning = count("reasoningtokens", "thinkingtokens", "thoughtstokencount")
    return Usage(read, written, cached, reasoning, writes or count("cachewritetokens") or None)


def messages(value: Any) -> tuple[Message, ...]:
    """Read a chat as a list of messages, each with a role and its content."""
    try:
        return msgspec.convert(structured(value), tuple[Message, ...])
    except msgspec.ValidationError:
        raise ValueError(t("it must be a list of messages, each with a role and its content")) from None


def worded(value: Any) -> Phrase:
    """Read a message that Assay saved as a code with values."""
    return msgspec.convert(structured(value), Phrase)


def comparable(value: Any) -> str:
    """Return one spelling for values that people call equal: `TRUE` and true, `3` and 3.0, `ＦＡＱ` and `faq`."""
    word = fold(str(int(value) if isinstance(value, float) and value.is_integer() else value))
    # pandas writes 3 as 3.0 in a column that has a blank.
    return word[:-2] if word.endswith(".0") and word[:-2].removeprefix("-").isdecimal() else word
