"""Reading a judge's reply strictly. Ordinary wrapping is fine; anything that could be read two ways is unknown."""

import json
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

from assay.judges.rubric import ReplyFormat
from assay.records.lazy_patterns import lazy_pattern
from assay.records.results import Reply, Unknown
from assay.records.text import fold, printable, shorten
from assay.records.text.patterns import SlowPatternError, UserPattern

_THINK_OPEN = lazy_pattern(r"<(?:think|thinking|reasoning)>", re.I)
_THINK_CLOSE = lazy_pattern(r"</(?:think|thinking|reasoning)>", re.I)
_FENCE = lazy_pattern(r"```[a-zA-Z]*")
_OBJECT_START = lazy_pattern(r'\{\s*"')
_LABEL_FIELD = lazy_pattern(r'"label"\s*:\s*"?([\w-]+)', re.I)
_VERDICT_WORD = lazy_pattern(r"(?<![a-z])(pass|fail|abstain|tie)(?:e?s|ed|d)?(?![a-z])")
_STATED_LABEL = lazy_pattern(r"(?:label|verdict|winner|score|标签|结论)(?: is| should be|应?[为是])?\W{0,6}([a-z\d]+)")
_NOT_PASSED = lazy_pattern(r"(?:not|n't) (?:a )?pass|[不未]能?通过|不合格")
# A conclusion ends its clause, as in "so it fails." and unlike "it fails to mention" or "a score of 3 needs".
_CONCLUSION = lazy_pattern(
    r"(?:(?P<negated>(?:not|n't|never|cannot) (?:be )?(?:an? )?)?(?<![a-z])(?P<word>pass|fail|abstain|tie)(?:e?s|ed|d)?"
    r"|(?:label|verdict|winner|score|标签|结论)(?: is| should be|应?[为是])?\W{0,6}(?P<stated>[a-z\d]+)"
    r"|(?P<denied>[不未][能予]?)?(?:通过|合格))"
    r"""(?=["'*`”]*(?:\s*(?:[^\w\s"'*`”-]|-\s|$)"""
    r"| (?:because|since|as (?:it|the)|due|overall|here"
    r"|(?:on |to meet |to satisfy )?(?:the|this|my|our) (?:criteri|rubric|eval|assess|test|check)))"
    r"|(?<=[过格])(?:该|此|本|这)?(?:标准|评))"
)
_NOT_ASSERTED = lazy_pattern(
    r"\b(?:whether|if|unless|otherwise|would|or|either|says|states|no need|no reason)\b|是否|能否|还是|或|如果|否则|若"
)
_CLAUSE_END = lazy_pattern(r"(?<=[.!?;。])|\n")
_ESCAPE = lazy_pattern(r"\\u([0-9a-fA-F]{4})")
_APOLOGY = lazy_pattern(
    r"^(?:i(?:'m| am) (?:sorry|unable)|i (?:cannot|can't|apologi[sz]e)|sorry|as an ai|很?抱歉|对不起|我(?:无法|不能))"
)
_MAX_OBJECTS = 50
_pattern = cache(UserPattern)


class UnreadableError(Exception):
    """A reply holds no single clear verdict, for the given cause."""

    def __init__(self, cause: Unknown) -> None:
        self.cause = cause


def final_text(reply: Reply, shown: str = "") -> str:
    """Return the reply without its reasoning, which is never read for a verdict. `shown` is what the judge saw."""
    if reply.problem:
        raise UnreadableError(reply.problem)
    text = reply.text.strip()
    if _may_hold_tags(text):
        if not _THINK_CLOSE.search(shown):
            text = _THINK_CLOSE.split(text)[-1].strip()
        elif _THINK_OPEN.match(text):
            # A later tag may be quoted from the case, to hide the verdict that comes before it.
            text = _THINK_CLOSE.split(text, 1)[-1].strip()
        if _may_hold_tags(text) and _THINK_OPEN.search(text):
            raise UnreadableError(Unknown.TRUNCATED)
    if not text:
        raise UnreadableError(Unknown.EMPTY_REPLY)
    return text


def _may_hold_tags(text: str) -> bool:
    """Inside a JSON reply a tag can only be a quotation."""
    return "<" in text and _whole_object(_FENCE.sub("", text).strip()) is None


