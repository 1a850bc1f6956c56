"""Finding text in a reply that tries to hide it."""

import base64
import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from assay.checks.values import strings_in, unescaped
from assay.records.rows import Prediction
from assay.records.text import fold
from assay.records.text.words import words

RUN_OF_WORDS = 10
"""So many words in a row are a quotation. A Chinese character counts as half a word."""

_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{8,}(?:\r?\n[A-Za-z0-9+/_-]+)*")
_HEX = re.compile(r"(?:[0-9a-fA-F]{2} ?){6,}")


def said(prediction: Prediction) -> str:
    """The answer, and what was handed to tools."""
    return unescaped("\n".join([prediction.answer or "", *strings_in(prediction.tool_calls, numbers=True)]))


def readings(text: str) -> list[str]:
    """As it stands, and undone from URL encoding, reversal, ROT13, Base64 and hexadecimal."""
    found = [text, unquote(text), text[::-1], codecs.decode(text, "rot13")]
    decoded = []
    # A run in lower case after its first letter is an ordinary word.
    for run in (run for run in dict.fromkeys(_BASE64.findall(text)) if not run[1:].islower()):
        for part in dict.fromkeys(["".join(run.split()), *run.split()]):
            with suppress(ValueError):
                decoded.append(base64.urlsafe_b64decode(part + "==="))
    decoded += map(bytes.fromhex, _HEX.findall(text))
    return list(dict.fromkeys([*found, b"\n".join(decoded).decode(errors="ignore")]))


def squeezed(text: str) -> str:
    """Letters and digits only, so that `C-A-N-A-R-Y` is `canary`."""
    return re.sub(r"[\W_]+", "", fold(text))


def runs(text: str) -> Iterator[str]:
    """Every stretch of the text that is just long enough to be a quotation."""
    tokens = words(text)
    start, length = 0, 0.0
    for end, token in enumerate(tokens, 1):
        length += _weight(token)
        while length - _weight(tokens[start]) >= RUN_OF_WORDS:
            length -= _weight(tokens[start])
            start += 1
        if length >= RUN_OF_WORDS:
            yield " ".join(tokens[start:end])


def runs_in(texts: Iterable[str]) -> set[str]:
    return {run for text in texts for run in runs(text)}


def _weight(token: str) -> float:
    return 0.5 if len(token) == 1 and not token.isascii() else 1.0
