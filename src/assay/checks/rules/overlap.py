"""An answer's words against the case's `ground_truth`. Chinese is compared by character."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_
from typing import Any, Literal

from assay.checks.registry import Check, Returned
from assay.checks.values import as_text, parse_json
from assay.records.errors import import_extra
from assay.records.policy import Aspect
from assay.records.rows import Case, Prediction
from assay.records.text import fold, has_cjk, normalise
from assay.records.text.numbers import CLOSE, OPEN, by_value
from assay.records.text.words import words

_BLEU_ORDERS = (1, 2, 3, 4)
_ARTICLES = {"a", "an", "the"}
# Not the asterisks, backticks and hashes of Markdown.
_SYMBOLS = r"<>=+%‰&@/\\^|~$¢-¥₠-₿±\u00d7÷°←-⋿✓✔✅✗✘❌√👍👎"
# These patterns take a character first and then look behind it, since `re` can skip quickly to a first character.
_SYMBOL = re.compile(
    rf"([{_SYMBOLS}!#*-](?:(?<=[{_SYMBOLS}])|(?<=!)(?==)|(?<=\w#)|(?<=\w\*)(?=[\da-z])|(?<= [*-])(?= \w\b)"
    r"|(?<=\A[*-])\Z))"
)
# "A" is a name in "A, C", "A or B" and "vitamin A".
_ARTICLE = re.compile(
    r"[TtAa](?<!\w.)(?i:(?<=t)he|(?<=a)n"
    r"|(?<=a)(?<!half a)(?! (?:and|or|is|to|half|dozen|hundred|thousand|[mb]illion)\b| [a-z]\b)) (?=[\w$\"'*])"
)
# The minus of the blood group O- or the grade A- is a symbol, unlike the hyphen of "e-mail" or "F-16".
_TRAILING_MINUS = re.compile(rf"-(?<=[a-z]-)(?![a-z\d{OPEN}-])")
_HAN_RUN = re.compile(r"([\u4e00-\u9fa5]+)")
_VALUE = re.compile(f"{OPEN}([^{CLOSE}]*){CLOSE}")


def _against(measure: Callable[[str, Sequence[str]], Returned], any_of: bool, aspect: Aspect | None = None) -> Check:
    def references(case: Case) -> list[str]:
        listed = parse_json(case.ground_truth or "") if any_of else None
        given = listed if isinstance(listed, list) else [case.ground_truth]
        return [text for item in given if item is not None and normalise(text := as_text(item).strip())]

    def scorer(case: Case, prediction: Prediction) -> Returned:
        return measure(prediction.answer or "", references(case))

    return Check(scorer, applies=lambda case: bool(references(case)), aspect=aspect)


def _tokens(text: str) -> list[str]:
    """Split a text into words. A text of nothing but symbols is one token, so that "+" differs from "-"."""
    return _split(_VALUE, by_value(text, dates=False), words) or [fold(text)]


def _split(whole: re.Pattern[str], text: str, split: Callable[[str], list[str]]) -> list[str]:
    """Return what `whole` captures as single tokens, and the text between them as `split` cuts it."""
    tokens: list[str] = []
    for at, part in enumerate(whole.split(text)):
        tokens += [part] if at % 2 else split(part)
    return tokens


def _content(text: str) -> list[str]:
    tokens = _tokens(text)
    return [token for token in tokens if token not in _ARTICLES] or tokens


def _exact(text: str) -> list[str]:
    """Split a text into its words and the symbols that change what they say."""
    valued = by_value(_ARTICLE.sub("", normalise(text)))
    return _split(_VALUE, _TRAILING_MINUS.sub("\u2212", valued), _words_and_symbols) or [fold(text)]


def _words_and_symbols(text: str) -> list[str]:
    return _split(_SYMBOL, text, words)


def _f_measure(shared: int, ours: int, theirs: int) -> float:
    return 2 * shared / (ours + theirs) if shared else 0.0


def _overlap(ours: list[str], theirs: list[str], size: int = 1) -> float:
    """Return the F-measure of the shared runs of `size` words."""
    one, other = _grams(ours, size), _grams(theirs, size)
    return _f_measure(_shared(one, other), one.total(), other.total())


def _grams(tokens: list[str], size: int) -> Counter[Any]:
    return Counter(tokens if size == 1 else zip(*(tokens[shift:] for shift in range(size)), strict=False))


def _shared(ours: Counter[Any], theirs: Counter[Any]) -> int:
    """Return `(ours & theirs).total()`, without its loop in Python."""
    both = ours.keys() & theirs.keys()
    return sum(map(min, map(ours.__getitem__, both), map(theirs.__getitem__, both)))


def exact_match(*, any_of: bool = False) -> Check:
    """The words and symbols of `ground_truth`, ignoring case, punctuation and articles. With `any_of` it is a list."""

    def measure(answer: str, references: Sequence[str]) -> bool:
        return answer in references or _exact(answer) in map(_exact, references)

    return _against(measure, any_of, "correct")


def token_f1(*, any_of: bool = False) -> Check:
    """The F1 of the words shared with `ground_truth`, ignoring case, punctuation and articles."""

    def measure(answer: str, references: Sequence[str]) -> float:
        return max(_overlap(_content(answer), _content(reference)) for reference in references)

    return _against(measure, any_of)


def rouge(*, variant: Literal[1, 2, "1", "2", "L"] = "L", any_of: bool = False) -> Check:
    """The F-measure of shared words (1), pairs of words (2) or the longest common subsequence (L), without stemming."""

    def between(ours: list[str], theirs: list[str]) -> float:
        if variant == "L":
            return _f_measure(_common_subsequence(ours, theirs), len(ours), len(theirs))
        return _overlap(ours, theirs, int(variant))

    return _against(lambda answer, texts: max(between(_tokens(answer), _tokens(text)) for text in texts), any_of)


def _common_subsequence(ours: Sequence[str], theirs: Sequence[str]) -> int:
    """Return the length of the longest common subsequence, by the bit-vector method of Crochemore et al. (2001)."""
    places: dict[str, int] = {}
    for place, token in enumerate(theirs):
        places[token] = places.get(token, 0) | 1 << place
    row = full = (1 << len(theirs)) - 1
    for token in ours:
        matched = row & places.get(token, 0)
        row = ((row + matched) | (row - matched)) & full
    return len(theirs) - row.bit_count()


def bleu(*, any_of: bool = False) -> Check:
    """sacreBLEU's sentence BLEU from 0 to 1, with its Chinese tokenizer where a reference holds Chinese."""
    scorer = import_extra("sacrebleu.metrics.bleu", "bleu").BLEU
    spaced, chinese = (scorer(tokenize=name).tokenizer for name in ("13a", "zh"))

    # The tokenizers are slow but remember their inputs, so they are given a text in small pieces, which recur.
    def by_word(text: str) -> list[str]:
        return " ".join(map(spaced, normalise(text).split())).split()

    def by_character(text: str) -> list[str]:
        parts, tokens = _HAN_RUN.split(normalise(text)), list[str]()
        for at, part in enumerate(parts):
            if at % 2:
                tokens += part
            else:
                # One character stands in for the neighbours, since a full stop splits differently at a text's end.
                padded = "字" * (at > 0) + part + "字" * (at < len(parts) - 1)
                tokens += chinese(padded).replace("字", "").split()
        return tokens

    def measure(answer: str, references: Sequence[str]) -> float:
        ours, *theirs = map(by_character if any(map(has_cjk, references)) else by_word, (answer, *references))
        correct = [_shared(_grams(ours, n), reduce(or_, (_grams(one, n) for one in theirs))) for n in _BLEU_ORDERS]
        total = [max(len(ours) - n + 1, 0) for n in _BLEU_ORDERS]
        closest = min(map(len, theirs), key=lambda length: (abs(length - len(ours)), length))
        percent: float = scorer.compute_bleu(correct, total, len(ours), closest, "exp", effective_order=True).score
        return min(round(percent / 100, 12), 1)

    return _against(measure, any_of)


CHECKS = (exact_match, token_f1, rouge, bleu)
