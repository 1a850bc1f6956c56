from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import AllowUncertified, Baseline, Candidate, Json, Lang, Profile, StoreLocation, SuitePath

app = typer.Typer()


@app.command()
def run(
    suite: SuitePath = Path(),
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: assay-report beside the suite.")] = None,
    candidate: Candidate = None,
    baseline: Baseline = None,
    profile: Profile = None,
    allow_uncertified: AllowUncertified = False,
    judge_all: Annotated[bool, typer.Option("--judge-all", help="Judge every case; never stop early.")] = False,
    retest: Annotated[bool, typer.Option("--retest", help="Call models again, and count that in the report.")] = False,
    commit: Annotated[str | None, typer.Option(help="The commit under test. Default: the one checked out.")] = None,
    build: Annotated[str | None, typer.Option(help="A digest of the build under test.")] = None,
    store: StoreLocation = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Check, judge and decide: PASS, BLOCK or REVIEW."""
    from assay.cli.output import open_suite, print_json, showing_progress
    from assay.report.terminal import make_console, print_report
    from assay.runs import workflow

    loaded = open_suite(suite)
    with showing_progress() as progress:
        done = workflow.run(
            loaded,
            out=out,
            candidate=candidate,
            baseline=baseline,
            profile=profile,
            allow_uncertified=allow_uncertified,
            judge_all=judge_all,
            retest=retest,
            commit=commit,
            build=build,
            store=store,
            progress=progress,
        )
    if as_json:
        print_json(done.report)
    else:
        print_report(make_console(), done.report, done.cases, done.meta.calls, done.folder)
    raise typer.Exit(done.exit_code)
