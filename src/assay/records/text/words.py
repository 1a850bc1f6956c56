"""Words to count and compare. Scripts that use no spaces are taken a character at a time."""

import re
from collections.abc import Callable

from assay.records.lazy_patterns import lazy_pattern
from assay.records.text import fold, without_thousands

_UNSPACED = r"\u0e01-\u0e5b\u3007\u3041-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_MARKS = r"\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
# The common marks after a run go with it, so that most runs have nothing between them.
_UNSPACED_RUN = lazy_pattern(rf"([{_UNSPACED}]+)[ -,./:-@、。“”《》]*")
_WORD = lazy_pattern(rf" ?((?:(?<![a-z\d-])-)?\d+(?:\.\d+)+|(?<![a-z\d-])-\d+|(?:[^\W_]+|[{_MARKS}])+)")
_ONLY_ALPHANUMERIC = bytes(byte if chr(byte).isalnum() else 32 for byte in range(256))
# This turns every sign or decimal point and the digit after it into "-0", and every byte outside ASCII into 0x80.
_SHAPE = bytes.maketrans(b".123456789" + bytes(range(128, 256)), b"-" + b"0" * 9 + b"\x80" * 128)
_SHORTEST_STRETCH = 30


def words(text: str) -> list[str]:
    """Split text into words, in lower case and without punctuation. A number stays whole, with its sign."""
    return folded_words(without_thousands(fold(text)))


def folded_words(text: str) -> list[str]:
    """Split text that is already folded, and has no commas in its numbers, into words."""
    if text.isascii():
        return _spaced_words(text)
    return split_characters(_UNSPACED_RUN, text, _spaced_words)


def split_characters(runs: re.Pattern[str], text: str, split: Callable[[str], list[str]]) -> list[str]:
    """Return each character that `runs` captures as a token, and the text between the runs as `split` cuts it."""
    parts = iter(runs.split(text))
    tokens = split(first) if (first := next(parts)) else []
    for run in parts:
        tokens += run
        if between := next(parts):
            tokens += split(between)
    return tokens


def _spaced_words(text: str) -> list[str]:
    """Split text that has no unspaced script. The slow pattern reads only the stretches that need it."""
    if len(text) < _SHORTEST_STRETCH:
        return _WORD.findall(text)
    encoded = text.encode(errors="surrogatepass")
    shape = encoded.translate(_SHAPE).replace(b"-0", b"\x80\x80")
    found: list[str] = []
    end = 0
    while (unusual := shape.find(0x80, end)) >= 0:
        start = max(shape.rfind(32, end, unusual), end)
        found += encoded[end:start].translate(_ONLY_ALPHANUMERIC).decode().split()
        end = shape.find(32, unusual + _SHORTEST_STRETCH)
        end = len(shape) if end < 0 else end
        found += _WORD.findall(encoded[start:end].decode(errors="surrogatepass"))
    return found + encoded[end:].translate(_ONLY_ALPHANUMERIC).decode().split()
