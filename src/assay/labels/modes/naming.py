"""The modes that people have named, which are kept beside the suite and so hold for every later run."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from assay.files.document import Document
from assay.files.writing import replacing
from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text import fold, printable
from assay.runs.folder import write_json
from assay.runs.modes.grouping import ModeRule

MODES_FILE = "modes.json"
_LONGEST_NAME = 100


class NamedMode(Struct, omit_defaults=True):
    """A mode holds the cases tagged with it, what its rules match, and what a model finds to fit its definitions."""

    name: str
    definitions: list[str] = []
    rules: list[ModeRule] = []
    cases: list[str] = []


class _ModesFile(Struct):
    modes: list[NamedMode]


def read_modes(path: Path) -> list[NamedMode]:
    """Read the named modes, of which there are none if the file is missing."""
    if not path.exists():
        return []
    document = Document.load(path)
    return document.convert(document.data, _ModesFile).modes


def write_modes(path: Path, modes: Sequence[NamedMode]) -> None:
    """Replace the file of named modes in one step."""
    with replacing(path.resolve()) as scratch:
        write_json(scratch, msgspec.to_builtins(_ModesFile(list(modes))))


def is_other(name: str) -> bool:
    """Tell whether a name means the failures that fit no mode."""
    return fold(name) in ("other", "其他")


def checked_name(name: str) -> str:
    """Tidy a new name. A number is refused, because modes are also chosen by their number."""
    name = printable(" ".join(name.split()))
    if not name or name.isdecimal() or is_other(name) or len(name) > _LONGEST_NAME:
        raise InputError(
            t("A mode's name has 1 to {limit} characters, and is not a number or 'other'.", limit=_LONGEST_NAME)
        )
    return name


def merge_into(kept: NamedMode, gone: NamedMode) -> None:
    """Give one mode everything that another holds."""
    kept.definitions += gone.definitions
    kept.rules += gone.rules
    kept.cases += gone.cases
