from typing import Annotated

import typer

from assay.cli.options import (
    Baseline,
    Candidate,
    Grader,
    Json,
    Lang,
    Profile,
    StoreLocation,
    SuitePath,
    numbers_by_name,
)

app = typer.Typer()


@app.command()
def plan(
    suite: SuitePath,
    power: Annotated[float, typer.Option(help="The wanted chance of a PASS for a good candidate.")] = 0.8,
    expect: Annotated[
        list[str] | None, typer.Option(metavar="METRIC=VALUE", help="A metric's true value. Default: 0.95.")
    ] = None,
    changed: Annotated[float, typer.Option(help="The share of outcomes that differ from the baseline's.")] = 0.1,
    candidate: Candidate = None,
    baseline: Baseline = None,
    profile: Profile = None,
    grader: Grader = None,
    store: StoreLocation = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Count calls and cost, and the groups and labels needed, before spending anything."""
    from assay.cli.output import open_suite
    from assay.cli.pages import show_page
    from assay.runs.planning import plan as workflow
    from assay.runs.planning.page import plan_page

    expected = numbers_by_name(expect)
    loaded = open_suite(suite, grader).with_predictions("candidate", candidate).with_predictions("baseline", baseline)
    found = workflow.plan(loaded, power=power, expect=expected, changed=changed, profile=profile, store=store)
    show_page(found, plan_page(found), as_json)
