from collections.abc import Sequence
from typing import Annotated

import typer

from assay.cli.options import Json, Lang, StoreLocation
from assay.records.messages import t

app = typer.Typer(name="users", help="Who may use the web app and the service.", no_args_is_help=True)


@app.command()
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


@app.command("list")
def show(store: StoreLocation = None, lang: Lang = None) -> None:
    """List users, their roles and the ids of their live tokens."""
    from assay.store import open_store
    from assay.store.users import list_users, live_tokens

    with open_store(store, create=False) as opened:
        users, tokens = list_users(opened), live_tokens(opened)
    rows = [
        (user.name, " ".join(sorted(user.roles)), " ".join(token.id for token in tokens if token.user == user.name))
        for user in users
    ]
    _show_table([t("Name"), t("Roles"), t("Tokens")], rows)


@app.command()
def revoke(
    which: Annotated[str, typer.Argument(metavar="TOKEN_ID|NAME")], store: StoreLocation = None, lang: Lang = None
) -> None:
    """Revoke one token, or all of a user's. Their sessions end at once."""
    from assay.records.people import local_person
    from assay.store import open_store, users

    with open_store(store, create=False) as opened:
        print(t("Tokens revoked: {count}", count=users.revoke(opened, which, local_person())))


@app.command()
def log(store: StoreLocation = None, as_json: Json = False, lang: Lang = None) -> None:
    """Print the audit log, the newest entry first."""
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
