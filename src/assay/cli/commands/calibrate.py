from pathlib import Path
from typing import Annotated, Literal

import typer

from assay.cli.options import Grader, Json, Lang, Sheet, StoreLocation, SuitePath, pairs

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
    lang: Lang = None,
) -> None:
    """Test a judge against human labels, and certify it. Exits 0 qualified, 1 refused, 3 undecided."""
    from assay.cli.output import open_suite, showing_progress
    from assay.cli.pages import show_page
    from assay.labels.calibration import calibrating as workflow
    from assay.labels.calibration import pages
    from assay.records.messages import t

    columns = pairs(column)
    loaded = open_suite(suite, grader)
    with showing_progress() as progress:
        found = workflow.calibrate(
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
    lang: Lang = None,
) -> None:
    """Measure agreement between label columns."""
    from assay.cli.pages import show_page
    from assay.labels.calibration.agreement_page import agreement_page
    from assay.labels.calibration.raters import agreement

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
    lang: Lang = None,
) -> None:
    """Test a judge for bias. Exits 0 steady, 1 biased, 3 undecided."""
    from assay.cli.output import open_suite, showing_progress
    from assay.cli.pages import show_page
    from assay.labels.calibration.probe import probe
    from assay.labels.calibration.probe_page import probe_page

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
    lang: Lang = None,
) -> None:
    """See whether a judge's verdicts have moved. Exits 0 steady, 1 drifted, 3 first run."""
    from assay.cli.output import open_suite, showing_progress
    from assay.cli.pages import show_page
    from assay.labels.calibration.drift import drift
    from assay.labels.calibration.drift_page import drift_page

    loaded = open_suite(suite, grader)
    with showing_progress() as progress:
        found = drift(loaded, judge, against=against, gold=gold, store=store, progress=progress)
    show_page(found, drift_page(found), as_json, html)
    raise typer.Exit(found.exit_code)
