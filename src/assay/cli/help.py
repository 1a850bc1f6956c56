"""Help for a new user: the usual commands first, and in Chinese if asked.

Its English is fixed when a command is defined, so it cannot go through `t`.
"""

import re
from collections.abc import Iterator
from typing import Any

from assay.records.messages import chinese_catalog

_USUAL = ("init", "run", "plan", "compare", "freeze", "label", "calibrate", "review", "serve", "verify")
_FIRST_SENTENCE = re.compile(r".*?(?:\.(?=\s)|。|$)", re.S)


def parts_with_help(command: Any) -> Iterator[Any]:
    """A command, its arguments and options, and those of every command under it."""
    yield from (part for part in (command, *command.params) if getattr(part, "help", None))
    for child in getattr(command, "commands", {}).values():
        yield from parts_with_help(child)


def prepare_help(root: Any, chinese: bool) -> None:
    root.commands = {name: root.commands[name] for name in (*_USUAL, *sorted(root.commands))}
    for part in parts_with_help(root):
        if chinese:
            part.help = chinese_catalog().get(part.help, part.help)
        # Left to itself, the list of commands would cut a sentence short.
        part.short_help = _FIRST_SENTENCE.findall(part.help)[0]
