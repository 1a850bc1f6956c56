"""The help screens: commands under a few headings, and in Chinese if asked."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any

import typer
from typer.core import TyperGroup

from assay.records.messages import chinese_catalog, t, using_language

_FIRST_SENTENCE = re.compile(r".*?(?:\.(?=\s)|。|$)", re.S)
# Typer gives this class no public name, and takes it from click only in some versions.
_UsageError: Any = typer.BadParameter.__base__


def command_groups() -> dict[str, list[str]]:
    """Return the commands under each heading, in the order in which a team meets them."""
    return {
        t("Start"): ["init", "run", "show", "explain", "plan", "compare", "safety"],
        t("Judges"): ["label", "calibrate", "tune", "agreement", "probe", "drift"],
        t("Review"): ["review", "serve"],
        t("Release"): [
            "freeze",
            "verify",
            "changes",
            "sign",
            "submit",
            "fetch",
            "publish",
            "waiver",
            "baseline",
            "monitor",
        ],
        t("Data"): ["data", "import"],
        t("Admin"): ["users", "keygen", "store", "schema"],
    }


class GroupedCommands(TyperGroup):
    """The `assay` command, whose help lists its commands under headings."""

    chinese = False

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        # `--lang` may also follow any command. It acts as it is read, so no command needs its value.
        language = copy(next(option for option in self.params if option.name == "lang"))
        language.expose_value = False
        # Likewise `--json`, for a command that has no result of its own to give.
        as_json = copy(next(option for option in self.commands["run"].params if option.name == "as_json"))
        as_json.expose_value = False
        for command in (one for one in _commands(self) if not isinstance(one, TyperGroup)):
            own = {option.name for option in command.params}
            command.params += [option for option in (as_json, language) if option.name not in own]

    def make_context(self, *words: Any, **settings: Any) -> Any:
        """Read the words before the command's name."""
        with self._translating_errors():
            return super().make_context(*words, **settings)

    def invoke(self, ctx: Any) -> Any:
        """Read the command's own words, and run it."""
        with self._translating_errors():
            return super().invoke(ctx)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except _UsageError as error:
            if not self.chinese:
                raise
            from assay.cli.parser_messages import error_in_chinese

            error.show(english := io.StringIO())
            sys.stderr.write(error_in_chinese(english.getvalue()))
            raise typer.Exit(error.exit_code) from None

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Write each heading with its commands, in columns that line up across headings."""
        width = max(map(len, self.commands))
        with using_language("zh" if self.chinese else "en"):
            groups = command_groups()
        for heading, names in groups.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(width), self.commands[name].short_help) for name in names])


def parts_with_help(command: Any) -> Iterator[Any]:
    """Yield a command, its arguments and options, and those of every command under it."""
    for each in _commands(command):
        yield from (part for part in (each, *each.params) if getattr(part, "help", None))


def _commands(command: Any) -> Iterator[Any]:
    yield command
    for child in getattr(command, "commands", {}).values():
        yield from _commands(child)


def _chinese_help(english_help: Callable[[Any], str], ctx: Any) -> str:
    from assay.cli.parser_messages import help_in_chinese

    return help_in_chinese(english_help(ctx))


def prepare_help(root: Any, chinese: bool) -> None:
    """Translate and shorten the help texts. Their English is fixed when a command is defined, so `t` cannot do it."""
    root.chinese = chinese
    for command in _commands(root) if chinese else ():
        command.get_help = partial(_chinese_help, command.get_help)
    for part in parts_with_help(root):
        if chinese:
            part.help = chinese_catalog().get(part.help, part.help)
        # Left to itself, the list of commands would cut a sentence short.
        part.short_help = _FIRST_SENTENCE.findall(part.help)[0]
