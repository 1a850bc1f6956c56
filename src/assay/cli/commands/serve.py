from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Lang, StoreLocation
from assay.records.errors import import_extra

app = typer.Typer()


@app.command()
def serve(
    suites: Annotated[
        list[Path] | None, typer.Argument(metavar="[SUITE]...", help="Default: the suite in this folder.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8765,
    allow_host: Annotated[list[str] | None, typer.Option(help="A name under which others reach the server.")] = None,
    service: Annotated[Path | None, typer.Option(help="Be the evaluation service that this file describes.")] = None,
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Start the web app: labelling, review, history, and the evaluation service."""
    for module in ("fastapi", "uvicorn", "python_multipart"):
        import_extra(module, "web")
    from assay.server import serving

    serving.serve(suites or (), store=store, host=host, port=port, allow_hosts=allow_host or (), service=service)
