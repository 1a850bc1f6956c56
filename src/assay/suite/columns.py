"""How a suite uses the columns of its cases: to choose cases, and as part of their questions."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from assay.files import cells
from assay.files.spelling import is_near
from assay.files.tables import column_key
from assay.files.textfile import read_text
from assay.records.errors import suggestion
from assay.records.messages import t
from assay.records.rows import Case, Message
from assay.records.text import shorten
from assay.suite.spec import SuiteSpec
from assay.targets.spec import HttpSpec, TargetSpec, TextFile

# These are always part of the question, or differ between copies of it.
_NO_VARIABLES = frozenset(
    {"input", "history", "contexts", "env", "id", "group_id", "conversation_id", "session_id", "repeat", "created_at"}
)


def question_variables(spec: SuiteSpec, folder: Path) -> tuple[str, ...]:
    """List the columns under `variables`, and those that the templates of the suite's own candidate send."""
    names = set(map(column_key, spec.variables))
    target = spec.candidate
    if isinstance(target, TargetSpec) and target.live:
        from jinja2 import Environment, TemplateSyntaxError, nodes

        for source in _templates([target.prompt, target.system, target.http, target.command, target.stdin], folder):
            # A broken template is reported, with its place, when the target is opened.
            with suppress(TemplateSyntaxError, RecursionError):
                used = Environment().parse(source).find_all(nodes.Name)
                names |= {column_key(node.name) for node in used} - _NO_VARIABLES
    return tuple(sorted(names))


def _templates(given: Any, folder: Path) -> Iterator[str]:
    if isinstance(given, str):
        yield given
    elif isinstance(given, Message):
        yield given.content
    elif isinstance(given, TextFile) and (folder / given.file).is_file():
        yield read_text(folder / given.file)
    elif isinstance(given, HttpSpec):
        yield from _templates([given.url, given.body], folder)
    elif isinstance(given, dict | list | tuple):
        for part in given.values() if isinstance(given, dict) else given:
            yield from _templates(part, folder)


Predicate = Callable[[Case], bool]


def matching(where: Mapping[str, Any]) -> Predicate:
    """Make a test that passes a case when every column matches. A list on either side means any of its values."""
    tests = [_column_test(column_key(column), wanted) for column, wanted in where.items()]
    return lambda case: all(test(case) for test in tests)


def _column_test(column: str, wanted: Any) -> Predicate:
    if isinstance(wanted, bool):
        return lambda case: cells.truth(case.get(column)) is wanted
    allowed = {cells.comparable(value) for value in _values(wanted)}
    if column == "id":
        return lambda case: cells.comparable(case.repeat_of or case.id) in allowed
    return lambda case: any(cells.comparable(value) in allowed for value in _values(case.get(column)))


def _values(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else ["" if value is None else value]


class ValuesSeen:
    """The values that cases have in some columns, to find a `where` that would drop cases by a slip."""

    def __init__(self, wheres: Iterable[Mapping[str, Any]]) -> None:
        self._named: dict[str, set[str]] = {}
        for where in wheres:
            for column, wanted in where.items():
                self._named.setdefault(column_key(column), set()).update(map(cells.comparable, _values(wanted)))
        self._seen: dict[str, set[Any]] = {column: set() for column in self._named}

    def watch(self, rows: Iterable[tuple[int, Case]]) -> Iterator[tuple[int, Case]]:
        """Pass the rows on, and note their values."""
        for row in rows:
            for column, seen in self._seen.items():
                for value in _values(row[1].get(column)):
                    seen.add(value if type(value) is str else cells.comparable(value))
            yield row

    def problem(self, column: str, wanted: Any) -> str | None:
        """Say what is wrong with one entry of a `where`, if anything is."""
        key = column_key(column)
        seen = set(map(cells.comparable, self._seen[key]))
        if isinstance(wanted, bool):
            stray = min((value for value in seen if cells.truth(value) is None), default=None)
            return stray and t("'{value}' is neither true nor false", value=shorten(stray))
        values = [cells.comparable(value) for value in _values(wanted)]
        if missing := next((value for value in values if value and value not in seen), None):
            hint = shorten(suggestion(missing, sorted(filter(None, seen))[:1000]), 300)
            return t("No case matches '{value}'. {hint}", value=missing, hint=hint)
        # A value that the suite names somewhere is known to its author.
        for other in () if key == "id" else sorted(seen - self._named[key] - {""}):
            if meant := next((value for value in values if value and _could_mean(other, value)), None):
                return t(
                    "Cases that say '{other}' would be left out of '{value}'. Correct them, or list both here. "
                    "If they are meant to differ, name '{other}' in the 'where' of another metric or profile.",
                    other=shorten(other),
                    value=meant,
                )
        return None


def _could_mean(other: str, value: str) -> bool:
    if not value.isdecimal() and not other.isdecimal() and cells.truth(value) and cells.truth(other):
        return True
    parts = [part.strip() for part in re.split(r"[|;,、\[\]'\"]", other)]
    return value in parts or is_near(other, value) or _in_both_scripts(other, value) or _in_both_scripts(value, other)


def _in_both_scripts(traditional: str, simplified: str) -> bool:
    """Say whether two words differ only where one has a Traditional character and the other a Simplified one."""
    return len(traditional) == len(simplified) and all(
        one == other or (_only_in(one, "big5", "gb2312") and _only_in(other, "gb2312", "big5"))
        for one, other in zip(traditional, simplified, strict=True)
    )


def _only_in(character: str, encoding: str, other: str) -> bool:
    return bool(character.encode(encoding, "ignore")) and not character.encode(other, "ignore")
