"""Real paths in the commands that Assay suggests.

A stored report says `SUITE` and `DIR`, because it may be read on another machine. They are filled in when it is shown.
"""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path, PurePath

from assay.files.paths import shell_word
from assay.records.lazy_patterns import lazy_pattern

_COMMAND = lazy_pattern(
    r"""assay [a-z]+(?: (?:"[^"\n]*"|\[?[^\s'"，。；）(\u4e00-\u9fff]*[^\s'".,;:)，。；）\u4e00-\u9fff]))*"""
)
_places: ContextVar[dict[str, Path]] = ContextVar("places")


def set_places(suite: Path | None = None, folder: Path | None = None, *, fresh: bool = False) -> None:
    """Note where the suite and the run's folder of the current command are."""
    given = {name: path for name, path in {"SUITE": suite, "DIR": folder}.items() if path is not None}
    _places.set(given if fresh else _places.get({}) | given)


def with_places(text: str) -> str:
    """Fill in the paths in each suggested command, as far as they are known."""
    places = _places.get({})
    if not places or "assay " not in text:
        return text
    suite = places.get("SUITE")
    return fill_places(text, places, suite and (suite if suite.is_dir() else suite.parent))


def fill_places(text: str, places: Mapping[str, PurePath], home: PurePath | None) -> str:
    """Put these paths in each suggested command. `home` is the suite's folder, which holds its labels."""

    def filled(command: re.Match[str]) -> str:
        words = command[0]
        if home is not None:
            gold = r"(?<=--judge )([\w-]+) --gold FILE"
            words = re.sub(
                gold, lambda one: f"{one[1]} --gold {shell_word(home / 'labels' / f'{one[1]}.jsonl')}", words
            )
        return re.sub(r"\b(?:SUITE|DIR)\b", lambda one: shell_word(places.get(one[0], one[0])), words)

    return _COMMAND.sub(filled, text)


def suggested_command(text: str) -> str | None:
    """Return the first command that a message suggests, with its paths filled in."""
    alone = re.search(r"^(?: +|\w+[:：] ?)(assay [a-z].*)$", text, re.M)
    inside = re.search(rf"(?<=['`：]|(?<=:) ){_COMMAND.pattern}", text)
    return with_places(alone[1]) if alone else inside and with_places(inside[0])
