"""Words to count and compare. Scripts that use no spaces are taken a character at a time."""

import re

from assay.records.text import fold, without_thousands

_UNSPACED = r"\u0e01-\u0e5b\u3007\u3041-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f"
_MARKS = r"\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
# Compiled on first use: its ranges take milliseconds.
_WORD = rf" ?([{_UNSPACED}]|(?:(?<![a-z\d-])-)?\d+(?:\.\d+)+|(?<![a-z\d-])-\d+|(?:[^\W_{_UNSPACED}]+|[{_MARKS}])+)"
_MAY_BE_SIGN_OR_POINT = re.compile(r"[-.][0-9]").search
_ONLY_ALPHANUMERIC = bytes(byte if chr(byte).isalnum() else 32 for byte in range(256))


def words(text: str) -> list[str]:
    """Split text into words, in lower case and without punctuation. A number stays whole, with its sign."""
    text = without_thousands(fold(text))
    if text.isascii() and not _MAY_BE_SIGN_OR_POINT(text):
        # Most English needs no pattern, and is split several times faster without one.
        return text.encode().translate(_ONLY_ALPHANUMERIC).decode().split()
    return re.findall(_WORD, text)
