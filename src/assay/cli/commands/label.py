import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.next_steps import command_line, how_to_fill, place_options
from assay.cli.options import Lang, StoreLocation, SuitePath
from assay.records.errors import InputError, suggestion
from assay.records.messages import t

if TYPE_CHECKING:
    from assay.labels.labelling import Imported
    from assay.suite import Suite

app = typer.Typer(name="label", help="Collect blind labels to calibrate a judge.", no_args_is_help=True)

Judge = Annotated[str | None, typer.Option(help="The judge whose rubric people apply, if the suite has several.")]
TaskId = Annotated[str, typer.Argument(metavar="TASK")]
Sheet = Annotated[Path, typer.Argument(metavar="SHEET", help="An .xlsx or .csv file.")]
OfSuite = Annotated[Path, typer.Option("--suite", help="A suite file, or a folder with assay.yaml.")]


def _open(path: Path) -> "Suite":
    from assay.cli.output import open_suite

    return open_suite(path)


def _judge(suite: "Suite", named: str | None) -> str:
    names = [named] if named else list(suite.spec.judges)
    if len(names) != 1:
        raise InputError(t("Name one of the suite's judges with --judge. {hint}", hint=suggestion("", names)))
    return names[0]


@app.command()
def draw(
    suite: SuitePath = Path(),
    judge: Judge = None,
    run: Annotated[str | None, typer.Option(help="The id of the run to draw from. Default: the newest.")] = None,
    data: Annotated[Path | None, typer.Option(help="Draw from this file of cases with answers instead.")] = None,
    size: Annotated[int, typer.Option(help="How many items.")] = 100,
    by: Annotated[str | None, typer.Option(help="Draw evenly by this column, or by the judge's 'verdict'.")] = None,
    labellers: Annotated[int, typer.Option(help="People for each item: 1 or 2.")] = 2,
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Draw a labelling task, and print its id."""
    from assay.labels.labelling import draw_task, labelling_tasks

    loaded = _open(suite)
    task = draw_task(
        loaded, _judge(loaded, judge), run=run, data=data, size=size, by=by, labellers=labellers, store=store
    )
    print(task.id)
    # A script reads the id from the standard output, so the advice goes elsewhere.
    progress = next(done for each, done in labelling_tasks(loaded, store=store) if each.id == task.id)
    if progress.settled:
        print(t("Items that people have labelled before: {count}.", count=progress.settled), file=sys.stderr)
    if not progress.remaining:
        print(t("Every item is settled. Next, run:"), file=sys.stderr)
        print(
            command_line("label", "gold", suite, "--judge", _judge(loaded, judge), *place_options(None, store)),
            file=sys.stderr,
        )
        return
    if labellers == 2:
        print(t("Two people label each item. To work alone, draw again with --labellers 1."), file=sys.stderr)
    print(t("Items drawn: {count}. Label them with 'assay serve', or on a sheet:", count=task.size), file=sys.stderr)
    print(command_line("label", "export", task.id, "sheet.xlsx", *place_options(suite, store)), file=sys.stderr)


@app.command("list")
def show(suite: SuitePath = Path(), store: StoreLocation = None, lang: Lang = None) -> None:
    """List the suite's tasks and how far each is."""
    from assay.labels.labelling import labelling_tasks
    from assay.report.terminal import make_console, print_table

    found = labelling_tasks(_open(suite), store=store)
    kinds = {"calibration": t("Calibration"), "review": t("Review queue"), "monitor": t("Production sample")}
    rows = [(task.id, task.name, kinds[task.kind], task.size, done.settled, done.disputed) for task, done in found]
    print_table(make_console(), [t("Task"), t("Name"), "", t("Items"), t("Settled"), t("Disputed")], rows, [3, 4, 5])


@app.command()
def export(
    task: TaskId,
    sheet: Sheet,
    disputes: Annotated[bool, typer.Option("--disputes", help="Only the disagreements, for an arbitrator.")] = False,
    suite: OfSuite = Path(),
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Write a task's open items as a blind sheet."""
    from assay.labels.labelling import export_sheet

    rows = export_sheet(_open(suite), task, sheet, disputes=disputes, store=store)
    print(how_to_fill(sheet, rows, disputes))
    print(command_line("label", "import", task, sheet, "--person", "NAME", *place_options(suite, store)))


@app.command("import")
def import_sheet(
    task: TaskId,
    sheet: Sheet,
    person: Annotated[str, typer.Option(help="Who filled it in.")],
    suite: OfSuite = Path(),
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Record a filled sheet."""
    from assay.labels import labelling

    done = labelling.import_sheet(_open(suite), task, sheet, person, store=store)
    print(t("New labels from the sheet: {count}", count=done.added))
    for remark in done.remarks:
        print(remark)
    _print_next_step(done, suite, store)


def _print_next_step(done: "Imported", suite: Path, store: str | None) -> None:
    task, progress = done.task, done.progress
    if unlabelled := progress.remaining - progress.disputed:
        print(t("Items that are waiting for someone else: {count}", count=unlabelled))
    elif progress.disputed:
        print(t("Next, write a sheet for an arbitrator:"))
        print(command_line("label", "export", task.id, "disputes.xlsx", "--disputes", *place_options(suite, store)))
    elif task.kind == "calibration":
        print(t("Every item is settled. Next, run:"))
        judge = next(iter(task.questions.values())).judge
        print(command_line("label", "gold", suite, "--judge", judge, *place_options(None, store)))


@app.command()
def gold(
    suite: SuitePath = Path(),
    judge: Judge = None,
    out: Annotated[Path | None, typer.Option(help="Default: labels/JUDGE.jsonl beside the suite.")] = None,
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Write the settled labels as the gold file for `assay calibrate`."""
    from assay.labels.labelling import export_gold

    judge = _judge(loaded := _open(suite), judge)
    path, rows = export_gold(loaded, judge, out=out, store=store)
    print(t("Labels written to {path}: {count}. Next, run:", path=path, count=rows))
    print(command_line("calibrate", suite, "--judge", judge, "--gold", path, *place_options(None, store)))


@app.command()
def history(
    task: TaskId,
    out: Annotated[Path, typer.Argument(metavar="FILE", help="A .jsonl, .csv or .xlsx file.")],
    suite: OfSuite = Path(),
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Write every record of a task as it came: labels, repeats, corrections and arbitrations."""
    from assay.labels.labelling import export_history

    rows = export_history(_open(suite), task, out, store=store)
    print(t("Records written: {count}", count=rows))
