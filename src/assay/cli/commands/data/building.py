"""Commands that write sets."""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.commands.data.options import Columns, File, Suite, table_at
from assay.cli.options import Json, Lang, Sheet, StoreLocation, pairs
from assay.records.errors import InputError

app = typer.Typer()

Out = Annotated[Path, typer.Option("--out", "-o", help="The file to write; its suffix names the format.")]
Patterns = Annotated[list[str] | None, typer.Option("--pattern", metavar="NAME=REGEX", help="Redact this too.")]
Redact = Annotated[bool, typer.Option(help="Replace personal data with placeholders.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]


@app.command()
def sample(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Rows, chat messages or OpenTelemetry spans.")],
    out: Out,
    size: Annotated[int, typer.Option("--size", "-n", help="How many rows.")] = 100,
    by: Annotated[list[str] | None, typer.Option(help="Stratify by a column, or hour, day, week or month.")] = None,
    equal: Annotated[bool, typer.Option("--equal", help="As many from each stratum, whatever its size.")] = False,
    where: Annotated[list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Only these rows.")] = None,
    seed: Seed = 0,
    columns: Columns = None,
    redact: Redact = True,
    patterns: Patterns = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Draw cases from production logs. Each keeps its sampling probability."""
    from assay.cli.pages import show_page
    from assay.datasets import pages, sampling

    done = sampling.sample(
        logs,
        out,
        size=size,
        by=by or (),
        allocation="equal" if equal else "proportional",
        seed=seed,
        columns=pairs(columns),
        where=pairs(where),
        redact=redact,
        patterns=pairs(patterns),
    )
    show_page(done, pages.sample_page(done), as_json)


@app.command()
def redact(file: File, out: Out, patterns: Patterns = None, as_json: Json = False, lang: Lang = None) -> None:
    """Replace personal data. Finds e-mail addresses, phone, ID and card numbers and keys, but no names or places."""
    from assay.cli.pages import show_page
    from assay.datasets import pages, redaction

    done = redaction.redact(file, out, patterns=pairs(patterns))
    show_page(done, pages.redact_page(done), as_json)


@app.command()
def split(
    file: File,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder to write into.")],
    shares: Annotated[list[str] | None, typer.Option("--share", metavar="ROLE=SHARE", help="As holdout=0.2.")] = None,
    random: Annotated[bool, typer.Option("--random", help="Ignore dates.")] = False,
    seed: Seed = 0,
    format: Annotated[str, typer.Option(help="jsonl, json, csv, tsv, xlsx or parquet.")] = "jsonl",
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Split by time, never through a group. Makes development, calibration, regression, sentinel and holdout sets."""
    from assay.cli.pages import show_page
    from assay.datasets import pages, splitting
    from assay.files import cells

    try:
        wanted = {role: cells.probability(share) or 0 for role, share in pairs(shares).items()}
    except ValueError as error:
        raise InputError(f"--share: {error}") from None
    table = table_at(file, columns, sheet)
    done = splitting.split(table, out, shares=wanted, by_time=not random, seed=seed, format=format)
    show_page(done, pages.split_page(done), as_json)


@app.command()
def add(
    file: File,
    source: Annotated[Path | None, typer.Option("--from", help="A log, or a run's folder.")] = None,
    ids: Annotated[list[str] | None, typer.Option("--id", help="Default for a run: those failed in review.")] = None,
    fields: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="As input=..., must_contain=30.")
    ] = None,
    paraphrases: Annotated[int, typer.Option(help="Have a model write this many other wordings.")] = 0,
    model: Annotated[str | None, typer.Option(metavar="JUDGE", help="The judge whose model writes them.")] = None,
    suite: Suite = Path(),
    columns: Columns = None,
    redact: Redact = True,
    store: StoreLocation = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Turn a failure into a regression case. It comes from a log, or from a reviewed run."""
    from assay.cli.pages import show_page
    from assay.datasets import adding, pages

    done = adding.add_cases(
        file,
        source=source,
        ids=ids or (),
        fields=pairs(fields),
        paraphrases=paraphrases,
        model=model,
        suite=suite,
        columns=pairs(columns),
        redact=redact,
        store=store,
    )
    show_page(done, pages.add_page(done), as_json)
