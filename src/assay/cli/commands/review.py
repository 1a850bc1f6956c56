"""Commands that clear a REVIEW with spreadsheets."""

from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import Json, StoreLocation
from assay.cli.output import command_line, how_to_fill, place_options, print_json, speak_as_the_run
from assay.records.errors import InputError
from assay.records.messages import t

app = typer.Typer(name="review", help="Clear a REVIEW with spreadsheets, from a run's folder.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")]
Sheet = Annotated[Path, typer.Argument(metavar="SHEET", help="The .xlsx or .csv file to write.")]
Suite = Annotated[Path | None, typer.Option(help="Pick up this suite's certificates too.")]


@app.command()
def export(
    folder: Folder,
    sheet: Sheet,
    disputes: Annotated[
        list[Path] | None, typer.Option(help="A filled sheet; give two to get their disagreements for an arbitrator.")
    ] = None,
    labelled: Annotated[
        bool, typer.Option("--labelled", help="Write the answers that already have a label, to correct one.")
    ] = False,
    suite: Suite = None,
) -> None:
    """Write what a person must decide as a blind sheet."""
    from assay.labels.review.folder import export_review, review_outlook
    from assay.labels.tasks import MAX_ITEMS

    speak_as_the_run(folder)
    if rows := export_review(folder, sheet, disputes=disputes or (), suite=suite, labelled=labelled):
        outlook = None if disputes or labelled else review_outlook(folder, suite)
        if outlook and outlook.readings > MAX_ITEMS:
            print(outlook.sentence)
            print(
                t("A sheet holds at most {limit} answers. Import this one, and then export the next.", limit=MAX_ITEMS)
            )
        elif outlook and outlook.readings < outlook.most:
            print(outlook.sentence)
            print(
                t("Work from the top. You can import a sheet that is filled in only in part, to see if it is enough.")
            )
        print(how_to_fill(sheet, rows, bool(disputes)))
        print(command_line("review", "import", folder, *disputes or (), sheet, *place_options(suite)))
    elif labelled:
        print(t("No answer of this run has a label yet."))
    elif disputes:
        print(t("These sheets do not disagree."))
    elif review_outlook(folder, suite).has_news:
        print(t("People have already labelled all that this run needs. To decide again, run:"))
        print(command_line("review", "import", folder, *place_options(suite)))
    else:
        print(t("No label on these answers would change this verdict. The report names the next step."))


@app.command()
def regressions(folder: Folder, sheet: Sheet) -> None:
    """Write the regressed cases, with a column for an explanation."""
    from assay.labels.review.folder import export_regressions

    speak_as_the_run(folder)
    if rows := export_regressions(folder, sheet):
        print(t("Cases to explain in {sheet}: {count}. Fill in the last column, then run:", sheet=sheet, count=rows))
        print(command_line("review", "import", folder, "--explanations", sheet))
    else:
        print(t("No regressed case lacks an explanation."))


@app.command("import")
def import_sheets(
    folder: Folder,
    sheets: Annotated[
        list[Path] | None, typer.Argument(metavar="[SHEET]...", help="Filled sheets, each named after its person.")
    ] = None,
    explanations: Annotated[Path | None, typer.Option(help="A filled sheet of regressions.")] = None,
    person: Annotated[
        list[str] | None, typer.Option(help="Who filled in the sheet, if its name does not say. One for each sheet.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The new run's folder. Default: DIR-reviewed.")] = None,
    suite: Suite = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Apply filled sheets and decide again, under the same policy. The exit code is the new verdict's."""
    from assay.labels.review.folder import import_review
    from assay.labels.review.sheet_names import next_sheet
    from assay.records.report import Calls
    from assay.report.terminal import make_console, print_page

    speak_as_the_run(folder)
    if person and not len(person) == len(set(person)) == len(sheets or ()):
        raise InputError(t("Give one --person for each sheet, and import one sheet of each person at a time."))
    filled = dict(zip(person, sheets or (), strict=True)) if person else sheets or ()
    done = import_review(folder, filled, explanations=explanations, out=out, suite=suite, store=store)
    run = done.run
    if as_json:
        print_json(run.report)
        raise typer.Exit(run.exit_code)
    # The calls in the run's record are those of the run that was reviewed. A review makes none.
    print_page(make_console(), run.page(Calls()))
    for sheet, name in zip(sheets or (), done.people, strict=True):
        print(t("The labels in {sheet} were recorded under the name {person}.", sheet=sheet.name, person=name))
    if done.outdated:
        outdated = t(
            "Rows left out because they repeat a label that was corrected since: {count}. "
            "To go back to such a label, give a new reason with it.",
            count=done.outdated,
        )
        print(outdated)
    if done.book is None and sheets:
        print(t("The suite was not found, so its next run may not see these labels. Import again with --suite."))
    elif done.book and done.book.exists():
        print(t("Commit {path}, so that these labels count in every clone.", path=done.book))
    if done.remaining:
        counts = {"count": done.remaining, "disputed": done.disputed}
        print(t("Rows with no final label: {count}; of these, disputed: {disputed}.", **counts))
    if done.outlook.can_help and done.remaining > done.disputed:
        print(done.outlook.sentence)
        print(t("Go on with the same sheet and import it again, or write one with only what still matters:"))
        for further in [next_sheet(name) for name in done.people] or ["sheet.xlsx"]:
            print(command_line("review", "export", folder, further, *place_options(suite)))
    elif sheets and run.verdict == "REVIEW" and not done.disputed:
        print(done.outlook.sentence)
    if done.disputed:
        print(t("Next, write a sheet for an arbitrator:"))
        both = (word for sheet in sheets or () for word in ("--disputes", sheet))
        print(command_line("review", "export", folder, "disputes.xlsx", *both, *place_options(suite)))
    for path in done.failures:
        print(t("Confirmed failures, for the next calibration set: {path}", path=path))
    raise typer.Exit(run.exit_code)


@app.command()
def accept(
    folder: Folder,
    by: Annotated[str, typer.Option(help="The person who answers for this release.")],
    why: Annotated[str, typer.Option(help="Why it may be released without proof.")],
    lasts: Annotated[str, typer.Option("--for", help="How long the acceptance lasts, up to 30d.")] = "7d",
    suite: Annotated[Path | None, typer.Option(help="The suite, if the run does not lie near it.")] = None,
) -> None:
    """Accept a REVIEW that no label settles, in a file to commit. The verdict stays REVIEW."""
    from assay.labels.review.accepting import accept_review
    from assay.records.text.figures import parse_duration
    from assay.runs.acceptances import acceptance_phrase

    speak_as_the_run(folder)
    done = accept_review(folder, by, why, lasts=parse_duration(lasts), suite=suite)
    print(acceptance_phrase(done.acceptance))
    print(
        t(
            "Commit {path} and run again. With the same predictions, 'assay run' still exits with 3, "
            "and 'assay publish' and 'assay verify --release' no longer stop at the REVIEW.",
            path=done.path,
        )
    )
