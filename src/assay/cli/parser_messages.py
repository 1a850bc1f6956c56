"""The command-line library's own words in Chinese. It has no catalog, so its finished English text is reworded."""

import re

from assay.records.messages import using_language
from assay.records.phrases import Phrase, phrase

_USAGE = phrase("Usage: {usage}")
_IN_HELP = (
    _USAGE,
    phrase("Arguments:"),
    phrase("Options:"),
    phrase("Commands:"),
    phrase("Show this message and exit."),
    phrase("[default:"),
    phrase("required]"),
)
_IN_ERRORS = (
    _USAGE,
    phrase("Try {command} for help."),
    phrase("Error: {problem}"),
    phrase("Missing command."),
    phrase("Missing argument {name}."),
    phrase("Missing option {name}."),
    phrase("No such command {name}."),
    phrase("Did you mean {names}?"),
    phrase("No such option: {name}"),
    phrase("(Possible options: {names})"),
    phrase("Option {name} requires an argument."),
    phrase("Option {name} does not take a value."),
    phrase("Got unexpected extra argument(s) ({words})"),
    phrase("{value} is not a valid int range."),
    phrase("{value} is not a valid int."),
    phrase("{value} is not a valid float range."),
    phrase("{value} is not a valid float."),
    phrase("{value} is not in the range {range}."),
    phrase("{value} is not one of {choices}."),
    phrase("Invalid value for {name}: {problem}"),
)
# A value is some quoted words, one bare word, or the rest of the line.
_VALUES = {"usage": ".+", "problem": ".+", "words": ".+", "names": "[^?)\n]+", "range": r"\S+"}
_QUOTED_OR_BARE = r"'[^'\n]*'(?:(?:, | / )'[^'\n]*')*|[\w.-]+"


def help_in_chinese(text: str) -> str:
    """Translate the headings and remarks that the library adds to a help screen."""
    return _reworded(text, _IN_HELP)


def error_in_chinese(text: str) -> str:
    """Translate the library's complaint about a command line. Words that are not known stay as they are."""
    return _reworded(text, _IN_ERRORS)


def _reworded(text: str, templates: tuple[Phrase, ...]) -> str:
    with using_language("zh"):
        for template in templates:
            if found := re.search(_pattern(template.code), text):
                # Only the brackets of a help screen stand more than once, and they hold no values.
                text = text.replace(found[0], str(Phrase(template.code, dict(found.groupdict()))))
    return text


def _pattern(template: str) -> str:
    parts = re.split(r"\{(\w+)\}", template)
    return "".join(
        f"(?P<{part}>{_VALUES.get(part, _QUOTED_OR_BARE)})" if at % 2 else re.escape(part)
        for at, part in enumerate(parts)
    )
