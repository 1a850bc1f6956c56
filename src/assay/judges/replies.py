"""Reading a judge's reply strictly. Ordinary wrapping is fine; anything that could be read two ways is unknown."""

import json
import re
from collections.abc import Collection, Iterable
from typing import Any

from assay.judges.rubric import ReplyFormat
from assay.records.results import Reply, Unknown
from assay.text import fold, shorten

_THINK_OPEN = re.compile(r"<(?:think|thinking|reasoning)>", re.I)
_THINK_CLOSE = re.compile(r"</(?:think|thinking|reasoning)>", re.I)
_FENCE = re.compile(r"```[a-zA-Z]*")
_OBJECT_START = re.compile(r'\{\s*"')
_LABEL_FIELD = re.compile(r'"label"\s*:\s*"?([\w-]+)', re.I)
_VERDICT_WORD = re.compile(r"(?<![a-z])(pass|fail|abstain|tie)(?:e?s|ed|d)?(?![a-z])")
_STATED_LABEL = re.compile(r"(?:label|verdict|winner|score|标签|结论)(?: is| should be|应?[为是])?\W{0,6}([a-z\d]+)")
_NOT_PASSED = re.compile(r"(?:not|n't) (?:a )?pass|[不未]能?通过|不合格")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_APOLOGY = re.compile(
    r"^(?:i(?:'m| am) (?:sorry|unable)|i (?:cannot|can't|apologi[sz]e)|sorry|as an ai|很?抱歉|对不起|我(?:无法|不能))"
)
_MAX_OBJECTS = 50


class UnreadableError(Exception):
    def __init__(self, cause: Unknown) -> None:
        self.cause = cause


def final_text(reply: Reply, shown: str = "") -> str:
    """The reply without its reasoning, which is stored but never read for a verdict. `shown` is what the judge saw."""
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
    """`shown` is the case text. A marked verdict that stands in it too counts only as the reply's last line."""
    meanings = {fold(word): label for word, label in form.labels.items()}
    words = [fold(word) for word in re.findall(form.pattern, text)]
    if not words or (label := _only(meanings.get(word, word) for word in words)) not in labels:
        raise _no_verdict(text)
    *_, last = re.finditer(form.pattern, text)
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


def find_objects(text: str) -> tuple[list[dict[str, Any]], str]:
    """The JSON objects in a text, with keys in lower case, and the prose around them."""
    objects: list[dict[str, Any]] = []
    prose: list[str] = []
    position = 0
    for _ in range(_MAX_OBJECTS):
        if not (start := _OBJECT_START.search(text, position)):
            return objects, _FENCE.sub("", "".join([*prose, text[position:]])).strip()
        try:
            value, end = _decode(text, start.start())
        except (ValueError, RecursionError):
            prose.append(text[position : start.end()])
            position = start.end()
        else:
            objects.append(value)
            prose.append(text[position : start.start()])
            position = end
    raise UnreadableError(Unknown.UNREADABLE)


def read_json(text: str, labels: Collection[str], shown: str = "") -> dict[str, Any]:
    """The one verdict object, with its `label` as one of `labels`. `shown` is the case text that the judge saw."""
    objects, prose = find_objects(text)
    verdicts = [fields for fields in objects if "label" in fields]
    if not verdicts:
        verdicts, prose = [_with_stray_quotes(text, prose)], ""
    label = _only(label_text(fields["label"]) for fields in verdicts)
    if label not in labels:
        raise UnreadableError(Unknown.UNREADABLE)
    others = " ".join(str(fields) for fields in objects if "label" not in fields)
    if prose or others:
        _check_prose(prose, others, label, labels, shown)
    if any(_disagrees(fields, label) for fields in (*verdicts, *objects)):
        raise UnreadableError(Unknown.CONTRADICTORY)
    return verdicts[-1] | {"label": label}


def read_list(text: str, key: str, shown: str = "") -> list[Any]:
    """The list under `key` in the one object that has it. `shown` is the case text that the judge saw."""
    objects, prose = find_objects(text)
    lists = [fields[key] for fields in objects if key in fields]
    if not lists:
        raise _no_object(text, prose)
    if any(other != lists[0] for other in lists):
        raise UnreadableError(Unknown.CONTRADICTORY)
    if not isinstance(lists[0], list) or (
        prose and (_OBJECT_START.search(prose) or f'"{key}"' in _unescaped(shown).lower())
    ):
        raise UnreadableError(Unknown.UNREADABLE)
    return lists[0]


def clean_text(value: Any) -> str:
    # JSON can spell half of a surrogate pair, which no file could hold.
    return shorten(str(value or "").strip().encode(errors="replace").decode(), 2000)


def label_text(value: Any) -> str:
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


def _check_prose(prose: str, others: str, label: str, labels: Collection[str], shown: str) -> None:
    """With prose or other objects around it, an object may be a quotation and the verdict may be elsewhere."""
    if _OBJECT_START.search(prose) or label in map(fold, _LABEL_FIELD.findall(_unescaped(shown))):
        raise UnreadableError(Unknown.UNREADABLE)
    prose = fold(prose)
    words = {*_VERDICT_WORD.findall(prose), *_STATED_LABEL.findall(f"{prose} {others}".lower())}
    if label == "pass" and _NOT_PASSED.search(prose):
        words.add("fail")
    if words & set(labels) - {label}:
        raise UnreadableError(Unknown.CONTRADICTORY)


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
