"""Commands that move a store, make a signing key and describe a suite's keys."""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import StoreLocation
from assay.cli.output import print_json
from assay.records.messages import t

app = typer.Typer()
stores = typer.Typer(name="store", help="Move a whole store, as between SQLite and PostgreSQL.", no_args_is_help=True)
app.add_typer(stores)


@stores.command()
def export(folder: Annotated[Path, typer.Argument(help="A new folder.")], store: StoreLocation = None) -> None:
    """Write every table as JSONL."""
    from assay.store import open_store
    from assay.store.transfer import export_store

    with open_store(store, create=False) as opened:
        counts = export_store(opened, folder)
    print(t("Exported {rows} rows, with {runs} runs.", rows=sum(counts.values()), runs=counts["runs"]))


@stores.command("import")
def import_(folder: Annotated[Path, typer.Argument(help="An exported folder.")], store: StoreLocation = None) -> None:
    """Fill an empty store from an export."""
    from assay.store import open_store
    from assay.store.transfer import import_store

    with open_store(store) as opened:
        counts = import_store(opened, folder)
    print(t("Imported {rows} rows, with {runs} runs.", rows=sum(counts.values()), runs=counts["runs"]))


@app.command()
def schema() -> None:
    """Print the JSON Schema of a suite, for editors."""
    from assay.suite.schema import suite_schema

    print_json(suite_schema())


@app.command()
def keygen() -> None:
    """Print a new private signing key and its public signer. Nothing is stored."""
    from assay.files.seal import KEY_VARIABLE, SigningKey, new_secret

    secret = new_secret()
    print(f"{KEY_VARIABLE}={secret}\nASSAY_SIGNER={SigningKey(secret).signer}")
