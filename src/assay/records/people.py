"""The names under which labels and deeds are recorded."""

import getpass
from functools import lru_cache

from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.text import fold, normalise

MAX_NAME = 80


def person_name(typed: str) -> str:
    """Tidy and check a name as it will be stored and shown."""
    name = normalise(typed)
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(t("A name has 1 to {limit} printable characters.", limit=MAX_NAME))
    return name


@lru_cache(maxsize=1024)
def person_key(name: str) -> str:
    """Return what all spellings of a name share, whatever their letter case, width or spacing."""
    return fold(name).replace(" ", "")


def same_person(one: str, other: str) -> bool:
    """Tell whether two names are spellings of the same name. Never compare names in any other way."""
    return person_key(one) == person_key(other)


def local_person() -> str:
    """Return the login name of whoever runs this process."""
    return person_name(getpass.getuser())
