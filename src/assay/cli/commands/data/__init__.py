import typer

from assay.cli.commands.data import building, checking, freezing

app = typer.Typer(name="data", help="Build data sets and keep them honest.", no_args_is_help=True)
for commands in (building, checking, freezing):
    app.add_typer(commands.app)
