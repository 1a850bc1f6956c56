"""JavaScript's regular expressions, rewritten for the engine that can stop a search which takes too long."""

import re

from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text.patterns import UserPattern

_WORD = "A-Za-z0-9_"
_SPACE = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_SETS = {"d": "0-9", "w": _WORD, "s": _SPACE}
_ESCAPE = r"\\(?:u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|c[A-Za-z]|k<\w+>|\d+|.)"
_TOKEN = re.compile(rf"{_ESCAPE}|\[(?:\\.|[^\]\\])*\]|\{{\d+(?:,\d*)?\}}|.", re.S | re.A)
_MEMBER = re.compile(rf"({_ESCAPE}|.)(?:-({_ESCAPE}|.))?", re.S | re.A)
_REWRITTEN = {
    ".": r"[^\n\r\u2028\u2029]",
    "$": r"\Z",
    "{": r"\{",
    r"\b": r"(?a:\b)",
    r"\B": r"(?a:\B)",
    "[]": "(?!)",
    "[^]": "(?s:.)",
}


def javascript_pattern(source: str) -> UserPattern:
    """Return a pattern that matches where JavaScript's `new RegExp(source)` does."""
    import regress

    try:
        regress.Regex(source)
        if re.search(r"(?<!\\)\(\?[ims-]+:", source):
            raise ValueError(t("flags inside a pattern are not supported"))
        return UserPattern("".join(map(_rewritten, _TOKEN.findall(source))))
    except regress.RegressError as error:
        raise InputError(t("not a regular expression: {cause}", cause=error)) from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _rewritten(token: str) -> str:
    if token in _REWRITTEN:
        return _REWRITTEN[token]
    if token[0] == "[":
        return _class(token[1:-1])
    if reference := re.fullmatch(r"\\(?:([1-9]\d*)|k<(\w+)>)", token):
        # A reference to a group that took no part matches nothing in JavaScript, where Python's would fail.
        group = reference[1] or reference[2]
        return rf"(?({group})\g<{group}>)"
    return _character(token) if token[0] == "\\" else token


def _class(members: str) -> str:
    """Rewrite a class as a choice, since a set such as `\\S` has another meaning inside Python's brackets."""
    negated = members.startswith("^")
    inside, sets = "", []
    for low, high in _MEMBER.findall(members[negated:]):
        ends = [r"\x08" if end == r"\b" else _character(end) for end in (low, high) if end]
        if any(end[0] == "[" for end in ends):
            sets += [*ends, "-"] if high else ends
        else:
            inside += "-".join(ends)
    if not sets:
        return f"[{'^' * negated}{inside}]"
    choice = "|".join([*sets, f"[{inside}]"] if inside else sets)
    return f"(?:(?!{choice})(?s:.))" if negated else f"(?>{choice})"


def _character(token: str) -> str:
    """Rewrite one character or escape. JavaScript reads an unknown escape, such as `\\A`, as the letter."""
    name = token[1:]
    if name.lower() in _SETS:
        return f"[{'^' * name.isupper()}{_SETS[name.lower()]}]"
    if len(name) == 2 and name[0] == "c":
        return rf"\x{ord(name[1]) % 32:02x}"
    if len(name) == 11 and name[0] == "u":
        return bytes.fromhex(name[1:5] + name[7:]).decode("utf-16-be")
    return token if len(name) > 1 or name in tuple("fnrtv01234567") else re.escape(name or token)