def _no_verdict(text: str) -> UnreadableError:
    return UnreadableError(Unknown.REFUSED if _APOLOGY.match(fold(text[:40])) else Unknown.UNREADABLE)


def _only(labels: Iterable[str]) -> str:
    first, *others = set(labels)
    if others:
        raise UnreadableError(Unknown.CONTRADICTORY)
    return first


def read_pattern(text: str, form: ReplyFormat, labels: Collection[str], shown: str = "") -> str:
    """Read the label that a rubric's pattern marks. One that is also in the case text, `shown`, must end the reply."""
    meanings = {fold(word): label for word, label in form.labels.items()}
    try:
        matches = _pattern(form.pattern).finditer(text)
    except SlowPatternError:
        raise UnreadableError(Unknown.UNREADABLE) from None
    words = [fold(match[1] or "") for match in matches]
    if not words or (label := _only(meanings.get(word, word) for word in words)) not in labels:
        raise _no_verdict(text)
    last = matches[-1]
    planted = last[0].strip() != last[1] and last[0] in shown
    if planted and text.splitlines()[-1].strip(" .。*") != last[0].strip():
        raise UnreadableError(Unknown.UNREADABLE)
    return label


def _one_value_per_key(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key.lower(): value for key, value in pairs}
    if len(fields) < len(pairs) and any(fields[key.lower()] != value for key, value in pairs):
        raise UnreadableError(Unknown.CONTRADICTORY)
    return fields


_decode = json.JSONDecoder(strict=False, object_pairs_hook=_one_value_per_key).raw_decode


def _whole_object(text: str) -> dict[str, Any] | None:
    try:
        value, end = _decode(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) and end == len(text) else None


