"""Taking Markdown off an answer, so that a judge cannot be charmed by it."""

import re

_LINE_MARKS = re.compile(r"^[ \t]*(?:#{1,6}[ \t]+|[-*+•][ \t]+|>[ \t]?|(?:[-*_]{3,}|```\w*)[ \t]*$)", re.M)
_EMPHASIS = re.compile(r"(\*\*|`|~~)(?=\S)([^\n]{1,300}?)(?<=\S)\1")
_BOLD = re.compile(r"\*\*(?=\S)([^\n]{1,300}?)(?<=\S)\*\*")
_LIST_NUMBER = re.compile(r"^[ \t]*(?:\d{1,2}[.)][ \t]+|\d{1,2}[、）]|\d{1,2}\.(?=[^\x00-\x7f]))", re.M)


def without_list_numbers(text: str) -> str:
    """Return the text without the numbers of its list items."""
    return _LIST_NUMBER.sub("", text) if "\n" in text or text.lstrip()[:1].isdigit() else text


def without_emphasis(text: str) -> str:
    """Return the text without the marks of bold, so that `**30** days` reads as `30 days`."""
    return _BOLD.sub(r"\1", text) if "**" in text else text


def strip_formatting(text: str) -> str:
    return re.sub(r"\n{2,}", "\n", _EMPHASIS.sub(r"\2", _LINE_MARKS.sub("", text))).strip()
