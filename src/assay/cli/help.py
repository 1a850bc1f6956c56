"""Help in Chinese. Its English is fixed when a command is defined, so it cannot go through `t`."""

from collections.abc import Iterator
from typing import Any

from assay.messages import chinese_catalog


def parts_with_help(command: Any) -> Iterator[Any]:
    """A command, its arguments and options, and those of every command under it."""
    yield from (part for part in (command, *command.params) if getattr(part, "help", None))
    for child in getattr(command, "commands", {}).values():
        yield from parts_with_help(child)


def translate_help(command: Any) -> None:
    for part in parts_with_help(command):
        part.help = chinese_catalog().get(part.help, part.help)
