from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Json
from assay.cli.output import show_page, speak_as_the_run
from assay.records.errors import InputError
from assay.records.messages import t

app = typer.Typer()


@app.command()
def show(
    words: Annotated[
        list[str], typer.Argument(metavar="[DIR] ID", help="A run's folder, by default assay-report, and a case's id.")
    ],
    as_json: Json = False,
) -> None:
    """Show one case of a run in full."""
    from assay.report.case_page import case_page
    from assay.runs.folder import DEFAULT_OUT
    from assay.runs.showing import show_case

    if len(words) > 2:
        raise InputError(t("Give one case's id. Put it in quotes if it has spaces."))
    folder = Path(words[0] if len(words) == 2 else DEFAULT_OUT)
    speak_as_the_run(folder)
    case = show_case(folder, words[-1])
    show_page(case, case_page(case), as_json)
