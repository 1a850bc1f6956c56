"""Who filled in a sheet, as far as its file name says. A name must not invent a person, or count one as two."""

import re
from collections.abc import Collection
from pathlib import Path

from assay.records.errors import InputError
from assay.records.messages import t
from assay.records.people import local_person, person_key

_NOBODY = {"sheet", "next", "disputes", "why", "review", "labels", "filled", "regressions", "标注", "表格", "复核"}
_COPY_MARK = re.compile(r"(?:[-_ .]*(?:\(\d+\)|v?\d++|copy|final|副本|的副本))+$")
_NEXT = "-next"


def next_sheet(person: str) -> str:
    """Name a further sheet for a person, in a way that `person_of` reads back as theirs."""
    return re.sub(r'^-|[\\/:*?"<>|]', "_", person) + f"{_NEXT}.xlsx"


def person_of(path: Path, known: Collection[str] = ()) -> str:
    """Return the person that a sheet is named after, or whoever runs this if its name is one such as `sheet.xlsx`.

    `known` holds the people who have labelled so far. A name such as `li-2` beside a known `li` is refused.
    """
    people = {person_key(person): person for person in known}
    name = person_key(path.stem)
    continued = {person_key(Path(next_sheet(person)).stem): person for person in known}
    if name in continued:
        return continued[name]
    if name in people:
        return path.stem
    original = _COPY_MARK.sub("", name)
    earlier = people.get(original) or continued.get(original)
    if original == "next" and people and person_key(local_person()) not in people:
        earlier = people[min(people)]
    if earlier:
        problem = t(
            "This may be another sheet from {person}, or one from someone else. Say who filled it in with --person, "
            "or name the file after them.",
            person=earlier,
        )
        raise InputError(problem, path)
    return local_person() if original in _NOBODY else path.stem
