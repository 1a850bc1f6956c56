"""Commands that build, check and freeze data sets, and import other tools' results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from assay.cli.options import Json, Sheet, StoreLocation, numbers_by_name, pairs
from assay.cli.output import command_line, show_page, showing_progress
from assay.records.errors import InputError
from assay.records.messages import t

if TYPE_CHECKING:
    from assay.files.shapes import Table

app = typer.Typer()
data = typer.Typer(name="data", help="Build data sets and keep them honest.", no_args_is_help=True)
app.add_typer(data)

File = Annotated[Path, typer.Argument(metavar="FILE", help="JSONL, JSON, CSV, TSV, Excel or Parquet.")]
Suite = Annotated[Path, typer.Option(help="The suite, or the folder, that holds the ledger.")]
Columns = Annotated[list[str] | None, typer.Option("--column", metavar="FIELD=COLUMN", help="Where a field is.")]


def _table_at(file: Path, columns: list[str] | None, sheet: str | None) -> "Table":
    from assay.files.shapes import Table

    return Table(file, pairs(columns), sheet)


Out = Annotated[Path, typer.Option("--out", "-o", help="The file to write; its suffix names the format.")]
Patterns = Annotated[list[str] | None, typer.Option("--pattern", metavar="NAME=REGEX", help="Redact this too.")]
Redact = Annotated[bool, typer.Option(help="Replace personal data with placeholders.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]


@data.command()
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
) -> None:
    """Draw cases from production logs. Each keeps its sampling probability."""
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


@data.command()
def redact(file: File, out: Out, patterns: Patterns = None, as_json: Json = False) -> None:
    """Replace personal data. Finds e-mail addresses, phone, ID and card numbers and keys, but no names or places."""
    from assay.datasets import pages, redaction

    done = redaction.redact(file, out, patterns=pairs(patterns))
    show_page(done, pages.redact_page(done), as_json)


@data.command()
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
) -> None:
    """Split by time, never through a group. Makes development, calibration, regression, sentinel and holdout sets."""
    from assay.datasets import pages, splitting
    from assay.files import cells

    try:
        wanted = {role: cells.probability(share) or 0 for role, share in pairs(shares).items()}
    except ValueError as error:
        raise InputError(f"--share: {error}") from None
    table = _table_at(file, columns, sheet)
    done = splitting.split(table, out, shares=wanted, by_time=not random, seed=seed, format=format)
    show_page(done, pages.split_page(done), as_json)


@data.command()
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
) -> None:
    """Turn a failure into a regression case. It comes from a log, or from a reviewed run."""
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


Similarity = Annotated[float, typer.Option(help="The least Jaccard similarity of near-duplicates.")]
Paraphrases = Annotated[bool, typer.Option("--paraphrases", help="Also compare embeddings; needs the 'local' extra.")]
Model = Annotated[str | None, typer.Option(help="An embedding model: a folder, or a name on the hub.")]
Cosine = Annotated[float, typer.Option(help="The least cosine of paraphrases.")]


@data.command()
def duplicates(
    file: File,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Copy the cases here, with group_id set.")] = None,
    similarity: Similarity = 0.6,
    paraphrases: Paraphrases = False,
    model: Model = None,
    cosine: Cosine = 0.85,
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Find cases that ask the same thing, and group them."""
    from assay.datasets import pages
    from assay.datasets.duplicates import find_duplicates

    with showing_progress() as progress:
        done = find_duplicates(
            _table_at(file, columns, sheet),
            similarity=similarity,
            paraphrases=paraphrases,
            model=model,
            cosine=cosine,
            out=out,
            progress=progress,
        )
    show_page(done, pages.duplicates_page(done), as_json)


