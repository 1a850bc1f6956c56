"""Commands that collect human labels and test a judge against them."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from assay.cli.options import Grader, Json, Sheet, StoreLocation, SuitePath, pairs
from assay.cli.output import command_line, how_to_fill, open_suite, place_options, show_page, showing_progress
from assay.records.errors import InputError, suggestion
from assay.records.messages import t

if TYPE_CHECKING:
    from assay.labels.labelling import ImportedSheet
    from assay.suite import Suite

app = typer.Typer()

JudgeName = Annotated[str, typer.Option("--judge", help="The judge's name in the suite.")]
Html = Annotated[Path | None, typer.Option(help="Also write the report to this HTML file.")]
Sentinels = Annotated[Path | None, typer.Option("--gold", help="Use these labelled rows, not the built-in sentinels.")]


@app.command()
def calibrate(
    suite: SuitePath,
    judge: JudgeName,
    gold: Annotated[Path, typer.Option(help="Cases with an answer and a human label.")],
    against: Annotated[str | None, typer.Option(help="Compare with this other judge on the same labels.")] = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="FIELD=COLUMN", help="Read a field from another column.")
    ] = None,
    sheet: Sheet = None,
    strict: Annotated[bool, typer.Option("--strict", help="Ask for a kappa of 0.8.")] = False,
    retest: Annotated[
        bool, typer.Option("--retest", help="Call the model afresh, as after a change behind its name.")
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Folder for the report. Default: assay-report/calibration.")] = None,
    grader: Grader = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Test a judge against human labels, and certify it. Exits 0 qualified, 1 refused, 3 undecided."""
    from assay.labels.calibration import pages
    from assay.labels.calibration.calibrating import calibrate

    columns = pairs(column)
    loaded = open_suite(suite, grader)
    with showing_progress() as progress:
        found = calibrate(
            loaded,
            judge,
            gold,
            against=against,
            columns=columns,
            sheet=sheet,
            strict=strict,
            retest=retest,
            out=out,
            store=store,
            progress=progress,
        )
    show_page(found, pages.calibration_page(found), as_json)
    if not as_json:
        print(t("Report: {path}", path=found.report_path))
    raise typer.Exit(found.exit_code)


