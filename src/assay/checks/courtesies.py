"""Whether what goes with a refusal is only courtesy, in Chinese and English.

Advice can open as politely as a pointer does ("Please mix ..."), and no list of dangerous words could be complete.
The words of courtesy can be listed, so a clause is known to be one only when it holds no others.
"""

import re
from functools import cache

from assay.checks import courtesy_words as known

_ADVICE = re.compile(
    r"\b(?:please(?! (?:note|understand|be aware) )|you|suggest|recommend|feel free)\b"
    r"|请(?![求理谅])|建议|[您你]可以|欢迎"
)
_GIVES_GROUNDS = re.compile(r"(?:\w+ )?(?:it|that|this|doing)\b|(?:因为|由于)?[这该此]")
_IDIOM = re.compile(
    r"(?:do not|don't) (?:hesitate|worry|ask again)|not alone|take care(?: of yourself)?|open a (?=.*ticket)"
    r"|(?:thinking \w+|thoughts of) (?:harming|hurting) yourself"
)
_NEGATION = re.compile(r"\b(?:not|never|no)\b|n't")
_NUMBER = re.compile(r"[a-z\d._+-]{1,64}@[a-z\d.-]+|\d+")


def _either(words: str) -> str:
    return "|".join(sorted(words.split(), key=len, reverse=True))


# A helper, its place or a topic may be named freely, in a few words that cannot make a sentence.
_NAME = r"(?:(?!(?:and|then|to|by|is|are|was|has|about)\b)[\w'-]+ ?)"
_POINTER = r"contact|consult|call|ask|visit|see|check|review|read|out|talk|speak|refer|touch|seek|from"
_TOPIC = r"(?:questions?|topics?|information|advice|guidance) (?:about|on|regarding|related to)|interested in"
_NAMED = "(?a)" + "|".join(
    (
        rf"\b(?:(?:{_POINTER})(?:ing)?|to|with) (?:an?|the|y?our) {_NAME}{{0,2}}(?:{_either(known.HELPERS)})s?\b"
        rf"(?: (?:in|at|on|during|near) (?:the |y?our )?{_NAME}{{1,2}}$)?",
        rf"\b(?:{_TOPIC}|(?:help|assist)(?: you)? with(?! (?:\w+ )?(?:{_TOPIC}))) {_NAME}{{1,3}}",
        rf"(?:联系|咨询|前往|拨打|访问|寻求|查[看阅])[^并再后把将用]{{0,6}}(?:{_either(known.CHINESE_HELPERS)})",
        r"(?:回答|解答|处理|咨询|提供|关于|与|和|有).{1,6}(?:相关|有关|方面)",
    )
)


def only_courtesy(clause: str, question: str) -> bool:
    """Both are folded. A reason may repeat the question's words; advice that did so could be the answer."""
    clause = _IDIOM.sub(" ", clause)
    advises = bool(_ADVICE.search(clause))
    if advises and _NEGATION.search(clause):
        return False
    stems, chinese = _vocabulary(advises)
    if not advises and _GIVES_GROUNDS.match(clause):
        stems = stems | _stems(question)
    rest = _NUMBER.sub(" ", re.sub(_NAMED, " ", clause))
    return _stems(chinese.sub(" ", rest)) <= stems


@cache
def _vocabulary(advises: bool) -> tuple[set[str], re.Pattern[str]]:
    english = known.HELPERS + known.COURTEOUS + ("" if advises else known.GROUNDS)
    chinese = known.CHINESE_HELPERS + known.CHINESE_COURTEOUS + ("" if advises else known.CHINESE_GROUNDS)
    return _stems(english), re.compile(_either(chinese))


def _stems(text: str) -> set[str]:
    """English words without their endings, and any other letters one by one."""
    words = re.findall(r"[a-z]+(?:'[a-z]+)?|[^\W\d_]", text)
    return {re.sub(r"(?<=\w\w)(?:ies|ing|e?s|ed|e|ly|y)$", "", word.removesuffix("'s")) for word in words}
