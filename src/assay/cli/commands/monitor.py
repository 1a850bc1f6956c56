from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Json, Lang, StoreLocation, SuitePath

app = typer.Typer()


@app.command()
def monitor(
    suite: SuitePath = Path(),
    logs: Annotated[list[Path] | None, typer.Option(help="A log file; repeatable. Default: monitor.yaml's.")] = None,
    compare: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="BASELINE CANDIDATE", help="Only compare two variants' signals: a canary or a shadow."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Default: assay-monitor beside the suite.")] = None,
    store: StoreLocation = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Audit production traffic. Exit code 3 while an alarm stands."""
    from assay.cli.output import open_suite, print_json, showing_progress
    from assay.messages import t
    from assay.monitoring import workflow
    from assay.monitoring.signals import compare_variants, signals_page
    from assay.monitoring.status import status_page
    from assay.report.page import print_page
    from assay.report.terminal import make_console, plain

    loaded, console = open_suite(suite), make_console()
    if compare:
        signals = compare_variants(loaded, *compare, logs=[*(logs or ())])
        return print_json(signals) if as_json else print_page(console, signals_page(signals))
    with showing_progress() as progress:
        status = workflow.monitor(loaded, logs=[*(logs or ())], out=out, store=store, progress=progress)
    if as_json:
        print_json(status)
    else:
        print_page(console, status_page(status))
        console.print(plain("\n" + t("Report: {path}", path=Path(status.folder) / "status.html")), soft_wrap=True)
    raise typer.Exit(status.exit_code)
