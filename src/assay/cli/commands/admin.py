"""Commands that run the server, and manage its users, store and keys."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Json, Lang, StoreLocation
from assay.cli.output import print_json
from assay.records.errors import import_extra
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
    from assay.suite.spec import suite_schema

    print_json(suite_schema())


@app.command()
def keygen() -> None:
    """Print a new private signing key and its public signer. Nothing is stored."""
    from assay.files.seal import KEY_VARIABLE, SigningKey, new_secret

    secret = new_secret()
    print(f"{KEY_VARIABLE}={secret}\nASSAY_SIGNER={SigningKey(secret).signer}")


people = typer.Typer(name="users", help="Who may use the web app and the service.", no_args_is_help=True)
app.add_typer(people)


@people.command()
def add(
    name: str,
    role: Annotated[list[str], typer.Option(help="viewer, labeller, arbitrator, approver, ci or admin. Repeatable.")],
    replace: Annotated[bool, typer.Option("--replace", help="Replace the roles of an existing user.")] = False,
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Add a user, and print a new token for them. It is shown only once."""
    from assay.records.people import local_person
    from assay.store import open_store
    from assay.store.users import add_user

    with open_store(store) as opened:
        print(add_user(opened, name, role, local_person(), replace=replace))


@people.command("list")
def show(store: StoreLocation = None, lang: Lang = None) -> None:
    """List users, their roles and the ids of their live tokens."""
    from assay.store import open_store
    from assay.store.users import list_users, live_tokens, role_name

    with open_store(store, create=False) as opened:
        users, tokens = list_users(opened), live_tokens(opened)
    rows = [
        (
            user.name,
            " ".join(map(role_name, sorted(user.roles))),
            " ".join(token.id for token in tokens if token.user == user.name),
        )
        for user in users
    ]
    _show_table([t("Name"), t("Roles"), t("Tokens")], rows)


@people.command()
def revoke(
    which: Annotated[str, typer.Argument(metavar="TOKEN_ID|NAME")], store: StoreLocation = None, lang: Lang = None
) -> None:
    """Revoke one token, or all of a user's. Their sessions end at once."""
    from assay.records.people import local_person
    from assay.store import open_store, users

    with open_store(store, create=False) as opened:
        print(t("Tokens revoked: {count}", count=users.revoke(opened, which, local_person())))


@people.command()
def log(store: StoreLocation = None, as_json: Json = False, lang: Lang = None) -> None:
    """Print the activity log, the newest entry first."""
    from assay.cli.output import print_json
    from assay.store import open_store
    from assay.store.activity import entries

    with open_store(store, create=False) as opened:
        found = entries(opened, limit=None)
    if as_json:
        print_json(found)
    else:
        rows = [(entry.created_at[:19], entry.actor, entry.action, entry.subject) for entry in found]
        _show_table([t("Time"), t("Person"), t("Action"), t("Subject")], rows)


def _show_table(headers: list[str], rows: Sequence[Sequence[str]]) -> None:
    from assay.report.page import Mark, Page, Section
    from assay.report.terminal import make_console, print_page

    # A Mark is never cut short, and the last column holds ids that must stay whole.
    marked = [[*row[:-1], Mark(row[-1], "muted")] for row in rows]
    print_page(make_console(), Page(None, "", "", [Section("", headers, marked, terminal_rows=len(rows))]))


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
