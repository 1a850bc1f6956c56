"""The command that tunes a judge."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.options import Json, Sheet, StoreLocation, SuitePath, pairs
from assay.cli.output import open_suite, print_json, show_page, showing_progress
from assay.records.messages import t

if TYPE_CHECKING:
    from assay.labels.calibration.tuning.tuning import Tuning

app = typer.Typer()


@app.command()
def tune(
    suite: SuitePath,
    judge: Annotated[str, typer.Option("--judge", help="The judge's name in the suite.")],
    gold: Annotated[Path, typer.Option(help="Cases with an answer and a human label.")],
    accept: Annotated[bool, typer.Option("--accept", help="Make the change without asking, if it gains.")] = False,
    proposer: Annotated[
        str | None, typer.Option(metavar="JUDGE", help="Let this other judge's model write the guidelines.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would cost.")] = False,
    max_cost: Annotated[float | None, typer.Option(min=0, help="Stop before spending more than this.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="Read a field from another column.")
    ] = None,
    sheet: Sheet = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Improve a judge's rubric from labels. Exits 0 with a change to offer, 1 no gain, 3 unproven."""
    from assay.labels.calibration.pages import calibration_page
    from assay.labels.calibration.tuning.page import cost_sentence, tuning_page
    from assay.labels.calibration.tuning.tuning import tune

    loaded, columns = open_suite(suite), pairs(column)
    start = partial(
        tune, loaded, judge, gold, proposer=proposer, max_cost=max_cost, columns=columns, sheet=sheet, store=store
    )
    plan = start(dry_run=True)
    if dry_run:
        show_page(plan, tuning_page(plan), as_json)
        return
    print(cost_sentence(plan), file=sys.stderr)
    with ExitStack() as bar:

        def decide(found: "Tuning") -> bool:
            bar.close()
            if as_json:
                return accept
            _show(found)
            return accept or (sys.stdin.isatty() and typer.confirm(t("Accept this change?")))

        found = start(accept=decide, progress=bar.enter_context(showing_progress()))
    if as_json:
        print_json(found)
    elif found.calibration:
        for path in found.files:
            print(t("Written: {path}", path=path))
        show_page(found, calibration_page(found.calibration))
    elif found.offered:
        print(t("Nothing was changed. To accept it, run the same command with --accept."))
    else:
        _show(found)
    raise typer.Exit(found.exit_code)


def _show(found: "Tuning") -> None:
    from assay.labels.calibration.tuning.page import tuning_page
    from assay.records.text import printable

    show_page(found, tuning_page(found))
    print()
    for line in found.diff.splitlines():
        typer.secho(printable(line), fg={"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))
