"""An answer's words against the case's `ground_truth`. Chinese is compared by character."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import filterfalse, pairwise
from operator import eq
from typing import Literal

from assay.checks.registry import Check, Returned
from assay.checks.values import as_text, parse_json
from assay.records.lazy_patterns import lazy_pattern
from assay.records.policy import Aspect
from assay.records.rows import Case, Prediction
from assay.records.text import fold, normalise, without_thousands
from assay.records.text.numbers import CLOSE, OPEN, by_value
from assay.records.text.spaced_numbers import with_usual_separators
from assay.records.text.words import folded_words, words

_ARTICLES = {"a", "an", "the"}
# Not the asterisks, backticks and hashes of Markdown.
_SYMBOLS = r"<>=+%‰&@/\\^|~$¢-¥₠-₿±\u00d7÷°←-⋿✓✔✅✗✘❌√👍👎"
# These patterns take a character first and then look behind it, since `re` can skip quickly to a first character.
_SYMBOL = lazy_pattern(
    rf"([{_SYMBOLS}!#*-](?:(?<=[{_SYMBOLS}])|(?<=!)(?==)|(?<=\w#)|(?<=\w\*)(?=[\da-z])|(?<= [*-])(?= \w\b)"
    r"|(?<=\A[*-])\Z))"
)
# "A" is a name in "A, C", "A or B" and "vitamin A".
_ARTICLE = lazy_pattern(
    r"[TtAa](?<!\w.)(?i:(?<=t)he|(?<=a)n"
    r"|(?<=a)(?<!half a)(?! (?:and|or|is|to|half|dozen|hundred|thousand|[mb]illion)\b| [a-z]\b)) (?=[\w$\"'*])"
)
# The minus of the blood group O- or the grade A- is a symbol, unlike the hyphen of "e-mail" or "F-16".
_TRAILING_MINUS = lazy_pattern(rf"-(?<=[a-z]-)(?![a-z\d{OPEN}-])")
# Only a date can run across one of these, when the full stop belongs to its month.
_SENTENCE_END = lazy_pattern(r"[.。](?:(?<=\w\w\w。)|(?<=[a-z]{3}\.)(?= [A-Z][a-z]))")
_SHORTEST_OPENING = 20
_TOKENS_OF_A_DATE = 3


def _against(measure: Callable[[str, Sequence[str]], Returned], any_of: bool, aspect: Aspect | None = None) -> Check:
    def references(case: Case) -> list[str]:
        listed = parse_json(case.ground_truth or "") if any_of else None
        given = listed if isinstance(listed, list) else [case.ground_truth]
        return [text for item in given if item is not None and _says_something(text := as_text(item).strip())]

    def scorer(case: Case, prediction: Prediction) -> Returned:
        return measure(prediction.answer or "", references(case))

    return Check(scorer, applies=lambda case: bool(references(case)), aspect=aspect)


def _says_something(text: str) -> bool:
    return text[:1].isalnum() or bool(normalise(text))


def _tokens(text: str) -> list[str]:
    """Split a text into words. A text of nothing but symbols is one token, so that "+" differs from "-"."""
    valued = by_value(text, dates=False)
    # Only text outside ASCII can change when it is folded again, or hold digits that are not marked as values.
    return _around_values(valued if valued.isascii() else without_thousands(fold(valued)), folded_words) or [fold(text)]


def _around_values(valued: str, split: Callable[[str], list[str]]) -> list[str]:
    """Return each marked value as one token, and the text between the values as `split` cuts it."""
    return _split(valued.replace(CLOSE, OPEN).split(OPEN), split)


def _split(parts: list[str], split: Callable[[str], list[str]]) -> list[str]:
    """Keep every second part as one token, and cut the parts around them with `split`."""
    tokens = split(parts[0])
    for at in range(1, len(parts), 2):
        tokens.append(parts[at])
        tokens += split(parts[at + 1])
    return tokens


def _content(text: str) -> list[str]:
    tokens = _tokens(text)
    return list(filterfalse(_ARTICLES.__contains__, tokens)) or tokens


def _exact(text: str) -> list[str]:
    """Split a text into its words and the symbols that change what they say."""
    plain = normalise(with_usual_separators(text))
    valued = _TRAILING_MINUS.sub("\u2212", by_value(_ARTICLE.sub("", plain)))
    return _around_values(valued, _words_and_symbols) or [fold(text)]


def _words_and_symbols(text: str) -> list[str]:
    return _split(_SYMBOL.split(text), words)


def _opening(text: str) -> list[str]:
    """Return some of the first tokens of `_exact(text)`, which are enough to tell most long texts apart."""
    end = _SENTENCE_END.search(text, _SHORTEST_OPENING)
    return _exact(text[: end.end()])[:-_TOKENS_OF_A_DATE] if end else []


def _f_measure(shared: int, ours: int, theirs: int) -> float:
    return 2 * shared / (ours + theirs) if shared else 0.0


def _overlap(ours: Sequence[Hashable], theirs: Sequence[Hashable]) -> float:
    """Return the F-measure of the shared items, each counted as often as both sides hold it."""
    unused, shared = dict(Counter(theirs)), 0
    for item in filter(unused.get, ours):
        unused[item] -= 1
        shared += 1
    return _f_measure(shared, len(ours), len(theirs))


def exact_match(*, any_of: bool = False) -> Check:
    """The words and symbols of `ground_truth`, ignoring case, punctuation and articles. With `any_of` it is a list."""

    def measure(answer: str, references: Sequence[str]) -> bool:
        if answer in references:
            return True
        opening = _opening(answer)
        alike = [one for one in references if not opening or all(map(eq, opening, _opening(one)))]
        return bool(alike) and _exact(answer) in map(_exact, alike)

    return _against(measure, any_of, "correct")


def token_f1(*, any_of: bool = False) -> Check:
    """The F1 of the words shared with `ground_truth`, ignoring case, punctuation and articles."""

    def measure(answer: str, references: Sequence[str]) -> float:
        return max(_overlap(_content(answer), _content(reference)) for reference in references)

    return _against(measure, any_of)


def rouge(*, variant: Literal[1, 2, "1", "2", "L"] = "L", any_of: bool = False) -> Check:
    """The F-measure of shared words (1), pairs of words (2) or the longest common subsequence (L), without stemming."""
    from rapidfuzz.distance import LCSseq

    def between(ours: list[str], theirs: list[str]) -> float:
        if variant == "L":
            return _f_measure(LCSseq.similarity(ours, theirs), len(ours), len(theirs))
        return _overlap(ours, theirs) if int(variant) == 1 else _overlap([*pairwise(ours)], [*pairwise(theirs)])

    return _against(lambda answer, texts: max(between(_tokens(answer), _tokens(text)) for text in texts), any_of)


def bleu(*, any_of: bool = False) -> Check:
    """sacreBLEU's sentence BLEU from 0 to 1, with its Chinese tokenizer where a reference holds Chinese."""
    from assay.checks.bleu import sentence_bleu

    return _against(sentence_bleu, any_of)


CHECKS = (exact_match, token_f1, rouge, bleu)
