"""Commands that look for faults in sets."""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.commands.data.options import Columns, File, Suite, table_at
from assay.cli.options import Json, Lang, Sheet

app = typer.Typer()

Similarity = Annotated[float, typer.Option(help="The least Jaccard similarity of near-duplicates.")]
Paraphrases = Annotated[bool, typer.Option("--paraphrases", help="Also compare embeddings; needs the 'local' extra.")]
Model = Annotated[str | None, typer.Option(help="An embedding model: a folder, or a name on the hub.")]
Cosine = Annotated[float, typer.Option(help="The least cosine of paraphrases.")]


@app.command()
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
    from assay.cli.pages import show_page
    from assay.datasets import pages
    from assay.datasets.duplicates import find_duplicates

    with showing_progress() as progress:
        done = find_duplicates(
            table_at(file, columns, sheet),
            similarity=similarity,
            paraphrases=paraphrases,
            model=model,
            cosine=cosine,
            out=out,
            progress=progress,
        )
    show_page(done, pages.duplicates_page(done), as_json)


@app.command()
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
    from assay.cli.pages import show_page
    from assay.datasets import pages
    from assay.datasets.contamination import find_contamination

    done = find_contamination(
        table_at(file, columns, sheet),
        against,
        ngram=ngram,
        overlap=overlap,
        similarity=similarity,
        paraphrases=paraphrases,
        model=model,
        cosine=cosine,
    )
    show_page(done, pages.contamination_page(done), as_json)


@app.command()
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
    from assay.cli.pages import show_page
    from assay.datasets import linting, pages

    tables = [table_at(file, columns, sheet) for file in files]
    done = linting.lint(tables, suite=suite, previous=previous, ignore=ignore or ())
    show_page(done, pages.lint_page(done), as_json)
    raise typer.Exit(done.exit_code)


@app.command()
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
    from assay.cli.pages import show_page
    from assay.datasets import differences, pages

    done = differences.diff(table_at(old, columns, sheet), new and table_at(new, columns, sheet), suite=suite)
    show_page(done, pages.diff_page(done), as_json)
