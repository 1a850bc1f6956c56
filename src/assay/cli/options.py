"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from assay.records.errors import InputError
from assay.records.messages import Language, set_language, t


def _choose_language(language: Language | None) -> Language | None:
    if language:
        set_language(language)
    return language


SuitePath = Annotated[Path, typer.Argument(metavar="SUITE", help="A suite file, or a folder with assay.yaml.")]
Lang = Annotated[
    Language | None,
    typer.Option("--lang", callback=_choose_language, is_eager=True, help="Language of the output; also ASSAY_LANG."),
]
StoreLocation = Annotated[
    str | None,
    typer.Option("--store", help="An SQLite file or PostgreSQL URL; also ASSAY_STORE. Default: .assay/store.db."),
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Profile = Annotated[str | None, typer.Option(help="Use one of the suite's profiles.")]
Candidate = Annotated[Path | None, typer.Option(help="Take the candidate's predictions from this file.")]
Baseline = Annotated[Path | None, typer.Option(help="Take the baseline's predictions from this file.")]
AllowUncertified = Annotated[
    bool,
    typer.Option("--allow-uncertified", help="Take judges without a certificate at their word; stamps every output."),
]
Grader = Annotated[
    str | None,
    typer.Option(help="For a promptfoo config: the model that judges, as provider:model; also ASSAY_GRADER."),
]


def pairs(given: list[str] | None) -> dict[str, str]:
    """Read a repeated NAME=VALUE option into a dictionary."""
    for item in given or ():
        if "=" not in item[1:]:
            raise InputError(t("Write this as NAME=VALUE, not '{text}'.", text=item))
    return dict(item.split("=", 1) for item in given or ())


def numbers_by_name(given: list[str] | None) -> dict[str, float]:
    """Read a repeated NAME=NUMBER option into a dictionary."""
    try:
        return {name: float(value) for name, value in pairs(given).items()}
    except ValueError:
        raise InputError(t("Write this as NAME=VALUE, not '{text}'.", text=" ".join(given or ()))) from None


def values_by_name(given: list[str] | None) -> dict[str, list[str] | bool]:
    """Read a repeated NAME=VALUE option, in which a name may come several times and `false` is also a blank cell."""
    found: dict[str, list[str]] = {}
    for item in given or ():
        [(name, value)] = pairs([item]).items()
        found.setdefault(name, []).append(value)
    return {name: each == ["true"] if each in (["true"], ["false"]) else each for name, each in found.items()}


def swept_values(given: list[str] | None) -> dict[str, list[object]]:
    """Read a repeated NAME=A,B option. A value that is JSON, such as `3` or `true`, keeps its type."""
    import json

    def typed(text: str) -> list[object]:
        try:
            return list(json.loads(f"[{text}]"))
        except ValueError:
            return [value for part in text.split(",") for value in typed(part)] if "," in text else [text.strip()]

    found: dict[str, list[object]] = {}
    for item in given or ():
        [(name, values)] = pairs([item]).items()
        found.setdefault(name, []).extend(typed(values))
    return found
