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
    from assay.cli.output import open_suite, showing_progress
    from assay.cli.pages import show_page
    from assay.monitoring import monitor as workflow
    from assay.monitoring import pages
    from assay.monitoring.signals import compare_variants
    from assay.records.messages import t

    loaded = open_suite(suite)
    if compare:
        signals = compare_variants(loaded, *compare, logs=logs or ())
        show_page(signals, pages.signals_page(signals), as_json)
        return
    with showing_progress() as progress:
        status = workflow.monitor(loaded, logs=logs or (), out=out, store=store, progress=progress)
    show_page(status, pages.status_page(status), as_json)
    if not as_json:
        print("\n" + t("Report: {path}", path=Path(status.folder) / "status.html"))
    raise typer.Exit(status.exit_code)
