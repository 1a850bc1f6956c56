"""The names under which labels and deeds are recorded."""

import getpass

from assay.errors import InputError
from assay.messages import t
from assay.text import normalise

MAX_NAME = 80


def person_name(typed: str) -> str:
    name = normalise(typed)
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(t("A name has 1 to {limit} printable characters.", limit=MAX_NAME))
    return name


def local_person() -> str:
    return person_name(getpass.getuser())
