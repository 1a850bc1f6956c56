"""The command that groups a run's failures into modes."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from assay.cli.options import Json, StoreLocation
from assay.cli.output import command_line, place_options, print_json, show_page, showing_progress, speak_as_the_run
from assay.records.errors import InputError
from assay.records.messages import t

if TYPE_CHECKING:
    from assay.labels.modes.promoting import Promoted

app = typer.Typer()


@app.command()
def explain(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")] = Path("assay-report"),
    judge: Annotated[str | None, typer.Option("--judge", help="Use the model of this judge of the suite.")] = None,
    model: Annotated[str | None, typer.Option(metavar="PROVIDER:NAME", help="Use this model.")] = None,
    rename: Annotated[
        list[str] | None, typer.Option(metavar="MODE=NAME", help="Rename a mode, given by its number or name.")
    ] = None,
    merge: Annotated[list[str] | None, typer.Option(metavar="MODE=INTO", help="Merge a mode into another.")] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="CASE=MODE", help="Put a case in a mode, which may be new.")
    ] = None,
    promote: Annotated[
        str | None, typer.Option(metavar="MODE", help="Turn a mode into a metric and regression cases.")
    ] = None,
    to: Annotated[Path | None, typer.Option(help="The file of regression cases. Default: regressions.jsonl.")] = None,
    suite: Annotated[Path | None, typer.Option(help="The suite, if the run's folder has been moved.")] = None,
    store: StoreLocation = None,
    as_json: Json = False,
) -> None:
    """Group a run's failures into named modes."""
    from assay.labels.modes.explaining import explain, explained_page
    from assay.labels.modes.promoting import promote_mode

    speak_as_the_run(folder)
    if (promote and (rename or merge or tag)) or (to and not promote):
        raise InputError(t("--to goes only with --promote, and --promote goes with no --rename, --merge or --tag."))
    if promote:
        promoted = promote_mode(folder, promote, judge=judge, model=model, to=to, suite=suite)
        print_json(promoted) if as_json else _show_promoted(promoted)
        return
    with showing_progress() as progress:
        found = explain(
            folder,
            judge=judge,
            model=model,
            rename=_pairs(rename),
            merge=_pairs(merge),
            tag=_pairs(tag),
            suite=suite,
            store=store,
            progress=progress,
        )
    again = ["explain", folder, *place_options(suite)]
    commands = (command_line(*again, "--rename", "1=NAME"), command_line(*again, "--promote", 1))
    steps = [t("To name a mode, or to turn it into a metric and regression cases:"), *commands]
    show_page(found, explained_page(found, steps if any(mode.name for mode in found.modes) else ()), as_json)


def _pairs(given: list[str] | None) -> dict[str, str]:
    """Read a repeated option at its last `=`, since the name of a mode that comes from a slice holds one."""
    for item in given or ():
        if "=" not in item[1:]:
            raise InputError(t("Write this as NAME=VALUE, not '{text}'.", text=item))
    return {left.strip(): right.strip() for left, _, right in (item.rpartition("=") for item in given or ())}


def _show_promoted(done: "Promoted") -> None:
    if done.existed:
        print(t("{path} already has the metric {name}, which was left as it is.", path=done.suite, name=done.metric))
    elif done.metric:
        print(
            t(
                "{path} has the metric {name}. It decides nothing until you give it a threshold.",
                path=done.suite,
                name=done.metric,
            )
        )
    else:
        print(t("A safety check already blocks on this mode, so no metric was added."))
    if done.judge:
        print(t("Its judge, {name}, is new. Calibrate it before you rely on it.", name=done.judge))
    print(t("Cases added to {path}: {count}.", path=done.regressions, count=len(done.added)))
    for name in done.retired:
        print(t("The holdout {name} held one of these cases, and is now retired.", name=name))
