from pathlib import Path
from typing import Annotated

import typer

from assay.cli.options import AllowUncertified, Baseline, Grader, Json, Lang, Profile, StoreLocation, SuitePath

app = typer.Typer()


@app.command()
def compare(
    suite: SuitePath = Path(),
    candidate: Annotated[list[Path] | None, typer.Option(help="Saved predictions or a run's folder; repeat.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="A model, as NAME or PROVIDER:NAME; repeat.")] = None,
    prompt: Annotated[list[Path] | None, typer.Option(help="A prompt file; repeat.")] = None,
    baseline: Baseline = None,
    out: Annotated[Path | None, typer.Option(help="Holds the table and each variant's folder.")] = None,
    profile: Profile = None,
    grader: Grader = None,
    allow_uncertified: AllowUncertified = False,
    store: StoreLocation = None,
    as_json: Json = False,
    lang: Lang = None,
) -> None:
    """Run several prompts, models or sets of predictions, and show them in one table."""
    from assay.cli.output import open_variants, show_outcome, showing_progress
    from assay.runs import comparing

    comparing.withdraw(out, suite, [*(candidate or ()), baseline])
    variants = open_variants(suite, grader=grader)
    with showing_progress() as progress:
        done = comparing.compare(
            variants,
            candidates=candidate or (),
            models=model or (),
            prompts=prompt or (),
            out=out,
            baseline=baseline,
            profile=profile,
            allow_uncertified=allow_uncertified,
            store=store,
            progress=progress,
        )
    show_outcome(done, as_json)
    raise typer.Exit(done.exit_code)
