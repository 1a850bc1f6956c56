"""The columns that are part of a case's question, beside its input, history and evidence."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from assay.files.tables import column_key
from assay.files.textfile import read_text
from assay.records.rows import Message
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
