from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Lang

app = typer.Typer()


@app.command()
def safety(
    folder: Annotated[Path, typer.Argument(help="Where to write it: beside your suite.")] = Path(), lang: Lang = None
) -> None:
    """Write a starter safety suite, with cases in English and Chinese."""
    from assay.cli.next_steps import command_line
    from assay.cli.starter.folder import language_in
    from assay.cli.starter.safety import write_safety_suite
    from assay.records.messages import set_language, t

    set_language(language_in(folder))
    suite = write_safety_suite(folder)
    typer.echo(t("Wrote {file}. Follow its comments, then run:", file=suite))
    typer.echo(command_line("run", suite, "--out", folder / "safety-report"))
