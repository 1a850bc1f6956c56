"""Commands that the user is told to run next. Each must work when pasted."""

from pathlib import Path

from assay.files.paths import shell_word
from assay.records.messages import t


def command_line(*words: object) -> str:
    """Write an `assay` command, indented, with each word quoted as it needs."""
    return "  assay " + " ".join(map(shell_word, words))


def place_options(suite: Path | None, store: str | None = None) -> list[object]:
    """Repeat the options that said where the suite and the store are, so that the next command finds them."""
    given = {"--suite": suite if suite != Path() else None, "--store": store}
    return [word for name, value in given.items() if value for word in (name, value)]


def how_to_fill(sheet: Path, rows: int, disputes: bool) -> str:
    """Say what to fill in on a sheet that was just written."""
    if disputes:
        return t(
            "Rows to arbitrate in {sheet}: {count}. Fill in the label and the reason, and the rule if the rubric "
            "has rules, then run:",
            sheet=sheet,
            count=rows,
        )
    return t("Rows to label in {sheet}: {count}. Fill in the label column, then run:", sheet=sheet, count=rows)
