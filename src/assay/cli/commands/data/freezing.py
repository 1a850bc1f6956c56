"""Commands that keep the ledger."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from assay.cli.commands.data.options import Columns, File, Suite, table_at
from assay.cli.options import Json, Lang, Sheet

app = typer.Typer()


@app.command()
def freeze(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="None shows the ledger.")] = None,
    role: Annotated[
        Literal["development", "calibration", "holdout", "regression", "sentinel"] | None,
        typer.Option(help="Default: from the 'split' column or the file's name, else regression."),
    ] = None,
    max_uses: Annotated[int, typer.Option(min=1, help="Uses after which a holdout retires.")] = 10,
    suite: Suite = Path(),
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Give sets a version and a digest in the suite's ledger."""
    from assay.cli.pages import show_page
    from assay.datasets import ledger, pages

    sets = [
        ledger.freeze_set(table_at(file, columns, sheet), suite=suite, role=role, max_uses=max_uses)
        for file in files or ()
    ]
    book = ledger.open_ledger(suite)
    shown = sets or book.sets
    show_page(shown, pages.ledger_page(book, shown), as_json)


@app.command()
def retire(
    file: File,
    because: Annotated[Literal["targeted_fix", "source_changed", "judge_drift"], typer.Option(help="The trigger.")],
    note: Annotated[str, typer.Option(help="Kept in the ledger.")] = "",
    suite: Suite = Path(),
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Turn a frozen holdout into an audit set, for good."""
    from assay.cli.pages import show_page
    from assay.datasets import ledger, pages

    frozen = ledger.retire_set(file, because, suite=suite, note=note)
    show_page([frozen], pages.ledger_page(ledger.open_ledger(suite), [frozen]), as_json)
