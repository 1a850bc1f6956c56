from pathlib import Path
from typing import Annotated, Any

import typer

from assay.cli.options import (
    AllowUncertified,
    Baseline,
    Candidate,
    Grader,
    Json,
    Lang,
    Profile,
    StoreLocation,
    SuitePath,
)

app = typer.Typer()


def _promptfoo(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=f"For a promptfoo config: {help}", **settings)


@app.command()
def run(
    suite: SuitePath = Path(),
    out: Annotated[Path | None, typer.Option(help="The run's folder. Default: assay-report beside the suite.")] = None,
    candidate: Candidate = None,
    baseline: Baseline = None,
    profile: Profile = None,
    allow_uncertified: AllowUncertified = False,
    judge_all: Annotated[bool, typer.Option("--judge-all", help="Judge every case; never stop early.")] = False,
    retest: Annotated[
        bool, typer.Option("--retest", "--no-cache", help="Call models again, and count that in the report.")
    ] = False,
    concurrency: Annotated[
        int | None, typer.Option("--concurrency", "-j", min=1, max=4096, help="Calls at once.")
    ] = None,
    env_file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Take unset environment variables from this file.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(help="Stop, resumably, once model calls have cost this much.")
    ] = None,
    ray: Annotated[str | None, typer.Option(help="Run checks and judges on the Ray cluster at this address.")] = None,
    commit: Annotated[str | None, typer.Option(help="The commit under test. Default: the one checked out.")] = None,
    build: Annotated[str | None, typer.Option(help="A digest of the build under test.")] = None,
    store: StoreLocation = None,
    as_json: Json = False,
    lang: Lang = None,
    config: Annotated[Path | None, _promptfoo("the file, in place of SUITE.", "--config", "-c")] = None,
    grader: Grader = None,
    filter_prompts: Annotated[str | None, _promptfoo("only prompts whose label matches.")] = None,
    filter_providers: Annotated[str | None, _promptfoo("only providers whose label or id matches.")] = None,
    filter_pattern: Annotated[str | None, _promptfoo("only tests whose description matches.")] = None,
    repeat: Annotated[int | None, _promptfoo("answers for each test.", min=1, max=100)] = None,
    expand_variables: Annotated[bool, _promptfoo("let a variable name another.", "--expand-variables")] = False,
) -> None:
    """Check, judge and decide: PASS, BLOCK or REVIEW. SUITE may also be a promptfoo config."""
    from dataclasses import replace

    from msgspec import structs

    from assay.cli.output import open_variants, show_outcome, showing_progress
    from assay.runs.comparing import run_variants, withdraw

    withdraw(out, config or suite, [candidate, baseline])
    if env_file:
        from dotenv import load_dotenv

        load_dotenv(env_file, encoding="utf-8-sig")
    variants = open_variants(
        config or suite,
        grader=grader,
        filter_prompts=filter_prompts,
        filter_providers=filter_providers,
        filter_pattern=filter_pattern,
        repeat=repeat,
        expand_variables=expand_variables,
    )
    for label, one in variants.items():
        variants[label] = replace(one, spec=structs.replace(one.spec, concurrency=concurrency or one.spec.concurrency))
    with showing_progress() as progress:
        done = run_variants(
            variants,
            out=out,
            candidate=candidate,
            baseline=baseline,
            profile=profile,
            allow_uncertified=allow_uncertified,
            judge_all=judge_all,
            retest=retest,
            max_cost=max_cost,
            ray=ray,
            commit=commit,
            build=build,
            store=store,
            progress=progress,
        )
    show_outcome(done, as_json)
    raise typer.Exit(done.exit_code)
