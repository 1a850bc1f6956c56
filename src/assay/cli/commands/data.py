from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from assay.cli.options import Json, Lang, StoreLocation
from assay.errors import InputError
from assay.messages import t

if TYPE_CHECKING:
    from assay.files.shapes import Table

app = typer.Typer()
data = typer.Typer(no_args_is_help=True, help="Build data sets and keep them honest.")
app.add_typer(data, name="data")

File = Annotated[Path, typer.Argument(metavar="FILE", help="JSONL, JSON, CSV, TSV, Excel or Parquet.")]
Out = Annotated[Path, typer.Option("--out", "-o", help="The file to write; its suffix names the format.")]
Suite = Annotated[Path, typer.Option(help="The suite, or the folder, that holds the ledger.")]
Columns = Annotated[list[str] | None, typer.Option("--column", metavar="FIELD=COLUMN", help="Where a field is.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook.")]
Patterns = Annotated[list[str] | None, typer.Option("--pattern", metavar="NAME=REGEX", help="Redact this too.")]
Redact = Annotated[bool, typer.Option(help="Replace personal data with placeholders.")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same result.")]
Similarity = Annotated[float, typer.Option(help="The least Jaccard similarity of near-duplicates.")]
Paraphrases = Annotated[bool, typer.Option("--paraphrases", help="Also compare embeddings; needs the 'local' extra.")]
Model = Annotated[str | None, typer.Option(help="An embedding model: a folder, or a name on the hub.")]
Cosine = Annotated[float, typer.Option(help="The least cosine of paraphrases.")]


def _pairs(given: list[str] | None) -> dict[str, str]:
    for item in given or ():
        if "=" not in item[1:]:
            raise InputError(t("Write this as NAME=VALUE, not '{text}'.", text=item))
    return dict(item.split("=", 1) for item in given or ())


def _table(file: Path, columns: list[str] | None, sheet: str | None) -> "Table":
    from assay.files.shapes import Table

    return Table(file, _pairs(columns), sheet)


def _show(result: object, page: Callable[[Any], Any], as_json: bool) -> None:
    from assay.cli.output import print_json
    from assay.report.page import print_page
    from assay.report.terminal import make_console

    return print_json(result) if as_json else print_page(make_console(), page(result))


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
    lang: Lang = None,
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
        columns=_pairs(columns),
        where=_pairs(where),
        redact=redact,
        patterns=_pairs(patterns),
    )
    _show(done, pages.sample_page, as_json)


@data.command()
def redact(file: File, out: Out, patterns: Patterns = None, as_json: Json = False, lang: Lang = None) -> None:
    """Replace personal data. Finds e-mail addresses, phone, ID and card numbers and keys, but no names or places."""
    from assay.datasets import pages, redaction

    _show(redaction.redact(file, out, patterns=_pairs(patterns)), pages.redact_page, as_json)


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
    lang: Lang = None,
) -> None:
    """Find cases that ask the same thing, and group them."""
    from assay.cli.output import showing_progress
    from assay.datasets import pages
    from assay.datasets.duplicates import find_duplicates

    with showing_progress() as progress:
        done = find_duplicates(
            _table(file, columns, sheet),
            similarity=similarity,
            paraphrases=paraphrases,
            model=model,
            cosine=cosine,
            out=out,
            progress=progress,
        )
    _show(done, pages.duplicates_page, as_json)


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
    lang: Lang = None,
) -> None:
    """Find cases that a corpus already holds."""
    from assay.datasets import pages
    from assay.datasets.contamination import find_contamination

    done = find_contamination(
        _table(file, columns, sheet),
        against,
        ngram=ngram,
        overlap=overlap,
        similarity=similarity,
        paraphrases=paraphrases,
        model=model,
        cosine=cosine,
    )
    _show(done, pages.contamination_page, as_json)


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
    lang: Lang = None,
) -> None:
    """Split by time, never through a group. Makes development, calibration, regression, sentinel and holdout sets."""
    from assay.datasets import pages, splitting
    from assay.files import cells

    try:
        wanted = {role: cells.probability(share) or 0 for role, share in _pairs(shares).items()}
    except ValueError as error:
        raise InputError(f"--share: {error}") from None
    table = _table(file, columns, sheet)
    done = splitting.split(table, out, shares=wanted, by_time=not random, seed=seed, format=format)
    _show(done, pages.split_page, as_json)


@data.command()
def lint(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="One set, or the splits of one.")],
    previous: Annotated[Path | None, typer.Option(help="An earlier version. Default: the frozen one.")] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="CODE", help="Leave out this finding.")] = None,
    suite: Suite = Path(),
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Check a set's ids, leaks, mix, age and size. Exit code 1 if it has errors."""
    from assay.datasets import linting, pages

    tables = [_table(file, columns, sheet) for file in files]
    done = linting.lint(tables, suite=suite, previous=previous, ignore=ignore or ())
    _show(done, pages.lint_page, as_json)
    raise typer.Exit(done.exit_code)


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
    lang: Lang = None,
) -> None:
    """Give sets a version and a digest in the suite's ledger."""
    from assay.datasets import ledger, pages

    sets = [
        ledger.freeze(_table(file, columns, sheet), suite=suite, role=role, max_uses=max_uses) for file in files or ()
    ]
    book = ledger.open_ledger(suite)
    _show(sets or book.sets, lambda shown: pages.ledger_page(book, shown), as_json)


@data.command()
def retire(
    file: File,
    because: Annotated[Literal["targeted_fix", "source_changed", "judge_drift"], typer.Option(help="The trigger.")],
    note: Annotated[str, typer.Option(help="Kept in the ledger.")] = "",
    suite: Suite = Path(),
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Turn a frozen holdout into an audit set, for good."""
    from assay.datasets import ledger, pages

    frozen = ledger.retire(file, because, suite=suite, note=note)
    _show([frozen], lambda shown: pages.ledger_page(ledger.open_ledger(suite), shown), as_json)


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
    lang: Lang = None,
) -> None:
    """Turn a failure into a regression case. It comes from a log, or from a reviewed run."""
    from assay.datasets import adding, pages

    done = adding.add_cases(
        file,
        source=source,
        ids=ids or (),
        fields=_pairs(fields),
        paraphrases=paraphrases,
        model=model,
        suite=suite,
        columns=_pairs(columns),
        redact=redact,
        store=store,
    )
    _show(done, pages.add_page, as_json)


@data.command()
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="Alone, it is compared with its frozen version.")],
    new: Annotated[Path | None, typer.Argument(metavar="[NEW]")] = None,
    suite: Suite = Path(),
    columns: Columns = None,
    sheet: Sheet = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Show what changed between two versions of a set."""
    from assay.datasets import differences, pages

    done = differences.diff(_table(old, columns, sheet), new and _table(new, columns, sheet), suite=suite)
    _show(done, pages.diff_page, as_json)