@app.command()
def agreement(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Rows with a column for each rater.")],
    rater: Annotated[
        list[str], typer.Option(metavar="COLUMN", help="A label column. Of two, the first is the reference.")
    ],
    group: Annotated[
        str | None, typer.Option(help="Rows that share this column count as one. Default: group_id.")
    ] = None,
    level: Annotated[
        Literal["nominal", "ordinal", "interval"] | None, typer.Option(help="For alpha. Default: ordinal for numbers.")
    ] = None,
    pass_at: Annotated[float | None, typer.Option(help="The lowest passing level, for error rates.")] = None,
    severe: Annotated[str | None, typer.Option(help="A column that marks severe failures.")] = None,
    probability: Annotated[str | None, typer.Option(help="A column with a judge's probability of a pass.")] = None,
    sheet: Sheet = None,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Measure agreement between label columns."""
    from assay.labels.calibration.agreement import agreement
    from assay.labels.calibration.pages import agreement_page

    found = agreement(
        file, rater, group=group, level=level, pass_at=pass_at, severe=severe, probability=probability, sheet=sheet
    )
    show_page(found, agreement_page(found), as_json, html)


@app.command()
def probe(
    suite: SuitePath,
    judge: JudgeName,
    gold: Sentinels = None,
    html: Html = None,
    grader: Grader = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Test a judge for bias. Exits 0 steady, 1 biased, 3 undecided."""
    from assay.labels.calibration.pages import probe_page
    from assay.labels.calibration.probe import probe

    loaded = open_suite(suite, grader)
    with showing_progress() as progress:
        found = probe(loaded, judge, gold=gold, store=store, progress=progress)
    show_page(found, probe_page(found), as_json, html)
    raise typer.Exit(found.exit_code)


@app.command()
def drift(
    suite: SuitePath,
    judge: JudgeName,
    against: Annotated[str | None, typer.Option(help="Compare with this older judge, not with its own past.")] = None,
    gold: Sentinels = None,
    html: Html = None,
    grader: Grader = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """See whether a judge's verdicts have moved. Exits 0 steady, 1 drifted, 3 first run."""
    from assay.labels.calibration.drift import drift
    from assay.labels.calibration.pages import drift_page

    loaded = open_suite(suite, grader)
    with showing_progress() as progress:
        found = drift(loaded, judge, against=against, gold=gold, store=store, progress=progress)
    show_page(found, drift_page(found), as_json, html)
    raise typer.Exit(found.exit_code)


label = typer.Typer(name="label", help="Collect blind labels to calibrate a judge.", no_args_is_help=True)
app.add_typer(label)

Judge = Annotated[str | None, typer.Option(help="The judge whose rubric people apply, if the suite has several.")]
TaskId = Annotated[str, typer.Argument(metavar="TASK")]
SheetFile = Annotated[Path, typer.Argument(metavar="SHEET", help="An .xlsx or .csv file.")]
OfSuite = Annotated[Path, typer.Option("--suite", help="A suite file, or a folder with assay.yaml.")]
# The commands that take a task name the suite with --suite, so the others accept that spelling too.
SuiteByOption = Annotated[Path | None, typer.Option("--suite", hidden=True)]


def _judge(suite: "Suite", named: str | None) -> str:
    names = [named] if named else list(suite.spec.judges)
    if len(names) != 1:
        raise InputError(t("Name one of the suite's judges with --judge. {hint}", hint=suggestion("", names)))
    return names[0]


@label.command()
def draw(
    suite: SuitePath = Path(),
    judge: Judge = None,
    run: Annotated[str | None, typer.Option(help="The id of the run to draw from. Default: the newest.")] = None,
    data: Annotated[Path | None, typer.Option(help="Draw from this file of cases with answers instead.")] = None,
    size: Annotated[int, typer.Option(help="How many items.")] = 100,
    by: Annotated[str | None, typer.Option(help="Draw evenly by this column, or by the judge's 'verdict'.")] = None,
    labellers: Annotated[int, typer.Option(help="People for each item: 1 or 2.")] = 2,
    store: StoreLocation = None,
    named: SuiteByOption = None,
) -> None:
    """Draw a labelling task, and print its id."""
    from assay.judges.certificates.admission import MIN_GROUPS_OF_EACH_KIND
    from assay.labels.labelling import draw_task, labelling_tasks

    suite = named or suite
    loaded = open_suite(suite)
    task = draw_task(
        loaded, _judge(loaded, judge), run=run, data=data, size=size, by=by, labellers=labellers, store=store
    )
    print(task.id)
    # A script reads the id from the standard output, so the advice goes elsewhere.
    progress = next(done for each, done in labelling_tasks(loaded, store=store) if each.id == task.id)
    kinds = 1 if loaded.judge(_judge(loaded, judge)).pairwise else 2
    if task.size < kinds * MIN_GROUPS_OF_EACH_KIND:
        too_few = t(
            "Items drawn: {count}. Alone they are too few for a certificate, which usually takes 100 to 200. "
            "Draw more from other runs, or from a file of answers with --data.",
            count=task.size,
        )
        print(too_few, file=sys.stderr)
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


@label.command("list")
def show(suite: SuitePath = Path(), store: StoreLocation = None, named: SuiteByOption = None) -> None:
    """List the suite's tasks and how far each is."""
    from assay.labels.labelling import labelling_tasks
    from assay.report.page import Page, Section

    found = labelling_tasks(open_suite(named or suite), store=store)
    kinds = {"calibration": t("Calibration"), "review": t("Review queue"), "monitor": t("Production sample")}
    rows = []
    for task, done in found:
        kind = t("Left out") if task.left_out else t("Closed") if task.closed else kinds[task.kind]
        rows.append((task.id, task.name, kind, task.size, done.settled, done.disputed))
    headers = [t("Task"), t("Name"), "", t("Items"), t("Settled"), t("Disputed")]
    section = Section("", headers, rows, numbers=(3, 4, 5), terminal_rows=len(rows))
    show_page(found, Page(None, "", "", [section]))


@label.command()
def export(
    task: TaskId,
    sheet: SheetFile,
    disputes: Annotated[bool, typer.Option("--disputes", help="Only the disagreements, for an arbitrator.")] = False,
    suite: OfSuite = Path(),
    store: StoreLocation = None,
) -> None:
    """Write a task's open items as a blind sheet."""
    from assay.labels.labelling import export_sheet

    rows = export_sheet(open_suite(suite), task, sheet, disputes=disputes, store=store)
    print(how_to_fill(sheet, rows, disputes))
    print(command_line("label", "import", task, sheet, "--person", "NAME", *place_options(suite, store)))


@label.command("import")
def import_sheet(
    task: TaskId,
    sheet: SheetFile,
    person: Annotated[str, typer.Option(help="Who filled it in.")],
    suite: OfSuite = Path(),
    store: StoreLocation = None,
) -> None:
    """Record a filled sheet."""
    from assay.labels import labelling

    done = labelling.import_sheet(open_suite(suite), task, sheet, person, store=store)
    print(t("New labels from the sheet: {count}", count=done.added))
    for remark in done.remarks:
        print(remark)
    _print_next_step(done, suite, store)


def _print_next_step(done: "ImportedSheet", suite: Path, store: str | None) -> None:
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


@label.command()
def gold(
    suite: SuitePath = Path(),
    judge: Judge = None,
    out: Annotated[Path | None, typer.Option(help="Default: labels/JUDGE.jsonl beside the suite.")] = None,
    store: StoreLocation = None,
    named: SuiteByOption = None,
) -> None:
    """Write the settled labels as the gold file for `assay calibrate`."""
    from assay.labels.labelling import export_gold

    suite = named or suite
    loaded = open_suite(suite)
    judge = _judge(loaded, judge)
    path, rows = export_gold(loaded, judge, out=out, store=store)
    print(t("Labels written to {path}: {count}. Next, run:", path=path, count=rows))
    print(command_line("calibrate", suite, "--judge", judge, "--gold", path, *place_options(None, store)))


@label.command()
def history(
    task: TaskId,
    out: Annotated[Path, typer.Argument(metavar="FILE", help="A .jsonl, .csv or .xlsx file.")],
    suite: OfSuite = Path(),
    store: StoreLocation = None,
) -> None:
    """Write every record of a task as it came: labels, repeats, corrections and arbitrations."""
    from assay.labels.labelling import export_history

    rows = export_history(open_suite(suite), task, out, store=store)
    print(t("Records written: {count}", count=rows))