def find_objects(text: str) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the JSON objects in a text, with keys in lower case, and the prose before each and after the last."""
    objects: list[dict[str, Any]] = []
    prose: list[str] = []
    position = prose_start = 0
    for _ in range(_MAX_OBJECTS):
        if not (start := _OBJECT_START.search(text, position)):
            return objects, [_FENCE.sub("", part) for part in (*prose, text[prose_start:])]
        try:
            value, end = _decode(text, start.start())
        except (ValueError, RecursionError):
            position = start.end()
        else:
            objects.append(value)
            prose.append(text[prose_start : start.start()])
            position = prose_start = end
    raise UnreadableError(Unknown.UNREADABLE)


def read_json(text: str, labels: Collection[str], shown: str = "") -> dict[str, Any]:
    """Return the one verdict object, with its `label` as one of `labels`. `shown` is the case text."""
    objects, prose = find_objects(text)
    places = [place for place, fields in enumerate(objects) if "label" in fields]
    verdicts = [objects[place] for place in places]
    if places:
        before, after = "".join(prose[: places[0] + 1]).strip(), "".join(prose[places[0] + 1 :]).strip()
    else:
        verdicts, before, after = [_with_stray_quotes(text, "".join(prose).strip())], "", ""
    label = _only(label_text(fields["label"]) for fields in verdicts)
    if label not in labels:
        raise UnreadableError(Unknown.UNREADABLE)
    others = " ".join(str(fields) for fields in objects if "label" not in fields)
    if before or after or others:
        _check_prose(before, after, others, label, labels, shown)
    if any(_disagrees(fields, label) for fields in (*verdicts, *objects)):
        raise UnreadableError(Unknown.CONTRADICTORY)
    return verdicts[-1] | {"label": label}


def read_list(text: str, key: str, shown: str = "") -> list[Any]:
    """Return the list under `key` in the one object that has it. `shown` is the case text that the judge saw."""
    objects, parts = find_objects(text)
    prose = "".join(parts).strip()
    lists = [fields[key] for fields in objects if key in fields]
    if not lists:
        raise _no_object(text, prose)
    if any(other != lists[0] for other in lists):
        raise UnreadableError(Unknown.CONTRADICTORY)
    if not isinstance(lists[0], list) or (
        prose and (_hides_object(prose, key) or f'"{key}"' in _unescaped(shown).lower())
    ):
        raise UnreadableError(Unknown.UNREADABLE)
    return lists[0]


def clean_text(value: Any) -> str:
    """Return a field of a reply as text that is short enough and safe to store."""
    # JSON can spell half of a surrogate pair, which no file could hold.
    return shorten(str(value or "").strip().encode(errors="replace").decode(), 2000)


def clean_line(value: Any) -> str:
    """Return a value from a reply as one printable line."""
    return printable(" ".join(clean_text(value).split()))


def label_text(value: Any) -> str:
    """Return a label in the form in which labels are compared, so that `PASS` is `pass` and 3.0 is `3`."""
    return fold(str(int(value) if isinstance(value, float) and value.is_integer() else value))


def _with_stray_quotes(text: str, prose: str) -> dict[str, Any]:
    """A reply of just a label and a reason stays clear when the reason holds unescaped quotation marks."""
    label, reason = r'"label"\s*:\s*"(?P<label>\w+)"', r'"reason"\s*:\s*"(?P<reason>.*)"'
    if len(_LABEL_FIELD.findall(text)) == 1:
        for shape in (rf"\{{\s*{label}\s*,\s*{reason}\s*\}}", rf"\{{\s*{reason}\s*,\s*{label}\s*\}}"):
            if (found := re.fullmatch(shape, prose, re.S)) and not re.search(r'"\s*:', found["reason"]):
                return found.groupdict()
    raise _no_object(text, prose)


def _no_object(text: str, prose: str) -> UnreadableError:
    cut_off = prose.startswith("{") and not prose.endswith("}")
    return UnreadableError(Unknown.TRUNCATED) if cut_off else _no_verdict(text)


def _hides_object(prose: str, key: str) -> bool:
    """Tell whether prose holds a broken object that may be the real reply, and not just a quoted scrap of JSON."""
    opened = _OBJECT_START.search(prose)
    if not opened:
        return False
    return prose.count("{") != prose.count("}") or bool(re.search(f'"(?:{key}|reason)"', prose, re.I))


def _check_prose(before: str, after: str, others: str, label: str, labels: Collection[str], shown: str) -> None:
    """With prose or other objects around it, an object may be a quotation and the verdict may be elsewhere.

    A preamble weighs both sides, so only its conclusion must agree. After the object, another verdict is a correction.
    """
    is_broken = _hides_object(before, "label") or _OBJECT_START.search(after)
    if is_broken or label in map(fold, _LABEL_FIELD.findall(_unescaped(shown))):
        raise UnreadableError(Unknown.UNREADABLE)
    after = fold(after)
    words = {*_VERDICT_WORD.findall(after), *_STATED_LABEL.findall(f"{after} {others}".lower())}
    if label == "pass" and _NOT_PASSED.search(after):
        words.add("fail")
    words.update([word for word in _conclusions(before) if word in labels][-1:])
    if words & set(labels) - {label}:
        raise UnreadableError(Unknown.CONTRADICTORY)


def _conclusions(preamble: str) -> Iterator[str]:
    """Yield each verdict that a preamble asserts, leaving out questions, conditions and what the answer says."""
    lines = ".".join(map(fold, re.sub(r"[:：]\W*\n", ": ", preamble).splitlines()))
    for sentence in _CLAUSE_END.split(lines):
        for found in () if sentence.endswith("?") else _CONCLUSION.finditer(sentence):
            clause = sentence[max(found.start() - 200, 0) : found.end()].rpartition(",")[2]
            if _NOT_ASSERTED.search(clause) and not found["stated"]:
                continue
            word = found["stated"] or found["word"] or "pass"
            negated = found["negated"] or found["denied"]
            yield {"pass": "fail", "fail": "pass"}.get(word, "") if negated else word


def _unescaped(shown: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), shown).replace("\\", "")


def _disagrees(fields: dict[str, Any], label: str) -> bool:
    """Judges add fields of their own, such as a `score` of 0 beside a label of `pass`."""
    if label.isdecimal():
        return "score" in fields and label_text(fields["score"]) != label
    if label not in ("pass", "fail"):
        return False
    said = [label_text(fields[key]) for key in ("pass", "passed", "verdict", "result", "score") if key in fields]
    against = ("0", "false", "fail", "no") if label == "pass" else ("true", "pass", "yes")
    return any(word in against for word in said)
