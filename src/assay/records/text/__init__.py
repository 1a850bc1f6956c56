"""Normalising, matching and splitting text, in Chinese and English alike."""

import re
import unicodedata
from functools import lru_cache

from assay.records.lazy_patterns import lazy_pattern

CJK = r"\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff"
_SPACE_BESIDE_CJK = lazy_pattern(rf" (?:(?=[{CJK}])|(?<=[{CJK}] ))")
_CJK = lazy_pattern(f"[{CJK}]")
_INVISIBLE_OR_DASH = lazy_pattern(r"[\u00ad\u200b-\u200f\u2060\ufeff\u2010-\u2015\u2212]")
_DASH_THAT_IS_NO_MINUS = lazy_pattern(r"—(?<![\d\s]—)(?=\d)")
# In half width these would run into the next number: ①30 would read 130, and 100，200 as one hundred thousand.
_MARK_BEFORE_A_NUMBER = lazy_pattern(r"[①-⑳](?=[0-9])")
_COMMA_BEFORE_A_NUMBER = lazy_pattern(r"，(?=[0-9])")
# So would these into the number before them: 10² would read 102, and 3½ would read 31/2.
_AFTER_A_NUMBER = lazy_pattern(r"\d(?:([⁺⁻]?[⁰¹²³⁴-⁹])|([\u00a0\u2009\u202f](?=\d{3}(?!\d)))|(?=[¼-¾⅐-⅞①-⑳₀-₉]))")
_MAY_JOIN_A_NUMBER = lazy_pattern(r"[⁰¹²³⁴-⁹\u00a0\u2009\u202f¼-¾⅐-⅞①-⑳₀-₉]")
_SHORT = 150
_ASCII_SPACES = bytes(32 if chr(byte).isspace() else byte for byte in range(256))
_SEVERAL_SPACES = lazy_pattern("  +")
_CONTROL = lazy_pattern(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_THOUSANDS = lazy_pattern(r"(?<![\d,.])\d{1,3}(?:,\d{3})+(?![\d]|,\d)")
_MAY_HAVE_THOUSANDS = lazy_pattern(r",\d{3}")
_SENTENCE_END = lazy_pattern(
    r"(?<=[。！？!?；;\n])(?![。！？!?”’」』）)\"])|(?<=[。！？][”’」』）])"
    # A full stop, unless it ends an initial, a title or the number of a list item.
    r"|(?<=\.)(?<!\b[A-Z]\.)(?<!\.[a-z]\.)(?<!\b(?:Mr|Ms|Dr|St|vs)\.)(?<!^\d\.)(?<!^\d\d\.)\s+",
    re.M,
)


def normalise(text: str) -> str:
    """Make width, invisible characters, dashes and spacing irrelevant. Letter case is kept."""
    if not text.isascii():
        return _normalise_unicode(text)
    if len(text) < _SHORT and "  " not in text and text.isprintable():
        return text.strip()
    # This is `" ".join(text.split())`, without making a string of each word.
    return _SEVERAL_SPACES.sub(" ", text.encode().translate(_ASCII_SPACES).decode()).strip()


@lru_cache(16)
def _normalise_unicode(text: str) -> str:
    """The few latest results are kept, since one answer is read by several rules and for several facts."""
    text = _DASH_THAT_IS_NO_MINUS.sub("- ", text) if "—" in text else text
    if not unicodedata.is_normalized("NFKC", text):
        if _MAY_JOIN_A_NUMBER.search(text):
            text = _AFTER_A_NUMBER.sub(_kept_apart, _MARK_BEFORE_A_NUMBER.sub(r"\g<0> ", text))
        text = _COMMA_BEFORE_A_NUMBER.sub(", ", text)
        # This is NFKC. In two steps, the slow composition is skipped where nothing composes, as in Chinese.
        text = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", text))
    text = _INVISIBLE_OR_DASH.sub(lambda mark: "-" if unicodedata.category(mark[0]) != "Cf" else "", text)
    text = " ".join(text.replace("’", "'").replace("\u2044", "/").split())
    return _SPACE_BESIDE_CJK.sub("", text) if " " in text and has_cjk(text) else text


def _kept_apart(found: re.Match[str]) -> str:
    """Raised digits become a power, and a narrow space before three digits becomes a thousands separator."""
    return found[0][0] + (f"^{found[1]}" if found[1] else "," if found[2] else " ")


def has_cjk(text: str) -> bool:
    """Tell whether the text holds a Chinese or Japanese character."""
    return not text.isascii() and _CJK.search(text) is not None


def fold(text: str) -> str:
    """Normalise the text and make its letter case irrelevant too."""
    return normalise(text).casefold()


def without_thousands(text: str) -> str:
    """Remove the commas that group a number's digits."""
    return _THOUSANDS.sub(lambda number: number[0].replace(",", ""), text) if _MAY_HAVE_THOUSANDS.search(text) else text


def quotes(text: str, quote: str) -> bool:
    """Tell whether the text holds the quotation, whatever its letter case, spacing or quotation marks."""
    words = bare_quote(quote)
    return bool(words) and words in fold(text)


def bare_quote(quote: str) -> str:
    """Fold a quotation, and strip the marks around it."""
    return fold(quote).strip("\"'“”「」.。… ")


def sentences(text: str) -> list[str]:
    """Split Chinese or English text into sentences."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def shorten(text: str, length: int = 80) -> str:
    """Cut the text to a length, and mark the cut."""
    return text if len(text) <= length else text[: length - 1] + "…"


def estimate_tokens(text: str) -> int:
    """Estimate a text's tokens. About four ASCII characters make a token, and each other character about one."""
    others = 0 if text.isascii() else (len(text.encode(errors="replace")) - len(text)) // 2
    return (len(text) - others) // 4 + others


def printable(text: str) -> str:
    """Replace the control characters that would steer a terminal or break XML."""
    return _CONTROL.sub("\ufffd", text)
