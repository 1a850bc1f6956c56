from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Lang

app = typer.Typer()


@app.command()
def freeze(
    run: Annotated[Path, typer.Argument(help="The run's folder.")],
    to: Annotated[Path, typer.Argument(help="The baseline file to write.")] = Path("baseline.jsonl"),
    despite_verdict: Annotated[
        bool, typer.Option("--despite-verdict", help="Approve a run that did not pass.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Replace an existing baseline.")] = False,
    lang: Lang = None,
) -> None:
    """Keep a run's predictions as the approved baseline."""
    from assay.cli.pages import speak_as_the_run
    from assay.records.messages import t
    from assay.runs import freezing

    speak_as_the_run(run)
    meta = freezing.freeze(run, to, despite_verdict=despite_verdict, replace=replace)
    typer.echo(
        t(
            "Froze run {run} as {file}. Name it as the suite's 'baseline', by its path from the suite's folder.",
            run=meta.run_id,
            file=to,
        )
    )