@data.command()
def contamination(
    file: File,
    against: Annotated[list[Path], typer.Argument(metavar="CORPUS...", help="Training data, or another split.")],
    ngram: Annotated[int, typer.Option(help="Words in an n-gram; 8 stand for 13 Chinese characters.")] = 8,
    overlap: Annotated[float, typer.Option(help="The least share of a case's n-grams in one text.")] = 0.5,
    similarity: Similarity = 0.6,
    paraphrases: Paraphrases = False,
    model: Model = None,
    cosine: Cosine = 0.85,
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Find cases that a corpus already holds."""
    from assay.datasets import pages
    from assay.datasets.contamination import find_contamination

    done = find_contamination(
        _table_at(file, columns, sheet),
        against,
        ngram=ngram,
        overlap=overlap,
        similarity=similarity,
        paraphrases=paraphrases,
        model=model,
        cosine=cosine,
    )
    show_page(done, pages.contamination_page(done), as_json)


@data.command()
def lint(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One set, or the splits of one.")],
    previous: Annotated[Path | None, typer.Option(help="An earlier version. Default: the frozen one.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="CODE", help="Leave out this finding.")] = None,
    suite: Suite = Path(),
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Check a set's ids, leaks, mix, age and size. Exit code 1 if it has errors."""
    from assay.datasets import linting, pages

    tables = [_table_at(file, columns, sheet) for file in files]
    done = linting.lint(tables, suite=suite, previous=previous, ignore=ignore or ())
    show_page(done, pages.lint_page(done), as_json)
    raise typer.Exit(done.exit_code)


@data.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="Alone, it is compared with its frozen version.")],
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]")] = None,
    suite: Suite = Path(),
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Show what changed between two versions of a set."""
    from assay.datasets import ledger, pages

    done = ledger.diff(_table_at(old, columns, sheet), new and _table_at(new, columns, sheet), suite=suite)
    show_page(done, pages.diff_page(done), as_json)


@data.command()
def freeze(
    files: Annotated[list[Path] | None, typer.Argument(metavar="[FILE...]", help="None shows the ledger.")] = None,
    role: Annotated[
        Literal["development", "calibration", "holdout", "regression", "sentinel"] | None,
        typer.Option(help="Default: from the 'split' column or the file's name, else regression."),
    ] = None,
    max_uses: Annotated[int, typer.Option(min=1, help="Uses after which a holdout retires.")] = 10,
    suite: Suite = Path(),
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
) -> None:
    """Give sets a version and a digest in the suite's ledger."""
    from assay.datasets import ledger, pages

    sets = [
        ledger.freeze_set(_table_at(file, columns, sheet), suite=suite, role=role, max_uses=max_uses)
        for file in files or ()
    ]
    book = ledger.open_ledger(suite)
    shown = sets or book.sets
    show_page(shown, pages.ledger_page(book, shown), as_json)


@data.command()
def retire(
    file: File,
    because: Annotated[Literal["targeted_fix", "source_changed", "judge_drift"], typer.Option(help="The trigger.")],
    note: Annotated[str, typer.Option(help="Kept in the ledger.")] = "",
    suite: Suite = Path(),
    as_json: Json = False,
) -> None:
    """Turn a frozen holdout into an audit set, for good."""
    from assay.datasets import ledger, pages

    frozen = ledger.retire_set(file, because, suite=suite, note=note)
    show_page([frozen], pages.ledger_page(ledger.open_ledger(suite), [frozen]), as_json)


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(help="Traces, or the results of another evaluation tool.")],
    out: Annotated[Path, typer.Option(help="A new folder for the suite.")] = Path("imported"),
    pass_at: Annotated[
        list[str] | None, typer.Option(metavar="METRIC=SCORE", help="The lowest score that passes. Default: 0.8.")
    ] = None,
    redact: Annotated[bool, typer.Option(help="Replace personal data in traces with placeholders.")] = True,
    patterns: Patterns = None,
    as_json: Json = False,
) -> None:
    """Turn traces, or another tool's results, into a suite with predictions."""
    from assay.files.traces.reading import holds_traces

    if not all(map(holds_traces, files)):
        _import_results(files, out, pass_at, as_json)
        return
    from assay.datasets import pages, traces

    if pass_at:
        raise InputError(t("--pass-at is for another tool's results, not for traces."))
    done = traces.import_traces(files, out, redact=redact, patterns=pairs(patterns))
    show_page(done, pages.traces_page(done, command_line("run", out).strip()), as_json)


def _import_results(files: list[Path], out: Path, pass_at: list[str] | None, as_json: bool) -> None:
    from assay.report.page import Page, Section
    from assay.suite.importers.importing import import_results

    done = import_results(files, out, pass_at=numbers_by_name(pass_at))
    rows = [
        [name, t("a judge") if one.judged else t("a rule"), one.known, one.unknown, one.pass_at or ""]
        for name, one in done.metrics.items()
    ]
    headers = [t("Metric"), t("Scored by"), t("Known"), t("Unknown"), t("Passes at")]
    steps = [
        (name, t("Its scores are not from 0 to 1. To gate on it, import again with --pass-at {name}=SCORE.", name=name))
        for name in done.unscaled
    ]
    if not done.metrics:
        steps.append(("-", t("There were no scores. Add metrics to {path}.", path=done.suite)))
    several = [word for path in done.predictions.values() for word in ("--candidate", path)]
    command = command_line("run", out) if len(done.predictions) == 1 else command_line("compare", out, *several)
    steps.append(("$", command.strip()))
    sections = [
        Section("", headers, rows, numbers=(2, 3, 4), terminal_rows=len(rows)),
        Section(t("Predictions"), rows=list(done.predictions.items())),
        Section(t("Next step"), rows=steps),
    ]
    show_page(
        done, Page(None, t("Cases from {tool}: {count}.", tool=done.tool, count=done.cases), "", sections), as_json
    )
