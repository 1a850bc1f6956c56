"""Sentence BLEU (Papineni et al., 2002) with the tokens and smoothing of sacreBLEU (Post, 2018).

The tests hold every score to sacreBLEU's own, which takes several times as long to work out.
"""

from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from math import exp, log
from typing import Any

import numpy as np
from numpy.typing import NDArray

from assay.records.lazy_patterns import lazy_pattern
from assay.records.text import has_cjk, normalise
from assay.records.text.words import split_characters

_LONGEST_RUN = 4
_ENTITIES = {"<skipped>": "", "&quot;": '"', "&amp;": "&", "&lt;": "<", "&gt;": ">"}
# Of two marks in a row, the second is not split from a digit after it.
_MARK_AFTER_NO_DIGIT = lazy_pattern(r"[.,](?<=[^0-9].)[.,]?")
_STANDS_ALONE = lazy_pattern(r"([!-&(-/:-@\[-`{-~](?:(?<![-.,])|(?<=[.,])(?=[^0-9])|(?<=[0-9]-)))")
# sacreBLEU also counts most symbols and general punctuation as Chinese.
_CHINESE_RUN = lazy_pattern(
    r"([\u2001-\u2a6d\u2e80-\u2fdf\u2ff0-\u303f\u3100-\u312f\u31a0-\u31ef\u3200-\u4db5\u4e00-\u9fbb\uf900-\ufa2d"
    r"\ufa30-\ufa6a\ufa70-\ufad9\ufe10-\ufe1f\ufe30-\ufe4f\uff00-\uffef]+)"
)


def sentence_bleu(answer: str, references: Sequence[str]) -> float:
    """Return the answer's BLEU from 0 to 1. If a reference holds Chinese, all texts are split by character."""
    split = _by_character if any(map(has_cjk, references)) else _by_word
    ours, *theirs = (split(normalise(text)) for text in (answer, *references))
    totals = range(len(ours), 0, -1)[:_LONGEST_RUN]
    found = _found_runs(ours, theirs)
    if not found.any():
        return 0.0
    percentages, smoothing = [], 1.0
    for start, end in pairwise(accumulate(totals, initial=0)):
        if correct := int(np.count_nonzero(found[start:end])):
            percentages.append(100.0 * correct / (end - start))
        else:
            smoothing *= 2
            percentages.append(100.0 / (smoothing * (end - start)))
    closest = min(map(len, theirs), key=lambda length: (abs(length - len(ours)), length))
    brevity = exp(min(1 - closest / len(ours), 0))
    return min(round(brevity * exp(sum(map(log, percentages)) / len(percentages)) / 100, 12), 1)


def _by_word(text: str) -> list[str]:
    if "&" in text or "<" in text:
        for entity, character in _ENTITIES.items():
            text = text.replace(entity, character)
    return _with_marks_apart(f" {text} ").split()


def _by_character(text: str) -> list[str]:
    return split_characters(_CHINESE_RUN, _with_marks_apart(text), str.split)


def _with_marks_apart(text: str) -> str:
    """Put spaces around punctuation, except for apostrophes, hyphens and the marks inside a number."""
    text = _MARK_AFTER_NO_DIGIT.sub(lambda marks: f" {marks[0][0]} {marks[0][1:]}", text)
    return " ".join(_STANDS_ALONE.split(text))


def _found_runs(ours: list[str], theirs: list[list[str]]) -> NDArray[np.bool_]:
    """Mark which of our runs of tokens, the shortest first, a reference holds. Each of its runs counts only once."""
    ends = list(accumulate(map(len, (ours, *theirs)), initial=0))
    base = ends[-1] + 1
    # Each token is a digit, so each run is one number. A very long text needs Python's own integers for that.
    kind = np.int64 if base**_LONGEST_RUN < 2**63 else object
    digits = np.fromiter(map(dict[str, int]().setdefault, chain(ours, *theirs), range(1, base)), kind, base - 1)
    by_length = [digits]
    for length in range(1, _LONGEST_RUN):
        by_length.append(by_length[-1][:-1] * base + digits[length:])

    def sorted_runs(start: int, end: int) -> NDArray[Any]:
        runs = np.concatenate([level[start : max(end - extra, start)] for extra, level in enumerate(by_length)])
        runs.sort()
        return runs

    wanted, *held = (sorted_runs(start, end) for start, end in pairwise(ends))
    earlier_copies = np.arange(len(wanted)) - wanted.searchsorted(wanted)
    found = np.zeros(len(wanted), bool)
    for runs in filter(len, held):
        places = runs.searchsorted(wanted) + earlier_copies
        found |= (runs.take(places, mode="clip") == wanted) & (places < len(runs))
    return found
