"""Citation marks in an answer: [E1], [1, 2], [1-3], [^1], [source: E1] and 【E1】."""

import re
from collections.abc import Set

from assay.records.lazy_patterns import lazy_pattern

_MARK = lazy_pattern(r"[\[【［]\^?([^\[\]【】［］\n]{1,300})[\]】］](\((?:[a-z]+:|[/#.]))?")
_CODE = lazy_pattern(r"```.*?```|`[^`\n]*`", re.S)
_LEAD = lazy_pattern(r"^(?:sources?|doc(?:ument)?|ref|来源|文档|证据)(?:\s*[:：]\s*|\s+)", re.I)
_SEPARATOR = lazy_pattern(r"\s*[,;，；、]\s*")
_RANGE = lazy_pattern(r"(\d{1,2})[-–](\d{1,2})")
_DIGITS = lazy_pattern(r"\d+")
_FILE_NAME = lazy_pattern(r"\.(?:pdf|docx?|md|txt|html?|xlsx?|pptx?|csv)\b", re.I)
_ID = lazy_pattern(r"[^\s\"']+")


def _ids(mark: re.Match[str], known: Set[str]) -> list[str]:
    """Empty for the words of a link, and for an aside or a JSON list, which hold spaces or quotation marks."""
    if (inside := mark[1].strip()) in known:
        return [inside]
    ids = []
    for name in _SEPARATOR.split(_LEAD.sub("", inside)):
        ends = None if name in known else _RANGE.fullmatch(name)
        ids += (ends and list(map(str, range(int(ends[1]), int(ends[2]) + 1)))) or [name]
    if mark[2] and not all(name.isdecimal() for name in ids):
        return []
    return ids if all(name in known or _ID.fullmatch(name) for name in ids) else []


def cited_ids(text: str, known: Set[str]) -> list[str]:
    """Return every id that the text cites, whether or not it is known."""
    marks = _MARK.finditer(_CODE.sub(" ", text))
    return [name for mark in marks for name in _ids(mark, known) or _invented(mark, known)]


def _invented(mark: re.Match[str], known: Set[str]) -> list[str]:
    """Return what is shaped like a known id in a link or an aside, as in [E9, page 2], or names an unknown file."""
    if not mark[2] and _FILE_NAME.search(mark[1]) and not any(name in mark[1] for name in known if name[1:]):
        return [mark[1].strip()]
    shapes = {_DIGITS.sub("0", name) for name in known if not name.isdecimal() and _DIGITS.search(name)}
    names = (mark[1].strip(), *re.split(r"[\s,;:，；：、]+", mark[1]))
    return [name for name in names if name not in known and _DIGITS.sub("0", name) in shapes]


def without_marks(text: str, known: Set[str]) -> str:
    """Without the marks that name only known passages. Any other text in brackets may be a claim, and stays."""

    def kept(mark: re.Match[str]) -> str:
        ids = _ids(mark, known)
        return (mark[2] or "") if ids and known >= set(ids) else mark[0]

    return _MARK.sub(kept, text)
