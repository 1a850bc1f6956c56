from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.options import Lang, StoreLocation, SuitePath
from assay.errors import InputError
from assay.messages import t

if TYPE_CHECKING:
    from assay.store import Store
    from assay.suite import Suite

app = typer.Typer(name="label", help="Collect blind labels to calibrate a judge.", no_args_is_help=True)

Judge = Annotated[str, typer.Option(help="The judge whose rubric people apply.")]
TaskId = Annotated[str, typer.Argument(metavar="TASK")]
Sheet = Annotated[Path, typer.Argument(metavar="SHEET", help="An .xlsx or .csv file.")]
OfSuite = Annotated[Path, typer.Option("--suite", help="A suite file, or a folder with assay.yaml.")]


@contextmanager
def _opened(path: Path, store: str | None) -> Iterator[tuple["Suite", "Store"]]:
    from assay.cli.output import open_suite
    from assay.store import open_store

    suite = open_suite(path)
    with open_store(store, suite.default_store) as opened:
        yield suite, opened


@app.command()
def draw(
    judge: Judge,
    suite: SuitePath = Path(),
    run: Annotated[str | None, typer.Option(help="The id of the run to draw from. Default: the newest.")] = None,
    data: Annotated[Path | None, typer.Option(help="Draw from this file of cases with answers instead.")] = None,
    size: Annotated[int, typer.Option(help="How many items.")] = 100,
    by: Annotated[str | None, typer.Option(help="Draw evenly by this column, or by the judge's 'verdict'.")] = None,
    labellers: Annotated[int, typer.Option(help="People for each item: 1 or 2.")] = 2,
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Draw a labelling task, and print its id."""
    from assay.review.drawing import draw_from_file, draw_from_run
    from assay.review.people import local_person
    from assay.review.queue import list_runs
    from assay.service import audit

    with _opened(suite, store) as (loaded, opened):
        person = local_person()
        if data:
            task = draw_from_file(opened, loaded, judge, data, size=size, by=by, labellers=labellers, person=person)
        elif run := run or next((newest.id for newest in list_runs(opened, loaded.name, 1)), None):
            task = draw_from_run(opened, run, judge, size=size, by=by, labellers=labellers, person=person)
        else:
            raise InputError(t("This suite has no run yet. Run it, or name a file of answers with --data."))
        audit.record(opened, person, "task.draw", task.id, run=task.run_id, items=task.size, by=by or "")
    print(task.id)


@app.command("list")
def show(suite: SuitePath = Path(), store: StoreLocation = None, lang: Lang = None) -> None:
    """List the suite's tasks and how far each is."""
    from assay.report.terminal import make_console, print_table
    from assay.review.tasks import list_tasks, task_progress

    with _opened(suite, store) as (loaded, opened):
        found = [(task, task_progress(opened, task)) for task in list_tasks(opened, loaded.name)]
    rows = [(task.id, task.name, task.kind, task.size, done.settled, done.disputed) for task, done in found]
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
    from assay.review.people import local_person
    from assay.review.task_sheets import export_sheet
    from assay.review.tasks import find_task
    from assay.service import audit

    with _opened(suite, store) as (_, opened):
        rows = export_sheet(opened, find_task(opened, task), sheet, disputes=disputes)
        audit.record(opened, local_person(), "sheet.export", task, rows=rows)
    print(t("Rows to label in {sheet}: {count}. Fill in the label column, then run:", sheet=sheet, count=rows))
    print("  assay label import", task, sheet, "--person NAME")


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
    from assay.review import task_sheets
    from assay.review.people import local_person
    from assay.review.tasks import find_task
    from assay.service import audit

    with _opened(suite, store) as (_, opened):
        added = task_sheets.import_sheet(opened, find_task(opened, task), sheet, person)
        audit.record(opened, local_person(), "sheet.import", task, person=person, labels=added)
    print(t("New labels from the sheet: {count}", count=added))


@app.command()
def gold(
    judge: Judge,
    suite: SuitePath = Path(),
    out: Annotated[Path | None, typer.Option(help="Default: labels/JUDGE.jsonl beside the suite.")] = None,
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Write the settled labels as the gold file for `assay calibrate`."""
    from assay.review.gold import export_gold
    from assay.review.people import local_person
    from assay.service import audit

    with _opened(suite, store) as (loaded, opened):
        path, rows = export_gold(opened, loaded, judge, out)
        audit.record(opened, local_person(), "gold.export", f"{loaded.name}/{judge}", rows=rows)
    print(t("Labels written to {path}: {count}. Next, run:", path=path, count=rows))
    print("  assay calibrate", suite, "--judge", judge, "--gold", path)


@app.command()
def history(
    task: TaskId,
    out: Annotated[Path, typer.Argument(metavar="FILE", help="A .jsonl, .csv or .xlsx file.")],
    suite: OfSuite = Path(),
    store: StoreLocation = None,
    lang: Lang = None,
) -> None:
    """Write every record of a task as it came: labels, repeats, corrections and arbitrations."""
    from assay.review.people import local_person
    from assay.review.task_sheets import export_history
    from assay.review.tasks import find_task
    from assay.service import audit

    with _opened(suite, store) as (_, opened):
        rows = export_history(opened, find_task(opened, task), out)
        audit.record(opened, local_person(), "history.export", task, rows=rows)
    print(t("Records written: {count}", count=rows))
