from pathlib import Path
from typing import Annotated

import typer

from assay.cli.next_steps import command_line
from assay.cli.options import Lang, numbers_by_name

app = typer.Typer()


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(help="promptfoo results, Inspect logs or Ragas rows.")],
    out: Annotated[Path, typer.Option(help="A new folder for the suite.")] = Path("imported"),
    pass_at: Annotated[
        list[str] | None, typer.Option(metavar="METRIC=SCORE", help="The lowest score that passes. Default: 0.8.")
    ] = None,
    lang: Lang = None,
) -> None:
    """Turn another tool's results into a suite with predictions and recorded judgments."""
    from assay.records.messages import t
    from assay.report.terminal import make_console, plain, print_list, print_table
    from assay.suite.importers.importing import import_results

    done = import_results(files, out, pass_at=numbers_by_name(pass_at))
    console = make_console()
    console.print(plain(t("Cases from {tool}: {count}.", tool=done.tool, count=done.cases), "bold"))
    rows = [
        [name, t("a judge") if one.judged else t("a rule"), one.known, one.unknown, one.pass_at or ""]
        for name, one in done.metrics.items()
    ]
    if rows:
        print_table(console, [t("Metric"), t("Scored by"), t("Known"), t("Unknown"), t("Passes at")], rows, (2, 3, 4))
    print_list(console, t("Predictions"), done.predictions.items())
    steps = [
        (name, t("Its scores are not from 0 to 1. To gate on it, import again with --pass-at {name}=SCORE.", name=name))
        for name in done.unscaled
    ]
    if not done.metrics:
        steps.append(("-", t("There were no scores. Add metrics to {path}.", path=done.suite)))
    several = [word for path in done.predictions.values() for word in ("--candidate", path)]
    command = command_line("run", out) if len(done.predictions) == 1 else command_line("compare", out, *several)
    steps.append(("$", command.strip()))
    print_list(console, t("Next step"), steps)
